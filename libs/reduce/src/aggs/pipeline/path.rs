//! Follows a `buckets_path` from a bucket to a number.

use shoal_dsl::aggs::{Kind, Metric, Pipeline, Stat, Step, Summary};
use shoal_model::{Error, ErrorKind, Result};

use super::Outcome;
use crate::aggs::answer::{Body, Level, Node, Shown};
use crate::aggs::{KeyKind, Partial};

/// One for each bucket: none if the path leads nowhere from there, and NaN for a gap that is to be skipped.
pub(super) type Values = Vec<Option<f64>>;

const NOT_A_NUMBER: &str =
    "buckets_path must reference either a number value or a single value numeric metric aggregation";

pub(super) fn values(node: &Node, steps: &[&str], pipeline: &Pipeline) -> Result<Values> {
    let Body::Buckets(_, buckets) = &node.body else { return Ok(Vec::new()) };
    // A sort compares keys themselves, which need not be numbers.
    if steps == ["_key"] && matches!(pipeline.step, Step::Sort { .. }) {
        return Ok(vec![None; buckets.len()]);
    }
    let value = |bucket: &Shown| {
        let is_gap = |value: f64| !value.is_finite() || bucket.count == 0 && steps != ["_count"];
        let gap = if pipeline.zero_gaps || matches!(pipeline.step, Step::CumulativeSum) { 0.0 } else { f64::NAN };
        Ok(in_bucket(node, bucket, steps)?.map(|value| if is_gap(value) { gap } else { value }))
    };
    buckets.iter().map(value).collect()
}

fn wrong_type(found: &str, name: &str) -> Error {
    Error::new(ErrorKind::AggregationExecution, format!("{NOT_A_NUMBER}, got: [{found}] at aggregation [{name}]"))
}

fn in_bucket(node: &Node, bucket: &Shown, steps: &[&str]) -> Result<Option<f64>> {
    let name = &node.aggregation.name;
    match steps {
        [] => Err(wrong_type("Bucket", name)),
        ["_count"] => Ok(Some(bucket.count as f64)),
        ["_key"] => bucket.key.as_f64().map(Some).ok_or_else(|| wrong_type("String", name)),
        [first, rest @ ..] => in_level(&bucket.inner, first, rest),
    }
}

fn in_level(level: &Level, name: &str, rest: &[&str]) -> Result<Option<f64>> {
    if let Some(node) = level.nodes.iter().find(|node| node.aggregation.name == name) {
        return in_node(node, rest);
    }
    let computed = level.computed.iter().find(|(pipeline, _)| pipeline.name == name);
    computed.map(|(pipeline, computed)| checked(name, rest, of_outcome(pipeline, &computed.outcome, rest))).transpose()
}

fn in_node(node: &Node, steps: &[&str]) -> Result<Option<f64>> {
    let (name, kind) = (&node.aggregation.name, &node.aggregation.kind);
    match (&node.body, steps) {
        (Body::Metric(partial), _) => checked(name, steps, of_metric(kind, partial, steps)).map(Some),
        (Body::Json(value), [] | ["value"]) if value.is_number() || value.is_null() => {
            Ok(Some(value.as_f64().unwrap_or(f64::NAN)))
        }
        (Body::Json(_), _) => Err(wrong_type("InternalScriptedMetric", name)),
        (Body::Single { count, .. }, ["_count"]) => Ok(Some(*count as f64)),
        (Body::Single { inner, .. }, [first, rest @ ..]) => in_level(inner, first, rest),
        (Body::Buckets(_, buckets), ["_bucket_count"]) => Ok(Some(buckets.len() as f64)),
        (Body::Buckets(_, buckets), [quoted, rest @ ..]) => {
            let key = quoted
                .strip_prefix('\'')
                .and_then(|key| key.strip_suffix('\''))
                .ok_or_else(|| wrong_type("Object[]", name))?;
            let found = buckets.iter().find(|bucket| node.key_text(&bucket.key) == key);
            found.map_or(Ok(None), |bucket| in_bucket(node, bucket, rest))
        }
        (_, []) => Err(wrong_type(
            match (kind, node.shape.keys) {
                (Kind::Terms(_), Some(KeyKind::Long)) => "LongTerms",
                (Kind::Terms(_), Some(KeyKind::Double)) => "DoubleTerms",
                (Kind::Terms(_), _) => "StringTerms",
                _ => node.aggregation.type_name,
            },
            name,
        )),
    }
}

/// `found` is none if the metric has no number at `steps`.
fn checked(name: &str, steps: &[&str], found: Option<f64>) -> Result<f64> {
    found.ok_or_else(|| match steps {
        [] => Error::new(
            ErrorKind::AggregationExecution,
            format!("{NOT_A_NUMBER}, but [{name}] contains multiple values. Please specify which to use."),
        ),
        _ => Error::illegal_argument(format!("path not supported for [{name}]: [{}]", steps.join(", "))),
    })
}

fn of_metric(kind: &Kind, partial: &Partial, steps: &[&str]) -> Option<f64> {
    let place = |names: &[&str]| names.iter().position(|name| steps == [*name]);
    match (kind, partial, steps) {
        (Kind::Metric(_, Metric::GeoCentroid | Metric::GeoBounds { .. }), Partial::Empty, [_]) => Some(f64::NAN),
        (_, Partial::Centroid(centroid), ["count"]) => Some(centroid.count as f64),
        (_, Partial::Centroid(centroid), _) => Some(centroid.location()[place(&["lat", "lon"])?]),
        (Kind::Metric(_, Metric::GeoBounds { wrap_longitude }), Partial::Extent(extent), _) => {
            Some(extent.sides(*wrap_longitude).unwrap_or([f64::NAN; 4])[place(&["top", "left", "bottom", "right"])?])
        }
        (_, _, [] | ["value"]) => Some(partial.get(kind.single_measure()?)),
        (_, _, [key]) => Some(partial.get(kind.named_measure(key)?)),
        _ => None,
    }
}

fn of_outcome(pipeline: &Pipeline, outcome: &Outcome, steps: &[&str]) -> Option<f64> {
    match (outcome, &pipeline.step, steps) {
        (Outcome::Value(value) | Outcome::Slope(value, _) | Outcome::Extreme(value, _), _, [] | ["value"]) => {
            Some(*value)
        }
        (Outcome::Slope(_, normalised), _, ["normalized_value"]) => Some(*normalised),
        (Outcome::Value(value), Step::Derivative(_), ["normalized_value"]) => Some(*value),
        (Outcome::Stats(stats), Step::Summary(Summary::ExtendedStats { sigma }), [key]) => {
            Some(stats.get(Stat::named(key, true)?, *sigma))
        }
        (Outcome::Stats(stats), _, [key]) => Some(stats.get(Stat::named(key, false)?, 0.0)),
        (Outcome::Percentiles(values), Step::Summary(Summary::Percentiles { percents, .. }), [key]) => {
            Some(values[percents.iter().position(|&percent| key.parse() == Ok(percent))?])
        }
        _ => None,
    }
}
