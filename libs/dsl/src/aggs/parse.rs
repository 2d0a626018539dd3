//! The tree of names, types and sub-aggregations.

use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

use super::param::Body;
use super::{Aggregation, Aggregations, Cells, Kind, MAX_AGGREGATIONS, MAX_DEPTH, Pipeline, Scope, Stat, TextSource};
use super::{
    composite, documents, filters, geo, histogram, metric, pipeline, range, scope, significant, source, terms, validate,
};
use crate::json::{self, Object};

type Parser = fn(&Body) -> Result<Kind>;

const TYPES: &[(&str, Parser)] = &[
    ("adjacency_matrix", filters::adjacency),
    ("auto_date_histogram", histogram::auto_dates),
    ("avg", |body| metric::single(body, Stat::Avg)),
    ("cardinality", metric::cardinality),
    ("children", |body| scope::named(body, "type", Scope::Children)),
    ("composite", composite::parse),
    ("date_histogram", histogram::dates),
    ("date_range", range::dates),
    ("diversified_sampler", |body| scope::sampler(body, true)),
    ("extended_stats", metric::extended_stats),
    ("filter", filters::one),
    ("filters", filters::many),
    ("geo_bounds", metric::geo_bounds),
    ("geo_centroid", metric::geo_centroid),
    ("geo_distance", range::distances),
    ("geohash_grid", |body| geo::grid(body, Cells::hashes())),
    ("geotile_grid", |body| geo::grid(body, Cells::tiles())),
    ("global", scope::global),
    ("histogram", histogram::numbers),
    ("ip_range", range::addresses),
    ("matrix_stats", documents::matrix_stats),
    ("max", |body| metric::single(body, Stat::Max)),
    ("median_absolute_deviation", metric::median_deviation),
    ("min", |body| metric::single(body, Stat::Min)),
    ("missing", |body| source::alone(body).map(Kind::Missing)),
    ("multi_terms", terms::multi),
    ("nested", |body| scope::named(body, "path", Scope::Nested)),
    ("parent", |body| scope::named(body, "type", Scope::Parent)),
    ("percentile_ranks", |body| metric::percentiles(body, true)),
    ("percentiles", |body| metric::percentiles(body, false)),
    ("range", range::numbers),
    ("rare_terms", terms::rare),
    ("reverse_nested", scope::reverse_nested),
    ("sampler", |body| scope::sampler(body, false)),
    ("scripted_metric", documents::scripted_metric),
    ("significant_terms", |body| significant::parse(body, None)),
    ("significant_text", |body| significant::parse(body, Some(TextSource::default()))),
    ("stats", metric::stats),
    ("sum", |body| metric::single(body, Stat::Sum)),
    ("terms", terms::parse),
    ("top_hits", documents::top_hits),
    ("value_count", |body| metric::single(body, Stat::Count)),
    ("variable_width_histogram", histogram::variable_width),
    ("weighted_avg", documents::weighted_avg),
];

pub(super) fn aggregations(value: &Value) -> Result<Aggregations> {
    let object = value.as_object().ok_or_else(|| json::unknown_key("aggs", value))?;
    let mut total = 0;
    let Level { aggregations: roots, pipelines } = level(object, 1, &mut total)?;
    validate::places(&roots, &mut Vec::new())?;
    Ok(Aggregations { pipelines: validate::pipelines(None, &roots, pipelines)?, roots, total })
}

#[derive(Default)]
struct Level {
    aggregations: Vec<Aggregation>,
    pipelines: Vec<Pipeline>,
}

fn level(object: &Object, depth: usize, total: &mut usize) -> Result<Level> {
    if depth > MAX_DEPTH && !object.is_empty() {
        return Err(Error::illegal_argument(format!("aggregations may be nested at most [{MAX_DEPTH}] levels deep")));
    }
    let mut level = Level::default();
    object.iter().try_for_each(|(name, definition)| level.add(name, definition, depth, total))?;
    Ok(level)
}

