//! A copy's segments in the order written, their deletes, and the files behind them.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use shoal_disk::{Appender, Disk};
use shoal_model::{Error, Result, SeqNo};
use shoal_rows::FieldId;
use shoal_segment::{DocId, DocSet, LiveSegment, Segment, Snapshot};

use crate::Volume;
use crate::graves::Graves;

/// A segment's place on disk. Dropping it removes the file, unless the manifest may name it.
pub struct SegmentFile {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// Unique on the volume.
    pub name: u64,
    /// A small segment stays in memory until a flush, and most are merged away before that.
    written: AtomicBool,
    pub in_manifest: AtomicBool,
}

impl SegmentFile {
    pub fn new(disk: Arc<dyn Disk>, path: PathBuf, name: u64, in_manifest: bool) -> Self {
        Self { disk, path, name, written: in_manifest.into(), in_manifest: in_manifest.into() }
    }

    /// Writes the file without syncing it. A failure leaves no file.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let file = match shoal_disk::if_exists(self.disk.create(&self.path))? {
            Some(file) => file,
            None => {
                self.disk.create_dir_all(shoal_disk::parent_dir(&self.path))?;
                self.disk.create(&self.path)?
            }
        };
        let mut out = Appender::new(&*file);
        let outcome = fill(&mut out).and_then(|()| Ok(out.flush()?));
        self.written.store(outcome.is_ok(), Relaxed);
        outcome.inspect_err(|_| self.remove())
    }

    pub fn read(&self, volume: &Volume) -> Result<Segment> {
        let Some(bytes) = shoal_disk::if_exists(self.disk.map(&self.path))? else {
            return Err(Error::corrupt(format!("{} is missing", self.path.display())));
        };
        self.named(volume.open_segment(bytes))
    }

    /// Writes `bytes` as the file, unless it is written.
    pub fn ensure_written(&self, bytes: &Bytes) -> Result<()> {
        if self.written.load(Relaxed) { Ok(()) } else { self.write(|out| Ok(out.write_all(bytes)?)) }
    }

    pub fn sync(&self) -> Result<()> {
        Ok(self.disk.open(&self.path)?.sync()?)
    }

    fn named<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| Error::new(error.kind(), format!("{}: {error}", self.path.display())))
    }

    fn remove(&self) {
        if let Err(error) = shoal_disk::if_exists(self.disk.remove_file(&self.path)) {
            tracing::warn!("an unused segment stays until the next start: {error}");
        }
    }
}

impl Drop for SegmentFile {
    fn drop(&mut self) {
        if *self.written.get_mut() && !*self.in_manifest.get_mut() {
            self.remove();
        }
    }
}

#[derive(Clone)]
pub struct Slot {
    pub live: LiveSegment,
    pub file: Arc<SegmentFile>,
    pub merging: bool,
}

impl Slot {
    pub fn new(segment: Segment, file: SegmentFile) -> Self {
        Self { live: LiveSegment { segment: Arc::new(segment), deleted: None }, file: Arc::new(file), merging: false }
    }

    /// On this volume.
    pub fn bytes(&self) -> u64 {
        self.live.segment.bytes().len() as u64
    }

    pub fn verify(&self) -> Result<()> {
        self.file.named(self.live.segment.verify())
    }

    fn last_seq_no(&self) -> u64 {
        self.live.segment.column_bounds(FieldId::SEQ_NO).map_or(0, |(_, last)| last)
    }

    pub fn delete(&mut self, doc: DocId) {
        let num_docs = self.live.segment.num_docs();
        Arc::make_mut(self.live.deleted.get_or_insert_with(|| Arc::new(DocSet::new(num_docs)))).insert(doc);
    }

    /// Deletes the document that an operation wrote, with its nested children.
    pub fn delete_written_by(&mut self, SeqNo(seq_no): SeqNo) -> Result<()> {
        let missing = || Error::corrupt(format!("no segment holds the document of operation [{seq_no}]"));
        self.live.segment.written_by(SeqNo(seq_no))?.ok_or_else(missing)?.for_each(|doc| self.delete(doc));
        Ok(())
    }
}

#[derive(Default)]
pub struct Segments {
    slots: Vec<Slot>,
    snapshot: Arc<Snapshot>,
}

impl Segments {
    pub fn new(slots: Vec<Slot>) -> Self {
        let snapshot = Arc::new(Snapshot { segments: slots.iter().map(|slot| slot.live.clone()).collect() });
        Self { slots, snapshot }
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.clone()
    }

    pub fn has_cold(&self) -> bool {
        self.snapshot.has_cold()
    }

    pub fn set_merging(&mut self, slots: Range<usize>, merging: bool) {
        self.slots[slots].iter_mut().for_each(|slot| slot.merging = merging);
    }

    /// Adds the newest segment and deletes what its operations superseded, all or nothing. Returns the old list, so
    /// that the caller can let go of its files outside any lock.
    pub fn append(&mut self, slot: Option<Slot>, superseded: &[SeqNo], graves: &mut Graves) -> Result<Self> {
        let mut slots: Vec<_> = self.slots.iter().cloned().chain(slot).collect();
        let last_seq_nos: Vec<_> = slots.iter().map(Slot::last_seq_no).collect();
        for &seq_no in superseded {
            let slot = slots.get_mut(last_seq_nos.partition_point(|&last| last < seq_no.0));
            slot.ok_or_else(|| Error::corrupt(format!("no segment reaches operation [{seq_no}]")))?
                .delete_written_by(seq_no)?;
        }
        Ok(self.replace(slots, graves))
    }

    /// Puts `outputs` in the place of some neighbours. Returns the old list.
    pub fn splice(&mut self, replaced: Range<usize>, outputs: Vec<Slot>, graves: &mut Graves) -> Self {
        let mut slots = self.slots.clone();
        slots.splice(replaced, outputs);
        self.replace(slots, graves)
    }

    /// A segment with no document left becomes a grave as it is.
    fn replace(&mut self, mut slots: Vec<Slot>, graves: &mut Graves) -> Self {
        let emptied = slots.extract_if(.., |slot| !slot.merging && slot.live.live_docs() == 0);
        graves.add(emptied.filter(|slot| slot.live.segment.num_docs() > 0));
        std::mem::replace(self, Self::new(slots))
    }
}
