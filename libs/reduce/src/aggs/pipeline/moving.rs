//! The models of `moving_avg`.

use shoal_dsl::aggs::{Model, MovingAverage};
use shoal_model::{Error, Result};

/// The most values that one run may smooth, over all of its windows.
const MAX_WORK: usize = 1 << 27;
/// Fitting tries this many values of a weight at a time, and goes round the weights so often.
const GRID: usize = 20;
const ROUNDS: usize = 3;

/// The next `count` values after `window`. None if it is too short for the model.
pub(super) fn forecast(model: Model, [alpha, beta, gamma]: [f64; 3], window: &[f64], count: usize) -> Option<Vec<f64>> {
    let (&first, rest) = window.split_first()?;
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (level, trend) = match model {
        Model::Simple => (mean(window), 0.0),
        Model::Linear => {
            // OpenSearch's sum of the weights starts at one.
            let weighted = window.iter().zip(1..).map(|(value, weight)| value * f64::from(weight)).sum::<f64>();
            (weighted / (window.len() * (window.len() + 1) / 2 + 1) as f64, 0.0)
        }
        Model::Ewma => (rest.iter().fold(first, |level, value| value * alpha + level * (1.0 - alpha)), 0.0),
        Model::Holt => rest.iter().fold((first, 0.0), |(last, trend), value| {
            let level = alpha * value + (1.0 - alpha) * (last + trend);
            (level, beta * (level - last) + (1.0 - beta) * trend)
        }),
        Model::HoltWinters { period, multiplicative, pad } => {
            let padding = if multiplicative && pad { 1e-10 } else { 0.0 };
            let values: Vec<f64> = window.iter().map(|value| value + padding).collect();
            values.get(2 * period - 1)?;
            let without = |value: f64, part: f64| if multiplicative { value / part } else { value - part };
            let (mut level, mut trend) = (mean(&values[..period]), 0.0);
            let mut seasons: Vec<f64> =
                values[..period].iter().map(|value| if level == 0.0 { 0.0 } else { value / level }).collect();
            for (place, &value) in values.iter().enumerate().skip(period) {
                let (expected, last, season) = (level + trend, level, &mut seasons[place % period]);
                level = alpha * without(value, *season) + (1.0 - alpha) * expected;
                let baseline = if multiplicative { expected } else { last - trend };
                trend = beta * (level - last) + (1.0 - beta) * trend;
                *season = gamma * without(value, baseline) + (1.0 - gamma) * *season;
            }
            let at = |ahead: usize| {
                let (line, season) = (level + (ahead + 1) as f64 * trend, seasons[(values.len() + ahead) % period]);
                if multiplicative { line * season } else { line + season }
            };
            return Some((0..count).map(at).collect());
        }
    };
    Some((0..count).map(|ahead| level + ahead as f64 * trend).collect())
}

/// The weights to use. Fitting finds those with which the window before the last best predicts the last.
pub(super) fn weights(average: &MovingAverage, series: &[f64]) -> Result<[f64; 3]> {
    let MovingAverage { window, model, mut weights, .. } = *average;
    if series.len() * window.min(series.len()) > MAX_WORK {
        return Err(Error::illegal_argument(format!(
            "[window] times the number of buckets may be at most [{MAX_WORK}] in [moving_avg]"
        )));
    }
    let Some(start) = series.len().checked_sub(2 * window).filter(|_| average.minimize) else { return Ok(weights) };
    let (training, test) = series[start..].split_at(window);
    let cost = |weights: [f64; 3]| {
        let predicted = forecast(model, weights, training, window).unwrap_or_default();
        predicted.iter().zip(test).map(|(predicted, actual)| (predicted - actual).abs()).sum::<f64>()
    };
    let mut least = cost(weights);
    for place in (0..model.weights()).cycle().take(ROUNDS * model.weights()) {
        for step in 0..=GRID {
            let mut candidate = weights;
            candidate[place] = step as f64 / GRID as f64;
            let found = cost(candidate);
            if found < least {
                (least, weights) = (found, candidate);
            }
        }
    }
    Ok(weights)
}
