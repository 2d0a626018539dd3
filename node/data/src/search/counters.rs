//! What a shard's searches have done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use shoal_dsl::SearchSource;
use shoal_model::settings::SlowPhase;
use shoal_rpc::search::{ContextStats, GroupStats, SearchStats};
use shoal_rpc::shards::Timed;

use crate::Shard;
use crate::metrics::METRICS;

/// Clients name the groups, so a shard counts only the first that it sees.
const MAX_GROUPS: usize = 256;

pub(crate) type SearchCounters = Mutex<SearchStats>;

pub(super) fn add(timed: &mut Timed, took: Duration) {
    timed.count += 1;
    timed.nanos += took.as_nanos() as u64;
}

impl Shard {
    pub(super) fn record_query(&self, source: &SearchSource, took: Duration) {
        METRICS.query.observe(took.as_secs_f64());
        self.log_if_slow(SlowPhase::Query, took, || serde_json::to_string(source.json()).unwrap_or_default());
        self.stats.query.record(took);
        self.for_groups(&source.stats, |group| add(&mut group.query, took));
    }

    pub(super) fn record_fetch(&self, source: &SearchSource, took: Duration) {
        METRICS.fetch.observe(took.as_secs_f64());
        self.log_if_slow(SlowPhase::Fetch, took, || serde_json::to_string(source.json()).unwrap_or_default());
        self.stats.fetch.record(took);
        self.for_groups(&source.stats, |group| add(&mut group.fetch, took));
    }

    fn for_groups(&self, names: &[String], count: impl Fn(&mut GroupStats)) {
        for name in names {
            let groups = &mut self.stats.search.lock().groups;
            if groups.len() < MAX_GROUPS || groups.contains_key(name) {
                count(groups.entry(name.clone()).or_default());
            }
        }
    }
}

/// Counts a shard as open in a scroll or a point in time, for as long as this lives.
pub(super) struct Opened {
    shard: Arc<Shard>,
    kind: fn(&mut SearchStats) -> &mut ContextStats,
    since: Instant,
}

impl Opened {
    pub fn new(shard: &Arc<Shard>, kind: fn(&mut SearchStats) -> &mut ContextStats) -> Self {
        kind(&mut shard.stats.search.lock()).open += 1;
        Self { shard: shard.clone(), kind, since: Instant::now() }
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        let mut stats = self.shard.stats.search.lock();
        let contexts = (self.kind)(&mut stats);
        contexts.open -= 1;
        add(&mut contexts.closed, self.since.elapsed());
    }
}
