//! `terms` on a keyword, with no buckets above and nothing below that cannot wait: the usual facet.
//!
//! Each segment is counted by ordinal. Terms are read only at the end, and where the most frequent are wanted, only
//! those that lead in some segment.

use std::cmp::Reverse;

use hashbrown::HashMap;
use shoal_dsl::aggs::{Ranking, Terms};
use shoal_model::Result;
use shoal_reduce::aggs::Partial;
use shoal_segment::LiveSegment;

use super::terms::InOrder;
use super::top::Top;
use crate::batch::Batch;
use crate::collector::{Collector, Run};
use crate::groupers::Keyed;
use crate::keys::{LOOKUP_COST, SKIP, TermKeys};
use crate::memory::table_entry;
use crate::recording::Event;
use crate::values::Dictionary;

type TopTerms<'a> = Top<'a, Keyed<'a, TermKeys<'a>>, InOrder<'a>>;

pub(super) struct OrdinalCounts<'a> {
    terms: &'a Terms,
    /// Gets the counts at the end, and makes the result of them.
    result: TopTerms<'a>,
    segments: Vec<Tally<'a>>,
}

struct Tally<'a> {
    dictionary: Dictionary<'a>,
    /// By ordinal.
    counts: Vec<u32>,
    /// The ordinals that have documents and have not been read.
    unread: Vec<u32>,
}

impl Tally<'_> {
    /// Takes the `size` unread ordinals with the most documents, and returns the most that any other has.
    fn take_leaders(&mut self, size: usize) -> (Vec<u32>, u64) {
        if size >= self.unread.len() {
            return (std::mem::take(&mut self.unread), 0);
        }
        let next = self.unread.len() - size - 1;
        self.unread.select_nth_unstable_by_key(next, |&ordinal| (self.counts[ordinal as usize], Reverse(ordinal)));
        (self.unread.split_off(next + 1), self.counts[self.unread[next] as usize].into())
    }

    fn count_of(&self, term: &[u8]) -> u64 {
        self.dictionary.find(term).map_or(0, |ordinal| self.counts[ordinal].into())
    }
}

type Totals = HashMap<Box<[u8]>, u64>;

impl<'a> OrdinalCounts<'a> {
    pub fn new(terms: &'a Terms, result: TopTerms<'a>) -> Self {
        Self { terms, result, segments: Vec::new() }
    }

    fn wants_most_frequent(&self) -> bool {
        let Ranking { order, min_doc_count, shard_min_doc_count, .. } = &self.terms.ranking;
        let unfiltered = self.terms.selections.is_empty() && *min_doc_count > 0 && *shard_min_doc_count <= 1;
        unfiltered
            && order.starts_with_most()
            && order.criteria().len() == 1
            && !self.result.grouper.reader.has_missing()
    }

    /// The exact totals of some terms that include the most frequent. Each round takes more leaders from each segment,
    /// until no unread term can have enough. None if reading every term is cheaper.
    fn most_frequent(&mut self, run: &mut Run) -> Result<Option<Totals>> {
        let (size, segments) = (self.terms.ranking.shard_size, self.segments.len());
        let mut allowance = 0;
        for tally in &mut self.segments {
            run.memory.reserve(&mut tally.unread, tally.counts.iter().filter(|&&count| count > 0).count())?;
            tally.unread.extend((0..).zip(&tally.counts).filter(|entry| *entry.1 > 0).map(|entry| entry.0));
            allowance += tally.unread.len();
        }
        let (mut totals, mut more) = (Totals::new(), size);
        loop {
            let cost = more.saturating_mul(segments * segments * LOOKUP_COST).max(1);
            let Some(left) = allowance.checked_sub(cost) else { return Ok(None) };
            let most_unread = self.read_leaders(more, &mut totals, run)?;
            // One segment's leaders are in the final order, ties and all.
            if segments == 1
                || most_unread == 0
                || totals.values().filter(|&&total| total > most_unread).count() >= size
            {
                return Ok(Some(totals));
            }
            (allowance, more) = (left, more * 3);
        }
    }

    /// Returns the most documents that a term which is still not in `totals` can have.
    fn read_leaders(&mut self, size: usize, totals: &mut Totals, run: &mut Run) -> Result<u64> {
        let mut most_unread = 0;
        for segment in 0..self.segments.len() {
            let (leaders, most) = self.segments[segment].take_leaders(size);
            most_unread += most;
            for ordinal in leaders {
                run.cancel.check()?;
                let term: Box<[u8]> = self.segments[segment].dictionary.term(ordinal as usize).into();
                run.memory.charge(term.len() + table_entry::<(Box<[u8]>, u64)>())?;
                totals
                    .entry(term)
                    .or_insert_with_key(|term| self.segments.iter().map(|tally| tally.count_of(term)).sum());
            }
        }
        Ok(most_unread)
    }
}

impl TopTerms<'_> {
    fn count(&mut self, term: &[u8], count: u64, run: &mut Run) -> Result<()> {
        run.cancel.check()?;
        match self.grouper.keys.ids.id(term, &mut run.memory)? {
            SKIP => Ok(()),
            id => self.buckets.count(0, id, count, run).map(drop),
        }
    }
}

impl<'a> Collector<'a> for OrdinalCounts<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.result.record(Event::Enter(segment), run)?;
        let reader = &mut self.result.grouper.reader;
        reader.enter(segment, run)?;
        let mut tally = Tally { dictionary: reader.dictionary(segment)?, counts: Vec::new(), unread: Vec::new() };
        run.memory.zeros(&mut tally.counts, tally.dictionary.len())?;
        run.memory.push(&mut self.segments, tally)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        self.result.record(Event::Batch(batch), run)?;
        let Some(Tally { counts, .. }) = self.segments.last_mut() else { return Ok(()) };
        let (reader, counts) = (&mut self.result.grouper.reader, &mut counts[..]);
        if let Some((ordinal, _)) = reader.bounds(batch).filter(|(min, max)| min == max) {
            counts[ordinal as usize] += batch.len() as u32;
            return Ok(());
        }
        reader.values(batch, run, |ordinals, _| {
            ordinals.iter().for_each(|&ordinal| counts[ordinal as usize] += 1);
            Ok(())
        })
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        if let Some(totals) = if self.wants_most_frequent() { self.most_frequent(run)? } else { None } {
            let all: u64 = self.segments.iter().flat_map(|tally| &tally.counts).map(|&count| u64::from(count)).sum();
            self.result.choice.outranked = all - totals.values().sum::<u64>();
            totals.iter().try_for_each(|(term, &total)| self.result.count(term, total, run))?;
        } else {
            for Tally { dictionary, counts, .. } in &mut self.segments {
                for (ordinal, &count) in counts.iter().enumerate().filter(|entry| *entry.1 > 0) {
                    self.result.count(dictionary.term(ordinal), count.into(), run)?;
                }
            }
        }
        self.result.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.result.partial(owner, run)
    }
}
