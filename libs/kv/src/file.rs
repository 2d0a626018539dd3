//! The layout of the file: one page of ours, then redb's.
//!
//! Our page starts with the format's frame. Its second sector counts the commits, because no checksum covers the one
//! bit with which redb chooses between its last commit and the one before.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io};

use redb::{BackendError, StorageBackend};
use shoal_disk::{File, Format};
use shoal_model::Result;

use crate::{Spec, damaged};

const FORMAT: Format = Format { name: "the key-value file", magic: *b"SHOAL_KV", version: 1 };
const PAGE_BYTES: u64 = 4096;
const SECTOR_BYTES: usize = 512;
const COUNT_OFFSET: u64 = SECTOR_BYTES as u64;

pub(crate) struct KvFile {
    file: Box<dyn File>,
    revoked: AtomicBool,
}

impl KvFile {
    pub fn initialize(file: Box<dyn File>) -> Result<Arc<Self>> {
        let mut page = FORMAT.frame(&[]);
        page.resize(PAGE_BYTES as usize, 0);
        file.write_at(0, &page)?;
        Ok(Arc::new(Self { file, revoked: AtomicBool::new(false) }))
    }

    pub fn check(file: Box<dyn File>, spec: &Spec) -> Result<Arc<Self>> {
        let mut start = [0; PAGE_BYTES as usize + SECTOR_BYTES];
        if file.len()? < start.len() as u64 {
            return Err(damaged(&spec.name(), "it is cut short"));
        }
        file.read_at(0, &mut start)?;
        FORMAT.unframe(&start[..Format::OVERHEAD], &spec.path)?;
        // redb takes the header that it reads to be durable. After a killed process or a failed sync it may not be.
        file.write_at(PAGE_BYTES, &start[PAGE_BYTES as usize..])?;
        file.sync()?;
        Ok(Arc::new(Self { file, revoked: AtomicBool::new(false) }))
    }

    /// The file has had at least this many commits.
    pub fn noted_commits(&self, spec: &Spec) -> Result<u64> {
        let mut frame = [0; Format::OVERHEAD + 8];
        self.file.read_at(COUNT_OFFSET, &mut frame)?;
        let count = FORMAT.unframe(&frame, &spec.path).ok().and_then(|body| body.try_into().ok());
        Ok(count.map_or(0, u64::from_le_bytes))
    }

    /// A note that is lost or torn costs only a check, so it is neither synced nor a reason to fail.
    pub fn note_commits(&self, count: u64) {
        if let Err(error) = self.file.write_at(COUNT_OFFSET, &FORMAT.frame(&count.to_le_bytes())) {
            tracing::debug!("could not note a commit: {error}");
        }
    }

    /// Keeps redb from touching the file again.
    pub fn revoke(&self) {
        self.revoked.store(true, Ordering::Relaxed);
    }

    fn granted(&self) -> io::Result<&dyn File> {
        if self.revoked.load(Ordering::Relaxed) { Err(io::Error::other("the file is closed")) } else { Ok(&*self.file) }
    }
}

pub(crate) struct Backend(pub Arc<KvFile>);

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(FORMAT.name)
    }
}

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.granted()?.len()?.saturating_sub(PAGE_BYTES))
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.granted()?.read_at(offset + PAGE_BYTES, out)?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        Ok(self.0.granted()?.set_len(len + PAGE_BYTES)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.0.granted()?.sync()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.granted()?.write_at(offset + PAGE_BYTES, data)?)
    }
}
