//! Notices that a node is to restart or be drained, and whether it is safe to stop it yet.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::{Change, Error, ErrorKind, NodeId, Result, ShardId, Shutdown, ShutdownKind};
use shoal_rpc::allocation::ShutdownRequest;

use crate::allocator::{Choice, Pause};
use crate::draft::Knowledge;
use crate::edit::ShardEdit;
use crate::recycle_bin;
use crate::reroute::node_named;
use crate::shards::purged;

pub(crate) fn plan(known: &Knowledge, request: ShutdownRequest) -> Result<Vec<Change>> {
    let (node, node_name) = resolve(known, &request.node)?;
    let old = known.state.shutdown(node);
    let Some((kind, reason)) = request.notice else {
        let unknown = || Error::new(ErrorKind::ResourceNotFound, format!("node [{node_name}] is not shutting down"));
        let is_gone = old.ok_or_else(unknown)?.kind == ShutdownKind::Drain && known.state.node(node).is_none();
        let forgotten = if is_gone { forget(known, node)? } else { Vec::new() };
        return Ok(forgotten.into_iter().chain([Change::RemoveShutdown(node)]).collect());
    };
    let is_repeated = old.is_some_and(|old| old.kind == kind && old.reason == reason);
    let notice = Shutdown { kind, node_name, reason, started_millis: known.now_millis };
    Ok(Vec::from_iter((!is_repeated).then(|| Change::PutShutdown(node, Arc::new(notice)))))
}

/// A node that is gone for good would otherwise be remembered by each shard and tombstone that it had a part in.
fn forget(known: &Knowledge, node: NodeId) -> Result<Vec<Change>> {
    let shards = known.allocator.loads.left_on(node).filter_map(move |shard| {
        let mut edit = ShardEdit::new(known, shard).filter(|edit| !edit.depends_on(node))?;
        edit.routing.leftovers.retain(|leftover| leftover.node != node);
        edit.finish()
    });
    let tombstones = known.state.tombstones().filter_map(|index| purged(&known.state, node, index));
    Ok(shards.chain(tombstones).chain(recycle_bin::forget_holder(&known.state, node)?).collect())
}

/// A node that is away is known by its notice, or by its id if it may still have files.
fn resolve(known: &Knowledge, name: &str) -> Result<(NodeId, String)> {
    let present = node_named(&known.state, name).map(|node| (node.id, node.name.clone()));
    present.or_else(|unresolved| {
        let id = name.parse::<NodeId>().ok();
        let noticed = known.state.shutdowns().find(|(node, notice)| Some(*node) == id || notice.node_name == name);
        let mut tombstones = known.state.tombstones().filter_map(|index| known.state.tombstone(index));
        let holder = id.filter(|id| {
            known.allocator.loads.left_on(*id).next().is_some()
                || tombstones.any(|nodes| nodes.contains(id))
                || known.state.recycle_bin().any(|recycled| recycled.holders.contains(id))
        });
        (noticed.map(|(node, notice)| (node, notice.node_name.clone())))
            .or(holder.map(|id| (id, name.to_owned())))
            .ok_or_else(|| Error::new(ErrorKind::ResourceNotFound, unresolved.reason()))
    })
}

pub(crate) fn statuses(known: &Knowledge, names: &[String]) -> Value {
    let is_wanted = |node: NodeId, notice: &Shutdown| {
        names.is_empty() || names.contains(&notice.node_name) || names.contains(&node.to_string())
    };
    let wanted = known.state.shutdowns().filter(|(node, notice)| is_wanted(*node, notice));
    json!({"nodes": wanted.map(|(node, notice)| status(known, node, notice)).collect::<Vec<_>>()})
}

