//! Diffs and whole states as they travel: in compressed parts, which the master packs once for all nodes. No message is
//! large, however large the state or the change.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use shoal_model::compression::{compress, decompress};
use shoal_model::{Change, ClusterId, ClusterState, Diff, Error, ErrorKind, Result};

use crate::sessions::Position;
use crate::wire::{decode, encode};

/// About 80 KB of shards, and a few milliseconds to unpack.
const PART_CHANGES: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    /// The state that results once the last part is applied.
    pub position: Position,
    /// Its changes build on an empty state, and not on the version before.
    pub is_snapshot: bool,
    pub is_last: bool,
    packed: Bytes,
}

/// All those of one diff or snapshot.
pub type Parts = Arc<[Part]>;

impl Part {
    pub fn of_diff(cluster: ClusterId, diff: &Diff) -> Result<Parts> {
        Self::pack(Position { cluster, term: diff.term, version: diff.version }, false, &diff.changes)
    }

    pub fn of_state(state: &ClusterState) -> Result<Parts> {
        Self::pack(Position::of(state), true, &state.to_changes())
    }

    fn pack(position: Position, is_snapshot: bool, changes: &[Change]) -> Result<Parts> {
        let count = changes.len().div_ceil(PART_CHANGES).max(1);
        let mut chunks = changes.chunks(PART_CHANGES);
        let part = |number| {
            let packed = compress(&encode(&chunks.next().unwrap_or_default())?)?.into();
            Ok(Self { position, is_snapshot, is_last: number == count, packed })
        };
        (1..=count).map(part).collect()
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.packed.len()
    }

    pub fn changes(&self) -> Result<Vec<Change>> {
        decode(&decompress(&self.packed)?)
    }
}

/// A state that has arrived whole.
pub(crate) struct Update {
    pub state: Arc<ClusterState>,
    /// What led to it, unless a snapshot did.
    pub diffs: Option<Vec<Arc<Diff>>>,
}

/// The diff or snapshot of which only some parts have arrived.
#[derive(Default)]
pub(crate) struct Assembly(Option<(ClusterState, Vec<Change>)>);

impl Assembly {
    /// The newest state that `parts` complete, if they complete any. `current` is the last one before them.
    pub fn add(&mut self, current: &ClusterState, parts: Vec<Part>) -> Result<Option<Update>> {
        let (mut whole, mut diffs) = (None, Some(Vec::new()));
        for part in parts {
            let (mut state, mut changes) = match self.0.take() {
                Some(begun) => begun,
                None => (begin(whole.as_ref().unwrap_or(current), &part)?, Vec::new()),
            };
            let unpacked = part.changes()?;
            unpacked.iter().for_each(|change| state.apply_change(change));
            if !part.is_snapshot {
                changes.extend(unpacked);
            }
            if !part.is_last {
                self.0 = Some((state, changes));
                continue;
            }
            diffs.take_if(|_| part.is_snapshot);
            if let Some(diffs) = &mut diffs {
                diffs.push(Arc::new(Diff { term: state.term, version: state.version, changes }));
            }
            whole = Some(state);
        }
        Ok(whole.map(|state| Update { state: Arc::new(state), diffs }))
    }
}

fn begin(before: &ClusterState, first: &Part) -> Result<ClusterState> {
    let Position { cluster, term, version } = first.position;
    if first.is_snapshot {
        return Ok(ClusterState::blank_at(cluster, term, version));
    }
    if version != before.version.next() {
        let reason = format!("the master sent version [{version}] after [{}]", before.version);
        return Err(Error::new(ErrorKind::IllegalState, reason));
    }
    let mut state = before.clone();
    (state.term, state.version) = (term, version);
    Ok(state)
}
