//! Taking in what a node says of its disks and shards, and blocking writes while a disk is nearly full.

use std::sync::Arc;

use shoal_model::{Change, IndexId, IndexMeta, NodeId};
use shoal_rpc::master::{ShardUsage, Usage, VolumeUsage};

use super::loads::{Disk, Size};
use crate::draft::Knowledge;
use crate::edit::ShardEdit;

/// Returns the changes that the report calls for, which are seldom any.
pub(crate) fn take_report(known: &mut Knowledge, usage: &Usage) -> Vec<Change> {
    if known.state.node(usage.node).is_none() {
        return Vec::new();
    }
    usage.shards.iter().for_each(|shard| take_size(known, usage.node, shard));
    let has_more_room = take_volumes(known, usage.node, &usage.volumes);
    let retry = |shard| {
        let mut edit = ShardEdit::new(known, shard)?;
        edit.forget_failures();
        edit.finish()
    };
    let retried = known.allocator.given_up().take_while(|_| has_more_room).filter_map(retry);
    retried.chain(flood_blocks(known, usage.node)).collect()
}

/// The copies of a shard differ a little, so once its primary has spoken only that is heard.
fn take_size(known: &mut Knowledge, node: NodeId, usage: &ShardUsage) {
    let Some(routing) = known.state.shard(usage.shard) else { return };
    let allocator = &mut known.allocator;
    let size = Size { copies: 1, bytes: usage.bytes, writes_per_second: (usage.writes_per_second as u32).into() };
    let is_heard = match allocator.loads.reported_size(usage.shard) {
        Some(before) => before != size && routing.primary.is_some_and(|primary| primary.node == node),
        None => true,
    };
    if is_heard {
        allocator.loads.resize(usage.shard, routing, size);
        allocator.search.note_change();
    }
}

/// Returns whether the node has gained room, so that what did not fit before might now.
fn take_volumes(known: &mut Knowledge, node: NodeId, volumes: &[VolumeUsage]) -> bool {
    let (allocator, marks) = (&mut known.allocator, known.state.settings().allocation.watermarks);
    let sum = |of: fn(&VolumeUsage) -> u64| volumes.iter().map(of).fold(0, u64::saturating_add);
    let (total_bytes, free_bytes) = (sum(|volume| volume.total_bytes), sum(|volume| volume.free_bytes));
    let before = allocator.loads.of(node).clone();
    let least_free = before.disk.map_or(free_bytes, |disk| disk.least_free_bytes.min(free_bytes));
    let has_gained = free_bytes - least_free > total_bytes / 100;
    let disk = Disk {
        total_bytes,
        free_bytes,
        most_free_on_a_volume: volumes.iter().map(|volume| volume.free_bytes).max().unwrap_or(0),
        capacity: i128::from(free_bytes) + i128::from(before.stored_bytes),
        least_free_bytes: if has_gained { free_bytes } else { least_free },
    };
    allocator.loads.set_disk(node, Some(disk));
    let after = allocator.loads.of(node);
    let has_fallen = |mark| before.will_pass(mark, 0) && !after.will_pass(mark, 0);
    if has_gained || marks.is_some_and(|marks| has_fallen(marks.low) || has_fallen(marks.high)) {
        allocator.agenda.note_change();
        allocator.search.note_change();
    }
    if marks.is_some_and(|marks| !before.will_pass(marks.high, 0) && after.will_pass(marks.high, 0)) {
        allocator.agenda.sweep(node);
    }
    has_gained
}

/// Blocks the indices of a node that is past the flood stage, until all their nodes are below the high watermark.
fn flood_blocks(known: &Knowledge, node: NodeId) -> Vec<Change> {
    let (loads, marks) = (&known.allocator.loads, known.state.settings().allocation.watermarks);
    let set_block = |index: &Arc<IndexMeta>, is_on| {
        let settings = Arc::new(index.settings.with_flood_block(is_on));
        known.put_index(IndexMeta { settings, ..IndexMeta::clone(index) })
    };
    if marks.is_some_and(|marks| loads.of(node).is_past(marks.flood_stage)) {
        let indices = loads.indices_on(node).filter_map(|index| known.state.index(index));
        let writable = indices.filter(|index| !index.settings.blocks.read_only_allow_delete);
        return writable.filter_map(|index| set_block(index, true)).collect();
    }
    // A node that this master has not heard from may be the full one.
    let has_room =
        |node| marks.is_none_or(|marks| loads.of(node).disk.is_some() && !loads.of(node).is_past(marks.high));
    let is_clear = |index: &&IndexId| {
        let mut nodes = known.state.shards(**index).iter().flat_map(|shard| shard.assignments());
        loads.held_of_index(node, **index).next().is_some() && nodes.all(|assignment| has_room(assignment.node))
    };
    let flooded = known.allocator.flooded.iter().take_while(|_| has_room(node));
    flooded.filter(is_clear).filter_map(|index| set_block(known.state.index(*index)?, false)).collect()
}
