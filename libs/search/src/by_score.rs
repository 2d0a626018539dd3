//! The best hits by score, found in the order written so that a later tie is of no use and can be pruned.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use shoal_model::Result;
use shoal_segment::DocId;

use crate::count::Counter;
use crate::scorer::{BoxedScorer, Opener, Probe, Scratch};
use crate::top::{Watch, seq_no};
use crate::window::{Batch, Bits, MISS, Score, Window, floor_at};
use crate::{Hit, Plan, ShardContext};

/// Takes a `size` of one or more.
pub fn search(
    plan: &Plan,
    context: &ShardContext<'_>,
    size: usize,
    counter: &mut Counter,
    watch: &mut Watch<'_>,
) -> Result<Vec<Hit>> {
    let segments = &context.snapshot.segments;
    let (heap, batch, scratch) = Default::default();
    let mut search = Search { best: Best { size, heap, floor: MISS }, window_size: Window::MIN, batch, scratch };
    let ceiling = plan.root.ceiling();
    for (segment, live) in segments.iter().enumerate() {
        if !(counter.is_open() || ceiling > search.best.floor) || !watch.may_go_on()? {
            break;
        }
        search.run(segment, &mut plan.opener(live)?, counter, watch)?;
    }
    let hit = |(Reverse(bits), segment, doc): Entry| {
        let seq_no = seq_no(&segments[segment].segment, doc)?;
        Ok(Hit { segment, doc, seq_no, score: Some(f32::from_bits(bits)), sort: Vec::new() })
    };
    search.best.heap.into_sorted_vec().into_iter().map(hit).collect()
}

/// The bits of a score, which order as scores do since none is negative, then the segment and document.
type Entry = (Reverse<u32>, usize, DocId);

struct Best {
    size: usize,
    /// The worst is on top.
    heap: BinaryHeap<Entry>,
    floor: Score,
}

impl Best {
    fn offer(&mut self, segment: usize, batch: &Batch) {
        for (doc, score) in batch.iter() {
            if score > self.floor {
                self.insert((Reverse((score as f32).to_bits()), segment, doc));
            }
        }
    }

    fn insert(&mut self, entry: Entry) {
        if self.heap.len() < self.size {
            self.heap.push(entry);
        } else if let Some(mut worst) = self.heap.peek_mut() {
            *worst = entry;
        }
        if let Some((Reverse(bits), ..)) = self.heap.peek().filter(|_| self.heap.len() == self.size) {
            self.floor = floor_at(f32::from_bits(*bits));
        }
    }
}

struct Search {
    best: Best,
    /// Starts small, as nothing can be pruned until the first hits have set a floor.
    window_size: u32,
    batch: Batch,
    scratch: Scratch,
}

impl Search {
    fn run(
        &mut self,
        segment: usize,
        opener: &mut Opener<'_>,
        counter: &mut Counter,
        watch: &mut Watch<'_>,
    ) -> Result<()> {
        let mut counting = counter.start(opener)?;
        let Some(mut scorer) = opener.scored()? else { return Ok(()) };
        let (ceiling, max_doc) = (scorer.profile().ceiling, opener.max_doc());
        let mut from = 0;
        while (counting.is_some() || ceiling > self.best.floor) && watch.may_go_on()? {
            let guide = counting.as_mut().unwrap_or(&mut scorer);
            let Some(window) = guide.next_window(from, self.window_size, max_doc)? else { break };
            (from, self.window_size) = (window.end, Window::MAX.min(2 * self.window_size));
            let counted = counting.as_mut().map(|all| counter.count(all, window, &mut self.scratch)).transpose()?;
            counting = counting.filter(|_| counter.is_open());
            if ceiling > self.best.floor {
                self.batch.clear();
                self.score(&mut scorer, window, counted.as_ref(), max_doc)?;
                self.best.offer(segment, &self.batch);
            }
        }
        Ok(())
    }

    /// Where counting has found few matches for the work it took, only those are scored.
    fn score(
        &mut self,
        scorer: &mut BoxedScorer<'_>,
        window: Window,
        counted: Option<&(Bits, u32)>,
        max_doc: DocId,
    ) -> Result<()> {
        let floor = self.best.floor;
        match counted {
            Some((_, 0)) => Ok(()),
            Some((matches, count))
                if u64::from(2 * count) < window.share(scorer.cost_above(window, floor)?, max_doc) =>
            {
                self.batch.extend_unscored(matches);
                scorer.probe(Probe { window, docs: &self.batch.docs, floor }, &mut self.batch.scores, &mut self.scratch)
            }
            _ => scorer.find(window, floor, &mut self.batch, &mut self.scratch),
        }
    }
}
