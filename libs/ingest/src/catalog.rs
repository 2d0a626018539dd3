//! The stored pipelines that this node has compiled.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use shoal_model::{ClusterState, RecordKind, Result, StateVersion};
use shoal_script::Scripts;

/// A kind of pipeline.
pub trait Stored: Sized {
    const KIND: RecordKind;

    /// With `scripts`, its scripts must exist and compile now. They are looked up again when it runs.
    fn compile(id: &str, definition: &Value, scripts: Option<&Scripts>) -> Result<Self>;

    /// Its entry in a node's stats.
    fn stats(definition: &Value, compiled: Option<&Self>) -> Value;
}

pub struct Catalog<P>(Mutex<Entries<P>>);

struct Entries<P> {
    by_id: HashMap<Box<str>, Arc<Entry<P>>>,
    /// Deleted pipelines are looked for when there are this many, so that the search costs little for each new one.
    sweep_at: usize,
}

struct Entry<P> {
    version: StateVersion,
    compiled: OnceLock<Result<Arc<P>>>,
}

impl<P> Default for Catalog<P> {
    fn default() -> Self {
        Self(Mutex::new(Entries { by_id: HashMap::default(), sweep_at: 0 }))
    }
}

impl<P: Stored> Catalog<P> {
    /// Compiles it on first use, while other threads that want it wait.
    pub fn get(&self, state: &ClusterState, id: &str) -> Result<Option<Arc<P>>> {
        let Some(record) = state.record(P::KIND, id) else { return Ok(None) };
        let entry = self.entry(state, id, record.version);
        entry.compiled.get_or_init(|| P::compile(id, &record.value, None).map(Arc::new)).clone().map(Some)
    }

    fn entry(&self, state: &ClusterState, id: &str, version: StateVersion) -> Arc<Entry<P>> {
        let mut entries = self.0.lock();
        let known = entries.by_id.get(id);
        if let Some(entry) = known.filter(|entry| entry.version == version) {
            return entry.clone();
        }
        let entry = Arc::new(Entry { version, compiled: OnceLock::new() });
        // A request that began before a change must not push out what came after.
        if known.is_none_or(|known| known.version < version) {
            if entries.by_id.len() >= entries.sweep_at {
                entries.by_id.retain(|id, entry| entry.version > state.version || state.record(P::KIND, id).is_some());
                entries.sweep_at = 2 * entries.by_id.len();
            }
            entries.by_id.insert(id.into(), entry.clone());
        }
        entry
    }

    /// The counters of each stored pipeline, since it last changed.
    pub fn stats(&self, state: &ClusterState) -> Map<String, Value> {
        let describe = |(id, record): (&str, &Arc<shoal_model::Record>)| {
            let entry = self.0.lock().by_id.get(id).filter(|entry| entry.version == record.version).cloned();
            let compiled = entry.as_ref().and_then(|entry| entry.compiled.get()?.as_deref().ok());
            (id.to_owned(), P::stats(&record.value, compiled))
        };
        state.records(P::KIND, "").map(describe).collect()
    }
}
