//! Commands that overrule the allocator.

use serde_json::{Value, json};
use shoal_model::{Cause, Change, ClusterState, Error, LeftoverState, Node, NodeId, Result, ShardId};
use shoal_rpc::allocation::{Action, Command, Rehearsal, Reroute};

use crate::allocator::{Refusal, round};
use crate::draft::{Draft, Knowledge};
use crate::edit::ShardEdit;

pub(crate) fn plan(known: &Knowledge, reroute: &Reroute) -> Result<Vec<Change>> {
    Ok(carry_out(known, reroute)?.0.into_changes())
}

pub(crate) fn rehearse(known: &Knowledge, reroute: &Reroute) -> Result<Rehearsal> {
    let (mut draft, decisions) = carry_out(known, reroute)?;
    round::run(&mut draft, false);
    Ok(Rehearsal { decisions, changes: draft.into_changes() })
}

/// Each command sees those before it.
fn carry_out(known: &Knowledge, reroute: &Reroute) -> Result<(Draft, Vec<Value>)> {
    let (mut draft, mut decisions) = (Draft::new(known.clone()), Vec::new());
    if reroute.retry_failed {
        draft.extend(known.allocator.given_up().chain(known.allocator.damaged()).filter_map(|it| retry(known, it)));
    }
    for command in &reroute.commands {
        let (name, shard) = (command.action.name(), draft.known.index(&command.index)?.shard(command.shard));
        let outcome = match ShardEdit::new(&draft.known, shard) {
            Some(mut edit) => obey(&mut edit, command)?.map(|()| edit.finish()),
            None => Err("the index has no such shard".to_owned()),
        };
        let verdict = |decision, explanation: &str| json!([{"decider": format!("{name}_allocation_command"), "decision": decision, "explanation": explanation}]);
        match outcome {
            Ok(change) => {
                decisions.push(verdict("YES", "no rule forbids this"));
                draft.extend(change);
            }
            Err(why) if reroute.skips_refused => decisions.push(verdict("NO", &why)),
            Err(why) => {
                let Command { index, shard, .. } = command;
                return Err(Error::illegal_argument(format!("[{name}] of shard [{index}][{shard}] is refused: {why}")));
            }
        }
    }
    Ok((draft, decisions))
}

fn retry(known: &Knowledge, shard: ShardId) -> Option<Change> {
    let mut edit = ShardEdit::new(known, shard)?;
    edit.forget_failures();
    let damaged = edit.routing.leftovers.iter_mut().filter(|leftover| leftover.state == LeftoverState::Damaged);
    damaged.for_each(|leftover| leftover.state = LeftoverState::Kept);
    edit.finish()
}

pub(crate) fn node_named<'a>(state: &'a ClusterState, name: &str) -> Result<&'a Node> {
    if let Some(node) = name.parse().ok().and_then(|id| state.node(id)) {
        return Ok(node);
    }
    let mut matching = state.nodes().filter(|node| node.name == name);
    let why = match (matching.next(), matching.next()) {
        (Some(node), None) => return Ok(node),
        (Some(_), Some(_)) => "several nodes have that name",
        (None, _) => "no matching nodes",
    };
    Err(Error::illegal_argument(format!("failed to resolve [{name}], {why}")))
}

/// A command that is well formed may still be refused, for this reason.
type Outcome = Result<(), String>;

fn obey(edit: &mut ShardEdit, command: &Command) -> Result<Outcome> {
    let state = &edit.known.state;
    let node = node_named(state, &command.node)?;
    Ok(match &command.action {
        Action::MoveTo(target) => move_copy(edit, node, node_named(state, target)?),
        Action::Cancel { allow_primary } => cancel(edit, node, *allow_primary),
        Action::AllocateReplica => allocate_replica(edit, node),
        Action::AllocateStalePrimary { accept_data_loss } => force_primary(edit, node, *accept_data_loss, false),
        Action::AllocateEmptyPrimary { accept_data_loss } => force_primary(edit, node, *accept_data_loss, true),
    })
}

fn require(condition: bool, why: impl Into<String>) -> Outcome {
    if condition { Ok(()) } else { Err(why.into()) }
}

/// The `enable` settings and the limits on recoveries hold back only the allocator.
fn check_target(edit: &ShardEdit, from: Option<NodeId>, target: &Node) -> Outcome {
    require(target.roles.data, format!("node [{}] is not a data node", target.name))?;
    require(edit.can_assign(), "a request may place only one copy of a shard")?;
    let refusals = edit.candidate(from).refusals(target).filter(|it| !matches!(it, Refusal::Disabled { .. }));
    let refusals: Vec<String> = refusals.map(|refusal| format!("[NO({refusal})]")).collect();
    require(refusals.is_empty(), format!("it is not allowed on node [{}]: {}", target.name, refusals.concat()))
}

fn move_copy(edit: &mut ShardEdit, from: &Node, to: &Node) -> Outcome {
    let source = edit.routing.assignment_on(from.id).ok_or_else(|| format!("it is not on node [{}]", from.name))?;
    require(source.is_started(), "the copy has not started")?;
    require(edit.routing.moving_from(from.id).is_none(), "the copy is being moved already")?;
    require(from.id != to.id, "the copy is on that node already")?;
    check_target(edit, Some(from.id), to)?;
    edit.assign_replica(to.id, Some(from.id), false);
    Ok(())
}

fn cancel(edit: &mut ShardEdit, node: &Node, allow_primary: bool) -> Outcome {
    let found = edit.routing.assignment_on(node.id).copied();
    require(found.is_some(), format!("it is not on node [{}]", node.name))?;
    require(allow_primary || found != edit.routing.primary, "it is the primary, and [allow_primary] is not true")?;
    edit.end(node.id, LeftoverState::Kept);
    edit.note_shortage(Cause::Cancelled, Some("its allocation was cancelled"));
    Ok(())
}

fn allocate_replica(edit: &mut ShardEdit, node: &Node) -> Outcome {
    require(edit.routing.active_primary().is_some(), "its primary has not started")?;
    let missing = edit.routing.tally(edit.index.settings.number_of_replicas).unassigned;
    require(missing > 0, "all of its copies are assigned already; use the [move] command instead")?;
    check_target(edit, None, node)?;
    edit.assign_replica(node.id, None, false);
    Ok(())
}

fn force_primary(edit: &mut ShardEdit, node: &Node, accept_data_loss: bool, is_empty: bool) -> Outcome {
    require(node.roles.data, format!("node [{}] is not a data node", node.name))?;
    require(edit.routing.primary.is_none(), "its primary is already assigned")?;
    let is_new = edit.routing.in_sync.is_empty();
    require(
        accept_data_loss || is_empty && is_new,
        "this can result in data loss. Please confirm by setting the accept_data_loss parameter to true",
    )?;
    if is_empty {
        edit.routing.in_sync.clear();
        edit.note_shortage(Cause::ForcedEmptyPrimary, None);
    } else {
        let has_files = edit.routing.leftover_on(node.id).is_some() && !is_new;
        require(has_files, format!("no data for it was found on node [{}]", node.name))?;
        edit.routing.accepts_stale = true;
    }
    edit.assign_primary(node.id);
    Ok(())
}
