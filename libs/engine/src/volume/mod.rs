//! A directory that holds shard copies: one translog and one manifest for all of them, and their segment files.

mod install;
mod ledger;
mod log;
mod manifest;
mod reshard;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use install::PART_SUFFIX;
pub(crate) use ledger::Claim;
use log::SharedLog;
use manifest::Manifest;
pub(crate) use manifest::{Contents, CopyManifest, SegmentManifest};
use parking_lot::{Mutex, MutexGuard};
pub use reshard::Reshard;
use shoal_disk::{Disk, Space, if_exists};
use shoal_model::{CopyId, IndexId, PrimaryTerm, Result, ShardId};
use shoal_segment::{ColdStore, Segment};
use shoal_translog::{Damage, Position, Synced, Translog};

use crate::segments::SegmentFile;

pub struct Volume {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) segments_dir: PathBuf,
    pub(crate) manifest: Manifest,
    pub(crate) log: SharedLog,
    /// Held while a copy is claimed, replaced or deleted.
    pub(crate) changing: Mutex<()>,
    /// Held by a flush. Whoever holds `changing` takes this too, unless the copy has never had an engine.
    pub(crate) flushing: Mutex<()>,
    next_segment_name: AtomicU64,
    buffered_bytes: AtomicIsize,
    cold: OnceLock<Arc<dyn ColdStore>>,
}

impl Volume {
    /// Opens or creates a volume. A copy that lost part of the translog is marked, and never opens again.
    pub fn open(disk: Arc<dyn Disk>, root: &Path) -> Result<Arc<Self>> {
        let segments_dir = root.join("segments");
        disk.create_dir_all(&segments_dir)?;
        let manifest = Manifest::open(disk.clone(), &root.join("manifest"))?;
        let mut copies = manifest.all()?;
        let log_dir = root.join("translog");
        // Before opening it, which would start a new one.
        if if_exists(disk.list(&log_dir))?.is_none_or(|files| files.is_empty()) {
            mark_damaged(&manifest, &mut copies, |_| Some("the translog is missing".to_owned()))?;
        }
        let (translog, recovered) = Translog::open(disk.clone(), log_dir)?;
        mark_damaged(&manifest, &mut copies, |copy| describe_damage(copy, &recovered.damage, translog.end()))?;

        let needed_from = copies.iter().map(|(_, copy)| (copy.copy, Position(copy.log_from))).collect();
        let volume = Self {
            log: SharedLog::new(translog, &needed_from, &recovered.records),
            disk,
            segments_dir,
            manifest,
            changing: Mutex::new(()),
            flushing: Mutex::new(()),
            next_segment_name: AtomicU64::new(0),
            buffered_bytes: AtomicIsize::new(0),
            cold: OnceLock::new(),
        };
        volume.remove_leftovers(&copies.into_iter().collect())?;
        Ok(Arc::new(volume))
    }

    /// Comes before any copy is opened. Without it, cold segments open but cannot be read.
    pub fn use_cold_store(&self, store: Arc<dyn ColdStore>) {
        self.cold.get_or_init(|| store);
    }

    pub(crate) fn open_segment(&self, bytes: Bytes) -> Result<Segment> {
        Segment::open_with(bytes, self.cold.get().map(|store| &**store))
    }

    pub fn copies(&self) -> Result<Vec<(ShardId, CopyId)>> {
        Ok(self.manifest.all()?.into_iter().map(|(shard, manifest)| (shard, manifest.copy)).collect())
    }

    /// The last term that wrote to a copy which is not open, and how many operations it has. `None` if it is not whole,
    /// as when its deletion was cut short.
    pub fn extent_of(&self, shard: ShardId) -> Result<Option<(PrimaryTerm, u64)>> {
        let _exclusive = self.exclusive();
        let Some(CopyManifest { copy, contents, damage: None, .. }) = self.manifest.get(shard)? else {
            return Ok(None);
        };
        for segment in &contents.segments {
            if if_exists(self.disk.open(&self.segment_path(shard, segment.name)))?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(match self.log.standing(copy, contents.history.operations())?.last() {
            Some((_, span)) => crate::record::split(&self.log.read(*span)?).map(|(_, last)| (last.term, last.end()))?,
            None => (contents.history.last_term(), contents.history.operations()),
        }))
    }

