//! The dictionary of a run: sample documents, and entropy tables that its blocks need not bring or build.

use std::sync::{Arc, LazyLock};

use hashbrown::HashMap;
use parking_lot::RwLock;
use shoal_model::{Error, Result};
use zstd_safe::DDict;
use zstd_safe::zstd_sys::{ZDICT_finalizeDictionary, ZDICT_isError, ZDICT_params_t};

use super::{BLOCK_BYTES, LEVEL};
use crate::directory::StoreRun;
use crate::file::File;

const CONTENT_BYTES: usize = 32 << 10;
const SAMPLE_BYTES: usize = 512;
/// Room for the tables.
const HEADER_BYTES: usize = 1 << 10;
/// The tables are made from so many blocks.
const COUNTED_BLOCKS: usize = 96;
/// Each takes 60 KB. To load one again costs as much as to read three blocks.
const MOST_LOADED: usize = 256;

/// By file and run.
type Loaded = HashMap<(u64, u64), Arc<DDict<'static>>>;

static LOADED: LazyLock<RwLock<Loaded>> = LazyLock::new(RwLock::default);

/// Takes at least [`CONTENT_BYTES`] of documents.
pub fn sampled(documents: &[u8]) -> Vec<u8> {
    // Without tables, the leading zero keeps zstd from taking a sample for them.
    let mut content = vec![0];
    for part in documents.chunks_exact(documents.len() / (CONTENT_BYTES / SAMPLE_BYTES)) {
        content.extend_from_slice(&part[..SAMPLE_BYTES]);
    }
    with_tables(&content, documents).unwrap_or(content)
}

/// zstd may decline, as when the documents do not compress.
#[expect(unsafe_code, reason = "halves the time to read a source; the safe trainer takes 50 times as long")]
fn with_tables(content: &[u8], documents: &[u8]) -> Option<Vec<u8>> {
    let sizes = vec![BLOCK_BYTES; COUNTED_BLOCKS.min(documents.len() / BLOCK_BYTES)];
    let mut dictionary = vec![0; HEADER_BYTES + content.len()];
    // Every block repeats the id, and this one takes a single byte.
    let parameters = ZDICT_params_t { compressionLevel: LEVEL, notificationLevel: 0, dictID: 1 };
    // SAFETY: each pointer comes with the length of its slice, and `sizes` adds up to no more than `documents` has.
    let len = unsafe {
        let len = ZDICT_finalizeDictionary(
            dictionary.as_mut_ptr().cast(),
            dictionary.len(),
            content.as_ptr().cast(),
            content.len(),
            documents.as_ptr().cast(),
            sizes.as_ptr(),
            sizes.len() as u32,
            parameters,
        );
        (ZDICT_isError(len) == 0).then_some(len)
    };
    dictionary.truncate(len?);
    Some(dictionary)
}

pub fn loaded(file: &File, run: &StoreRun) -> Result<Arc<DDict<'static>>> {
    let key = (file.id(), run.start);
    if let Some(known) = LOADED.read().get(&key) {
        return Ok(known.clone());
    }
    let dictionary = DDict::try_create(file.read(run.dictionary())?);
    let dictionary = Arc::new(dictionary.ok_or_else(|| Error::corrupt("a dictionary of sources is malformed"))?);
    let mut all = LOADED.write();
    if all.len() >= MOST_LOADED {
        all.clear();
    }
    all.insert(key, dictionary.clone());
    Ok(dictionary)
}
