//! The request cache: what a shard found for a search, kept until its snapshot or its index's metadata changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use shoal_dsl::{SearchSource, Slice};
use shoal_model::{IndexMeta, ShardId};
use shoal_reduce::Slot;
use shoal_reduce::aggs::Partials;
use shoal_resources::{Budget, Reservation};
use shoal_rpc::search::QueryRequest;
use shoal_segment::Snapshot;

use super::job::OnShard;
use super::query::Results;
use super::session::hit_bytes;
use crate::Shard;
use crate::metrics::METRICS;

/// The cache takes at most this part of the budget, and one entry at most this part of the cache.
const SHARE_OF_BUDGET: usize = 50;
const SHARE_OF_CACHE: usize = 8;
const ENTRY_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct RequestCache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_key: HashMap<Arc<Key>, Entry>,
    by_last_use: BTreeMap<u64, Arc<Key>>,
    clock: u64,
    bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    shard: ShardId,
    /// Hits carry it, to break ties.
    slot: Slot,
    body: Arc<str>,
    filter: Option<String>,
    boost: Option<u32>,
    slice: Option<Slice>,
    max_buckets: usize,
    may_skip: bool,
}

struct Entry {
    results: Arc<Results>,
    /// Weak, so that the cache keeps no segment alive.
    snapshot: Weak<Snapshot>,
    index: Weak<IndexMeta>,
    shard: Weak<Shard>,
    last_use: u64,
    held: Reservation,
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(shard) = self.shard.upgrade() {
            shard.stats.search.lock().cache_bytes -= self.held.bytes() as u64;
        }
    }
}

/// A request that may be cached.
#[derive(Clone)]
pub(super) struct Caching {
    cache: Arc<RequestCache>,
    body: Arc<str>,
    max_buckets: usize,
    /// The request asked for it, whatever an index's settings say.
    insists: bool,
}

/// Where one shard's results belong.
pub(super) struct Place<'a> {
    cache: &'a RequestCache,
    key: Key,
}

impl RequestCache {
    pub fn admit(self: &Arc<Self>, request: &QueryRequest) -> Option<Caching> {
        let source: &SearchSource = &request.search.source;
        let is_plain = request.scroll.is_none() && request.statistics.is_none() && !source.profile;
        if !(is_plain && request.request_cache.unwrap_or(source.size == 0)) {
            return None;
        }
        let body = serde_json::to_string(source.json()).ok().filter(|body| is_repeatable(body))?;
        let insists = request.request_cache.is_some();
        Some(Caching { cache: self.clone(), body: body.into(), max_buckets: request.max_buckets, insists })
    }

    pub fn bytes(&self) -> usize {
        self.0.lock().bytes
    }

    pub fn sweep(&self) {
        self.0.lock().remove_where(|_, entry| entry.snapshot.strong_count() == 0);
    }

    pub fn clear(&self, shards: &BTreeSet<ShardId>) {
        self.0.lock().remove_where(|key, _| shards.contains(&key.shard));
    }
}

/// False if some JSON may depend on the time, on chance, or on text that is out of sight. A field or a value that only
/// looks so costs its search the cache, and nothing else.
fn is_repeatable(json: &str) -> bool {
    let is_letter_at = |at: usize| json.as_bytes().get(at).is_some_and(u8::is_ascii_alphabetic);
    let has_now = json.match_indices("now").any(|(at, _)| !is_letter_at(at.wrapping_sub(1)) && !is_letter_at(at + 3));
    !has_now && !["script\"", "\"random_score\"", "\"wrapper\"", "\"percolate\""].iter().any(|key| json.contains(key))
}

