//! Random faults and requests. `World` checks each diff; this checks where the cluster comes to rest.

use std::collections::BTreeSet;

use shoal_model::ShutdownKind;
use shoal_rpc::allocation::{Action, Command, Reroute};
use shoal_rpc::master::{DropCopy, Dropped, ShardUsage};

use super::world::World;
use super::*;

const NODES: [u8; 6] = [10, 11, 20, 21, 30, 31];

#[test]
fn no_write_is_lost_and_a_healed_cluster_turns_green_and_even() {
    let seeds = std::env::var("SHOAL_TEST_SEEDS").map_or(100, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        shoal_model::chance::seed_this_thread(Some(seed));
        let (mut rng, mut world) = (fastrand::Rng::with_seed(seed), World::new(&NODES[..4]));
        let mut late_reports = Vec::new();
        for _ in 0..150 {
            match rng.u8(..10) {
                0..2 => disturb_nodes(&mut world, &mut rng),
                2..4 => administer(&mut world, &mut rng),
                _ => work(&mut world, &mut rng, &mut late_reports),
            }
        }
        heal(&mut world, rng.bool());
    }
}

fn disturb_nodes(world: &mut World, rng: &mut fastrand::Rng) {
    let [one, other] = [(); 2].map(|()| rng.choice(NODES).unwrap());
    match rng.u8(..7) {
        0 | 1 => world.leave(one),
        2 | 3 => world.join(one),
        4 => drop(world.try_batch(vec![Task::Leave(node(one), 0), world.join_task(other), Task::Tick])),
        5 => world.cluster.known = Knowledge::new(world.state().clone()),
        _ => world.pass(rng.i64(0..70_000)),
    }
}

fn administer(world: &mut World, rng: &mut fastrand::Rng) {
    let (name, number) = (format!("index-{}", rng.u8(..4)), rng.choice(NODES).unwrap());
    if world.state().index_named(&name).is_none() {
        return world.create(&name, rng.u32(1..6), rng.u32(..3));
    }
    let restart = |moves_unreplicated| Some(ShutdownKind::Restart { delay_millis: 90_000, moves_unreplicated });
    let notices = [None, Some(ShutdownKind::Drain), restart(false), restart(true)];
    match rng.u8(..9) {
        0 => world.run(Task::DestroyIndices(vec![name.into()])),
        1 => world.update(&name, json!({"number_of_replicas": rng.u8(..3)})),
        2 => world.update(&name, json!({"auto_expand_replicas": rng.choice(["false", "0-2"])})),
        3 => world.set("exclude._name", rng.bool().then(|| format!("node-{number}"))),
        4 => world.set("awareness.attributes", rng.bool().then_some("zone")),
        5 => world.set("node_concurrent_recoveries", rng.u8(..3)),
        6 => drop(world.give_notice(number, rng.choice(notices).unwrap())),
        _ => {
            let target = format!("node-{}", rng.choice(NODES).unwrap());
            let actions = [Action::MoveTo(target), Action::Cancel { allow_primary: true }, Action::AllocateReplica];
            let command = |action| Command { index: name.clone(), shard: 0, node: format!("node-{number}"), action };
            let commands = rng.choose_multiple(actions, 2).into_iter().map(command).collect();
            world.try_batch(vec![Task::Reroute(Reroute { commands, retry_failed: false, skips_refused: true })]);
        }
    }
}

fn work(world: &mut World, rng: &mut fastrand::Rng, late_reports: &mut Vec<Task>) {
    let Some((shard, routing)) = rng.choice(world.shards()) else { return };
    let Some(assignment) = rng.choice(routing.assignments().copied().collect::<Vec<_>>()) else { return };
    let (since, reason) = (assignment.since, "a fault".to_owned());
    let tasks = match rng.u8(..12) {
        0 => vec![Task::ShardFailed { shard, since, reason, is_damaged: rng.bool() }],
        1 => {
            let dropped = Dropped::Failed { since, reason };
            vec![Task::DropCopies(vec![DropCopy { shard, term: routing.term, dropped }])]
        }
        2 => rng.choose_multiple(late_reports.iter().cloned(), 3),
        3 => {
            let usage = ShardUsage { shard, bytes: rng.u64(..1 << 20), writes_per_second: 0.0 };
            return world.report_usage(assignment.node.0[0], rng.choice([0, 0, 870, 920]).unwrap(), vec![usage]);
        }
        4..7 => return world.write(shard),
        _ => {
            let chosen = rng.choose_multiple(world.recoveries(), 4);
            chosen.into_iter().map(|(shard, assignment)| world.recover(shard, assignment)).collect()
        }
    };
    late_reports.extend(tasks.clone());
    world.try_batch(tasks).into_iter().for_each(|answer| assert!(answer.is_ok()));
}

fn heal(world: &mut World, has_zones: bool) {
    world.set("exclude._name", Value::Null);
    world.set("node_concurrent_recoveries", Value::Null);
    world.set("awareness.attributes", has_zones.then_some("zone"));
    for number in NODES {
        if world.state().node(node(number)).is_none() {
            world.join(number);
        }
        drop(world.give_notice(number, None));
        world.report_usage(number, 0, Vec::new());
    }
    world.run(Task::Reroute(Reroute { retry_failed: true, ..Reroute::default() }));
    world.pass(3_600_000);
    for (shard, routing) in world.shards() {
        let replicas = world.state().index(shard.index).unwrap().settings.number_of_replicas;
        assert!(routing.is_complete(replicas), "{routing:?}");
    }
    assert_eq!((world.cluster.health(), world.cluster.known.next_due()), (Health::Green, None));

    let spread = |counts: &[usize]| counts.iter().max().unwrap() - counts.iter().min().unwrap();
    let is_even = |prefix: &str| {
        let counts = world.counts(prefix, NODES);
        if has_zones { counts.chunks(2).all(|zone| spread(zone) <= 1) } else { spread(&counts) <= 1 }
    };
    assert!(is_even("") && world.state().indices_with_prefix("").all(|index| is_even(&index.name)));
    for (_, routing) in world.shards() {
        let zones: BTreeSet<u8> = routing.assignments().map(|it| it.node.0[0] / 10).collect();
        assert!(!has_zones || zones.len() == routing.assignments().count());
    }
    // A master that starts afresh finds nothing to do either.
    world.cluster.known = Knowledge::new(world.state().clone());
    let moves = world.moves;
    world.settle();
    assert_eq!(world.moves, moves);
}
