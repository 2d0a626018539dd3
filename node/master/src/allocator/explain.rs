//! Why a copy is where it is, or is nowhere, in the form of `_cluster/allocation/explain`.

use serde_json::{Map, Value, json};
use shoal_model::{Assignment, Error, ErrorKind, LeftoverState, Node, NodeId, Result};
use shoal_rpc::allocation::{CopyName, NodeReport};

use super::agenda::Gate;
use super::balance;
use super::choice::{Choice, Pause};
use super::rules::{Candidate, DECIDERS, Refusal};
use crate::draft::Knowledge;
use crate::edit::ShardEdit;
use crate::reroute::node_named;

pub(crate) fn node_reports(known: &Knowledge) -> Vec<NodeReport> {
    let report = |node: NodeId| {
        let loads = &known.allocator.loads;
        let (load, shards) = (loads.of(node), loads.assignments_on(node) as u64);
        let disk = load.disk.map(|disk| (disk.total_bytes, disk.free_bytes));
        NodeReport { node, shards, shard_bytes: load.stored_bytes, disk }
    };
    data_nodes(known).map(|node| report(node.id)).collect()
}

fn data_nodes(known: &Knowledge) -> impl Iterator<Item = &Node> {
    known.state.nodes().map(|node| &**node).filter(|node| node.roles.data)
}

pub(crate) fn explain(known: &Knowledge, copy: Option<CopyName>, lists_yes: bool, lists_disks: bool) -> Result<Value> {
    let name = copy.map_or_else(|| first_unassigned(known), Ok)?;
    let index = known.index(&name.index)?;
    let missing = || Error::new(ErrorKind::ShardNotFound, "no such shard").in_shard(index, name.shard);
    let shard = ShardEdit::new(known, index.shard(name.shard)).ok_or_else(missing)?;
    let assignment = find(&shard, &name)?;
    let candidate = Candidate { is_primary: name.is_primary, ..shard.candidate(assignment.map(|it| it.node)) };
    let mut report = Report { shard: &shard, candidate, lists_yes, body: Map::new() };
    report.add(json!({"index": name.index, "shard": name.shard, "primary": name.is_primary}));
    match assignment {
        Some(assignment) => report.assigned(assignment),
        None => report.unassigned(),
    }
    if lists_disks {
        let disks = node_reports(known).into_iter().filter_map(|NodeReport { node, disk, .. }| {
            let ((total, free), name) = (disk?, &known.state.node(node)?.name);
            let used = total.saturating_sub(free);
            Some((
                node.to_string(),
                json!({"node_name": name, "total_bytes": total, "used_bytes": used, "free_bytes": free}),
            ))
        });
        let shard_size = known.allocator.loads.size(shard.id).bytes;
        report.add(json!({"cluster_info": {"nodes": disks.collect::<Map<_, _>>(), "shard_size_in_bytes": shard_size}}));
    }
    Ok(report.body.into())
}

fn first_unassigned(known: &Knowledge) -> Result<CopyName> {
    let state = &known.state;
    let lacking = || state.indices_with_prefix("").filter(|index| state.index_tally(index.id).unassigned > 0);
    let index = lacking().find(|index| state.index_tally(index.id).lost_primaries > 0).or_else(|| lacking().next());
    let name = index.and_then(|index| {
        let shards = (0..).zip(state.shards(index.id));
        let lacking = shards.filter(|(_, routing)| routing.tally(index.settings.number_of_replicas).unassigned > 0);
        let (shard, routing) = lacking.min_by_key(|(_, routing)| routing.primary.is_some())?;
        Some(CopyName { index: index.name.to_string(), shard, is_primary: routing.primary.is_none(), node: None })
    });
    name.ok_or_else(|| Error::illegal_argument("unable to find any unassigned shards to explain; name a shard"))
}

/// Of several replicas, one that is unassigned is the most interesting.
fn find(shard: &ShardEdit, name: &CopyName) -> Result<Option<Assignment>> {
    let routing = &shard.routing;
    let mut copies = if name.is_primary { routing.primary.as_slice() } else { &routing.replicas }.iter().copied();
    let what =
        format!("{} of shard [{}][{}]", if name.is_primary { "primary" } else { "replica" }, name.index, name.shard);
    if let Some(wanted) = &name.node {
        let node = node_named(&shard.known.state, wanted)?.id;
        let missing = || Error::illegal_argument(format!("unable to find a {what} assigned to node [{wanted}]"));
        return copies.find(|copy| copy.node == node).map(Some).ok_or_else(missing);
    }
    let placed: Vec<Assignment> = copies.filter(|copy| copy.replaces.is_none()).collect();
    match if name.is_primary { 1 } else { shard.wanted_copies() - 1 } {
        0 => Err(Error::illegal_argument(format!("unable to find any {what} to explain: the index has none"))),
        wanted if placed.len() < wanted => Ok(None),
        _ => Ok(placed.into_iter().max_by_key(Assignment::is_started)),
    }
}

