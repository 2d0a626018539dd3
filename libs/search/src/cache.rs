//! The matches of filters that are costly to find and often asked for, by segment.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use shoal_resources::{Budget, Reservation};
use shoal_segment::{DocSet, Segment};

/// The cache takes at most one part in so many of the budget.
const SHARE: usize = 10;
/// At a bit for each document, this holds the cache to 8 bytes a document however large the budget is.
const FILTERS_PER_SEGMENT: usize = 64;
/// A smaller segment is quick to search and soon merged away.
const MIN_DOCS: u32 = 4096;
/// So many filters that were asked for once are remembered.
const HISTORY: usize = 8192;
const ENTRY_OVERHEAD: usize = 256;

/// One for a node.
pub struct FilterCache {
    budget: Budget,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheStats {
    pub bytes: usize,
    pub entries: usize,
    pub hits: u64,
    pub misses: u64,
    pub evictions: u64,
}

/// One search's use of a filter. Ranking, counting and aggregating each open it, and that is still one use.
#[derive(Clone, Debug)]
pub struct FilterUse {
    filter: Arc<str>,
    id: u64,
}

impl FilterUse {
    pub fn new(filter: String) -> Self {
        static USES: AtomicU64 = AtomicU64::new(0);
        Self { filter: filter.into(), id: USES.fetch_add(1, Relaxed) }
    }
}

#[derive(Default)]
struct State {
    /// By the segment's address, which its weak reference keeps from being used again.
    segments: HashMap<usize, Filters>,
    by_use: BTreeMap<u64, (usize, Arc<str>)>,
    clock: u64,
    /// The first use of each, by a hash of segment and filter.
    asked_once: HashMap<u64, u64>,
    stats: CacheStats,
}

struct Filters {
    segment: Weak<Segment>,
    entries: HashMap<Arc<str>, Entry>,
}

struct Entry {
    docs: Arc<DocSet>,
    used: u64,
    held: Reservation,
}

pub(crate) enum Cached {
    Found(Arc<DocSet>),
    WorthKeeping,
    NotYet,
}

impl FilterCache {
    pub fn new(budget: Budget) -> Self {
        Self { budget, state: Mutex::default() }
    }

    pub fn clear(&self) {
        let mut state = self.state.lock();
        *state = State { stats: CacheStats { bytes: 0, ..state.stats }, ..State::default() };
    }

    /// Lets go of the filters of segments that were merged away or deleted.
    pub fn sweep(&self) {
        let state = &mut *self.state.lock();
        let gone = state.segments.extract_if(|_, filters| filters.segment.strong_count() == 0);
        for entry in gone.flat_map(|(_, filters)| filters.entries.into_values()) {
            state.by_use.remove(&entry.used);
            state.stats.bytes -= entry.held.bytes();
        }
    }

    pub fn stats(&self) -> CacheStats {
        let state = self.state.lock();
        CacheStats { entries: state.by_use.len(), ..state.stats }
    }

    /// The bytes of each filter that is kept for a segment.
    pub fn held_for(&self, segment: &Arc<Segment>) -> Vec<usize> {
        let state = self.state.lock();
        let filters = state.segments.get(&Arc::as_ptr(segment).addr());
        filters.iter().flat_map(|filters| filters.entries.values()).map(|entry| entry.held.bytes()).collect()
    }

    pub(crate) fn get(&self, segment: &Arc<Segment>, FilterUse { filter, id }: &FilterUse) -> Cached {
        if segment.num_docs() < MIN_DOCS {
            return Cached::NotYet;
        }
        let (address, state) = (Arc::as_ptr(segment).addr(), &mut *self.state.lock());
        state.clock += 1;
        if let Some(entry) = state.segments.get_mut(&address).and_then(|filters| filters.entries.get_mut(filter)) {
            state.stats.hits += 1;
            if let Some(key) = state.by_use.remove(&std::mem::replace(&mut entry.used, state.clock)) {
                state.by_use.insert(state.clock, key);
            }
            return Cached::Found(entry.docs.clone());
        }
        state.stats.misses += 1;
        if state.asked_once.len() == HISTORY {
            state.asked_once.clear();
        }
        let hash = state.asked_once.hasher().hash_one((address, filter));
        if state.asked_once.entry(hash).or_insert(*id) == id { Cached::NotYet } else { Cached::WorthKeeping }
    }

    pub(crate) fn put(&self, segment: &Arc<Segment>, FilterUse { filter, .. }: &FilterUse, docs: Arc<DocSet>) {
        let (bytes, most) = (size_of_val(docs.words()) + filter.len() + ENTRY_OVERHEAD, self.budget.limit() / SHARE);
        let (address, state) = (Arc::as_ptr(segment).addr(), &mut *self.state.lock());
        let siblings = state.segments.get(&address).map(|filters| &filters.entries);
        if bytes > most || siblings.is_some_and(|siblings| siblings.contains_key(filter)) {
            return;
        }
        let full = siblings.filter(|siblings| siblings.len() >= FILTERS_PER_SEGMENT);
        if let Some(oldest) = full.and_then(|siblings| siblings.values().map(|entry| entry.used).min()) {
            state.evict(oldest);
        }
        while state.stats.bytes + bytes > most
            && let Some(&oldest) = state.by_use.keys().next()
        {
            state.evict(oldest);
        }
        let Ok(held) = self.budget.try_reserve(bytes, "<filter cache>") else { return };
        state.clock += 1;
        state.stats.bytes += bytes;
        state.by_use.insert(state.clock, (address, filter.clone()));
        let none_yet = || Filters { segment: Arc::downgrade(segment), entries: HashMap::new() };
        let filters = state.segments.entry(address).or_insert_with(none_yet);
        filters.entries.insert(filter.clone(), Entry { docs, used: state.clock, held });
    }
}

impl State {
    fn evict(&mut self, used: u64) {
        let Some((address, filter)) = self.by_use.remove(&used) else { return };
        let entry = self.segments.get_mut(&address).and_then(|filters| filters.entries.remove(&filter));
        self.stats.bytes -= entry.map_or(0, |entry| entry.held.bytes());
        self.stats.evictions += 1;
    }
}
