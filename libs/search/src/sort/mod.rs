//! The best hits by any criteria.
//!
//! Segments, and windows within them, are visited from the most promising by the bounds of their columns, until none
//! that is left can beat the hits in hand. So the newest of documents written in time order take a block or two.

pub mod collapse;
mod computed;
mod criterion;
mod index_order;
mod keys;
mod number;
mod rows;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use serde_json::Value;
use shoal_dsl::{SortBy, SortOrder, SortSpec};
use shoal_model::{Error, Result};
use shoal_reduce::SortValue;
use shoal_segment::{DocId, LiveSegment};

use self::criterion::{Criterion, Kind};
use self::index_order::Places;
pub use self::index_order::{index_order, put_in_index_order, reserve_hits};
use self::keys::Keys;
use self::rows::Rows;
use crate::count::Counter;
use crate::scorer::{BoxedScorer, Scratch};
use crate::top::{Watch, seq_no};
use crate::window::{Batch, MISS, Score, Window, floor_below};
use crate::{After, Hit, Plan, ShardContext, TopRequest};

pub fn search<'a>(
    plan: &Plan<'a>,
    context: &ShardContext<'a>,
    request: &TopRequest<'_>,
    counter: &mut Counter,
    watch: &mut Watch<'_>,
) -> Result<Vec<Hit>> {
    let sort = Sort::new(request, plan, context)?;
    if request.size == 0 {
        return counter.count_all(plan, context, watch).map(|()| Vec::new());
    }
    let skipped = sort.places.as_ref().map_or(0, |places| places.skipped(context));
    let _held = if skipped > 0 { reserve_hits(skipped, context)? } else { None };
    let (batch, scratch, seen) = Default::default();
    let mut walk = Walk { sort: &sort, size: request.size + skipped, batch, scratch, seen, matches: 0, watch };
    let mut hits = walk.shard(plan, context, counter)?;
    hits.iter_mut().try_for_each(|hit| sort.finish(hit, context))?;
    if let Some(places) = &sort.places {
        places.number(hits.iter_mut());
        let is_past = |hit: &Hit| SortValue::compare_all(&hit.sort, &places.after, request.sort).is_gt();
        hits.retain(|hit| places.after.is_empty() || is_past(hit));
        hits.truncate(request.size);
    }
    Ok(hits)
}

/// The request's criteria, then those of the index and the sequence number to break ties, then the score if hits are to
/// show it. If the request starts with `_doc`, the criteria of the index come before all.
struct Sort<'a> {
    specs: Vec<SortSpec>,
    criteria: Vec<Criterion<'a>>,
    /// Where the request's own are.
    asked: Range<usize>,
    needs_scores: bool,
    /// A value for each of the first criteria.
    after: Vec<SortValue>,
    places: Option<Places>,
}

impl<'a> Sort<'a> {
    fn new(request: &TopRequest<'_>, plan: &Plan<'_>, context: &ShardContext<'a>) -> Result<Self> {
        let by_score = SortSpec { by: SortBy::Score, order: SortOrder::Desc };
        let of_index = |order| if plan.follows_index_sort() { index_order(context.mapping, order) } else { Vec::new() };
        let by_place = request.sort.first().filter(|spec| spec.by == SortBy::Doc && plan.follows_index_sort());
        let mut specs = by_place.map_or(Vec::new(), |spec| of_index(spec.order));
        let asked = specs.len()..specs.len() + request.sort.len();
        specs.extend_from_slice(request.sort);
        // Scores that cannot differ would only keep the next criterion from pruning.
        specs.extend((request.sort.is_empty() && !plan.root.scores_alike()).then(|| by_score.clone()));
        specs.extend(of_index(SortOrder::Asc));
        specs.push(SortSpec { by: SortBy::Doc, order: SortOrder::Asc });
        let criteria = specs.iter().map(|spec| Criterion::new(spec, plan.level, context));
        let criteria: Vec<_> = criteria.collect::<Result<_>>()?;
        let needs_scores =
            request.track_scores || request.sort.is_empty() || criteria.iter().any(Criterion::needs_scores);
        let places = by_place.map(|spec| Places::new(spec.order, request.after, plan)).transpose()?;
        let mut sort = Self { specs, criteria, asked, needs_scores, after: Vec::new(), places };
        match request.after {
            None => {}
            Some(After::Values(values)) => {
                let values = sort.read_after(values, context.now_millis)?;
                *sort.places.as_mut().map_or(&mut sort.after, |places| &mut places.after) = values;
            }
            Some(After::Hit { sort: shown, score, segment, doc }) => {
                sort.after = sort.values_of(&context.snapshot.segments[segment], doc, score, shown)?;
            }
        }
        sort.specs.extend(needs_scores.then_some(by_score));
        sort.criteria.extend(needs_scores.then(|| Criterion::score(true)));
        Ok(sort)
    }

