//! The `terms`, `multi_terms` and `rare_terms` aggregations.

use serde_json::Value;
use shoal_dates::Zone;
use shoal_model::{Error, ErrorKind, Result};

use super::param::{Body, Param};
use super::{Kind, Order, OrderBy, Source, source};
use crate::json::{self, Object};

#[derive(Clone, Debug)]
pub struct Terms {
    pub source: Source,
    pub selections: Selections,
    pub ranking: Ranking,
}

#[derive(Clone, Debug)]
pub struct MultiTerms {
    /// At least two.
    pub sources: Vec<(Source, Selections)>,
    pub ranking: Ranking,
}

#[derive(Clone, Debug)]
pub struct RareTerms {
    pub source: Source,
    pub selections: Selections,
    pub max_doc_count: u64,
}

/// Which of many buckets are kept.
#[derive(Clone, Debug)]
pub struct Ranking {
    pub size: usize,
    /// How many buckets a shard returns: at least `size`.
    pub shard_size: usize,
    pub min_doc_count: u64,
    /// At most `min_doc_count`.
    pub shard_min_doc_count: u64,
    pub show_term_doc_count_error: bool,
    pub order: Order,
    /// The `collect_mode`: whether sub-aggregations wait until the buckets are chosen.
    pub breadth_first: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct Selections {
    pub include: Option<Selection>,
    pub exclude: Option<Selection>,
}

/// Some of a field's terms.
#[derive(Clone, Debug, PartialEq)]
pub enum Selection {
    Values(Vec<String>),
    /// In Lucene's syntax.
    Regex(String),
    /// Those whose hash leaves the remainder `number` when divided by `of`.
    Partition {
        number: i32,
        of: i32,
    },
}

pub(super) fn parse(body: &Body) -> Result<Kind> {
    let (mut selections, mut ranking) = (Selections::default(), Ranking::default());
    let source = source::with(body, |param| match param.key {
        "include" | "exclude" => selections.set(param),
        _ => ranking.set(param, body),
    })?;
    Ok(Kind::Terms(Terms { source, selections, ranking: ranking.completed(1) }))
}

pub(super) fn multi(body: &Body) -> Result<Kind> {
    let (mut sources, mut ranking) = (Vec::new(), Ranking::default());
    for param in body.params() {
        match param.key {
            "terms" => sources = param.sources()?.map(|item| one_of_several(item, body)).collect::<Result<_>>()?,
            _ => ranking.set(param, body)?,
        }
    }
    if sources.len() < 2 {
        let reason = format!(
            "multi term aggregation must has at least 2 terms. Found [{}] in [{}] Use terms aggregation for single term \
             aggregation",
            sources.len(),
            body.name
        );
        return Err(json::failed_field(body.type_name, "terms", Error::illegal_argument(reason)));
    }
    Ok(Kind::MultiTerms(MultiTerms { sources, ranking: ranking.completed(1) }))
}

fn one_of_several(item: Param, body: &Body) -> Result<(Source, Selections)> {
    let (mut selections, mut zone) = (Selections::default(), Zone::UTC);
    let source =
        source::with(&Body { type_name: "field_config", object: item.object()?, ..*body }, |param| match param.key {
            "exclude" => selections.set(param),
            "time_zone" => param.zone().map(|given| zone = given),
            _ => Err(param.unknown()),
        });
    Ok((Source { zone, ..source.map_err(|cause| item.failed(cause))? }, selections))
}

pub(super) fn rare(body: &Body) -> Result<Kind> {
    let (mut selections, mut max_doc_count) = (Selections::default(), 1);
    let source = source::with(body, |param| {
        match param.key {
            "include" | "exclude" => selections.set(param)?,
            "max_doc_count" => {
                max_doc_count = param.size("max_doc_count", body.name)? as u64;
                if max_doc_count > 100 {
                    return Err(param.illegal(format!("[max_doc_count] must be at most 100 in [{}]", body.name)));
                }
            }
            // The answer is exact, which meets any precision.
            "precision" if param.double()? >= 0.00001 => {}
            "precision" => return Err(param.illegal("[precision] must be greater than 0.00001")),
            _ => return Err(param.unknown()),
        }
        Ok(())
    })?;
    Ok(Kind::RareTerms(RareTerms { source, selections, max_doc_count }))
}

impl Default for Ranking {
    fn default() -> Self {
        Self {
            size: 10,
            shard_size: 0,
            min_doc_count: 1,
            shard_min_doc_count: 0,
            show_term_doc_count_error: false,
            order: Order::by(OrderBy::Count, false),
            breadth_first: None,
        }
    }
}

impl Ranking {
    pub(super) fn set(&mut self, param: Param, body: &Body) -> Result<()> {
        match param.key {
            "size" => self.size = param.size("size", body.name)?,
            "shard_size" => self.shard_size = param.size("shardSize", body.name)?,
            "min_doc_count" => self.min_doc_count = param.count("minDocCount", body.name)?,
            "shard_min_doc_count" => self.shard_min_doc_count = param.count("shardMinDocCount", body.name)?,
            "show_term_doc_count_error" => self.show_term_doc_count_error = param.boolean()?,
            "order" => self.order = Order::parse(param, body.children)?,
            "collect_mode" => {
                self.breadth_first = Some(param.choice(&[("depth_first", false), ("breadth_first", true)])?)
            }
            "execution_hint" => param.hint(&["map", "global_ordinals"])?,
            _ => return Err(param.unknown()),
        }
        Ok(())
    }

