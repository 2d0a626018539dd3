//! A lone server with a cold tier, and an index of logs.

use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Client, NO_WATERMARKS, Process, eventually, lines, shoal};

pub const EAGER: &str = "cold.upload_interval=100ms";
pub const START_MILLIS: u64 = 1_735_689_600_000;

pub struct Server {
    /// For the next start. The later win.
    pub settings: Vec<String>,
    variables: Vec<(String, String)>,
    running: Option<(Process, Client)>,
    pub data: TempDir,
}

impl Server {
    pub fn on_directory(bucket: &Path, settings: &[&str]) -> Self {
        Self::on(&format!("file://{}", bucket.display()), Vec::new(), settings)
    }

    pub fn on(url: &str, variables: Vec<(String, String)>, settings: &[&str]) -> Self {
        let settings = [NO_WATERMARKS, EAGER, &format!("cold.url={url}")]
            .iter()
            .chain(settings)
            .map(ToString::to_string)
            .collect();
        let mut server = Self { settings, variables, running: None, data: tempfile::tempdir().unwrap() };
        server.start();
        server
    }

    pub fn start(&mut self) {
        let mut command = shoal();
        command.envs(self.variables.clone()).args(self.settings.iter().flat_map(|setting| ["-E", setting]));
        let process = Process::spawn("shoal", command.args(["--http", "127.0.0.1:0", "--data"]).arg(self.data.path()));
        let client = Client::new(process.url());
        client.call("GET /_cluster/health?wait_for_status=yellow").has_status(200);
        self.running = Some((process, client));
    }

    pub fn kill(&mut self) {
        self.running.take().unwrap().0.kill();
    }

    pub fn restart_without_cache(&mut self) {
        self.kill();
        std::fs::remove_dir_all(self.data.path().join("cache")).unwrap();
        self.start();
    }

    pub fn cached_files(&self) -> usize {
        files(&self.data.path().join("cache"), "seg").len()
    }

    /// Waits until the volume has segments, and they are all in this tier.
    pub fn await_tier(&self, tier: &str) {
        await_tier(self.data.path(), tier);
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.running.as_ref().unwrap().1
    }
}

/// Unlike the harness's, it bears with files that come and go.
pub fn files(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let own = |path: PathBuf| Vec::from_iter(path.extension().is_some_and(|it| it == extension).then_some(path));
    let mut found: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files(&path, extension) } else { own(path) }).collect();
    found.sort();
    found
}

/// Whether each segment on the volumes under `dir` is a stub.
pub fn coldness(dir: &Path) -> Vec<bool> {
    let on_volumes = files(dir, "seg").into_iter().filter(|path| !path.parent().unwrap().ends_with("cache"));
    on_volumes.filter_map(|path| Some(std::fs::read(path).ok()?.starts_with(b"ShoalCld"))).collect()
}

pub fn await_tier(dir: &Path, tier: &str) {
    let is_there = |all: Vec<bool>| !all.is_empty() && all.iter().all(|&is_cold| is_cold == (tier == "cold"));
    eventually(&format!("the segments are {tier}"), || is_there(coldness(dir)).then_some(()));
}

/// Flushes first, since [`await_tier`] cannot see the segments that are only in memory.
pub fn set_tier(client: &Client, index: &str, tier: &str) {
    client.call(&format!("POST /{index}/_flush")).has_status(200);
    client.send(&format!("PUT /{index}/_settings"), json!({"index.tier": tier})).ok(json!({"acknowledged": true}));
}

pub fn metric(client: &Client, series: &str) -> u64 {
    let page = client.call("GET /metrics").text();
    page.lines()
        .find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
        .unwrap_or_else(|| panic!("no {series}"))
}

/// Nothing merges by itself, so scores depend only on what is written and when it is refreshed. It keeps no
/// graves, which would stay on the volumes.
pub fn create(client: &Client, index: &str, replicas: u32) {
    let properties = json!({
        "@timestamp": {"type": "date"}, "host": {"type": "keyword"}, "bytes": {"type": "long"},
        "message": {"type": "text", "fielddata": true},
        "spans": {"type": "nested", "properties": {"name": {"type": "keyword"}}},
    });
    let settings = json!({
        "number_of_replicas": replicas, "refresh_interval": -1, "merge.policy.segments_per_tier": 100,
        "requests.cache.enable": false, "changes.retention": "0s",
    });
    let body = json!({"settings": settings, "mappings": {"properties": properties}});
    client.send(&format!("PUT /{index}"), body).ok(json!({"acknowledged": true}));
}

/// One each second.
pub fn log_line(number: u64) -> Value {
    let mut rng = fastrand::Rng::with_seed(number);
    let words = [(); 6].map(|()| ["disk", "full", "retry", "timeout", "user", "login"][rng.usize(..6)]).join(" ");
    let spans: Vec<_> = (0..number % 3).map(|_| json!({"name": format!("span-{}", rng.u8(..5))})).collect();
    json!({
        "@timestamp": START_MILLIS + number * 1000, "host": format!("host-{}", rng.u8(..10)), "bytes": rng.u32(..),
        "message": format!("{words} {:032x}", rng.u128(..)), "spans": spans,
    })
}

/// Makes one segment.
pub fn load(client: &Client, index: &str, numbers: Range<u64>) {
    let items = numbers.flat_map(|number| [json!({"index": {"_id": number}}), log_line(number)]);
    client.send(&format!("POST /{index}/_bulk?refresh=true"), lines(items)).ok(json!({"errors": false}));
}

/// Reads every source of an index that has up to 10,000, in the order written.
pub fn sources(client: &Client, index_and_query: &str) -> Vec<Value> {
    let (index, query) = index_and_query.split_once('?').unwrap_or((index_and_query, ""));
    let reply = client.send(&format!("POST /{index}/_search?{query}"), json!({"size": 10_000, "sort": ["_doc"]}));
    reply.ok(json!({"_shards": {"failed": 0}})).hits().iter().map(|hit| hit["_source"].clone()).collect()
}

pub fn log_lines(numbers: Range<u64>) -> Vec<Value> {
    numbers.map(log_line).collect()
}
