//! A real file that is mapped whole, and filled in a piece at a time. It is never synced: what it holds is a cache.

use std::fs;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;
use rustix::fs::{SeekFrom, seek};

pub struct SparseFile(fs::File);

impl SparseFile {
    /// Makes the file if there is none. Returns its bytes too, of which only those that have been written may be
    /// looked at, and those not written again.
    #[expect(unsafe_code, reason = "cold segments are searched in place in the page cache, as hot ones are")]
    pub fn open(path: &Path, len: u64) -> io::Result<(Self, Bytes)> {
        let file = fs::File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        if file.metadata()?.len() != len {
            file.set_len(len)?;
        }
        // SAFETY: the file keeps its length, the lock on the data directory keeps other Shoal processes out, and no
        // byte is written while it may be read.
        let mapping = unsafe { Mmap::map(&file) }?;
        // Reading ahead would fill the page cache with holes.
        drop(mapping.advise(memmap2::Advice::Random));
        Ok((Self(file), Bytes::from_owner(mapping)))
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    /// The parts that may have been written.
    pub fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let start = seek(&self.0, SeekFrom::Data(from)).ok()?;
            from = seek(&self.0, SeekFrom::Hole(start)).ok()?;
            Some(start..from)
        })
    }
}
