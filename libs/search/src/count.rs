//! Counting matches, apart from scoring them, so that pruning need not wait for the total.

use shoal_model::Result;

use crate::scorer::{BoxedScorer, Opener, Scratch};
use crate::top::Watch;
use crate::window::{Bits, Window};
use crate::{Plan, ShardContext};

pub struct Counter {
    pub total: u64,
    limit: Option<u64>,
}

impl Counter {
    pub fn new(limit: Option<u64>) -> Self {
        Self { total: 0, limit }
    }

    /// Whether more matches still have to be counted.
    pub fn is_open(&self) -> bool {
        self.limit.is_some_and(|limit| self.total <= limit)
    }

    /// Counts a segment from what is known without running the query, if that is enough. If not, returns a scorer whose
    /// windows must each be given to [`Self::count`].
    pub fn start<'a>(&mut self, opener: &mut Opener<'a>) -> Result<Option<BoxedScorer<'a>>> {
        let Some(limit) = self.limit.filter(|_| self.is_open()) else { return Ok(None) };
        let Some(scorer) = opener.unscored()? else { return Ok(None) };
        let profile = scorer.profile();
        if profile.fewest < profile.most && self.total + u64::from(profile.fewest) <= limit {
            return Ok(Some(scorer));
        }
        self.total += u64::from(profile.fewest);
        Ok(None)
    }

    /// Returns the window's matches and their number.
    pub fn count(
        &mut self,
        scorer: &mut BoxedScorer<'_>,
        window: Window,
        scratch: &mut Scratch,
    ) -> Result<(Bits, u32)> {
        let mut matches = Bits::new(window);
        scorer.mark(&mut matches, scratch)?;
        let count = matches.count();
        self.total += u64::from(count);
        Ok((matches, count))
    }

    pub fn count_all(&mut self, plan: &Plan, context: &ShardContext<'_>, watch: &mut Watch<'_>) -> Result<()> {
        let mut scratch = Scratch::default();
        let mut segments = context.snapshot.segments.iter();
        segments.try_for_each(|live| self.count_rest(&mut plan.opener(live)?, (&mut [], 0), &mut scratch, watch))
    }

    /// Counts a segment, of which the windows `seen` are known to have so many `matches` and are not run again.
    pub fn count_rest(
        &mut self,
        opener: &mut Opener<'_>,
        (seen, matches): (&mut [Window], u64),
        scratch: &mut Scratch,
        watch: &mut Watch<'_>,
    ) -> Result<()> {
        let Some(mut scorer) = self.start(opener)? else { return Ok(()) };
        self.total += matches;
        seen.sort_unstable_by_key(|window| window.start);
        let (mut from, end) = (0, opener.max_doc());
        for next_seen in seen.iter().chain([&Window { start: end, end }]) {
            while self.is_open()
                && let Some(window) = scorer.next_window(from, Window::MAX, next_seen.start)?
            {
                if !watch.may_go_on()? {
                    return Ok(());
                }
                self.count(&mut scorer, window, scratch)?;
                from = window.end;
            }
            from = next_seen.end;
        }
        Ok(())
    }
}
