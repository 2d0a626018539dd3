//! A file or a pipe, as UTF-8 text of a known format.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use crate::args::{Format, LoadArgs};
use crate::{Result, json};

const GZIP_MAGIC: &[u8] = b"\x1F\x8B";
/// How much of a text its format and layout are told from.
pub(crate) const HEAD_BYTES: u64 = 256 << 10;
pub(crate) const NOT_UTF8: &str = "this is not UTF-8; name the encoding, for example with --encoding windows-1252";

pub(crate) type Text = Box<dyn BufRead>;

pub(crate) struct Input {
    pub name: Arc<str>,
    pub format: Format,
    source: Source,
}

enum Source {
    File {
        path: PathBuf,
        size: u64,
        encoding: Option<&'static Encoding>,
    },
    /// Can be read once.
    Pipe(Text),
    /// The text of a pipe, kept in a temporary file because CSV is read twice.
    Kept(File),
}

impl Input {
    pub fn open(path: &Path, args: &LoadArgs) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name: Arc<str> = if is_stdin { "standard input".into() } else { path.to_string_lossy().into() };
        let open = || {
            let (raw, size): (Box<dyn Read>, _) = if is_stdin {
                (Box::new(io::stdin()), None)
            } else {
                let file = File::open(path)?;
                let size = Some(file.metadata()?).filter(|about| about.is_file()).map(|about| about.len());
                (Box::new(file), size)
            };
            let (head, mut text) = peek(decode(raw, args.encoding)?, HEAD_BYTES)?;
            let format = args.format.map_or_else(|| format_of(path, &head), Ok)?;
            let source = match size {
                Some(size) => Source::File { path: path.to_owned(), size, encoding: args.encoding },
                None if format == Format::Csv => {
                    let mut kept = tempfile::tempfile()?;
                    io::copy(&mut text, &mut kept)?;
                    Source::Kept(kept)
                }
                None => Source::Pipe(text),
            };
            io::Result::Ok(Self { name: name.clone(), format, source })
        };
        open().map_err(|error| unreadable(&name, error))
    }

    /// The bytes that reading it adds to the progress bar.
    pub fn size(&self) -> Option<u64> {
        match &self.source {
            Source::File { size, .. } => Some(*size),
            Source::Kept(file) => file.metadata().ok().map(|about| about.len()),
            Source::Pipe(_) => None,
        }
    }

    pub fn text(&mut self, progress: Option<&ProgressBar>) -> Result<Text> {
        let bar = progress.cloned().unwrap_or_else(ProgressBar::hidden);
        let text = match &mut self.source {
            Source::File { path, encoding, .. } => {
                File::open(path).and_then(|file| decode(bar.wrap_read(file), *encoding))
            }
            Source::Kept(file) => {
                file.rewind().and_then(|()| file.try_clone()).map(|file| buffered(bar.wrap_read(file)))
            }
            Source::Pipe(text) => Ok(buffered(bar.wrap_read(std::mem::replace(text, Box::new(io::empty()))))),
        };
        text.map_err(|error| unreadable(&self.name, error))
    }
}

pub(crate) fn unreadable(what: impl Display, error: impl Display) -> String {
    format!("cannot read {what}: {error}")
}

/// The first `length` bytes, and a reader that still starts with them.
pub(crate) fn peek(mut reader: impl Read + 'static, length: u64) -> io::Result<(Vec<u8>, Text)> {
    let mut head = Vec::new();
    reader.by_ref().take(length).read_to_end(&mut head)?;
    Ok((head.clone(), buffered(Cursor::new(head).chain(reader))))
}

fn buffered(reader: impl Read + 'static) -> Text {
    Box::new(BufReader::with_capacity(64 << 10, reader))
}

fn decode(raw: impl Read + 'static, encoding: Option<&'static Encoding>) -> io::Result<Text> {
    let (magic, raw) = peek(raw, GZIP_MAGIC.len() as u64)?;
    let bytes = if magic == GZIP_MAGIC { buffered(MultiGzDecoder::new(raw)) } else { raw };
    // UTF-8 passes through unrepaired, so that a line that is not valid is rejected, not altered.
    let encoding = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
    let mut builder = DecodeReaderBytesBuilder::new();
    let text = builder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(buffered(LineFeeds { text, follows_return: false }))
}

/// Turns CRLF and CR into LF.
struct LineFeeds<R> {
    text: R,
    follows_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.text.read(out)?;
            if length == 0 || (!self.follows_return && !out[..length].contains(&b'\r')) {
                return Ok(length);
            }
            let mut kept = 0;
            for at in 0..length {
                let byte = out[at];
                out[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(byte != b'\n' || !self.follows_return);
                self.follows_return = byte == b'\r';
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

/// Whether a trimmed line opens or closes a Markdown code block, as around data that was copied from a page.
pub(crate) fn is_fence(line: &[u8]) -> bool {
    line.strip_prefix(b"```").is_some_and(|language| language.iter().all(u8::is_ascii_alphanumeric))
}

fn format_of(path: &Path, head: &[u8]) -> io::Result<Format> {
    if head.iter().take(64).filter(|&&byte| byte == 0).count() > 1 {
        return Err(io::Error::other(
            "it is not text; save a spreadsheet as CSV, unpack an archive, or pass --encoding utf-16le",
        ));
    }
    let name = path.to_string_lossy().to_ascii_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
    let head = json::skip_remarks(head);
    Ok(match (extension, head.first()) {
        ("csv" | "tsv", _) => Format::Csv,
        ("json" | "jsonl" | "ndjson", _) | (_, Some(b'{' | b'[') | None) => json::format_of(head),
        _ => Format::Csv,
    })
}