struct Report<'a> {
    shard: &'a ShardEdit<'a>,
    candidate: Candidate<'a>,
    lists_yes: bool,
    body: Map<String, Value>,
}

impl Report<'_> {
    fn add(&mut self, members: Value) {
        if let Value::Object(members) = members {
            self.body.extend(members);
        }
    }

    fn unassigned(&mut self) {
        let (shard, candidate) = (self.shard, self.candidate);
        let (routing, tally) = (&shard.routing, shard.routing.tally(shard.index.settings.number_of_replicas));
        let needs_copy = candidate.is_primary && !routing.in_sync.is_empty();
        let choice = match needs_copy {
            true => candidate.node_to_open().map_or(Choice::Nowhere, Choice::Go),
            false => candidate.home().map_or_else(|| candidate.choose(), |home| candidate.go_to(home)),
        };
        let awaited_until = routing.leftovers.iter().filter_map(|leftover| shard.awaited_until(leftover)).min();
        let is_delayed = !candidate.is_primary && tally.delayed == tally.unassigned && candidate.home().is_none();
        let (verdict, why) = match (choice, candidate.pause()) {
            (Choice::Nowhere, _) if needs_copy => ("no_valid_shard_copy", self.why_no_copy()),
            _ if self.veto().is_some() => ("no", NO_NODE),
            (Choice::Nowhere, _) => ("no", NO_NODE),
            _ if is_delayed => {
                ("allocation_delayed", "the cluster is waiting for the node that held this copy to return")
            }
            (_, Some(_)) => ("throttled", "the last attempt failed, and the next is made after a pause"),
            (Choice::Throttled(_), None) => ("throttled", "allocation temporarily throttled"),
            (Choice::Go(_), None) => ("yes", "can allocate the shard"),
        };
        let mut info = routing.unassigned_info(shard.index);
        info["last_allocation_status"] = verdict.into();
        self.add(json!({"current_state": "unassigned", "unassigned_info": info}));
        self.add(json!({"can_allocate": verdict, "allocate_explanation": why}));
        if let Some(until) = awaited_until.filter(|_| is_delayed) {
            let delay = shard.index.settings.allocation.node_left_delay.as_millis() as u64;
            let remaining = (until - shard.known.now_millis).max(0);
            self.add(json!({"configured_delay_in_millis": delay, "remaining_delay_in_millis": remaining}));
        }
        if let (Choice::Go(node), "yes") = (choice, verdict) {
            self.add(json!({"target_node": self.describe(node)}));
        }
        self.add(self.nodes(needs_copy, "yes"));
    }

    fn why_no_copy(&self) -> &'static str {
        let is_here = |node| self.shard.known.state.node(node).is_some();
        match self.shard.routing.leftovers.iter().any(|it| it.copy.is_some() && is_here(it.node)) {
            true => "cannot allocate because all found copies of the shard are either stale or corrupt",
            false => "cannot allocate because no node in the cluster has a copy of this shard, which once existed",
        }
    }

    /// What keeps the copy off every node.
    fn veto(&self) -> Option<Value> {
        let routing = &self.shard.routing;
        if self.candidate.pause() == Some(Pause::GivenUp) {
            let why = "the shard has failed as often as [index.allocation.max_retries] allows; \
                       call [/_cluster/reroute?retry_failed=true] to try again";
            return Some(decision("max_retry", "NO", why));
        }
        (!self.candidate.is_primary && routing.active_primary().is_none())
            .then(|| decision("replica_after_primary_active", "NO", "the primary of this replica is not yet active"))
    }

    fn assigned(&mut self, assignment: Assignment) {
        let (routing, candidate) = (&self.shard.routing, self.candidate);
        let is_moving = routing.moving_from(assignment.node).is_some();
        let state = match (assignment.is_started(), is_moving) {
            (false, _) => "initializing",
            (true, true) => "relocating",
            (true, false) => "started",
        };
        self.add(json!({"current_state": state, "current_node": self.describe(assignment.node)}));
        if state != "started" {
            return self.add(json!({"explanation": format!("the copy is {state}; wait until that has completed")}));
        }
        let node = self.shard.known.state.node(assignment.node);
        let objections: Vec<Value> = node.into_iter().flat_map(|node| candidate.refusals(node)).map(refused).collect();
        self.add(json!({"can_remain_on_current_node": if objections.is_empty() { "yes" } else { "no" }}));
        if objections.is_empty() {
            return self.balance(assignment.node);
        }
        let (verdict, why) = match candidate.choose() {
            _ if self.veto().is_some() => ("no", NO_OTHER_NODE),
            Choice::Nowhere => ("no", NO_OTHER_NODE),
            Choice::Throttled(_) => ("throttled", "the copy must move, and waits for other recoveries to end"),
            Choice::Go(_) => ("yes", "the copy must move, and another node can take it"),
        };
        self.add(
            json!({"can_remain_decisions": objections, "can_move_to_other_node": verdict, "move_explanation": why}),
        );
        self.add(self.nodes(false, "yes"));
    }

    fn balance(&mut self, from: NodeId) {
        let (known, candidate) = (self.shard.known, self.candidate);
        let disabled = ("enable", "rebalancing this copy is turned off by [routing.rebalance.enable]");
        let hindrance = (!candidate.is_rebalancing_enabled()).then_some(disabled).or_else(|| balance::hindrance(known));
        let mut others = data_nodes(known).filter(|node| node.id != from);
        let has_better = others.any(|node| candidate.would_improve(node.id) && candidate.may_be_on(node.id));
        self.add(json!({"can_rebalance_cluster": if hindrance.is_some() { "no" } else { "yes" }}));
        if let Some((decider, why)) = hindrance {
            self.add(json!({"can_rebalance_cluster_decisions": [decision(decider, "NO", why)]}));
        }
        let (verdict, why) = match (hindrance, has_better) {
            (Some(_), _) => ("no", "rebalancing is not allowed"),
            (None, true) => ("yes", "moving this copy, or one like it, would improve the balance"),
            (None, false) => ("no", "no other node can both take this copy and improve the balance"),
        };
        self.add(json!({"can_rebalance_to_other_node": verdict, "rebalance_explanation": why}));
        self.add(self.nodes(false, "worse_balance"));
    }

    fn describe(&self, node: NodeId) -> Value {
        let node = self.shard.known.state.node(node);
        node.map_or(Value::Null, |node| {
            json!({"id": node.id, "name": node.name, "transport_address": node.transport_address(), "attributes": node.attributes})
        })
    }

    /// What each other data node says, the best placed first. `otherwise` is the verdict on one that may take the copy
    /// and would not improve the balance by it.
    fn nodes(&self, needs_copy: bool, otherwise: &str) -> Value {
        let (known, candidate, loads) = (self.shard.known, self.candidate, &self.shard.known.allocator.loads);
        let mut nodes: Vec<&Node> = data_nodes(known).filter(|node| Some(node.id) != candidate.from).collect();
        nodes.sort_by_key(|node| (loads.count(candidate.index.id, node.id), loads.weight_of(node.id)));
        let entry = |(node, rank): (&Node, u32)| {
            let refusals: Vec<Refusal> = candidate.refusals(node).filter(|_| !needs_copy).collect();
            let gate = candidate.closed_gate(node.id);
            let verdict = match gate {
                _ if !refusals.is_empty() || self.veto().is_some() => "no",
                _ if needs_copy && !candidate.is_in_sync_on(node.id) => "no",
                Some(_) => "throttled",
                None if candidate.would_improve(node.id) => "yes",
                None => otherwise,
            };
            let passed = DECIDERS.iter().filter(|it| self.lists_yes && refusals.iter().all(|no| no.decider() != **it));
            let deciders: Vec<Value> = (self.veto().into_iter().chain(refusals.iter().copied().map(refused)))
                .chain(gate.map(throttled))
                .chain(passed.map(|decider| decision(decider, "YES", "this rule allows the copy on the node")))
                .collect();
            let mut entry = json!({
                "node_id": node.id,
                "node_name": node.name,
                "transport_address": node.transport_address(),
                "node_attributes": node.attributes,
                "node_decision": verdict,
                "weight_ranking": rank,
            });
            if needs_copy {
                entry["store"] = self.store(node.id);
            }
            if !deciders.is_empty() {
                entry["deciders"] = deciders.into();
            }
            entry
        };
        let entries: Vec<Value> = nodes.into_iter().zip(1..).map(entry).collect();
        if entries.is_empty() { Value::Null } else { json!({"node_allocation_decisions": entries}) }
    }

    fn store(&self, node: NodeId) -> Value {
        let routing = &self.shard.routing;
        let Some((copy, state)) = routing.leftover_on(node).and_then(|it| Some((it.copy?, it.state))) else {
            return json!({"found": false});
        };
        let mut store = json!({"in_sync": routing.in_sync.contains(&copy), "allocation_id": copy});
        if state == LeftoverState::Damaged {
            store["store_exception"] = Error::corrupt("the copy is damaged").to_json();
        }
        store
    }
}

const NO_NODE: &str = "cannot allocate because allocation is not permitted to any of the nodes";
const NO_OTHER_NODE: &str = "the copy may not remain on its node, and no other node may take it";

fn decision(decider: &str, decision: &str, explanation: &str) -> Value {
    json!({"decider": decider, "decision": decision, "explanation": explanation})
}

fn refused(refusal: Refusal) -> Value {
    decision(refusal.decider(), "NO", &refusal.to_string())
}

fn throttled(gate: Gate) -> Value {
    let setting = match gate {
        Gate::Cluster => "cluster_concurrent_recoveries",
        Gate::Outgoing(_) => "node_concurrent_outgoing_recoveries",
        Gate::Incoming(_) => "node_concurrent_incoming_recoveries",
        Gate::Quick(_) => "node_initial_replicas_recoveries",
    };
    decision("throttling", "THROTTLE", &format!("the limit [cluster.routing.allocation.{setting}] is reached"))
}
