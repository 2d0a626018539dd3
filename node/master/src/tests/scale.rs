//! What changes cost in a large cluster: in looks at an index or at what a node holds of one, in bytes, and in moves.

use std::cell::Cell;

use shoal_model::{Change, ClusterSettingsUpdate};

use shoal_rpc::master::AliasAction;

use super::*;

thread_local! {
    pub static LOOKS: Cell<usize> = const { Cell::new(0) };
}

/// Nodes that start whatever a diff assigns them. Unlike `World`, this never walks the state.
struct Fleet {
    known: Knowledge,
    now_millis: i64,
    nodes: u32,
    indices: u32,
    recoveries: usize,
    /// Of the diffs, before they are compressed.
    bytes: usize,
}

fn id(number: u32) -> NodeId {
    NodeId(u128::from(number).to_be_bytes())
}

impl Fleet {
    /// In three zones, with about `copies` on each node.
    fn new(nodes: u32, copies: u32) -> Self {
        shoal_model::chance::seed_this_thread(Some(1));
        let known = Knowledge::new(ClusterState::empty(ClusterId::random()));
        let mut fleet = Self { known, now_millis: 0, nodes: 0, indices: 0, recoveries: 0, bytes: 0 };
        let settings =
            json!({"cluster.routing.allocation": {"awareness.attributes": "zone", "cluster_concurrent_rebalance": 20}});
        fleet.settle(vec![Task::Configure(ClusterSettingsUpdate::from_json(&settings).unwrap())]);
        fleet.add_nodes(nodes);
        for _ in 0..nodes * copies / 10 {
            fleet.add_index();
        }
        fleet
    }

    /// The looks and the recoveries that it takes to come to rest after these tasks.
    fn settle(&mut self, mut tasks: Vec<Task>) -> (usize, usize) {
        let before = (LOOKS.get(), self.recoveries);
        let (mut reports, mut rng) = (Vec::new(), fastrand::Rng::with_seed(1));
        while !tasks.is_empty() {
            let inputs = Inputs { now_millis: self.now_millis, new_index_id: IndexId::random };
            let planned = plan(self.known.clone(), tasks, inputs);
            assert!(planned.answers.iter().all(Result::is_ok));
            self.known = planned.known;
            self.bytes += planned.diff.iter().map(|diff| shoal_rpc::wire::encode(diff).unwrap().len()).sum::<usize>();
            for change in planned.diff.into_iter().flat_map(|diff| diff.changes) {
                let Change::PutShard(shard, routing) = change else { continue };
                for new in routing.assignments().filter(|it| it.since == routing.version) {
                    self.recoveries += 1;
                    reports.push(ShardStarted { shard, term: routing.term, since: new.since, copy: CopyId::random() });
                }
            }
            // One at a time is the worst case: each frees a single place among the recoveries.
            let finished = (!reports.is_empty()).then(|| reports.swap_remove(rng.usize(..reports.len())));
            tasks = Vec::from_iter(finished.map(|report| Task::ShardsStarted(vec![report])));
            if let Some(due) = self.known.next_due().filter(|_| tasks.is_empty()) {
                self.now_millis = self.now_millis.max(due);
                tasks.push(Task::Tick);
            }
        }
        assert_eq!(self.known.state.tally().health(), Health::Green);
        (LOOKS.get() - before.0, self.recoveries - before.1)
    }

    fn add_nodes(&mut self, count: u32) -> (usize, usize) {
        let roles = Roles { master: false, data: true, coordinator: false };
        let join = |number: u32| {
            let attributes = [("zone".to_owned(), (number % 3).to_string())].into();
            let node = Node { attributes, incarnation: 0, ..Node::new(id(number), format!("node-{number}"), roles) };
            Task::Join { node, copies: Vec::new() }
        };
        self.nodes += count;
        self.settle((self.nodes - count..self.nodes).map(join).collect())
    }

    fn add_index(&mut self) -> (usize, usize) {
        self.indices += 1;
        let new = super::index_with(&format!("index-{}", self.indices), &json!({"number_of_shards": 5}));
        self.settle(vec![Task::CreateIndex(Box::new(new))])
    }

    fn copies_on(&self, number: u32) -> usize {
        self.known.allocator.loads.assignments_on(id(number))
    }
}

/// `SHOAL_TEST_NODES` asks for a larger cluster.
fn nodes() -> u32 {
    std::env::var("SHOAL_TEST_NODES").map_or(90, |count| count.parse().unwrap())
}

#[test]
fn creating_an_index_costs_about_the_same_in_a_large_cluster() {
    let [small, large] = [(15, 2), (nodes(), 30)].map(|(nodes, copies)| {
        let mut fleet = Fleet::new(nodes, copies);
        (0..30).map(|_| fleet.add_index().0).sum::<usize>()
    });
    assert!(large < 2 * small, "{large} looks against {small}");
}

#[test]
fn a_change_visits_and_sends_no_more_in_a_large_cluster() {
    let add =
        |index: &str| AliasAction::Add { indices: vec![index.into()], names: vec!["a".into()], alias: <_>::default() };
    let remove = AliasAction::Remove { indices: vec!["index-1".into()], patterns: vec!["a".into()], must_exist: None };
    let tasks = [
        Task::CreateIndex(Box::new(super::index_with("new", &json!({"number_of_shards": 5})))),
        Task::PutMapping { indices: vec!["index-1".into()], mapping: json!({"properties": {"n": {"type": "long"}}}) },
        Task::UpdateAliases(vec![add("index-1")]),
        Task::UpdateAliases(vec![remove, add("index-2")]),
        // Deleting another would leave gaps, and balancing would fill them.
        Task::DeleteIndices(vec!["new".into()]),
    ];
    let [small, large] = [(15, 2), (nodes(), 30)].map(|(nodes, copies)| {
        let mut fleet = Fleet::new(nodes, copies);
        tasks.clone().map(|task| {
            let (looks, bytes) = (fleet.known.state.looks(), fleet.bytes);
            fleet.settle(vec![task]);
            (fleet.known.state.looks() - looks, fleet.bytes - bytes)
        })
    });
    for ((few_looks, few_bytes), (looks, bytes)) in small.into_iter().zip(large) {
        assert!(few_looks > 0 && looks <= 2 * few_looks && bytes * 10 <= few_bytes * 12, "{large:?} against {small:?}");
    }
}

#[test]
fn adding_nodes_and_losing_a_zone_copy_little_more_than_they_must() {
    let mut fleet = Fleet::new(nodes(), 33);
    let (looks, moves) = fleet.add_nodes(nodes() / 10);
    let needed: usize = (nodes()..fleet.nodes).map(|number| fleet.copies_on(number)).sum();
    assert!((nodes()..fleet.nodes).all(|number| fleet.copies_on(number) >= 29));
    assert!(moves * 10 <= needed * 12, "{moves} moves for {needed}");
    assert!(looks < moves * 1000, "{looks} looks for {moves} moves");

    let zone = || (0..fleet.nodes).step_by(3);
    let (lost, leaves) = (zone().map(|it| fleet.copies_on(it)).sum::<usize>(), zone().map(|it| Task::Leave(id(it), 0)));
    let (looks, recoveries) = fleet.settle(leaves.collect());
    assert!(recoveries * 10 <= lost * 12, "{recoveries} recoveries for {lost}");
    assert!(looks < recoveries * 1000, "{looks} looks for {recoveries} recoveries");
}
