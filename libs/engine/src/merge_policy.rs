//! Which segments to merge.
//!
//! Only neighbours merge. That keeps a shard in the order written, so time ranges stay clustered, ties fall the same
//! way on every copy, and a document is found by its sequence number. Segments form tiers of similar size, each about
//! `segments_per_tier` times the next, so a document is rewritten once for each tier.

use std::ops::Range;

use shoal_model::IndexSettings;

/// A segment's document numbers must fit 31 bits.
const MAX_DOCS: u64 = (1 << 31) - 1;

#[derive(Clone, Copy, Debug)]
pub struct MergePolicy {
    pub segments_per_tier: usize,
    /// Smaller segments count as this size.
    pub floor_bytes: u64,
    pub max_merged_bytes: u64,
    pub deletes_percent_allowed: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub bytes: u64,
    pub docs: u32,
    pub deleted: u32,
    pub merging: bool,
}

impl Candidate {
    fn deleted_share(&self) -> f64 {
        f64::from(self.deleted) / f64::from(self.docs.max(1))
    }

    pub fn live_bytes(&self) -> u64 {
        (self.bytes as f64 * (1.0 - self.deleted_share())) as u64
    }
}

impl From<&IndexSettings> for MergePolicy {
    fn from(settings: &IndexSettings) -> Self {
        Self {
            segments_per_tier: settings.merge_segments_per_tier.max(2),
            floor_bytes: settings.merge_floor_segment.max(1),
            max_merged_bytes: settings.merge_max_merged_segment,
            deletes_percent_allowed: settings.merge_deletes_pct_allowed,
        }
    }
}

impl MergePolicy {
    /// The cheapest merge that is due.
    pub(crate) fn due(&self, segments: &[Candidate]) -> Option<Range<usize>> {
        let crowded = self.tiers(segments).filter_map(|tier| self.within_tier(segments, tier)).last();
        let wasteful = |segment: &Candidate| {
            let worth_it = segment.bytes > self.floor_bytes && !segment.merging;
            worth_it && segment.deleted_share() * 100.0 > self.deletes_percent_allowed
        };
        crowded.or_else(|| segments.iter().rposition(wasteful).map(|at| at..at + 1))
    }

    /// A tier runs to the last segment that is near the size of the largest one left.
    fn tiers<'a>(&'a self, segments: &'a [Candidate]) -> impl Iterator<Item = Range<usize>> + 'a {
        let size = |segment: &Candidate| segment.live_bytes().max(self.floor_bytes) as f64;
        let spread = (self.segments_per_tier as f64).powf(0.75);
        let mut start = 0;
        std::iter::from_fn(move || {
            let rest = &segments[start..];
            let least = rest.iter().map(size).reduce(f64::max)? / spread;
            let len = rest.iter().rposition(|segment| size(segment) >= least)? + 1;
            start += len;
            Some(start - len..start)
        })
    }

    fn within_tier(&self, segments: &[Candidate], tier: Range<usize>) -> Option<Range<usize>> {
        let full_windows = tier.start..(tier.end + 1).saturating_sub(self.segments_per_tier);
        full_windows.into_iter().find_map(|start| {
            let window = &segments[start..start + self.segments_per_tier];
            let (mut bytes, mut docs) = (0, 0);
            let fits = |segment: &&Candidate| {
                bytes += segment.live_bytes();
                docs += u64::from(segment.docs);
                bytes <= self.max_merged_bytes && docs <= MAX_DOCS
            };
            let len = window.iter().take_while(fits).count();
            // A segment of over half the limit is finished: growing it would rewrite much for little.
            let finished = window[0].live_bytes() > self.max_merged_bytes / 2;
            (len > 1 && !finished && window.iter().all(|segment| !segment.merging)).then_some(start..start + len)
        })
    }
}

/// The cheapest merge that leaves at most `max_segments`; for one segment, also a merge that only drops deletes.
pub(crate) fn down_to(segments: &[Candidate], max_segments: usize) -> Option<Range<usize>> {
    let len = (segments.len() + 1).checked_sub(max_segments.max(1)).filter(|&len| len > 0)?;
    if len == 1 {
        return (segments.len() == 1 && segments[0].deleted > 0).then_some(0..1);
    }
    let windows = segments.windows(len).enumerate();
    let possible = windows.filter(|(_, window)| window.iter().map(|s| u64::from(s.docs)).sum::<u64>() <= MAX_DOCS);
    let (start, _) = possible.min_by_key(|(_, window)| window.iter().map(Candidate::live_bytes).sum::<u64>())?;
    Some(start..start + len)
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: MergePolicy =
        MergePolicy { segments_per_tier: 10, floor_bytes: 1, max_merged_bytes: 1 << 40, deletes_percent_allowed: 20.0 };

    fn of_size(bytes: u64) -> Candidate {
        Candidate { bytes, docs: 100, deleted: 0, merging: false }
    }

    /// Adds segments one by one; returns the sizes left, the most there ever were, and the bytes rewritten.
    fn simulate(policy: MergePolicy, sizes: impl Iterator<Item = u64>) -> (Vec<u64>, usize, u64) {
        let (mut segments, mut most, mut rewritten) = (Vec::new(), 0, 0);
        for size in sizes {
            segments.push(of_size(size));
            while let Some(range) = policy.due(&segments) {
                let bytes = segments[range.clone()].iter().map(|segment| segment.bytes).sum();
                segments.splice(range, [of_size(bytes)]);
                rewritten += bytes;
            }
            most = most.max(segments.len());
        }
        (segments.iter().map(|segment| segment.bytes).collect(), most, rewritten)
    }

    #[test]
    fn each_byte_is_rewritten_once_for_each_tier() {
        let (sizes, most, rewritten) = simulate(POLICY, std::iter::repeat_n(10, 1000));
        assert_eq!((sizes, most, rewritten), (vec![10_000], 27, 30_000));
    }

    #[test]
    fn uneven_sizes_keep_the_count_and_the_rewriting_low() {
        let mut rng = fastrand::Rng::with_seed(3);
        let sizes: Vec<u64> = (0..5000).map(|_| 1 << rng.u8(..14)).collect();
        let (_, most, rewritten) = simulate(POLICY, sizes.iter().copied());
        assert!(most < 60, "{most} segments");
        assert!(rewritten < 6 * sizes.iter().sum::<u64>(), "{rewritten} bytes");
    }

    #[test]
    fn no_merge_passes_the_size_limit() {
        let (sizes, ..) = simulate(MergePolicy { max_merged_bytes: 450, ..POLICY }, std::iter::repeat_n(10, 1000));
        assert_eq!(sizes.iter().max(), Some(&400));
        assert!(sizes.len() < 40, "{sizes:?}");
    }

    #[test]
    fn a_segment_with_many_deletes_is_rewritten() {
        let with_deletes = |deleted| [of_size(900), Candidate { deleted, ..of_size(500) }];
        assert_eq!((POLICY.due(&with_deletes(20)), POLICY.due(&with_deletes(21))), (None, Some(1..2)));
    }

    #[test]
    fn forcing_picks_the_cheapest_neighbours() {
        let segments = [900, 5, 7, 300].map(of_size);
        assert_eq!([1, 3, 4, 9].map(|max| down_to(&segments, max)), [Some(0..4), Some(1..3), None, None]);
    }
}
