//! Writes the answer.

mod bucket;
mod metric;
mod writer;

use serde_json::Value;
use shoal_dsl::aggs::{Aggregations, Kind, Method, Metric, Percentiles, Pipeline, Stat, Step, Summary};
use shoal_model::Result;
use shoal_script::Scripts;

use self::writer::Writer;
use super::answer::{Body, Level, Node, Reducer, check_size};
use super::pipeline::summarise;
use super::{KeyKind, Partials, Shape, too_many_buckets};

/// Appends the value of `"aggregations"`. `partials` is none if no shard was searched.
pub fn render(
    partials: Option<Partials>,
    aggregations: &Aggregations,
    typed_keys: bool,
    max_buckets: usize,
    scripts: &Scripts,
    out: &mut Vec<u8>,
) -> Result<()> {
    let Partials { mut shapes, roots, has_too_many_buckets } = partials.unwrap_or_default();
    if has_too_many_buckets {
        return Err(too_many_buckets(max_buckets + 1, max_buckets));
    }
    shapes.resize_with(aggregations.total(), Shape::default);
    let mut reducer = Reducer::new(&shapes, scripts, max_buckets);
    let mut top = reducer.level(aggregations, roots)?;
    aggregations.pipelines().iter().try_for_each(|pipeline| summarise(&mut reducer, pipeline, &mut top))?;

    let mut renderer = Renderer { start: out.len(), out: Writer(out), typed_keys };
    renderer.out.open(b'{');
    renderer.level(&top)?;
    renderer.out.close(b'}');
    Ok(())
}

struct Renderer<'a> {
    out: Writer<'a>,
    /// Where the aggregations start in `out`.
    start: usize,
    typed_keys: bool,
}

impl Renderer<'_> {
    /// Writes into an open object.
    fn level(&mut self, level: &Level) -> Result<()> {
        for node in &level.nodes {
            let aggregation = node.aggregation;
            self.open(type_key(node), &aggregation.name, aggregation.meta.as_ref())?;
            match &node.body {
                Body::Metric(partial) => metric::write(&mut self.out, &aggregation.kind, &node.shape.format, partial),
                Body::Json(value) => self.out.key("value").json(value),
                Body::Single { count, inner } => {
                    self.out.key("doc_count").integer(*count);
                    self.level(inner)?;
                }
                Body::Buckets(head, buckets) => self.buckets(node, head, buckets)?,
            }
            self.out.close(b'}');
        }
        for (pipeline, computed) in &level.computed {
            self.open(pipeline_type_key(pipeline), &pipeline.name, pipeline.meta.as_ref())?;
            metric::computed(&mut self.out, &pipeline.step, computed);
            self.out.close(b'}');
        }
        self.check_length()
    }

    fn open(&mut self, type_key: &str, name: &str, meta: Option<&Value>) -> Result<()> {
        if self.typed_keys { self.out.key(&format!("{type_key}#{name}")) } else { self.out.key(name) }.open(b'{');
        meta.into_iter().for_each(|meta| self.out.key("meta").json(meta));
        self.check_length()
    }

    fn check_length(&self) -> Result<()> {
        check_size(self.out.0.len() - self.start)
    }
}

fn type_key(node: &Node) -> &'static str {
    match (&node.aggregation.kind, node.shape.keys.unwrap_or(KeyKind::Bytes)) {
        (Kind::Terms(_), KeyKind::Bytes) => "sterms",
        (Kind::Terms(_), KeyKind::Long) => "lterms",
        (Kind::Terms(_), KeyKind::Unsigned) => "ulterms",
        (Kind::Terms(_), KeyKind::Double) => "dterms",
        (Kind::RareTerms(_), KeyKind::Bytes) => "srareterms",
        (Kind::RareTerms(_), _) => "lrareterms",
        (Kind::Significant(_), KeyKind::Bytes) => "sigsterms",
        (Kind::Significant(_), _) => "siglterms",
        (Kind::Sampler(_), _) => "sampler",
        (Kind::Metric(_, Metric::Percentiles(Percentiles { ranks, method, .. })), _) => match (method, ranks) {
            (Method::Digest { .. }, false) => "tdigest_percentiles",
            (Method::Digest { .. }, true) => "tdigest_percentile_ranks",
            (Method::Hdr { .. }, false) => "hdr_percentiles",
            (Method::Hdr { .. }, true) => "hdr_percentile_ranks",
        },
        _ => node.aggregation.type_name,
    }
}

fn pipeline_type_key(pipeline: &Pipeline) -> &'static str {
    match pipeline.step {
        Step::Summary(Summary::Single(Stat::Min | Stat::Max)) => "bucket_metric_value",
        Step::Summary(Summary::Stats | Summary::ExtendedStats { .. } | Summary::Percentiles { .. })
        | Step::Derivative(_) => pipeline.type_name,
        _ => "simple_value",
    }
}
