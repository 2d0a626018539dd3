//! What the master must do at a set time: end a pause, delete a retired index, or purge one from the recycle bin.

use imbl::OrdSet;
use shoal_model::recycled::RECYCLED;
use shoal_model::succession::Tenure;
use shoal_model::{Change, ClusterState, IndexId, IndexMeta, Record, RecordKey};

use crate::draft::Draft;
use crate::{indices, rebuilds, recycle_bin};

/// The rest are left to the next batch.
const MOST_AT_ONCE: usize = 256;

/// Follows each change, like the allocator.
#[derive(Clone, Default)]
pub(crate) struct Deadlines {
    indices: OrdSet<(i64, IndexId)>,
    /// By when each was deleted.
    recycled: OrdSet<(i64, IndexId)>,
}

fn deadline_of(index: &IndexMeta) -> Option<(i64, IndexId)> {
    match index.succession.tenure {
        Tenure::Retired { until_millis, .. } => Some((until_millis, index.id)),
        _ => index.pause().map(|pause| (pause.until_millis, index.id)),
    }
}

fn deletion_of(key: &RecordKey, record: &Record) -> Option<(i64, IndexId)> {
    (key.kind() == RECYCLED.0).then(|| record.value["deleted_millis"].as_i64().zip(key.name().parse().ok()))?
}

impl Deadlines {
    pub fn new(state: &ClusterState) -> Self {
        let recycled = state.records(RECYCLED, "").filter_map(|(name, it)| deletion_of(&RECYCLED.key(name), it));
        Self { indices: state.all_indices().filter_map(|it| deadline_of(it)).collect(), recycled: recycled.collect() }
    }

    pub fn follow(&mut self, before: &ClusterState, change: &Change) {
        let of_index = |id| before.index(id).and_then(|index| deadline_of(index));
        let of_record = |key| before.record_at(key).and_then(|record| deletion_of(key, record));
        let (set, old, new) = match change {
            Change::PutIndex(index) => (&mut self.indices, of_index(index.id), deadline_of(index)),
            Change::DeleteIndex(id) => (&mut self.indices, of_index(*id), None),
            Change::PutRecord(key, record) => (&mut self.recycled, of_record(key), deletion_of(key, record)),
            Change::DeleteRecord(key) => (&mut self.recycled, of_record(key), None),
            _ => return,
        };
        old.iter().for_each(|old| _ = set.remove(old));
        set.extend(new);
    }

    /// The recycle bin, oldest first.
    pub fn recycled(&self) -> impl Iterator<Item = IndexId> {
        self.recycled.iter().map(|(_, id)| *id)
    }

    pub fn next(&self, state: &ClusterState) -> Option<(i64, IndexId)> {
        let retention = i64::try_from(state.settings().recycle_bin_retention.as_millis()).unwrap_or(i64::MAX);
        let expiry = self.recycled.get_min().map(|(deleted, id)| (deleted.saturating_add(retention), *id));
        self.indices.get_min().copied().into_iter().chain(expiry).min()
    }
}

pub(crate) fn run(draft: &mut Draft) {
    for _ in 0..MOST_AT_ONCE {
        let known = &draft.known;
        let Some((_, id)) = known.deadlines.next(&known.state).filter(|(due, _)| *due <= known.now_millis) else {
            return;
        };
        draft.extend(match known.state.index(id) {
            Some(index) if index.is_retired() => indices::destruction(&known.state, id),
            Some(index) => Vec::from_iter(rebuilds::with_pause(known, index, None)),
            None => recycle_bin::purge(&known.state, id),
        });
    }
}
