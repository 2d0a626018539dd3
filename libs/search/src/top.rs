//! The best hits of a shard.

use std::time::Instant;

use serde_json::Value;
use shoal_dsl::{SortBy, SortOrder, SortSpec};
use shoal_model::{Error, Result};
use shoal_reduce::SortValue;
use shoal_resources::Cancel;
use shoal_rows::FieldId;
use shoal_segment::{DocId, Segment};

use crate::count::Counter;
use crate::{Plan, ShardContext, by_score, sort};

/// `min_score` and `terminate_after` belong to the [`Plan`], so that aggregations obey them too.
#[derive(Clone, Copy, Debug, Default)]
pub struct TopRequest<'a> {
    pub size: usize,
    /// Empty for falling score. Ties go by the index's sort, and then to the lower sequence number.
    pub sort: &'a [SortSpec],
    pub after: Option<After<'a>>,
    /// Counting may stop once the total is above this. `None` counts nothing.
    pub track_total_up_to: Option<u64>,
    pub track_scores: bool,
    pub deadline: Option<Instant>,
}

/// Where the hits start. It does not change the total.
#[derive(Clone, Copy, Debug)]
pub enum After<'a> {
    /// `search_after`: past every document with these values.
    Values(&'a [Value]),
    /// A scroll: past one hit that the same request gave on this shard. `score` is read only if there is no sort.
    Hit { sort: &'a [SortValue], score: Option<f32>, segment: usize, doc: DocId },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    /// A place in the snapshot.
    pub segment: usize,
    pub doc: DocId,
    pub seq_no: u64,
    /// `None` in a sort that neither uses nor tracks scores.
    pub score: Option<f32>,
    /// A value for each criterion of the sort. That of `_doc` is the sequence number, which no merge changes,
    /// unless it leads the sort of a sorted index.
    pub sort: Vec<SortValue>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopHits {
    /// Best first.
    pub hits: Vec<Hit>,
    /// If not exact, a lower bound.
    pub total: u64,
    /// True if `total` is within the tracked limit.
    pub total_is_exact: bool,
    pub max_score: Option<f32>,
    pub timed_out: bool,
}

pub fn top_hits(plan: &Plan, context: &ShardContext<'_>, request: &TopRequest<'_>) -> Result<TopHits> {
    let mut watch = Watch::new(context.cancel, request.deadline);
    let mut counter = Counter::new(request.track_total_up_to);
    let hits = if request.sort.is_empty() && request.after.is_none() && request.size > 0 && !plan.follows_index_sort() {
        by_score::search(plan, context, request.size, &mut counter, &mut watch)?
    } else {
        sort::search(plan, context, request, &mut counter, &mut watch)?
    };
    summed_up(hits, &counter, watch, plan, request)
}

/// The best hit of each of the best groups of documents with one value in `field`, and those values.
pub fn collapsed_hits(
    plan: &Plan,
    context: &ShardContext<'_>,
    request: &TopRequest<'_>,
    field: &str,
) -> Result<(TopHits, Vec<SortValue>)> {
    let mut watch = Watch::new(context.cancel, request.deadline);
    let mut counter = Counter::new(request.track_total_up_to);
    let best = sort::collapse::search(plan, context, request, field, &mut counter, &mut watch)?;
    let (hits, groups) = best.into_iter().unzip();
    Ok((summed_up(hits, &counter, watch, plan, request)?, groups))
}

fn summed_up(
    hits: Vec<Hit>,
    counter: &Counter,
    mut watch: Watch<'_>,
    plan: &Plan,
    request: &TopRequest<'_>,
) -> Result<TopHits> {
    let leads_by_score =
        request.sort.first().is_none_or(|spec| spec.by == SortBy::Score && spec.order == SortOrder::Desc);
    let max_score = if request.track_scores && !leads_by_score && !hits.is_empty() {
        by_score::search(plan, &plan.context, 1, &mut Counter::new(None), &mut watch)?.first().and_then(|hit| hit.score)
    } else {
        hits.first().filter(|_| leads_by_score).and_then(|hit| hit.score)
    };
    Ok(TopHits { hits, total: counter.total, total_is_exact: counter.is_open(), max_score, timed_out: watch.timed_out })
}

/// That of a nested object is its root's.
pub(crate) fn seq_no(segment: &Segment, doc: DocId) -> Result<u64> {
    let root = segment.roots()?.and_then(|roots| roots.next_from(doc)).unwrap_or(doc);
    segment.number(FieldId::SEQ_NO, root)?.ok_or_else(|| Error::corrupt("a document has no sequence number"))
}

/// Asked before each window.
pub(crate) struct Watch<'a> {
    cancel: &'a Cancel,
    pub deadline: Option<Instant>,
    pub timed_out: bool,
}

impl<'a> Watch<'a> {
    pub fn new(cancel: &'a Cancel, deadline: Option<Instant>) -> Self {
        Self { cancel, deadline, timed_out: false }
    }

    /// Fails if the search is cancelled, and is false once its time is up.
    pub fn may_go_on(&mut self) -> Result<bool> {
        self.cancel.check()?;
        self.timed_out = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        Ok(!self.timed_out)
    }
}
