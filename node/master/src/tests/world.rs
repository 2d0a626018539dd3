//! Data nodes that do as they are assigned, around the real planning, with every diff checked.

use std::collections::{BTreeMap, BTreeSet};

use shoal_model::{Assignment, Change, ClusterSettingsUpdate, SettingsUpdate, ShardRouting, ShutdownKind};
use shoal_rpc::allocation::{Question, ShutdownRequest};
use shoal_rpc::master::{DropCopy, Dropped, ShardUsage, Usage, VolumeUsage};

use super::*;

pub struct World {
    pub cluster: Cluster,
    /// What each node has on disk, and how many writes that holds.
    pub disks: BTreeMap<(NodeId, ShardId), (CopyId, u64)>,
    acknowledged: BTreeMap<ShardId, u64>,
    names_given: BTreeSet<(ShardId, StateVersion)>,
    pub moves: usize,
}

impl World {
    /// A node's zone is its number's tens.
    pub fn new(nodes: &[u8]) -> Self {
        let (disks, acknowledged, names_given) = Default::default();
        let mut world = Self { cluster: Cluster::new(), disks, acknowledged, names_given, moves: 0 };
        nodes.iter().for_each(|number| world.join(*number));
        world
    }

    pub fn state(&self) -> &ClusterState {
        &self.cluster.follower
    }

    pub fn try_batch(&mut self, tasks: Vec<Task>) -> Vec<Result<StateVersion>> {
        let before = self.state().clone();
        let answers = self.cluster.batch(tasks);
        for change in self.cluster.last_diff.clone().into_iter().flat_map(|diff| diff.changes) {
            match change {
                Change::PutShard(shard, routing) if self.state().shard(shard).is_some() => {
                    self.check(shard, &before.shard(shard).cloned().unwrap_or_default(), &routing)
                }
                Change::DeleteIndex(index) => {
                    let named = self.state().tombstone(index).unwrap_or_default();
                    let mut holders = self.disks.keys().filter(|(_, shard)| shard.index == index);
                    assert!(holders.all(|(node, _)| named.contains(node)), "a tombstone misses a node with files");
                    self.disks.retain(|(_, shard), _| shard.index != index);
                }
                _ => {}
            }
        }
        answers
    }

    pub fn run(&mut self, task: Task) {
        self.try_batch(vec![task]).remove(0).unwrap();
    }

    fn check(&mut self, shard: ShardId, old: &ShardRouting, new: &ShardRouting) {
        let nodes: BTreeSet<NodeId> = new.assignments().map(|it| it.node).collect();
        assert_eq!(nodes.len(), new.assignments().count(), "two copies share a node");
        assert!(nodes.iter().all(|node| self.state().node(*node).is_some()), "an assignment outlives its node");
        assert!(new.active_copies().all(|it| new.in_sync.contains(&it.copy.unwrap())), "a started copy is not in sync");
        assert!(new.replicas.is_empty() || new.active_primary().is_some(), "a replica has no primary");
        assert!(!new.in_sync.is_empty() || old.in_sync.is_empty(), "the in-sync set became empty");
        let since = |routing: &ShardRouting| routing.primary.map(|primary| primary.since);
        assert!(new.term > old.term || new.term == old.term && since(new).is_none_or(|it| Some(it) == since(old)));
        for assignment in new.assignments() {
            let earlier = old.assignments().find(|it| it.since == assignment.since);
            assert!(earlier.is_none_or(|it| it.node == assignment.node));
            assert!(earlier.is_some() || self.names_given.insert((shard, assignment.since)), "a name is used twice");
            assert!(
                earlier.is_none() || assignment.is_started() || new.term == old.term,
                "a recovery outlives its term"
            );
            assert!(assignment.replaces.is_none_or(|source| new.assignment_on(source).unwrap().is_started()));
            self.moves += usize::from(earlier.is_none() && assignment.replaces.is_some());
        }
        let acknowledged = self.acknowledged.get(&shard).copied().unwrap_or(0);
        for assignment in new.active_copies() {
            assert_eq!(self.disks[&(assignment.node, shard)], (assignment.copy.unwrap(), acknowledged), "a stale copy");
        }
        if new.is_complete(self.state().index(shard.index).unwrap().settings.number_of_replicas) {
            let state = &self.cluster.follower;
            self.disks.retain(|(node, of), _| *of != shard || nodes.contains(node) || state.node(*node).is_none());
        }
    }

    pub fn join_task(&self, number: u8) -> Task {
        let held = self.disks.iter().filter(|((holder, _), _)| *holder == node(number));
        let mut task = join(number, &held.map(|((_, shard), (copy, _))| (*shard, *copy)).collect::<Vec<_>>());
        if let Task::Join { node, .. } = &mut task {
            node.attributes.insert("zone".into(), (number / 10).to_string());
        }
        task
    }

    pub fn join(&mut self, number: u8) {
        self.run(self.join_task(number));
    }

    pub fn leave(&mut self, number: u8) {
        self.run(Task::Leave(node(number), 0));
    }

    pub fn create(&mut self, name: &str, shards: u32, replicas: u32) {
        self.create_with(name, json!({"number_of_shards": shards, "number_of_replicas": replicas}));
    }

    pub fn create_with(&mut self, name: &str, settings: Value) {
        self.run(Task::CreateIndex(Box::new(super::index_with(name, &settings))));
    }