impl Caching {
    pub fn place_of(&self, on: &OnShard<'_>, may_skip: bool) -> Option<Place<'_>> {
        let member = on.member;
        let filter = member.filter.as_ref().map(ToString::to_string);
        let is_wanted = self.insists || on.pinned.view.index.settings.request_cache;
        (is_wanted && filter.as_deref().is_none_or(is_repeatable)).then(|| {
            let (shard, slot, slice, boost) = (member.id, member.slot, member.slice, member.boost.map(f32::to_bits));
            let (body, max_buckets) = (self.body.clone(), self.max_buckets);
            Place { cache: &self.cache, key: Key { shard, slot, body, filter, boost, slice, max_buckets, may_skip } }
        })
    }
}

fn count_use(on: &OnShard<'_>, is_hit: bool) {
    let mut stats = on.pinned.shard.stats.search.lock();
    *(if is_hit { &mut stats.cache_hits } else { &mut stats.cache_misses }) += 1;
    METRICS.request_cache[usize::from(is_hit)].inc();
}

impl Place<'_> {
    pub fn get(&self, on: &OnShard<'_>) -> Option<Results> {
        let found = self.cache.0.lock().touch(&self.key, on);
        found.inspect(|_| count_use(on, true)).map(Arc::unwrap_or_clone)
    }

    /// Counts the miss, which a search that starts over would count twice in `get`. Keeps nothing if there is no room.
    pub fn put(self, on: &OnShard<'_>, results: &Results) {
        count_use(on, false);
        let (Self { cache, key }, budget): (_, &Budget) = (self, &on.job.budget);
        let bytes = ENTRY_BYTES
            + key.body.len()
            + key.filter.as_ref().map_or(0, String::len)
            + results.hits.iter().map(hit_bytes).sum::<usize>()
            + results.aggregations.as_ref().map_or(0, Partials::weight);
        let capacity = budget.limit() / SHARE_OF_BUDGET;
        if results.summary.timed_out || !results.suggestions.0.is_empty() || bytes > capacity / SHARE_OF_CACHE {
            return;
        }
        let Ok(held) = budget.try_reserve(bytes, "<request_cache>") else { return };
        let (view, shard) = (&on.pinned.view, &on.pinned.shard);
        shard.stats.search.lock().cache_bytes += bytes as u64;
        let entry = Entry {
            results: Arc::new(results.clone()),
            snapshot: Arc::downgrade(&view.snapshot),
            index: Arc::downgrade(&view.index),
            shard: Arc::downgrade(shard),
            last_use: 0,
            held,
        };
        cache.0.lock().insert(Arc::new(key), entry, capacity);
    }
}

impl Entries {
    fn touch(&mut self, key: &Key, on: &OnShard<'_>) -> Option<Arc<Results>> {
        let (entry, view) = (self.by_key.get_mut(key)?, &on.pinned.view);
        if entry.snapshot.as_ptr() != Arc::as_ptr(&view.snapshot) || entry.index.as_ptr() != Arc::as_ptr(&view.index) {
            return None;
        }
        self.clock += 1;
        let key = self.by_last_use.remove(&std::mem::replace(&mut entry.last_use, self.clock))?;
        self.by_last_use.insert(self.clock, key);
        Some(entry.results.clone())
    }

    fn insert(&mut self, key: Arc<Key>, mut entry: Entry, capacity: usize) {
        self.remove(&key);
        self.bytes += entry.held.bytes();
        while self.bytes > capacity
            && let Some((_, oldest)) = self.by_last_use.pop_first()
        {
            if let Some(shard) = self.remove(&oldest).and_then(|evicted| evicted.shard.upgrade()) {
                shard.stats.search.lock().cache_evictions += 1;
            }
        }
        self.clock += 1;
        entry.last_use = self.clock;
        self.by_last_use.insert(self.clock, key.clone());
        self.by_key.insert(key, entry);
    }

    fn remove(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.by_key.remove(key)?;
        self.by_last_use.remove(&entry.last_use);
        self.bytes -= entry.held.bytes();
        Some(entry)
    }

    fn remove_where(&mut self, is_unwanted: impl Fn(&Key, &Entry) -> bool) {
        for (_, entry) in self.by_key.extract_if(|key, entry| is_unwanted(key, entry)) {
            self.by_last_use.remove(&entry.last_use);
            self.bytes -= entry.held.bytes();
        }
    }
}
