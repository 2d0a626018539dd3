//! A query running over one segment.
//!
//! Scorers work a [`Window`] at a time, so a virtual call is paid per clause and window, never per document. Windows
//! may come in any order and more than once, which lets a sort start where its best values are.
//!
//! A *floor* is the score that a document must exceed to be of use. One that does not exceed it may be left out or
//! given any lower score; all others get their exact score. That is the whole contract of pruning.

mod all;
mod any;
mod column;
mod expand;
mod open;
mod phrase;
mod refine;
mod set;
mod sloppy;
mod term;
mod wrappers;

use shoal_model::Result;
use shoal_segment::DocId;

pub use self::open::{Opener, gathered, level};
pub use self::refine::ChildScores;
pub use self::sloppy::SloppyPhrase;
pub use self::term::TermScorer;
use crate::window::{Batch, Bits, MISS, Score, Spare, Window};

pub type BoxedScorer<'a> = Box<dyn Scorer + 'a>;

/// The cost of marking for a scorer that can fail, which keeps others from running it on more than they were asked about.
/// A thousand of these still add up.
const NEVER: u64 = u64::MAX >> 16;

/// What is known of a scorer before it runs.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// There are at least so many matches in the segment.
    pub fewest: u32,
    /// There are at most so many.
    pub most: u32,
    /// The work of finding all matches, in postings read.
    pub cost: u64,
    /// The work of marking all matches, likewise.
    pub mark_cost: u64,
    /// No match scores more.
    pub ceiling: Score,
}

impl Profile {
    /// For a list of `count` documents that score nothing.
    fn exactly(count: u32) -> Self {
        Self { fewest: count, most: count, cost: count.into(), mark_cost: count.into(), ceiling: 0.0 }
    }

    fn can_fail(&self) -> bool {
        self.mark_cost >= NEVER
    }

    /// The `mark_cost` of a scorer that runs this one.
    fn marking(&self, cost: u64) -> u64 {
        if self.can_fail() { NEVER } else { cost.min(NEVER - 1) }
    }

    fn is_scored(&self) -> bool {
        self.ceiling > 0.0
    }
}

pub trait Scorer {
    fn profile(&self) -> Profile;

    /// No document from `from` up to the result matches. Past the last match it may be any number not in the segment.
    fn first_candidate(&mut self, from: DocId) -> Result<DocId>;

    /// The first window of `size`, after the one that ended at `from`, that may hold a match.
    fn next_window(&mut self, from: DocId, size: u32, max_doc: DocId) -> Result<Option<Window>> {
        let first = if from < max_doc { self.first_candidate(from)? } else { from };
        Ok((first < max_doc).then(|| Window::around(first, size, max_doc)))
    }

    /// No match in the window scores more. May be [`MISS`] if there is none.
    fn max_score(&mut self, _window: Window) -> Result<Score> {
        Ok(self.profile().ceiling)
    }

    /// [`Profile::cost`], if the whole segment were like this window and only scores above `floor` mattered.
    fn cost_above(&mut self, _window: Window, _floor: Score) -> Result<u64> {
        Ok(self.profile().cost)
    }

    /// True only if every document of the window matches.
    fn covers(&mut self, _window: Window) -> Result<bool> {
        Ok(false)
    }

    /// Puts the window's matches into `out`, which is empty.
    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()>;

    /// Sets each of `scores` to the score of the document at its place in `docs`, or to [`MISS`].
    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()>;

    /// Adds the matches of its window to `bits`.
    fn mark(&mut self, bits: &mut Bits, scratch: &mut Scratch) -> Result<()> {
        mark_by_finding(self, bits, scratch)
    }
}

/// Some documents of a window, ascending, to be tested.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub window: Window,
    pub docs: &'a [DocId],
    pub floor: Score,
}

