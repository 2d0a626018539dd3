//! From the log's messages to the keys that must be read again. No I/O.

use std::collections::BTreeSet;

use super::table::Table;
use super::wire::{Message, Rows, Tuple};
use crate::BATCH_BYTES;

const BATCH_KEYS: usize = 1000;

/// The text of each of its columns.
pub(super) type Key = Vec<String>;

#[derive(Default)]
pub(super) struct Batch {
    pub keys: BTreeSet<Key>,
    /// Those that must be visible first.
    pub transactions: Vec<i64>,
    /// Just past the start of the last one's commit, and so above any position at which that was still to come.
    pub position: u64,
    bytes: usize,
}

pub(super) struct Changes<'a> {
    table: &'a Table,
    /// The transactions that commit before this are in the index already.
    from: u64,
    /// The commit and the id of the one that is being read, unless it is one of those.
    current: Option<(u64, u32)>,
    /// Where the key's columns are in a row, if the log has them.
    places: Option<Vec<usize>>,
    pub batch: Batch,
    /// Of the last whole transaction.
    pub end: u64,
    /// Rows have changed whose keys are not known.
    pub needs_copy: bool,
}

impl<'a> Changes<'a> {
    pub fn new(table: &'a Table, from: u64) -> Self {
        Self { table, from, current: None, places: None, batch: Batch::default(), end: from, needs_copy: false }
    }

    pub fn is_batch_full(&self) -> bool {
        let Batch { keys, transactions, bytes, .. } = &self.batch;
        keys.len().max(transactions.len()) >= BATCH_KEYS || *bytes >= BATCH_BYTES
    }

    pub fn take(&mut self, message: Message) {
        match message {
            Message::Begin { commit, transaction } => {
                self.current = (commit >= self.from).then_some((commit, transaction));
            }
            Message::Commit { end } => self.end = self.end.max(end),
            Message::Relation { table, columns } if table == self.table.oid => {
                let place = |name: &str| columns.iter().position(|column| *column == (name.as_bytes(), true));
                self.places = self.table.key.iter().map(|column| place(&column.name)).collect();
            }
            Message::Change { table, rows } if table == self.table.oid => {
                self.note(rows.and_then(|rows| self.keys_of(&rows)));
            }
            Message::Truncate(tables) if tables.contains(&self.table.oid) => self.note(None),
            _ => {}
        }
    }

    fn note(&mut self, keys: Option<Vec<Key>>) {
        let (Some((commit, transaction)), batch) = (self.current, &mut self.batch) else { return };
        if batch.transactions.last() != Some(&transaction.into()) {
            batch.transactions.push(transaction.into());
        }
        batch.position = commit.saturating_add(1);
        self.needs_copy |= keys.is_none();
        for key in keys.into_iter().flatten() {
            batch.bytes += key.iter().map(String::len).sum::<usize>();
            batch.keys.insert(key);
        }
    }

    fn keys_of(&self, Rows { old, new }: &Rows) -> Option<Vec<Key>> {
        // A long key that has not changed is only in the old row.
        let value = |row: &Tuple, place: usize| {
            let bytes = (*row.get(place)?).or_else(|| *old.as_ref()?.get(place)?)?;
            String::from_utf8(bytes.to_vec()).ok()
        };
        let key = |row| self.places.as_ref()?.iter().map(|place| value(row, *place)).collect();
        old.iter().chain(new).map(key).collect()
    }
}
