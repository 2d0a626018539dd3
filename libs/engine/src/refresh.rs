//! From buffers to segments. Buffers are built side by side, and join the copy's segments in the order written.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::MutexGuard;
use shoal_model::{Error, ErrorKind, Result, SeqNo};
use shoal_segment::{Identity, SegmentBuilder};

use crate::batch::Batch;
use crate::buffer::Buffer;
use crate::engine::State;
use crate::graves::{Buried, Digger};
use crate::record::Operation;
use crate::segments::Slot;
use crate::{Engine, EngineSettings, Stamp};

/// A smaller segment stays in memory until it is flushed.
pub const WRITTEN_FROM_BYTES: usize = 64 << 10;

pub struct Sealed {
    pub buffer: Buffer,
    stage: Stage,
}

enum Stage {
    Waiting,
    Building,
    Built(Built),
}

#[derive(Default)]
struct Built {
    /// None if the buffer held only deletes.
    slot: Option<Slot>,
    superseded: Vec<SeqNo>,
    tombstones: Vec<(Arc<str>, u64)>,
    deletes: Buried,
}

impl Engine {
    /// Closes off the committed part of the open buffer, if it holds at least so much. Returns whether that left work
    /// for [`Self::build_next`].
    pub fn seal(&self, least_bytes: usize) -> bool {
        self.state.lock().seal(least_bytes)
    }

    /// Builds the oldest sealed buffer that nobody else is building. Searches see it after the next refresh.
    pub fn build_next(&self) -> Result<()> {
        self.build_next_locked(&mut self.state.lock(), u64::MAX).map(drop)
    }

    /// Makes every committed write searchable. Returns how many operations searches now see.
    pub fn refresh(&self) -> Result<u64> {
        let mut state = self.build_all()?;
        self.show(&mut state);
        Ok(state.refreshed)
    }

    pub(crate) fn show(&self, state: &mut State) {
        self.searchable.store(state.segments.snapshot());
        state.refreshed = state.segmented.operations;
    }

    /// Returns once every write that is committed now is in a segment.
    pub(crate) fn build_all(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        state.seal(0);
        let wanted = state.sealed.back().map_or(0, |sealed| sealed.buffer.end().operations);
        loop {
            self.check()?;
            if state.segmented.operations >= wanted {
                return Ok(state);
            }
            if !self.build_next_locked(&mut state, wanted)? {
                self.progress.wait(&mut state);
            }
        }
    }

    /// Returns whether there was a waiting buffer within the first `operations`.
    fn build_next_locked(&self, state: &mut MutexGuard<'_, State>, operations: u64) -> Result<bool> {
        let settings = state.settings;
        let waiting = state.sealed.iter_mut().find(|sealed| matches!(sealed.stage, Stage::Waiting));
        let Some(sealed) = waiting.filter(|sealed| sealed.buffer.end().operations <= operations) else {
            return Ok(false);
        };
        sealed.stage = Stage::Building;
        let (batches, end) = (sealed.buffer.batches.clone(), sealed.buffer.end());

        let built = MutexGuard::unlocked(state, || {
            self.or_stop(|| {
                let built = self.build(&batches, settings)?;
                // A copy that is catching up hears that a write is committed before it has synced it.
                self.volume.log.sync(end.log)?;
                Ok(built)
            })
        })?;
        if let Some(sealed) = state.sealed.iter_mut().find(|sealed| sealed.buffer.end().operations == end.operations) {
            sealed.stage = Stage::Built(built);
        }
        let retired = self.install_built(state);
        self.progress.notify_all();
        MutexGuard::unlocked(state, || self.or_stop(|| retired.map(drop))).map(|()| true)
    }

    /// For work that others wait on and nobody can do again: if it fails or panics, the copy stops.
    fn or_stop<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::IllegalState, "building a segment panicked")))
            .inspect_err(|error| self.stop(error.clone()))
    }

    fn build(&self, batches: &[Arc<Batch>], settings: EngineSettings) -> Result<Built> {
        let (mut builder, mut built, mut has_documents) = (SegmentBuilder::new(), Built::default(), false);
        let mut deletes = Digger::new(self, settings.retention);
        for (batch, index) in batches.iter().flat_map(|batch| (0..batch.len()).map(move |index| (batch, index))) {
            let operation @ Operation { id, routing, origin, moved_from, .. } = batch.operation(index);
            let Stamp { seq_no, term, version } = batch.stamp(index, &operation);
            let identity = Identity { id, routing, seq_no, term, version, origin, moved_from };
            built.superseded.extend(operation.replaces);
            if let Some(source) = operation.source {
                builder.add(Some(&identity), batch.row(index), if settings.keep_source { source } else { &[] })?;
                has_documents = true;
            } else if !id.is_empty() {
                built.tombstones.push((id.into(), version));
                deletes.add(&identity, None)?;
            }
        }
        built.deletes = deletes.finish()?;
        if has_documents {
            let mut bytes = Vec::new();
            builder.finish(&mut bytes)?;
            built.slot = Some(self.new_slot(bytes)?);
        }
        Ok(built)
    }

    /// A segment that the disk has no room for stays in memory, so that searches go on seeing acknowledged writes.
    pub(crate) fn new_slot(&self, bytes: Vec<u8>) -> Result<Slot> {
        let file = self.volume.new_segment_file(self.shard);
        let bytes = Bytes::from(bytes.into_boxed_slice());
        let mapped = (bytes.len() >= WRITTEN_FROM_BYTES)
            .then(|| file.ensure_written(&bytes).and_then(|()| file.read(&self.volume)));
        let segment = mapped.and_then(Result::ok).map_or_else(|| self.volume.open_segment(bytes), Ok)?;
        Ok(Slot::new(segment, file))
    }

    /// Returns what is no longer needed, which is slow to drop.
    fn install_built(&self, state: &mut State) -> Result<Vec<impl Sized + use<>>> {
        let mut retired = Vec::new();
        while let Some(Sealed { stage: Stage::Built(built), .. }) = state.sealed.front_mut() {
            let old_segments = state.segments.append(built.slot.clone(), &built.superseded, &mut state.graves)?;
            state.graves.extend(std::mem::take(&mut built.deletes));
            state.tombstones.insert_all(&built.tombstones);
            let Some(sealed) = state.sealed.pop_front() else { break };
            state.segmented = sealed.buffer.end();
            self.count_buffered(state, -(sealed.buffer.memory as isize));
            retired.push((old_segments, sealed));
        }
        Ok(retired)
    }
}

impl State {
    fn seal(&mut self, least_bytes: usize) -> bool {
        let buffer = self.open.take_through(self.committed, least_bytes);
        buffer.map(|buffer| self.sealed.push_back(Sealed { buffer, stage: Stage::Waiting })).is_some()
    }
}
