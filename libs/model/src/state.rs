//! The cluster state: persistent maps, so that holding a version is free and a change costs what it changes.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use imbl::{HashMap, OrdMap, OrdSet};

use crate::{
    Age, Change, ClusterId, ClusterSettings, Diff, IndexId, IndexMeta, MasterTerm, Node, NodeId, Record, RecordKey,
    RecordKind, ScriptCode, ShardId, ShardRouting, ShardTally, Shutdown, StateVersion, Template, TemplateKind,
};

#[derive(Clone, Debug)]
pub struct ClusterState {
    pub cluster: ClusterId,
    pub term: MasterTerm,
    pub version: StateVersion,
    nodes: OrdMap<NodeId, Arc<Node>>,
    indices: HashMap<IndexId, IndexEntry>,
    names: OrdMap<Arc<str>, IndexId>,
    /// The indices that no name reaches.
    unlisted: OrdSet<IndexId>,
    ages: OrdMap<Age, IndexId>,
    aliases: OrdMap<Arc<str>, OrdSet<IndexId>>,
    /// Each with its indices by generation.
    streams: OrdMap<Arc<str>, OrdSet<(u64, IndexId)>>,
    tombstones: OrdMap<IndexId, Arc<[NodeId]>>,
    scripts: OrdMap<Arc<str>, Arc<ScriptCode>>,
    /// No later version has changed a script.
    scripts_version: StateVersion,
    records: OrdMap<Arc<str>, Arc<Record>>,
    /// By kind.
    templates: [OrdMap<Arc<str>, Arc<Template>>; 3],
    settings: Arc<ClusterSettings>,
    shutdowns: OrdMap<NodeId, Arc<Shutdown>>,
    tally: ShardTally,
    #[cfg(feature = "looks")]
    looks: Arc<std::sync::atomic::AtomicUsize>,
}

#[derive(Clone, Debug)]
struct IndexEntry {
    meta: Arc<IndexMeta>,
    shards: Arc<Vec<ShardRouting>>,
    tally: ShardTally,
}

impl ClusterState {
    pub fn empty(cluster: ClusterId) -> Self {
        Self {
            cluster,
            term: MasterTerm::default(),
            version: StateVersion::default(),
            nodes: OrdMap::new(),
            indices: HashMap::new(),
            names: OrdMap::new(),
            unlisted: OrdSet::new(),
            ages: OrdMap::new(),
            aliases: OrdMap::new(),
            streams: OrdMap::new(),
            tombstones: OrdMap::new(),
            scripts: OrdMap::new(),
            scripts_version: StateVersion::default(),
            records: OrdMap::new(),
            templates: Default::default(),
            settings: Arc::default(),
            shutdowns: OrdMap::new(),
            tally: ShardTally::default(),
            #[cfg(feature = "looks")]
            looks: Arc::default(),
        }
    }

    /// The beginning of a state that [`Self::to_changes`] has described.
    pub fn blank_at(cluster: ClusterId, term: MasterTerm, version: StateVersion) -> Self {
        Self { term, version, scripts_version: version, ..Self::empty(cluster) }
    }

