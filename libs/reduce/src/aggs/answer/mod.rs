//! The last step of reducing: picks the buckets to show, and runs the pipelines over them.

mod clusters;
mod histogram;
mod listed;
mod terms;

use std::collections::HashMap;

use serde_json::Value;
use shoal_dsl::aggs::{Aggregation, Kind, Order, Pipeline, ScriptedMetric};
use shoal_model::{Error, Result};
use shoal_script::{Context, Scripts};

use super::pipeline::{self, Computed, Tools};
use super::{Bucket, BucketSet, Key, Partial, Ranked, Shape, keep_first, too_many_buckets};

/// Few buckets can still make a large answer, if each has many sub-aggregations.
pub(super) const MAX_ANSWER_BYTES: usize = 128 << 20;

/// What one bucket holds, or the whole answer.
#[derive(Default)]
pub(super) struct Level<'a> {
    pub nodes: Vec<Node<'a>>,
    pub computed: Vec<(&'a Pipeline, Computed)>,
}

/// The final result of one aggregation within one bucket of its parent.
pub(super) struct Node<'a> {
    pub aggregation: &'a Aggregation,
    pub shape: &'a Shape,
    pub body: Body<'a>,
}

pub(super) enum Body<'a> {
    Metric(Partial),
    /// What a `scripted_metric` came to.
    Json(Value),
    Single {
        count: u64,
        inner: Level<'a>,
    },
    Buckets(Head, Vec<Shown<'a>>),
}

/// What an aggregation shows beside its buckets.
pub(super) enum Head {
    None,
    Terms { error: Option<u64>, other_count: u64 },
    Significant { subset_size: u64, superset_size: u64 },
    Interval(String),
    After(Key),
}

pub(super) struct Shown<'a> {
    /// For a range, a filter or a cell, its name.
    pub key: Key,
    pub count: u64,
    pub detail: Detail,
    pub inner: Level<'a>,
}

/// What a bucket shows beside its key and count.
#[derive(Clone, Copy)]
pub(super) enum Detail {
    None,
    Error(Option<u64>),
    Significance {
        score: f64,
        background: u64,
    },
    /// Of a range or a cluster.
    Ends(f64, f64),
    /// Of an `ip_range`, in the request.
    Position(usize),
}

/// A bucket that will be shown, whose sub-aggregations have yet to be reduced.
type Chosen = (Key, Bucket, Detail);

impl Node<'_> {
    /// What a keyed answer or a pipeline calls a bucket.
    pub fn key_text(&self, key: &Key) -> String {
        let Key::Tuple(parts) = key else { return self.shape.format.key(key) };
        let texts = parts.iter().enumerate().map(|(place, part)| self.shape.part(place).format.key(part));
        match &self.aggregation.kind {
            Kind::Composite(composite) => {
                let named = composite.sources.iter().zip(texts).map(|(source, text)| format!("{}={text}", source.name));
                format!("{{{}}}", named.collect::<Vec<_>>().join(", "))
            }
            _ => texts.collect::<Vec<_>>().join("|"),
        }
    }
}

pub(super) struct Reducer<'a> {
    shapes: &'a [Shape],
    pub scripts: &'a Scripts,
    /// By the address of their pipeline, which runs once for each bucket above it.
    pub tools: HashMap<*const Pipeline, Tools>,
    max_buckets: usize,
    /// How many the answer has so far.
    buckets: usize,
    bytes: usize,
}

impl<'a> Reducer<'a> {
    pub fn new(shapes: &'a [Shape], scripts: &'a Scripts, max_buckets: usize) -> Self {
        Self { shapes, scripts, tools: HashMap::new(), max_buckets, buckets: 0, bytes: 0 }
    }

