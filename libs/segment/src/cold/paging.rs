//! Loading the chunks of a cold segment as they are needed, and guessing which will be needed next.
//!
//! A round trip costs as much as megabytes do, so each one brings along what readers have said that they may want, and
//! a window around the miss that grows while a reader keeps missing nearby.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result};

use super::reading::Errand;
use super::{Chunks, Stub};
use crate::file::Span;

/// Readers load whole words, and so look this far past what they asked for.
const OVERREACH: usize = 72;
/// A section of this size is loaded whole.
const SMALL_SECTION: u64 = 512 << 10;
const FIRST_WINDOW: usize = 256 << 10;
const WIDEST_WINDOW: usize = 16 << 20;
/// Misses that are further apart than this, and than a few windows, are no sign of a scan.
const NEAR: usize = 2 << 20;
const LARGEST_WISH: u64 = 4 << 20;
const MOST_WISHES: usize = 32;

/// Where the bodies of cold segments are.
pub trait ColdStore: Send + Sync {
    fn object(&self, key: &str, chunks: Chunks) -> Arc<dyn ColdObject>;
}

pub trait ColdObject: Send + Sync {
    /// Does no I/O.
    fn lease(&self) -> Lease;

    /// Some chunks, verified, and past any cache. Blocks.
    fn read(&self, chunks: Range<usize>) -> Result<Vec<u8>>;
}

/// While this is held, no chunk that is ready ceases to be.
pub struct Lease {
    pub pages: Arc<Pages>,
    pub loader: Box<dyn Loader>,
}

pub trait Loader: Send + Sync {
    /// Blocks until the `needed` chunks are ready. If it has to ask for any, it also asks for those that `ahead` gives.
    /// While it waits it calls `go_on`, whose error ends the wait.
    fn load(
        &self,
        needed: Range<usize>,
        ahead: &mut dyn FnMut() -> Vec<Range<usize>>,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<()>;
}

/// A body with holes in it.
pub struct Pages {
    /// A bit for each chunk that is there, and verified.
    ready: Box<[AtomicU64]>,
    bytes: OnceLock<Bytes>,
}

impl Pages {
    pub fn new(chunks: &Chunks) -> Self {
        Self { ready: (0..chunks.count().div_ceil(64)).map(|_| AtomicU64::new(0)).collect(), bytes: OnceLock::new() }
    }

    /// Comes before any chunk is ready.
    pub fn attach(&self, bytes: Bytes) {
        self.bytes.get_or_init(|| bytes);
    }

    pub fn set_ready(&self, chunks: Range<usize>) {
        chunks.for_each(|chunk| _ = self.ready[chunk / 64].fetch_or(1 << (chunk % 64), Release));
    }

    #[inline]
    pub fn are_ready(&self, chunks: Range<usize>) -> bool {
        let mut chunk = chunks.start;
        while chunk < chunks.end {
            let count = (chunks.end - chunk).min(64 - chunk % 64);
            if u64::MAX >> (64 - count) << (chunk % 64) & !self.ready[chunk / 64].load(Acquire) != 0 {
                return false;
            }
            chunk += count;
        }
        true
    }

    #[inline]
    fn from(&self, start: usize) -> &[u8] {
        self.bytes.get().map_or(&[], |bytes| &bytes[start..])
    }
}

/// What else a read suggests loading.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    Nothing,
    /// The rest of this section if it is small, since its head is being read.
    Head(Span),
    /// Other blocks of this section, as when a column is walked.
    Dense(Span),
    /// Other parts of this section only if they turn out to be read in turn.
    Scattered(Span),
}

/// One reader's way to the body of a cold segment.
pub(crate) struct Paging {
    pub stub: Arc<Stub>,
    object: Option<Arc<dyn ColdObject>>,
    lease: Arc<OnceLock<Lease>>,
    errand: Option<Arc<Errand>>,
    guesses: Mutex<Guesses>,
}

#[derive(Default)]
struct Guesses {
    wishes: Vec<Span>,
    trails: Vec<Trail>,
}

/// The last miss in a section.
struct Trail {
    section_end: usize,
    at: usize,
    window: usize,
}

impl Paging {
    pub fn new(stub: Stub, store: Option<&dyn ColdStore>) -> Self {
        let object = store.map(|store| store.object(stub.key(), stub.chunks.clone()));
        Self { stub: Arc::new(stub), object, lease: Arc::default(), errand: None, guesses: Mutex::default() }
    }

    /// For another reader, with a lease of its own.
    pub fn for_errand(&self, errand: Option<Arc<Errand>>) -> Self {
        Self { lease: Arc::default(), errand, ..self.fork() }
    }

    /// For another reader on the same errand.
    pub fn fork(&self) -> Self {
        let Self { stub, object, lease, errand, guesses: _ } = self;
        let (stub, object, lease, errand) = (stub.clone(), object.clone(), lease.clone(), errand.clone());
        Self { stub, object, lease, errand, guesses: Mutex::default() }
    }

