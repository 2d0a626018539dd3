//! Compressed request and response bodies.

use std::cell::RefCell;
use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use flate2::{Compress, Compression, FlushCompress, Status};
use hyper::HeaderMap;
use hyper::header::ACCEPT_ENCODING;
use shoal_model::{Error, ErrorKind, Result};

use super::body::Charge;
use super::errors::Failure;

const FIRST_STEP: usize = 16 << 10;
const LARGEST_STEP: usize = 1 << 20;
const WINDOW_BITS: u8 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Gzip,
    Deflate,
}

impl Encoding {
    /// `None` for a body that is not compressed.
    pub fn named(name: &str) -> Result<Option<Self>, Failure> {
        match name.trim().to_ascii_lowercase().as_str() {
            // Some clients put the character set here.
            "" | "identity" | "utf-8" => Ok(None),
            "gzip" | "x-gzip" => Ok(Some(Self::Gzip)),
            "deflate" | "x-deflate" => Ok(Some(Self::Deflate)),
            _ => Err(Failure::Http(415, format!("Content-Encoding [{name}] is not supported; use gzip or deflate"))),
        }
    }

    /// `None` as soon as the output passes `limit`.
    pub fn decompress(self, body: &[u8], limit: usize, charge: &Charge) -> Result<Option<Vec<u8>>> {
        // `deflate` means zlib's framing, and is often sent without it.
        let framed =
            matches!(body, &[method, flags, ..] if method & 0xf == 8 && u16::from_be_bytes([method, flags]) % 31 == 0);
        match self {
            Self::Gzip => read_within(MultiGzDecoder::new(body), limit, charge),
            Self::Deflate if framed => read_within(ZlibDecoder::new(body), limit, charge),
            Self::Deflate => read_within(DeflateDecoder::new(body), limit, charge),
        }
    }
}

fn read_within(mut decoder: impl Read, limit: usize, charge: &Charge) -> Result<Option<Vec<u8>>> {
    let mut out = Vec::new();
    while out.len() <= limit {
        let step = out.len().clamp(FIRST_STEP, LARGEST_STEP);
        charge.add(step)?;
        out.reserve(step);
        if decoder.by_ref().take(step as u64).read_to_end(&mut out).map_err(undecodable)? < step {
            break;
        }
    }
    Ok((out.len() <= limit).then_some(out))
}

fn undecodable(error: io::Error) -> Error {
    Error::new(ErrorKind::Parse, format!("the request body does not match its Content-Encoding: {error}"))
}

pub(super) fn accepts_gzip(headers: &HeaderMap) -> bool {
    let lists = headers.get_all(ACCEPT_ENCODING).into_iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|choice| {
        let (name, weight) = choice.split_once(';').unwrap_or((choice, ""));
        let refused = weight.trim().strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
        name.trim().eq_ignore_ascii_case("gzip") && !refused
    })
}

pub(super) fn gzip(body: &[u8]) -> Result<Vec<u8>> {
    thread_local! {
        // Setting up a compressor costs more than compressing a small answer.
        static COMPRESSOR: RefCell<Compress> = RefCell::new(Compress::new_gzip(Compression::fast(), WINDOW_BITS));
    }
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.reset();
        let mut out = Vec::new();
        loop {
            let rest = &body[compressor.total_in() as usize..];
            out.reserve(rest.len() / 4 + 256);
            if compressor.compress_vec(rest, &mut out, FlushCompress::Finish).map_err(io::Error::other)?
                == Status::StreamEnd
            {
                return Ok(out);
            }
        }
    })
}
