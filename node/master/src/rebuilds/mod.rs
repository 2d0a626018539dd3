//! Resharding and remapping. The master makes an heir and keeps it like its index, a coordinator fills it, and the master
//! then gives it the name.

mod begin;
mod followers;
mod steps;

use std::sync::Arc;

pub(crate) use begin::{begin, split_if_large};
pub(crate) use followers::{follow, promote};
use shoal_mapping::Mapping;
use shoal_model::succession::{Heir, Pause, REBUILDING, REBUILT, Rebuild, Tenure};
use shoal_model::{Change, ClusterState, Error, ErrorKind, Expected, IndexId, IndexMeta, RecordKind, Result};
pub(crate) use steps::advance;

use crate::draft::Knowledge;
use crate::indices;

/// What must change with an index: its heir takes its settings and new fields, and its retired selves their time.
pub(crate) fn follow_up(known: &Knowledge, index: &IndexMeta) -> Vec<Change> {
    let heir = index.succession.heir.and_then(|heir| known.state.index(heir.id));
    // A document that needs a field which the heir could not take is then named as not fitting.
    let heir = heir.and_then(|heir| like(known, index, heir).ok());
    let handovers = index.succession.handovers.iter().filter(|_| index.is_listed());
    let retired = handovers.filter_map(|handover| {
        let mut old = IndexMeta::clone(known.state.index(handover.from)?);
        if let Tenure::Retired { since_millis, until_millis, .. } = &mut old.succession.tenure {
            *until_millis = retired_until(index, *since_millis);
        }
        Some(old)
    });
    heir.into_iter().chain(retired).filter_map(|changed| known.put_index(changed)).collect()
}

fn retired_until(index: &IndexMeta, since_millis: i64) -> i64 {
    since_millis.saturating_add(index.settings.keep_previous.as_millis().try_into().unwrap_or(i64::MAX))
}

/// `known` has the index as it was before its change.
fn like(known: &Knowledge, index: &IndexMeta, heir: &IndexMeta) -> Result<IndexMeta> {
    let settings = index.settings.as_rebuilt_in(&heir.settings)?.with_flood_block(heir.settings.allocation.is_flooded);
    let mut heir = IndexMeta { settings: Arc::new(settings), ..heir.clone() };
    if known.state.index(index.id).is_some_and(|before| before.mapping_version != index.mapping_version) {
        heir.mapping_version += 1;
        heir.mapping = match heir.succession.tenure {
            Tenure::Building { is_remapped: true, .. } => {
                let fields = Mapping::from_stored(&index.mapping, &index.settings)?.to_json();
                let own = Mapping::from_stored(&heir.mapping, &heir.settings)?;
                own.add_dynamic(&fields, &heir.settings).map_or(heir.mapping, |both| both.to_stored().into())
            }
            _ => index.mapping.clone(),
        };
    }
    Ok(heir)
}

pub(crate) fn with_pause(known: &Knowledge, index: &IndexMeta, pause: Option<Pause>) -> Option<Change> {
    let mut index = index.clone();
    index.succession.heir = index.succession.heir.map(|heir| Heir { pause, ..heir });
    known.put_index(index)
}

/// Refuses what cannot be done to an index while it is being rebuilt.
pub(crate) fn check_at_rest(index: &IndexMeta, doing: &str) -> Result<()> {
    if index.succession.heir.is_none() {
        return Ok(());
    }
    let reason = format!("cannot {doing} [{0}] while it is being rebuilt; see GET /{0}/_rebuild", index.name);
    Err(Error::new(ErrorKind::IllegalState, reason).with_status(409))
}

pub(crate) fn is_being_remapped(state: &ClusterState, index: &IndexMeta) -> bool {
    let heir = index.succession.heir.and_then(|heir| state.index(heir.id));
    heir.is_some_and(|heir| matches!(heir.succession.tenure, Tenure::Building { is_remapped: true, .. }))
}

/// Deletes what an index that is being deleted has in the way of heirs, retired selves and records.
pub(crate) fn forget(state: &ClusterState, index: &IndexMeta) -> Vec<Change> {
    let earlier = index.succession.handovers.iter().map(|handover| handover.from);
    let others =
        earlier.chain(index.succession.heir.map(|heir| heir.id)).flat_map(|id| indices::destruction(state, id));
    others.chain([REBUILDING, REBUILT].into_iter().filter_map(|kind| erase(state, kind, index.id))).collect()
}

/// Leaves the index as it was, and records why.
pub(crate) fn abandon(known: &Knowledge, index: &IndexMeta, why: Error) -> Result<Vec<Change>> {
    let (state, mut index) = (&known.state, index.clone());
    let Some((heir, rebuild)) = index.succession.heir.take().zip(state.rebuild(REBUILDING, index.id)) else {
        return Ok(Vec::new());
    };
    let ended = Rebuild { places: Vec::new(), ended_millis: Some(known.now_millis), error: Some(why), ..rebuild };
    let records = erase(state, REBUILDING, index.id).into_iter().chain(write(state, REBUILT, index.id, &ended)?);
    Ok(records.chain(known.put_index(index)).chain(indices::destruction(state, heir.id)).collect())
}

fn write(state: &ClusterState, kind: RecordKind, index: IndexId, rebuild: &Rebuild) -> Result<Option<Change>> {
    kind.put(&index.to_string(), Expected::Anything, rebuild)?.plan(state)
}

fn erase(state: &ClusterState, kind: RecordKind, index: IndexId) -> Option<Change> {
    let name = index.to_string();
    state.record(kind, &name).map(|_| Change::DeleteRecord(kind.key(&name)))
}
