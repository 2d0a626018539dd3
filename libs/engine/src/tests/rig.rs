//! A volume with a few shards, and documents that need no mapping.

use std::path::Path;
use std::sync::Arc;

use shoal_disk::Disk;
use shoal_model::{Expect, IndexId, PrimaryTerm, Result, ShardId};
use shoal_rows::{FieldId, RowWriter, TextOptions};

use crate::{Engine, EngineSettings, Mark, Volume};

pub const INDEX: IndexId = IndexId([7; 16]);
pub const WORDS: FieldId = FieldId::FIRST_MAPPED;
pub const LENGTH: FieldId = FieldId(17);
pub const TERM: PrimaryTerm = PrimaryTerm(1);

pub fn shard(number: u32) -> ShardId {
    ShardId { index: INDEX, number }
}

/// A source is words with spaces between.
pub fn row(source: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut row = RowWriter::new(&mut bytes);
    row.number(LENGTH, source.len() as u64);
    let mut text = row.text(WORDS, TextOptions::ALL);
    source.split(|&byte| byte == b' ').zip(0..).for_each(|(word, position)| text.token(word, position));
    drop(text);
    bytes
}

pub struct Rig {
    pub volume: Arc<Volume>,
    pub engines: Vec<Arc<Engine>>,
}

impl Rig {
    pub fn open(disk: Arc<dyn Disk>, shards: u32) -> Result<Self> {
        let volume = open_volume(disk)?;
        let known: Vec<_> = volume.copies()?.into_iter().map(|(shard, _)| shard).collect();
        volume.create_copies(&(0..shards).map(shard).filter(|shard| !known.contains(shard)).collect::<Vec<_>>())?;
        let engines = (0..shards).map(|number| open_engine(&volume, number)).collect::<Result<_>>()?;
        Ok(Self { volume, engines })
    }

    /// Writes one document, and waits until it is durable.
    pub fn put(&self, shard: usize, id: &str, source: &str) -> Result<()> {
        let mut writer = self.engines[shard].writer(TERM)?;
        writer.index(id, None, Expect::Anything, source.as_bytes(), &row(source.as_bytes()))?;
        self.commit(shard, writer.finish(None)?)
    }

    /// As for a shard with no replica.
    pub fn commit(&self, shard: usize, mark: Mark) -> Result<()> {
        self.volume.sync(mark.log).map(|()| _ = self.engines[shard].commit(mark.operations))
    }

    pub fn flush(&self, shard: usize) -> Result<()> {
        crate::flush(&[&self.engines[shard]]).remove(0)
    }
}

pub fn open_volume(disk: Arc<dyn Disk>) -> Result<Arc<Volume>> {
    Volume::open(disk, Path::new("volume"))
}

pub fn reparse(_id: &str, source: &[u8], out: &mut Vec<u8>) -> Result<()> {
    out.extend(row(source));
    Ok(())
}

/// As a primary with no replica, to which all that survived is committed.
pub fn open_engine(volume: &Arc<Volume>, number: u32) -> Result<Arc<Engine>> {
    let engine = Engine::open(volume, shard(number), EngineSettings::default(), &mut reparse)?;
    engine.enter_term(TERM);
    engine.commit(u64::MAX);
    engine.refresh().map(|_| Arc::new(engine))
}

pub fn source_of(engine: &Engine, id: &str) -> Option<String> {
    engine.get_realtime(id).unwrap().0.map(|found| String::from_utf8(found.source.unwrap().into()).unwrap())
}