impl Level {
    fn add(&mut self, name: &str, definition: &Value, depth: usize, total: &mut usize) -> Result<()> {
        if name.is_empty() || name.contains(['[', ']', '>']) {
            return Err(Error::parsing(format!(
                "Invalid aggregation name [{name}]. Aggregation names can contain any character except '[', ']', and '>'"
            )));
        }
        let id = *total;
        *total += 1;
        if *total > MAX_AGGREGATIONS {
            return Err(Error::illegal_argument(format!(
                "a search may have at most [{MAX_AGGREGATIONS}] aggregations"
            )));
        }
        let Parts { typed, children, meta } = parts(name, definition)?;
        let (given, object) =
            typed.ok_or_else(|| Error::parsing(format!("Missing definition for aggregation [{name}]")))?;
        let children = children.filter(|children| !children.is_empty());
        if let Some(&(type_name, parser)) = pipeline::TYPES.iter().find(|(known, _)| *known == given) {
            if children.is_some() {
                return Err(Error::illegal_argument(format!("Aggregation [{name}] cannot define sub-aggregations")));
            }
            self.pipelines.push(pipeline::parse(&Body { type_name, name, object, children: &[] }, meta, parser)?);
            return Ok(());
        }
        let (type_name, parser) = parser(given)?;
        let inner = children.map_or(Ok(Level::default()), |children| level(children, depth + 1, total))?;
        let kind = parser(&Body { type_name, name, object, children: &inner.aggregations })?;
        if children.is_some() && (kind.is_metric() || type_name == "significant_text") {
            let reason = format!("Aggregator [{name}] of type [{type_name}] cannot accept sub-aggregations");
            return Err(Error::new(ErrorKind::AggregationInitialization, reason));
        }
        let pipelines = validate::pipelines(Some(&kind), &inner.aggregations, inner.pipelines)?;
        let (name, meta, children) = (name.to_owned(), meta.cloned(), inner.aggregations);
        self.aggregations.push(Aggregation { id, name, type_name, meta, kind, children, pipelines });
        Ok(())
    }
}

#[derive(Default)]
struct Parts<'a> {
    typed: Option<(&'a str, &'a Object)>,
    children: Option<&'a Object>,
    meta: Option<&'a Value>,
}

fn parts<'a>(name: &str, definition: &'a Value) -> Result<Parts<'a>> {
    let definition = definition.as_object().ok_or_else(|| {
        let token = json::token(definition);
        Error::parsing(format!(
            "Aggregation definition for [{name} starts with a [{token}], expected a [START_OBJECT]."
        ))
    })?;
    let mut parts = Parts::default();
    for (key, value) in definition {
        let object = value.as_object().ok_or_else(|| {
            let token = json::token(value);
            Error::parsing(format!("Expected [START_OBJECT] under [{key}], but got a [{token}] in [{name}]"))
        })?;
        match key.as_str() {
            "meta" => parts.meta = Some(value),
            "aggs" | "aggregations" => {
                if parts.children.replace(object).is_some_and(|earlier| !earlier.is_empty()) {
                    return Err(Error::parsing(format!("Found two sub aggregation definitions under [{name}]")));
                }
            }
            _ => {
                if let Some((first, _)) = parts.typed.replace((key, object)) {
                    let reason = format!("Found two aggregation type definitions in [{name}]: [{first}] and [{key}]");
                    return Err(Error::parsing(reason));
                }
            }
        }
    }
    Ok(parts)
}

fn parser(type_name: &str) -> Result<(&'static str, Parser)> {
    TYPES.iter().copied().find(|(known, _)| *known == type_name).ok_or_else(|| {
        let hint = json::did_you_mean(
            type_name,
            TYPES.iter().map(|(name, _)| *name).chain(pipeline::TYPES.iter().map(|(name, _)| *name)),
        );
        Error::parsing(format!("Unknown aggregation type [{type_name}]{hint}"))
    })
}
