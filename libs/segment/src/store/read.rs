use std::cell::RefCell;
use std::ops::Range;

use shoal_model::{Error, Result};
use shoal_rows::FieldId;
use zstd_safe::DCtx;

use super::{INDEX_ENTRY, dictionary};
use crate::bits::u32_at;
use crate::cold::Reach;
use crate::directory::StoreRun;
use crate::file::{File, Span};
use crate::{DocId, varint};

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// Keeps the last block that it opened, so reading documents in order opens each block once.
pub struct StoreReader<'a> {
    file: &'a File,
    runs: &'a [StoreRun],
    block: Vec<u8>,
    docs: Range<DocId>,
    /// A document of the block, and where it starts.
    cursor: (DocId, usize),
}

#[derive(Clone, Copy)]
pub struct StoredDocument<'a> {
    /// Empty if none was kept.
    pub source: &'a [u8],
    pub(crate) fields: &'a [u8],
}

impl<'a> StoredDocument<'a> {
    /// Each value of a field with `store: true`, as JSON, in the order of the source.
    pub fn fields(&self) -> impl Iterator<Item = (FieldId, &'a [u8])> + use<'a> {
        let mut rest = self.fields;
        std::iter::from_fn(move || {
            (!rest.is_empty()).then(|| (FieldId(varint::read(&mut rest) as u32), varint::read_sized(&mut rest)))
        })
    }
}

impl<'a> StoreReader<'a> {
    pub(crate) fn new(file: &'a File, runs: &'a [StoreRun]) -> Self {
        Self { file, runs, block: Vec::new(), docs: 0..0, cursor: (0, 0) }
    }

    pub fn get(&mut self, doc: DocId) -> Result<StoredDocument<'_>> {
        if !self.docs.contains(&doc) {
            self.open_block(doc)?;
        }
        let (from, offset) = if self.cursor.0 <= doc { self.cursor } else { (self.docs.start, 0) };
        let mut rest = &self.block[offset..];
        let mut read =
            || StoredDocument { source: varint::read_sized(&mut rest), fields: varint::read_sized(&mut rest) };
        for _ in from..doc {
            read();
        }
        let document = read();
        self.cursor = (doc + 1, self.block.len() - rest.len());
        Ok(document)
    }

    fn open_block(&mut self, doc: DocId) -> Result<()> {
        let run = &self.runs[self.runs.partition_point(|run| run.first_doc + run.docs <= doc)];
        self.file.paging().inspect(|paging| paging.wish_head(run.dictionary(), run.whole()));
        let (index, _) = self.file.read(run.index())?.as_chunks::<INDEX_ENTRY>();
        let ends = |entry: &[u8; INDEX_ENTRY]| (run.first_doc + u32_at(entry, 0), u64::from(u32_at(entry, 4)));
        let block = index.partition_point(|entry| ends(entry).0 <= doc);
        let (first_doc, start) = index[..block].last().map_or((run.first_doc, 0), ends);
        let (end_doc, end) = ends(&index[block]);
        let span = Span { start: run.blocks_start() + start, len: end - start };
        let compressed = &self.file.read_within(span, Reach::Scattered(run.whole()))?[..span.len as usize];
        let dictionary = (run.dictionary_len > 0).then(|| dictionary::loaded(self.file, run)).transpose()?;

        self.docs = 0..0;
        self.block.clear();
        self.block.reserve(zstd_safe::get_frame_content_size(compressed).ok().flatten().unwrap_or(0) as usize);
        CONTEXT
            .with_borrow_mut(|context| match &dictionary {
                Some(dictionary) => context.decompress_using_ddict(&mut self.block, compressed, dictionary),
                None => context.decompress(&mut self.block, compressed),
            })
            .map_err(|code| {
                Error::corrupt(format!("a stored block is malformed: {}", zstd_safe::get_error_name(code)))
            })?;
        self.docs = first_doc..end_doc;
        self.cursor = (first_doc, 0);
        Ok(())
    }
}
