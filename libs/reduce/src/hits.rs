//! Ranking the hits of many shards.

use std::cmp::Ordering;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use shoal_dsl::{SearchSource, SortSpec, TrackTotal};
use shoal_model::{Error, Result};

use crate::{SortValue, write_real};

/// A shard's place among those of one search, by index name and then by number. It breaks ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot(pub u32);

/// A hit whose document has not been read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankedHit {
    pub slot: Slot,
    /// Breaks ties within the shard, the same way on every copy.
    pub seq_no: u64,
    /// With `doc`, its place in the shard's snapshot.
    pub segment: u32,
    pub doc: u32,
    /// Not a number in a sort that neither uses nor tracks scores.
    pub score: f32,
    /// One value for each criterion of the sort, and then the key of its group if the search collapses.
    pub sort: Vec<SortValue>,
    /// A bit for each rescorer whose window it was in.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rescored_by: u64,
}

fn is_zero(bits: &u64) -> bool {
    *bits == 0
}

impl RankedHit {
    /// `Less` if this hit comes first. No two hits of a search are equal.
    pub fn compare(&self, other: &Self, sort: &[SortSpec]) -> Ordering {
        self.compare_across_shards(other, sort).then(self.seq_no.cmp(&other.seq_no))
    }

    /// Leaves ties within a shard as that shard ordered them.
    fn compare_across_shards(&self, other: &Self, sort: &[SortSpec]) -> Ordering {
        let ranking = match sort {
            [] => other.score.total_cmp(&self.score),
            _ => SortValue::compare_all(&self.sort, &other.sort, sort),
        };
        ranking.then(self.slot.cmp(&other.slot))
    }

    /// Refuses to rank hits from indices that map a sorted field once as a number and once as something else.
    pub fn check_comparable(&self, other: &Self, sort: &[SortSpec]) -> Result<()> {
        let mut criteria = self.sort.iter().zip(&other.sort).zip(sort);
        match criteria.find(|((a, b), _)| a.is_number() != b.is_number()).and_then(|(_, spec)| spec.field()) {
            None => Ok(()),
            Some(sorted) => Err(Error::illegal_argument(format!(
                "Can't sort on field [{}]; the field has incompatible sort types across indices",
                sorted.field
            ))),
        }
    }
}

/// Leaves in `best` the hits of two ranked lists that the search's page needs.
pub fn merge_hits(best: &mut Vec<RankedHit>, more: Vec<RankedHit>, source: &SearchSource) -> Result<()> {
    let sort = &source.sort;
    match (best.first(), more.first()) {
        (None, _) => *best = more,
        (_, None) => {}
        (Some(a), Some(b)) => {
            a.check_comparable(b, sort)?;
            // The standard sort finds the two runs, and merges them in linear time.
            best.extend(more);
            best.sort_by(|a, b| a.compare_across_shards(b, sort));
            if source.collapse.is_some() {
                keep_first_of_each_group(best);
            }
        }
    }
    best.truncate(source.window());
    Ok(())
}

fn keep_first_of_each_group(hits: &mut Vec<RankedHit>) {
    let mut seen = HashSet::with_capacity(hits.len());
    hits.retain(|hit| {
        let mut key = Vec::new();
        hit.sort.last().inspect(|group| group.write_json(&mut key));
        seen.insert(key)
    });
}

/// What is known of all the matches, whether or not they are on the page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub total: u64,
    /// Whether some shard stopped counting.
    pub total_is_lower_bound: bool,
    pub max_score: Option<f32>,
    pub timed_out: bool,
    pub terminated_early: bool,
    /// How many shards were found to have no match before they were searched.
    pub skipped: usize,
}

impl Summary {
    pub fn merge(&mut self, other: Self) {
        self.total += other.total;
        self.total_is_lower_bound |= other.total_is_lower_bound;
        self.max_score = self.max_score.into_iter().chain(other.max_score).reduce(f32::max);
        self.skipped += other.skipped;
        self.timed_out |= other.timed_out;
        self.terminated_early |= other.terminated_early;
    }

    /// Opens a `hits` object, up to the bracket that starts its array. `as_int` is `rest_total_hits_as_int`.
    pub fn open_hits(&self, track: TrackTotal, as_int: bool, out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        let total: [&str; 3] = match self.shown_total(track) {
            Some((total, _)) if as_int => ["\"total\":", digits.format(total), ","],
            None if as_int => ["\"total\":", "-1", ","],
            Some((total, true)) => ["\"total\":{\"value\":", digits.format(total), ",\"relation\":\"eq\"},"],
            Some((total, false)) => ["\"total\":{\"value\":", digits.format(total), ",\"relation\":\"gte\"},"],
            None => [""; 3],
        };
        out.extend_from_slice(b"\"hits\":{");
        total.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
        out.extend_from_slice(b"\"max_score\":");
        match self.max_score {
            Some(score) => write_real(out, score),
            None => out.extend_from_slice(b"null"),
        }
        out.extend_from_slice(b",\"hits\":[");
    }

    /// The total that a response shows, and whether it is exact.
    pub(crate) fn shown_total(&self, track: TrackTotal) -> Option<(u64, bool)> {
        let limit = track.limit();
        (track != TrackTotal::Off).then_some((self.total.min(limit), self.total <= limit && !self.total_is_lower_bound))
    }
}
