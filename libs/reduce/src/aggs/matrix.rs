//! The moments of several fields together, for `matrix_stats`.

use serde::{Deserialize, Serialize};

/// Central moments, updated by Pébay's formulas: sums of raw powers would lose them to cancellation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matrix {
    /// A bit for each field of the request. Those that are not mapped are left out.
    pub(super) mapped: u128,
    pub(super) count: u64,
    fields: Vec<Moments>,
    /// For each pair of fields, the sum of the products of their deviations.
    products: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Moments {
    mean: f64,
    second: f64,
    third: f64,
    fourth: f64,
}

impl Moments {
    /// `a` values gave these moments, and `b` gave the others.
    fn join(&mut self, a: f64, other: Self, b: f64) {
        let (n, d) = (a + b, other.mean - self.mean);
        self.fourth += other.fourth
            + d.powi(4) * a * b * (a * a - a * b + b * b) / n.powi(3)
            + 6.0 * d * d * (a * a * other.second + b * b * self.second) / (n * n)
            + 4.0 * d * (a * other.third - b * self.third) / n;
        self.third +=
            other.third + d.powi(3) * a * b * (a - b) / (n * n) + 3.0 * d * (a * other.second - b * self.second) / n;
        self.second += other.second + d * d * a * b / n;
        self.mean += d * b / n;
    }
}

impl Matrix {
    pub fn new(mapped: u128) -> Self {
        Self { mapped, ..Self::default() }
    }

    /// Adds one document, which has a value of each field.
    pub fn add(&mut self, row: &[f64]) {
        self.join(1, row.len(), |field| Moments { mean: row[field], ..Moments::default() });
    }

    pub(super) fn merge(&mut self, other: &Self) {
        // The documents of an index that lacks a field lack its value, and so do not count.
        let mapped = self.mapped | other.mapped;
        if self.mapped != mapped {
            *self = Self::new(mapped);
        }
        if other.count > 0 && other.mapped == mapped {
            self.join(other.count, other.fields.len(), |field| other.fields[field]);
            self.products.iter_mut().zip(&other.products).for_each(|(product, other)| *product += other);
        }
    }

    fn join(&mut self, count: u64, width: usize, other: impl Fn(usize) -> Moments) {
        self.fields.resize(width, Moments::default());
        self.products.resize(width * width, 0.0);
        let (a, b) = (self.count as f64, count as f64);
        let shift = |field: usize| other(field).mean - self.fields[field].mean;
        for (row, products) in self.products.chunks_mut(width).enumerate() {
            let weighted = shift(row) * a * b / (a + b);
            products.iter_mut().enumerate().for_each(|(column, product)| *product += weighted * shift(column));
        }
        self.fields.iter_mut().enumerate().for_each(|(field, moments)| moments.join(a, other(field), b));
        self.count += count;
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&self.fields[..]) + size_of_val(&self.products[..])
    }

    pub(super) fn summary(&self, field: usize) -> [(&'static str, f64); 4] {
        let (Moments { mean, second, third, fourth }, n) = (self.fields[field], self.count as f64);
        let (skewness, kurtosis) = (n.sqrt() * third / second.powf(1.5), n * fourth / (second * second));
        [("mean", mean), ("variance", second / (n - 1.0)), ("skewness", skewness), ("kurtosis", kurtosis)]
    }

    pub(super) fn covariance(&self, a: usize, b: usize) -> f64 {
        self.products[a * self.fields.len() + b] / (self.count as f64 - 1.0)
    }

    pub(super) fn correlation(&self, a: usize, b: usize) -> f64 {
        if a == b { 1.0 } else { self.covariance(a, b) / (self.covariance(a, a).sqrt() * self.covariance(b, b).sqrt()) }
    }
}
