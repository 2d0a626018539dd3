//! Making a copy from another's image: its files arrive as parts, and one commit of the manifest turns them into it.

use std::path::PathBuf;

use bytes::Bytes;
use shoal_disk::if_exists;
use shoal_model::{CopyId, Error, ErrorKind, History, Result, ShardId};
use shoal_segment::{DocId, Segment};

use super::{Contents, CopyManifest, SegmentManifest, Volume};
use crate::{Image, ImageFile};

pub const PART_SUFFIX: &str = ".part";

impl Volume {
    /// How much of a file has arrived, in this attempt or an earlier one.
    pub fn staged_bytes(&self, shard: ShardId, file: ImageFile) -> Result<u64> {
        let part = if_exists(self.disk.open(&self.part_path(shard, file)))?;
        Ok(part.map_or(Ok(0), |part| part.len())?.min(file.length))
    }

    pub fn stage(&self, shard: ShardId, file: ImageFile, offset: u64, bytes: &[u8]) -> Result<()> {
        let path = self.part_path(shard, file);
        let part = match if_exists(self.disk.open(&path))? {
            Some(part) => part,
            None => self.disk.create_dir_all(&self.index_dir(shard.index)).and_then(|()| self.disk.create(&path))?,
        };
        Ok(part.write_at(offset, bytes)?)
    }

    /// Checks every byte of a file that has arrived, and makes it durable. One that is damaged is thrown away.
    pub fn verify_staged(&self, shard: ShardId, file: ImageFile) -> Result<()> {
        let path = self.part_path(shard, file);
        let verify = || {
            self.disk.open(&path)?.sync()?;
            Segment::open(self.disk.map(&path)?)?.verify()
        };
        verify().inspect_err(|_| drop(self.disk.remove_file(&path)))
    }

    /// Stages the stubs of cold segments, each with its deleted documents, as the whole of a copy.
    pub fn stage_stubs(
        &self,
        shard: ShardId,
        history: History,
        stubs: impl Iterator<Item = (Bytes, impl Iterator<Item = DocId>)>,
    ) -> Result<Image> {
        let mut image = Image { contents: Contents::after(history), files: Vec::new(), tombstones: Vec::new() };
        for (stub, deleted) in stubs {
            let file = ImageFile::of_bytes(&stub);
            self.stage(shard, file, 0, &stub)?;
            self.verify_staged(shard, file)?;
            image.files.push(file);
            image.contents.segments.push(SegmentManifest::with_deleted(0, deleted));
        }
        Ok(image)
    }

    /// Replaces the volume's copy of a shard, which must not be open, by the verified files of `image` and the
    /// `records` that follow it. A crash leaves the old copy or the new.
    pub fn install(&self, shard: ShardId, copy: CopyId, image: &Image, records: Vec<Bytes>) -> Result<()> {
        let _exclusive = self.exclusive();
        let (old, mut contents) = (self.manifest.get(shard)?, image.contents.clone());
        if contents.segments.len() != image.files.len() {
            return Err(Error::new(ErrorKind::IllegalState, "a shard's image miscounts its files"));
        }
        for (segment, file) in contents.segments.iter_mut().zip(&image.files) {
            segment.name = self.new_segment_name();
            self.disk.rename(&self.part_path(shard, *file), &self.segment_path(shard, segment.name))?;
        }
        if !image.files.is_empty() {
            self.disk.sync_dir(&self.index_dir(shard.index))?;
        }
        self.log.register(copy);
        let row = |log_from: shoal_translog::Position| CopyManifest { contents, ..CopyManifest::empty(copy, log_from) };
        let commit = |log_from| self.manifest.put(vec![(shard, row(log_from))]);
        self.log.rewrite(copy, records.into_iter().map(Ok), commit)?;
        if let Some(old) = old.filter(|old| old.copy != copy) {
            self.log.unregister(old.copy);
        }
        self.remove_unnamed_files(shard)
    }

    pub(super) fn part_path(&self, shard: ShardId, file: ImageFile) -> PathBuf {
        let name = format!("{}-{:016x}-{}{PART_SUFFIX}", shard.number, file.fingerprint, file.length);
        self.index_dir(shard.index).join(name)
    }
}
