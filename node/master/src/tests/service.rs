use std::path::Path;

use futures_util::future::join_all;
use shoal_disk::SimDisk;
use shoal_metastore::EmbeddedStore;
use shoal_model::ErrorKind;
use shoal_rpc::master::MasterService;

use super::*;
use crate::Master;

async fn start(disk: &SimDisk, own_node: u8) -> Arc<Master> {
    let store = EmbeddedStore::open(disk.shared(), Path::new("/meta")).unwrap();
    Master::start(Arc::new(store), crate::MasterConfig::new(node(own_node), None)).await.unwrap()
}

async fn state(master: &Master) -> Arc<ClusterState> {
    Arc::new(master.reign().unwrap().known().state)
}

#[tokio::test]
async fn tasks_that_wait_together_commit_together() {
    let master = start(&SimDisk::new(), 1).await;
    let storm = (0..100).map(|n| master.submit(Task::AutoCreate { name: format!("index-{}", n % 10) }));
    let answers = tokio::task::unconstrained(join_all(storm)).await;
    assert_eq!(answers, vec![Ok(StateVersion(1)); 100]);
    assert_eq!(state(&master).await.indices_with_prefix("").count(), 10);
    assert_eq!(master.backlog(()).await.unwrap().tasks, 0);

    master.shutdown().await;
    assert_eq!(master.submit(Task::Barrier).await.unwrap_err().kind(), ErrorKind::NoMaster);
}

#[tokio::test]
async fn a_failed_commit_changes_nothing_and_later_ones_work() {
    let disk = SimDisk::new();
    let master = start(&disk, 1).await;
    master.submit(join(1, &[])).await.unwrap();
    let before = state(&master).await;

    disk.fail_next_sync();
    let answers = join_all([master.submit(Task::Barrier), master.submit(create("a", 2))]).await;
    assert_eq!((answers[0].is_ok(), answers[1].is_ok()), (true, false));
    assert_eq!(contents(&*state(&master).await), contents(&before));

    assert_eq!(master.submit(create("a", 1)).await, Ok(StateVersion(2)));
    let restarted = start(&disk.lose_power(1), 1).await;
    assert_eq!(contents(&*state(&restarted).await), contents(&*state(&master).await));
}

#[tokio::test]
async fn the_state_survives_folds_and_a_power_cut() {
    let disk = SimDisk::new();
    let master = start(&disk, 1).await;
    for number in 0..70 {
        master.submit(create(&format!("index-{number}"), 1)).await.unwrap();
    }
    let restarted = start(&disk.lose_power(1), 1).await;
    assert_eq!(contents(&*state(&restarted).await), contents(&*state(&master).await));
    restarted.submit(join(1, &[])).await.unwrap();
    assert_eq!(state(&restarted).await.tally().initializing, 70);
}

#[tokio::test]
async fn a_node_that_is_gone_after_a_restart_serves_nothing_and_gets_nothing() {
    let disk = SimDisk::new();
    let master = start(&disk, 1).await;
    join_all([join(1, &[]), create("started", 1), create("unstarted", 1)].map(|task| master.submit(task))).await;
    master.submit(Task::ShardsStarted(reports(&*state(&master).await, "started"))).await.unwrap();

    let master = start(&disk.lose_power(1), 2).await;
    master.submit(join(2, &[])).await.unwrap();
    let state = state(&master).await;
    let primary = |name| state.shards(state.index_named(name).unwrap().id)[0].primary.map(|primary| primary.node);
    assert_eq!((primary("started"), primary("unstarted")), (None, Some(node(2))));
    assert_eq!((state.tally().health(), state.nodes().count()), (Health::Red, 1));
}
