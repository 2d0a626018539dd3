//! Appends records to the newest file, and starts the next.

use std::io;
use std::sync::Arc;

use shoal_disk::File;
use shoal_model::{CopyId, Error, Result};

use crate::checkpoint::Extent;
use crate::commit::{GroupCommit, Written};
use crate::files::Files;
use crate::format::{FileHeader, RecordHeader};
use crate::{Position, Span};

/// A record up to this size is written in one call, and has zeros written ahead of it.
const SMALL_RECORD_BYTES: usize = 16 << 10;

/// Syncing bytes that replace zeros changes no metadata, which spares the file system a commit of its journal.
static ZEROS: [u8; 128 << 10] = [0; 128 << 10];

pub(crate) struct Writer {
    files: Arc<Files>,
    commit: Arc<GroupCommit>,
    roll_bytes: u32,
    /// `None` until an append needs a file, so that opening and releasing need no free space.
    active: Option<Active>,
    next_generation: u32,
    /// Where the last record ends.
    data_end: Position,
    buffer: Vec<u8>,
}

struct Active {
    file: Arc<dyn File>,
    marker: u32,
    /// The file's length, zeros included.
    len: u64,
}

impl Writer {
    pub fn new(files: Arc<Files>, commit: Arc<GroupCommit>, roll_bytes: u32, data_end: Position) -> Self {
        let next_generation = commit.end().generation();
        Self { files, commit, roll_bytes, active: None, next_generation, data_end, buffer: Vec::new() }
    }

    pub fn append(&mut self, copy: CopyId, payload: &[u8], payload_checksum: u32) -> Result<Span> {
        if self.active_bytes() >= self.roll_bytes {
            self.seal()?;
        }
        let synced = self.commit.check()?;
        let active = match self.active.take() {
            Some(active) => active,
            None => self.start_file()?,
        };
        let active = self.active.insert(active);

        let start = self.data_end;
        let header =
            RecordHeader { marker: active.marker, payload_bytes: payload.len() as u32, payload_checksum, synced, copy };
        if let Err(error) = active.write(start.offset().into(), &header.encode(start), payload, &mut self.buffer) {
            return Err(match active.cut(start) {
                Ok(()) => Error::from(error),
                Err(error) => self.commit.fail("a failed write could not be undone", &error),
            });
        }
        let end = start.plus(header.record_bytes());
        self.data_end = end;
        self.files.set_bytes(end.generation(), end.offset().into());
        self.commit.advance(Written { file: Arc::clone(&active.file), data_end: end }, end);
        Ok(Span { start, end })
    }

    pub fn data_end(&self) -> Position {
        self.data_end
    }

    /// The size of the file that is being appended to.
    pub fn active_bytes(&self) -> u32 {
        if self.active.is_some() { self.data_end.offset() } else { 0 }
    }

    /// Ends the active file durably. The log's end moves to the start of the next.
    pub fn seal(&mut self) -> Result<()> {
        let Some(mut active) = self.active.take() else { return Ok(()) };
        active.cut(self.data_end).map_err(|error| self.commit.fail("a file could not be ended", &error))?;
        let end = Position::new(self.next_generation, 0);
        self.commit.advance(Written { file: active.file, data_end: self.data_end }, end);
        self.commit.sync(end).map(drop)
    }

    fn start_file(&mut self) -> io::Result<Active> {
        let generation = self.next_generation;
        let following = generation.checked_add(1).ok_or_else(|| io::Error::other("the translog has no names left"))?;
        let marker = shoal_model::chance::number() as u32 | 1;
        let file = self.files.create(generation, &FileHeader { marker, previous_end: self.data_end })?;
        self.next_generation = following;
        self.data_end = Position::new(generation, FileHeader::BYTES as u32);
        if let Err(error) = self.commit.checkpoint.record(Extent::synced(self.data_end)) {
            tracing::warn!("could not record a new file in the translog checkpoint: {error}");
        }
        Ok(Active { file, marker, len: FileHeader::BYTES as u64 })
    }
}

impl Active {
    fn write(&mut self, offset: u64, header: &[u8], payload: &[u8], buffer: &mut Vec<u8>) -> io::Result<()> {
        let bytes = header.len() + payload.len();
        let end = offset + bytes as u64;
        if bytes > SMALL_RECORD_BYTES {
            self.file.write_at(offset, header)?;
            self.file.write_at(offset + header.len() as u64, payload)?;
        } else {
            buffer.clear();
            buffer.extend_from_slice(header);
            buffer.extend_from_slice(payload);
            self.file.write_at(offset, buffer)?;
            if end > self.len {
                self.write_zeros(end);
            }
        }
        self.len = self.len.max(end);
        Ok(())
    }

    /// The zeros grow with the file, so that a log that holds little stays small. They only save time, so it does not
    /// matter whether they fit.
    fn write_zeros(&mut self, offset: u64) {
        let zeros = &ZEROS[..(offset as usize).min(ZEROS.len())];
        if self.file.write_at(offset, zeros).is_ok() {
            self.len = offset + zeros.len() as u64;
        }
    }

    fn cut(&mut self, end: Position) -> io::Result<()> {
        self.len = end.offset().into();
        self.file.set_len(self.len)
    }
}
