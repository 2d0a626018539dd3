//! The operating system's files.

use std::fs::{self, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;

use crate::{Disk, File, Lock, Space, already_locked, if_exists, parent_dir};

/// Smaller files are read instead: a process may hold only about 65,000 mappings.
const SMALLEST_MAPPING: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct RealDisk;

impl Disk for RealDisk {
    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        let parent = parent_dir(dir);
        if dir.is_dir() {
            // Whoever made it may have died before syncing it. A parent that we may not read is not ours to sync.
            return self.sync_dir(parent).or_else(|error| match error.kind() {
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => Ok(()),
                io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => Ok(()),
                _ => Err(error),
            });
        }
        if parent != dir && !parent.is_dir() {
            self.create_dir_all(parent)?;
        }
        fs::create_dir_all(dir).map_err(naming(dir))?;
        self.sync_dir(parent)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        if_exists(self.remove_file(path))?;
        Ok(Box::new(RealFile(read_write().create_new(true).open(path).map_err(naming(path))?)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(RealFile(read_write().open(path).map_err(naming(path))?)))
    }

    #[expect(unsafe_code, reason = "segments are searched in place in the page cache, not copied to the heap")]
    fn map(&self, path: &Path) -> io::Result<Bytes> {
        let file = RealFile(fs::File::open(path).map_err(naming(path))?);
        if file.len()? < SMALLEST_MAPPING {
            return file.read_all().map(Bytes::from).map_err(naming(path));
        }
        // SAFETY: a mapped file is never written again: `create` unlinks rather than truncates, and the lock on the
        // data directory keeps other Shoal processes out.
        let mapping = unsafe { Mmap::map(&file.0) };
        mapping.map(Bytes::from_owner).map_err(naming(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to).map_err(naming(from))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path).map_err(naming(path))
    }

    fn remove_dir_all(&self, dir: &Path) -> io::Result<()> {
        fs::remove_dir_all(dir).map_err(naming(dir))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(dir).map_err(naming(dir))?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        fs::File::open(dir).and_then(|dir| dir.sync_all()).map_err(naming(dir))
    }

    /// A journal commits those that wait together: sixteen small files take about as long as two.
    fn syncs_at_once(&self) -> usize {
        16
    }

    fn space(&self, dir: &Path) -> io::Result<Space> {
        let stats = rustix::fs::statvfs(dir).map_err(io::Error::from).map_err(naming(dir))?;
        Ok(Space { total_bytes: stats.f_blocks * stats.f_frsize, free_bytes: stats.f_bavail * stats.f_frsize })
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        let file = read_write().create(true).truncate(false).open(path).map_err(naming(path))?;
        match file.try_lock() {
            Ok(()) => Ok(Lock { _held: Box::new(file) }),
            Err(TryLockError::WouldBlock) => Err(already_locked(path)),
            Err(TryLockError::Error(error)) => Err(naming(path)(error)),
        }
    }
}

fn read_write() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

/// The operating system's errors do not say which file they are about.
fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

struct RealFile(fs::File);

impl File for RealFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.0.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }
}
