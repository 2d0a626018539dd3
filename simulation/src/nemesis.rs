//! What goes wrong, and what an operator does meanwhile.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::client::{INDEX, SHARDS, call};
use crate::flaws::{Flaw, promote_stale_copies};
use crate::world::{Ending, Host, World, elapsed, note, pick, roll};

pub async fn strike(world: &Arc<World>, how_long: Duration) {
    let until = elapsed() + how_long;
    while elapsed() < until {
        // Often the next fault lands while the cluster is still dealing with the last.
        sleep(Duration::from_millis(if roll(3) == 0 { roll(60) } else { roll(2500) })).await;
        if roll(2) == 0 {
            // A fault does most harm in the middle of a write.
            drop(timeout(Duration::from_secs(1), world.is_replicating.notified()).await);
        }
        strike_once(world).await;
        if world.flaw == Some(Flaw::PromoteStale) {
            let world = world.clone();
            tokio::spawn(async move { promote_stale_copies(&world).await });
        }
    }
}

async fn strike_once(world: &Arc<World>) {
    let hosts = world.hosts();
    let data: Vec<_> = (0..world.data_nodes).map(Host::Data).collect();
    let (any, any_data) = (pick(&hosts).unwrap(), pick(&data).unwrap());
    let victim = [any, any_data, primary(world).unwrap_or(any_data)][roll(3) as usize];
    let ending = pick(&[Ending::Terminated, Ending::Killed, Ending::PowerCut]).unwrap();
    let disk = world.machines.lock()[&any_data].disk.clone();
    match roll(40) {
        0..5 => world.end(victim, ending).await,
        5..8 => {
            world.end(victim, ending).await;
            world.start(victim).await;
        }
        8..10 => {
            world.end_now(primary(world).unwrap_or(any_data), Ending::Killed);
            *world.is_trap_set.lock() = true;
        }
        10..12 => {
            let cut = if roll(2) == 0 { &hosts } else { &data };
            cut.iter().for_each(|host| world.end_now(*host, Ending::PowerCut));
            join_all(cut.iter().filter(|_| roll(3) > 0).map(|host| world.start(*host))).await;
        }
        12..19 => world.start_all().await,
        19..23 => partition(world, victim, any),
        23..27 => mend_network(world),
        27 => *world.network.trouble.lock() = pick(&[5, 20, 60]).unwrap(),
        28 => {
            disk.set_capacity(Some(disk.used_bytes() + roll(2000)));
            *world.has_filled_a_disk.lock() = true;
        }
        29 if !world.is_async() => disk.fail_next_sync(),
        30 => disk.cut_power_after(roll(30)),
        31..33 => wipe_if_survivable(world, &data),
        _ => operate(world, any_data, pick(&data).unwrap()),
    }
}

fn primary(world: &World) -> Option<Host> {
    let state = &world.etcd.lock().state;
    let routing = pick(state.shards(pick(&state.all_indices().collect::<Vec<_>>())?.id))?;
    routing.primary.map(|primary| Host::of(primary.node))
}

fn partition(world: &World, victim: Host, other: Host) {
    let all: Vec<_> = world.hosts().into_iter().chain([Host::Etcd]).collect();
    let (side, rest): (Vec<Host>, Vec<Host>) = match roll(4) {
        0 => (vec![victim], vec![other]),
        1 => all.iter().partition(|_| roll(2) == 0),
        // Clients still reach it, and it does not hear that it has been replaced.
        2 => {
            (vec![victim], all.into_iter().filter(|it| *it != victim && !matches!(it, Host::Coordinator(0))).collect())
        }
        _ => all.iter().partition(|it| **it == victim),
    };
    let is_one_way = roll(5) == 0;
    note(|| format!("{side:?} are cut off from {rest:?}, one way: {is_one_way}"));
    let pairs = side.iter().flat_map(|&one| rest.iter().map(move |&other| (one, other)));
    let both_ways = pairs.flat_map(|(one, other)| [(one, other), if is_one_way { (one, other) } else { (other, one) }]);
    world.network.cuts.send_modify(|cuts| cuts.extend(both_ways));
}

fn mend_network(world: &World) {
    note(|| "the network is mended".to_owned());
    world.network.cuts.send_replace(Default::default());
    *world.network.trouble.lock() = 0;
}

/// No system survives the loss of a shard's last copy, so a host is wiped only while every primary is elsewhere.
fn wipe_if_survivable(world: &World, data: &[Host]) {
    let state = world.etcd.lock().state.clone();
    let shards: Vec<_> = state.all_indices().flat_map(|index| state.shards(index.id)).collect();
    let is_spare = |host: &&Host| {
        let is_elsewhere = |node| Host::of(node) != **host;
        world.process(**host).is_none()
            && state.nodes().all(|node| is_elsewhere(node.id))
            && shards.iter().all(|routing| routing.active_primary().is_some_and(is_elsewhere))
    };
    data.iter().find(is_spare).into_iter().for_each(|host| world.wipe(*host));
}

fn operate(world: &Arc<World>, from: Host, to: Host) {
    let (from, to) = (format!("{from:?}"), format!("{to:?}"));
    let (line, body) = match roll(8) {
        0..3 => {
            let command = json!({"move": {"index": INDEX, "shard": roll(SHARDS), "from_node": from, "to_node": to}});
            ("POST /_cluster/reroute".to_owned(), json!({"commands": [command]}))
        }
        3 => {
            let excluded = json!({"index.routing.allocation.exclude._name": from});
            (format!("PUT /{INDEX}/_settings"), excluded)
        }
        4 => (format!("PUT /{INDEX}/_settings"), json!({"number_of_replicas": roll(3)})),
        5 => (format!("POST /{INDEX}/_forcemerge?max_num_segments=1"), Value::Null),
        6 => {
            let rate = pick(&["300b", "40mb"]);
            ("PUT /_cluster/settings".to_owned(), json!({"transient": {"indices.recovery.max_bytes_per_sec": rate}}))
        }
        _ => (format!("POST /{INDEX}/_flush"), Value::Null),
    };
    let world = world.clone();
    tokio::spawn(async move { call(&world, &line, body).await });
}

/// Reshards and remaps the index over and over, and now and then thinks better of it.
pub async fn rebuild(world: &World, how_long: Duration) {
    let until = elapsed() + how_long;
    // A cursor follows an index through four rebuilds, of which one may be under way.
    while world.rebuilds() && elapsed() < until && world.handovers() < 3 {
        sleep(Duration::from_millis(roll(3000))).await;
        let mapping = json!({"properties": {"field0": {"type": pick(&["keyword", "double"])}}});
        match roll(8) {
            0 => call(world, &format!("DELETE /{INDEX}/_rebuild"), Value::Null).await,
            1..3 => call(world, &format!("PUT /{INDEX}/_mapping?rebuild=true"), mapping).await,
            _ => call(world, &format!("PUT /{INDEX}/_settings"), json!({"number_of_shards": 1 + roll(4)})).await,
        };
    }
}

/// A disk that has failed stays failed for its process, so that one is restarted, as an operator would.
pub async fn heal(world: &Arc<World>) {
    *world.is_trap_set.lock() = false;
    mend_network(world);
    for host in (0..world.data_nodes).map(Host::Data) {
        let disk = world.machines.lock()[&host].disk.clone();
        disk.set_capacity(None);
        if disk.is_faulty() {
            world.end_now(host, Ending::PowerCut);
        }
    }
    world.start_all().await;
}
