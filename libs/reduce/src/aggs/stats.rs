//! Counts, extremes and sums.

use serde::{Deserialize, Serialize};
use shoal_dsl::aggs::Stat;

/// A sum with Kahan's compensation for rounding.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sum {
    value: f64,
    /// What rounding has dropped from `value`.
    lost: f64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, value: f64) {
        let corrected = value + self.lost;
        let sum = self.value + corrected;
        self.lost = if sum.is_finite() { corrected - (sum - self.value) } else { 0.0 };
        self.value = sum;
    }

    /// Adds `term` of each value. Independent lanes let the processor overlap the steps of the compensation.
    #[inline]
    pub fn add_all(&mut self, values: &[f64], term: impl Fn(f64) -> f64) {
        const LANES: usize = 8;
        let (chunks, rest) = values.as_chunks::<LANES>();
        let (mut sums, mut lost) = ([0.0; LANES], [0.0; LANES]);
        if chunks.len() >= LANES {
            for chunk in chunks {
                for lane in 0..LANES {
                    let corrected = term(chunk[lane]) + lost[lane];
                    let sum = sums[lane] + corrected;
                    lost[lane] = corrected - (sum - sums[lane]);
                    sums[lane] = sum;
                }
            }
            if lost.iter().all(|lost| lost.is_finite()) {
                sums.into_iter().zip(lost).for_each(|(value, lost)| self.merge(Self { value, lost }));
                return rest.iter().for_each(|&value| self.add(term(value)));
            }
        }
        values.iter().for_each(|&value| self.add(term(value)));
    }

    pub(super) fn value(self) -> f64 {
        self.value
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.lost += other.lost;
        self.add(other.value);
    }
}

/// An aggregation fills in only the parts that it shows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stats {
    pub count: u64,
    pub min: f64,
    pub max: f64,
    pub sum: Sum,
    pub squares: Sum,
}

impl Default for Stats {
    fn default() -> Self {
        Self { count: 0, min: f64::INFINITY, max: f64::NEG_INFINITY, sum: Sum::default(), squares: Sum::default() }
    }
}

impl Stats {
    pub(super) fn add(&mut self, value: f64) {
        self.count += 1;
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        self.sum.add(value);
        self.squares.add(value * value);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum.merge(other.sum);
        self.squares.merge(other.squares);
    }

    /// Without values the extremes are infinite, and whatever divides by the count is NaN.
    pub(super) fn get(&self, stat: Stat, sigma: f64) -> f64 {
        let (count, sum) = (self.count as f64, self.sum.value);
        match stat {
            Stat::Count => count,
            Stat::Min => self.min,
            Stat::Max => self.max,
            Stat::Avg => sum / count,
            Stat::Sum => sum,
            Stat::SumOfSquares => self.squares.value,
            Stat::Variance { sampling } => {
                let variance = (self.squares.value - sum * sum / count) / (count - f64::from(u8::from(sampling)));
                if variance < 0.0 { 0.0 } else { variance }
            }
            Stat::Deviation { sampling } => self.get(Stat::Variance { sampling }, sigma).sqrt(),
            Stat::Upper { sampling } => sum / count + self.get(Stat::Deviation { sampling }, sigma) * sigma,
            Stat::Lower { sampling } => sum / count - self.get(Stat::Deviation { sampling }, sigma) * sigma,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Weighted {
    products: Sum,
    weights: Sum,
}

impl Weighted {
    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        self.products.add(value * weight);
        self.weights.add(weight);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.products.merge(other.products);
        self.weights.merge(other.weights);
    }

    pub(super) fn average(&self) -> f64 {
        if self.weights.value == 0.0 { f64::NAN } else { self.products.value / self.weights.value }
    }
}
