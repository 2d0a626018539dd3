//! What a segment holds and where. It is stored with postcard, so any change here is a new format version.

use serde::{Deserialize, Serialize};
use shoal_model::{Error, ErrorKind, Result};

use crate::file::{FileWriter, Span};

#[derive(Serialize, Deserialize)]
pub struct Directory {
    pub num_docs: u32,
    /// In order of field number.
    pub fields: Vec<FieldEntry>,
    pub store: Vec<StoreRun>,
}

impl Directory {
    pub fn finish_file(&self, file: FileWriter<'_>) -> Result<()> {
        let bytes =
            postcard::to_stdvec(self).map_err(|error| Error::new(ErrorKind::IllegalState, error.to_string()))?;
        file.finish(&bytes)
    }
}

#[derive(Serialize, Deserialize)]
pub struct FieldEntry {
    pub field: u32,
    pub column: ColumnEntry,
    pub terms: Option<TermsEntry>,
    pub norms: Option<NormsEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct ColumnEntry {
    /// The blocks, then a header for each.
    pub span: Span,
    pub min: u64,
    pub max: u64,
    pub doc_count: u32,
    pub value_count: u64,
}

/// What is kept of each term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TermLayout {
    pub postings: bool,
    pub frequencies: bool,
    pub positions: bool,
    /// Whether the field's column holds term ordinals, rather than a zero for each document with a value.
    pub ordinals: bool,
}

#[derive(Serialize, Deserialize)]
pub struct TermsEntry {
    pub layout: TermLayout,
    /// The blocks of terms, then a search key for each, then an offset for each.
    pub dictionary: Span,
    pub term_count: u32,
    /// How many leading bytes all terms share. Search keys are the eight bytes after them.
    pub shared_prefix: u32,
    pub doc_count: u32,
    pub total_tokens: u64,
    pub sum_doc_freq: u64,
}

#[derive(Serialize, Deserialize)]
pub enum NormsEntry {
    Dense(Span),
    Sparse(ColumnEntry),
}

/// Documents whose sources were compressed with one dictionary. A merge copies a run without opening it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StoreRun {
    pub first_doc: u32,
    pub docs: u32,
    /// Where the run starts: the dictionary, the blocks, then an index entry for each block.
    pub start: u64,
    pub dictionary_len: u32,
    pub blocks_len: u32,
    pub block_count: u32,
}
