//! The file layer: the real disk, and a simulated one that loses power.
//!
//! Everything that Shoal stores goes through [`Disk`], which promises no more than POSIX does: a file's bytes are
//! durable after [`File::sync`], and a name that was created, renamed or removed after [`Disk::sync_dir`].

mod appender;
mod format;
mod real;
mod sim;
mod sparse;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::io;
use std::path::Path;

pub use appender::Appender;
use bytes::Bytes;
pub use format::Format;
pub use real::RealDisk;
pub use sim::SimDisk;
pub use sparse::SparseFile;

pub trait Disk: Send + Sync {
    /// Makes the directory and its missing ancestors, durably.
    fn create_dir_all(&self, dir: &Path) -> io::Result<()>;

    /// Makes an empty file. One that had the name is unlinked, so its handles and mappings keep their bytes.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>>;

    /// Opens an existing file to read and write.
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>>;

    /// All the bytes of a file that will not be written again. They outlive its removal.
    fn map(&self, path: &Path) -> io::Result<Bytes>;

    /// Replaces `to` atomically.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove_file(&self, path: &Path) -> io::Result<()>;

    fn remove_dir_all(&self, dir: &Path) -> io::Result<()>;

    /// The names in a directory, sorted.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// How many syncs are worth having under way at once.
    fn syncs_at_once(&self) -> usize {
        1
    }

    /// Of the file system that holds `dir`.
    fn space(&self, dir: &Path) -> io::Result<Space>;

    /// Holds `path` until the lock is dropped or the process ends. A second holder gets [`io::ErrorKind::WouldBlock`].
    fn lock(&self, path: &Path) -> io::Result<Lock>;
}

pub trait File: Send + Sync {
    /// Writes all of `bytes`. A failure may leave some of them written.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Fills all of `buffer`, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    fn len(&self) -> io::Result<u64>;

    fn set_len(&self, len: u64) -> io::Result<()>;

    /// Makes the bytes and the length durable. After a failure, the writes that it covered may never reach the disk,
    /// even though they can be read back and a later sync succeeds.
    fn sync(&self) -> io::Result<()>;

    fn is_empty(&self) -> io::Result<bool> {
        Ok(self.len()? == 0)
    }

    fn read_all(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(self.len()?).map_err(io::Error::other)?];
        self.read_at(0, &mut bytes)?;
        Ok(bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

#[must_use = "the lock is released when this is dropped"]
pub struct Lock {
    _held: Box<dyn Any + Send + Sync>,
}

/// Turns "no such file" into `None`.
pub fn if_exists<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The directory to sync for a change to the name `path`.
pub fn parent_dir(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn already_locked(path: &Path) -> io::Error {
    io::Error::new(io::ErrorKind::WouldBlock, format!("{} is locked by another process", path.display()))
}
