//! How changes reach the nodes of a large cluster. Time is paused here.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use shoal_model::{Node, NodeId};
use shoal_rpc::master::MasterService;
use shoal_rpc::sessions::{Follow, Join};
use tokio::time::{Instant, sleep};

use super::rig::{COORDINATOR, DATA, LARGEST_ANSWER, Process, World, until};
use super::{contents, create};

const SECOND: Duration = Duration::from_secs(1);

async fn crowd(world: &std::sync::Arc<World>, count: usize) -> Vec<Process> {
    let nodes: Vec<_> = (0..count).map(|_| world.start(Node::new(NodeId::random(), "data", DATA), None)).collect();
    until(|| nodes.iter().all(|node| node.membership.check_ready().is_ok())).await;
    sleep(SECOND).await;
    nodes
}

fn knows(process: &Process, index: &str) -> bool {
    process.membership.view().current().index_named(index).is_some()
}

fn primaries(world: &World, index: &str) -> Vec<NodeId> {
    let state = world.state.lock();
    state.shards(state.index_named(index).unwrap().id).iter().filter_map(|shard| Some(shard.primary?.node)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_change_goes_at_once_only_to_those_that_it_concerns_and_to_a_majority() {
    let world = World::new();
    world.master();
    let (client, nodes) = (world.join(COORDINATOR).await, crowd(&world, 100).await);
    let informed =
        || nodes.iter().filter(|node| knows(node, "a")).map(|node| node.membership.node().id).collect::<Vec<_>>();

    let (began, version) = (Instant::now(), client.membership.commit(create("a", 3), SECOND).await.unwrap());
    sleep(Duration::from_millis(1)).await;
    assert!(knows(&client, "a") && primaries(&world, "a").iter().all(|node| informed().contains(node)));
    assert!(informed().len() < 10, "{}", informed().len());

    assert!(client.membership.acknowledged(version, SECOND).await);
    assert!((50..65).contains(&informed().len()) && began.elapsed() < SECOND / 200, "{}", informed().len());
    assert!(until(|| informed().len() == nodes.len()).await < SECOND / 4);
}

#[tokio::test(start_paused = true)]
async fn a_frozen_tenth_soon_holds_up_neither_acknowledgements_nor_new_shards() {
    let world = World::new();
    world.master();
    let (client, nodes) = (world.join(COORDINATOR).await, crowd(&world, 60).await);
    nodes.iter().step_by(10).for_each(|node| node.wires.shut(true));
    let frozen: Vec<_> = nodes.iter().step_by(10).map(|node| node.membership.node().id).collect();
    let avoids_them = |index| primaries(&world, index).iter().filter(|node| !frozen.contains(node)).count() == 60;

    client.membership.submit(create("a", 60)).await.unwrap();
    assert!(!avoids_them("a") && until(|| avoids_them("a")).await < 3 * SECOND);
    sleep(SECOND).await;
    let began = Instant::now();
    client.membership.submit(create("b", 60)).await.unwrap();
    assert!(began.elapsed() < SECOND / 2, "{:?}", began.elapsed());
    assert!(avoids_them("b"));
    assert!(nodes.iter().all(|node| world.has(node)));
}

#[tokio::test(start_paused = true)]
async fn a_large_diff_and_a_large_state_arrive_whole_in_small_answers() {
    let world = World::new();
    world.master();
    let (client, early) = (world.join(COORDINATOR).await, world.join(DATA).await);
    let creations = (0..60).map(|number| client.membership.submit(create(&format!("index-{number}"), 1000)));
    assert!(join_all(creations).await.iter().all(Result::is_ok));
    let late = world.join(DATA).await;
    sleep(SECOND).await;

    let state = world.state.lock().clone();
    assert!([&client, &early, &late].iter().all(|it| contents(&it.membership.view().current()) == contents(&state)));
    let whole: usize = shoal_rpc::parts::Part::of_state(&state).unwrap().iter().map(|part| part.bytes()).sum();
    assert!(LARGEST_ANSWER.get() < 80_000 && whole > 80_000, "{} of {whole}", LARGEST_ANSWER.get());
}

#[tokio::test(start_paused = true)]
async fn a_node_that_is_a_little_behind_gets_diffs_from_a_new_master() {
    let world = World::new();
    let (_, to_old) = world.master();
    let (client, nodes) = (world.join(COORDINATOR).await, crowd(&world, 3).await);
    world.master();
    nodes[0].shelf.gate.shut(true);
    for name in ["a", "b"] {
        client.membership.submit(create(name, 1)).await.unwrap();
    }
    to_old.shut(true);
    world.depose();
    nodes[0].shelf.gate.shut(false);
    until(|| knows(&nodes[0], "b")).await;
    assert_eq!(nodes[0].shelf.snapshots.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn a_node_stays_while_it_takes_more_of_a_large_state() {
    let world = World::new();
    let ((master, _wires), client, _holder) = (world.master(), world.join(COORDINATOR).await, world.join(DATA).await);
    join_all((0..60).map(|number| client.membership.submit(create(&format!("index-{number}"), 1000)))).await;
    let node = Node::new(NodeId::random(), "slow", DATA);
    let join = Join { node: node.clone(), known: None, copies: Some(Default::default()) };
    let session = master.join(join).await.unwrap().unwrap().session;
    let mut stays = Vec::new();
    for takes_more in [true, true, false] {
        if takes_more {
            assert!(!master.follow(Follow { session, applied: None }).await.unwrap().is_empty());
        }
        for _ in 0..60 {
            drop(master.ping(session).await);
            sleep(SECOND).await;
        }
        stays.push(world.state.lock().node(node.id).is_some());
    }
    assert_eq!(stays, [true, true, false]);
}
