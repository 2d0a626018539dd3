//! Running merges beside writes, refreshes and each other.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use shoal_model::{Error, Result, SeqNo};
use shoal_rows::FieldId;

use crate::Engine;
use crate::engine::State;
use crate::graves::{Buried, Digger};
use crate::merge_policy::{self, Candidate, MergePolicy};
use crate::refresh::WRITTEN_FROM_BYTES;
use crate::segments::Slot;

/// Some neighbouring segments, which no other merge takes until this is dropped.
pub struct Merge {
    engine: Arc<Engine>,
    /// As they were when the merge was chosen.
    pub(crate) inputs: Vec<Slot>,
}

#[derive(Clone, Copy, Debug)]
pub struct Merged {
    pub docs: u64,
    pub bytes: u64,
}

impl Engine {
    pub fn has_due_merge(&self, policy: &MergePolicy) -> bool {
        policy.due(&candidates(&self.state.lock(), false)).is_some()
    }

    pub fn due_merge(self: &Arc<Self>, policy: &MergePolicy) -> Option<Merge> {
        self.check().ok()?;
        let mut state = self.state.lock();
        policy.due(&candidates(&state, false)).map(|range| self.claim_range(&mut state, range))
    }

    /// Waits for running merges to end, then picks the one that leaves at most `max_segments`.
    pub fn forced_merge(self: &Arc<Self>, max_segments: usize, may_take_cold: bool) -> Result<Option<Merge>> {
        let mut state = self.quiet()?;
        let first = first_allowed(&state, may_take_cold);
        let range = merge_policy::down_to(&candidates(&state, true)[first..], max_segments);
        Ok(range.map(|range| self.claim_range(&mut state, first + range.start..first + range.end)))
    }

    /// Waits for running merges to end, then picks the newest segment with deletes that starts before operation
    /// `before`, and lowers that to its start. So repeated calls come to an end, however many deletes arrive.
    pub fn expunging_merge(self: &Arc<Self>, before: &mut u64, may_take_cold: bool) -> Result<Option<Merge>> {
        let mut state = self.quiet()?;
        let first_seq_no = |slot: &Slot| slot.live.segment.column_bounds(FieldId::SEQ_NO).map_or(0, |(first, _)| first);
        let wanted = |slot: &Slot| slot.live.deleted_docs() > 0 && first_seq_no(slot) < *before;
        let Some(at) = state.segments.slots().iter().rposition(wanted) else { return Ok(None) };
        if at < first_allowed(&state, may_take_cold) {
            return Ok(None);
        }
        *before = first_seq_no(&state.segments.slots()[at]);
        Ok(Some(self.claim_range(&mut state, at..at + 1)))
    }

    fn quiet(&self) -> Result<parking_lot::MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        while self.check().is_ok() && state.segments.slots().iter().any(|slot| slot.merging) {
            self.progress.wait(&mut state);
        }
        self.check().map(|()| state)
    }

    pub(crate) fn claim_range(self: &Arc<Self>, state: &mut State, range: Range<usize>) -> Merge {
        let inputs = state.segments.slots()[range.clone()].to_vec();
        state.segments.set_merging(range, true);
        Merge { engine: self.clone(), inputs }
    }

    /// The same documents, with the cold ones in files here that go when they are dropped.
    pub(crate) fn local(&self, slots: &[Slot]) -> Result<Vec<Slot>> {
        let local = |slot: &Slot| if slot.live.segment.is_cold() { self.download(slot) } else { Ok(slot.clone()) };
        slots.iter().map(local).collect()
    }

    /// Graves for the deleted documents of `leaving` that none of `staying` holds.
    pub(crate) fn bury(&self, leaving: &[Slot], staying: &[Slot]) -> Result<Buried> {
        let state = self.state.lock();
        let (floor, mut digger) = (state.graves.floor, Digger::new(self, state.settings.retention));
        drop(state);
        let stays = |seq_no: SeqNo| {
            let holder = staying.iter().find(|slot| slot.live.segment.seq_nos().contains(&seq_no.0));
            holder.is_some_and(|slot| slot.live.segment.written_by(seq_no).is_ok_and(|docs| docs.is_some()))
        };
        leaving.iter().try_for_each(|slot| digger.add_deleted(&slot.live, floor, stays))?;
        digger.finish()
    }

    /// None of the inputs may be cold.
    pub(crate) fn write_merged(&self, inputs: &[Slot]) -> Result<Slot> {
        let segments: Vec<_> = inputs.iter().map(|slot| slot.live.clone()).collect();
        if inputs.iter().map(Slot::bytes).sum::<u64>() < WRITTEN_FROM_BYTES as u64 {
            let mut bytes = Vec::new();
            shoal_segment::merge(&segments, &mut bytes)?;
            return self.new_slot(bytes);
        }
        let file = self.volume.new_segment_file(self.shard);
        file.write(|out| shoal_segment::merge(&segments, &mut WhileServing { engine: self, out }))?;
        Ok(Slot::new(file.read(&self.volume)?, file))
    }
}

