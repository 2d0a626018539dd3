//! Boxes of latitude and longitude.

use serde_json::Value;
use shoal_model::{Error, Result};
use shoal_rows::sortable;

use crate::distance::EARTH_RADIUS;
use crate::point::{LAT_STEP, LON_STEP};
use crate::{GeoPoint, Geometry, Grid, ShapeOptions, fault, read_number};

/// It includes its sides. When `left` is above `right`, it crosses the dateline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub top: f64,
    pub left: f64,
    pub bottom: f64,
    pub right: f64,
}

/// The column values of the points in a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnBox {
    /// The least and the greatest.
    pub span: (u64, u64),
    /// Their lower 32 bits are from this to `lon_reach` above it, round the clock.
    pub first_lon: u32,
    pub lon_reach: u32,
}

/// The first and the last stored coordinate from `low` to `high`. Rounding would spoil a division.
fn steps(step: f64, low: f64, high: f64) -> (i64, i64) {
    let first_where = |holds: &dyn Fn(f64) -> bool| {
        let bits = (0..=32).rev().map(|bit| 1_i64 << bit);
        let is_before = |at: i64| at <= i32::MAX.into() && !holds(at as f64 * step);
        1 + bits.fold(i64::from(i32::MIN) - 1, |last, bit| if is_before(last + bit) { last + bit } else { last })
    };
    (first_where(&|degrees| degrees >= low), first_where(&|degrees| degrees > high) - 1)
}

impl Bounds {
    /// Reads corners, sides or `wkt`. The coordinates may be out of range or upside down.
    pub fn from_json(json: &Value) -> Result<Self> {
        let refused = |what: String| fault(format!("failed to parse bounding box. {what}"));
        let members = json.as_object().ok_or_else(|| refused("Expected an object".into()))?;
        let [mut top, mut left, mut bottom, mut right] = [None; 4];
        for (key, value) in members {
            match key.as_str() {
                "wkt" if members.len() == 1 => return Self::from_wkt(value),
                "wkt" => {
                    return Err(refused(
                        "Conflicting definition found using well-known text and explicit corners.".into(),
                    ));
                }
                "top" => top = Some(read_number(value)?),
                "left" => left = Some(read_number(value)?),
                "bottom" => bottom = Some(read_number(value)?),
                "right" => right = Some(read_number(value)?),
                "top_left" => (top, left) = Self::of_corner(value).map(|at| (Some(at.top), Some(at.left)))?,
                "top_right" => (top, right) = Self::of_corner(value).map(|at| (Some(at.top), Some(at.right)))?,
                "bottom_left" => (bottom, left) = Self::of_corner(value).map(|at| (Some(at.bottom), Some(at.left)))?,
                "bottom_right" => {
                    (bottom, right) = Self::of_corner(value).map(|at| (Some(at.bottom), Some(at.right)))?
                }
                _ => return Err(refused(format!("unexpected field [{key}]"))),
            }
        }
        let side = |value: Option<f64>, name: &str| match value.unwrap_or(f64::NAN) {
            value if value.is_finite() => Ok(value),
            value => Err(Error::illegal_argument(format!("{name} is invalid: {value}"))),
        };
        Ok(Self {
            top: side(top, "top latitude")?,
            left: side(left, "left longitude")?,
            bottom: side(bottom, "bottom latitude")?,
            right: side(right, "right longitude")?,
        })
    }

    fn from_wkt(text: &Value) -> Result<Self> {
        match Geometry::from_json(text, ShapeOptions::default())? {
            Geometry::Envelope(bounds) => Ok(bounds),
            other => {
                let found = other.type_name().to_uppercase();
                Err(fault(format!("failed to parse WKT bounding box. [{found}] found. expected [ENVELOPE]")))
            }
        }
    }

    /// A geohash stands for its whole cell.
    fn of_corner(value: &Value) -> Result<Self> {
        if let Some(Ok((grid, cell))) =
            value.as_str().filter(|text| !text.contains([',', '('])).map(Grid::parse_geohash)
        {
            return Ok(grid.bounds(cell));
        }
        let GeoPoint { lat, lon } = GeoPoint::from_json(value)?;
        Ok(Self { top: lat, left: lon, bottom: lat, right: lon })
    }

    /// A box that holds every point within `meters` of `center`.
    pub fn around(center: GeoPoint, meters: f64) -> Self {
        // The slack covers the rounding of the distance and of stored points.
        let radius = (meters + 1.0) / EARTH_RADIUS;
        let (top, bottom) = (center.lat + radius.to_degrees(), center.lat - radius.to_degrees());
        if top >= 90.0 || bottom <= -90.0 {
            return Self { top: top.min(90.0), left: -180.0, bottom: bottom.max(-90.0), right: 180.0 };
        }
        let reach = (radius.sin() / center.lat.to_radians().cos()).min(1.0).asin().to_degrees();
        let [left, right] =
            [center.lon - reach, center.lon + reach].map(|lon| GeoPoint { lat: 0.0, lon }.normalised().lon);
        Self { top, left, bottom, right }
    }

    #[inline]
    pub fn contains(&self, GeoPoint { lat, lon }: GeoPoint) -> bool {
        let (east_of_left, west_of_right) = (lon >= self.left, lon <= self.right);
        let has_lon =
            if self.left <= self.right { east_of_left && west_of_right } else { east_of_left || west_of_right };
        has_lon && lat >= self.bottom && lat <= self.top
    }

    /// Exactly the stored points that it contains, if there can be any.
    pub fn in_column(&self) -> Option<ColumnBox> {
        let ((south, north), (west, east)) =
            (steps(LAT_STEP, self.bottom, self.top), steps(LON_STEP, self.left, self.right));
        let lon_reach = u32::try_from(east - west + (i64::from(self.left > self.right) << 32)).ok()?;
        (south <= north).then(|| {
            let span = (sortable::from_i64(south << 32), sortable::from_i64(north << 32) | u64::from(u32::MAX));
            ColumnBox { span, first_lon: west as u32, lon_reach }
        })
    }

    pub fn intersects(&self, other: &Self) -> bool {
        let lat = self.bottom.max(other.bottom);
        let both_hold = |lon| self.contains(GeoPoint { lat, lon }) && other.contains(GeoPoint { lat, lon });
        both_hold(self.left) || both_hold(other.left)
    }
}
