//! Writes a file from start to end.

use std::io::{self, BufWriter, Write};

use crate::File;

const BUFFER_BYTES: usize = 256 << 10;

/// A buffered writer. Call [`Write::flush`] at the end: dropping it cannot report a failure.
pub struct Appender<'a>(BufWriter<Cursor<'a>>);

impl<'a> Appender<'a> {
    pub fn new(file: &'a dyn File) -> Self {
        Self(BufWriter::with_capacity(BUFFER_BYTES, Cursor { file, offset: 0 }))
    }
}

impl Write for Appender<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

struct Cursor<'a> {
    file: &'a dyn File,
    offset: u64,
}

impl Write for Cursor<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(self.offset, bytes)?;
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