    /// Gives shards that have no copy here an empty one, which is one row of the manifest.
    pub fn create_copies(&self, shards: &[ShardId]) -> Result<Vec<CopyId>> {
        let log_from = self.log.end();
        self.log.sync(log_from)?;
        let copies: Vec<_> = shards.iter().map(|_| CopyId::random()).collect();
        let rows = shards.iter().zip(&copies).map(|(shard, copy)| (*shard, CopyManifest::empty(*copy, log_from)));
        self.manifest.put(rows.collect())?;
        copies.iter().for_each(|copy| self.log.register(*copy));
        Ok(copies)
    }

    /// Removes the copy of a shard, whose engine must take no more writes, and any files that are staged for it.
    pub fn delete_copy(&self, shard: ShardId) -> Result<()> {
        let _exclusive = self.exclusive();
        // Without its files the copy is never taken for whole, and a crash leaves no file that nothing names.
        self.remove_files(shard, |_| true)?;
        if let Some(row) = self.manifest.get(shard)? {
            self.manifest.delete(shard)?;
            self.log.unregister(row.copy);
            self.log.release();
        }
        Ok(())
    }

    /// Removes every copy of an index, whose engines must have stopped. If it is cut short, calling it again ends it.
    pub fn delete_index(&self, index: IndexId) -> Result<()> {
        let _exclusive = self.exclusive();
        // Files go first: that makes room for the commit on a full disk.
        if if_exists(self.disk.remove_dir_all(&self.index_dir(index)))?.is_some() {
            self.disk.sync_dir(&self.segments_dir)?;
        }
        self.manifest.delete_index(index)?.into_iter().for_each(|copy| self.log.unregister(copy));
        self.log.release();
        Ok(())
    }

    /// Resolves once the translog is durable through `position`.
    pub fn synced(&self, position: Position) -> impl Future<Output = Result<Synced>> + Send + use<> {
        self.log.translog.synced(position)
    }

    pub fn sync(&self, position: Position) -> Result<()> {
        self.log.sync(position)
    }

    pub fn is_synced(&self, position: Position) -> bool {
        self.log.translog.synced_through() >= position
    }

    /// Fails once the volume can no longer be written to.
    pub fn space(&self) -> Result<Space> {
        self.log.sync(Position::default())?;
        Ok(self.disk.space(&self.segments_dir)?)
    }

    /// Deletes the translog's files that are no longer retained.
    pub fn release_log(&self) {
        self.log.release();
    }

    /// The size of the translog's files.
    pub fn log_bytes(&self) -> u64 {
        self.log.translog.stored_bytes()
    }

    /// The memory that the buffers of all copies hold.
    pub fn buffered_bytes(&self) -> usize {
        self.buffered_bytes.load(Relaxed).max(0) as usize
    }

    /// A copy that is not open cannot flush, and would hold the whole translog back. This writes its records again at
    /// the end of the log, once they are more than `behind` bytes from it.
    pub fn move_aside_closed_copies(&self, behind: u64) -> Result<()> {
        let _exclusive = self.exclusive();
        let copies = self.log.closed_far_behind(behind);
        let rows = if copies.is_empty() { Vec::new() } else { self.manifest.all()? };
        for (shard, row) in rows.into_iter().filter(|(_, row)| copies.contains(&row.copy)) {
            let copy = row.copy;
            let standing = match row.damage {
                None => self.log.standing(copy, row.contents.history.operations())?,
                Some(_) => Vec::new(),
            };
            let commit = |start: Position| self.manifest.put(vec![(shard, CopyManifest { log_from: start.0, ..row })]);
            self.log.rewrite(copy, standing.into_iter().map(|(_, span)| self.log.read(span)), commit)?;
            self.log.release();
        }
        Ok(())
    }

    fn exclusive(&self) -> [MutexGuard<'_, ()>; 2] {
        [self.changing.lock(), self.flushing.lock()]
    }

    pub(crate) fn count_buffered(&self, change: isize) {
        self.buffered_bytes.fetch_add(change, Relaxed);
    }

    pub(crate) fn index_dir(&self, index: IndexId) -> PathBuf {
        self.segments_dir.join(index.to_string())
    }

