//! `kill -9` at random moments.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::ledger::{Ledger, Outcome};
use crate::harness::{Client, Server, eventually};

/// Bounds the loops that a kill is meant to end.
const MOST_REQUESTS: usize = 20_000;

/// Keeps refreshes, flushes, merges and searches going until the server dies.
fn churn(client: &Client, mut rng: Rng) {
    let chores = ["_refresh", "_refresh", "_refresh", "_search", "_flush", "_forcemerge?max_num_segments=1"];
    for _ in 0..MOST_REQUESTS {
        let Ok(reply) = client.try_send(&format!("POST /catch/{}", rng.choice(chores).unwrap()), "") else { return };
        reply.ok(json!({"_shards": {"failed": 0}}));
        thread::sleep(Duration::from_millis(rng.u64(..30)));
    }
}

fn write_until_killed(server: &Server, ledgers: &mut [Ledger], rng: &mut Rng) {
    let client: &Client = server;
    let answered = &AtomicUsize::new(0);
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for ledger in ledgers {
            threads.push(scope.spawn(move || {
                for _ in (0..MOST_REQUESTS).take_while(|_| ledger.write(client) != Outcome::Unanswered) {
                    answered.fetch_add(1, Ordering::Relaxed);
                }
            }));
        }
        let churn_rng = rng.fork();
        threads.push(scope.spawn(|| churn(client, churn_rng)));
        let requests = rng.usize(1..120);
        eventually("enough writes are answered", || {
            let a_thread_failed = threads.iter().any(|thread| thread.is_finished());
            (a_thread_failed || answered.load(Ordering::Relaxed) >= requests).then_some(())
        });
        server.signal(Signal::KILL);
    });
}

fn survives_kills(seed: u64, rounds: usize, translog: Value) {
    let mut rng = Rng::with_seed(seed);
    let mut server = Server::start();
    let merge = json!({"policy": {"segments_per_tier": 2}});
    let settings = json!({"number_of_shards": 3, "refresh_interval": "100ms", "translog": translog, "merge": merge});
    server.send("PUT /catch", json!({"settings": settings})).has_status(200);
    let mut ledgers = [0, 1, 2, 3].map(|writer| Ledger::new("catch", 120, seed * 10 + writer));
    for _ in 0..rounds {
        write_until_killed(&server, &mut ledgers, &mut rng);
        let stopped = server.kill();
        if rng.bool() {
            stopped.start_and_kill(Duration::from_millis(rng.u64(..120)));
        }
        server = stopped.start();
        ledgers.iter_mut().for_each(|ledger| ledger.check(&server));
    }
    assert!(ledgers.iter().all(|ledger| ledger.acknowledged_writes > 0));
}

#[test]
fn no_acknowledged_write_is_lost() {
    survives_kills(1, 15, json!({"flush_threshold_size": "32kb"}));
}

/// Only a power cut may take what has been written but not synced.
#[test]
fn async_durability_loses_nothing_to_a_killed_process() {
    survives_kills(2, 5, json!({"durability": "async"}));
}

#[test]
fn acknowledged_metadata_changes_are_not_lost() {
    let server = Server::start();
    server.fill("replaced", [json!({"life": "first"})]);
    server.call("DELETE /replaced").has_status(200);
    server.call("PUT /replaced").has_status(200);
    server.send("PUT /replaced/_mapping", json!({"properties": {"depth": {"type": "short"}}})).has_status(200);
    server.send("PUT /replaced/_settings", json!({"refresh_interval": "7s"})).has_status(200);
    server.call("PUT /replaced/_alias/current").has_status(200);

    let server = server.kill().start();
    server.call("GET /current").ok(json!({"replaced": {
        "mappings": {"properties": {"depth": {"type": "short"}, "life": null}},
        "settings": {"index": {"refresh_interval": "7s"}},
    }}));
    server.call("GET /replaced/_doc/0").is(404, json!({"found": false}));
}
