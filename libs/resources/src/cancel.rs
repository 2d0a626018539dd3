//! Tells running work that nobody waits for it any more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use shoal_model::{Error, ErrorKind, Result};

/// Reading the clock each time would slow a tight loop.
const CHECKS_PER_CLOCK: u8 = 8;

/// A flag that its clones share.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    is_cancelled: AtomicBool,
    deadline: Option<Instant>,
    checks: AtomicU8,
}

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    /// One that cancels itself, within a few checks of that time.
    pub fn after(time: Duration) -> Self {
        Self(Arc::new(Shared { deadline: Some(Instant::now() + time), ..Shared::default() }))
    }

    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        if let Some(deadline) = self.0.deadline {
            let checks = self.0.checks.load(Relaxed);
            self.0.checks.store(checks.wrapping_add(1), Relaxed);
            if checks.is_multiple_of(CHECKS_PER_CLOCK) && Instant::now() >= deadline {
                self.cancel();
            }
        }
        self.0.is_cancelled.load(Relaxed)
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::new(ErrorKind::TaskCancelled, "the task was cancelled")) } else { Ok(()) }
    }

    /// Held by a future, the guard cancels the work that the future started when the future is dropped.
    pub fn on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(self.clone())
    }
}

#[must_use = "dropping the guard cancels at once"]
#[derive(Debug)]
pub struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_the_guard_cancels_every_clone() {
        let cancel = Cancel::new();
        let clone = cancel.clone();
        let guard = cancel.on_drop();
        assert_eq!(clone.check(), Ok(()));
        drop(guard);
        assert_eq!(clone.check().unwrap_err().kind(), ErrorKind::TaskCancelled);
    }

    #[test]
    fn a_time_limit_cancels_once_it_has_passed() {
        assert_eq!([0, 3600].map(|seconds| Cancel::after(Duration::from_secs(seconds)).is_cancelled()), [true, false]);
    }
}
