//! Every kind of fault, under load and rebuilds.
//! `SHOAL_TEST_SEEDS` is the number of rounds, each in an order of its own.
//! `SHOAL_TEST_FAULT` keeps only the faults whose names contain it.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::json;

use super::hosts::in_namespace;
use super::rig::{Cluster, Node, Shape, leader};
use super::workload::{INDEX, Workload};
use crate::harness::eventually;

type Fault = fn(&mut Cluster, &Workload, &mut Rng);

const FAULTS: [(&str, Fault); 12] = [
    ("kill a primary's node, and then its successor's", |cluster, work, rng| {
        let first = cluster.primary_of(INDEX);
        cluster.data[first].kill();
        sleep(Duration::from_millis(rng.u64(..300)));
        let second = (first + rng.usize(1..3)) % 3;
        cluster.data[second].kill();
        work.progress();
        [first, second].into_iter().for_each(|node| cluster.data[node].start());
    }),
    ("freeze a primary's node", |cluster, work, _| {
        let node = &cluster.data[cluster.primary_of(INDEX)];
        node.signal(Signal::STOP);
        cluster.wait_for_data_nodes(2);
        work.progress();
        node.signal(Signal::CONT);
    }),
    ("cut a primary's node off from all others", |cluster, work, _| {
        let (node, everyone) = (cluster.primary_of(INDEX), ips(cluster.all()));
        cluster.data[node].host.cut_off_from(&everyone);
        cluster.wait_for_data_nodes(2);
        work.progress();
    }),
    ("cut a primary's node off from the masters, but not from its clients", |cluster, work, _| {
        let masters = ips(&mut cluster.masters);
        cluster.data[cluster.primary_of(INDEX)].host.cut_off_from(&masters);
        cluster.wait_for_data_nodes(2);
        work.progress();
    }),
    ("cut two data nodes off from each other", |cluster, _, rng| {
        let node = rng.usize(..3);
        cluster.data[node].host.cut_off_from(&[cluster.data[(node + 1) % 3].host.ip.clone()]);
        sleep(Duration::from_secs(7));
    }),
    ("kill the master and a data node", |cluster, work, rng| {
        let (master, node) = (elected(cluster), rng.usize(..3));
        cluster.masters[master].kill();
        cluster.data[node].kill();
        work.progress();
        cluster.masters[master].start();
        cluster.data[node].start();
    }),
    ("freeze the master until there is another", |cluster, work, _| {
        let master = elected(cluster);
        cluster.masters[master].signal(Signal::STOP);
        leader(&mut cluster.masters[1 - master..][..1], "shoal_master_elected 1");
        work.progress();
        cluster.masters[master].signal(Signal::CONT);
    }),
    ("cut the master off from etcd", |cluster, work, _| {
        let (master, etcd) = (elected(cluster), ips(&mut cluster.etcd));
        cluster.masters[master].host.cut_off_from(&etcd);
        leader(&mut cluster.masters[1 - master..][..1], "shoal_master_elected 1");
        work.progress();
    }),
    ("cut the master off from everyone but etcd", |cluster, work, _| {
        let master = elected(cluster);
        let others = [&mut cluster.data, &mut cluster.coordinators].into_iter().flatten();
        let others = [ips(others), vec![cluster.masters[1 - master].host.ip.clone()]].concat();
        cluster.masters[master].host.cut_off_from(&others);
        leader(&mut cluster.masters[1 - master..][..1], "shoal_master_elected 1");
        work.progress();
    }),
    ("lose etcd's leader and a primary's node", |cluster, work, rng| {
        let (node, is_frozen) = (cluster.primary_of(INDEX), rng.bool());
        let lost = leader(&mut cluster.etcd, "etcd_server_is_leader 1");
        if is_frozen {
            lost.signal(Signal::STOP)
        } else {
            lost.kill()
        }
        cluster.data[node].kill();
        work.progress();
        if is_frozen {
            lost.signal(Signal::CONT)
        } else {
            lost.start()
        }
        cluster.data[node].start();
    }),
    ("wipe one volume of a node, or both", |cluster, _, rng| {
        let node = &mut cluster.data[rng.usize(..3)];
        node.kill();
        std::fs::remove_dir_all(node.dir.join(["a", "b", ""][rng.usize(..3)])).unwrap();
        node.start();
    }),
    ("kill every process", |cluster, _, rng| {
        cluster.all().for_each(Node::kill);
        let mut all: Vec<_> = cluster.all().collect();
        rng.shuffle(&mut all);
        all.into_iter().for_each(Node::start);
    }),
];

fn ips<'a>(nodes: impl IntoIterator<Item = &'a mut Node>) -> Vec<String> {
    nodes.into_iter().map(|node| node.host.ip.clone()).collect()
}

fn elected(cluster: &mut Cluster) -> usize {
    let name = cluster.elected_master().name.clone();
    cluster.masters.iter().position(|master| master.name == name).unwrap()
}

/// The fault that follows strikes somewhere in the middle of it.
fn begin_rebuild(cluster: &Cluster, rng: &mut Rng) {
    let shards = cluster.call(&format!("GET /{INDEX}/_count"))["_shards"]["total"].as_u64().unwrap();
    let (line, body) = match rng.u8(..3) {
        0 => ("_mapping?rebuild=true", json!({"properties": {"last": {"type": rng.choice(["keyword", "text"])}}})),
        _ => ("_settings", json!({"number_of_shards": (shards + rng.u64(..3)) % 4 + 1})),
    };
    cluster.send(&format!("PUT /{INDEX}/{line}"), body).has_status(200);
    sleep(Duration::from_millis(rng.u64(..500)));
}

#[test]
fn no_fault_loses_or_repeats_an_acknowledged_write() {
    in_namespace(|| {
        let quick = ["discovery.zen.fd.ping_interval=500ms", "discovery.zen.fd.ping_timeout=1s"];
        let mut cluster = Cluster::start(Shape { etcd: 3, masters: 2, data: 3, coordinators: 2 }, &quick);
        let work = Workload::start(&cluster, 2);
        // A node whose volumes are wiped is a new one, and its copies would wait a minute for the old.
        let delay = json!({"unassigned.node_left.delayed_timeout": "15s"});
        cluster.send(&format!("PUT /{INDEX}/_settings"), delay).has_status(200);
        for seed in 0..std::env::var("SHOAL_TEST_SEEDS").map_or(1, |seeds| seeds.parse().unwrap()) {
            let (mut rng, mut faults) = (Rng::with_seed(seed), FAULTS.to_vec());
            faults.retain(|(name, _)| std::env::var("SHOAL_TEST_FAULT").ok().is_none_or(|part| name.contains(&part)));
            assert!(!faults.is_empty(), "no fault has such a name");
            rng.shuffle(&mut faults);
            for (number, (name, fault)) in faults.into_iter().enumerate() {
                work.progress();
                if number % 2 == 0 {
                    begin_rebuild(&cluster, &mut rng);
                }
                println!("== round {seed}: {name}");
                fault(&mut cluster, &work, &mut rng);
                cluster.masters.iter().chain(&cluster.data).for_each(|node| node.host.cut_off_from(&[]));
                cluster.settle();
                let state = || cluster.call(&format!("GET /{INDEX}/_rebuild")).json[INDEX].take();
                let last = eventually("the rebuild ends", || Some(state()).filter(|last| last["state"] != "running"));
                assert_eq!(last["state"], "succeeded", "{last}");
            }
        }
        println!("{} requests failed", work.finish(&cluster, 2).len());
        cluster.all().for_each(Node::kill);
    });
}