    /// How often an index has been looked up in this state and in those that share its past.
    #[cfg(feature = "looks")]
    pub fn looks(&self) -> usize {
        self.looks.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn entry(&self, id: IndexId) -> Option<&IndexEntry> {
        #[cfg(feature = "looks")]
        self.looks.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        self.indices.get(&id)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.nodes.values()
    }

    pub fn node(&self, id: NodeId) -> Option<&Arc<Node>> {
        self.nodes.get(&id)
    }

    pub fn index(&self, id: IndexId) -> Option<&Arc<IndexMeta>> {
        self.entry(id).map(|entry| &entry.meta)
    }

    pub fn index_named(&self, name: &str) -> Option<&Arc<IndexMeta>> {
        self.index(*self.names.get(name)?)
    }

    /// The indices whose names start with `prefix`, in name order.
    pub fn indices_with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Arc<IndexMeta>> {
        with_prefix(&self.names, prefix).filter_map(|(_, id)| self.index(*id))
    }

    /// Those that are being built or have retired, too.
    pub fn all_indices(&self) -> impl Iterator<Item = &Arc<IndexMeta>> {
        self.indices_with_prefix("").chain(self.unlisted_indices())
    }

    pub fn unlisted_indices(&self) -> impl Iterator<Item = &Arc<IndexMeta>> {
        self.unlisted.iter().filter_map(|id| self.index(*id))
    }

    /// The indices within a range of ages, oldest first.
    pub fn indices_by_age(&self, ages: (Bound<Age>, Bound<Age>)) -> impl DoubleEndedIterator<Item = &Arc<IndexMeta>> {
        self.ages.range(ages).filter_map(|(_, id)| self.index(*id))
    }

    pub fn is_alias(&self, name: &str) -> bool {
        self.aliases.contains_key(name)
    }

    /// The indices that an alias points to.
    pub fn aliased<'a>(&'a self, alias: &str) -> impl Iterator<Item = &'a Arc<IndexMeta>> + use<'a> {
        self.aliases.get(alias).into_iter().flatten().filter_map(|id| self.index(*id))
    }

    /// The alias names that start with `prefix`, in order.
    pub fn aliases_with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Arc<str>> {
        with_prefix(&self.aliases, prefix).map(|(name, _)| name)
    }

    pub fn is_stream(&self, name: &str) -> bool {
        self.streams.contains_key(name)
    }

