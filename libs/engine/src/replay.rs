//! Opening a copy: its flushed segments, then the operations that only the translog holds.

use std::sync::Arc;

use shoal_model::{Error, Result, ShardId};

use crate::batch::Batch;
use crate::buffer::Mark;
use crate::engine::State;
use crate::graves::{Grave, Graves};
use crate::segments::{Segments, Slot};
use crate::volume::{Contents, SegmentManifest};
use crate::{Engine, EngineSettings, Volume, record};

/// Replay builds a segment each time that it has buffered so much.
const BUFFER_BYTES: usize = 32 << 20;

/// Appends the row of a logged document, given its id and source. A primary has accepted the document, so it must not
/// be refused for breaking a rule that is newer than it.
pub type Reparse<'a> = dyn FnMut(&str, &[u8], &mut Vec<u8>) -> Result<()> + 'a;

impl Engine {
    /// Opens the volume's copy of a shard. An engine that had it before can no longer write to it or flush it.
    pub fn open(
        volume: &Arc<Volume>,
        shard: ShardId,
        settings: EngineSettings,
        reparse: &mut Reparse<'_>,
    ) -> Result<Self> {
        let (changing, mut manifest) = (volume.changing.lock(), volume.manifest.get(shard)?);
        // A new shard need not wait for the flushes of others, but an earlier engine may be flushing this one.
        let flushing = manifest.as_ref().filter(|it| volume.log.was_claimed(it.copy)).map(|_| volume.flushing.lock());
        if flushing.is_some() {
            manifest = volume.manifest.get(shard)?;
        }
        let manifest = manifest.ok_or_else(|| Error::corrupt(format!("this volume has no copy of shard {shard}")))?;
        if let Some(damage) = manifest.damage {
            return Err(Error::corrupt(damage));
        }
        let Contents { history, receipts, segments, floor } = manifest.contents;
        let (mut slots, mut graves, mut flushed_files) = (Vec::new(), Graves { floor, list: Vec::new() }, Vec::new());
        for segment in &segments {
            let slot = open_slot(volume, shard, segment)?;
            flushed_files.push(slot.file.clone());
            match segment.burial {
                Some(burial) => graves.list.push(Grave { slot, burial }),
                None => slots.push(slot),
            }
        }
        let flushed = Mark { operations: history.operations(), ..Mark::default() };
        let state = State {
            settings,
            flushed_files,
            segments: Segments::new(slots),
            graves,
            sealed: Default::default(),
            open: Default::default(),
            tombstones: Default::default(),
            history,
            receipts,
            counted_bytes: Some(0),
            logged: flushed,
            segmented: flushed,
            committed: flushed.operations,
            refreshed: flushed.operations,
            flushed: flushed.operations,
        };
        let engine = Self::new(volume.clone(), shard, volume.log.claim(manifest.copy), state);
        drop((flushing, changing));
        engine.replay(flushed.operations, reparse)?;
        Ok(engine)
    }

    fn replay(&self, flushed: u64, reparse: &mut Reparse<'_>) -> Result<()> {
        let log = &self.volume.log;
        for (_, span) in log.standing(self.claim.copy, flushed)? {
            let mut batch = Batch::read(log.read(span)?.into(), reparse)?;
            self.commit(record::split(batch.record())?.1.committed);
            batch.log_end = span.end;
            self.buffer(batch)?;
            if self.seal(BUFFER_BYTES) {
                self.build_next()?;
            }
        }
        log.set_flushed(self.claim, flushed);
        Ok(())
    }
}

fn open_slot(volume: &Volume, shard: ShardId, manifest: &SegmentManifest) -> Result<Slot> {
    let file = volume.flushed_segment_file(shard, manifest.name);
    let mut slot = Slot::new(file.read(volume)?, file);
    for doc in manifest.deleted() {
        if doc >= slot.live.segment.num_docs() {
            return Err(Error::corrupt(format!("segment [{}] is not the one that the manifest names", manifest.name)));
        }
        slot.delete(doc);
    }
    Ok(slot)
}
