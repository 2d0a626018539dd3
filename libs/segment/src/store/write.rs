use std::cell::RefCell;

use shoal_model::{Error, ErrorKind, Result};
use zstd_safe::{CCtx, CDict};

use super::{BLOCK_BYTES, LEVEL, dictionary};
use crate::directory::StoreRun;
use crate::file::FileWriter;
use crate::varint;

/// Without a dictionary, smaller blocks would hardly compress.
const PLAIN_BLOCK_BYTES: usize = 4 << 10;
/// A dictionary is sampled from this much, and a shorter run has none.
const SAMPLED_BYTES: usize = 512 << 10;
/// After this much, a new dictionary follows the data's drift.
const RUN_BYTES: usize = 64 << 20;

thread_local! {
    static CONTEXT: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
}

/// Compresses documents as they come, and holds the result until it is drained into the file.
#[derive(Default)]
pub struct StoreWriter {
    written: Vec<StoreRun>,
    /// Runs that are complete but not yet in the file, with their bytes.
    ended: Vec<(StoreRun, Vec<u8>)>,
    run: OpenRun,
    /// Documents that are not yet compressed, and where each ends.
    pending: Vec<u8>,
    pending_ends: Vec<usize>,
    compressed: Vec<u8>,
}

#[derive(Default)]
struct OpenRun {
    dictionary: Option<CDict<'static>>,
    dictionary_len: usize,
    /// The dictionary, then the blocks.
    bytes: Vec<u8>,
    index: Vec<u8>,
    docs: u32,
    raw_len: usize,
}

impl StoreWriter {
    /// `fields` holds, for each stored value, its field's number and then the value with its length.
    pub fn push(&mut self, source: &[u8], fields: &[u8]) -> Result<()> {
        varint::write_sized(&mut self.pending, source);
        varint::write_sized(&mut self.pending, fields);
        self.pending_ends.push(self.pending.len());
        if self.run.dictionary.is_none() && self.pending.len() >= SAMPLED_BYTES {
            self.sample_dictionary();
        }
        if self.run.dictionary.is_some() && self.pending.len() >= BLOCK_BYTES {
            self.compress_pending()?;
        }
        if self.run.raw_len >= RUN_BYTES {
            self.end_run()?;
        }
        Ok(())
    }

    /// Adds a run of another segment as it is.
    pub fn copy_run(&mut self, file: &mut FileWriter<'_>, run: StoreRun, bytes: &[u8]) -> Result<()> {
        self.end_run()?;
        self.drain(file)?;
        self.write_run(file, run, bytes)
    }

    pub fn drain(&mut self, file: &mut FileWriter<'_>) -> Result<()> {
        std::mem::take(&mut self.ended).into_iter().try_for_each(|(run, bytes)| self.write_run(file, run, &bytes))
    }

    pub fn finish(mut self, file: &mut FileWriter<'_>) -> Result<Vec<StoreRun>> {
        self.end_run()?;
        self.drain(file)?;
        Ok(self.written)
    }

    fn write_run(&mut self, file: &mut FileWriter<'_>, run: StoreRun, bytes: &[u8]) -> Result<()> {
        let first_doc = self.written.last().map_or(0, |last| last.first_doc + last.docs);
        self.written.push(StoreRun { first_doc, start: file.write(bytes)?.start, ..run });
        Ok(())
    }

    fn sample_dictionary(&mut self) {
        self.run.bytes = dictionary::sampled(&self.pending);
        self.run.dictionary_len = self.run.bytes.len();
        self.run.dictionary = Some(CDict::create(&self.run.bytes, LEVEL));
    }

    fn compress_pending(&mut self) -> Result<()> {
        let (mut start, block_bytes) = (0, if self.run.dictionary.is_some() { BLOCK_BYTES } else { PLAIN_BLOCK_BYTES });
        for &end in &self.pending_ends {
            self.run.docs += 1;
            if end - start >= block_bytes || end == self.pending.len() {
                self.run.add_block(&self.pending[start..end], &mut self.compressed)?;
                start = end;
            }
        }
        self.pending.clear();
        self.pending_ends.clear();
        Ok(())
    }

    fn end_run(&mut self) -> Result<()> {
        self.compress_pending()?;
        let OpenRun { dictionary_len, mut bytes, index, docs, .. } = std::mem::take(&mut self.run);
        if docs > 0 {
            let run = StoreRun {
                first_doc: 0,
                docs,
                start: 0,
                dictionary_len: dictionary_len as u32,
                blocks_len: (bytes.len() - dictionary_len) as u32,
                block_count: (index.len() / super::INDEX_ENTRY) as u32,
            };
            bytes.extend_from_slice(&index);
            self.ended.push((run, bytes));
        }
        Ok(())
    }
}

impl OpenRun {
    fn add_block(&mut self, raw: &[u8], compressed: &mut Vec<u8>) -> Result<()> {
        compressed.clear();
        compressed.reserve(zstd_safe::compress_bound(raw.len()));
        CONTEXT
            .with_borrow_mut(|context| match &self.dictionary {
                Some(dictionary) => context.compress_using_cdict(compressed, raw, dictionary),
                None => context.compress(compressed, raw, LEVEL),
            })
            .map_err(|code| Error::new(ErrorKind::IllegalState, zstd_safe::get_error_name(code)))?;
        self.bytes.extend_from_slice(compressed);
        self.raw_len += raw.len();
        self.index.extend_from_slice(&self.docs.to_le_bytes());
        self.index.extend_from_slice(&((self.bytes.len() - self.dictionary_len) as u32).to_le_bytes());
        Ok(())
    }
}
