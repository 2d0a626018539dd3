//! Moving segments between this volume and the cold tier. The documents stay as they are.
//!
//! Each copy has cut its segments in its own places. What they share is the order of operations, so a copy takes up the
//! primary's cold segments by sequence number: a cold document is deleted here unless this copy has it live.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::MutexGuard;
use shoal_model::{Error, ErrorKind, History, Result, SeqNo};
use shoal_segment::{LiveSegment, Segment, Stub};

use crate::engine::State;
use crate::graves::Buried;
use crate::merge::candidates;
use crate::segments::Slot;
use crate::{Engine, Merge, MergePolicy};

const PIECE_BYTES: usize = 16 << 20;

/// The oldest segments of a copy at one moment.
pub struct Cut {
    pub segments: Vec<LiveSegment>,
    /// They hold every live document of the operations before this one, and no other.
    pub through: u64,
    /// Of all the copy's segments. Their deletes are up to date with it.
    pub history: History,
}

impl Engine {
    pub fn has_cold(&self) -> bool {
        self.state.lock().segments.has_cold()
    }

    pub fn cold_keys(&self) -> Vec<String> {
        let snapshot = self.state.lock().segments.snapshot();
        snapshot.segments.iter().filter_map(|live| Some(live.segment.stub()?.key().to_owned())).collect()
    }

    /// The segments, hot or cold, that hold only operations before this one.
    pub fn cut(&self, before: u64) -> Result<Cut> {
        drop(self.build_all()?);
        let (state, range) = self.await_quiet(|slots| 0..ending_before(slots, before))?;
        let (slots, operations) = (state.segments.slots(), state.segmented.operations);
        let next = slots.get(range.end).map_or(operations, |next| next.live.segment.seq_nos().start);
        let through = if range.is_empty() { 0 } else { next };
        let mut history = state.history.clone();
        history.truncate(operations);
        Ok(Cut { segments: slots[range].iter().map(|slot| slot.live.clone()).collect(), through, history })
    }

    /// A merge that is due among the segments of [`Self::cut`]. It may take cold ones, and its result is hot.
    pub fn compacting_merge(self: &Arc<Self>, policy: &MergePolicy, before: u64) -> Result<Option<Merge>> {
        drop(self.build_all()?);
        let (mut state, range) = self.await_quiet(|slots| 0..ending_before(slots, before))?;
        let due = policy.due(&candidates(&state, true)[range]);
        Ok(due.map(|range| self.claim_range(&mut state, range)))
    }

    /// Makes the segments of `stubs` the copy's only cold ones, in place of all that it has of the operations before
    /// `through`. The copy must have committed all that their cut had, unless it `accepts_loss` of the documents that
    /// they lack. A flush makes the change durable.
    pub fn take_up(self: &Arc<Self>, stubs: Vec<Bytes>, through: u64, accepts_loss: bool) -> Result<()> {
        drop(self.build_all()?);
        let mut cold = stubs.into_iter().map(|stub| self.new_slot(stub.into())).collect::<Result<Vec<_>>>()?;
        while let Some(thaw) = self.claim_cold_past(through)? {
            self.watch(
                self.download(&thaw.inputs[0]).and_then(|slot| thaw.replace(vec![slot], Buried::default(), false)),
            )?;
        }
        let starts_before = |slot: &Slot| slot.live.segment.seq_nos().start < through;
        let (mut state, range) = self.await_quiet(|slots| 0..slots.partition_point(starts_before))?;
        if range.is_empty() {
            return Ok(());
        }
        let claim = self.claim_range(&mut state, range);
        drop(state);

        let is_among =
            |slot: &Slot, others: &[Slot]| key(slot).is_some() && others.iter().any(|it| key(it) == key(slot));
        let (kept, replaced): (Vec<_>, Vec<_>) = claim.inputs.iter().cloned().partition(|slot| is_among(slot, &cold));
        cold.retain(|slot| !is_among(slot, &kept));
        let lacking = self.watch(match_deletes(&mut cold, &replaced, through))?;
        if lacking > 0 && !accepts_loss {
            let reason = format!("the cold segments lack [{lacking}] documents that this copy has");
            return Err(Error::new(ErrorKind::IllegalState, reason));
        }
        let rest = replaced.last().map(|last| self.watch(self.rest_from(last, through))).transpose()?.flatten();
        let mut outputs: Vec<_> = cold.into_iter().chain(kept).chain(rest).collect();
        outputs.sort_by_key(|slot| slot.live.segment.seq_nos().start);
        let buried = self.watch(self.bury(&replaced, &outputs))?;
        self.watch(claim.replace(outputs, buried, accepts_loss))
    }

