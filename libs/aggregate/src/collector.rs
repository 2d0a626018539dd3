//! What every aggregation implements, and how the tree of them is built.

use std::time::Instant;

use shoal_dsl::aggs::{Aggregation, Kind, Scope};
use shoal_model::Result;
use shoal_reduce::aggs::{Partial, Shape};
use shoal_resources::Cancel;
use shoal_script::Scripts;
use shoal_search::ShardContext;
use shoal_segment::LiveSegment;

use crate::batch::Batch;
use crate::memory::Memory;
use crate::prepare::Prepared;
use crate::recording::Event;
use crate::{Input, buckets, metrics};

/// A collector's buffers for one batch.
const SCRATCH_BYTES: usize = 24 << 10;

/// An owner that has no documents.
pub const NOBODY: u32 = u32::MAX;

/// What the collectors of one search share.
pub struct Run<'a> {
    pub memory: Memory,
    pub cancel: &'a Cancel,
    pub deadline: Option<Instant>,
    /// Whether some documents were left out because of the deadline.
    pub timed_out: bool,
}

pub trait Collector<'a> {
    /// The batches from now on are of this segment. Their blocks never descend.
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()>;

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()>;

    /// There are no more batches.
    fn finish(&mut self, _run: &mut Run) -> Result<()> {
        Ok(())
    }

    /// The result within one bucket of the parent. It is asked only for the buckets that the parent keeps or ranks.
    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial>;
}

pub type Boxed<'a> = Box<dyn Collector<'a> + 'a>;

/// The collectors that have the same parent.
#[derive(Default)]
pub struct Siblings<'a>(Vec<Boxed<'a>>);

impl<'a> Siblings<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, position: usize) -> &dyn Collector<'a> {
        &*self.0[position]
    }

    pub fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.0.iter_mut().try_for_each(|collector| collector.enter(segment, run))
    }

    /// Past the deadline no collector gets another document, in whichever pass.
    pub fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        run.cancel.check()?;
        if !self.is_empty() && run.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            run.timed_out = true;
            return Ok(());
        }
        self.0.iter_mut().try_for_each(|collector| collector.collect(batch, run))
    }

    pub fn play(&mut self, event: Event<'a, '_>, run: &mut Run) -> Result<()> {
        match event {
            Event::Enter(segment) => self.enter(segment, run),
            Event::Batch(batch) => self.collect(batch, run),
        }
    }

    pub fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.0.iter_mut().try_for_each(|collector| collector.finish(run))
    }

    pub fn partial(&self, owner: u32, run: &mut Run) -> Result<Vec<Partial>> {
        run.cancel.check()?;
        run.memory.charge(self.0.len() * size_of::<Partial>())?;
        let mut partials = Vec::with_capacity(self.0.len());
        for collector in &self.0 {
            partials.push(collector.partial(owner, run)?);
        }
        Ok(partials)
    }
}

/// What a collector may assume from the aggregations above it.
#[derive(Clone, Copy)]
pub struct Place {
    /// Every document has owner 0.
    pub one_owner: bool,
    /// Every owner that has documents will be in the answer.
    pub always_shown: bool,
}

impl Place {
    pub const TOP: Self = Self { one_owner: true, always_shown: true };

    /// Below an aggregation with many buckets, which may or may not show them all.
    pub fn below_many(self, shows_all: bool) -> Self {
        Self { one_owner: false, always_shown: self.always_shown && shows_all }
    }
}

pub struct Builder<'a, 'r, 'c> {
    pub context: &'a ShardContext<'a>,
    pub input: &'a Input<'a>,
    pub scripts: &'a Scripts,
    /// By aggregation id.
    pub prepared: &'a [Prepared<'a>],
    pub run: &'r mut Run<'c>,
    pub shapes: Vec<Shape>,
}

impl<'a> Builder<'a, '_, '_> {
    pub fn siblings(&mut self, aggregations: &'a [Aggregation], place: Place) -> Result<Siblings<'a>> {
        aggregations.iter().map(|aggregation| self.collector(aggregation, place)).collect::<Result<_>>().map(Siblings)
    }

    fn collector(&mut self, aggregation: &'a Aggregation, place: Place) -> Result<Boxed<'a>> {
        self.charge_scratch()?;
        match &aggregation.kind {
            Kind::Terms(terms) => buckets::terms(self, aggregation, terms, place),
            Kind::MultiTerms(terms) => buckets::multi_terms(self, aggregation, terms, place),
            Kind::RareTerms(terms) => buckets::rare_terms(self, aggregation, terms, place),
            Kind::Significant(terms) => buckets::significant(self, aggregation, terms, place),
            Kind::GeoGrid(grid) => buckets::grid(self, aggregation, grid, place),
            Kind::Composite(composite) => buckets::composite(self, aggregation, composite, place),
            Kind::Histogram(histogram) => buckets::histogram(self, aggregation, histogram, place),
            Kind::DateHistogram(histogram) => buckets::date_histogram(self, aggregation, histogram, place),
            Kind::AutoDateHistogram(histogram) => buckets::auto_date_histogram(self, aggregation, histogram, place),
            Kind::VariableWidth(histogram) => buckets::variable_width(self, aggregation, histogram, place),
            Kind::Ranges(ranges) => buckets::ranges(self, aggregation, ranges, place),
            Kind::IpRanges(ranges) => buckets::ip_ranges(self, aggregation, ranges, place),
            Kind::Filter(_) | Kind::Filters(_) | Kind::Adjacency(_) => buckets::filters(self, aggregation, place),
            Kind::Missing(source) => buckets::missing(self, aggregation, source, place),
            Kind::Scope(Scope::Global) => buckets::global(self, aggregation, place),
            Kind::Scope(Scope::Children(_) | Scope::Parent(_)) => buckets::join(self, aggregation, place),
            Kind::Scope(scope) => buckets::nested(self, aggregation, scope, place),
            Kind::Sampler(sampler) => buckets::sampler(self, aggregation, sampler, place),
            Kind::Metric(source, metric) => metrics::build(self, aggregation, source, metric, place),
            Kind::WeightedAvg(average) => metrics::weighted_avg(self, aggregation, average),
            Kind::MatrixStats(matrix) => metrics::matrix_stats(self, aggregation, matrix),
            Kind::TopHits(hits) => metrics::top_hits(self, aggregation, hits),
            Kind::Scripted(metric) => metrics::scripted(self, aggregation, metric),
        }
    }

    /// The shape so far is that of one of the aggregation's several sources. The next starts afresh.
    pub fn end_part(&mut self, aggregation: &Aggregation) -> Result<()> {
        let shape = &mut self.shapes[aggregation.id];
        let mut parts = std::mem::take(&mut shape.parts);
        parts.push(std::mem::take(shape));
        shape.parts = parts;
        self.charge_scratch()
    }

    pub fn charge_scratch(&mut self) -> Result<()> {
        self.run.memory.charge(SCRATCH_BYTES)
    }
}
