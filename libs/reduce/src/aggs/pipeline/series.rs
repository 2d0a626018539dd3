//! Pipelines that walk the buckets of a histogram in order.

use shoal_dsl::aggs::{Kind, Pipeline, Step};
use shoal_model::Result;
use shoal_script::Value;

use super::{Outcome, moving};
use crate::aggs::answer::{Detail, Level, Reducer, Shown};
use crate::aggs::{Key, Real};

pub(super) fn run<'a>(
    reducer: &mut Reducer<'a>,
    pipeline: &'a Pipeline,
    parent: &Kind,
    values: &[Option<f64>],
    buckets: &mut Vec<Shown<'a>>,
) -> Result<()> {
    let present =
        values.iter().enumerate().filter_map(|(place, value)| Some((place, value.filter(|value| !value.is_nan())?)));
    let (places, series): (Vec<usize>, Vec<f64>) = present.unzip();
    let mut outcomes = Vec::with_capacity(buckets.len());
    match &pipeline.step {
        Step::Derivative(unit) => {
            for place in 1..values.len() {
                let Some(change) = values[place].zip(values[place - 1]).map(|(value, last)| value - last) else {
                    continue;
                };
                let [key, last_key] =
                    [place, place - 1].map(|place| buckets[place].key.as_f64().unwrap_or(f64::NAN).trunc());
                let units = unit.map(|unit| (key - last_key) / unit).filter(|&units| units > 0.0);
                outcomes.push((
                    place,
                    units.map_or(Outcome::Value(change), |units| Outcome::Slope(change, change / units)),
                ));
            }
        }
        Step::CumulativeSum => {
            let mut sum = 0.0;
            for (place, value) in values.iter().enumerate() {
                sum += value.unwrap_or(0.0);
                outcomes.push((place, Outcome::Value(sum)));
            }
        }
        Step::SerialDiff { lag } => {
            let difference =
                |place: usize| Some(values[place]? - values[place - lag]?).filter(|change| !change.is_nan());
            outcomes.extend((*lag..values.len()).filter_map(|place| Some((place, Outcome::Value(difference(place)?)))));
        }
        Step::MovingFunction { window, shift, .. } => {
            for (seen, &place) in places.iter().enumerate() {
                let end = seen as i64 + i64::from(*shift);
                let [start, end] = [end - *window as i64, end].map(|at| at.clamp(0, series.len() as i64) as usize);
                let result =
                    reducer.call(pipeline, |runner| runner.set("values", Value::doubles(&series[start..end])))?;
                outcomes.push((place, Outcome::Value(result.to_double()?)));
            }
        }
        Step::MovingAverage(average) => {
            let weights = moving::weights(average, &series)?;
            let forecast = |seen: usize, count| {
                moving::forecast(average.model, weights, &series[seen.saturating_sub(average.window)..seen], count)
            };
            let averages = places
                .iter()
                .enumerate()
                .filter_map(|(seen, &place)| Some((place, Outcome::Value(forecast(seen, 1)?[0]))));
            outcomes.extend(averages);
            if let Some(&last) = places.last().filter(|_| average.predict > 0) {
                extend(reducer, parent, buckets, last + 1 + average.predict)?;
                let predictions = forecast(series.len(), average.predict).unwrap_or_default();
                outcomes.extend((last + 1..buckets.len()).zip(predictions.into_iter().map(Outcome::Value)));
            }
        }
        Step::Summary(_) | Step::Script(_) | Step::Selector(_) | Step::Sort { .. } => {}
    }
    outcomes.into_iter().try_for_each(|(place, outcome)| reducer.attach(pipeline, &mut buckets[place].inner, outcome))
}

/// Adds empty buckets at the end, until there are `len`.
fn extend(reducer: &mut Reducer, parent: &Kind, buckets: &mut Vec<Shown>, len: usize) -> Result<()> {
    reducer.count_buckets(len.saturating_sub(buckets.len()))?;
    while buckets.len() < len {
        let key = match (parent, &buckets[..]) {
            (Kind::Histogram(histogram), [.., Shown { key: Key::Double(Real(last)), .. }]) => {
                Key::Double(Real(last + histogram.interval))
            }
            (Kind::DateHistogram(histogram), [.., Shown { key: Key::Long(last), .. }]) => {
                Key::Long(histogram.rounding.next(*last))
            }
            (_, [.., Shown { key: Key::Long(before), .. }, Shown { key: Key::Long(last), .. }]) => {
                Key::Long(last.saturating_add(last.saturating_sub(*before)))
            }
            _ => break,
        };
        buckets.push(Shown { key, count: 0, detail: Detail::None, inner: Level::default() });
    }
    Ok(())
}
