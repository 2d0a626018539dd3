//! Measures how long each failure is felt, with the default settings. docs/cluster.md has the command and the figures.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use super::rig::{Cluster, Shape};
use super::workload::Workload;

const RUNS: usize = 5;

fn report(what: &str, mut measure: impl FnMut(usize) -> Duration) {
    let mut times: Vec<_> = (0..RUNS).map(&mut measure).collect();
    times.sort();
    println!("figure: {what}: median {:.2?}, worst {:.2?}", times[RUNS / 2], times[RUNS - 1]);
}

fn time(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

#[test]
#[ignore = "a measurement that takes minutes"]
fn figures() {
    let mut cluster = Cluster::start(Shape { etcd: 3, masters: 2, data: 3, coordinators: 1 }, &[]);
    cluster.create("probe", 1, 1);
    let work = Workload::start(&cluster, 1);
    let write = |cluster: &Cluster| drop(cluster.send("POST /probe/_doc", json!({})).has_status(201));
    let create = |cluster: &Cluster, name: String| {
        let body = json!({"settings": {"number_of_replicas": 0, "routing.allocation.exclude._name": "data-0"}});
        time(|| drop(cluster.send(&format!("PUT /{name}"), body).ok(json!({"shards_acknowledged": true}))))
    };

    report("a write after kill -9 of its primary's node", |_| {
        let node = cluster.primary_of("probe");
        let took = time(|| {
            cluster.data[node].kill();
            write(&cluster);
        });
        cluster.data[node].start();
        cluster.settle();
        took
    });
    report("a write after SIGSTOP of its primary's node", |_| {
        let node = &cluster.data[cluster.primary_of("probe")];
        node.signal(Signal::STOP);
        let took = time(|| write(&cluster));
        node.signal(Signal::CONT);
        cluster.settle();
        took
    });
    report("a new index after kill -9 of the master", |run| {
        let name = cluster.elected_master().name.clone();
        let took = time(|| {
            cluster.elected_master().kill();
            // A change that was sent to the dead master has an unknown outcome.
            while cluster.call("GET /readyz").status == 200 {}
            create(&cluster, format!("after-{run}"));
        });
        cluster.all().find(|node| node.name == name).unwrap().start();
        cluster.settle();
        took
    });
    report("a new index", |run| create(&cluster, format!("calm-{run}")));
    report("a new index while a data node is frozen", |run| {
        cluster.data[0].signal(Signal::STOP);
        let took = create(&cluster, format!("frozen-{run}"));
        cluster.data[0].signal(Signal::CONT);
        cluster.settle();
        took
    });
    let failures = work.finish(&cluster, 1);
    println!("figure: requests that failed meanwhile: {} {failures:?}", failures.len());
}
