//! Joins the clusters of a `variable_width_histogram`, nearest first.

use std::collections::{BTreeMap, BTreeSet};

use super::{Chosen, Detail};
use crate::aggs::{Bucket, BucketSet, Key, Real};

struct Cluster {
    centre: f64,
    min: f64,
    max: f64,
    bucket: Bucket,
}

impl Cluster {
    fn absorb(&mut self, other: Self) {
        let (own, others) = (self.bucket.count as f64, other.bucket.count as f64);
        self.centre = (self.centre * own + other.centre * others) / (own + others);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.bucket.merge(other.bucket);
    }
}

/// Each key is a centre, a least value and a greatest.
pub(super) fn merge(target: usize, set: BucketSet) -> Vec<Chosen> {
    let read = |(key, bucket): (Key, Bucket)| match *key.parts() {
        [Key::Double(Real(centre)), Key::Double(Real(min)), Key::Double(Real(max))] => {
            Some(Cluster { centre, min, max, bucket })
        }
        _ => None,
    };
    let mut clusters: BTreeMap<usize, Cluster> = set.buckets.into_iter().filter_map(read).enumerate().collect();
    let gap_after = |clusters: &BTreeMap<usize, Cluster>, place: usize| {
        let (&next, above) = clusters.range(place + 1..).next()?;
        Some((Real(above.centre - clusters.get(&place)?.centre), place, next))
    };
    let mut gaps: BTreeSet<_> = (0..clusters.len()).filter_map(|place| gap_after(&clusters, place)).collect();
    while let Some(gap @ (Real(width), place, next)) = gaps.pop_first()
        && (clusters.len() > target || width == 0.0)
    {
        // Joining leaves the gaps on either side out of date.
        if gap_after(&clusters, place) == Some(gap)
            && let Some(above) = clusters.remove(&next)
        {
            clusters.entry(place).and_modify(|cluster| cluster.absorb(above));
            let before = clusters.range(..place).next_back().map(|(&before, _)| before);
            gaps.extend(before.into_iter().chain([place]).filter_map(|place| gap_after(&clusters, place)));
        }
    }

    let mut clusters: Vec<_> = clusters.into_values().collect();
    clusters.sort_by_key(|cluster| Real(cluster.min));
    let mut shown: Vec<Cluster> = Vec::with_capacity(clusters.len());
    for cluster in clusters {
        match shown.last_mut() {
            Some(last) if last.min == cluster.min => last.absorb(cluster),
            _ => shown.push(cluster),
        }
    }
    for place in 1..shown.len() {
        let (min, max_before) = (shown[place].min, shown[place - 1].max);
        if min < max_before {
            shown[place].min = f64::midpoint(min, max_before);
            shown[place - 1].max = shown[place].min;
        }
    }
    shown
        .into_iter()
        .map(|Cluster { centre, min, max, bucket }| (Key::Double(Real(centre)), bucket, Detail::Ends(min, max)))
        .collect()
}
