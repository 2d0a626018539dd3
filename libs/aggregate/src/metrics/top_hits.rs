//! `top_hits`. Within a segment documents rank by integer keys, and only the best get their sort values.

use std::collections::BinaryHeap;

use shoal_dsl::SortSpec;
use shoal_dsl::aggs::{Aggregation, Kind, TopHits};
use shoal_model::{Error, Result};
use shoal_reduce::aggs::{FetchedHit, Hits, Partial};
use shoal_reduce::{RankedHit, Slot, SortValue};
use shoal_rows::FieldId;
use shoal_search::{Plan, Ranker, Rescorer, SegmentRanker};
use shoal_segment::{DocId, LiveSegment, Snapshot};

use crate::Fetch;
use crate::batch::Batch;
use crate::collector::{Boxed, Builder, Collector, Run};
use crate::prepare::Prepared;
use crate::values::ScoreReader;

pub fn top_hits<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    request: &'a TopHits,
) -> Result<Boxed<'a>> {
    let (window, most) =
        (request.from.saturating_add(request.size), builder.context.index.settings.max_inner_result_window);
    if window > most {
        return Err(Error::illegal_argument(format!(
            "Top hits result window is too large, the top hits aggregator [{}]'s from + size must be less than or equal \
             to: [{most}] but was [{window}]. This limit can be set by changing the [index.max_inner_result_window] \
             index level setting.",
            aggregation.name
        )));
    }
    let Prepared { given, ranker, sort, rescorer, .. } = &builder.prepared[aggregation.id];
    let (ranker, rescorer) = (ranker.as_ref(), rescorer.as_ref());
    let is_scored = request.track_scores || ranker.is_some_and(Ranker::needs_scores);
    Ok(Box::new(TopHitsCollector {
        request,
        window: window.max(rescorer.map_or(0, Rescorer::window)),
        sort,
        rescorer,
        shows_scores: request.sort.is_empty() || request.track_scores,
        slot: builder.input.slot,
        snapshot: builder.context.snapshot,
        plan: (given.nested.is_none() && !given.unscored).then_some(builder.input.plan),
        ranker,
        reader: builder.scores(aggregation, is_scored),
        segment: None,
        by_owner: Vec::new(),
        touched: Vec::new(),
        docs: Vec::new(),
        scores: Vec::new(),
        keys: vec![Vec::new(); sort.len()],
    }))
}

struct TopHitsCollector<'a> {
    request: &'a TopHits,
    /// How many hits are ranked.
    window: usize,
    sort: &'a [SortSpec],
    rescorer: Option<&'a Rescorer<'a>>,
    shows_scores: bool,
    slot: Slot,
    snapshot: &'a Snapshot,
    /// That of the search, if the documents are its matches.
    plan: Option<&'a Plan<'a>>,
    ranker: Option<&'a Ranker<'a>>,
    reader: ScoreReader<'a>,
    /// With its place in the snapshot.
    segment: Option<(usize, SegmentRanker<'a>)>,
    by_owner: Vec<Best>,
    /// The owners that have rows in the current segment.
    touched: Vec<u32>,
    docs: Vec<DocId>,
    scores: Vec<f32>,
    /// For each criterion, those of the batch in hand.
    keys: Vec<Vec<u64>>,
}

#[derive(Clone, Default)]
struct Best {
    total: u64,
    max_score: Option<f32>,
    /// Of the segments that are done.
    hits: Vec<RankedHit>,
    /// Of the current segment, the worst on top.
    rows: BinaryHeap<Row>,
    /// How many rows and hits have been paid for.
    charged: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    keys: Box<[u64]>,
    doc: DocId,
    score_bits: u32,
}

impl TopHitsCollector<'_> {
    fn offer(&mut self, batch: Batch, entry: usize, run: &mut Run) -> Result<()> {
        let (best, doc, score) =
            (&mut self.by_owner[batch.owner(entry) as usize], self.docs[entry], self.scores[entry]);
        let keys = self.keys.iter().map(|keys| keys[entry]);
        best.total += 1;
        best.max_score = Some(best.max_score.map_or(score, |max| max.max(score)));
        if best.rows.len() < self.window {
            if best.rows.is_empty() {
                run.memory.push(&mut self.touched, batch.owner(entry))?;
            }
            best.rows.push(Row { keys: keys.collect(), doc, score_bits: score.to_bits() });
            if best.rows.len() > best.charged {
                best.charged += 1;
                run.memory.charge(
                    2 * (size_of::<Row>() + size_of::<RankedHit>() + self.keys.len() * size_of::<(u64, SortValue)>()),
                )?;
            }
        } else if let Some(mut worst) = best.rows.peek_mut()
            && keys.clone().cmp(worst.keys.iter().copied()).then(doc.cmp(&worst.doc)).is_lt()
        {
            worst.keys.iter_mut().zip(keys).for_each(|(kept, key)| *kept = key);
            (worst.doc, worst.score_bits) = (doc, score.to_bits());
        }
        Ok(())
    }
}

