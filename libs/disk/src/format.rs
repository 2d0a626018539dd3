//! The frame around small stored things: magic, format version, body, checksum.

use std::path::Path;

use shoal_model::{Error, Result};

use crate::{Disk, if_exists, parent_dir};

/// A kind of stored bytes, and the version of it that this release writes.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What errors call it.
    pub name: &'static str,
    pub magic: [u8; 8],
    pub version: u32,
}

impl Format {
    /// How much longer a frame is than its body.
    pub const OVERHEAD: usize = 16;

    pub fn frame(&self, body: &[u8]) -> Vec<u8> {
        let mut frame = Vec::with_capacity(body.len() + Self::OVERHEAD);
        frame.extend(self.magic);
        frame.extend(self.version.to_le_bytes());
        frame.extend(body);
        frame.extend(crc32fast::hash(&frame).to_le_bytes());
        frame
    }

    /// The body of a frame that was read from `path`. The version is judged before the checksum, which a later
    /// release may compute in another way.
    pub fn unframe<'a>(&self, frame: &'a [u8], path: &Path) -> Result<&'a [u8]> {
        let what = || format!("{} [{}]", self.name, path.display());
        let damaged = |why: &str| Error::corrupt(format!("{} is damaged: {why}", what()));
        let rest = frame.strip_prefix(&self.magic).ok_or_else(|| damaged("it does not start with its magic bytes"))?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(|| damaged("it is cut short"))?;
        let version = u32::from_le_bytes(*version);
        if version > self.version {
            return Err(Error::format_too_new(what(), version, self.version));
        }
        let (body, checksum) = rest.split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
        if crc32fast::hash(&frame[..frame.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum does not match"));
        }
        Ok(body)
    }

    /// Replaces the file at `path` with a frame of `body`, atomically and durably.
    pub fn write(&self, disk: &dyn Disk, path: &Path, body: &[u8]) -> Result<()> {
        let draft = path.with_added_extension("tmp");
        let file = disk.create(&draft)?;
        file.write_at(0, &self.frame(body))?;
        file.sync()?;
        disk.rename(&draft, path)?;
        Ok(disk.sync_dir(parent_dir(path))?)
    }

    /// The body that [`Format::write`] stored, or `None` if there is no such file.
    pub fn read(&self, disk: &dyn Disk, path: &Path) -> Result<Option<Vec<u8>>> {
        if_exists(disk.map(path))?.map(|frame| self.unframe(&frame, path).map(<[u8]>::to_vec)).transpose()
    }
}
