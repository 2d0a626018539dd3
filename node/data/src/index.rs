//! An index's metadata as this node has it, with its mapping compiled when first needed.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use shoal_engine::{Engine, EngineSettings, Retention, Volume};
use shoal_mapping::{DocumentParser, Mapping};
use shoal_model::succession::Tenure;
use shoal_model::{IndexMeta, Result, ShardId};

/// Shared by the index's shards.
pub struct LocalIndex(ArcSwap<IndexVersion>);

pub struct IndexVersion {
    pub meta: Arc<IndexMeta>,
    mapping: Arc<OnceLock<Result<Arc<Mapping>>>>,
}

impl LocalIndex {
    pub fn new(meta: Arc<IndexMeta>) -> Self {
        Self(ArcSwap::from_pointee(IndexVersion { meta, mapping: Arc::default() }))
    }

    pub fn current(&self) -> Arc<IndexVersion> {
        self.0.load_full()
    }

    /// Returns whether anything has changed that its shards act on.
    pub fn update(&self, meta: &Arc<IndexMeta>) -> bool {
        let old = self.current();
        let mapping =
            if old.meta.mapping_version == meta.mapping_version { old.mapping.clone() } else { Arc::default() };
        self.0.store(Arc::new(IndexVersion { meta: meta.clone(), mapping }));
        old.meta.settings != meta.settings || retention(&old.meta) != retention(meta)
    }

    /// Blocks.
    pub fn open_engine(&self, volume: &Arc<Volume>, shard: ShardId) -> Result<Engine> {
        let index = self.current();
        let mapping = index.mapping()?;
        let mut parser = DocumentParser::new(&mapping);
        let mut reparse = |id: &str, source: &[u8], row: &mut Vec<u8>| parser.parse_accepted(id, source, row);
        Engine::open(volume, shard, index.engine_settings()?, &mut reparse)
    }
}

impl IndexVersion {
    pub fn mapping(&self) -> Result<Arc<Mapping>> {
        self.mapping.get_or_init(|| Mapping::from_stored(&self.meta.mapping, &self.meta.settings).map(Arc::new)).clone()
    }

    pub fn engine_settings(&self) -> Result<EngineSettings> {
        let (gc_deletes, keep_source) = (self.meta.settings.gc_deletes, self.mapping()?.source_enabled());
        Ok(EngineSettings { gc_deletes, keep_source, retention: retention(&self.meta) })
    }
}

/// A rebuild needs every change since it began, and the changes that fill an heir are of use to nobody.
fn retention(index: &IndexMeta) -> Retention {
    /// One that is this far behind will never catch up.
    const REBUILD_BYTES: u64 = 8 << 30;
    let bytes = index.settings.changes_retention_bytes;
    match index.succession.tenure {
        Tenure::Building { .. } => Retention::NONE,
        _ if index.succession.heir.is_some() => Retention { bytes: bytes.max(REBUILD_BYTES), ..Retention::ALL },
        _ => Retention { age: index.settings.changes_retention, bytes },
    }
}