    fn read_after(&self, values: &[Value], now_millis: i64) -> Result<Vec<SortValue>> {
        if values.len() != self.asked.len() {
            let reason = format!("search_after has {} value(s) but sort has {}.", values.len(), self.asked.len());
            return Err(Error::illegal_argument(reason));
        }
        let asked = self.criteria[self.asked.clone()].iter().zip(values);
        asked.map(|(criterion, value)| criterion.read_after(value, now_millis)).collect()
    }

    /// A value for each criterion, of a hit that has `shown` those of the request. No script is run again.
    fn values_of(
        &self,
        live: &LiveSegment,
        doc: DocId,
        score: Option<f32>,
        shown: &[SortValue],
    ) -> Result<Vec<SortValue>> {
        let value = |(at, criterion): (usize, &Criterion<'_>)| {
            if self.asked.contains(&at) && self.specs[at].by != SortBy::Doc {
                return Ok(shown[at - self.asked.start].clone());
            }
            let keys = Keys::open(criterion, live, None)?;
            keys.of(doc, score.unwrap_or_default().into()).map(|key| keys.value(key))
        };
        self.criteria.iter().enumerate().map(value).collect()
    }

    fn open<'s>(&'s self, live: &'s LiveSegment, plan: &'s Plan<'s>) -> Result<Vec<Keys<'s>>> {
        self.criteria.iter().map(|criterion| Keys::open(criterion, live, Some(plan))).collect()
    }

    /// Moves the values that were not asked for to their own fields.
    fn finish(&self, hit: &mut Hit, context: &ShardContext<'_>) -> Result<()> {
        if let Some(SortValue::Float(score)) = hit.sort.pop_if(|_| self.needs_scores) {
            hit.score = Some(score);
        }
        hit.seq_no = seq_no(&context.snapshot.segments[hit.segment].segment, hit.doc)?;
        hit.sort.truncate(self.asked.end);
        hit.sort.drain(..self.asked.start);
        Ok(())
    }
}

/// The sort values of chosen documents.
pub struct Ranker<'a>(Vec<Criterion<'a>>);

pub struct SegmentRanker<'a>(Vec<Keys<'a>>, Batch);

impl<'a> Ranker<'a> {
    pub fn new(sort: &[SortSpec], context: &ShardContext<'a>) -> Result<Self> {
        sort.iter().map(|spec| Criterion::new(spec, None, context)).collect::<Result<_>>().map(Self)
    }

    pub fn needs_scores(&self) -> bool {
        self.0.iter().any(Criterion::needs_scores)
    }

    /// A script that gives text needs a plan that matches all the documents to be ranked.
    pub fn open<'s>(&'s self, live: &'s LiveSegment, plan: Option<&'s Plan<'s>>) -> Result<SegmentRanker<'s>> {
        let keys = self.0.iter().map(|criterion| Keys::open(criterion, live, plan));
        Ok(SegmentRanker(keys.collect::<Result<_>>()?, Batch::default()))
    }
}

impl SegmentRanker<'_> {
    /// Appends a key for each of the ascending `docs`: within the segment, a lower one comes first. `scores` may be empty.
    pub fn keys(&mut self, criterion: usize, docs: &[DocId], scores: &[f32], out: &mut Vec<u64>) -> Result<()> {
        let Self(keys, batch) = self;
        batch.clear();
        batch.docs.extend_from_slice(docs);
        batch.scores.extend(scores.iter().map(|&score| Score::from(score)));
        batch.pad_scores();
        keys[criterion].of_batch(batch, out)
    }

    pub fn value(&self, criterion: usize, key: u64) -> SortValue {
        self.0[criterion].value(key)
    }
}

struct Walk<'a, 'w> {
    sort: &'a Sort<'a>,
    size: usize,
    batch: Batch,
    scratch: Scratch,
    /// The windows of this segment whose matches are all known, and the number of those.
    seen: Vec<Window>,
    matches: u64,
    watch: &'a mut Watch<'w>,
}

