//! The translog as the copies of a volume share it.

use std::collections::HashMap;

use bytes::Bytes;
use parking_lot::Mutex;
use shoal_model::{CopyId, Error, ErrorKind, Result};
use shoal_translog::{Position, Span, Translog};

use super::ledger::{Claim, Ledger};
use crate::record;

/// The number of a record that nobody has read yet. No flush reaches it.
const UNREAD: u64 = u64::MAX;

pub struct SharedLog {
    pub translog: Translog,
    /// Held across each append, so that no record is ever in the log and missing here.
    ledger: Mutex<Ledger>,
}

impl SharedLog {
    pub fn new(translog: Translog, needed_from: &HashMap<CopyId, Position>, records: &[(CopyId, Span)]) -> Self {
        let mut ledger = Ledger::default();
        needed_from.keys().for_each(|&copy| ledger.register(copy));
        let needed =
            records.iter().filter(|(copy, span)| needed_from.get(copy).is_some_and(|&from| span.start >= from));
        needed.for_each(|&(copy, span)| ledger.edit(copy, |needs| needs.push(UNREAD, span)));
        Self { translog, ledger: Mutex::new(ledger) }
    }

    pub fn register(&self, copy: CopyId) {
        self.ledger.lock().register(copy);
    }

    pub fn unregister(&self, copy: CopyId) {
        self.ledger.lock().unregister(copy);
    }

    pub fn claim(&self, copy: CopyId) -> Claim {
        self.ledger.lock().claim(copy)
    }

    pub fn release_claim(&self, claim: Claim) {
        self.ledger.lock().release(claim);
    }

    /// Whether an engine has had the copy since the volume was opened.
    pub fn was_claimed(&self, copy: CopyId) -> bool {
        self.ledger.lock().of(copy).is_some_and(|needs| needs.was_claimed)
    }

    pub fn is_claimed(&self, claim: Claim) -> bool {
        self.ledger.lock().claimed(claim).is_some()
    }

    /// Returns where the record ends.
    pub fn append(&self, claim: Claim, first: u64, record: &[u8]) -> Result<Position> {
        let mut ledger = self.ledger.lock();
        if ledger.claimed(claim).is_none() {
            return Err(Error::new(ErrorKind::UnavailableShards, "the shard has been closed"));
        }
        let span = self.translog.append(claim.copy, record)?;
        ledger.edit(claim.copy, |needs| needs.push(first, span));
        Ok(span.end)
    }

    /// Logs a rollback to `operations`. What it undoes is let go only once it is durable.
    pub fn roll_back(&self, claim: Claim, operations: u64, record: &[u8]) -> Result<Position> {
        let end = self.append(claim, UNREAD, record)?;
        self.sync(end)?;
        self.ledger.lock().edit_claimed(claim, |needs| needs.truncate(operations));
        Ok(end)
    }

    pub fn sync(&self, position: Position) -> Result<()> {
        self.translog.sync(position).map(drop)
    }

    pub fn end(&self) -> Position {
        self.translog.end()
    }

    pub fn read(&self, span: Span) -> Result<Bytes> {
        self.translog.read(span)
    }

    /// Reads a copy's records to find those that stand after its first `flushed` operations, and forgets the others.
    /// Gives each with the number of its first operation.
    pub fn standing(&self, copy: CopyId, flushed: u64) -> Result<Vec<(u64, Span)>> {
        let spans: Vec<_> = self.ledger.lock().of(copy).into_iter().flat_map(|needs| needs.from(0)).collect();
        let (mut standing, mut next) = (Vec::<(u64, Span)>::new(), flushed);
        // Records that were rolled back may have been released in part, which leaves a gap before their rollback.
        let mut gap_until = None;
        for (_, span) in spans {
            let bytes = self.read(span)?;
            let (_, trailer) = record::split(&bytes)?;
            if trailer.is_rollback() {
                standing.truncate(standing.partition_point(|(first, _)| *first < trailer.first));
                gap_until.take_if(|_| trailer.first <= next);
                next = trailer.first.clamp(flushed, next);
            } else if trailer.first > next {
                gap_until.get_or_insert(trailer.first);
            // A record that was being moved aside is there twice.
            } else if trailer.first == next && gap_until.is_none() {
                standing.push((next, span));
                next = trailer.end();
            }
        }
        if let Some(until) = gap_until {
            return Err(Error::corrupt(format!("the translog lacks operations [{next}] to [{}]", until - 1)));
        }
        self.ledger.lock().edit(copy, |needs| needs.replace(standing.iter().copied()));
        Ok(standing)
    }

