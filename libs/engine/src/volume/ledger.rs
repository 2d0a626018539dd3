//! Which records of the translog each copy still needs.

use std::collections::{BTreeSet, HashMap, VecDeque};

use shoal_model::CopyId;
use shoal_translog::{Position, Span};

/// An engine's hold on its copy. Opening the copy again ends it, so a stopped engine that lingers can do no harm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Claim {
    pub copy: CopyId,
    number: u64,
}

#[derive(Default)]
pub struct Ledger {
    copies: HashMap<CopyId, Needs>,
    /// The first record of each copy that has any.
    oldest: BTreeSet<(Position, CopyId)>,
    claims: u64,
}

pub struct Needs {
    /// In order. Until the copy is first opened, these are whatever the log holds, and their numbers are unknown.
    records: VecDeque<Record>,
    claim: Option<u64>,
    pub was_claimed: bool,
    pub flushed: u64,
    pub retained_from: u64,
}

#[derive(Clone, Copy)]
struct Record {
    first: u64,
    span: Span,
    /// A running sum of the records' sizes, through this one.
    bytes_through: u64,
}

impl Ledger {
    pub fn register(&mut self, copy: CopyId) {
        let needs =
            Needs { records: VecDeque::new(), claim: None, was_claimed: false, flushed: 0, retained_from: u64::MAX };
        self.copies.entry(copy).or_insert(needs);
    }

    pub fn unregister(&mut self, copy: CopyId) {
        self.edit(copy, Needs::clear);
        self.copies.remove(&copy);
    }

    pub fn claim(&mut self, copy: CopyId) -> Claim {
        // A commit that reported a failure may have created the copy all the same.
        self.register(copy);
        self.claims += 1;
        let number = self.claims;
        self.edit(copy, |needs| {
            (needs.claim, needs.was_claimed) = (Some(number), true);
            (needs.flushed, needs.retained_from) = (0, u64::MAX);
        });
        Claim { copy, number }
    }

    pub fn release(&mut self, claim: Claim) {
        self.edit_claimed(claim, |needs| (needs.claim, needs.retained_from) = (None, u64::MAX));
    }

    pub fn of(&self, copy: CopyId) -> Option<&Needs> {
        self.copies.get(&copy)
    }

    pub fn claimed(&self, claim: Claim) -> Option<&Needs> {
        self.of(claim.copy).filter(|needs| needs.claim == Some(claim.number))
    }

    pub fn edit_claimed(&mut self, claim: Claim, edit: impl FnOnce(&mut Needs)) {
        if self.claimed(claim).is_some() {
            self.edit(claim.copy, edit);
        }
    }

    /// Afterwards forgets the records that are flushed and not retained.
    pub fn edit(&mut self, copy: CopyId, edit: impl FnOnce(&mut Needs)) {
        let Some(needs) = self.copies.get_mut(&copy) else { return };
        let start = |needs: &Needs| needs.records.front().map(|record| (record.span.start, copy));
        let before = start(needs);
        edit(needs);
        let unneeded = needs.place_of(needs.flushed.min(needs.retained_from));
        if unneeded > 0 {
            needs.records.drain(..unneeded);
            needs.records.shrink_to(needs.records.len() * 2);
        }
        if before != start(needs) {
            before.map(|before| self.oldest.remove(&before));
            self.oldest.extend(start(needs));
        }
    }

    /// Each copy that needs any record, with the first, oldest first.
    pub fn by_age(&self) -> impl Iterator<Item = (Position, CopyId, &Needs)> {
        self.oldest.iter().filter_map(|&(start, copy)| Some((start, copy, self.of(copy)?)))
    }
}

impl Needs {
    pub fn is_open(&self) -> bool {
        self.claim.is_some()
    }

    pub fn push(&mut self, first: u64, span: Span) {
        let bytes_through = self.records.back().map_or(0, |last| last.bytes_through) + span.bytes();
        self.records.push_back(Record { first, span, bytes_through });
    }

    pub fn truncate(&mut self, operations: u64) {
        self.records.truncate(self.place_of(operations));
    }

    fn clear(&mut self) {
        self.records.clear();
    }

    pub fn replace(&mut self, records: impl IntoIterator<Item = (u64, Span)>) {
        self.clear();
        records.into_iter().for_each(|(first, span)| self.push(first, span));
    }

    /// The records that start at or after an operation.
    pub fn from(&self, operation: u64) -> impl Iterator<Item = (u64, Span)> {
        self.records.range(self.place_of(operation)..).map(|record| (record.first, record.span))
    }

    pub fn unflushed_bytes(&self) -> u64 {
        let ends = self.records.get(self.place_of(self.flushed)).zip(self.records.back());
        ends.map_or(0, |(first, last)| last.bytes_through - first.bytes_through + first.span.bytes())
    }

    fn place_of(&self, operation: u64) -> usize {
        self.records.partition_point(|record| record.first < operation)
    }
}