fn status(known: &Knowledge, node: NodeId, notice: &Shutdown) -> Value {
    let loads = &known.allocator.loads;
    let edit = |shard: ShardId| ShardEdit::new(known, shard);
    let (mut remaining, mut sole_copies, mut stuck) = (0, 0, None);
    let mut count = |shard: &ShardEdit, why_stuck: &dyn Fn() -> Option<String>| {
        remaining += 1;
        if stuck.is_none() {
            stuck = why_stuck().map(|why| (shard.index.name.clone(), shard.id.number, why));
        }
    };
    match notice.kind {
        ShutdownKind::Drain => {
            loads.held_by(node).filter_map(edit).for_each(|shard| count(&shard, &|| why_not_moved(&shard, node)));
            for shard in loads.left_on(node).filter_map(edit).filter(|shard| shard.depends_on(node)) {
                count(&shard, &|| Some("it has no primary, and this node has an in-sync copy".to_owned()));
            }
        }
        ShutdownKind::Restart { moves_unreplicated, .. } => {
            let is_led_here = |shard: &ShardEdit| shard.routing.primary.is_some_and(|primary| primary.node == node);
            for shard in loads.held_by(node).filter_map(edit).filter(is_led_here) {
                match shard.wanted_copies().min(known.allocator.data_nodes) {
                    0 | 1 if moves_unreplicated && why_not_moved(&shard, node).is_none() => count(&shard, &|| None),
                    0 | 1 => sole_copies += 1,
                    _ => count(&shard, &|| why_not_handed_over(&shard)),
                }
            }
        }
        ShutdownKind::Restarted => {}
    }
    let mut body = json!({
        "node_id": node,
        "node_name": notice.node_name,
        "type": if notice.kind == ShutdownKind::Drain { "DRAIN" } else { "RESTART" },
        "reason": notice.reason,
        "started_in_millis": notice.started_millis,
        "status": match (remaining, &stuck) {
            (0, _) => "COMPLETE",
            (_, None) => "IN_PROGRESS",
            (_, Some(_)) => "STALLED",
        },
        "node_present": known.state.node(node).is_some(),
        "shards_remaining": remaining,
    });
    if notice.kind != ShutdownKind::Drain {
        body["restarted"] = (notice.kind == ShutdownKind::Restarted).into();
        body["shards_without_replica"] = sole_copies.into();
    }
    if let Some((index, number, why)) = stuck {
        body["explanation"] = format!("shard [{index}][{number}] is stuck: {why}").into();
    }
    body
}

fn is_recovering(shard: &ShardEdit) -> bool {
    shard.routing.assignments().any(|assignment| !assignment.is_started())
}

fn why_not_moved(shard: &ShardEdit, node: NodeId) -> Option<String> {
    if is_recovering(shard) { None } else { why_not_placed(shard, Some(node)) }
}

fn why_not_handed_over(shard: &ShardEdit) -> Option<String> {
    let tally = shard.routing.tally(shard.index.settings.number_of_replicas);
    if is_recovering(shard) {
        None
    } else if tally.unassigned == 0 {
        Some("all of its replicas are on nodes that are shutting down".to_owned())
    } else if tally.unassigned == tally.delayed {
        Some("its replica is on a node that has left, and whose return is awaited".to_owned())
    } else {
        why_not_placed(shard, None).map(|why| format!("it has no replica to take over, and {why}"))
    }
}

fn why_not_placed(shard: &ShardEdit, from: Option<NodeId>) -> Option<String> {
    const NODES_NAMED: usize = 3;
    let candidate = shard.candidate(from);
    if candidate.pause() == Some(Pause::GivenUp) {
        let details = shard.routing.shortage.as_ref().and_then(|shortage| shortage.details.as_deref());
        return Some(format!("it has failed too often, last with [{}]", details.unwrap_or_default()));
    }
    if candidate.choose() != Choice::Nowhere {
        return None;
    }
    let others = shard.known.state.nodes().filter(|node| node.roles.data && Some(node.id) != from);
    let refusals = others.filter_map(|node| Some(format!("; [{}]: {}", node.name, candidate.refusals(node).next()?)));
    Some(format!("no other node may take a copy{}", refusals.take(NODES_NAMED).collect::<String>()))
}
