//! CSV records with the lines that they start on.

use std::io::{self, BufRead, Read};

use csv::ByteRecord;

use crate::MAX_DOCUMENT_BYTES;
use crate::input::is_fence;

pub(super) struct Records<R> {
    reader: csv::Reader<Lines<R>>,
}

pub(super) struct Extent {
    pub line: u64,
    /// The text ended inside a quoted cell.
    pub is_unclosed: bool,
}

impl<R: BufRead> Records<R> {
    pub fn new(text: R, delimiter: u8) -> Self {
        let lines = Lines { text, last: b'\n', has_ended: false, record_bytes: 0 };
        Self {
            reader: csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(lines),
        }
    }

    /// The line that reading has got to.
    pub fn line(&self) -> u64 {
        self.reader.position().line()
    }

    /// Reads the next record that is not blank.
    pub fn read(&mut self, record: &mut ByteRecord) -> csv::Result<Option<Extent>> {
        while self.reader.read_byte_record(record)? {
            self.reader.get_mut().record_bytes = 0;
            if filled_width(record) > 0 && !(record.len() == 1 && is_fence(&record[0])) {
                // The reader's own start position is that of the blank lines before the record.
                let is_unclosed = self.reader.get_ref().has_ended;
                let breaks = memchr::memchr_iter(b'\n', record.as_slice()).count() as u64 + u64::from(!is_unclosed);
                return Ok(Some(Extent { line: self.line().saturating_sub(breaks), is_unclosed }));
            }
        }
        Ok(None)
    }
}

/// The number of cells up to the last that is not blank.
pub(super) fn filled_width(record: &ByteRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.trim_ascii().is_empty()).count()
}

/// Ends the last line with a line feed too, so that a record that only the end of the text ends must have an open quote.
struct Lines<R> {
    text: R,
    last: u8,
    has_ended: bool,
    record_bytes: usize,
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.record_bytes > MAX_DOCUMENT_BYTES {
            let limit = MAX_DOCUMENT_BYTES >> 20;
            return Err(io::Error::other(format!("a row is larger than {limit} MB; is a quote left open?")));
        }
        let length = self.text.read(out)?;
        self.record_bytes += length;
        match (out[..length].last(), self.last) {
            (Some(last), _) => {
                self.last = *last;
                Ok(length)
            }
            (None, b'\n') => {
                self.has_ended = true;
                Ok(0)
            }
            (None, _) => {
                self.last = b'\n';
                b"\n".as_slice().read(out)
            }
        }
    }
}