impl Probe<'_> {
    /// Answers for a scorer that gives no scores.
    #[inline]
    fn answer(self, scores: &mut [Score], mut matches: impl FnMut(DocId) -> bool) {
        for (score, &doc) in scores.iter_mut().zip(self.docs) {
            *score = [MISS, 0.0][usize::from(matches(doc))];
        }
    }

    /// Answers by what `narrow` leaves of a batch of the documents.
    fn answer_by_narrowing(
        self,
        scores: &mut [Score],
        scratch: &mut Scratch,
        narrow: impl FnOnce(&mut Batch, &mut Scratch) -> Result<()>,
    ) -> Result<()> {
        scratch.with_batch(|left, scratch| {
            left.docs.extend_from_slice(self.docs);
            left.pad_scores();
            narrow(left, scratch)?;
            scores.fill(MISS);
            let mut asked = self.docs.iter().zip(scores);
            for (doc, score) in left.iter() {
                if let Some((_, slot)) = asked.find(|(asked, _)| **asked == doc) {
                    *slot = score;
                }
            }
            Ok(())
        })
    }
}

#[derive(Default)]
pub struct Scratch {
    batches: Spare<Batch>,
    scores: Spare<Vec<Score>>,
    tallies: Spare<Vec<any::Tally>>,
    accumulators: Spare<any::Accumulator>,
    lookup: term::Lookup,
}

impl Scratch {
    fn with_batch<T>(&mut self, work: impl FnOnce(&mut Batch, &mut Self) -> Result<T>) -> Result<T> {
        let mut batch = self.batches.take();
        batch.clear();
        let result = work(&mut batch, self);
        self.batches.give_back(batch);
        result
    }

    /// Probes `scorer` and hands its answer to `read`.
    fn probe(&mut self, scorer: &mut dyn Scorer, probe: Probe<'_>, read: impl FnOnce(&[Score])) -> Result<()> {
        let mut buffer = self.scores.take();
        buffer.resize(buffer.len().max(probe.docs.len()), MISS);
        let scores = &mut buffer[..probe.docs.len()];
        scorer.probe(probe, scores, self)?;
        read(scores);
        self.scores.give_back(buffer);
        Ok(())
    }
}

/// The score of one document, or [`MISS`].
pub fn score_of(scorer: &mut dyn Scorer, doc: DocId, max_doc: DocId, scratch: &mut Scratch) -> Result<Score> {
    let mut score = [MISS];
    scorer.probe(
        Probe { window: Window::around(doc, Window::MIN, max_doc), docs: &[doc], floor: MISS },
        &mut score,
        scratch,
    )?;
    Ok(score[0])
}

/// Gives `visit` every match, a window at a time, until it returns false.
pub fn for_each_batch(
    scorer: &mut dyn Scorer,
    max_doc: DocId,
    mut visit: impl FnMut(&Batch) -> Result<bool>,
) -> Result<()> {
    let (mut from, mut batch, mut scratch) = (0, Batch::default(), Scratch::default());
    while let Some(window) = scorer.next_window(from, Window::MAX, max_doc)? {
        from = window.end;
        batch.clear();
        scorer.find(window, MISS, &mut batch, &mut scratch)?;
        if !visit(&batch)? {
            break;
        }
    }
    Ok(())
}

fn mark_by_finding(scorer: &mut (impl Scorer + ?Sized), bits: &mut Bits, scratch: &mut Scratch) -> Result<()> {
    scratch.with_batch(|found, scratch| {
        scorer.find(bits.window, MISS, found, scratch)?;
        bits.insert_all(&found.docs);
        Ok(())
    })
}

fn marked(scorer: &mut dyn Scorer, window: Window, scratch: &mut Scratch) -> Result<Bits> {
    let mut bits = Bits::new(window);
    scorer.mark(&mut bits, scratch)?;
    Ok(bits)
}

/// One of the scorers that a compound scorer combines.
struct Clause<'a> {
    scorer: BoxedScorer<'a>,
    profile: Profile,
    /// Bounds the scores in the window that was last measured.
    max: Score,
}

impl<'a> Clause<'a> {
    fn new(scorer: BoxedScorer<'a>) -> Self {
        let profile = scorer.profile();
        Self { scorer, profile, max: profile.ceiling }
    }
}
