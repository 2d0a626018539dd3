//! What the cluster knows of a shard's part in the cold tier. The list of its segments stays in the bucket.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{ClusterState, Error, IndexSettings, Result, ShardRouting, StateVersion};

/// How finely `index.cold_after` is divided, and so how many marks there are.
const MARKS: u32 = 16;
const CLOSEST_MARKS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Hot,
    Cold,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tiering {
    pub pointer: Option<ColdPointer>,
    pub ages: Ages,
}

/// Names the manifest that every copy of a shard is to take up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColdPointer {
    /// Counts the shard's manifests from 1. With 0 the manifest is another cluster's, and is yet to be copied.
    pub generation: u64,
    pub manifest: Arc<str>,
    /// How many operations a copy must have committed to take it up.
    pub operations: u64,
    /// Of the segments' keys, so that a copy can tell that it has them without the bucket.
    pub digest: u64,
    pub segments: usize,
    pub bytes: u64,
    pub deleted_docs: u64,
    /// Of the index's metadata in the manifest.
    pub index_version: StateVersion,
}

/// When a shard's operations were written, roughly. It is kept only while the index has `index.cold_after`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ages {
    /// So many operations have been found old enough.
    pub aged: u64,
    /// At each of these times, in milliseconds, so many had been written.
    pub marks: Vec<(i64, u64)>,
}

impl Ages {
    /// Brings them up to date. Returns how long it will be until that changes them again, if nothing more is written.
    pub fn advance(&mut self, now: i64, operations: u64, cold_after: Duration) -> Option<Duration> {
        let age = |at: i64| Duration::from_millis(now.saturating_sub(at).max(0) as u64);
        let spacing = (cold_after / MARKS).max(CLOSEST_MARKS);
        let is_unmarked = |ages: &Self| operations > ages.marks.last().map_or(ages.aged, |(_, marked)| *marked);
        if is_unmarked(self) && self.marks.last().is_none_or(|(at, _)| age(*at) >= spacing) {
            self.marks.push((now, operations));
        }
        let old = self.marks.iter().take_while(|(at, _)| age(*at) >= cold_after).count();
        self.aged = self.marks.drain(..old).fold(self.aged, |aged, (_, marked)| aged.max(marked));
        let next_mark = is_unmarked(self).then(|| self.marks.last().map(|(at, _)| spacing.saturating_sub(age(*at))));
        let next_old = self.marks.first().map(|(at, _)| cold_after.saturating_sub(age(*at)));
        next_mark.map(Option::unwrap_or_default).into_iter().chain(next_old).min()
    }
}

impl ShardRouting {
    pub fn cold_pointer(&self) -> Option<&ColdPointer> {
        self.tiering.as_ref()?.pointer.as_ref()
    }

    pub fn cold_generation(&self) -> u64 {
        self.cold_pointer().map_or(0, |pointer| pointer.generation)
    }
}

impl IndexSettings {
    pub fn wants_cold(&self) -> bool {
        self.tier == Tier::Cold || self.cold_after.is_some()
    }
}

impl ClusterState {
    /// Refuses settings that ask for a cold tier which the cluster lacks.
    pub fn check_cold_tier(&self, settings: &IndexSettings) -> Result<()> {
        if !settings.wants_cold() {
            return Ok(());
        }
        let mut holders = self.nodes().filter(|node| node.roles.data || node.roles.master);
        let first = self.nodes().filter(|node| node.roles.data).find_map(|node| node.cold_url.as_ref());
        let Some(odd) =
            holders.find(|node| node.cold_url.is_none() || first.is_some_and(|it| node.cold_url.as_ref() != Some(it)))
        else {
            return Ok(());
        };
        let (setting, has) = (if settings.tier == Tier::Cold { "tier" } else { "cold_after" }, odd.cold_url.as_deref());
        Err(Error::illegal_argument(format!(
            "[index.{setting}] needs the same [cold.url] on every master and data node, and node [{}] has [{}]",
            odd.name,
            has.unwrap_or("none")
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_operation_counts_as_old_too_soon_or_much_too_late() {
        let (mut ages, after) = (Ages::default(), Duration::from_secs(160));
        for second in 0..1000_u64 {
            ages.advance(second as i64 * 1000, second + 1, after);
            let truly_old = (second + 1).saturating_sub(160);
            assert!((truly_old.saturating_sub(10)..=truly_old).contains(&ages.aged), "{second}: {ages:?}");
            assert!(ages.marks.len() <= 17);
        }
        let mut now = 999_000;
        while let Some(wait) = ages.advance(now, 1000, after) {
            now += wait.as_millis() as i64;
        }
        assert_eq!((now, ages), (1_160_000, Ages { aged: 1000, marks: Vec::new() }));
    }
}
