//! Records of any size and number, in transactions of limited size.
//!
//! A record is written beside its older versions, in parts, and counts only once the head or the cluster's record has
//! reached its version. So a commit or a fold may take many transactions, of which the last makes it happen.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use shoal_metastore::layout::{CLUSTER, Edit, LOG};
use shoal_model::{Error, Result, StateVersion};

pub(crate) const START: &str = "state/";
pub(crate) const END: &str = "state0";

/// By default etcd takes 128 operations and 1.5 MiB in a transaction.
const TRANSACTION_OPERATIONS: usize = 100;
const TRANSACTION_BYTES: usize = 1 << 20;
const PART_BYTES: usize = 256 << 10;

/// On keys without the cluster's root.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operation {
    Put(String, Vec<u8>),
    /// From the first key up to the second.
    Delete(String, String),
}

impl Operation {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Put(key, value) => key.len() + value.len(),
            Self::Delete(from, to) => from.len() + to.len(),
        }
    }
}

fn stem(key: &str) -> String {
    const IN_KEY: &AsciiSet = &CONTROLS.add(b'#').add(b'%');
    format!("{START}{}", utf8_percent_encode(key, IN_KEY))
}

fn at(stem: &str, version: StateVersion) -> String {
    format!("{stem}#{:020}#", version.0)
}

/// A record starts with its length, since parts of a longer one that was never committed may lie behind it. A deletion
/// is an empty record.
pub(crate) fn puts((key, value): &Edit, version: StateVersion) -> Vec<Operation> {
    let (prefix, value) = (at(&stem(key), version), value.as_deref().unwrap_or_default());
    let framed = [&(value.len() as u64).to_le_bytes(), value].concat();
    framed.chunks(PART_BYTES).zip(0..).map(|(part, n)| Operation::Put(format!("{prefix}{n:06}"), part.into())).collect()
}

/// Deletes what an edit has replaced, once it counts.
pub(crate) fn superseded((key, value): &Edit, version: StateVersion) -> Operation {
    let stem = stem(key);
    Operation::Delete(format!("{stem}#"), at(&stem, if value.is_some() { version } else { version.next() }))
}

pub(crate) fn log_through(version: StateVersion) -> Operation {
    Operation::Delete(stem(LOG), format!("{}{:020}", stem(LOG), version.next().0))
}

/// There is always a last one, and it ends with the last operation.
pub(crate) fn transactions(operations: impl IntoIterator<Item = Operation>) -> Vec<Vec<Operation>> {
    let (mut all, mut open, mut bytes) = (Vec::new(), Vec::new(), 0);
    for operation in operations {
        let size = operation.bytes();
        if open.len() == TRANSACTION_OPERATIONS || bytes + size > TRANSACTION_BYTES {
            all.push(std::mem::take(&mut open));
            bytes = 0;
        }
        bytes += size;
        open.push(operation);
    }
    all.push(open);
    all
}

/// The records that count, and what deletes the others.
pub(crate) struct Stored {
    records: BTreeMap<String, Vec<u8>>,
    pub garbage: Vec<Operation>,
}

impl Stored {
    /// `entries` are in key order.
    pub fn new(entries: Vec<(String, Vec<u8>)>, head: StateVersion) -> Result<Self> {
        let mut found: BTreeMap<String, BTreeMap<StateVersion, Vec<u8>>> = BTreeMap::new();
        for (key, part) in entries {
            let mut fields = key.split('#');
            let (stem, version) = (fields.next(), fields.next().and_then(|version| version.parse().ok()));
            let (stem, version) =
                stem.zip(version).ok_or_else(|| Error::corrupt(format!("etcd holds a stray [{key}]")))?;
            found.entry(stem.to_owned()).or_default().entry(StateVersion(version)).or_default().extend(part);
        }
        let folded = found.get(&stem(CLUSTER)).and_then(|versions| versions.keys().next_back().copied());
        let folded = folded.ok_or_else(|| Error::corrupt("etcd has the cluster's head, but not its record"))?;

        let (log, mut stored) = (stem(LOG), Self { records: BTreeMap::new(), garbage: Vec::new() });
        for (stem, versions) in found {
            let counts = |version| version <= if stem.starts_with(&log) { head } else { folded };
            let newest = versions.keys().copied().rfind(|version| counts(*version));
            let (mut others, mut emptied) = (Vec::new(), None);
            for (version, framed) in versions {
                match (Some(version) == newest).then(|| unframe(&stem, &framed)).transpose()? {
                    Some([]) => emptied = Some(version),
                    Some(value) => drop(stored.records.insert(stem.clone(), value.to_vec())),
                    None => others.push(version),
                }
            }
            // A deletion goes last, or what it hides could come back.
            let delete = |version: StateVersion| Operation::Delete(at(&stem, version), at(&stem, version.next()));
            stored.garbage.extend(others.into_iter().chain(emptied).map(delete));
        }
        Ok(stored)
    }