    /// About `bytes` of records, if one starts at the operation.
    pub fn spans_from(&self, claim: Claim, operation: u64, bytes: u64) -> Vec<Span> {
        let ledger = self.ledger.lock();
        let mut records = ledger.claimed(claim).into_iter().flat_map(|needs| needs.from(operation)).peekable();
        let is_there = records.peek().is_some_and(|(first, _)| *first == operation);
        let mut taken = 0;
        let has_room = |span: &Span| {
            taken += span.bytes();
            is_there && taken - span.bytes() <= bytes
        };
        records.map(|(_, span)| span).take_while(has_room).collect()
    }

    pub fn unflushed_bytes(&self, claim: Claim) -> u64 {
        self.ledger.lock().claimed(claim).map_or(0, |needs| needs.unflushed_bytes())
    }

    /// Where the copy's records from an operation on start, or will at the earliest.
    pub fn start_of(&self, copy: CopyId, operation: u64) -> Position {
        let ledger = self.ledger.lock();
        let first = ledger.of(copy).and_then(|needs| needs.from(operation).next());
        first.map_or_else(|| self.end(), |(_, span)| span.start)
    }

    pub fn set_flushed(&self, claim: Claim, operations: u64) {
        self.ledger.lock().edit_claimed(claim, |needs| needs.flushed = operations);
    }

    pub fn retain_from(&self, claim: Claim, operation: u64) {
        self.ledger.lock().edit_claimed(claim, |needs| needs.retained_from = operation);
    }

    /// Deletes the files that no copy needs. What a failure leaves goes with the next release.
    pub fn release(&self) {
        let ledger = self.ledger.lock();
        let needed_from = ledger.by_age().next().map_or_else(|| self.end(), |(position, ..)| position);
        drop(ledger);
        if let Err(error) = self.translog.release_before(needed_from) {
            tracing::warn!("old translog files stay for now: {error}");
        }
    }

    /// The copies that are not open, and whose records are more than `behind` bytes from the end of the log.
    pub fn closed_far_behind(&self, behind: u64) -> Vec<CopyId> {
        let ledger = self.ledger.lock();
        let closed = || ledger.by_age().filter(|(.., needs)| !needs.is_open());
        let closed_bytes: u64 = closed().map(|(.., needs)| needs.unflushed_bytes()).sum();
        let far_behind = closed().take_while(|(start, ..)| self.translog.bytes_since(*start) > behind + closed_bytes);
        far_behind.map(|(_, copy, _)| copy).collect()
    }

    /// Writes records for a copy that is not open, in place of those it has. `commit` must store where they start;
    /// until it has, the old ones stay.
    pub fn rewrite(
        &self,
        copy: CopyId,
        records: impl Iterator<Item = Result<Bytes>>,
        commit: impl FnOnce(Position) -> Result<()>,
    ) -> Result<()> {
        let (start, mut written) = (self.end(), Vec::new());
        for record in records {
            let (record, mut ledger) = (record?, self.ledger.lock());
            let span = self.translog.append(copy, &record)?;
            ledger.edit(copy, |needs| needs.push(UNREAD, span));
            written.push((UNREAD, span));
        }
        self.sync(written.last().map_or(start, |(_, span)| span.end))?;
        commit(start)?;
        self.ledger.lock().edit(copy, |needs| needs.replace(written));
        Ok(())
    }
}
