//! Putting indices in the recycle bin, bringing them back, and purging them.

use std::collections::BTreeSet;
use std::sync::Arc;

use shoal_lifecycle::MANAGED;
use shoal_model::recycled::{RECYCLED, Recycled, Remains};
use shoal_model::restore::SEED;
use shoal_model::succession::{Succession, Tenure};
use shoal_model::{
    Change, ClusterState, Error, ErrorKind, Expected, IndexId, IndexMeta, Leftover, LeftoverState, NodeId, Result,
    ShardRouting,
};
use shoal_rpc::rebuilds::Undelete;

use crate::draft::Knowledge;
use crate::{aliases, indices, rebuilds};

/// With the watermarks off, a disk is short once less than this part of it is free.
const LEAST_FREE_PART: u64 = 50;
/// A report of a short disk purges at least this part of its size.
const PURGED_PART: u64 = 100;
/// However short the disk, requests that are under way get so long with an index that has retired.
const SHORTEST_RETIREMENT_MILLIS: i64 = 60_000;

/// What takes an index to the bin. There is none if the bin is off, if the index has yet to get the documents that it is
/// restored from, or if a disk that holds it is so full that the room is needed at once.
pub(crate) fn entry(known: &Knowledge, index: &IndexMeta) -> Result<Option<Vec<Change>>> {
    let (state, id) = (&known.state, index.id);
    let is_seeded = state.records(SEED, &format!("{id}/")).next().is_some();
    let routings = state.shards(id);
    let holders: BTreeSet<_> = routings.iter().flat_map(ShardRouting::holders).collect();
    let is_flooded = holders.iter().any(|node| shortage(known, *node) == Some(Shortage::Flooded));
    if state.settings().recycle_bin_retention.is_zero() || is_seeded || is_flooded {
        return Ok(None);
    }
    let local = index.shards().filter_map(|shard| known.allocator.loads.reported_size(shard)).map(|size| size.bytes);
    let remains = Remains {
        meta: IndexMeta {
            succession: Succession { heir: None, copier: None, leader: None, ..index.succession.clone() },
            ..index.clone()
        },
        shards: routings.iter().map(unassigned).collect(),
        managed: state.record(MANAGED, &id.to_string()).map(|record| record.value.clone()),
    };
    let recycled = Recycled {
        id,
        name: index.name.clone(),
        deleted_millis: known.now_millis,
        bytes: local.sum(),
        holders: holders.into_iter().collect(),
        remains: serde_json::to_string(&remains).map_err(|it| Error::new(ErrorKind::IllegalState, it.to_string()))?,
    };
    let record = RECYCLED.put(&id.to_string(), Expected::Anything, &recycled)?.plan(state)?;
    Ok(Some([Change::DeleteIndex(id), Change::ForgetTombstone(id)].into_iter().chain(record).collect()))
}

/// The shard as it would be after all its nodes had restarted.
fn unassigned(routing: &ShardRouting) -> ShardRouting {
    let leftover = |node: NodeId| {
        let (started, left) = (routing.assignment_on(node).and_then(|it| it.copy), routing.leftover_on(node));
        let is_damaged = started.is_none() && left.is_some_and(|left| left.state == LeftoverState::Damaged);
        let state = if is_damaged { LeftoverState::Damaged } else { LeftoverState::Kept };
        Leftover { node, copy: started.or(left.and_then(|left| left.copy)), state }
    };
    ShardRouting {
        term: routing.term,
        in_sync: routing.in_sync.clone(),
        leftovers: routing.holders().collect::<BTreeSet<_>>().into_iter().map(leftover).collect(),
        tiering: routing.tiering.clone(),
        ..ShardRouting::default()
    }
}

pub(crate) fn purge(state: &ClusterState, id: IndexId) -> Vec<Change> {
    let holders = state.recycled(id).map(|recycled| recycled.holders).filter(|holders| !holders.is_empty());
    let record = state.is_recycled(id).then(|| Change::DeleteRecord(RECYCLED.key(&id.to_string())));
    record.into_iter().chain(holders.map(|holders| Change::PutTombstone(id, holders))).collect()
}

