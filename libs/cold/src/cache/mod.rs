//! The disk cache: a sparse file for each cold segment that has been read, with the chunks that were.
//!
//! Nothing but those files is stored, and nothing is synced. What a restart finds in them is trusted chunk by chunk, as
//! it matches the segment's checksums. Room is made by deleting the files that have been unused for longest.

mod file;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file::{CachedFile, Reader};
use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result};
use shoal_segment::{Chunks, Lease};
use tokio::runtime::Handle;

use crate::fetch::Fetcher;
use crate::metrics::METRICS;

/// Each takes a descriptor and a mapping.
const MOST_OPEN: usize = 512;
/// Running requests may take the cache to twice its size, or this far past it if that is more.
const LEAST_OVERDRAFT: u64 = 1 << 30;

pub(crate) struct Cache {
    dir: PathBuf,
    limit: u64,
    pub fetcher: Fetcher,
    pub runtime: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By file name.
    entries: HashMap<Arc<str>, Entry>,
    bytes: u64,
    open: usize,
    clock: u64,
}

#[derive(Default)]
struct Entry {
    bytes: u64,
    last_use: u64,
    pins: usize,
    open: Option<Arc<CachedFile>>,
}

/// Keeps a file from being closed or deleted.
struct Pin {
    cache: Arc<Cache>,
    file: Arc<CachedFile>,
}

pub(crate) fn file_name(key: &str) -> Arc<str> {
    key.replace('/', ".").into()
}

impl Cache {
    pub fn open(dir: &Path, limit: u64, fetcher: Fetcher, runtime: Handle) -> Result<Arc<Self>> {
        fs::create_dir_all(dir)?;
        let mut found = Vec::new();
        for entry in fs::read_dir(dir)? {
            let (name, metadata) = entry.and_then(|entry| Ok((entry.file_name(), entry.metadata()?)))?;
            let name = name.into_string().ok().filter(|name| name.ends_with(crate::names::SEGMENT));
            found.extend(name.map(|name| (metadata.mtime(), name, metadata.blocks() * 512)));
        }
        found.sort_unstable();
        let mut state = State::default();
        for (_, name, bytes) in found {
            (state.clock, state.bytes) = (state.clock + 1, state.bytes + bytes);
            state.entries.insert(name.into(), Entry { bytes, last_use: state.clock, ..Entry::default() });
        }
        let cache = Self { dir: dir.to_owned(), limit, fetcher, runtime, state: Mutex::new(state) };
        cache.make_room(&mut cache.state.lock(), 0);
        Ok(Arc::new(cache))
    }

    pub fn lease(self: &Arc<Self>, key: &Arc<str>, name: &Arc<str>, chunks: &Chunks) -> Lease {
        let state = &mut *self.state.lock();
        let entry = state.entries.entry(name.clone()).or_default();
        let file = entry.open.get_or_insert_with(|| {
            state.open += 1;
            Arc::new(CachedFile::new(key.clone(), name.clone(), chunks.clone()))
        });
        entry.pins += 1;
        Lease {
            pages: file.pages.clone(),
            loader: Box::new(Reader::new(Pin { cache: self.clone(), file: file.clone() })),
        }
    }

    /// Deletes the files whose names have this in them, unless they are being read.
    pub fn forget(&self, part: &str) {
        let state = &mut *self.state.lock();
        let names = state.entries.iter().filter(|(name, entry)| entry.pins == 0 && name.contains(part));
        names.map(|(name, _)| name.clone()).collect::<Vec<_>>().iter().for_each(|name| self.evict(state, name));
        METRICS.cached_bytes.set(state.bytes as i64);
    }

    /// Frees a tenth more than it must, so that it seldom has to sort the files.
    fn make_room(&self, state: &mut State, wanted: u64) {
        if state.bytes + wanted > self.limit {
            let mut names = state.unpinned_by_age(|_| true).into_iter();
            while let Some(name) = names.next().filter(|_| state.bytes + wanted > self.limit - self.limit / 10) {
                METRICS.evicted_bytes.inc_by(state.entries[&name].bytes);
                self.evict(state, &name);
            }
        }
        METRICS.cached_bytes.set(state.bytes as i64);
    }

    fn evict(&self, state: &mut State, name: &str) {
        if let Err(error) = shoal_disk::if_exists(fs::remove_file(self.dir.join(name))) {
            tracing::warn!("[{name}] stays in the cache of cold segments until the next start: {error}");
        }
        let entry = state.entries.remove(name).unwrap_or_default();
        state.bytes -= entry.bytes;
        state.open -= usize::from(entry.open.is_some());
    }
}

impl State {
    fn unpinned_by_age(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Arc<str>> {
        let mut entries: Vec<_> = self.entries.iter().filter(|(_, it)| it.pins == 0 && is_wanted(it)).collect();
        entries.sort_unstable_by_key(|(_, entry)| entry.last_use);
        entries.into_iter().map(|(name, _)| name.clone()).collect()
    }

    fn close_the_oldest(&mut self) {
        for name in self.unpinned_by_age(|entry| entry.open.is_some()).into_iter().take(MOST_OPEN / 4) {
            self.entries.entry(name).and_modify(|entry| entry.open = None);
            self.open -= 1;
        }
    }
}

impl Pin {
    /// Counts bytes that are about to be written. A mere guess gets them only within the cache's size.
    fn reserve(&self, bytes: u64, is_needed: bool) -> Result<()> {
        let (cache, state) = (&self.cache, &mut *self.cache.state.lock());
        cache.make_room(state, bytes);
        let overdraft = if is_needed { cache.limit.max(LEAST_OVERDRAFT) } else { 0 };
        if state.bytes + bytes > cache.limit.saturating_add(overdraft) {
            let reason = format!("running requests have filled the [{}] bytes of [cold.cache_size]", cache.limit);
            return Err(Error::new(ErrorKind::Rejected, reason));
        }
        state.entries.entry(self.file.name.clone()).or_default().bytes += bytes;
        state.bytes += bytes;
        METRICS.cached_bytes.set(state.bytes as i64);
        Ok(())
    }

    fn refund(&self, bytes: u64) {
        let state = &mut *self.cache.state.lock();
        state.entries.entry(self.file.name.clone()).or_default().bytes -= bytes;
        state.bytes -= bytes;
        METRICS.cached_bytes.set(state.bytes as i64);
    }
}

impl Clone for Pin {
    fn clone(&self) -> Self {
        self.cache.state.lock().entries.entry(self.file.name.clone()).or_default().pins += 1;
        Self { cache: self.cache.clone(), file: self.file.clone() }
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let (name, state) = (&self.file.name, &mut *self.cache.state.lock());
        let Some(entry) = state.entries.get_mut(name) else { return };
        state.clock += 1;
        (entry.pins, entry.last_use) = (entry.pins - 1, state.clock);
        if entry.pins > 0 {
            return;
        }
        match (entry.bytes, self.file.is_open()) {
            (0, true) => self.cache.evict(state, name),
            (0, false) => {
                state.entries.remove(name);
                state.open -= 1;
            }
            _ => self.cache.make_room(state, 0),
        }
        if state.open > MOST_OPEN {
            state.close_the_oldest();
        }
    }
}
