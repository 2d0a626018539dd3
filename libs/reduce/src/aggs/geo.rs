//! The partial results of `geo_bounds` and `geo_centroid`.

use serde::{Deserialize, Serialize};

use super::Sum;

/// The least and the greatest of some numbers. Empty while `low` is above `high`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Span {
    low: f64,
    high: f64,
}

impl Default for Span {
    fn default() -> Self {
        Self { low: f64::INFINITY, high: f64::NEG_INFINITY }
    }
}

impl Span {
    #[inline]
    fn cover(&mut self, low: f64, high: f64) {
        (self.low, self.high) = (self.low.min(low), self.high.max(high));
    }

    fn is_empty(self) -> bool {
        self.low > self.high
    }
}

/// The hemispheres are kept apart, so that the box may cross the dateline if that makes it narrower.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Extent {
    latitudes: Span,
    west: Span,
    east: Span,
}

impl Extent {
    #[inline]
    pub fn add(&mut self, lat: f64, lon: f64) {
        self.latitudes.cover(lat, lat);
        if lon < 0.0 { &mut self.west } else { &mut self.east }.cover(lon, lon);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (span, other) in
            [(&mut self.latitudes, other.latitudes), (&mut self.west, other.west), (&mut self.east, other.east)]
        {
            span.cover(other.low, other.high);
        }
    }

    /// Top, left, bottom and right.
    pub(super) fn sides(&self, wrap_longitude: bool) -> Option<[f64; 4]> {
        let Self { latitudes, west, east } = *self;
        let (left, right) = match (west.is_empty(), east.is_empty()) {
            (true, true) => return None,
            (true, false) => (east.low, east.high),
            (false, true) => (west.low, west.high),
            _ if wrap_longitude && (180.0 - east.low) + (180.0 + west.high) < east.high - west.low => {
                (east.low, west.high)
            }
            _ => (west.low, east.high),
        };
        Some([latitudes.high, left, latitudes.low, right])
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Centroid {
    pub(super) count: u64,
    latitudes: Sum,
    longitudes: Sum,
}

impl Centroid {
    #[inline]
    pub fn add(&mut self, lat: f64, lon: f64) {
        self.count += 1;
        self.latitudes.add(lat);
        self.longitudes.add(lon);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.latitudes.merge(other.latitudes);
        self.longitudes.merge(other.longitudes);
    }

    /// Latitude and longitude. NaN if there are no points.
    pub(super) fn location(&self) -> [f64; 2] {
        [self.latitudes, self.longitudes].map(|sum| sum.value() / self.count as f64)
    }
}