    /// Reduces the aggregations of one bucket, or of the top.
    pub fn level(&mut self, aggregations: &'a [Aggregation], partials: Vec<Partial>) -> Result<Level<'a>> {
        self.charge(aggregations.len() * size_of::<Node>())?;
        let (mut partials, mut nodes) = (partials.into_iter(), Vec::with_capacity(aggregations.len()));
        for aggregation in aggregations {
            nodes.push(self.node(aggregation, partials.next().unwrap_or_default())?);
        }
        Ok(Level { nodes, computed: Vec::new() })
    }

    fn node(&mut self, aggregation: &'a Aggregation, partial: Partial) -> Result<Node<'a>> {
        let shape = &self.shapes[aggregation.id];
        let body = match (&aggregation.kind, partial) {
            (Kind::Scripted(metric), partial) => Body::Json(self.reduce_states(metric, partial)?),
            (Kind::TopHits(request), Partial::Hits(mut hits)) => {
                hits.cut_page(request)?;
                Body::Metric(Partial::Hits(hits))
            }
            (kind, partial) if kind.is_metric() => Body::Metric(partial),
            (_, Partial::Buckets(set)) => self.buckets(aggregation, shape, set)?,
            // Alone among the kinds of range, OpenSearch lists none of these in a bucket that only fills a gap.
            (Kind::IpRanges(_), _) => Body::Buckets(Head::None, Vec::new()),
            _ => self.buckets(aggregation, shape, BucketSet::default())?,
        };
        let mut node = Node { aggregation, shape, body };
        aggregation.pipelines.iter().try_for_each(|pipeline| pipeline::run(self, pipeline, &mut node))?;
        Ok(node)
    }

    fn buckets(&mut self, aggregation: &'a Aggregation, shape: &Shape, mut set: BucketSet) -> Result<Body<'a>> {
        set.reconcile_keys(shape, &aggregation.name)?;
        let (head, chosen) = match &aggregation.kind {
            Kind::Terms(terms) => terms::ranked(&terms.ranking, set),
            Kind::MultiTerms(terms) => terms::ranked(&terms.ranking, set),
            Kind::RareTerms(terms) => (Head::None, terms::rare(terms, set)),
            Kind::Significant(terms) => terms::significant(terms, shape, set, self.scripts)?,
            Kind::GeoGrid(grid) => (Head::None, terms::cells(grid, set)),
            Kind::Composite(composite) => terms::composite(composite, set),
            Kind::Histogram(histogram) => (Head::None, self.histogram(histogram, set)?),
            Kind::DateHistogram(histogram) => (Head::None, self.date_histogram(histogram, shape, set)?),
            Kind::AutoDateHistogram(histogram) => self.auto_date_histogram(histogram, set)?,
            Kind::VariableWidth(histogram) => (Head::None, clusters::merge(histogram.buckets, set)),
            Kind::Ranges(ranges) => (Head::None, listed::ranges(ranges, shape, set)),
            Kind::IpRanges(ranges) => (Head::None, listed::ip_ranges(ranges, set)),
            Kind::Filters(filters) => (Head::None, listed::filters(filters, set)),
            Kind::Adjacency(matrix) => (Head::None, listed::adjacency(matrix, set)),
            _ => {
                let Bucket { count, children, .. } = set.take(0);
                return Ok(Body::Single { count, inner: self.level(&aggregation.children, children)? });
            }
        };
        self.count_buckets(chosen.len())?;
        let mut shown = Vec::with_capacity(chosen.len());
        for (key, Bucket { count, children, .. }, detail) in chosen {
            shown.push(Shown { key, count, detail, inner: self.level(&aggregation.children, children)? });
        }
        Ok(Body::Buckets(head, shown))
    }

    fn reduce_states(&self, metric: &ScriptedMetric, partial: Partial) -> Result<Value> {
        // A bucket that only fills a gap was on no shard, and has a null for its state.
        let states = if let Partial::States(states) = partial { states } else { vec![Value::Null] };
        let mut runner = self.scripts.compile(&metric.reduce, Context::AggsReduce)?.runner()?;
        runner.set("states", shoal_script::Value::from_json(&Value::Array(states)));
        runner.run()?.to_json()
    }

    /// Fails if the answer has no room for so many more buckets.
    fn check_room(&self, more: usize) -> Result<()> {
        let count = self.buckets.saturating_add(more);
        if count > self.max_buckets { Err(too_many_buckets(count, self.max_buckets)) } else { Ok(()) }
    }

    pub fn count_buckets(&mut self, more: usize) -> Result<()> {
        self.check_room(more)?;
        self.buckets += more;
        self.charge(more * size_of::<Shown>())
    }

    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        check_size(self.bytes)
    }
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_ANSWER_BYTES {
        return Ok(());
    }
    let megabytes = MAX_ANSWER_BYTES >> 20;
    Err(Error::illegal_argument(format!("the aggregations in an answer may take at most [{megabytes}mb]")))
}

/// The first `size` buckets in `order`.
fn ordered(buckets: impl IntoIterator<Item = (Key, Bucket)>, order: &Order, size: usize) -> Vec<Chosen> {
    let rank = |(key, bucket): (Key, Bucket)| {
        let measures =
            order.paths().map(|path| bucket.children.get(path.child).unwrap_or(&Partial::Empty).measure(path));
        Ranked { key, count: bucket.count, measures: measures.collect(), bucket }
    };
    let mut ranked = buckets.into_iter().map(rank).collect();
    keep_first(&mut ranked, order, size, Key::cmp);
    ranked.into_iter().map(|ranked| (ranked.key, ranked.bucket, Detail::None)).collect()
}

fn named(name: &str) -> Key {
    Key::Bytes(name.as_bytes().into())
}
