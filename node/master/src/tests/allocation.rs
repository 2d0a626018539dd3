use shoal_model::{CopyState, PrimaryTerm};

use super::*;

fn with_started_index(shards: u32) -> (Cluster, Vec<(ShardId, CopyId)>) {
    let mut cluster = Cluster::new();
    cluster.batch(vec![join(1, &[]), create("a", shards)]);
    let copies = cluster.start("a");
    assert_eq!(cluster.health(), Health::Green);
    (cluster, copies)
}

#[test]
fn new_shards_wait_for_a_node_and_are_spread_by_index_and_then_by_load() {
    let mut cluster = Cluster::new();
    cluster.run(create("a", 3)).unwrap();
    assert_eq!((cluster.follower.tally().unassigned, cluster.health()), (3, Health::Yellow));
    cluster.run(join(1, &[])).unwrap();
    assert_eq!(cluster.follower.tally().initializing, 3);
    assert_eq!(cluster.follower.shards(cluster.index("a").id)[2].term, PrimaryTerm(1));

    cluster.batch(vec![join(2, &[]), create("b", 5)]);
    let load = |cluster: &Cluster| [1, 2].map(|number| cluster.known.allocator.loads.held_by(node(number)).count());
    assert_eq!(load(&cluster), [5, 3]);
    cluster.batch(vec![Task::DestroyIndices(vec!["a".into()]), create("c", 3)]);
    assert_eq!(load(&cluster), [4, 4]);
}

#[test]
fn a_restart_opens_in_sync_copies_in_a_new_term_and_never_recreates_a_lost_one() {
    let (mut cluster, copies) = with_started_index(2);
    let (stale, lost) = (reports(&cluster.follower, "a"), copies[1].0);
    cluster.run(join(1, &[copies[0], (lost, CopyId::random())])).unwrap();
    let kept = cluster.follower.shard(copies[0].0).unwrap();
    assert_eq!((kept.term, kept.primary.unwrap().state), (PrimaryTerm(2), CopyState::Initializing));

    cluster.batch(vec![Task::ShardsStarted(stale), join(2, &[])]);
    assert_eq!(cluster.follower.tally().active, 0);
    cluster.start("a");
    let routing = cluster.follower.shard(lost).unwrap();
    assert_eq!((routing.primary, &routing.in_sync[..]), (None, &[copies[1].1][..]));
    assert!(routing.failure.as_ref().unwrap().contains("in-sync copy"));
    assert_eq!(cluster.health(), Health::Red);

    cluster.run(join(2, &copies[1..])).unwrap();
    cluster.start("a");
    assert_eq!(cluster.follower.shard(lost).unwrap().active_primary(), Some(node(2)));
    assert_eq!(cluster.health(), Health::Green);
}

#[test]
fn a_copy_that_is_not_in_sync_cannot_start() {
    let (mut cluster, copies) = with_started_index(1);
    cluster.run(join(1, &copies)).unwrap();
    let since = cluster.follower.version;
    let blank = ShardStarted { shard: copies[0].0, term: PrimaryTerm(2), since, copy: CopyId::random() };
    cluster.run(Task::ShardsStarted(vec![blank])).unwrap();
    assert_eq!(cluster.follower.shard(blank.shard).unwrap().in_sync, [copies[0].1]);
    assert_eq!(cluster.health(), Health::Red);
}

#[test]
fn a_damaged_shard_is_retried_only_when_its_node_joins_again() {
    let (mut cluster, copies) = with_started_index(1);
    let since = cluster.follower.shard(copies[0].0).unwrap().primary.unwrap().since;
    let fail = |since| Task::ShardFailed { shard: copies[0].0, since, reason: "bad checksum".into(), is_damaged: true };
    cluster.run(fail(since.next())).unwrap();
    assert_eq!(cluster.last_diff, None);
    cluster.batch(vec![fail(since), create("b", 1)]);
    assert_eq!(cluster.follower.shard(copies[0].0).unwrap().failure.as_deref(), Some("bad checksum"));
    assert_eq!(cluster.health(), Health::Red);

    cluster.run(join(1, &copies)).unwrap();
    cluster.start("a");
    cluster.start("b");
    assert_eq!(cluster.health(), Health::Green);
}

#[test]
fn a_tombstone_lasts_until_every_holder_has_purged() {
    let mut cluster = Cluster::new();
    cluster.batch(vec![create("unheld", 1), Task::DestroyIndices(vec!["unheld".into()])]);
    assert_eq!(cluster.follower.tombstones().count(), 0);

    cluster.batch(vec![join(1, &[]), join(2, &[]), create("a", 2)]);
    let id = cluster.index("a").id;
    cluster.run(Task::DestroyIndices(vec!["a".into()])).unwrap();
    for (purger, remains) in [(3, true), (1, true), (1, true), (2, false)] {
        cluster.run(Task::IndicesPurged { node: node(purger), indices: vec![id] }).unwrap();
        assert_eq!(cluster.follower.is_deleted(id), remains);
    }
}
