//! Fills the gaps in histograms, and chooses the interval of an `auto_date_histogram`.

use shoal_dates::Rounding;
use shoal_dsl::aggs::{AUTO_UNITS, AutoDateHistogram, DateHistogram, Histogram};
use shoal_model::Result;

use super::{Chosen, Detail, Head, Reducer, ordered};
use crate::aggs::{Bucket, BucketSet, Key, Real, Shape};

impl Reducer<'_> {
    pub(super) fn histogram(&self, histogram: &Histogram, set: BucketSet) -> Result<Vec<Chosen>> {
        let bounds = [histogram.extended_bounds.min, histogram.extended_bounds.max];
        let bounds = bounds.map(|bound| Some(Key::Double(Real(histogram.steps(bound?)))));
        let next = |key: &Key| Some(Key::Double(Real(key.as_f64()? + 1.0)));
        let buckets = self.filled(set, histogram.layout.min_doc_count, bounds, next)?;
        let keyed_by_value = |(key, bucket): (Key, Bucket)| {
            (key.as_f64().map_or(key, |steps| Key::Double(Real(histogram.key(steps)))), bucket)
        };
        Ok(ordered(buckets.into_iter().map(keyed_by_value), &histogram.layout.order, usize::MAX))
    }

    pub(super) fn date_histogram(
        &self,
        histogram: &DateHistogram,
        shape: &Shape,
        set: BucketSet,
    ) -> Result<Vec<Chosen>> {
        let bounds = [shape.extended_bounds.min, shape.extended_bounds.max].map(|bound| bound.map(Key::Long));
        let buckets =
            self.filled(set, histogram.layout.min_doc_count, bounds, |key| next_date(&histogram.rounding, key))?;
        Ok(ordered(buckets, &histogram.layout.order, usize::MAX))
    }

    /// Takes the finest unit of which the data span few enough, and then joins runs of that unit.
    pub(super) fn auto_date_histogram(
        &self,
        histogram: &AutoDateHistogram,
        mut set: BucketSet,
    ) -> Result<(Head, Vec<Chosen>)> {
        let millis = |key: Option<&Key>| if let Some(&Key::Long(millis)) = key { millis } else { 0 };
        let (first, last) = (millis(set.buckets.keys().next()), millis(set.buckets.keys().next_back()));
        let fits = |&level: &usize| {
            let rounding = histogram.rounding(level);
            let beyond = (0..histogram.most_units(level))
                .try_fold(rounding.round(first), |start, _| Some(rounding.next(start)).filter(|&next| next <= last));
            beyond.is_none()
        };
        let coarsest = AUTO_UNITS.len() - 1;
        let level = (histogram.finest.max(set.level.into())..coarsest).find(fits).unwrap_or(coarsest);
        let (rounding, (_, letter, multiples)) = (histogram.rounding(level), AUTO_UNITS[level]);
        set.rekey(|key| Key::Long(rounding.round(millis(Some(&key)))));
        let units = self.filled(set, 0, [None, None], |key| next_date(&rounding, key))?;
        let multiple = multiples
            .iter()
            .copied()
            .find(|&multiple| units.len().div_ceil(multiple) <= histogram.buckets)
            .unwrap_or(1);
        let mut chosen: Vec<Chosen> = Vec::new();
        for (place, (key, bucket)) in units.into_iter().enumerate() {
            match chosen.last_mut().filter(|_| place % multiple > 0) {
                Some((_, run, _)) => run.merge(bucket),
                None => chosen.push((key, bucket, Detail::None)),
            }
        }
        Ok((Head::Interval(format!("{multiple}{letter}")), chosen))
    }

    /// Empty buckets are counted as they are made, so a vast gap costs no more than the limit.
    fn filled(
        &self,
        set: BucketSet,
        min_doc_count: u64,
        [min, max]: [Option<Key>; 2],
        next: impl Fn(&Key) -> Option<Key>,
    ) -> Result<Vec<(Key, Bucket)>> {
        let fills = min_doc_count == 0;
        let mut shown = Vec::with_capacity(set.buckets.len());
        let mut expected = min.filter(|_| fills);
        let mut found = set.buckets.into_iter().filter(|(_, bucket)| bucket.count >= min_doc_count).peekable();
        loop {
            let is_gap = |key: &mut Key| match found.peek() {
                Some((upcoming, _)) => *key < *upcoming,
                None => max.as_ref().is_some_and(|max| *key <= *max),
            };
            let gap = expected.take_if(is_gap).map(|key| (key, Bucket::default()));
            let Some((key, bucket)) = gap.or_else(|| found.next()) else { return Ok(shown) };
            self.check_room(shown.len() + 1)?;
            super::check_size(shown.len() * size_of::<Chosen>())?;
            expected = if fills { next(&key) } else { None };
            shown.push((key, bucket));
        }
    }
}

fn next_date(rounding: &Rounding, key: &Key) -> Option<Key> {
    match *key {
        Key::Long(millis) if millis < i64::MAX => Some(Key::Long(rounding.next(millis))),
        _ => None,
    }
}
