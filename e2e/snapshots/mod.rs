//! Snapshots and restores, in directories and on a real S3 server.

mod api;
mod cluster;
mod faults;
mod policies;
mod s3;

use std::ops::Deref;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Client, NO_WATERMARKS, Process, eventually, shoal};

const TAKE: &str = "?wait_for_completion=true";
/// A snapshot of a few hundred documents takes a second or two, in many parts.
const SLOW: [(&str, &str); 2] = [("max_snapshot_bytes_per_sec", "24kb"), ("chunk_size", "1kb")];

/// A lone server that may keep snapshots in a directory.
struct Lone {
    process: Process,
    client: Client,
    data: TempDir,
}

impl Lone {
    fn start(repositories: &Path) -> Self {
        Self::start_with(tempfile::tempdir().unwrap(), &[format!("path.repo={}", repositories.display())], Vec::new())
    }

    fn start_with(data: TempDir, settings: &[String], variables: Vec<(String, String)>) -> Self {
        let mut command = shoal();
        command.args(["-E", NO_WATERMARKS, "--http", "127.0.0.1:0", "--data"]).arg(data.path()).envs(variables);
        let process = Process::spawn("shoal", command.args(settings.iter().flat_map(|setting| ["-E", setting])));
        Self { client: Client::new(process.url()), process, data }
    }

    /// `kill -9`, and a start on the same data.
    fn crash(self, repositories: &Path) -> Self {
        self.process.kill();
        Self::start_with(self.data, &[format!("path.repo={}", repositories.display())], Vec::new())
    }
}

impl Deref for Lone {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// Registers `repo`.
#[track_caller]
fn register(client: &Client, settings: &[(&str, &str)]) {
    let mut body = json!({"type": "fs", "settings": {"location": "repo"}});
    settings.iter().for_each(|(name, value)| body["settings"][name] = json!(value));
    client.send("PUT /_snapshot/repo", body).ok(json!({"acknowledged": true}));
}

/// Its documents compress badly.
#[track_caller]
fn create(client: &Client, index: &str, shards: u32, documents: u64) {
    let settings = json!({"settings": {"number_of_shards": shards, "number_of_replicas": 0}});
    client.send(&format!("PUT /{index}"), settings).has_status(200);
    let mut rng = fastrand::Rng::with_seed(documents);
    client.fill(index, (0..documents).map(|n| json!({"n": n, "noise": format!("{:x}", rng.u128(..))})));
}

#[track_caller]
fn take(client: &Client, name: &str) {
    client.call(&format!("PUT /_snapshot/repo/{name}{TAKE}")).ok(json!({"snapshot": {"state": "SUCCESS"}}));
}

/// Restores every index with a prefix to its name.
#[track_caller]
fn restore(client: &Client, snapshot: &str, prefix: &str) {
    let body = json!({"rename_pattern": "^", "rename_replacement": prefix, "include_aliases": false});
    let reply = client.send(&format!("POST /_snapshot/repo/{snapshot}/_restore{TAKE}"), body);
    reply.ok(json!({"snapshot": {"shards": {"failed": 0}}}));
}

/// Every document with its id, version and sequence number.
#[track_caller]
fn contents(client: &Client, index: &str) -> Vec<Value> {
    client.call(&format!("POST /{index}/_refresh")).has_status(200);
    let reply = client.call(&format!("GET /{index}/_search?size=10000&version&seq_no_primary_term&sort=n"));
    let reply = reply.ok(json!({"_shards": {"failed": 0}}));
    reply.hits().iter().map(|hit| json!([hit["_id"], hit["_version"], hit["_seq_no"], hit["_source"]])).collect()
}

#[track_caller]
fn status(client: &Client, snapshot: &str) -> Value {
    client.call(&format!("GET /_snapshot/repo/{snapshot}/_status")).has_status(200)["snapshots"][0].clone()
}

/// Begins a snapshot, and returns once some of it is written.
#[track_caller]
fn begin(client: &Client, snapshot: &str) {
    client.call(&format!("PUT /_snapshot/repo/{snapshot}")).ok(json!({"accepted": true}));
    let has_written = || status(client, snapshot)["stats"]["processed"]["size_in_bytes"].as_u64().filter(|it| *it > 0);
    eventually("the snapshot is under way", has_written);
}

/// Returns its state.
#[track_caller]
fn await_end(client: &Client, snapshot: &str) -> Value {
    let state =
        || client.call(&format!("GET /_snapshot/repo/{snapshot}")).has_status(200)["snapshots"][0]["state"].clone();
    eventually("the snapshot ends", || Some(state()).filter(|state| state != "IN_PROGRESS"))
}
