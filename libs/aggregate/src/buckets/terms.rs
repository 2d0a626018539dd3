//! `terms`, `multi_terms`, `rare_terms` and the geo grids.

use hashbrown::HashSet;
use shoal_dsl::aggs::{Aggregation, GeoGrid, MultiTerms, Ranking, RareTerms, Selections, Terms, ValueType};
use shoal_model::{Error, Result};
use shoal_reduce::aggs::{Bucket, BucketSet, Key, KeyKind, Ranked, keep_first};
use shoal_rows::FieldId;
use shoal_segment::Snapshot;

use super::ordinals::OrdinalCounts;
use super::top::{Candidates, Choice, Numbered, Top};
use crate::collector::{Boxed, Builder, NOBODY, Place, Run};
use crate::groupers::{BoxedGrouper, Grouper, Keyed, ShapeCover, Spread, Tuples};
use crate::keys::{CellKeys, NumberIds, NumberKeys, Selector, TermKeys};
use crate::values::{Meaning, Values};

/// With this many keys for each that is returned, a second pass costs less than sub-aggregations for all of them.
const KEYS_PER_SURVIVOR: u64 = 32;

impl<'a> Builder<'a, '_, '_> {
    /// Makes each value a key.
    pub(super) fn by_value(
        &mut self,
        aggregation: &Aggregation,
        values: Values<'a>,
        selections: &Selections,
    ) -> Result<BoxedGrouper<'a>> {
        let selector = self.selector(aggregation, &values, selections)?;
        Ok(match values.meaning {
            Meaning::Numbers(codec) => Box::new(Keyed::new(values.reader, NumberKeys::new(codec, selector))),
            _ => Box::new(Keyed::new(values.reader, TermKeys::new(selector))),
        })
    }

    pub(super) fn selector(
        &mut self,
        aggregation: &Aggregation,
        values: &Values,
        selections: &Selections,
    ) -> Result<Selector> {
        self.shapes[aggregation.id].keys = values.key_kind()?;
        Selector::new(
            &aggregation.name,
            selections,
            values,
            self.context.index.settings.max_regex_length,
            &mut self.run.memory,
        )
    }
}

/// Whether sub-aggregations wait for the choice of buckets, given about how many keys there are.
pub(super) fn defers(ranking: &Ranking, variety: u64, place: Place) -> bool {
    let pays = place.one_owner && variety / KEYS_PER_SURVIVOR > ranking.shard_size as u64;
    ranking.breadth_first.unwrap_or(pays) && ranking.order.paths().next().is_none()
}

pub fn terms<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    terms: &'a Terms,
    place: Place,
) -> Result<Boxed<'a>> {
    let (values, snapshot) = (builder.values(aggregation, &terms.source, ValueType::String)?, builder.context.snapshot);
    let children = builder.siblings(&aggregation.children, place.below_many(false))?;
    let (choice, defers) =
        (InOrder::new(&terms.ranking, snapshot), defers(&terms.ranking, values.reader.variety(snapshot)?, place));
    let has_doc_counts = snapshot.segments.iter().any(|live| live.segment.column_bounds(FieldId::DOC_COUNT).is_some());
    if place.one_owner && (children.is_empty() || defers) && values.reader.has_stored_terms() && !has_doc_counts {
        let keys = TermKeys::new(builder.selector(aggregation, &values, &terms.selections)?);
        let top = Top::new(Box::new(Keyed::new(values.reader, keys)), choice, children, defers);
        return Ok(Box::new(OrdinalCounts::new(terms, top)));
    }
    Ok(Box::new(Top::new(builder.by_value(aggregation, values, &terms.selections)?, choice, children, defers)))
}

pub fn multi_terms<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    terms: &'a MultiTerms,
    place: Place,
) -> Result<Boxed<'a>> {
    let (snapshot, mut groupers, mut variety) = (builder.context.snapshot, Vec::new(), 1u64);
    for (source, selections) in &terms.sources {
        let values = builder.values(aggregation, source, ValueType::String)?;
        variety = variety.saturating_mul(values.reader.variety(snapshot)?);
        groupers.push(builder.by_value(aggregation, values, selections)?);
        builder.end_part(aggregation)?;
    }
    let grouper =
        groupers.into_iter().reduce(Tuples::of).ok_or_else(|| Error::illegal_argument("[terms] must not be empty"))?;
    let children = builder.siblings(&aggregation.children, place.below_many(false))?;
    Ok(Box::new(Top::new(
        grouper,
        InOrder::new(&terms.ranking, snapshot),
        children,
        defers(&terms.ranking, variety, place),
    )))
}

pub fn rare_terms<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    terms: &'a RareTerms,
    place: Place,
) -> Result<Boxed<'a>> {
    let values = builder.values(aggregation, &terms.source, ValueType::String)?;
    if values.key_kind()? == Some(KeyKind::Double) {
        return Err(Error::illegal_argument("RareTerms aggregation does not support floating point fields."));
    }
    let grouper = builder.by_value(aggregation, values, &terms.selections)?;
    let children = builder.siblings(&aggregation.children, place.below_many(false))?;
    Ok(Box::new(Top::new(grouper, Rare(terms.max_doc_count), children, place.one_owner)))
}

