//! Terms, in-sync sets and failures.

use shoal_model::{ClusterSettingsUpdate, PrimaryTerm, ShutdownKind};
use shoal_rpc::allocation::{Action, Command, CopyName, Question, Reroute};
use shoal_rpc::master::{DropCopy, Dropped};

use super::world::World;
use super::*;

/// One shard, with its primary on node 1 and its replica on node 2.
fn pair(nodes: &[u8]) -> (World, ShardId) {
    let mut world = World::new(nodes);
    world.create("a", 1, 1);
    world.settle();
    assert_eq!(places(&world), [1, 2]);
    let shard = world.first_shard("a").0;
    (world, shard)
}

fn places(world: &World) -> Vec<u8> {
    world.first_shard("a").1.assignments().map(|assignment| assignment.node.0[0]).collect()
}

fn command(world: &mut World, number: u8, action: Action) -> Result<StateVersion> {
    let commands = vec![Command { index: "a".into(), shard: 0, node: format!("node-{number}"), action }];
    world.try_batch(vec![Task::Reroute(Reroute { commands, ..Reroute::default() })]).remove(0)
}

fn explain(world: &World, is_primary: bool) -> Value {
    let copy = Some(CopyName { index: "a".into(), shard: 0, is_primary, node: None });
    world.ask(Question::Explain { copy, include_yes_decisions: false, include_disk_info: false }).unwrap()
}

fn shutdown_status(world: &World) -> Value {
    world.ask(Question::Shutdowns(Vec::new())).unwrap()["nodes"][0].take()
}

#[test]
fn a_replica_is_promoted_unchanged_and_the_lost_place_is_held_for_a_while() {
    let (mut world, _) = pair(&[1, 2, 3]);
    let before = world.first_shard("a").1;
    world.leave(1);
    let after = world.first_shard("a").1;
    assert_eq!(
        (after.primary, after.term, &after.in_sync),
        (Some(before.replicas[0]), PrimaryTerm(2), &before.in_sync)
    );
    world.pass(59_000);
    assert_eq!((places(&world), world.state().tally().delayed), (vec![2], 1));
    assert_eq!(explain(&world, false)["remaining_delay_in_millis"], 1000);
    world.pass(1000);
    assert_eq!((places(&world), world.first_shard("a").1.in_sync.len()), (vec![2, 3], 2));
}

#[test]
fn a_node_that_returns_gets_its_copy_back_and_a_shorter_delay_applies_at_once() {
    let (mut world, shard) = pair(&[1, 2, 3]);
    world.create("b", 1, 0);
    world.leave(2);
    world.write(shard);
    world.join(4);
    world.join(2);
    assert_eq!(places(&world), [1, 2]);
    world.leave(2);
    world.update("a", json!({"unassigned.node_left.delayed_timeout": 0}));
    assert_eq!(places(&world), [1, 4]);
}

#[test]
fn a_full_restart_opens_any_in_sync_copy_but_a_stale_one_only_by_force() {
    let (mut world, shard) = pair(&[1, 2]);
    [2, 1].into_iter().for_each(|number| world.leave(number));
    world.join(2);
    world.settle();
    world.write(shard);
    world.leave(2);
    world.join(1);
    assert_eq!((places(&world), world.cluster.health()), (vec![], Health::Red));
    let explained = explain(&world, true);
    assert_eq!(explained["can_allocate"], "no_valid_shard_copy");
    assert_eq!(explained["node_allocation_decisions"][0]["store"]["in_sync"], false);

    let refusal = command(&mut world, 1, Action::AllocateStalePrimary { accept_data_loss: false }).unwrap_err();
    assert!(refusal.reason().contains("accept_data_loss"));
    world.accept_loss(shard, 1);
    command(&mut world, 1, Action::AllocateStalePrimary { accept_data_loss: true }).unwrap();
    world.join(2);
    world.settle();
    assert_eq!((places(&world), world.cluster.health()), (vec![1, 2], Health::Green));
}

