//! Writes that are logged and not yet in a segment, and finding them by id.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use shoal_translog::Position;

use crate::batch::Batch;

/// A batch, and an operation in it.
type Place = (u32, u32);

/// Finds the last operation on an id. It catches up only when asked, so a stream of generated ids never pays for it.
#[derive(Default)]
pub struct IdIndex {
    hasher: RandomState,
    places: HashTable<(u64, Place)>,
    next: Place,
}

impl IdIndex {
    /// `batches` may have grown since the last call, by more batches or at the end of the last.
    pub fn find<B: std::borrow::Borrow<Batch>>(&mut self, batches: &[B], id: &str) -> Option<(usize, usize)> {
        let id_at = |(batch, operation): Place| batches[batch as usize].borrow().id(operation as usize);
        while let Some(batch) = batches.get(self.next.0 as usize) {
            if self.next.1 as usize == batch.borrow().len() {
                if self.next.0 as usize + 1 == batches.len() {
                    break;
                }
                self.next = (self.next.0 + 1, 0);
                continue;
            }
            let id = id_at(self.next);
            let hash = self.hasher.hash_one(id);
            match self.places.entry(hash, |&(other, place)| other == hash && id_at(place) == id, |&(hash, _)| hash) {
                Entry::Occupied(mut entry) => entry.get_mut().1 = self.next,
                Entry::Vacant(entry) => drop(entry.insert((hash, self.next))),
            }
            self.next.1 += 1;
        }
        let hash = self.hasher.hash_one(id.as_bytes());
        // After a split, the index also has places in the batches that went to another buffer.
        let is_here = |place: Place| (place.0 as usize) < batches.len() && id_at(place) == id.as_bytes();
        let found = self.places.find(hash, |&(other, place)| other == hash && is_here(place));
        found.map(|&(_, (batch, operation))| (batch as usize, operation as usize))
    }
}

#[derive(Default)]
pub struct Buffer {
    pub batches: Vec<Arc<Batch>>,
    pub memory: usize,
    index: IdIndex,
}

/// A point in a copy's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// How many operations lie before it, which is also the next sequence number.
    pub operations: u64,
    /// Where the last of them ends in the translog.
    pub log: Position,
}

impl Batch {
    pub fn mark(&self) -> Mark {
        Mark { operations: self.end(), log: self.log_end }
    }
}

impl Buffer {
    pub fn push(&mut self, batch: Batch) {
        self.memory += batch.memory();
        self.batches.push(Arc::new(batch));
    }

    pub fn end(&self) -> Mark {
        self.batches.last().map(|batch| batch.mark()).unwrap_or_default()
    }

    /// The batches that start at or after an operation.
    pub fn from(&self, operation: u64) -> &[Arc<Batch>] {
        &self.batches[self.batches.partition_point(|batch| batch.first < operation)..]
    }

    /// Takes out the batches that lie within the first `operations`, if there are any and they hold `least_bytes`.
    pub fn take_through(&mut self, operations: u64, least_bytes: usize) -> Option<Self> {
        let count = self.batches.partition_point(|batch| batch.end() <= operations);
        let memory_left = self.batches[count..].iter().map(|batch| batch.memory()).sum();
        if count == 0 || self.memory - memory_left < least_bytes {
            return None;
        }
        let rest = Self { batches: self.batches.split_off(count), memory: memory_left, index: IdIndex::default() };
        self.memory -= memory_left;
        Some(std::mem::replace(self, rest))
    }

    /// Keeps the first `operations`, and returns the memory that this frees.
    pub fn truncate(&mut self, operations: u64) -> usize {
        let kept = self.batches.len() - self.from(operations).len();
        let freed = self.batches.drain(kept..).map(|batch| batch.memory()).sum();
        self.memory -= freed;
        self.forget_index();
        freed
    }

    pub fn forget_index(&mut self) {
        self.index = IdIndex::default();
    }

    pub fn find(&mut self, id: &str) -> Option<(Arc<Batch>, usize)> {
        self.index.find(&self.batches, id).map(|(batch, operation)| (self.batches[batch].clone(), operation))
    }
}
