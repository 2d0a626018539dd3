//! A copy's state, and the locks around it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::{Condvar, Mutex, MutexGuard};
use shoal_model::{CopyId, Error, ErrorKind, History, IndexSettings, PrimaryTerm, RequestId, Result, ShardId};
use shoal_segment::Snapshot;

use crate::batch::Batch;
use crate::buffer::{Buffer, Mark};
use crate::graves::{Graves, Retention};
use crate::lookup::Tombstones;
use crate::receipts::{Answered, Receipts};
use crate::refresh::Sealed;
use crate::segments::{SegmentFile, Segments, Slot};
use crate::volume::{Claim, Contents, SegmentManifest};
use crate::{Volume, record};

#[derive(Clone, Copy, Debug)]
pub struct EngineSettings {
    /// How long a deleted document's version is remembered.
    pub gc_deletes: Duration,
    /// Whether segments keep sources. The translog always does.
    pub keep_source: bool,
    pub retention: Retention,
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self { gc_deletes: IndexSettings::default().gc_deletes, keep_source: true, retention: Retention::ALL }
    }
}

pub struct Engine {
    pub(crate) volume: Arc<Volume>,
    pub(crate) shard: ShardId,
    pub(crate) claim: Claim,
    /// Held from a write's first lookup until it is buffered, so that writes take effect in the order of the log.
    pub(crate) writing: Mutex<()>,
    pub(crate) tending_graves: Mutex<()>,
    /// The only term whose writes are taken.
    term: AtomicU64,
    /// Held while a record is logged, and while the term changes.
    fence: Mutex<()>,
    /// Never held during I/O.
    pub(crate) state: Mutex<State>,
    /// Signalled when a build or a merge ends.
    pub(crate) progress: Condvar,
    pub(crate) searchable: ArcSwap<Snapshot>,
    /// Why the copy no longer serves.
    stopped: OnceLock<Error>,
}

/// Oldest first, a copy's history lies in `segments`, then in `sealed`, then in `open`.
pub(crate) struct State {
    pub settings: EngineSettings,
    pub segments: Segments,
    pub graves: Graves,
    pub sealed: VecDeque<Sealed>,
    pub open: Buffer,
    pub tombstones: Tombstones,
    pub history: History,
    pub receipts: Receipts,
    /// How much of the volume's buffered bytes are this copy's. `None` once it has stopped.
    pub counted_bytes: Option<isize>,
    pub logged: Mark,
    /// How many operations can no longer be rolled back.
    pub committed: u64,
    pub segmented: Mark,
    /// How many operations searches see.
    pub refreshed: u64,
    /// How many operations the manifest covers, and the files that it may name.
    pub flushed: u64,
    pub flushed_files: Vec<Arc<SegmentFile>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct EngineStats {
    pub operations: u64,
    /// How many of them a power cut is known to leave, are committed, are seen by searches, and are flushed.
    pub durable_operations: u64,
    pub committed_operations: u64,
    pub refreshed_operations: u64,
    pub flushed_operations: u64,
    /// Memory held by the buffer that is taking writes, and by those that wait to be built.
    pub open_bytes: usize,
    pub sealed_bytes: usize,
    pub segments: usize,
    /// On this volume, where a cold segment has only a stub.
    pub store_bytes: u64,
    /// The part of those that only the change feed reads.
    pub grave_bytes: u64,
    pub cold_segments: usize,
    pub translog_bytes: u64,
    /// Whether a flush has something to do now.
    pub needs_flush: bool,
}

impl Engine {
    pub(crate) fn new(volume: Arc<Volume>, shard: ShardId, claim: Claim, state: State) -> Self {
        Self {
            volume,
            shard,
            claim,
            term: AtomicU64::new(0),
            fence: Mutex::default(),
            writing: Mutex::new(()),
            tending_graves: Mutex::new(()),
            searchable: ArcSwap::new(state.segments.snapshot()),
            state: Mutex::new(state),
            progress: Condvar::new(),
            stopped: OnceLock::new(),
        }
    }

    pub fn copy(&self) -> CopyId {
        self.claim.copy
    }

    pub fn volume(&self) -> &Arc<Volume> {
        &self.volume
    }

    /// Refuses the writes of earlier terms from now on. When it returns, none of those is still being logged.
    pub fn enter_term(&self, term: PrimaryTerm) {
        let _fence = self.fence.lock();
        self.term.fetch_max(term.0, SeqCst);
    }

    /// Says that the first `operations` can no longer be rolled back. Returns whether that was news.
    pub fn commit(&self, operations: u64) -> bool {
        let mut state = self.state.lock();
        let operations = operations.min(state.logged.operations);
        let is_news = operations > state.committed;
        state.committed = state.committed.max(operations);
        is_news
    }

    pub fn committed(&self) -> u64 {
        self.state.lock().committed
    }

    /// The memory of the buffer that is taking writes, and of its committed part.
    pub fn open_bytes(&self) -> (usize, usize) {
        let state = self.state.lock();
        let uncommitted: usize = state.open.from(state.committed).iter().map(|batch| batch.memory()).sum();
        (state.open.memory, state.open.memory - uncommitted)
    }

    pub fn history(&self) -> History {
        self.state.lock().history.clone()
    }

    /// The receipts of what a request has written here, in order.
    pub fn answered(&self, request: RequestId) -> Result<Vec<Answered>> {
        self.state.lock().receipts.of(request)
    }

    pub fn configure(&self, settings: EngineSettings) {
        self.state.lock().settings = settings;
    }