    fn new_segment_name(&self) -> u64 {
        self.next_segment_name.fetch_add(1, Relaxed)
    }

    pub(crate) fn new_segment_file(&self, shard: ShardId) -> SegmentFile {
        let name = self.new_segment_name();
        SegmentFile::new(self.disk.clone(), self.segment_path(shard, name), name, false)
    }

    pub(crate) fn flushed_segment_file(&self, shard: ShardId, name: u64) -> SegmentFile {
        SegmentFile::new(self.disk.clone(), self.segment_path(shard, name), name, true)
    }

    fn segment_path(&self, shard: ShardId, name: u64) -> PathBuf {
        self.index_dir(shard.index).join(format!("{}-{name}.seg", shard.number))
    }

    /// For a copy that is not open.
    fn remove_unnamed_files(&self, shard: ShardId) -> Result<()> {
        let segments = self.manifest.get(shard)?.map(|row| row.contents.segments).unwrap_or_default();
        let named: HashSet<_> = segments.iter().map(|segment| (shard.number, segment.name)).collect();
        self.remove_files(shard, |file| parse_segment_file(file).is_none_or(|name| !named.contains(&name)))
    }

    fn remove_files(&self, shard: ShardId, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
        let (dir, prefix) = (self.index_dir(shard.index), format!("{}-", shard.number));
        let Some(files) = if_exists(self.disk.list(&dir))? else { return Ok(()) };
        for file in files.iter().filter(|file| file.starts_with(&prefix) && is_unwanted(file)) {
            if_exists(self.disk.remove_file(&dir.join(file)))?;
        }
        Ok(self.disk.sync_dir(&dir)?)
    }

    /// Removes the segments that were never flushed, or were merged away, and finds the next free name.
    /// The files of a shard that the manifest does not know, or knows as damaged, are left alone.
    fn remove_leftovers(&self, copies: &HashMap<ShardId, CopyManifest>) -> Result<()> {
        let named: HashSet<u64> =
            copies.values().flat_map(|copy| &copy.contents.segments).map(|segment| segment.name).collect();
        let mut last_name = named.iter().copied().max().unwrap_or(0);
        let known: BTreeSet<_> = copies.keys().map(|shard| shard.index).collect();
        for index in self.disk.list(&self.segments_dir)?.iter().filter_map(|name| name.parse().ok()) {
            let files = self.disk.list(&self.index_dir(index))?;
            if files.iter().all(|file| file.ends_with(PART_SUFFIX)) && !known.contains(&index) {
                self.disk.remove_dir_all(&self.index_dir(index))?;
            }
            for (number, name) in files.iter().filter_map(|file| parse_segment_file(file)) {
                let shard = ShardId { index, number };
                last_name = last_name.max(name);
                if !named.contains(&name) && copies.get(&shard).is_some_and(|copy| copy.damage.is_none()) {
                    self.disk.remove_file(&self.segment_path(shard, name))?;
                }
            }
        }
        self.next_segment_name.store(last_name + 1, Relaxed);
        Ok(())
    }
}

fn parse_segment_file(file: &str) -> Option<(u32, u64)> {
    let (shard, name) = file.strip_suffix(".seg")?.split_once('-')?;
    shard.parse().ok().zip(name.parse().ok())
}

fn mark_damaged(
    manifest: &Manifest,
    copies: &mut [(ShardId, CopyManifest)],
    find_damage: impl Fn(&CopyManifest) -> Option<String>,
) -> Result<()> {
    let mut damaged = Vec::new();
    for (shard, copy) in copies.iter_mut().filter(|(_, copy)| copy.damage.is_none()) {
        copy.damage = find_damage(copy);
        damaged.extend(copy.damage.is_some().then(|| (*shard, copy.clone())));
    }
    manifest.put(damaged)
}

fn describe_damage(copy: &CopyManifest, damage: &[Damage], log_end: Position) -> Option<String> {
    let needed_from = Position(copy.log_from);
    if log_end < needed_from {
        return Some("the translog is older than the manifest".to_owned());
    }
    let concerns = |damage: &&Damage| damage.at >= needed_from && damage.copy.is_none_or(|owner| owner == copy.copy);
    let at = damage.iter().find(concerns)?.at;
    Some(format!("the translog is damaged at position {at}, so writes that were not flushed may be lost"))
}
