//! A replica's side of a write: taking the primary's records, and dropping what that primary never had.

use bytes::Bytes;
use shoal_model::{Error, ErrorKind, History, PrimaryTerm, Result};

use crate::batch::Batch;
use crate::buffer::Mark;
use crate::{Engine, Reparse, record};

impl Engine {
    /// Follows the primary of `term`: rolls back what `history` shows it to lack, and logs the records that come next.
    /// Returns how far this copy then is. All of that is the primary's own, so it may be counted as replicated.
    pub fn receive(
        &self,
        term: PrimaryTerm,
        history: Option<&History>,
        records: Vec<Bytes>,
        reparse: &mut Reparse<'_>,
    ) -> Result<Mark> {
        let _exclusive = self.writing.lock();
        history.map_or(Ok(()), |history| self.roll_back_to_match(term, history))?;
        for record in records {
            if record::split(&record)?.1.first == self.logged().operations {
                self.log(term, Batch::read(record.into(), reparse)?)?;
            }
        }
        self.logged_in(term)
    }

    /// How far this copy is, unless it has left `term`.
    pub fn logged_in(&self, term: PrimaryTerm) -> Result<Mark> {
        // Terms only rise, so a mark that was read first is of this one. That spares a wait for the disk.
        let mark = self.logged();
        self.check_term(term).map(|()| mark)
    }

    fn roll_back_to_match(&self, term: PrimaryTerm, history: &History) -> Result<()> {
        let _fence = self.within(term)?;
        let state = self.state.lock();
        let shared = state.history.shared_with(history);
        // A copy with operations of this term already matches, and `history` may be from a message long delayed.
        if state.history.last_term() == term || shared == state.logged.operations {
            return Ok(());
        }
        if shared < state.committed {
            let reason = format!("the primary lacks the committed operations [{shared}] to [{}]", state.committed - 1);
            return Err(Error::new(ErrorKind::IllegalState, reason));
        }
        tracing::info!(
            "shard {} drops {} operations that its new primary lacks",
            self.shard,
            state.logged.operations - shared
        );
        drop(state);
        let mut rollback = Batch::new(shared, term);
        rollback.finish(0, None)?;
        let log = self.volume.log.roll_back(self.claim, shared, rollback.record())?;
        self.roll_back(Mark { operations: shared, log });
        Ok(())
    }

    /// Only uncommitted operations are ever rolled back, and those are all in the open buffer.
    pub(crate) fn roll_back(&self, to: Mark) {
        let mut state = self.state.lock();
        let freed = state.open.truncate(to.operations);
        self.count_buffered(&mut state, -(freed as isize));
        state.sealed.iter_mut().for_each(|sealed| sealed.buffer.forget_index());
        state.history.truncate(to.operations);
        state.receipts.truncate(to.operations);
        state.logged = to;
    }
}
