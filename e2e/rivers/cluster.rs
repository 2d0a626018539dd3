//! Rivers on a cluster whose nodes fail.

use rustix::process::Signal;
use serde_json::json;

use super::broker::Broker;
use super::database::Database;
use super::rabbitmq::index;
use super::{ALLOW_LOOPBACK, documents, follows, settles};
use crate::cluster::rig::{Cluster, Shape};
use crate::harness::{Client, eventually};

/// Which coordinator drives the river.
pub fn driver(cluster: &Cluster, client: &Client, river: &str) -> usize {
    let task = eventually("it has a task", || {
        client.call(&format!("GET /_river/{river}"))["task"].as_str().map(str::to_owned)
    });
    let node = task.split_once(':').unwrap().0;
    let name = client.call(&format!("GET /_nodes/{node}"))["nodes"][node]["name"].clone();
    cluster.coordinators.iter().position(|coordinator| name == *coordinator.name).unwrap()
}

#[test]
fn rivers_outlast_their_driver_their_primary_and_the_master() {
    let (database, broker) = (Database::start(&[]), Broker::start());
    let mut cluster = Cluster::start(Shape { etcd: 1, masters: 2, data: 2, coordinators: 2 }, &[ALLOW_LOOPBACK]);
    database
        .run("CREATE TABLE books (id int PRIMARY KEY, round int); INSERT INTO books SELECT generate_series(1, 300), 0");
    for index in ["books", "events"] {
        cluster.create(index, 2, 1);
    }
    cluster.send("PUT /_river/books", database.river("books", json!({}))).has_status(200);
    cluster.send("PUT /_river/events", broker.river("events", json!({}))).has_status(200);
    let change = |round: usize| {
        database.run(&format!("UPDATE books SET round = {round}; DELETE FROM books WHERE id % 10 = {round}"));
        broker.publish((0..100).map(|n| index(round * 100 + n, json!({"round": round}))));
    };
    let arrives = |client: &Client, rounds: usize| {
        database.is_mirrored(client, "books");
        settles(|| (documents(client, "events").len(), rounds * 100));
    };

    let lost = driver(&cluster, &cluster, "events");
    change(1);
    cluster.coordinators[lost].kill();
    change(2);
    arrives(&cluster.coordinators[1 - lost], 2);
    cluster.coordinators[lost].start();
    cluster.settle();

    let primary = cluster.primary_of("books");
    change(3);
    cluster.data[primary].kill();
    change(4);
    cluster.elected_master().stop();
    arrives(&cluster, 4);

    // A driver is frozen with old rows in hand, and wakes once its successor has written newer ones.
    cluster.call("DELETE /_river/events").ok(json!({"acknowledged": true}));
    super::block_writes(&cluster, "books", "write", true);
    database.run("UPDATE books SET round = 5");
    super::backs_off(&cluster, "books", "cluster_block_exception");
    let frozen = driver(&cluster, &cluster, "books");
    cluster.coordinators[frozen].signal(Signal::STOP);
    let other = &cluster.coordinators[1 - frozen];
    database.run("UPDATE books SET round = 6; DELETE FROM books WHERE id > 200");
    super::block_writes(other, "books", "write", false);
    database.is_mirrored(other, "books");
    cluster.coordinators[frozen].signal(Signal::CONT);
    settles(|| (other.call("GET /_cat/nodes").text().matches("coordinator-").count(), 2));
    settles(|| (driver(&cluster, other, "books"), frozen));
    database.run("INSERT INTO books VALUES (1000, 7)");
    database.is_mirrored(other, "books");
    assert_eq!(follows(other, "books")["rejected"], 0);
    settles(|| (other.call("GET /_cat/tasks").text().matches("write/river").count(), 1));
}
