//! Searching on the thread that took the request. To wake another, and be woken by it, costs as much as a quick search.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use shoal_dsl::SearchSource;
use shoal_dsl::json::weight;
use shoal_model::{Result, chance};
use shoal_resources::Cancel;

use super::Searches;
use super::member::Member;
use super::query::{Found, QueryPhase};
use crate::DataNode;

/// That thread serves other connections too. After this long, it leaves the rest of the search to the pool.
pub(super) const ALLOWANCE: Duration = Duration::from_millis(5);
const MOST_BODY_BYTES: usize = 4096;
const MOST_HITS: usize = 100;

/// Whether the steps that cannot be cut short, such as the fetch, are small.
pub(super) fn is_small(source: &SearchSource) -> bool {
    let fetch = &source.fetch;
    let only_copies = fetch.highlight.is_none() && fetch.script_fields.is_empty() && !fetch.explain;
    (only_copies && source.inner_hits.is_empty() && !source.annotates_hits && source.suggest.is_none())
        && source.window() <= MOST_HITS
        && source.json().values().map(weight).sum::<usize>() <= MOST_BODY_BYTES
}

impl DataNode {
    /// Whether so few searches have arrived that they would not wait in the pool's queue either.
    pub(super) async fn is_quiet(&self) -> bool {
        // Which thread runs a search depends on the real clock, and a simulation must not.
        if chance::is_simulated() {
            return false;
        }
        let Searches { in_hand, micros_since_quiet, .. } = &self.searches;
        let has_few = || in_hand.load(Relaxed) as usize <= self.search_pool.threads();
        // Yielding wakes another thread, so it is not done for every search.
        if micros_since_quiet.load(Relaxed) < ALLOWANCE.as_micros() as u64 {
            return has_few();
        }
        // Those that have arrived get as far as this, and are counted.
        tokio::task::yield_now().await;
        let is_quiet = has_few();
        if is_quiet {
            micros_since_quiet.store(0, Relaxed);
        }
        is_quiet
    }
}

impl QueryPhase {
    /// Takes out of `members` those that it finishes before it is cancelled.
    pub(super) fn search_some(&self, members: &mut Vec<Member>, allowance: &Cancel) -> Result<Found> {
        let (mut found, mut finished) = (Found::default(), 0);
        for member in &*members {
            let more = self.search(vec![member.understudy()], allowance);
            // A script that is cut short may say so in its own words.
            if allowance.is_cancelled() && !more.as_ref().is_ok_and(|more| more.failures.is_empty()) {
                break;
            }
            found.merge(more?, &self.job.source)?;
            finished += 1;
        }
        members.drain(..finished);
        Ok(found)
    }
}
