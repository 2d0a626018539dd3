//! The pools that `thread_pool.*` can size, and their defaults.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::OnceLock;
use std::time::Duration;

use shoal_model::units::parse_time;
use shoal_model::{Error, ErrorKind, Result};

const MOST_THREADS: usize = 4096;
/// Niceness. Each step of 3 halves a thread's share of a busy processor. Probes and refusals need the network's threads.
const BEHIND_NETWORK: i32 = 5;
const BEHIND_SEARCHES: i32 = 10;
pub(super) const BEHIND_ALL: i32 = 15;

static CONFIGURED: OnceLock<PoolSettings> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PoolKind {
    Coordinate,
    Flush,
    ForceMerge,
    Generic,
    Get,
    Ingest,
    Management,
    Merge,
    Recovery,
    Refresh,
    Replicate,
    Search,
    SearchCold,
    SearchSlow,
    Snapshot,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub threads: usize,
    /// `None` if no client can queue work here without holding something that is bounded already.
    pub most_waiting: Option<usize>,
    pub target: Option<Target>,
    pub niceness: i32,
}

/// The queue is as long as can be worked off in this time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub wait: Duration,
    pub least_waiting: usize,
}

impl Shape {
    /// Little's law: what waits is the rate of completions times the wait.
    pub fn queue_limit(&self, mean: Duration) -> Option<usize> {
        let by_law = |target: Target| {
            let fits = self.threads as u128 * target.wait.as_nanos() / mean.as_nanos().max(1);
            usize::try_from(fits).unwrap_or(usize::MAX).max(target.least_waiting)
        };
        self.most_waiting.map(|most| self.target.map_or(most, by_law).min(most))
    }
}

impl PoolKind {
    const NAMES: [(Self, &str); 16] = [
        (Self::Coordinate, "coordinate"),
        (Self::Flush, "flush"),
        (Self::ForceMerge, "force_merge"),
        (Self::Generic, "generic"),
        (Self::Get, "get"),
        (Self::Ingest, "ingest"),
        (Self::Management, "management"),
        (Self::Merge, "merge"),
        (Self::Recovery, "recovery"),
        (Self::Refresh, "refresh"),
        (Self::Replicate, "replicate"),
        (Self::Search, "search"),
        (Self::SearchCold, "search_cold"),
        (Self::SearchSlow, "search_slow"),
        (Self::Snapshot, "snapshot"),
        (Self::Write, "write"),
    ];

    pub(super) fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub(super) fn shape(self) -> Shape {
        CONFIGURED.get().and_then(|settings| settings.0.get(&self).copied()).unwrap_or_else(|| self.default_shape())
    }

    fn default_shape(self) -> Shape {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let (threads, most_waiting, niceness) = match self {
            Self::Coordinate => (cores, None, BEHIND_NETWORK),
            Self::Flush => (1, Some(1000), 0),
            Self::ForceMerge => (1, Some(10_000), BEHIND_ALL),
            Self::Generic => (cores.max(2), None, 0),
            Self::Get => (cores, Some(1000), BEHIND_NETWORK),
            Self::Ingest | Self::Refresh | Self::Write => (cores, Some(10_000), BEHIND_NETWORK),
            Self::Management => (cores.min(5), Some(1000), 0),
            // Two at least, so that one long merge does not hold up the short ones.
            Self::Merge => ((cores / 2).max(2), None, BEHIND_ALL),
            Self::Recovery => (cores.max(2), None, BEHIND_SEARCHES),
            Self::Replicate => (cores, None, 0),
            Self::Search => (cores * 3 / 2 + 1, Some(1000), BEHIND_NETWORK),
            // These threads mostly wait for a bucket.
            Self::SearchCold => ((cores * 2).max(48), Some(1000), BEHIND_NETWORK),
            Self::SearchSlow => (cores, Some(1000), BEHIND_ALL),
            Self::Snapshot => (4, None, BEHIND_SEARCHES),
        };
        let target = match self {
            Self::Search => Some(Target { wait: Duration::from_secs(1), least_waiting: 8 * threads }),
            Self::SearchSlow => Some(Target { wait: Duration::from_secs(30), least_waiting: 8 * threads }),
            _ => None,
        };
        Shape { threads, most_waiting, target, niceness }
    }
}

#[derive(Debug, Default)]
pub struct PoolSettings(BTreeMap<PoolKind, Shape>);

impl PoolSettings {
    pub const PREFIX: &str = "thread_pool.";

    /// Takes a setting's name without [`Self::PREFIX`].
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let refuse = |reason: String| Error::new(ErrorKind::Settings, reason);
        let (pool, part) = name.split_once('.').unwrap_or((name, ""));
        let Some((kind, _)) = PoolKind::NAMES.into_iter().find(|(_, known)| *known == pool) else {
            return Err(refuse(format!("the pools are {}", PoolKind::NAMES.map(|(_, name)| name).join(", "))));
        };
        let number = |range: std::ops::RangeInclusive<usize>| {
            let wrong = || refuse(format!("expected a number from {} to {}", range.start(), range.end()));
            value.parse().ok().filter(|number| range.contains(number)).ok_or_else(wrong)
        };
        let jobs = || number(0..=i32::MAX as usize);
        match (part, self.0.entry(kind).or_insert_with(|| kind.default_shape())) {
            ("size" | "max", shape) => shape.threads = number(1..=MOST_THREADS)?,
            ("queue_size" | "max_queue_size", Shape { most_waiting: Some(most), .. }) => *most = jobs()?,
            ("min_queue_size", Shape { target: Some(target), .. }) => target.least_waiting = jobs()?,
            ("target_response_time", Shape { target: Some(target), .. }) => {
                let wait = parse_time(value, "").ok().flatten();
                target.wait = wait.ok_or_else(|| refuse("expected a time such as 1s".into()))?;
            }
            (_, shape) => {
                let queue = if shape.most_waiting.is_some() { ", queue_size" } else { "" };
                let target = if shape.target.is_some() { ", min_queue_size, target_response_time" } else { "" };
                return Err(refuse(format!("the pool [{pool}] takes only size{queue}{target}")));
            }
        }
        Ok(())
    }

    /// For the pools that this process makes from now on. Only the first call counts.
    pub fn apply(self) {
        CONFIGURED.get_or_init(|| self);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_its_own_name() {
        assert!(PoolKind::NAMES.iter().all(|(kind, name)| kind.name() == *name));
    }

    #[test]
    fn a_search_queue_holds_what_its_threads_finish_within_the_target() {
        let mut settings = PoolSettings::default();
        for (part, value) in [("size", "4"), ("target_response_time", "2s"), ("min_queue_size", "10")] {
            settings.set(&format!("search.{part}"), value).unwrap();
        }
        let limit = |millis| settings.0[&PoolKind::Search].queue_limit(Duration::from_millis(millis)).unwrap();
        assert_eq!([0, 1, 20, 100, 5000].map(limit), [1000, 1000, 400, 80, 10]);
    }

    #[test]
    fn a_setting_that_a_pool_lacks_is_refused() {
        let refusal = |name, value| PoolSettings::default().set(name, value).unwrap_err().reason().to_owned();
        assert!(refusal("warmer.size", "1").starts_with("the pools are coordinate, "));
        assert_eq!(refusal("merge.queue_size", "1"), "the pool [merge] takes only size");
        assert_eq!(refusal("write.min_queue_size", "1"), "the pool [write] takes only size, queue_size");
        assert_eq!(refusal("write.size", "0"), "expected a number from 1 to 4096");
    }
}
