//! The memory that a node's requests and buffers may hold between them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use shoal_model::{Error, ErrorKind, Result};

use crate::memory_limit;
use crate::metrics::OVER_BUDGET;
use crate::vitals::BudgetUse;

/// Stands in for the machine's memory where the operating system does not tell it.
const ASSUMED_MEMORY: usize = 4 << 30;

/// A reservation of more than this part of the budget is a large one.
const LARGE_SHARE: usize = 64;

static EXPORTED: OnceLock<Budget> = OnceLock::new();

/// A master has no budget.
pub(crate) fn use_of_this_process() -> Option<BudgetUse> {
    EXPORTED.get().map(|it| BudgetUse { limit: it.limit as u64, used: it.used() as u64, refusals: OVER_BUDGET.get() })
}

/// Clones draw on the same bytes.
#[derive(Clone, Debug)]
pub struct Budget {
    limit: usize,
    limit_for_large: usize,
    used: Arc<AtomicUsize>,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { limit: bytes, limit_for_large: bytes, used: Arc::default() }
    }

    /// Keeps the last quarter from large reservations, so that one huge request does not fail all the ordinary ones.
    #[must_use]
    pub fn keeping_room(self) -> Self {
        Self { limit_for_large: self.limit - self.limit / 4, ..self }
    }

    /// Half of the cgroup's limit or of the machine's memory, whichever is less. The other half is for the page
    /// cache, which holds the segments, and for allocations too small to count.
    pub fn of_this_process() -> Self {
        Self::new(memory_limit::of_this_process().unwrap_or(ASSUMED_MEMORY) / 2)
    }

    /// Once in a process.
    pub fn export_metrics(&self) {
        std::sync::LazyLock::force(&OVER_BUDGET);
        let (limit, budget) = (self.limit as u64, EXPORTED.get_or_init(|| self.clone()));
        shoal_metrics::catalog::MEMORY_BUDGET_BYTES.sample(move || limit);
        let used = move || budget.used() as u64;
        shoal_metrics::catalog::MEMORY_RESERVED_BYTES.sample(used);
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    /// Takes `bytes` until the reservation is dropped, or refuses with a 429 that names `what`.
    pub fn try_reserve(&self, bytes: usize, what: &str) -> Result<Reservation> {
        self.take(0, bytes, what)?;
        Ok(Reservation { budget: self.clone(), bytes, what: what.into() })
    }

    /// Counts memory that exists already, and so cannot be refused.
    pub fn count(&self, bytes: usize) -> Reservation {
        self.used.fetch_add(bytes, Ordering::Relaxed);
        Reservation { budget: self.clone(), bytes, what: "".into() }
    }

    /// Adds `more` to a reservation of `held`.
    fn take(&self, held: usize, more: usize, what: &str) -> Result<()> {
        let whole = held.saturating_add(more);
        let limit = if whole > self.limit / LARGE_SHARE { self.limit_for_large } else { self.limit };
        let within_limit = |used: usize| used.checked_add(more).filter(|&total| total <= limit || more == 0);
        let taken = self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit);
        taken.map(drop).map_err(|used| Self::refusal(used.saturating_add(more), limit, whole > limit, what))
    }

    fn refusal(wanted: usize, limit: usize, is_permanent: bool, what: &str) -> Error {
        OVER_BUDGET.inc();
        let reason = format!(
            "[parent] Data too large, data for [{what}] would be [{wanted}b], which is larger than the limit of [{limit}b]"
        );
        Error::new(ErrorKind::CircuitBreaking, reason)
            .with("bytes_wanted", wanted)
            .with("bytes_limit", limit)
            .with("durability", if is_permanent { "PERMANENT" } else { "TRANSIENT" })
    }
}

#[must_use = "the bytes are given back when this is dropped"]
#[derive(Debug)]
pub struct Reservation {
    budget: Budget,
    bytes: usize,
    what: Box<str>,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes `bytes` more. A refusal leaves the reservation as it was.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.budget.take(self.bytes, bytes, &self.what)?;
        self.bytes += bytes;
        Ok(())
    }

    /// Gives back up to `bytes`.
    pub fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.budget.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_share_the_limit_and_give_it_back() {
        let budget = Budget::new(100);
        let mut first = budget.try_reserve(60, "bulk").unwrap();
        let refused = budget.clone().try_reserve(41, "terms").unwrap_err();
        assert_eq!(refused.status(), 429);
        assert!(refused.reason().contains("[terms] would be [101b]"), "{refused}");

        first.grow(40).unwrap();
        assert!(first.grow(1).unwrap_err().reason().contains("[bulk]"));
        assert!(first.grow(usize::MAX).is_err());
        first.shrink(30);
        assert_eq!((first.bytes(), budget.used()), (70, 70));
        drop(first);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn a_huge_request_leaves_room_for_ordinary_ones() {
        let budget = Budget::new(6400).keeping_room();
        let (_buffers, mut huge) = (budget.count(800), budget.try_reserve(0, "aggregations").unwrap());
        while huge.grow(10).is_ok() {}
        assert_eq!(huge.bytes(), 4000);
        assert_eq!(std::iter::from_fn(|| budget.try_reserve(100, "bulk").ok()).collect::<Vec<_>>().len(), 16);
    }
}