#[test]
fn only_the_present_primary_drops_copies_and_never_a_started_one_as_absent() {
    let (mut world, shard) = pair(&[1, 2]);
    let routing = world.first_shard("a").1;
    let (replica, term) = (routing.replicas[0], routing.term);
    let failed = Dropped::Failed { since: replica.since, reason: "timed out".into() };
    let absent = Dropped::Absent(replica.copy.unwrap());
    let old_term = DropCopy { shard, term: PrimaryTerm(0), dropped: failed.clone() };
    world.run(Task::DropCopies(vec![old_term, DropCopy { shard, term, dropped: absent }]));
    assert_eq!(world.cluster.last_diff, None);
    world.run(Task::DropCopies(vec![DropCopy { shard, term, dropped: failed }]));
    assert_eq!((places(&world), world.first_shard("a").1.in_sync.len()), (vec![1], 1));
    world.settle();
    assert_eq!(places(&world), [1, 2]);
}

#[test]
fn a_copy_that_keeps_failing_is_given_up_until_a_retry_is_asked_for() {
    let mut world = World::new(&[1]);
    world.create("a", 1, 1);
    world.settle();
    world.join(2);
    let mut pauses = Vec::new();
    while let [(shard, replica)] = world.recoveries()[..] {
        world.run(Task::ShardFailed { shard, since: replica.since, reason: "no room".into(), is_damaged: false });
        let Some(due) = world.cluster.known.next_due() else { break };
        pauses.push(due - std::mem::replace(&mut world.cluster.now_millis, due));
        world.run(Task::Tick);
    }
    assert_eq!(pauses, [500, 2000, 5000, 15_000]);
    let explained = explain(&world, false);
    assert_eq!(explained["unassigned_info"]["failed_allocation_attempts"], 5);
    assert_eq!(explained["node_allocation_decisions"][0]["deciders"][0]["decider"], "max_retry");
    world.run(Task::Reroute(Reroute { retry_failed: true, ..Reroute::default() }));
    assert_eq!(places(&world), [1, 2]);
}

#[test]
fn a_primary_moves_by_promoting_its_target_and_a_move_can_be_cancelled() {
    let (mut world, _) = pair(&[1, 2, 3]);
    assert!(
        command(&mut world, 1, Action::MoveTo("node-2".into())).unwrap_err().reason().contains("already allocated")
    );
    assert!(command(&mut world, 1, Action::Cancel { allow_primary: false }).is_err());
    command(&mut world, 2, Action::MoveTo("node-3".into())).unwrap();
    assert_eq!((world.state().tally().relocating, world.cluster.health()), (1, Health::Green));
    command(&mut world, 3, Action::Cancel { allow_primary: false }).unwrap();
    assert_eq!(places(&world), [1, 2]);

    command(&mut world, 1, Action::MoveTo("node-3".into())).unwrap();
    world.settle();
    let routing = world.first_shard("a").1;
    assert_eq!((places(&world), routing.term, routing.in_sync.len()), (vec![3, 2], PrimaryTerm(2), 2));
}

#[test]
fn the_number_of_replicas_changes_live_and_can_follow_the_nodes() {
    let (mut world, _) = pair(&[1, 2, 3, 4]);
    world.update("a", json!({"number_of_replicas": 3}));
    world.settle();
    assert_eq!(places(&world), [1, 2, 3, 4]);
    world.update("a", json!({"number_of_replicas": 0}));
    assert_eq!((places(&world), world.first_shard("a").1.in_sync.len()), (vec![1], 1));

    let replicas = |world: &World| world.cluster.index("a").settings.number_of_replicas;
    world.update("a", json!({"auto_expand_replicas": "1-4", "routing.allocation.exclude._name": "node-4"}));
    assert_eq!(replicas(&world), 2);
    [5, 6, 7].into_iter().for_each(|number| world.join(number));
    assert_eq!(replicas(&world), 4);
    [2, 3, 5, 6, 7].into_iter().for_each(|number| world.leave(number));
    assert_eq!(replicas(&world), 1);
}

