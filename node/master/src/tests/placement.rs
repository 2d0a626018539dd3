//! The rules, the limits on recoveries, and balance.

use shoal_model::Access;
use shoal_rpc::master::ShardUsage;

use super::world::World;
use super::*;

fn report_sizes(world: &mut World, name: &str, gib: u64, writes_per_second: f32) {
    for shard in world.cluster.index(name).shards() {
        let number = world.state().shard(shard).unwrap().primary.unwrap().node.0[0];
        world.report_usage(number, 0, vec![ShardUsage { shard, bytes: gib << 30, writes_per_second }]);
    }
}

#[test]
fn copies_spread_over_zones_and_a_forced_zone_is_left_its_share() {
    let mut world = World::new(&[10, 11, 12]);
    world.set("awareness.attributes", "zone");
    world.create("a", 6, 1);
    world.settle();
    assert_eq!(world.counts("a", [10, 11, 12]), [4, 4, 4]);
    world.join(20);
    world.settle();
    assert_eq!(world.counts("a", [10, 11, 12, 20]), [2, 2, 2, 6]);

    world.set("awareness.force.zone.values", "1,2");
    world.leave(20);
    world.pass(100_000);
    assert_eq!(world.state().tally().unassigned, 6);
}

#[test]
fn filters_move_copies_off_a_node_and_an_index_that_fits_nowhere_is_red() {
    let mut world = World::new(&[10, 11, 20]);
    world.create("a", 6, 0);
    world.set("exclude._name", "*-10,other");
    world.settle();
    assert_eq!(world.counts("a", [10, 11, 20]), [0, 3, 3]);
    world.update("a", json!({"routing.allocation.require.zone": "1"}));
    world.settle();
    assert_eq!(world.counts("a", [10, 11, 20]), [0, 6, 0]);

    world.create_with("b", json!({"number_of_replicas": 0, "routing.allocation.include.zone": "3,4"}));
    assert_eq!(world.cluster.health(), Health::Red);
    world.join(40);
    world.settle();
    assert_eq!((world.counts("", [40]), world.cluster.health()), ([1], Health::Green));
}

#[test]
fn a_limit_on_shards_holds_until_room_is_made() {
    let mut world = World::new(&[1, 2]);
    world.set("total_shards_per_node", 3);
    world.create("a", 2, 0);
    world.create_with("b", json!({"number_of_shards": 3, "routing.allocation.total_shards_per_node": 2}));
    world.create("c", 2, 0);
    world.settle();
    assert_eq!(world.counts("", [1, 2]), [3, 3]);
    world.run(Task::DestroyIndices(vec!["a".into(), "c".into()]));
    world.settle();
    assert_eq!(world.counts("", [1, 2]), [2, 2]);
}

#[test]
fn allocation_and_rebalancing_can_be_turned_off_but_a_restart_still_opens_its_primaries() {
    let mut world = World::new(&[1, 2]);
    world.set("enable", "new_primaries");
    world.create("a", 4, 1);
    world.settle();
    world.set("enable", "none");
    world.join(1);
    world.settle();
    assert_eq!((world.state().tally().active, world.cluster.health()), (4, Health::Yellow));
    world.update("a", json!({"routing.allocation.enable": "all", "routing.rebalance.enable": "none"}));
    world.settle();
    world.join(3);
    world.settle();
    assert_eq!(world.counts("a", [1, 2, 3]), [4, 4, 0]);
}

#[test]
fn recoveries_keep_to_their_limits_and_go_by_priority() {
    let mut world = World::new(&[1]);
    world.create("a", 5, 1);
    world.create_with("b", json!({"number_of_shards": 3, "priority": 9}));
    world.pass(60_000);
    world.join(2);
    let indices = |world: &World| world.recoveries().iter().map(|(shard, _)| shard.index).collect::<Vec<_>>();
    assert_eq!(indices(&world), [world.cluster.index("b").id; 2]);
    world.set("node_concurrent_recoveries", 4);
    assert_eq!(indices(&world).len(), 4);
    // A new index does not queue behind them.
    world.create("c", 1, 1);
    let (shard, routing) = world.first_shard("c");
    let report = world.recover(shard, routing.primary.unwrap());
    world.run(report);
    assert_eq!(world.first_shard("c").1.replicas.len(), 1);
}

#[test]
fn a_filling_disk_gets_no_replicas_then_sheds_shards_then_blocks_writes() {
    let mut world = World::new(&[1, 2]);
    world.create("a", 6, 0);
    world.settle();
    report_sizes(&mut world, "a", 20, 0.0);
    world.report_usage(1, 860, Vec::new());
    assert_eq!(world.cluster.last_diff, None);
    world.create("b", 2, 1);
    world.settle();
    assert_eq!(world.counts("b", [1, 2]), [1, 2]);
    world.run(Task::DestroyIndices(vec!["b".into()]));

    world.report_usage(1, 930, Vec::new());
    world.settle();
    assert_eq!(world.counts("a", [1, 2]), [1, 5]);
    for (used, is_blocked) in [(960, true), (910, true), (890, false)] {
        world.report_usage(1, used, Vec::new());
        assert_eq!(world.cluster.index("a").check_block(Access::Write).is_err(), is_blocked, "{used}");
    }
    world.update("a", json!({"blocks.read_only_allow_delete": true}));
    world.report_usage(1, 0, Vec::new());
    assert!(world.cluster.index("a").check_block(Access::Write).is_err());
}

#[test]
fn new_nodes_are_filled_with_the_fewest_moves() {
    for (indices, shards) in [(1, 24), (6, 4), (24, 1)] {
        let mut world = World::new(&[1, 2, 3, 4]);
        (0..indices).for_each(|number| world.create(&format!("index-{number}"), shards, 1));
        world.settle();
        world.moves = 0;
        world.try_batch(vec![world.join_task(5), world.join_task(6)]);
        world.settle();
        assert_eq!((world.counts("", [1, 2, 3, 4, 5, 6]), world.moves), ([8; 6], 16), "{indices} indices");
    }
}

#[test]
fn large_and_busy_shards_are_kept_apart() {
    for (gib, writes) in [(50, 0.0), (0, 20_000.0)] {
        let mut world = World::new(&[1, 2]);
        ["heavy-a", "light-a", "heavy-b", "light-b"].into_iter().for_each(|name| world.create(name, 1, 0));
        world.settle();
        assert_eq!(world.counts("heavy", [1, 2]), [2, 0]);
        ["heavy-a", "heavy-b"].into_iter().for_each(|name| report_sizes(&mut world, name, gib, writes));
        world.settle();
        assert_eq!(world.counts("heavy", [1, 2]), [1, 1]);
        assert_eq!(world.cluster.known.next_due(), None);
    }
}
