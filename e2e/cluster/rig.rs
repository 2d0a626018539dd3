//! A cluster whose processes can be stopped and started again.

use std::ops::Deref;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use super::hosts::{Host, program};
use crate::harness::{Client, NO_WATERMARKS, Process, eventually};

/// Requests go to its HTTP port through [`Deref`].
pub struct Node {
    pub name: String,
    /// gRPC, or etcd's port for its peers.
    pub address: String,
    pub dir: PathBuf,
    /// The program, and its arguments.
    line: Vec<String>,
    client: Client,
    process: Option<Process>,
    pub host: Host,
}

impl Deref for Node {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Node {
    fn new(role: &str, number: usize, dir: &TempDir) -> Self {
        let (name, host) = (format!("{role}-{number}"), Host::new());
        let client = Client::new(format!("http://{}", host.address()));
        Self {
            dir: dir.path().join(&name),
            name,
            address: host.address(),
            line: Vec::new(),
            client,
            process: None,
            host,
        }
    }

    pub fn start(&mut self) {
        assert!(self.process.is_none());
        let process = Process::spawn(&self.name, self.host.command(&self.line[0]).args(&self.line[1..]));
        if !self.name.starts_with("etcd") {
            process.url();
        }
        self.process = Some(process);
    }

    pub fn kill(&mut self) {
        self.process.take().unwrap().kill();
    }

    pub fn stop(&mut self) {
        self.process.take().unwrap().stop();
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    /// Kills the process, and deletes all that it has stored.
    pub fn wipe(&mut self) {
        self.kill();
        std::fs::remove_dir_all(&self.dir).unwrap();
    }

    pub fn reports(&self, metric: &str) -> bool {
        self.process.is_some()
            && self.try_send("GET /metrics", "").is_ok_and(|page| page.text().lines().any(|line| line == metric))
    }

    pub fn wait_until_ready(&self) {
        let is_ready = || self.try_send("GET /readyz", "").ok().filter(|reply| reply.status == 200);
        eventually(&format!("{} is ready", self.name), is_ready);
    }
}

/// How many processes there are of each kind.
#[derive(Clone, Copy)]
pub struct Shape {
    pub etcd: usize,
    pub masters: usize,
    pub data: usize,
    pub coordinators: usize,
}

pub struct Cluster {
    pub coordinators: Vec<Node>,
    pub data: Vec<Node>,
    pub masters: Vec<Node>,
    pub etcd: Vec<Node>,
    _dir: TempDir,
}

impl Cluster {
    pub fn start(shape: Shape, settings: &[&str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let nodes = |role, count| (0..count).map(|number| Node::new(role, number, &dir)).collect::<Vec<_>>();
        let mut cluster = Self {
            etcd: nodes("etcd", shape.etcd),
            masters: nodes("master", shape.masters),
            data: nodes("data", shape.data),
            coordinators: nodes("coordinator", shape.coordinators),
            _dir: dir,
        };
        let line = |words: &[&str]| words.iter().map(ToString::to_string).collect::<Vec<_>>();
        let peers: Vec<_> = cluster.etcd.iter().map(|it| format!("{}=http://{}", it.name, it.address)).collect();
        for node in &mut cluster.etcd {
            let (peer, dir) = (format!("http://{}", node.address), node.dir.to_str().unwrap());
            node.line = [
                line(&[
                    &program("etcd"),
                    "--name",
                    &node.name,
                    "--data-dir",
                    dir,
                    "--logger",
                    "zap",
                    "--log-level",
                    "error",
                ]),
                line(&["--listen-client-urls", &node.url, "--advertise-client-urls", &node.url]),
                line(&["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]),
                line(&["--initial-cluster", &peers.join(",")]),
            ]
            .concat();
        }
        let etcd = cluster.etcd_urls();
        for node in cluster.all().filter(|node| node.line.is_empty()) {
            let (role, http) = (node.name.split('-').next().unwrap(), node.url.trim_start_matches("http://"));
            let volumes = ["a", "b"].map(|volume| node.dir.join(volume).display().to_string()).join(",");
            node.line = [
                line(&[env!("CARGO_BIN_EXE_shoal"), role, "--name", &node.name, "--etcd", &etcd]),
                line(&["--grpc", &node.address, "--http", http, "-E", "logger.level=info", "-E", NO_WATERMARKS]),
                if node.host.ip == "127.0.0.1" { Vec::new() } else { line(&["-E", "plugins.security.disabled=true"]) },
                if role == "data" { line(&["--data", &volumes]) } else { Vec::new() },
                settings.iter().flat_map(|setting| line(&["-E", setting])).collect(),
            ]
            .concat();
        }
        cluster.all().for_each(Node::start);
        cluster.settle();
        cluster
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Node> {
        [&mut self.etcd, &mut self.masters, &mut self.data, &mut self.coordinators].into_iter().flatten()
    }

    pub fn etcd_urls(&self) -> String {
        self.etcd.iter().map(|node| &*node.url).collect::<Vec<_>>().join(",")
    }

    /// Waits until every node is in the cluster, and every copy has started.
    pub fn settle(&self) {
        let members = || [&self.masters, &self.data, &self.coordinators].into_iter().flatten();
        members().for_each(Node::wait_until_ready);
        let wanted =
            format!("wait_for_nodes={}&wait_for_status=green&wait_for_no_relocating_shards", members().count());
        for coordinator in &self.coordinators {
            eventually("the cluster is whole and green", || {
                let health =
                    coordinator.call(&format!("GET /_cluster/health?{wanted}&wait_for_events=languid&timeout=5s"));
                if health.status != 200 {
                    println!("{}\n{}", health.text(), coordinator.call("GET /_cat/shards").text());
                }
                (health.status == 200).then_some(())
            });
        }
    }

    pub fn wait_for_data_nodes(&self, count: usize) {
        let has_count = || self.call("GET /_cluster/health?local=true")["number_of_data_nodes"] == count;
        eventually(&format!("there are {count} data nodes"), || has_count().then_some(()));
    }

    pub fn elected_master(&mut self) -> &mut Node {
        leader(&mut self.masters, "shoal_master_elected 1")
    }

    pub fn create(&self, index: &str, shards: u32, replicas: u32) {
        let settings =
            json!({"number_of_shards": shards, "number_of_replicas": replicas, "max_result_window": 10_000_000});
        self.send(&format!("PUT /{index}"), json!({"settings": settings})).ok(json!({"acknowledged": true}));
        self.settle();
    }

    /// The data node with the primary of the index's first shard.
    pub fn primary_of(&self, index: &str) -> usize {
        let shards = self.call(&format!("GET /_cat/shards/{index}?format=json")).json;
        let primary =
            shards.as_array().unwrap().iter().find(|row| row["shard"] == "0" && row["prirep"] == "p").unwrap();
        self.data.iter().position(|node| primary["node"] == *node.name).unwrap()
    }
}

/// Requests go to the first coordinator.
impl Deref for Cluster {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.coordinators[0]
    }
}

pub fn leader<'a>(nodes: &'a mut [Node], metric: &str) -> &'a mut Node {
    let found = eventually(metric, || nodes.iter().position(|node| node.reports(metric)));
    &mut nodes[found]
}
