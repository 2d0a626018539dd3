mod allocation;
mod membership;
mod metadata;
mod placement;
mod replicas;
mod rig;
pub(crate) mod scale;
mod seeded;
mod service;
mod spreading;
mod world;

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::{
    ClusterId, ClusterState, CopyId, Diff, Health, IndexId, IndexMeta, IndexSettings, Node, NodeId, Result, Roles,
    ShardId, StateVersion,
};
use shoal_rpc::master::{NewIndex, ShardStarted, Task};

use crate::batch::{Inputs, plan};
use crate::draft::Knowledge;

/// A master without its I/O, and a follower that knows only the diffs.
struct Cluster {
    known: Knowledge,
    follower: ClusterState,
    last_diff: Option<Diff>,
    now_millis: i64,
}

impl Cluster {
    fn new() -> Self {
        let state = ClusterState::empty(ClusterId::random());
        Self { follower: state.clone(), known: Knowledge::new(state), last_diff: None, now_millis: 1 }
    }

    fn batch(&mut self, tasks: Vec<Task>) -> Vec<Result<StateVersion>> {
        let planned =
            plan(self.known.clone(), tasks, Inputs { now_millis: self.now_millis, new_index_id: IndexId::random });
        (self.known, self.last_diff) = (planned.known, planned.diff);
        self.last_diff.iter().for_each(|diff| self.follower.apply(diff));
        assert_eq!(contents(&self.follower), contents(&self.known.state));
        planned.answers
    }

    fn run(&mut self, task: Task) -> Result<StateVersion> {
        self.batch(vec![task]).remove(0)
    }

    fn index(&self, name: &str) -> Arc<IndexMeta> {
        self.follower.index_named(name).unwrap().clone()
    }

    /// Reports each shard of the index as started, and returns the copies.
    fn start(&mut self, name: &str) -> Vec<(ShardId, CopyId)> {
        let reports = reports(&self.follower, name);
        self.run(Task::ShardsStarted(reports.clone())).unwrap();
        reports.iter().map(|report| (report.shard, report.copy)).collect()
    }

    fn health(&self) -> Health {
        self.follower.tally().health()
    }
}

fn contents(state: &ClusterState) -> (StateVersion, Vec<shoal_model::Change>, Vec<Arc<str>>, shoal_model::ShardTally) {
    (state.version, state.to_changes(), state.aliases_with_prefix("").cloned().collect(), state.tally())
}

fn reports(state: &ClusterState, name: &str) -> Vec<ShardStarted> {
    let report = |shard| {
        let routing = state.shard(shard).unwrap();
        Some(ShardStarted {
            shard,
            term: routing.term,
            since: routing.primary?.since,
            copy: routing.in_sync.first().copied().unwrap_or_else(CopyId::random),
        })
    };
    state.index_named(name).unwrap().shards().filter_map(report).collect()
}

fn node(number: u8) -> NodeId {
    NodeId([number; 16])
}

fn join(number: u8, copies: &[(ShardId, CopyId)]) -> Task {
    let roles = Roles { master: true, data: true, coordinator: true };
    let node = Node { incarnation: 0, ..Node::new(node(number), format!("node-{number}"), roles) };
    Task::Join { node, copies: copies.to_vec() }
}

fn new_index(name: &str, shards: u32) -> NewIndex {
    index_with(name, &json!({"number_of_shards": shards, "number_of_replicas": 0}))
}

fn index_with(name: &str, settings: &serde_json::Value) -> NewIndex {
    let settings = Some(IndexSettings::flatten(settings).unwrap());
    NewIndex {
        name: name.to_owned(),
        definition: shoal_model::IndexDefinition { settings, ..Default::default() },
        provided_name: None,
    }
}

fn create(name: &str, shards: u32) -> Task {
    Task::CreateIndex(Box::new(new_index(name, shards)))
}