    fn claim_cold_past(self: &Arc<Self>, operation: u64) -> Result<Option<Merge>> {
        let is_past = |slot: &Slot| slot.live.segment.is_cold() && slot.live.segment.seq_nos().end > operation;
        let (mut state, last) =
            self.await_quiet(|slots| slots.iter().rposition(is_past).map_or(0..0, |at| at..at + 1))?;
        Ok((!last.is_empty()).then(|| self.claim_range(&mut state, last)))
    }

    /// The same documents in a local file.
    pub(crate) fn download(&self, slot: &Slot) -> Result<Slot> {
        let (segment, file) = (&slot.live.segment, self.volume.new_segment_file(self.shard));
        file.write(|out| {
            (0..segment.file_len()).step_by(PIECE_BYTES).try_for_each(|offset| {
                self.check()?;
                Ok(out.write_all(&segment.read_file(offset, PIECE_BYTES)?)?)
            })
        })?;
        let mut local = Slot::new(file.read(&self.volume)?, file);
        local.live.deleted.clone_from(&slot.live.deleted);
        Ok(local)
    }

    /// A segment of what this one has from an operation on.
    fn rest_from(&self, slot: &Slot, operation: u64) -> Result<Option<Slot>> {
        if slot.live.segment.seq_nos().end <= operation {
            return Ok(None);
        }
        let mut rest = slot.clone();
        let earlier = slot.live.segment.operations()?.take_while(|(seq_no, _)| seq_no.0 < operation);
        earlier.flat_map(|(_, docs)| docs).for_each(|doc| rest.delete(doc));
        (rest.live.live_docs() > 0).then(|| self.write_merged(&self.local(&[rest])?)).transpose()
    }

    /// Waits until none of the slots that `pick` chooses is being merged.
    fn await_quiet(&self, pick: impl Fn(&[Slot]) -> Range<usize>) -> Result<(MutexGuard<'_, State>, Range<usize>)> {
        let mut state = self.state.lock();
        loop {
            self.check()?;
            let range = pick(state.segments.slots());
            if state.segments.slots()[range.clone()].iter().all(|slot| !slot.merging) {
                return Ok((state, range));
            }
            self.progress.wait(&mut state);
        }
    }
}

fn key(slot: &Slot) -> Option<&str> {
    slot.live.segment.stub().map(Stub::key)
}

fn ending_before(slots: &[Slot], operation: u64) -> usize {
    slots.partition_point(|slot| slot.live.segment.seq_nos().end <= operation)
}

/// Deletes from `cold` what is not live in `own`. Returns how many of the documents that are live there it lacks.
fn match_deletes(cold: &mut [Slot], own: &[Slot], through: u64) -> Result<usize> {
    let live_in = |slot| -> Result<_> {
        let live: &LiveSegment = slot;
        Ok(live.segment.operations()?.filter(|(_, docs)| live.is_live(docs.end - 1)).map(|(seq_no, _)| seq_no))
    };
    let live = own.iter().map(|slot| live_in(&slot.live)).collect::<Result<Vec<_>>>()?;
    let (mut live, mut lacking) = (live.into_iter().flatten().take_while(|&it| it < SeqNo(through)).peekable(), 0);
    for slot in cold {
        let segment: Arc<Segment> = slot.live.segment.clone();
        for (seq_no, docs) in segment.operations()? {
            lacking += std::iter::from_fn(|| live.next_if(|&next| next < seq_no)).count();
            if live.next_if_eq(&seq_no).is_none() {
                docs.for_each(|doc| slot.delete(doc));
            }
        }
    }
    Ok(lacking + live.count())
}