    pub fn scan(&self, prefix: &str) -> Vec<Vec<u8>> {
        let prefix = stem(prefix);
        let under = self.records.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
        under.map(|(_, value)| value.clone()).collect()
    }
}

fn unframe<'a>(stem: &str, framed: &'a [u8]) -> Result<&'a [u8]> {
    let value = framed.split_first_chunk().and_then(|(length, rest)| rest.get(..u64::from_le_bytes(*length) as usize));
    value.ok_or_else(|| Error::corrupt(format!("etcd lacks a part of [{stem}]")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(etcd: &mut BTreeMap<String, Vec<u8>>, operations: impl IntoIterator<Item = Operation>) {
        for operation in operations {
            match operation {
                Operation::Put(key, value) => drop(etcd.insert(key, value)),
                Operation::Delete(from, to) => etcd.retain(|key, _| !(&from..&to).contains(&key)),
            }
        }
    }

    fn read(etcd: &BTreeMap<String, Vec<u8>>, head: u64) -> Stored {
        Stored::new(etcd.clone().into_iter().collect(), StateVersion(head)).unwrap()
    }

    fn edit(key: &str, byte: u8, length: usize) -> Edit {
        (key.to_owned(), (length > 0).then(|| vec![byte; length]))
    }

    #[test]
    fn a_fold_that_stops_anywhere_has_happened_or_not() {
        let old = [edit("x/a", 1, 3 * PART_BYTES), edit("x/a#1", 2, 1), edit("x/b", 3, 1), edit(CLUSTER, 4, 1)];
        let new = [edit("x/a", 5, 2 * PART_BYTES), edit("x/b", 0, 0), edit("x/c", 6, 1), edit(CLUSTER, 7, 1)];
        let (entry, version) = (edit("log/00000000000000000002", 8, 1), StateVersion(2));
        let mut fold: Vec<_> = new.iter().flat_map(|edit| puts(edit, version)).collect();
        let decisive = fold.len();
        fold.extend(new.iter().map(|edit| superseded(edit, version)).chain([log_through(version)]));
        let values = |edits: &[&Edit]| edits.iter().filter_map(|edit| edit.1.clone()).collect::<Vec<_>>();

        for done in 0..=fold.len() {
            let mut etcd = BTreeMap::new();
            apply(&mut etcd, old.iter().flat_map(|edit| puts(edit, StateVersion(1))).chain(puts(&entry, version)));
            apply(&mut etcd, fold[..done].to_vec());
            let expected = match done < decisive {
                true => (values(&[&old[0], &old[1], &old[2]]), values(&[&entry])),
                false if done < fold.len() => (values(&[&new[0], &old[1], &new[2]]), values(&[&entry])),
                false => (values(&[&new[0], &old[1], &new[2]]), Vec::new()),
            };
            let garbage = read(&etcd, 2).garbage;
            assert_eq!(garbage.is_empty(), done == 0 || done + 1 >= fold.len());
            for deletion in garbage.into_iter().map(Some).chain([None]) {
                let stored = read(&etcd, 2);
                assert!((stored.scan("x/"), stored.scan(LOG)) == expected, "after {done} operations");
                apply(&mut etcd, deletion);
            }
            assert!(read(&etcd, 2).garbage.is_empty());
        }
    }

    #[test]
    fn an_entry_that_was_never_committed_leaves_no_trace_in_its_successor() {
        let (mut etcd, key) = (BTreeMap::new(), "log/00000000000000000002");
        apply(&mut etcd, puts(&edit(CLUSTER, 1, 1), StateVersion(1)));
        apply(&mut etcd, puts(&edit(key, 2, 2 * PART_BYTES), StateVersion(2)));
        assert!(read(&etcd, 1).scan(LOG).is_empty());
        apply(&mut etcd, puts(&edit(key, 3, 2), StateVersion(2)));
        assert_eq!(read(&etcd, 2).scan(LOG), [[3, 3]]);
    }
}