    /// Fills in what follows from the other parameters. `margin` multiplies the default `shard_size`.
    pub(super) fn completed(mut self, margin: usize) -> Self {
        if self.shard_size == 0 && !self.order.starts_with_key() {
            self.shard_size = margin * (self.size + self.size / 2 + 10);
        }
        self.shard_size = self.shard_size.max(self.size);
        self.shard_min_doc_count = self.shard_min_doc_count.min(self.min_doc_count);
        self
    }
}

impl Selections {
    pub fn is_empty(&self) -> bool {
        self.include.is_none() && self.exclude.is_none()
    }

    pub(super) fn set(&mut self, param: Param) -> Result<()> {
        match param.key {
            "include" => self.include = Some(selection(param)?),
            _ if param.value.is_object() => return Err(param.wrong_type()),
            _ => self.exclude = Some(selection(param)?),
        }
        let fault = match (&self.include, &self.exclude) {
            (Some(Selection::Partition { .. }), Some(_)) => {
                "Cannot specify any excludes when using a partition-based include"
            }
            (Some(Selection::Regex(_)), Some(Selection::Values(_))) => {
                "Cannot mix a regex-based include with a set-based method"
            }
            (Some(Selection::Values(_)), Some(Selection::Regex(_))) => {
                "Cannot mix a set-based include with a regex-based method"
            }
            _ => return Ok(()),
        };
        Err(param.illegal(fault))
    }
}

fn selection(param: Param) -> Result<Selection> {
    let selection = match param.value {
        Value::String(pattern) => Ok(Selection::Regex(pattern.clone())),
        Value::Array(_) => json::strings(param.key, param.value).map(Selection::Values),
        Value::Object(object) => partition(object),
        _ => return Err(param.wrong_type()),
    };
    selection.map_err(|cause| param.failed(cause))
}

fn partition(object: &Object) -> Result<Selection> {
    if let Some(key) = object.keys().find(|key| !matches!(key.as_str(), "partition" | "num_partitions")) {
        return Err(Error::new(ErrorKind::Parse, format!("Unknown parameter in Include/Exclude clause: {key}")));
    }
    let required = |key| {
        let absent = || Error::illegal_argument(format!("Missing [{key}] parameter for partition-based include"));
        json::integer(key, object.get(key).ok_or_else(absent)?)
    };
    let (number, of) = (required("partition")?, required("num_partitions")?);
    if !(0..of).contains(&number) {
        return Err(Error::illegal_argument(format!("Partition must be >=0 and < numPartition which is {of}")));
    }
    Ok(Selection::Partition { number, of })
}