pub fn grid<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    grid: &'a GeoGrid,
    place: Place,
) -> Result<Boxed<'a>> {
    let (values, cells, ids) =
        (builder.values(aggregation, &grid.source, ValueType::Point)?, &grid.cells, NumberIds::default());
    let grouper: BoxedGrouper = match values.meaning {
        Meaning::Points => Box::new(Keyed::new(values.reader, CellKeys { cells, ids })),
        Meaning::Shapes => Box::new(Spread::new(values.reader, ShapeCover { cells, ids }, builder.input.max_buckets)),
        _ => return Err(values.refusal()),
    };
    let children = builder.siblings(&aggregation.children, place.below_many(false))?;
    Ok(Box::new(Top::new(grouper, InOrder::new(&grid.ranking, builder.context.snapshot), children, false)))
}

/// The first buckets in the order of the request.
pub(super) struct InOrder<'a> {
    ranking: &'a Ranking,
    snapshot: &'a Snapshot,
    /// The documents of terms that were proved to rank too low, and so never got buckets.
    pub outranked: u64,
    /// Every key of the shard, ascending, if keys without documents are wanted.
    all_keys: Vec<u32>,
}

impl<'a> InOrder<'a> {
    fn new(ranking: &'a Ranking, snapshot: &'a Snapshot) -> Self {
        Self { ranking, snapshot, outranked: 0, all_keys: Vec::new() }
    }

    /// Keys without documents differ in nothing but the key, so only the lowest and the highest can rank.
    fn unmatched_keys(&self, matched: impl Iterator<Item = u32>) -> Vec<u32> {
        if self.all_keys.is_empty() {
            return Vec::new();
        }
        let matched: HashSet<u32> = matched.collect();
        let mut unmatched = self.all_keys.iter().copied().filter(|id| !matched.contains(id));
        let mut ends: Vec<u32> = unmatched.by_ref().take(self.ranking.shard_size).collect();
        ends.extend(unmatched.rev().take(self.ranking.shard_size));
        ends
    }
}

impl<'a> Choice<'a> for InOrder<'a> {
    fn prepare<G: Grouper<'a> + ?Sized>(&mut self, grouper: &mut G, run: &mut Run) -> Result<()> {
        if self.ranking.min_doc_count == 0 {
            grouper.learn_all(self.snapshot, run)?;
            run.memory.reserve(&mut self.all_keys, grouper.count() as usize)?;
            self.all_keys.extend(0..grouper.count());
            self.all_keys.sort_unstable_by(|&a, &b| grouper.compare(a, b));
        }
        Ok(())
    }

    fn choose<G: Grouper<'a> + ?Sized>(&self, candidates: &Candidates<G>, run: &mut Run) -> Result<Vec<Numbered>> {
        let Ranking { order, shard_size, shard_min_doc_count, .. } = self.ranking;
        let unmatched =
            self.unmatched_keys(candidates.all().map(|((id, _), _)| id)).into_iter().map(|id| ((id, NOBODY), 0));
        let (mut ranked, mark) = (Vec::new(), run.memory.mark());
        for ((id, number), count) in candidates.all().chain(unmatched).filter(|(_, count)| count >= shard_min_doc_count)
        {
            let mut measures = Vec::new();
            for path in order.paths() {
                let mark = run.memory.mark();
                measures.push(candidates.buckets.children.get(path.child).partial(number, run)?.measure(path));
                run.memory.release_since(mark);
            }
            run.memory.charge(measures.capacity() * size_of::<f64>())?;
            run.memory.push(&mut ranked, Ranked { key: id, count, measures, bucket: number })?;
        }
        keep_first(&mut ranked, order, *shard_size, |&a, &b| candidates.grouper.compare(a, b));
        let first = ranked.iter().map(|ranked| (ranked.key, ranked.bucket)).collect();
        run.memory.release_since(mark);
        Ok(first)
    }

    fn annotate<G: Grouper<'a> + ?Sized>(
        &self,
        candidates: &Candidates<G>,
        chosen: &[Numbered],
        set: &mut BucketSet,
        _: &mut Run,
    ) -> Result<()> {
        let Ranking { order, shard_size, shard_min_doc_count, .. } = self.ranking;
        let total: u64 = candidates.all().map(|(_, count)| count).filter(|count| count >= shard_min_doc_count).sum();
        set.other_count = self.outranked + total - set.buckets.values().map(|bucket| bucket.count).sum::<u64>();
        // The most documents that a key which this shard does not return can have here.
        if let Some(&(_, last)) = chosen.last().filter(|_| chosen.len() == *shard_size && !order.starts_with_key()) {
            set.error = order.starts_with_most().then(|| candidates.buckets.count_of(last));
            set.buckets.values_mut().for_each(|bucket| bucket.covered_error = set.error.unwrap_or(0));
        }
        Ok(())
    }
}

/// The buckets with at most so many documents.
struct Rare(u64);

impl<'a> Choice<'a> for Rare {
    fn choose<G: Grouper<'a> + ?Sized>(&self, candidates: &Candidates<G>, _: &mut Run) -> Result<Vec<Numbered>> {
        Ok(candidates.all().filter(|&(_, count)| count <= self.0).map(|(bucket, _)| bucket).collect())
    }

    /// A term that is common here may look rare on another shard, so its count goes along.
    fn annotate<G: Grouper<'a> + ?Sized>(
        &self,
        candidates: &Candidates<G>,
        _: &[Numbered],
        set: &mut BucketSet,
        run: &mut Run,
    ) -> Result<()> {
        for ((id, _), count) in candidates.all().filter(|&(_, count)| count > self.0) {
            let key = candidates.grouper.key(id);
            run.memory.charge(key.heap_bytes() + 2 * size_of::<(Key, Bucket)>())?;
            set.add(key, Bucket { count, ..Bucket::default() });
        }
        Ok(())
    }
}