    /// What the last refresh saw. Holding it keeps its segments readable.
    pub fn searchable(&self) -> Result<Arc<Snapshot>> {
        self.check().map(|()| self.searchable.load_full())
    }

    pub fn logged(&self) -> Mark {
        self.state.lock().logged
    }

    /// How much of the translog lies after this copy's first unflushed record, and so cannot be deleted.
    pub fn log_bytes_held(&self) -> u64 {
        let flushed = self.state.lock().flushed;
        self.volume.log.translog.bytes_since(self.volume.log.start_of(self.claim.copy, flushed))
    }

    pub fn stats(&self) -> EngineStats {
        let translog_bytes = self.volume.log.unflushed_bytes(self.claim);
        let state = self.state.lock();
        let durable = if self.volume.is_synced(state.logged.log) { state.logged } else { state.segmented };
        EngineStats {
            cold_segments: state.segments.slots().iter().filter_map(|slot| slot.live.segment.stub()).count(),
            durable_operations: durable.operations,
            committed_operations: state.committed,
            segments: state.segments.slots().len(),
            operations: state.logged.operations,
            refreshed_operations: state.refreshed,
            flushed_operations: state.flushed,
            open_bytes: state.open.memory,
            sealed_bytes: state.sealed.iter().map(|sealed| sealed.buffer.memory).sum(),
            store_bytes: state.files().map(Slot::bytes).sum(),
            grave_bytes: state.graves.bytes(),
            translog_bytes,
            needs_flush: state.needs_flush(),
        }
    }

    /// Checks every stored byte that no read has checked yet.
    pub fn verify(&self) -> Result<()> {
        let slots: Vec<_> = self.state.lock().files().cloned().collect();
        slots.iter().try_for_each(|slot| self.check().and_then(|()| self.watch(slot.verify())))
    }

    /// Stops the copy for good: every call gives `reason` from now on, and running merges end. Its files stay.
    pub fn stop(&self, reason: Error) {
        if self.stopped.set(reason).is_ok() {
            // Whoever still holds the engine must not keep the node's other writes waiting for room.
            let mut state = self.state.lock();
            let counted = state.counted_bytes.take().unwrap_or(0);
            self.volume.count_buffered(-counted);
            self.progress.notify_all();
        }
    }

    /// Fails if the copy has stopped.
    pub fn check(&self) -> Result<()> {
        self.stopped.get().cloned().map_or(Ok(()), Err)
    }

    /// Stops the copy if `outcome` shows that its files are damaged.
    pub(crate) fn watch<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| {
            if error.kind() == ErrorKind::Corrupt {
                self.stop(error.clone());
            }
        })
    }

    /// Keeps the copy in `term` for as long as it is held.
    pub(crate) fn within(&self, term: PrimaryTerm) -> Result<MutexGuard<'_, ()>> {
        let fence = self.fence.lock();
        self.check_term(term).map(|()| fence)
    }

    pub(crate) fn check_term(&self, term: PrimaryTerm) -> Result<()> {
        self.check()?;
        if self.term.load(SeqCst) != term.0 {
            return Err(Error::new(ErrorKind::NotPrimary, format!("the copy has left primary term [{term}]")));
        }
        Ok(())
    }

    /// Logs a finished batch for the primary of `term`, and lets it take effect.
    pub(crate) fn log(&self, term: PrimaryTerm, mut batch: Batch) -> Result<Mark> {
        let _fence = self.within(term)?;
        batch.log_end = self.volume.log.append(self.claim, batch.first, batch.record())?;
        self.buffer(batch)
    }

    pub(crate) fn count_buffered(&self, state: &mut State, change: isize) {
        if let Some(counted) = &mut state.counted_bytes {
            *counted += change;
            self.volume.count_buffered(change);
        }
    }

    /// Takes in a batch that is in the translog.
    pub(crate) fn buffer(&self, batch: Batch) -> Result<Mark> {
        let (_, trailer) = record::split(batch.record())?;
        let mut state = self.state.lock();
        self.count_buffered(&mut state, batch.memory() as isize);
        state.receipts.note(&trailer);
        state.history.extend(batch.term, batch.len() as u64);
        state.logged = batch.mark();
        state.open.push(batch);
        Ok(state.logged)
    }
}

impl State {
    /// The segments, and then the graves.
    pub fn files(&self) -> impl Iterator<Item = &Slot> {
        self.segments.slots().iter().chain(self.graves.list.iter().map(|grave| &grave.slot))
    }

    /// Of the files alone.
    pub fn contents(&self) -> Contents {
        let (mut history, mut receipts) = (self.history.clone(), self.receipts.clone());
        history.truncate(self.segmented.operations);
        receipts.truncate(self.segmented.operations);
        let describe = |slot: &Slot| SegmentManifest::new(slot.file.name, slot.live.deleted.as_deref());
        let graves =
            self.graves.list.iter().map(|it| SegmentManifest { burial: Some(it.burial), ..describe(&it.slot) });
        let segments = self.segments.slots().iter().map(describe).chain(graves).collect();
        Contents { history, receipts, segments, floor: self.graves.floor }
    }

    pub fn needs_flush(&self) -> bool {
        let current = self.files().map(|slot| slot.file.name);
        self.flushed < self.committed || !current.eq(self.flushed_files.iter().map(|file| file.name))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.volume.count_buffered(-self.state.get_mut().counted_bytes.unwrap_or(0));
        self.volume.log.release_claim(self.claim);
    }
}
