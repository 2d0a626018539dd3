//! Which side of a circle a point is on, mostly without trigonometry.

use crate::distance::EARTH_RADIUS;
use crate::{Bounds, GeoPoint};

/// In radians. Up to here, the series below are within `SHARE` of the haversine.
const NEAR: f64 = 0.2;
const SHARE: f64 = 1e-5;
/// Above the rounding of a haversine that is computed from cosines.
const ROUNDING: f64 = 1e-14;

/// The points within a distance along the arc.
#[derive(Clone, Copy, Debug)]
pub struct Circle {
    center: GeoPoint,
    sin_cos: (f64, f64),
    bounds: Bounds,
    haversine: f64,
}

impl Circle {
    pub fn new(center: GeoPoint, meters: f64) -> Self {
        let haversine = ((meters / EARTH_RADIUS).min(std::f64::consts::PI) / 2.0).sin().powi(2);
        Self { center, sin_cos: center.lat.to_radians().sin_cos(), bounds: Bounds::around(center, meters), haversine }
    }

    /// `None` if only the exact distance can tell.
    #[inline]
    pub fn contains(&self, point: GeoPoint) -> Option<bool> {
        if !self.bounds.contains(point) {
            return Some(false);
        }
        let (north, east) = ((point.lat - self.center.lat).to_radians(), (point.lon - self.center.lon).to_radians());
        if north.abs() > NEAR || east.abs() > NEAR {
            return None;
        }
        let haversine = |angle: f64| (angle / 2.0 * (1.0 - angle * angle / 24.0)).powi(2);
        let (sin, cos) = self.sin_cos;
        let sin_north = north * (1.0 - north * north / 6.0 + north.powi(4) / 120.0);
        let cos_there = cos * (1.0 - 2.0 * haversine(north)) - sin * sin_north;
        let beyond = haversine(north) + cos * cos_there * haversine(east) - self.haversine;
        (beyond.abs() > self.haversine * SHARE + ROUNDING).then_some(beyond < 0.0)
    }
}