    /// The indices of a data stream, from the oldest to the one that takes its writes.
    pub fn backing<'a>(&'a self, stream: &str) -> impl DoubleEndedIterator<Item = &'a Arc<IndexMeta>> + use<'a> {
        self.streams.get(stream).into_iter().flatten().filter_map(|(_, id)| self.index(*id))
    }

    /// The names of the data streams that start with `prefix`, in order.
    pub fn streams_with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Arc<str>> {
        with_prefix(&self.streams, prefix).map(|(name, _)| name)
    }

    /// Whether an index, an alias or a data stream has this name.
    pub fn has_name(&self, name: &str) -> bool {
        self.names.contains_key(name) || self.is_alias(name) || self.is_stream(name)
    }

    /// The index that takes the writes sent to an alias or a data stream.
    pub fn write_index(&self, name: &str) -> Option<&Arc<IndexMeta>> {
        let alone = self.aliased(name).nth(1).is_none();
        let takes_writes =
            |index: &IndexMeta| index.aliases.get(name).and_then(|it| it.is_write_index).unwrap_or(alone);
        self.backing(name).next_back().or_else(|| self.aliased(name).find(|index| takes_writes(index)))
    }

    /// An index's shards by number; none if there is no such index.
    pub fn shards(&self, index: IndexId) -> &[ShardRouting] {
        self.entry(index).map_or(&[], |entry| &entry.shards)
    }

    pub fn shard(&self, shard: ShardId) -> Option<&ShardRouting> {
        self.shards(shard.index).get(shard.number as usize)
    }

    /// The oldest state that agrees with this one about a shard. A request names that, so that a node which is behind
    /// on other indices need not catch up.
    pub fn version_of(&self, shard: ShardId) -> StateVersion {
        let both = self.index(shard.index).zip(self.shard(shard));
        both.map_or(self.version, |(index, routing)| index.version.max(routing.version))
    }

    pub fn is_deleted(&self, index: IndexId) -> bool {
        self.tombstones.contains_key(&index)
    }

    pub fn tombstones(&self) -> impl Iterator<Item = IndexId> {
        self.tombstones.keys().copied()
    }

    /// The nodes that may still hold files of a deleted index.
    pub fn tombstone(&self, index: IndexId) -> Option<&[NodeId]> {
        self.tombstones.get(&index).map(|nodes| &**nodes)
    }

    pub fn template(&self, kind: TemplateKind, name: &str) -> Option<&Arc<Template>> {
        self.templates[kind as usize].get(name)
    }

    pub fn templates(&self, kind: TemplateKind) -> impl ExactSizeIterator<Item = (&Arc<str>, &Arc<Template>)> {
        self.templates[kind as usize].iter()
    }

    pub fn script(&self, id: &str) -> Option<&Arc<ScriptCode>> {
        self.scripts.get(id)
    }

    pub fn scripts(&self) -> impl ExactSizeIterator<Item = (&Arc<str>, &Arc<ScriptCode>)> {
        self.scripts.iter()
    }

    /// The oldest state that has the same scripts as this one, or a later one.
    pub fn scripts_version(&self) -> StateVersion {
        self.scripts_version
    }

    pub fn record(&self, kind: RecordKind, name: &str) -> Option<&Arc<Record>> {
        self.record_at(&kind.key(name))
    }

    pub fn record_at(&self, key: &RecordKey) -> Option<&Arc<Record>> {
        self.records.get(&key.0)
    }

    /// The records of a kind whose names start with `prefix`, by name and in order.
    pub fn records<'a>(
        &'a self,
        kind: RecordKind,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Arc<Record>)> + use<'a> {
        let RecordKey(start) = kind.key(prefix);
        let found = self.records.range(start.clone()..).take_while(move |(key, _)| key.starts_with(&*start));
        found.map(move |(key, record)| (&key[kind.0.len() + 1..], record))
    }

    pub fn all_records(&self) -> impl ExactSizeIterator<Item = (RecordKey, &Arc<Record>)> {
        self.records.iter().map(|(key, record)| (RecordKey(key.clone()), record))
    }

    pub fn settings(&self) -> &Arc<ClusterSettings> {
        &self.settings
    }

    pub fn shutdown(&self, node: NodeId) -> Option<&Arc<Shutdown>> {
        self.shutdowns.get(&node)
    }

    pub fn shutdowns(&self) -> impl ExactSizeIterator<Item = (NodeId, &Arc<Shutdown>)> {
        self.shutdowns.iter().map(|(node, shutdown)| (*node, shutdown))
    }

    /// Of the listed indices.
    pub fn tally(&self) -> ShardTally {
        self.tally
    }

    pub fn index_tally(&self, index: IndexId) -> ShardTally {
        self.entry(index).map(|entry| entry.tally).unwrap_or_default()
    }

    pub fn apply(&mut self, diff: &Diff) {
        assert_eq!(diff.version, self.version.next(), "a diff applies only to the version before it");
        self.term = diff.term;
        self.version = diff.version;
        diff.changes.iter().for_each(|change| self.apply_change(change));
    }

    /// Applies one change and leaves the version alone, as the master does while it drafts a diff.
    pub fn apply_change(&mut self, change: &Change) {
        match change {
            Change::PutNode(node) => drop(self.nodes.insert(node.id, node.clone())),
            Change::RemoveNode(id) => drop(self.nodes.remove(id)),
            Change::PutIndex(meta) => self.put_index(meta),
            Change::DeleteIndex(id) => {
                let holders: BTreeSet<NodeId> = self.shards(*id).iter().flat_map(ShardRouting::holders).collect();
                self.take_index(*id);
                self.tombstones.insert(*id, holders.into_iter().collect());
            }
            Change::PutTombstone(id, nodes) => drop(self.tombstones.insert(*id, nodes.as_slice().into())),
            Change::ForgetTombstone(id) => drop(self.tombstones.remove(id)),
            Change::PutShard(shard, routing) => self.put_shard(*shard, routing),
            Change::PutScript(id, code) => drop(self.edit_scripts().insert(id.clone(), code.clone())),
            Change::PutTemplate(kind, name, it) => {
                drop(self.templates[*kind as usize].insert(name.clone(), it.clone()))
            }
            Change::DeleteTemplate(kind, name) => drop(self.templates[*kind as usize].remove(name)),
            Change::DeleteScript(id) => drop(self.edit_scripts().remove(id)),
            Change::PutRecord(key, record) => drop(self.records.insert(key.0.clone(), record.clone())),
            Change::DeleteRecord(key) => drop(self.records.remove(&key.0)),
            Change::PutSettings(settings) => self.settings = settings.clone(),
            Change::PutShutdown(node, shutdown) => drop(self.shutdowns.insert(*node, shutdown.clone())),
            Change::RemoveShutdown(node) => drop(self.shutdowns.remove(node)),
        }
    }

    fn edit_scripts(&mut self) -> &mut OrdMap<Arc<str>, Arc<ScriptCode>> {
        self.scripts_version = self.version;
        &mut self.scripts
    }

    fn put_index(&mut self, meta: &Arc<IndexMeta>) {
        let replicas = meta.settings.number_of_replicas;
        let (shards, kept_tally) = match self.take_index(meta.id) {
            Some(old) => (old.shards, (old.meta.settings.number_of_replicas == replicas).then_some(old.tally)),
            None => (Arc::new(vec![ShardRouting::default(); meta.keys.shards as usize]), None),
        };
        let tally = kept_tally.unwrap_or_else(|| {
            let mut tally = ShardTally::default();
            shards.iter().for_each(|shard| tally += shard.tally(replicas));
            tally
        });
        self.indices.insert(meta.id, IndexEntry { meta: meta.clone(), shards, tally });
        if !meta.is_listed() {
            self.unlisted.insert(meta.id);
            return;
        }
        self.tally += tally;
        self.names.insert(meta.name.clone(), meta.id);
        self.ages.insert(meta.age(), meta.id);
        for alias in meta.aliases.keys() {
            self.aliases.entry(alias.clone()).or_default().insert(meta.id);
        }
        if let Some(backing) = &meta.lineage.backs {
            self.streams.entry(backing.stream.clone()).or_default().insert((backing.generation, meta.id));
        }
    }

    fn take_index(&mut self, id: IndexId) -> Option<IndexEntry> {
        let entry = self.indices.remove(&id)?;
        if self.unlisted.remove(&id).is_some() {
            return Some(entry);
        }
        self.tally -= entry.tally;
        // Within a diff, another index may have taken the name already.
        if self.names.get(&entry.meta.name) == Some(&id) {
            self.names.remove(&entry.meta.name);
        }
        if self.ages.get(&entry.meta.age()) == Some(&id) {
            self.ages.remove(&entry.meta.age());
        }
        for alias in entry.meta.aliases.keys() {
            let Some(members) = self.aliases.get_mut(alias) else { continue };
            members.remove(&id);
            if members.is_empty() {
                self.aliases.remove(alias);
            }
        }
        if let Some(backing) = &entry.meta.lineage.backs
            && let Some(members) = self.streams.get_mut(&backing.stream)
        {
            members.remove(&(backing.generation, id));
            if members.is_empty() {
                self.streams.remove(&backing.stream);
            }
        }
        Some(entry)
    }

    fn put_shard(&mut self, shard: ShardId, routing: &ShardRouting) {
        let Some(entry) = self.indices.get_mut(&shard.index) else { return };
        let replicas = entry.meta.settings.number_of_replicas;
        let Some(slot) = Arc::make_mut(&mut entry.shards).get_mut(shard.number as usize) else { return };
        for tally in [&mut entry.tally].into_iter().chain(entry.meta.is_listed().then_some(&mut self.tally)) {
            *tally -= slot.tally(replicas);
            *tally += routing.tally(replicas);
        }
        *slot = routing.clone();
    }
}

fn with_prefix<'a, V>(map: &'a OrdMap<Arc<str>, V>, prefix: &'a str) -> impl Iterator<Item = (&'a Arc<str>, &'a V)> {
    map.range::<_, str>((Bound::Included(prefix), Bound::Unbounded))
        .take_while(move |(name, _)| name.starts_with(prefix))
}
