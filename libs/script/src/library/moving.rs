//! `MovingFunctions`: summaries and forecasts over a window of values. A NaN stands for a gap, and is passed over.

use crate::Value;
use crate::fault::{Fault, Flow};

pub(super) fn call(name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    let [window, options @ ..] = arguments else { return Ok(None) };
    let all: Vec<f64> = window.elements()?.iter().map(Value::double).collect::<Flow<_>>()?;
    let values: Vec<f64> = all.iter().copied().filter(|value| !value.is_nan()).collect();
    let (count, sum) = (values.len() as f64, values.iter().sum::<f64>() + 0.0);
    let reduce = |step: &dyn Fn(f64, f64) -> f64| values.iter().copied().reduce(step).unwrap_or(f64::NAN);
    Ok(Some(Value::Double(match (name, options) {
        ("max", []) => reduce(&f64::max),
        ("min", []) => reduce(&f64::min),
        ("sum", []) => sum,
        ("unweightedAvg", []) => sum / count,
        ("stdDev", [mean]) => {
            let mean = mean.double()?;
            (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()
        }
        ("linearWeightedAvg", []) if values.is_empty() => f64::NAN,
        // OpenSearch divides by one more than the sum of the weights.
        ("linearWeightedAvg", []) => {
            values.iter().zip(1..).map(|(value, weight)| value * f64::from(weight)).sum::<f64>()
                / (count * (count + 1.0) / 2.0 + 1.0)
        }
        ("ewma", [alpha]) => {
            let alpha = alpha.double()?;
            reduce(&|average, value| value * alpha + average * (1.0 - alpha))
        }
        ("holt", [alpha, beta]) => holt(&values, alpha.double()?, beta.double()?),
        ("holtWinters", _) if all.is_empty() => f64::NAN,
        ("holtWinters", [alpha, beta, gamma, period, multiplies]) => holt_winters(
            &values,
            [alpha.double()?, beta.double()?, gamma.double()?],
            period.int()?,
            multiplies.boolean()?,
        )?,
        _ => return Ok(None),
    })))
}

fn holt(values: &[f64], alpha: f64, beta: f64) -> f64 {
    let Some((&first, rest)) = values.split_first() else { return f64::NAN };
    let step = |(level, trend): (f64, f64), value: &f64| {
        let next = alpha * value + (1.0 - alpha) * (level + trend);
        (next, beta * (next - level) + (1.0 - beta) * trend)
    };
    rest.iter().fold((first, 0.0), step).0
}

fn holt_winters(values: &[f64], [alpha, beta, gamma]: [f64; 3], period: i32, multiplies: bool) -> Flow<f64> {
    let Some(period) = usize::try_from(period).ok().filter(|&period| period > 0 && values.len() >= 2 * period) else {
        return Err(Fault::argument(format!(
            "Holt-Winters aggregation requires at least (2 * period == {}) data-points to function.  Only [{}] were provided.",
            2 * i64::from(period),
            values.len()
        )));
    };
    // Keeps a value of 0 from being divided by.
    let values: Vec<f64> = values.iter().map(|value| value + if multiplies { 1e-10 } else { 0.0 }).collect();
    let (mut level, mut trend) = (values[..period].iter().sum::<f64>() / period as f64, 0.0);
    let mut seasons: Vec<f64> =
        values[..period].iter().map(|value| if level == 0.0 { 0.0 } else { value / level }).collect();
    let without = |value: f64, part: f64| if multiplies { value / part } else { value - part };
    for (index, &value) in values[period..].iter().enumerate() {
        let next = alpha * without(value, seasons[index]) + (1.0 - alpha) * (level + trend);
        let expected = if multiplies { level + trend } else { level - trend };
        seasons.push(gamma * without(value, expected) + (1.0 - gamma) * seasons[index]);
        (level, trend) = (next, beta * (next - level) + (1.0 - beta) * trend);
    }
    let season = seasons[values.len() - period];
    Ok(if multiplies { (level + trend) * season } else { level + trend + season })
}
