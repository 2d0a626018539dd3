//! Group commit: one sync at a time, for everything that was written before it began.

use std::sync::Arc;
use std::sync::LazyLock;

use parking_lot::{Condvar, Mutex, MutexGuard};
use shoal_disk::File;
use shoal_metrics::{Histogram, catalog};
use shoal_model::{Error, ErrorKind, Result};
use tokio::sync::oneshot;

use crate::Position;
use crate::checkpoint::{Checkpoint, Extent};

/// When nobody asks for a sync, one starts after this many bytes, so that ending a file never holds appends up for long.
const MOST_UNSYNCED_BYTES: u32 = 16 << 20;

/// Proof that the log is durable through a position. Only a sync makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Synced(Position);

impl Synced {
    /// At least the position that was asked for.
    pub fn through(self) -> Position {
        self.0
    }
}

/// What has been written, and waits for a sync.
#[derive(Clone)]
pub(crate) struct Written {
    pub file: Arc<dyn File>,
    pub data_end: Position,
}

pub(crate) struct GroupCommit {
    pub checkpoint: Checkpoint,
    state: Mutex<State>,
    sync_wanted: Condvar,
    sync_ended: Condvar,
}

#[derive(Default)]
struct State {
    written: Option<Written>,
    end: Position,
    synced: Position,
    /// The syncer thread works until the log is synced through this.
    wanted: Position,
    waiters: Vec<(Position, oneshot::Sender<Result<Synced>>)>,
    /// Two syncs at once could leave one of them unaware of the other's failure.
    syncing: bool,
    failure: Option<Error>,
    closed: bool,
}

static SYNC_SECONDS: LazyLock<Histogram> = LazyLock::new(|| catalog::TRANSLOG_SYNC_SECONDS.register());

impl State {
    /// The answer for someone who waits for `position`, if there is one yet.
    fn verdict(&self, position: Position) -> Option<Result<Synced>> {
        if let Some(failure) = &self.failure {
            return Some(Err(failure.clone()));
        }
        if position > self.end {
            let reason = format!("position {position} is past the end of the translog");
            return Some(Err(Error::new(ErrorKind::IllegalState, reason)));
        }
        (position <= self.synced).then_some(Ok(Synced(self.synced)))
    }
}

impl GroupCommit {
    pub fn new(checkpoint: Checkpoint, end: Position) -> Self {
        let state = Mutex::new(State { end, synced: end, ..State::default() });
        Self { checkpoint, state, sync_wanted: Condvar::new(), sync_ended: Condvar::new() }
    }

    pub fn end(&self) -> Position {
        self.state.lock().end
    }

    pub fn synced_through(&self) -> Position {
        self.state.lock().synced
    }

    /// How far the log is synced, unless it has failed.
    pub fn check(&self) -> Result<Position> {
        let state = self.state.lock();
        state.failure.clone().map_or(Ok(state.synced), Err)
    }

    /// Moves the log's end, which the next sync will then cover.
    pub fn advance(&self, written: Written, end: Position) {
        let mut state = self.state.lock();
        (state.written, state.end) = (Some(written), end);
        if end.offset() - state.synced.max(state.wanted).offset_in(end.generation()) > MOST_UNSYNCED_BYTES {
            self.want(state, end);
        }
    }

    fn want(&self, mut state: MutexGuard<'_, State>, position: Position) {
        state.wanted = state.wanted.max(position);
        drop(state);
        self.sync_wanted.notify_one();
    }

    /// Has the syncer thread sync through `position`.
    pub fn request(&self, position: Position) -> oneshot::Receiver<Result<Synced>> {
        let (sender, receiver) = oneshot::channel();
        let mut state = self.state.lock();
        match state.verdict(position) {
            Some(verdict) => drop(sender.send(verdict)),
            None => {
                state.waiters.push((position, sender));
                self.want(state, position);
            }
        }
        receiver
    }

    /// Syncs on this thread, which spares a lone writer two hand-offs, or shares a sync that another has begun.
    pub fn sync(&self, position: Position) -> Result<Synced> {
        let mut state = self.state.lock();
        loop {
            match state.verdict(position) {
                Some(verdict) => return verdict,
                None if state.syncing => self.sync_ended.wait(&mut state),
                None => self.sync_written(&mut state),
            }
        }
    }

    fn sync_written(&self, state: &mut MutexGuard<'_, State>) {
        let (written, end) = (state.written.take(), state.end);
        state.syncing = true;
        let sync = |written| SYNC_SECONDS.observe_closure_duration(|| self.make_durable(&written));
        let outcome = MutexGuard::unlocked(state, || written.map_or(Ok(()), sync));
        state.syncing = false;
        match outcome {
            Ok(()) => state.synced = end,
            Err(error) => state.failure = Some(failure("a sync failed", &error)),
        }
        self.answer_waiters(state);
    }

    fn make_durable(&self, written: &Written) -> std::io::Result<()> {
        written.file.sync()?;
        if let Err(error) = self.checkpoint.note(Extent::synced(written.data_end)) {
            tracing::debug!("could not note a sync in the translog checkpoint: {error}");
        }
        Ok(())
    }

    fn answer_waiters(&self, state: &mut MutexGuard<'_, State>) {
        let verdict = state.failure.clone().map_or(Ok(Synced(state.synced)), Err);
        let answerable = if verdict.is_ok() { state.synced } else { state.end };
        let answered: Vec<_> = state.waiters.extract_if(.., |(position, _)| *position <= answerable).collect();
        MutexGuard::unlocked(state, || {
            self.sync_ended.notify_all();
            answered.into_iter().for_each(|(_, waiter)| drop(waiter.send(verdict.clone())));
        });
    }

    /// Fails every later append and sync.
    pub fn fail(&self, what: &str, error: &std::io::Error) -> Error {
        let mut state = self.state.lock();
        let failure = state.failure.get_or_insert_with(|| failure(what, error)).clone();
        self.answer_waiters(&mut state);
        failure
    }

    /// The syncer thread's work, until [`GroupCommit::close`].
    pub fn serve(&self) {
        let mut state = self.state.lock();
        while !state.closed {
            let wanted = state.wanted;
            if state.verdict(wanted).is_none() {
                // The waiters are told how it went.
                drop(MutexGuard::unlocked(&mut state, || self.sync(wanted)));
            } else {
                self.sync_wanted.wait(&mut state);
            }
        }
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.sync_wanted.notify_one();
    }
}

/// Never a "disk full", whatever the cause: that would invite a retry.
fn failure(what: &str, error: &std::io::Error) -> Error {
    let reason = format!("the translog takes no writes until the node restarts, because {what}: {error}");
    tracing::error!("{reason}");
    Error::new(ErrorKind::Io, reason)
}
