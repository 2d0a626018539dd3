//! Aggregations over segments.
//!
//! Each aggregation has a collector, and the collectors form the same tree as the request. Matches go down the tree in
//! batches that lie within one block of a column. A collector serves all the buckets of its parent at once: beside each
//! document, a batch gives the number of the parent's bucket that *owns* it.

mod batch;
mod buckets;
mod collector;
mod groupers;
mod keys;
mod memory;
mod metrics;
mod pairs;
mod prepare;
mod recording;
#[cfg(test)]
mod tests;
mod values;

use std::time::Instant;

use shoal_dsl::FetchSpec;
use shoal_dsl::aggs::Aggregations;
use shoal_dsl::query::{Query, Rescore};
use shoal_model::{ErrorKind, Result};
use shoal_reduce::aggs::{Partials, Shape};
use shoal_reduce::{RankedHit, Slot};
use shoal_resources::Budget;
use shoal_script::Scripts;
use shoal_search::{Plan, ShardContext};

use crate::collector::{Builder, Place, Run};
use crate::memory::Memory;
use crate::prepare::{Given, Prepared, Preparer};
use crate::recording::play_matches;

/// Writes the JSON of each hit, as the body of a `top_hits` aggregation asks.
pub type Fetch<'a> = dyn Fn(&FetchSpec, &[RankedHit]) -> Result<Vec<Vec<u8>>> + 'a;

/// What a search gives the aggregations of one shard.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub plan: &'a Plan<'a>,
    /// What `global` is confined to.
    pub alias_filter: Option<&'a Query>,
    /// Applies to `top_hits` too.
    pub rescore: &'a [Rescore],
    pub deadline: Option<Instant>,
    pub slot: Slot,
    pub max_buckets: usize,
    pub budget: &'a Budget,
    pub fetch: &'a Fetch<'a>,
}

/// Aggregates the matches of a plan on one shard. Also says whether the deadline cut that short.
pub fn run(aggregations: &Aggregations, context: &ShardContext, input: &Input) -> Result<(Partials, bool)> {
    let memory = Memory::new(input.budget)?;
    let mut run = Run { memory, cancel: context.cancel, deadline: input.deadline, timed_out: false };
    let prepared = (0..aggregations.total()).map(|_| Prepared::default()).collect();
    let mut preparer = Preparer { context, input, run: &mut run, prepared };
    preparer.level(aggregations, Given::default())?;
    let (prepared, scripts) = (preparer.prepared, context.scripts.cloned().unwrap_or_else(Scripts::default));
    let shapes = vec![Shape::default(); aggregations.total()];
    let mut builder = Builder { context, input, scripts: &scripts, prepared: &prepared, run: &mut run, shapes };
    let built = builder.siblings(aggregations, Place::TOP);
    let shapes = builder.shapes;
    let collected = built.and_then(|mut roots| {
        play_matches(input.plan, context.snapshot, input.deadline, &mut run, |event, run| roots.play(event, run))?;
        roots.finish(&mut run)?;
        roots.partial(0, &mut run)
    });
    let partials = match collected {
        // This fails the whole search, where a shard's error would only make the answer partial.
        Err(error) if error.kind() == ErrorKind::TooManyBuckets => {
            Partials { shapes, roots: Vec::new(), has_too_many_buckets: true }
        }
        collected => {
            let mut roots = collected?;
            metrics::fetch_hits(aggregations, &mut roots, input.fetch, &mut run)?;
            Partials { shapes, roots, has_too_many_buckets: false }
        }
    };
    Ok((partials, run.timed_out))
}
