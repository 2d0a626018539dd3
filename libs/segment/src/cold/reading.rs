//! One piece of work on segments that may be cold.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result};
use shoal_resources::Cancel;

use super::Paging;
use crate::file::File;
use crate::{LiveSegment, Segment, Snapshot};

/// A snapshot whose cold segments hold on to what they have loaded only for as long as this, or a clone of the
/// snapshot, lives. Once it is dropped, nobody waits on its behalf.
pub struct Reading {
    snapshot: Arc<Snapshot>,
    errand: Arc<Errand>,
}

pub(crate) struct Errand {
    cancel: Cancel,
    ended: Cancel,
    deadline: Option<Instant>,
    on_first_wait: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Reading {
    /// `None` if nothing is cold, and so the snapshot will do as it is. A wait that outlasts `deadline` fails with
    /// [`ErrorKind::Timeout`].
    pub fn of(snapshot: &Snapshot, cancel: &Cancel, deadline: Option<Instant>) -> Option<Self> {
        snapshot.has_cold().then(|| {
            let (cancel, ended, on_first_wait) = (cancel.clone(), Cancel::new(), Mutex::default());
            let errand = Arc::new(Errand { cancel, ended, deadline, on_first_wait });
            let renew = |live: &LiveSegment| live.with_paging(|paging| paging.for_errand(Some(errand.clone())));
            Self { snapshot: Arc::new(Snapshot { segments: snapshot.segments.iter().map(renew).collect() }), errand }
        })
    }

    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.snapshot
    }

    /// Cancelled when this is dropped.
    pub fn ended(&self) -> &Cancel {
        &self.errand.ended
    }

    /// The chance to have other threads ask for what this one will need next.
    pub fn on_first_wait(&self, act: impl FnOnce() + Send + 'static) {
        *self.errand.on_first_wait.lock() = Some(Box::new(act));
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.errand.ended.cancel();
        // It may hold the snapshot, which holds the errand.
        self.errand.on_first_wait.lock().take();
    }
}

impl Errand {
    pub fn go_on(&self) -> Result<()> {
        let act = self.on_first_wait.lock().take();
        act.into_iter().for_each(|act| act());
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Error::new(ErrorKind::Timeout, "the time ran out while a cold segment was being read"));
        }
        self.cancel.check().and_then(|()| self.ended.check())
    }
}

impl Snapshot {
    pub fn has_cold(&self) -> bool {
        self.segments.iter().any(|live| live.segment.is_cold())
    }
}

impl LiveSegment {
    /// Like a [`Reading`] of this one segment, which nothing cancels.
    #[must_use]
    pub fn for_reading(&self) -> Self {
        self.with_paging(|paging| paging.for_errand(None))
    }

    /// For another thread of the same [`Reading`], whose misses say nothing of where this one's will be.
    #[must_use]
    pub fn fork(&self) -> Self {
        self.with_paging(Paging::fork)
    }

    fn with_paging(&self, renew: impl FnOnce(&Paging) -> Paging) -> Self {
        let Some(paging) = self.segment.file.paging() else { return self.clone() };
        let segment = Segment {
            file: File::cold(renew(paging)),
            directory: self.segment.directory.clone(),
            origin: Some(Segment::lasting(&self.segment).clone()),
            roots: OnceLock::new(),
            uninverted: OnceLock::new(),
        };
        Self { segment: Arc::new(segment), deleted: self.deleted.clone() }
    }
}

struct Unreadable(Error);

/// Runs work that may read cold segments, and gives the failure of any such read as its outcome.
pub fn catch_unreadable<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.downcast::<Unreadable>() {
        Ok(unreadable) => Err(unreadable.0),
        Err(panic) => resume_unwind(panic),
    })
}

/// Unlike a panic, this prints nothing.
#[inline]
pub(crate) fn or_unwind<T>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| resume_unwind(Box::new(Unreadable(error))))
}
