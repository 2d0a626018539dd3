//! Metrics that read more than one value of each document.

use std::sync::Arc;

use shoal_model::{Error, Result, Script};

use super::param::{Body, Param};
use super::{Kind, Source, source};
use crate::json::Object;
use crate::{FetchSpec, SortMode, SortSpec};

#[derive(Clone, Debug)]
pub struct WeightedAvg {
    /// Has the aggregation's format.
    pub value: Source,
    pub weight: Source,
}

#[derive(Clone, Debug)]
pub struct MatrixStats {
    /// Each has a field, and no two the same.
    pub sources: Vec<Source>,
    /// Makes one number of a document's several.
    pub mode: SortMode,
}

#[derive(Clone, Debug)]
pub struct TopHits {
    pub from: usize,
    pub size: usize,
    /// Empty for falling score.
    pub sort: Vec<SortSpec>,
    pub track_scores: bool,
    pub fetch: Arc<FetchSpec>,
}

/// Each script has the aggregation's `params` among its own.
#[derive(Clone, Debug)]
pub struct ScriptedMetric {
    pub init: Option<Script>,
    pub map: Script,
    pub combine: Script,
    pub reduce: Script,
}

pub(super) fn weighted_avg(body: &Body) -> Result<Kind> {
    let (mut value, mut weight, mut shared) = (None, None, Source::default());
    let read = |param: Param| {
        let inner = Body { type_name: "field_config", object: param.object()?, ..*body };
        source::alone(&inner).map_err(|cause| param.failed(cause))
    };
    for param in body.params() {
        match param.key {
            "value" => value = Some(read(param)?),
            "weight" => weight = Some(read(param)?),
            "format" | "value_type" => drop(shared.set(param, body.name)?),
            _ => return Err(param.unknown()),
        }
    }
    let absent = |name| Error::illegal_argument(format!("Could not find field name [{name}] in multiValuesSource"));
    let value = value.ok_or_else(|| absent("value"))?;
    let value = Source { format: shared.format, value_type: value.value_type.or(shared.value_type), ..value };
    Ok(Kind::WeightedAvg(WeightedAvg { value, weight: weight.ok_or_else(|| absent("weight"))? }.into()))
}

pub(super) fn matrix_stats(body: &Body) -> Result<Kind> {
    const MODES: [(&str, SortMode); 5] = [
        ("avg", SortMode::Avg),
        ("min", SortMode::Min),
        ("max", SortMode::Max),
        ("sum", SortMode::Sum),
        ("median", SortMode::Median),
    ];
    let (mut fields, mut missing, mut mode) = (Vec::new(), None, SortMode::Avg);
    for param in body.params() {
        match param.key {
            "fields" => fields = param.sources()?.map(Param::text).collect::<Result<_>>()?,
            "missing" => missing = Some(param.object()?),
            "mode" => mode = param.choice(&MODES)?,
            "script" => {
                return Err(Error::parsing(format!(
                    "Unexpected token [script] in [{}]. Multi-field aggregations do not support scripts.",
                    body.name
                )));
            }
            _ => return Err(param.unknown()),
        }
    }
    if fields.is_empty() {
        return Err(Error::illegal_argument(format!("[fields] must not be empty: [{}]", body.name)));
    }
    fields.sort_unstable();
    fields.dedup();
    let source = |field: &str| Source {
        field: Some(field.to_owned()),
        missing: missing.and_then(|missing| missing.get(field)).cloned(),
        ..Source::default()
    };
    Ok(Kind::MatrixStats(MatrixStats { sources: fields.into_iter().map(source).collect(), mode }))
}

pub(super) fn top_hits(body: &Body) -> Result<Kind> {
    let (mut from, mut size, mut sort, mut track_scores) = (0, 3, Vec::new(), false);
    for param in body.params() {
        match param.key {
            "from" => from = param.count("from", body.name)? as usize,
            "size" => size = param.count("size", body.name)? as usize,
            "sort" => sort = SortSpec::parse_list(param.value)?,
            "track_scores" => track_scores = param.boolean()?,
            key if FetchSpec::KEYS.contains(&key) => {}
            _ => return Err(param.unexpected(body.name)),
        }
    }
    if from == 0 && size == 0 {
        return Err(Error::illegal_argument(format!("numHits must be > 0; [size] is 0 in [{}]", body.name)));
    }
    Ok(Kind::TopHits(TopHits { from, size, sort, track_scores, fetch: FetchSpec::parse(body.object)?.into() }))
}

pub(super) fn scripted_metric(body: &Body) -> Result<Kind> {
    const STAGES: [&str; 4] = ["init_script", "map_script", "combine_script", "reduce_script"];
    let mut shared = &Object::new();
    for param in body.params() {
        match param.key {
            "params" => shared = param.object()?,
            key if STAGES.contains(&key) => {}
            _ => return Err(param.unknown()),
        }
    }
    let stage = |key: &str| {
        let Some(param) = body.params().find(|param| param.key == key) else { return Ok(None) };
        let mut script = param.script()?;
        for (name, value) in shared {
            if script.params.insert(name.clone(), value.clone()).is_some() {
                return Err(Error::illegal_argument(format!(
                    "Parameter name \"{name}\" used in both aggregation and script parameters"
                )));
            }
        }
        Ok(Some(script))
    };
    let required = |name: &str| {
        stage(&format!("{name}_script"))?
            .ok_or_else(|| Error::illegal_argument(format!("[{name}Script] must not be null: [{}]", body.name)))
    };
    let (map, combine, reduce) = (required("map")?, required("combine")?, required("reduce")?);
    Ok(Kind::Scripted(ScriptedMetric { init: stage("init_script")?, map, combine, reduce }.into()))
}
