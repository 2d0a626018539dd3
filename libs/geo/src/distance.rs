//! Units of length, and the distance between two points.

use serde_json::Value;
use shoal_model::{Error, Result};

use crate::{GeoPoint, parse_number, read_number};

/// The earth's mean radius in meters.
pub(crate) const EARTH_RADIUS: f64 = 6_371_008.771_4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DistanceUnit(f64);

/// A name comes before any name that it ends with.
const UNITS: [(&[&str], f64); 9] = [
    (&["in", "inch"], 0.0254),
    (&["yd", "yards"], 0.9144),
    (&["ft", "feet"], 0.3048),
    (&["km", "kilometers"], 1000.0),
    (&["NM", "nmi", "nauticalmiles"], 1852.0),
    (&["mm", "millimeters"], 0.001),
    (&["cm", "centimeters"], 0.01),
    (&["mi", "miles"], 1609.344),
    (&["m", "meters"], 1.0),
];

impl DistanceUnit {
    pub const METERS: Self = Self(1.0);

    pub fn parse(name: &str) -> Result<Self> {
        let found = UNITS.iter().find(|(names, _)| names.contains(&name));
        found
            .map(|(_, meters)| Self(*meters))
            .ok_or_else(|| Error::illegal_argument(format!("No distance unit match [{name}]")))
    }

    pub fn meters(self) -> f64 {
        self.0
    }

    /// A distance in meters. A bare number is in this unit.
    pub fn read(self, value: &Value) -> Result<f64> {
        value.as_str().map_or_else(|| Ok(read_number(value)? * self.0), |text| self.read_str(text))
    }

    pub fn read_str(self, text: &str) -> Result<f64> {
        let split =
            |(names, meters): &(&[&str], f64)| Some((names.iter().find_map(|name| text.strip_suffix(name))?, *meters));
        let (number, meters) = UNITS.iter().find_map(split).unwrap_or((text, self.0));
        match parse_number(number)? * meters {
            meters if meters.is_nan() => Err(Error::illegal_argument(format!("[{text}] is not a distance"))),
            meters => Ok(meters),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DistanceType {
    /// Along a great circle.
    #[default]
    Arc,
    /// On a flat map of the neighbourhood.
    Plane,
}

impl DistanceType {
    pub fn parse(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "arc" => Ok(Self::Arc),
            "plane" => Ok(Self::Plane),
            name => Err(Error::illegal_argument(format!("No geo distance for [{name}]"))),
        }
    }

    /// In meters.
    pub fn between(self, a: GeoPoint, b: GeoPoint) -> f64 {
        let (lat_a, lat_b) = (a.lat.to_radians(), b.lat.to_radians());
        let lon = (a.lon - b.lon).abs();
        let lon = lon.min((360.0 - lon).abs()).to_radians();
        EARTH_RADIUS
            * match self {
                Self::Plane => (lon * lat_a.midpoint(lat_b).cos()).hypot(lat_b - lat_a),
                // Lucene's form of the haversine, so that the rounding of short distances is the same.
                Self::Arc => {
                    let versine = 1.0 - (lat_a - lat_b).cos() + lat_a.cos() * lat_b.cos() * (1.0 - lon.cos());
                    2.0 * (f64::from_bits(versine.to_bits() & !7) / 2.0).sqrt().min(1.0).asin()
                }
            }
    }
}
