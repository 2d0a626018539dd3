//! Puts buckets in the order that a request asks for, on a shard and again after merging.

use std::cmp::Ordering;

use shoal_dsl::aggs::{CompositeSource, Measure, Order, OrderBy, Path};

use super::{Key, Partial, Stats};

/// A bucket with all that an order can ask about it.
pub struct Ranked<K, T> {
    pub key: K,
    pub count: u64,
    /// One for each path in the order.
    pub measures: Vec<f64>,
    pub bucket: T,
}

/// Keeps the first `size` buckets, sorted. `keys` compares two keys.
pub fn keep_first<K, T>(
    buckets: &mut Vec<Ranked<K, T>>,
    order: &Order,
    size: usize,
    keys: impl Fn(&K, &K) -> Ordering,
) {
    if size < buckets.len() {
        buckets.select_nth_unstable_by(size, |a, b| compare(a, b, order, &keys));
        buckets.truncate(size);
    }
    buckets.sort_unstable_by(|a, b| compare(a, b, order, &keys));
}

fn compare<K, T>(a: &Ranked<K, T>, b: &Ranked<K, T>, order: &Order, keys: impl Fn(&K, &K) -> Ordering) -> Ordering {
    let mut measures = a.measures.iter().zip(&b.measures);
    for criterion in order.criteria() {
        let directed = |ordering: Ordering| if criterion.ascending { ordering } else { ordering.reverse() };
        let ordering = match criterion.by {
            OrderBy::Count => directed(a.count.cmp(&b.count)),
            OrderBy::Key => directed(keys(&a.key, &b.key)),
            // NaN comes last in either direction.
            OrderBy::Path(_) => measures
                .next()
                .map_or(Ordering::Equal, |(a, b)| a.partial_cmp(b).map_or(a.is_nan().cmp(&b.is_nan()), directed)),
        };
        if ordering.is_ne() {
            return ordering;
        }
    }
    keys(&a.key, &b.key)
}

/// Orders the keys of a `composite` aggregation.
pub fn compare_composite(sources: &[CompositeSource], a: &[Key], b: &[Key]) -> Ordering {
    let mut orderings = sources.iter().zip(a.iter().zip(b)).map(|(source, (a, b))| {
        // A missing value is the greatest key.
        let reversed = if *a == Key::Missing || *b == Key::Missing { source.missing_first } else { source.descending };
        if reversed { b.cmp(a) } else { a.cmp(b) }
    });
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

impl Partial {
    /// The number at the end of `path`, where this is the result of the sub-aggregation that it starts with.
    pub fn measure(&self, path: &Path) -> f64 {
        let end = path.rest.iter().try_fold(self, |partial, &child| partial.only_bucket()?.children.get(child));
        end.unwrap_or(&Self::Empty).get(path.measure)
    }

    pub(super) fn get(&self, measure: Measure) -> f64 {
        match (measure, self) {
            (Measure::DocCount, end) => end.only_bucket().map_or(0.0, |bucket| bucket.count as f64),
            (Measure::Stat { stat, sigma }, Self::Stats(stats)) => stats.get(stat, sigma),
            (Measure::Stat { stat, sigma }, _) => Stats::default().get(stat, sigma),
            (Measure::Cardinality, Self::Distinct(distinct)) => distinct.count() as f64,
            (Measure::Cardinality, _) => 0.0,
            (Measure::Percentile(percent), Self::Quantiles(quantiles)) => quantiles.percentiles(&[percent])[0],
            (Measure::Rank(value), Self::Quantiles(quantiles)) => quantiles.ranks(&[value])[0],
            (Measure::MedianDeviation, Self::Quantiles(quantiles)) => quantiles.median_deviation(),
            (Measure::WeightedAvg, Self::Weighted(weighted)) => weighted.average(),
            (Measure::Percentile(_) | Measure::Rank(_) | Measure::MedianDeviation | Measure::WeightedAvg, _) => {
                f64::NAN
            }
        }
    }

    fn only_bucket(&self) -> Option<&super::Bucket> {
        let Self::Buckets(set) = self else { return None };
        set.buckets.get(&Key::position(0))
    }
}