    pub fn update(&mut self, name: &str, settings: Value) {
        let update = SettingsUpdate::from_json(&settings).unwrap();
        self.run(Task::UpdateSettings { indices: vec![name.into()], update, preserve_existing: false });
    }

    /// Sets `cluster.routing.allocation.{name}`.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        let json = json!({"cluster.routing.allocation": {name: value.into()}});
        let persistent = ClusterSettingsUpdate::from_json(&json).unwrap();
        self.run(Task::UpdateClusterSettings { persistent, transient: ClusterSettingsUpdate::default() });
    }

    pub fn give_notice(&mut self, number: u8, kind: Option<ShutdownKind>) -> Result<StateVersion> {
        let request =
            ShutdownRequest { node: format!("node-{number}"), notice: kind.map(|kind| (kind, String::new())) };
        self.try_batch(vec![Task::Shutdown(request)]).remove(0)
    }

    pub fn ask(&self, question: Question) -> Result<Value> {
        crate::questions::answer(self.cluster.known.clone(), question, self.cluster.now_millis)
    }

    /// A disk of 1000 GiB.
    pub fn report_usage(&mut self, number: u8, used_gib: u64, shards: Vec<ShardUsage>) {
        let volumes = vec![VolumeUsage { total_bytes: 1000 << 30, free_bytes: (1000 - used_gib) << 30 }];
        self.run(Task::Usage(Usage { node: node(number), volumes, shards }));
    }

    pub fn shards(&self) -> Vec<(ShardId, ShardRouting)> {
        let indices = self.state().indices_with_prefix("");
        indices.flat_map(|index| index.shards().zip(self.state().shards(index.id).iter().cloned())).collect()
    }

    pub fn first_shard(&self, name: &str) -> (ShardId, ShardRouting) {
        let shard = self.cluster.index(name).shard(0);
        (shard, self.state().shard(shard).unwrap().clone())
    }

    pub fn recoveries(&self) -> Vec<(ShardId, Assignment)> {
        let of = |(shard, routing): &(ShardId, ShardRouting)| {
            routing.assignments().filter(|it| !it.is_started()).map(|it| (*shard, *it)).collect::<Vec<_>>()
        };
        self.shards().iter().flat_map(of).collect()
    }

    /// Does on the node what the assignment asks, and returns the report of it.
    pub fn recover(&mut self, shard: ShardId, assignment: Assignment) -> Task {
        let routing = self.state().shard(shard).unwrap();
        let (term, since, place) = (routing.term, assignment.since, (assignment.node, shard));
        let found = self.disks.get(&place).copied();
        let held = match routing.primary == Some(assignment) {
            true if routing.in_sync.is_empty() => Some((CopyId::random(), 0)),
            true => found,
            false => {
                let writes = self.disks[&(routing.primary.unwrap().node, shard)].1;
                Some((found.map_or_else(CopyId::random, |(copy, _)| copy), writes))
            }
        };
        let Some(held) = held else {
            return Task::ShardFailed { shard, since, reason: "no such copy".into(), is_damaged: true };
        };
        self.disks.insert(place, held);
        Task::ShardsStarted(vec![ShardStarted { shard, term, since, copy: held.0 }])
    }

    /// A primary drops the copies that it cannot reach, and writes to the rest.
    pub fn write(&mut self, shard: ShardId) {
        let routing = self.state().shard(shard).unwrap().clone();
        if routing.active_primary().is_none() {
            return;
        }
        let drop = |copy| DropCopy { shard, term: routing.term, dropped: Dropped::Absent(copy) };
        self.run(Task::DropCopies(routing.in_sync_copies().map(drop).collect()));
        for assignment in self.state().shard(shard).unwrap().clone().active_copies() {
            self.disks.get_mut(&(assignment.node, shard)).unwrap().1 += 1;
        }
        *self.acknowledged.entry(shard).or_default() += 1;
    }

    /// Somebody has agreed to go back to what this node has.
    pub fn accept_loss(&mut self, shard: ShardId, number: u8) {
        self.acknowledged.insert(shard, self.disks.get(&(node(number), shard)).map_or(0, |(_, writes)| *writes));
    }

    /// Finishes every recovery and takes every tick that is due within `millis`.
    pub fn pass(&mut self, millis: i64) {
        let end = self.cluster.now_millis + millis;
        for _ in 0..2000 {
            let reports: Vec<Task> = self.recoveries().into_iter().map(|(shard, it)| self.recover(shard, it)).collect();
            match self.cluster.known.next_due().filter(|due| *due <= end) {
                _ if !reports.is_empty() => drop(self.try_batch(reports)),
                Some(due) => {
                    self.cluster.now_millis = self.cluster.now_millis.max(due);
                    self.run(Task::Tick);
                }
                None => return self.cluster.now_millis = end,
            }
        }
        panic!("the allocator does not come to rest");
    }

    pub fn settle(&mut self) {
        self.pass(10_000);
    }

    /// How many copies each of these nodes has, of the indices whose names start with `prefix`.
    pub fn counts<const N: usize>(&self, prefix: &str, numbers: [u8; N]) -> [usize; N] {
        let shards = || self.state().indices_with_prefix(prefix).flat_map(|index| self.state().shards(index.id));
        numbers.map(|number| shards().filter(|routing| routing.assignment_on(node(number)).is_some()).count())
    }
}