impl Walk<'_, '_> {
    fn shard(&mut self, plan: &Plan<'_>, context: &ShardContext<'_>, counter: &mut Counter) -> Result<Vec<Hit>> {
        let (sort, segments) = (self.sort, &context.snapshot.segments);
        let mut by_promise = Vec::with_capacity(segments.len());
        for (place, live) in segments.iter().enumerate() {
            by_promise.push((place, sort.open(live, plan)?));
        }
        // The keys of terms do not compare across segments.
        if matches!(sort.criteria[0].kind, Kind::Number(_)) {
            by_promise.sort_by_key(|(_, keys)| keys[0].segment_bounds().0);
        }
        let mut hits: Vec<Hit> = Vec::new();
        for (place, keys) in &by_promise {
            let in_segment =
                |values: &[SortValue]| keys.iter().zip(values).map(|(keys, value)| keys.of_value(value)).collect();
            let bottom = hits.get(self.size - 1).map_or(Vec::new(), |hit| in_segment(&hit.sort));
            let mut rows = Rows::new(keys, self.size, in_segment(&sort.after), bottom);
            let mut opener = plan.opener(&segments[*place])?;
            if rows.may_hold(|keys| keys.segment_bounds()) {
                let scorer = if sort.needs_scores { opener.scored()? } else { opener.unscored()? };
                let Some(scorer) = scorer else { continue };
                self.segment(scorer, &keys[0], &mut rows, opener.max_doc())?;
                hits.extend(rows.best().map(|(row, doc)| {
                    let sort = keys.iter().zip(row).map(|(keys, &key)| keys.value(key)).collect();
                    Hit { segment: *place, doc, seq_no: 0, score: None, sort }
                }));
                hits.sort_by(|a, b| SortValue::compare_all(&a.sort, &b.sort, &sort.specs));
                hits.truncate(self.size);
            }
            let seen = (&mut self.seen[..], std::mem::take(&mut self.matches));
            counter.count_rest(&mut opener, seen, &mut self.scratch, self.watch)?;
            self.seen.clear();
        }
        Ok(hits)
    }

    fn segment(
        &mut self,
        mut scorer: BoxedScorer<'_>,
        first: &Keys<'_>,
        rows: &mut Rows<'_, '_>,
        max_doc: DocId,
    ) -> Result<()> {
        let Some(Window { start, .. }) = scorer.next_window(0, Window::MAX, max_doc)? else { return Ok(()) };
        let pieces = |docs: Range<DocId>, size: u32, (low, high): (u64, u64)| {
            docs.step_by(size as usize).filter_map(move |start| {
                let (best, worst) = first.block_bounds(Window::around(start, size, max_doc).blocks());
                (best <= high && worst >= low).then_some(Reverse((best, start, size)))
            })
        };
        let mut queue: BinaryHeap<_> = pieces(start..max_doc, Window::MAX, rows.first_key_limits()).collect();
        let expected = scorer.profile().most.into();
        while let Some(Reverse((best, start, size))) = queue.pop()
            && best <= rows.first_key_limits().1
            && self.watch.may_go_on()?
        {
            let window = Window::around(start, size, max_doc);
            if !rows.may_be_in(window) {
                continue;
            }
            // One block of a dense window may give all the hits, and then the others are never read.
            let is_dense = window.share(expected, max_doc) / u64::from(Window::MAX / Window::MIN) >= self.size as u64;
            if size > Window::MIN && is_dense && first.has_bounds() {
                queue.extend(pieces(window.docs(), Window::MIN, rows.first_key_limits()));
                continue;
            }
            self.batch.clear();
            let floor = self.floor(first, rows);
            scorer.find(window, floor, &mut self.batch, &mut self.scratch)?;
            if floor > MISS {
                self.batch.keep_above(floor);
            } else {
                self.seen.push(window);
                self.matches += self.batch.docs.len() as u64;
            }
            rows.offer(&self.batch)?;
        }
        Ok(())
    }

    /// A sort that starts with falling score prunes as a plain search does, except that ties may yet win.
    fn floor(&self, first: &Keys<'_>, rows: &Rows<'_, '_>) -> Score {
        let (lead, bottom) = (&self.sort.criteria[0], rows.first_key_limits().1);
        match (matches!(lead.kind, Kind::Score) && lead.descending && bottom < u64::MAX).then(|| first.value(bottom)) {
            Some(SortValue::Float(score)) => floor_below(score),
            _ => MISS,
        }
    }
}
