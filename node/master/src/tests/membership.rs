//! Time is paused here, so the durations are the protocol's own.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use shoal_model::{ClusterId, ErrorKind, Node, NodeId, StateVersion};
use shoal_rpc::Transport;
use shoal_rpc::master::Task;
use shoal_rpc::sessions::{LEASE, Position};
use shoal_rpc::shards::OfShards;
use tokio::time::{Instant, sleep};

use super::rig::{COORDINATOR, DATA, Process, World, until};
use super::{contents, create};

const SECOND: Duration = Duration::from_secs(1);

/// Returns how long the acknowledgement took.
async fn change(through: &Process, index: &str) -> Duration {
    let version = through.membership.commit(create(index, 1), 30 * SECOND).await.unwrap();
    let began = Instant::now();
    assert!(through.membership.acknowledged(version, 30 * SECOND).await);
    began.elapsed()
}

fn knows(process: &Process, index: &str) -> bool {
    process.membership.view().current().index_named(index).is_some()
}

#[tokio::test(start_paused = true)]
async fn a_slow_data_node_delays_nobody_and_stays_but_a_slow_majority_does() {
    let world = World::new();
    world.master();
    let (client, _quick) = (world.join(COORDINATOR).await, world.join(DATA).await);
    let slow = [world.join(DATA).await, world.join(DATA).await];
    slow[0].shelf.gate.shut(true);
    assert_eq!(change(&client, "a").await, Duration::ZERO);

    slow[1].shelf.gate.shut(true);
    let version = client.membership.commit(create("b", 1), SECOND).await.unwrap();
    assert!(!client.membership.acknowledged(version, 20 * SECOND).await);
    assert!(world.has(&slow[0]) && !knows(&slow[0], "a"));
    slow[0].shelf.gate.shut(false);
    assert!(client.membership.acknowledged(version, SECOND).await);
    assert!(knows(&slow[0], "b"));
    assert_eq!(slow[0].shelf.snapshots.load(SeqCst), 1);
    assert!(until(|| !world.has(&slow[1])).await > 60 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_crash_is_noticed_at_once_and_silence_after_the_retries() {
    let world = World::new();
    world.master();
    let (client, crashed, silent) = (world.join(COORDINATOR).await, world.join(DATA).await, world.join(DATA).await);
    crashed.task.abort();
    assert!(until(|| !world.has(&crashed)).await < SECOND / 2);

    silent.wires.shut(true);
    let (began, peer) = (Instant::now(), client.network.data(silent.membership.node().id).unwrap());
    let failure = peer.stats(OfShards { state: StateVersion(0), shards: Vec::new() }).await.unwrap_err();
    assert_eq!((failure.kind(), world.has(&silent)), (ErrorKind::NodeNotConnected, false));
    assert!((6 * SECOND..8 * SECOND).contains(&began.elapsed()), "{:?}", began.elapsed());

    change(&client, "missed").await;
    silent.wires.shut(false);
    until(|| world.has(&silent) && knows(&silent, "missed")).await;
    assert_eq!(contents(&silent.membership.view().current()), contents(&world.state.lock()));
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_that_lacks_an_acknowledged_change_knows_that_it_may() {
    for is_cut_off in [true, false] {
        let world = World::new();
        world.master();
        let (client, _data) = (world.join(COORDINATOR).await, world.join(DATA).await);
        let behind = world.join(COORDINATOR).await;
        assert_eq!(change(&client, "a").await, Duration::ZERO);
        assert!(knows(&behind, "a") && behind.membership.is_current());

        let gate = if is_cut_off { &behind.wires } else { &behind.shelf.gate };
        gate.shut(true);
        assert!((SECOND..=LEASE).contains(&change(&client, "b").await));
        assert!(!knows(&behind, "b") && !behind.membership.is_current());
        assert!(change(&client, "c").await <= SECOND);
        assert_eq!(change(&client, "d").await, Duration::ZERO);
        gate.shut(false);
        until(|| behind.membership.is_current()).await;
        assert!(knows(&behind, "d"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_master_disturbs_no_node_and_waits_out_old_leases() {
    let world = World::new();
    let (old, to_old) = world.master();
    let (client, data, cut_off) =
        (world.join(COORDINATOR).await, world.join(DATA).await, world.join(COORDINATOR).await);
    let (new, _) = world.master();
    change(&client, "a").await;
    let before = world.state.lock().version;

    cut_off.wires.shut(true);
    to_old.shut(true);
    world.depose();
    until(|| new.is_leading() && client.membership.master_id() != cut_off.membership.master_id()).await;
    assert!(!old.is_leading() && cut_off.membership.is_current());
    change(&client, "b").await;
    assert!(!cut_off.membership.is_current());
    cut_off.wires.shut(false);
    sleep(30 * SECOND).await;
    assert_eq!(world.state.lock().version, before.next());
    assert!(knows(&cut_off, "b") && cut_off.membership.is_current());
    assert_eq!(data.shelf.snapshots.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn a_master_that_nobody_reaches_makes_way_but_the_next_removes_the_silent() {
    let world = World::new();
    let (_, to_old) = world.master();
    let nodes = [world.join(DATA).await, world.join(DATA).await];
    let (new, _) = world.master();
    let before = world.state.lock().version;
    to_old.shut(true);
    until(|| new.is_leading()).await;
    sleep(30 * SECOND).await;
    assert_eq!(world.state.lock().version, before);

    to_old.shut(false);
    nodes.iter().for_each(|node| node.wires.shut(true));
    until(|| !nodes.iter().any(|node| world.has(node))).await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_of_unknown_outcome_is_repeated_only_if_that_is_safe() {
    let world = World::new();
    world.master();
    let client = world.join(COORDINATOR).await;
    world.loses_next_answer.store(true, SeqCst);
    assert_eq!(client.membership.submit(create("a", 1)).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    until(|| knows(&client, "a")).await;
    world.loses_next_answer.store(true, SeqCst);
    client.membership.submit(Task::AutoCreate { name: "b".into() }).await.unwrap();
    assert!(knows(&client, "b"));
}

#[tokio::test(start_paused = true)]
async fn a_change_waits_for_a_master_as_long_as_it_is_told() {
    let world = World::new();
    let client = world.start(Node::new(NodeId::random(), "early", COORDINATOR), None);
    assert_eq!(client.membership.commit(create("a", 1), SECOND).await.unwrap_err().kind(), ErrorKind::NoMaster);
    let late_master = async {
        sleep(10 * SECOND).await;
        world.master()
    };
    tokio::join!(change(&client, "b"), late_master);
    assert!(knows(&client, "b") && !knows(&client, "a"));
}

#[tokio::test(start_paused = true)]
async fn a_node_joins_neither_another_cluster_nor_an_older_state_nor_beside_its_twin() {
    let world = World::new();
    world.master();
    let first = world.join(DATA).await;
    let now = Position::of(&world.state.lock());
    let other = || Node::new(NodeId::random(), "other", DATA);
    let twin = Node { id: first.membership.node().id, address: Some("elsewhere".into()), ..other() };
    for (node, stored, why) in [
        (other(), Position { cluster: ClusterId::random(), ..now }, "is of the cluster"),
        (other(), Position { version: now.version.next(), ..now }, "history lacks"),
        (twin, now, "with the same id"),
    ] {
        let refusal = world.start(node, Some(stored)).membership.joined().await.unwrap_err().to_string();
        assert!(refusal.contains(why), "{refusal}");
    }
    assert_eq!(world.state.lock().version, now.version);
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_that_leaves_holds_up_no_change() {
    let world = World::new();
    world.master();
    let (client, leaving) = (world.join(COORDINATOR).await, world.join(COORDINATOR).await);
    leaving.membership.leave().await;
    assert!(!world.has(&leaving) && !leaving.membership.is_current());
    assert_eq!(change(&client, "a").await, Duration::ZERO);
    until(|| leaving.task.is_finished()).await;
}
