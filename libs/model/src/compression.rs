//! Zstandard for metadata, which repeats its field names and ids so much that it shrinks about fivefold.

use std::cell::RefCell;

use zstd_safe::{CCtx, CParameter, DCtx, compress_bound, get_error_name, get_frame_content_size};

use crate::{Error, ErrorKind, Result};

thread_local! {
    // Making a context takes longer than compressing a small record.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// One frame, with a checksum.
pub fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(compress_bound(bytes.len()));
    let outcome = COMPRESSOR.with_borrow_mut(|context| {
        context.set_parameter(CParameter::CompressionLevel(1))?;
        context.set_parameter(CParameter::ChecksumFlag(true))?;
        context.compress2(&mut frame, bytes)
    });
    outcome.map_err(|code| Error::new(ErrorKind::IllegalState, get_error_name(code)))?;
    frame.shrink_to_fit();
    Ok(frame)
}

pub fn decompress(frame: &[u8]) -> Result<Vec<u8>> {
    let damaged = |why: &str| Error::corrupt(format!("compressed metadata is damaged: {why}"));
    let length = get_frame_content_size(frame).ok().flatten().ok_or_else(|| damaged("it has no length"))?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize).map_err(|_| damaged("its length is absurd"))?;
    let outcome = DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut bytes, frame));
    outcome.map_err(|code| damaged(get_error_name(code)))?;
    Ok(bytes)
}