pub(crate) fn undelete(known: &Knowledge, request: Undelete) -> Result<Vec<Change>> {
    let (state, Undelete { index: id, name, with_aliases, is_partial }) = (&known.state, request);
    let gone = || Error::new(ErrorKind::ResourceNotFound, format!("[{id}] is no longer in the recycle bin"));
    let remains = state.recycled(id).ok_or_else(gone)?.remains()?;
    shoal_model::validate_index_name(&name)?;
    if state.has_name(&name) {
        let reason = format!("the name [{name}] is taken; choose another with [name]");
        return Err(Error::new(ErrorKind::ResourceAlreadyExists, reason).with("index", &*name).with_status(409));
    }
    if let Some(shard) = remains.absent_shard(state).filter(|_| !is_partial) {
        let reason = format!("no node in the cluster has shard [{shard}]; wait for one to return, or set [partial]");
        return Err(Error::new(ErrorKind::UnavailableShards, reason));
    }
    let Remains { meta: mut index, shards, managed } = remains;
    indices::check_room(
        known,
        u64::from(index.keys.shards) * (1 + u64::from(indices::least_replicas(&index.settings))),
    )?;
    state.check_cold_tier(&index.settings)?;
    if index.settings.allocation.is_flooded {
        index.settings = Arc::new(index.settings.with_flood_block(false));
    }
    // It goes back to its data stream, or brings that back, only under its own name.
    let is_stream_free = index.stream().is_none_or(|stream| state.is_stream(stream) || !state.has_name(stream));
    if name != index.name || !is_stream_free {
        (index.lineage.backs, index.lineage.provided_name) = (None, None);
    }
    index.name = name;
    let aliases = std::mem::take(&mut index.aliases).into_iter().filter(|_| with_aliases);
    let aliases = aliases.map(|(name, alias)| (name.to_string(), alias)).collect();
    let routings = index.shards().zip(shards).map(|(shard, routing)| Change::PutShard(shard, routing));
    let mut changes = aliases::for_new_index(known, index, aliases).map_err(|cause| {
        let reason = "an alias of the index is in the way; restore it with [include_aliases=false]";
        Error::illegal_argument(reason).with_status(409).caused_by(cause)
    })?;
    changes.extend(routings.chain([Change::DeleteRecord(RECYCLED.key(&id.to_string()))]));
    if let Some(managed) = managed {
        changes.extend(MANAGED.put(&id.to_string(), Expected::Anything, &managed)?.plan(state)?);
    }
    Ok(changes)
}

/// So that no tombstone will wait for a node that is gone for good.
pub(crate) fn forget_holder(state: &ClusterState, node: NodeId) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for mut recycled in state.recycle_bin().filter(|recycled| recycled.holders.contains(&node)) {
        recycled.holders.retain(|holder| *holder != node);
        changes.extend(RECYCLED.put(&recycled.id.to_string(), Expected::Anything, &recycled)?.plan(state)?);
    }
    Ok(changes)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shortage {
    Low,
    Flooded,
}

fn shortage(known: &Knowledge, node: NodeId) -> Option<Shortage> {
    let load = known.allocator.loads.of(node);
    let disk = load.disk?;
    match known.state.settings().allocation.watermarks {
        Some(marks) if load.is_past(marks.flood_stage) => Some(Shortage::Flooded),
        Some(marks) => load.is_past(marks.low).then_some(Shortage::Low),
        None => (disk.free_bytes < disk.total_bytes / LEAST_FREE_PART).then_some(Shortage::Low),
    }
}

/// Purges the oldest of what a node with a short disk holds only in case: the bin, then retired indices, and at the
/// flood stage a rebuild, which could never end.
pub(crate) fn make_room(known: &Knowledge, node: NodeId) -> Vec<Change> {
    let state = &known.state;
    let Some((shortage, disk)) = shortage(known, node).zip(known.allocator.loads.of(node).disk) else {
        return Vec::new();
    };
    let (mut changes, mut freed) = (Vec::new(), 0);
    for recycled in known.deadlines.recycled().filter_map(|id| state.recycled(id)) {
        if freed >= disk.total_bytes / PURGED_PART && shortage == Shortage::Low {
            break;
        }
        if recycled.holders.contains(&node) {
            tracing::warn!("[{}] is purged from the recycle bin early, as a disk is short", recycled.name);
            freed += recycled.bytes / recycled.holders.len() as u64;
            changes.extend(purge(state, recycled.id));
        }
    }
    if !changes.is_empty() {
        return changes;
    }
    let retired = state.unlisted_indices().filter_map(|index| match index.succession.tenure {
        Tenure::Retired { since_millis, .. } => Some((since_millis, index.id)),
        _ => None,
    });
    let is_spare = |(since, id): &(i64, IndexId)| {
        known.now_millis - since >= SHORTEST_RETIREMENT_MILLIS && known.allocator.loads.count(*id, node) > 0
    };
    if let Some((_, id)) = retired.filter(is_spare).min() {
        return indices::destruction(state, id);
    }
    let rebuilt_here = |heir: &Arc<IndexMeta>| match heir.succession.tenure {
        Tenure::Building { of, .. } if known.allocator.loads.count(heir.id, node) > 0 => state.index(of),
        _ => None,
    };
    let index = state.unlisted_indices().find_map(rebuilt_here).filter(|_| shortage == Shortage::Flooded);
    let why = || Error::new(ErrorKind::DiskFull, "a disk has no room for the new shards");
    index.and_then(|index| rebuilds::abandon(known, index, why()).ok()).unwrap_or_default()
}
