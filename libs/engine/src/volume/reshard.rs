//! Fitting a segment of another index's shard to a shard that is made from it.

use std::io::Write;
use std::sync::Arc;

use shoal_disk::Appender;
use shoal_model::restore::SegmentOutline;
use shoal_model::{Error, KeySpace, Result, ShardId};
use shoal_rows::FieldId;
use shoal_segment::{DocSet, LiveSegment, Segment};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{SegmentManifest, Volume};
use crate::ImageFile;

#[derive(Clone, Copy)]
pub struct Reshard {
    /// What the source's operation 0 becomes.
    pub first_seq_no: u64,
    /// Leaves out the documents that these give to other shards.
    pub keys: Option<KeySpace>,
}

impl Volume {
    /// Replaces a verified file by one that fits the shard, or by none if no document is left.
    pub fn reshard_staged(&self, shard: ShardId, old: SegmentOutline, how: Reshard) -> Result<Option<SegmentOutline>> {
        if how.first_seq_no == 0 && how.keys.is_none() {
            return Ok(Some(old));
        }
        let path = self.part_path(shard, ImageFile::of(&old));
        let segment = Segment::open(self.disk.map(&path)?)?;
        let mut deleted = DocSet::new(segment.num_docs());
        SegmentManifest::of(&old).deleted().for_each(|doc| _ = deleted.insert(doc));
        how.keys.map(|keys| add_strangers(&segment, keys, shard.number, &mut deleted)).transpose()?;
        let live = LiveSegment { segment: Arc::new(segment), deleted: Some(Arc::new(deleted)) };
        let fingerprint = xxh3_64_with_seed(&old.fingerprint.to_le_bytes(), how.first_seq_no);
        let new = (live.live_docs() > 0).then(|| self.stage_shifted(shard, fingerprint, live, how.first_seq_no));
        self.disk.remove_file(&path)?;
        new.transpose()
    }

    fn stage_shifted(&self, shard: ShardId, fingerprint: u64, live: LiveSegment, shift: u64) -> Result<SegmentOutline> {
        // A staged file's name has its length, which is not known yet.
        let draft = self.part_path(shard, ImageFile { fingerprint, length: 0 });
        let file = self.disk.create(&draft)?;
        let mut out = Appender::new(&*file);
        shoal_segment::merge_shifted(&[live], shift, &mut out)?;
        out.flush()?;
        file.sync()?;
        let new = SegmentOutline { fingerprint, length: file.len()?, deleted_gaps: Vec::new() };
        self.disk.rename(&draft, &self.part_path(shard, ImageFile::of(&new)))?;
        Ok(new)
    }
}

/// Adds the documents that belong to other shards, with their nested children.
fn add_strangers(segment: &Segment, keys: KeySpace, shard: u32, deleted: &mut DocSet) -> Result<()> {
    let (roots, mut first_child) = (segment.roots()?, 0);
    for root in (0..segment.num_docs()).filter(|doc| roots.is_none_or(|roots| roots.contains(*doc))) {
        let block = std::mem::replace(&mut first_child, root + 1)..=root;
        let text =
            |field| Ok::<_, Error>(segment.keyword(field, root)?.map(|it| String::from_utf8_lossy(&it).into_owned()));
        let id = text(FieldId::ID)?.ok_or_else(|| Error::corrupt("a document has no id"))?;
        if keys.shard_of(&id, text(FieldId::ROUTING)?.as_deref()) != shard {
            block.for_each(|doc| _ = deleted.insert(doc));
        }
    }
    Ok(())
}