#[test]
fn a_restart_hands_primaries_over_and_outlasts_the_usual_delay() {
    let (mut world, _) = pair(&[1, 2, 3]);
    let primary = world.first_shard("a").1.primary;
    world.give_notice(1, Some(ShutdownKind::Restart { delay_millis: 300_000, moves_unreplicated: false })).unwrap();
    assert_eq!((places(&world), world.first_shard("a").1.replicas.first().copied()), (vec![2, 1], primary));
    assert_eq!(shutdown_status(&world)["status"], "COMPLETE");
    world.leave(1);
    world.pass(200_000);
    world.join(1);
    assert_eq!((places(&world), &shutdown_status(&world)["restarted"]), (vec![2, 1], &json!(true)));
}

#[test]
fn a_restart_moves_shards_with_no_replica_if_asked_and_able() {
    let mut world = World::new(&[1]);
    world.create("a", 1, 0);
    world.settle();
    world.give_notice(1, Some(ShutdownKind::Restart { delay_millis: 0, moves_unreplicated: true })).unwrap();
    let status = shutdown_status(&world);
    assert_eq!((&status["status"], &status["shards_without_replica"]), (&json!("COMPLETE"), &json!(1)));
    world.join(2);
    assert_eq!(shutdown_status(&world)["status"], "IN_PROGRESS");
    world.settle();
    assert_eq!((places(&world), &shutdown_status(&world)["shards_without_replica"]), (vec![2], &json!(0)));
}

#[test]
fn a_drain_says_why_it_is_stuck_and_goes_on_once_it_can() {
    let (mut world, _) = pair(&[1, 2]);
    world.give_notice(1, Some(ShutdownKind::Drain)).unwrap();
    let status = shutdown_status(&world);
    assert_eq!(status["status"], "STALLED");
    assert!(status["explanation"].as_str().unwrap().contains("[node-2]: a copy of this shard is already"), "{status}");
    world.join(3);
    assert_eq!(shutdown_status(&world)["status"], "IN_PROGRESS");
    world.settle();
    assert_eq!((places(&world), &shutdown_status(&world)["status"]), (vec![3, 2], &json!("COMPLETE")));
}

#[test]
fn transient_settings_last_until_every_node_has_stopped() {
    let mut world = World::new(&[1, 2]);
    let set = |json: Value| ClusterSettingsUpdate::from_json(&json).unwrap();
    let persistent = set(json!({"action.auto_create_index": "-a*,*b"}));
    world.run(Task::UpdateClusterSettings { persistent, transient: set(json!({"search.max_buckets": 7})) });
    world.join(1);
    assert_eq!(world.state().settings().max_buckets, 7);
    world.leave(2);
    world.join(1);
    assert_eq!(world.state().settings().max_buckets, 65_535);
    let answers = world.try_batch(["ab", "b", "c"].map(|name| Task::AutoCreate { name: name.into() }).into());
    assert_eq!(answers.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn a_passing_fault_does_not_leave_only_a_wiped_copy_in_sync() {
    let (mut world, shard) = pair(&[1, 2]);
    world.leave(2);
    world.disks.remove(&(node(2), shard));
    let since = world.first_shard("a").1.primary.unwrap().since;
    world.run(Task::ShardFailed { shard, since, reason: "an I/O error".into(), is_damaged: false });
    world.join(2);
    world.settle();
    assert_eq!((places(&world), world.cluster.health()), (vec![1, 2], Health::Green));
}

#[test]
fn a_node_that_is_drained_and_gone_is_forgotten_with_its_notice() {
    let (mut world, _) = pair(&[1, 2, 3]);
    world.create("b", 3, 0);
    world.settle();
    world.give_notice(2, Some(ShutdownKind::Drain)).unwrap();
    world.settle();
    world.leave(2);
    let index = world.cluster.index("b").id;
    world.run(Task::DestroyIndices(vec!["b".into()]));
    world.try_batch([1, 3].map(|number| Task::IndicesPurged { node: node(number), indices: vec![index] }).into());
    let is_remembered =
        |world: &World| (world.state().is_deleted(index), world.first_shard("a").1.leftover_on(node(2)).is_some());
    assert_eq!(is_remembered(&world), (true, true));
    world.give_notice(2, None).unwrap();
    assert_eq!(is_remembered(&world), (false, false));
}
