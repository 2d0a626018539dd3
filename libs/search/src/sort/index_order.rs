//! The order of documents in a sorted index.
//!
//! Segments stay in the order written, so a search applies `index.sort.*` itself, as criteria that hits do not show.
//! The result is the order that OpenSearch has once a shard is merged into one segment.

use shoal_dsl::{FieldSort, SortBy, SortMissing, SortMode, SortOrder, SortSpec};
use shoal_mapping::{IndexSort, Mapping};
use shoal_model::Result;
use shoal_reduce::{RankedHit, SortValue};
use shoal_resources::Reservation;

use super::criterion::Criterion;
use super::keys::Keys;
use crate::{After, Hit, Plan, ShardContext};

/// Empty unless the index is sorted. A falling `order` gives the exact reverse.
pub fn index_order(mapping: &Mapping, order: SortOrder) -> Vec<SortSpec> {
    let reverses = order == SortOrder::Desc;
    let spec = |key: &IndexSort| {
        let sort = FieldSort {
            field: mapping.field_by_id(key.field)?.name.clone(),
            missing: if key.missing_last != reverses { SortMissing::Last } else { SortMissing::First },
            mode: Some(if key.by_max { SortMode::Max } else { SortMode::Min }),
            ..FieldSort::default()
        };
        let order = if key.descending != reverses { SortOrder::Desc } else { SortOrder::Asc };
        Some(SortSpec { by: SortBy::Field(sort), order })
    };
    mapping.index_sort().iter().filter_map(spec).collect()
}

pub fn put_in_index_order(hits: &mut [RankedHit], context: &ShardContext<'_>) -> Result<()> {
    hits.sort_unstable_by_key(|hit| (hit.segment, hit.doc));
    let specs = index_order(context.mapping, SortOrder::Asc);
    for spec in &specs {
        let criterion = Criterion::new(spec, None, context)?;
        for run in hits.chunk_by_mut(|a, b| a.segment == b.segment) {
            let keys = Keys::open(&criterion, &context.snapshot.segments[run[0].segment as usize], None)?;
            run.iter_mut().try_for_each(|hit| keys.of(hit.doc, 0.0).map(|key| hit.sort.push(keys.value(key))))?;
        }
    }
    let added = |hit: &RankedHit| hit.sort.len() - specs.len();
    hits.sort_by(|a, b| SortValue::compare_all(&a.sort[added(a)..], &b.sort[added(b)..], &specs));
    hits.iter_mut().for_each(|hit| hit.sort.truncate(added(hit)));
    Ok(())
}

/// Pays for ranking hits that are beyond the page.
pub fn reserve_hits(count: usize, context: &ShardContext<'_>) -> Result<Option<Reservation>> {
    let values = 2 * context.mapping.index_sort().len() + 2;
    let bytes = count.saturating_mul(size_of::<Hit>() + values * (size_of::<SortValue>() + 2 * size_of::<u64>()));
    context.budget.map(|budget| budget.try_reserve(bytes, "<sort>")).transpose()
}

/// The values of a `_doc` that leads a sort in a sorted index. Shards merge by them, so they must follow the order,
/// which sequence numbers do not. Each is the hit's place among the matches.
pub struct Places {
    first: i64,
    step: i64,
    /// Those of `search_after`. The hits up to there are ranked and then dropped.
    pub after: Vec<SortValue>,
}

impl Places {
    pub fn new(order: SortOrder, after: Option<After<'_>>, plan: &Plan<'_>) -> Result<Self> {
        let step = if order == SortOrder::Asc { 1 } else { -1 };
        let first = match (after, order) {
            (Some(After::Hit { sort: &[SortValue::Long(last), ..], .. }), _) => last + step,
            (_, SortOrder::Asc) => 0,
            (_, SortOrder::Desc) => plan.count(&plan.context, u64::MAX)? as i64 - 1,
        };
        Ok(Self { first, step, after: Vec::new() })
    }

    /// The most hits that can come before the page.
    pub fn skipped(&self, context: &ShardContext<'_>) -> usize {
        let Some(&SortValue::Long(last)) = self.after.first() else { return 0 };
        let between = last.saturating_sub(self.first).saturating_mul(self.step);
        between.saturating_add(1).clamp(0, context.snapshot.live_docs() as i64) as usize
    }

    pub fn number<'h>(&self, hits: impl Iterator<Item = &'h mut Hit>) {
        hits.zip(0..).for_each(|(hit, ahead)| hit.sort[0] = SortValue::Long(self.first + ahead * self.step));
    }
}