    pub fn object(&self) -> Result<&dyn ColdObject> {
        self.object.as_deref().ok_or_else(|| {
            let reason = format!("the segment [{}] is cold, and this node has no [cold.url]", self.stub.key());
            Error::new(ErrorKind::Repository, reason)
        })
    }

    #[inline]
    fn lease(&self) -> Result<&Lease> {
        match self.lease.get() {
            Some(lease) => Ok(lease),
            None => self.object().map(|object| self.lease.get_or_init(|| object.lease())),
        }
    }

    #[inline]
    fn chunks_of(&self, span: Span) -> Range<usize> {
        self.stub.chunks.covering(span.start as usize..span.end() as usize + OVERREACH)
    }

    /// The bytes from the span's start on, if it needs no loading.
    pub fn peek(&self, span: Span) -> Option<&[u8]> {
        let pages = &self.lease().ok()?.pages;
        (self.holds(span) && pages.are_ready(self.chunks_of(span))).then(|| pages.from(span.start as usize))
    }

    /// Has the span loaded along with whatever this reader next waits for.
    pub fn wish(&self, span: Span) {
        if span.len <= LARGEST_WISH && self.peek(span).is_none() {
            let wishes = &mut self.guesses.lock().wishes;
            let is_new = wishes.iter().all(|wish| wish.start != span.start || wish.len < span.len);
            wishes.extend((is_new && wishes.len() < MOST_WISHES).then_some(span));
        }
    }

    /// Wishes for what a section's reader starts with.
    pub fn wish_head(&self, head: Span, section: Span) {
        self.wish(if section.len <= SMALL_SECTION { section } else { head });
    }

    /// Only those of these bytes mean anything that have been read.
    #[inline]
    pub fn unchecked_from(&self, start: u64) -> &[u8] {
        self.lease.get().map_or(&[], |lease| lease.pages.from(start as usize))
    }

    /// The bytes from the span's start on, of which only the span's own mean anything.
    #[inline]
    pub fn read(&self, span: Span, reach: Reach) -> Result<&[u8]> {
        if !self.holds(span) {
            return Err(Error::corrupt("a section of the segment lies outside its file"));
        }
        let (lease, needed) = (self.lease()?, self.chunks_of(span));
        if !lease.pages.are_ready(needed.clone()) {
            self.load(lease, needed, span, reach)?;
        }
        Ok(lease.pages.from(span.start as usize))
    }

    #[inline]
    fn holds(&self, span: Span) -> bool {
        span.end() <= self.stub.chunks.body_len as u64
    }

    #[cold]
    fn load(&self, lease: &Lease, needed: Range<usize>, span: Span, reach: Reach) -> Result<()> {
        let mut ahead = || {
            let mut guesses = self.guesses.lock();
            let window = guesses.window(span, reach).map(|bytes| self.stub.chunks.covering(bytes));
            window.into_iter().chain(guesses.wishes.drain(..).map(|wish| self.chunks_of(wish))).collect()
        };
        lease.loader.load(needed, &mut ahead, &|| self.errand.as_ref().map_or(Ok(()), |errand| errand.go_on()))
    }
}

impl Guesses {
    fn window(&mut self, miss: Span, reach: Reach) -> Option<Range<usize>> {
        let (section, first_window) = match reach {
            Reach::Head(section) if section.len <= SMALL_SECTION => {
                return Some(section.start as usize..section.end() as usize);
            }
            Reach::Nothing | Reach::Head(_) => return None,
            Reach::Dense(section) => (section, FIRST_WINDOW),
            Reach::Scattered(section) => (section, 0),
        };
        let (start, end, at) = (section.start as usize, section.end() as usize, miss.start as usize);
        let before = self.trails.extract_if(.., |trail| trail.section_end == end).next();
        let (window, behind) = match before.filter(|last| last.at.abs_diff(at) <= NEAR.max(last.window * 8)) {
            None => (first_window, first_window / 2),
            Some(last) => {
                let window = (last.window * 4).clamp(FIRST_WINDOW, WIDEST_WINDOW);
                (window, if at < last.at { window } else { 0 })
            }
        };
        self.trails.push(Trail { section_end: end, at, window });
        Some(at.saturating_sub(behind).max(start)..(miss.end() as usize + window - behind).min(end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_grows_in_the_direction_of_a_scan_and_not_for_lookups() {
        const KB: usize = 1 << 10;
        let section = Span { start: 0, len: 1 << 30 };
        let windows = |reach, misses: &[usize]| {
            let mut guesses = Guesses::default();
            let window = |at: &usize| guesses.window(Span { start: (at * KB) as u64, len: 0 }, reach).unwrap();
            misses.iter().map(window).map(|bytes| (bytes.start / KB, bytes.end / KB)).collect::<Vec<_>>()
        };
        assert_eq!(windows(Reach::Dense(section), &[0, 128, 1152]), [(0, 128), (128, 1152), (1152, 5248)]);
        assert_eq!(windows(Reach::Dense(section), &[9000, 8871]), [(8872, 9128), (7847, 8871)]);
        assert_eq!(windows(Reach::Scattered(section), &[0, 9000, 9064]), [(0, 0), (9000, 9000), (9064, 9320)]);
    }
}