/// Unless it `may_take_cold`, a merge leaves a cold segment as it does one that another merge has.
pub(crate) fn candidates(state: &State, may_take_cold: bool) -> Vec<Candidate> {
    let candidate = |slot: &Slot| {
        let (segment, deleted) = (&slot.live.segment, slot.live.deleted_docs());
        let merging = slot.merging || segment.is_cold() && !may_take_cold;
        Candidate { bytes: segment.file_len(), docs: segment.num_docs(), deleted, merging }
    };
    state.segments.slots().iter().map(candidate).collect()
}

/// The place of the first segment that a merge on request may take.
fn first_allowed(state: &State, may_take_cold: bool) -> usize {
    let last_cold = state.segments.slots().iter().rposition(|slot| slot.live.segment.is_cold());
    last_cold.filter(|_| !may_take_cold).map_or(0, |at| at + 1)
}

impl Merge {
    /// A failure, such as a full disk, leaves the inputs as they were.
    pub fn run(self) -> Result<Merged> {
        let engine = self.engine.clone();
        let outcome = engine.local(&self.inputs).and_then(|inputs| {
            let (merged, buried) = (engine.write_merged(&inputs)?, engine.bury(&inputs, &[])?);
            let summary = Merged { docs: merged.live.segment.num_docs().into(), bytes: merged.bytes() };
            self.replace(vec![merged], buried, false).map(|()| summary)
        });
        engine.watch(engine.check().and(outcome))
    }

    /// Puts `outputs`, which may include some of the inputs, in the inputs' place, and deletes from them what has been
    /// deleted meanwhile. They must have all of that, unless the caller `accepts_loss`.
    pub(crate) fn replace(mut self, mut outputs: Vec<Slot>, buried: Buried, accepts_loss: bool) -> Result<()> {
        // Checks the column that deletes go by now, rather than under the lock.
        outputs.iter().try_for_each(|slot| slot.live.segment.operations().map(drop))?;
        let mut state = self.engine.state.lock();
        let range = self.place(&state).ok_or_else(|| Error::corrupt("the inputs of a merge are gone"))?;
        for (then, now) in self.inputs.iter().zip(&state.segments.slots()[range.clone()]) {
            let Some(deleted) = now.live.deleted.as_ref().filter(|all| all.len() > then.live.deleted_docs()) else {
                continue;
            };
            for doc in deleted.iter().filter(|&doc| then.live.is_live(doc)) {
                let Some(seq_no) = then.live.segment.number(FieldId::SEQ_NO, doc)? else { continue };
                let holder = outputs.iter_mut().find(|slot| slot.live.segment.seq_nos().end > seq_no);
                let missing = || Err(Error::corrupt(format!("no segment reaches operation [{seq_no}]")));
                let outcome = holder.map_or_else(missing, |slot| slot.delete_written_by(SeqNo(seq_no)));
                outcome.or_else(|error| if accepts_loss { Ok(()) } else { Err(error) })?;
            }
        }
        let State { segments, graves, .. } = &mut *state;
        graves.extend(buried);
        let retired = (segments.splice(range, outputs, graves), std::mem::take(&mut self.inputs));
        if state.refreshed == state.segmented.operations {
            self.engine.show(&mut state);
        }
        drop(state);
        drop(retired);
        Ok(())
    }

    /// Where the inputs are now, unless they have been replaced.
    fn place(&self, state: &State) -> Option<Range<usize>> {
        let first = &self.inputs.first()?.file;
        let start = state.segments.slots().iter().position(|slot| Arc::ptr_eq(&slot.file, first))?;
        Some(start..start + self.inputs.len())
    }
}

impl Drop for Merge {
    fn drop(&mut self) {
        let mut state = self.engine.state.lock();
        if let Some(range) = self.place(&state) {
            state.segments.set_merging(range, false);
        }
        self.engine.progress.notify_all();
    }
}

/// Ends a merge soon after its copy stops.
struct WhileServing<'a> {
    engine: &'a Engine,
    out: &'a mut dyn Write,
}

impl Write for WhileServing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.engine.check().map_err(io::Error::other)?;
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