impl<'a> Collector<'a> for TopHitsCollector<'a> {
    fn enter(&mut self, live: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.finish(run)?;
        let place = self.snapshot.segments.iter().position(|known| std::ptr::eq(known, live));
        self.segment = place.zip(self.ranker.map(|ranker| ranker.open(live, self.plan)).transpose()?);
        self.reader.enter(live)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        let Some((_, ranker)) = &mut self.segment else { return Ok(()) };
        run.memory.extend_to(&mut self.by_owner, batch.owners.limit(), &Best::default())?;
        self.reader.read(batch, &mut self.scores)?;
        self.docs.clear();
        self.docs.extend((0..batch.len()).map(|entry| batch.doc(entry)));
        for (criterion, keys) in self.keys.iter_mut().enumerate() {
            keys.clear();
            ranker.keys(criterion, &self.docs, &self.scores, keys)?;
        }
        // Where the newest are wanted, each document in turn would displace the one before.
        let last = batch.len() - 1;
        let backwards = self.keys[0][last] < self.keys[0][0];
        (0..=last).try_for_each(|step| self.offer(batch, if backwards { last - step } else { step }, run))
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        let Some((place, ranker)) = self.segment.take() else { return Ok(()) };
        let (segment, sort) = (&self.snapshot.segments[place].segment, self.sort);
        let (roots, seq_nos) = (segment.roots()?, segment.column(FieldId::SEQ_NO)?);
        for owner in self.touched.drain(..) {
            run.cancel.check()?;
            let best = &mut self.by_owner[owner as usize];
            for Row { keys, doc, score_bits } in std::mem::take(&mut best.rows).into_sorted_vec() {
                let root = roots.and_then(|roots| roots.next_from(doc)).unwrap_or(doc);
                let seq_no = seq_nos.and_then(|column| column.first(root)).unwrap_or(0);
                let score = if self.shows_scores { f32::from_bits(score_bits) } else { f32::NAN };
                let sort = (0..sort.len()).map(|criterion| ranker.value(criterion, keys[criterion])).collect();
                let (slot, segment) = (self.slot, place as u32);
                best.hits.push(RankedHit { slot, seq_no, segment, doc, score, sort, rescored_by: 0 });
            }
            best.hits.sort_by(|a, b| a.compare(b, sort));
            best.hits.truncate(self.window);
        }
        Ok(())
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        let Some(best) = self.by_owner.get(owner as usize) else { return Ok(Partial::Empty) };
        run.memory.charge(best.hits.len() * (size_of::<FetchedHit>() + self.keys.len() * size_of::<SortValue>()))?;
        let (mut ranked, mut max_score) = (best.hits.clone(), best.max_score.filter(|_| self.shows_scores));
        if let Some(rescorer) = self.rescorer {
            rescorer.apply(&mut ranked)?;
            max_score = ranked.first().map(|hit| hit.score);
            ranked.truncate(self.request.from + self.request.size);
        }
        let is_index_sorted = self.sort.len() > self.request.sort.len().max(1);
        let shown = |(mut rank, place): (RankedHit, u64)| {
            rank.sort.truncate(self.request.sort.len());
            // Merging breaks ties by this number, and does not see the criteria of the index.
            rank.seq_no = if is_index_sorted { place } else { rank.seq_no };
            FetchedHit { rank, json: Vec::new() }
        };
        let hits = ranked.into_iter().zip(0..).map(shown).collect();
        Ok(Partial::Hits(Hits { total: best.total, max_score, hits }))
    }
}

/// Reads the documents of the hits in the buckets that the shard returns: all those of one aggregation at once.
pub fn fetch_hits(aggregations: &[Aggregation], partials: &mut [Partial], fetch: &Fetch, run: &mut Run) -> Result<()> {
    fetch_within(aggregations, vec![partials], fetch, run)
}

/// Each of `levels` has the results of `aggregations` within one bucket.
fn fetch_within(
    aggregations: &[Aggregation],
    mut levels: Vec<&mut [Partial]>,
    fetch: &Fetch,
    run: &mut Run,
) -> Result<()> {
    for (position, aggregation) in aggregations.iter().enumerate().filter(|(_, aggregation)| has_hits(aggregation)) {
        let (mut hits, mut inner) = (Vec::new(), Vec::new());
        for partial in levels.iter_mut().filter_map(|level| level.get_mut(position)) {
            match partial {
                Partial::Hits(found) => hits.extend(&mut found.hits),
                Partial::Buckets(set) => inner.extend(set.buckets.values_mut().map(|bucket| &mut bucket.children[..])),
                _ => {}
            }
        }
        fetch_within(&aggregation.children, inner, fetch, run)?;
        if let (Kind::TopHits(request), false) = (&aggregation.kind, hits.is_empty()) {
            let ranks: Vec<_> = hits.iter().map(|hit| hit.rank.clone()).collect();
            for (hit, json) in hits.into_iter().zip(fetch(&request.fetch, &ranks)?) {
                run.memory.charge(json.len())?;
                hit.json = json;
            }
        }
    }
    Ok(())
}

fn has_hits(aggregation: &Aggregation) -> bool {
    matches!(aggregation.kind, Kind::TopHits(_)) || aggregation.children.iter().any(has_hits)
}
