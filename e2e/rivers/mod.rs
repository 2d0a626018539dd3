//! Rivers, from real servers on loopback.

mod broker;
mod cluster;
mod database;
mod follower;
mod guards;
mod postgres;
mod rabbitmq;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::cluster::hosts::Host;
use crate::harness::{Client, Server, eventually};
use crate::security::tls::Authority;

const ALLOW_LOOPBACK: &str = "rivers.allowlist=127.0.0.1:*";
/// Of every source.
const PASSWORD: &str = "the-password-of-the-source";

fn server() -> Server {
    Server::start_with(&[ALLOW_LOOPBACK])
}

fn free_port() -> u16 {
    Host::new().address().rsplit_once(':').unwrap().1.parse().unwrap()
}

/// Makes a directory with `certificate`, `key` and `authorities`.
fn certificate(dir: &Path) -> PathBuf {
    Authority::new("sources").issue(&dir.join("tls"), &["127.0.0.1"])
}

fn authorities(dir: &Path) -> String {
    std::fs::read_to_string(dir.join("tls/authorities")).unwrap()
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Polls until `probe` gives what is expected, and shows the last answer if it never does.
#[track_caller]
fn settles<T: PartialEq + std::fmt::Debug>(mut probe: impl FnMut() -> (T, T)) {
    struct Last(String);
    impl Drop for Last {
        fn drop(&mut self) {
            if std::thread::panicking() {
                println!("{:.4000}", self.0);
            }
        }
    }
    let mut last = Last(String::new());
    eventually("they are the same", || {
        let (found, expected) = probe();
        last.0 = format!("found    {:.1900}\nexpected {expected:?}", format!("{found:?}"));
        (found == expected).then_some(())
    });
}

/// The river's status, once `holds`.
#[track_caller]
fn status_when(client: &Client, river: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    settles(|| {
        status = client.call(&format!("GET /_river/{river}")).has_status(200)["status"].clone();
        (if holds(&status) { String::new() } else { status.to_string() }, String::new())
    });
    status
}

#[track_caller]
fn backs_off(client: &Client, river: &str, words: &str) -> Value {
    let says = |status: &Value| status["last_error"]["reason"].as_str().is_some_and(|reason| reason.contains(words));
    status_when(client, river, |status| status["state"] == "backing_off" && says(status))
}

#[track_caller]
fn follows(client: &Client, river: &str) -> Value {
    status_when(client, river, |status| status["state"] == "running" && status["phase"] == "following")
}

#[track_caller]
fn steer(client: &Client, river: &str, verb: &str) {
    client.call(&format!("POST /_river/{river}/{verb}")).ok(json!({"acknowledged": true}));
}

/// Each source by its id. There are none while the index cannot be searched.
fn documents(client: &Client, index: &str) -> BTreeMap<String, Value> {
    client.call(&format!("POST /{index}/_refresh"));
    let found = client.call(&format!("GET /{index}/_search?size=10000"));
    let hits = found["hits"]["hits"].as_array().into_iter().flatten();
    hits.map(|hit| (hit["_id"].as_str().unwrap().to_owned(), hit["_source"].clone())).collect()
}

#[track_caller]
fn holds(client: &Client, index: &str, expected: Value) {
    settles(|| (json!(documents(client, index)), expected.clone()));
}

#[track_caller]
fn block_writes(client: &Client, index: &str, block: &str, is_on: bool) {
    client.send(&format!("PUT /{index}/_settings"), json!({format!("index.blocks.{block}"): is_on})).has_status(200);
}
