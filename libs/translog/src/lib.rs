//! The write-ahead log that the shards of a volume share.
//!
//! It is a directory of numbered files and a checkpoint. A record is an opaque payload and the id of the copy that
//! wrote it. One sync serves every record written before it, whichever shards they belong to.

mod checkpoint;
mod commit;
mod files;
mod format;
mod position;
mod recovery;
mod scan;
#[cfg(test)]
mod tests;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use bytes::Bytes;
pub use commit::Synced;
use parking_lot::Mutex;
pub use position::{Position, Span};
pub use recovery::{Damage, Recovered};
use shoal_disk::Disk;
use shoal_model::{CopyId, Error, ErrorKind, Result, chance};

use crate::checkpoint::{Checkpoint, Extent};
use crate::commit::GroupCommit;
use crate::files::Files;
use crate::format::RecordHeader;
use crate::recovery::Recovery;
use crate::writer::Writer;

const ROLL_BYTES: u32 = 64 << 20;
/// A wholly released file that is smaller than this is appended to, rather than replaced.
const WORTH_REPLACING_BYTES: u32 = 32 << 10;
/// Keeps every offset in a file within 32 bits.
const MOST_PAYLOAD_BYTES: usize = 1 << 31;

/// Dropping it syncs it.
pub struct Translog {
    files: Arc<Files>,
    commit: Arc<GroupCommit>,
    writer: Mutex<Writer>,
    /// Held for the length of a release.
    released: Mutex<Position>,
    syncer: Option<JoinHandle<()>>,
}

impl Translog {
    /// Opens the log in `dir`, or starts one. A torn tail is cut, and what remains is synced.
    pub fn open(disk: Arc<dyn Disk>, dir: impl AsRef<Path>) -> Result<(Self, Recovered)> {
        Self::open_rolling_at(disk, dir.as_ref(), ROLL_BYTES)
    }

    fn open_rolling_at(disk: Arc<dyn Disk>, dir: &Path, roll_bytes: u32) -> Result<(Self, Recovered)> {
        disk.create_dir_all(dir)?;
        let (checkpoint, extent) = Checkpoint::open(&*disk, dir)?;
        // A killed process may have left names that a power cut would still take away.
        disk.sync_dir(dir)?;
        let files = Arc::new(Files::open(disk, dir)?);
        let Recovery { recovered, data_end, next_generation, .. } = Recovery::run(&files, &checkpoint, extent)?;

        // Records that were handed out but lost may have reached anywhere in the last file, so the next go in a new one.
        let commit = Arc::new(GroupCommit::new(checkpoint, Position::new(next_generation, 0)));
        let writer = Mutex::new(Writer::new(Arc::clone(&files), Arc::clone(&commit), roll_bytes, data_end));
        let served = Arc::clone(&commit);
        let start = || thread::Builder::new().name("translog".into()).spawn(move || served.serve());
        let syncer = (!chance::is_simulated()).then(start).transpose()?;
        Ok((Self { files, commit, writer, released: Mutex::default(), syncer }, recovered))
    }

    /// Writes a record, which then outlives the process but not yet a power cut. After a failure such as a full disk
    /// nothing of it remains, and a later append can succeed.
    pub fn append(&self, copy: CopyId, payload: &[u8]) -> Result<Span> {
        if payload.len() > MOST_PAYLOAD_BYTES {
            return Err(Error::illegal_argument(format!("a write of {} bytes is too large to log", payload.len())));
        }
        let checksum = crc32fast::hash(payload);
        self.writer.lock().append(copy, payload, checksum)
    }

    /// Blocks until everything before `position` is durable. Once a sync has failed, so does every later append and
    /// sync: the operating system may have dropped what it could not write, and would call a second try a success.
    pub fn sync(&self, position: Position) -> Result<Synced> {
        self.commit.sync(position)
    }

    /// Like [`Translog::sync`], on the log's own thread. The sync starts now, not when the future is polled.
    pub fn synced(&self, position: Position) -> impl Future<Output = Result<Synced>> + Send + use<> {
        let verdict = self.commit.request(position);
        if self.syncer.is_none() && !self.commit.check().is_ok_and(|synced| synced >= position) {
            let commit = Arc::clone(&self.commit);
            shoal_resources::simulate_elsewhere(move || drop(commit.sync(position)));
        }
        async { verdict.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::Io, "the translog is closed"))) }
    }

    pub fn synced_through(&self) -> Position {
        self.commit.synced_through()
    }

    /// No record ends after this, and no later one will start before it, even after a power cut.
    pub fn end(&self) -> Position {
        self.commit.end()
    }

    /// The payload of a record that has not been released, synced or not.
    pub fn read(&self, span: Span) -> Result<Bytes> {
        let generation = span.start.generation();
        let file = self.files.get(generation).filter(|_| span.end.generation() == generation).ok_or_else(|| {
            Error::new(ErrorKind::IllegalState, format!("the translog no longer holds position {}", span.start))
        })?;
        let mut record = vec![0; span.bytes() as usize];
        file.read_at(span.start.offset().into(), &mut record)?;
        let header = RecordHeader::decode(&record, span.start);
        if header.is_some_and(|header| header.record_bytes() == record.len() && header.payload_is_intact(&record)) {
            return Ok(Bytes::from(record).slice(RecordHeader::BYTES..));
        }
        let (path, offset) = (self.files.path(generation), span.start.offset());
        Err(Error::corrupt(format!("the translog file [{}] is damaged at byte {offset}", path.display())))
    }

    /// Says that no record before `position` is needed any more, and deletes the files that hold no other. It needs
    /// no free space. It may move [`Translog::end`] forward.
    pub fn release_before(&self, position: Position) -> Result<()> {
        let mut released = self.released.lock();
        *released = self.seal_if_all_before(position)?.max(*released);
        if self.files.has_any_before(released.generation()) {
            self.commit.checkpoint.record(Extent::released(*released))?;
            Ok(self.files.discard_before(released.generation())?)
        } else {
            Ok(self.commit.checkpoint.note(Extent::released(*released))?)
        }
    }

    /// Returns the furthest position that has the same records before it.
    fn seal_if_all_before(&self, position: Position) -> Result<Position> {
        let mut writer = self.writer.lock();
        if position < writer.data_end() && position < self.end() {
            return Ok(position);
        }
        if writer.active_bytes() >= WORTH_REPLACING_BYTES {
            writer.seal()?;
        }
        Ok(self.end())
    }

    /// The size of the records on disk, released or not.
    pub fn stored_bytes(&self) -> u64 {
        self.bytes_since(Position::default())
    }

    /// The size of the records from `position` on: how much of the log a copy that needs them holds back.
    pub fn bytes_since(&self, position: Position) -> u64 {
        self.files.bytes_since(position)
    }
}

impl Drop for Translog {
    fn drop(&mut self) {
        let closed = self.writer.lock().seal().and_then(|()| Ok(self.commit.checkpoint.record(Extent::default())?));
        if let Err(error) = closed {
            tracing::warn!("the translog did not close cleanly: {error}");
        }
        self.commit.close();
        if self.syncer.take().is_some_and(|syncer| syncer.join().is_err()) {
            tracing::error!("the translog's thread panicked");
        }
    }
}
