//! Geohash cells and map tiles.

use std::f64::consts::PI;

use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

use crate::point::{LAT_STEP, LON_STEP};
use crate::{Bounds, DistanceUnit, GeoPoint, Shape, read_number};

const GEOHASH_DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
const EQUATOR: f64 = 2.0 * PI * 6_378_137.0;
const POLE_TO_POLE: f64 = PI * 6_356_752.314_245;
/// OpenSearch orders cells as signed numbers.
const SIGN: u64 = 1 << 63;

/// A division of the earth into columns and rows. A cell is a number, which orders as OpenSearch's keys do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grid {
    /// With the length of the hash, from 1.
    Geohash(u8),
    /// With the zoom, from 0.
    Geotile(u8),
}

impl Grid {
    pub const MAX_GEOHASH: u8 = 12;
    pub(crate) const MAX_ZOOM: u8 = 29;

    /// Reads a `precision`: a length of hash, or a distance that the cells must be no larger than.
    pub fn geohash(precision: &Value) -> Result<Self> {
        let checked = |length: i64| match u8::try_from(length) {
            Ok(length @ 1..=Self::MAX_GEOHASH) => Ok(Self::Geohash(length)),
            _ => Err(Error::illegal_argument(format!(
                "Invalid geohash aggregation precision of {length}. Must be between 1 and 12."
            ))),
        };
        match precision.as_str().filter(|text| text.parse::<i64>().is_err()) {
            None => checked(read_number(precision)? as i64),
            Some(text) => checked(Self::geohash_length_within(DistanceUnit::METERS.read_str(text)?).into())
                .map_err(|cause| Error::illegal_argument(format!("precision too high [{text}]")).caused_by(cause)),
        }
    }

    /// The length of hash whose cells are smaller than `meters`. It may be above [`Self::MAX_GEOHASH`].
    pub fn geohash_length_within(meters: f64) -> u8 {
        let width = meters.abs() / (1.0 + POLE_TO_POLE / EQUATOR);
        let bits = (EQUATOR / width).ceil().log2().ceil().min(60.0) as u8;
        (bits / 5 * 2 + u8::from(!bits.is_multiple_of(5)) + u8::from(bits % 5 > 3)).max(1)
    }

    pub fn geotile(precision: &Value) -> Result<Self> {
        let zoom = read_number(precision)? as i64;
        match u8::try_from(zoom) {
            Ok(zoom @ ..=Self::MAX_ZOOM) => Ok(Self::Geotile(zoom)),
            _ => Err(Error::illegal_argument(format!(
                "Invalid geotile_grid precision of {zoom}. Must be between 0 and 29."
            ))),
        }
    }

    /// Only the first twelve digits count.
    pub fn parse_geohash(hash: &str) -> Result<(Self, u64)> {
        let (mut bits, mut length) = (0, 0);
        for symbol in hash.chars().take(Self::MAX_GEOHASH.into()) {
            let digit = GEOHASH_DIGITS.iter().position(|&digit| char::from(digit) == symbol);
            let unknown = || Error::illegal_argument(format!("unsupported symbol [{symbol}] in geohash [{hash}]"));
            (bits, length) = (bits << 5 | digit.ok_or_else(unknown)? as u64, length + 1);
        }
        if length == 0 {
            return Err(Error::illegal_argument("empty geohash"));
        }
        Ok((Self::Geohash(length), (bits << 4 | u64::from(length)) ^ SIGN))
    }

    /// Reads `zoom/x/y`.
    pub fn parse_geotile(name: &str) -> Result<(Self, u64)> {
        let numbers: Option<Vec<u32>> = name.splitn(4, '/').map(|number| number.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[zoom, x, y]) if zoom <= Self::MAX_ZOOM.into() && (x | y) >> zoom == 0 => {
                let grid = Self::Geotile(zoom as u8);
                Ok((grid, grid.join(x, y)))
            }
            _ => Err(Error::illegal_argument(format!(
                "Invalid geotile_grid hash string of {name}. Must be three integers in a form \"zoom/x/y\"."
            ))),
        }
    }

    /// How many bits number the columns, and the rows.
    #[inline]
    fn bits(self) -> (u32, u32) {
        match self {
            Self::Geohash(length) => ((5 * u32::from(length)).div_ceil(2), 5 * u32::from(length) / 2),
            Self::Geotile(zoom) => (zoom.into(), zoom.into()),
        }
    }

    #[inline]
    fn join(self, x: u32, y: u32) -> u64 {
        match self {
            Self::Geohash(length) => {
                // The first bit of a hash is of the column, so the last is too when the length is odd.
                let (last, other) = if length % 2 == 1 { (x, y) } else { (y, x) };
                ((spread(other) << 1 | spread(last)) << 4 | u64::from(length)) ^ SIGN
            }
            Self::Geotile(zoom) => u64::from(zoom) << 58 | u64::from(x) << 29 | u64::from(y),
        }
    }

    fn split(self, cell: u64) -> (u32, u32) {
        let every_other =
            |first: u32| (0..30).fold(0, |bits, bit| bits | ((cell ^ SIGN) >> (first + 2 * bit) & 1) << bit) as u32;
        match self {
            Self::Geohash(length) if length % 2 == 1 => (every_other(4), every_other(5)),
            Self::Geohash(_) => (every_other(5), every_other(4)),
            Self::Geotile(_) => ((cell >> 29) as u32 & !(7 << 29), cell as u32 & !(7 << 29)),
        }
    }

    #[inline]
    pub fn cell(self, point: GeoPoint) -> u64 {
        let (x_bits, y_bits) = self.bits();
        match self {
            Self::Geohash(_) => {
                let (lat, lon) = point.quantised();
                let leading = |steps: i32, bits: u32| ((steps ^ i32::MIN) as u32).unbounded_shr(32 - bits);
                self.join(leading(lon, x_bits), leading(lat, y_bits))
            }
            Self::Geotile(_) => {
                let tile = |fraction: f64| ((fraction * f64::from(1 << x_bits)) as u32).min((1 << x_bits) - 1);
                let sine = point.lat.to_radians().sin();
                self.join(
                    tile((point.lon + 180.0) / 360.0),
                    tile(0.5 - ((1.0 + sine) / (1.0 - sine)).ln() / (4.0 * PI)),
                )
            }
        }
    }

    pub fn name(self, cell: u64) -> String {
        match self {
            Self::Geohash(length) => {
                let digit = |place: u8| GEOHASH_DIGITS[((cell ^ SIGN) >> (4 + 5 * place) & 31) as usize];
                (0..length).rev().map(digit).map(char::from).collect()
            }
            Self::Geotile(zoom) => {
                let (x, y) = self.split(cell);
                format!("{zoom}/{x}/{y}")
            }
        }
    }

    pub fn bounds(self, cell: u64) -> Bounds {
        let ((x, y), (x_bits, y_bits)) = (self.split(cell), self.bits());
        let [left, right] = [x, x + 1].map(|x| f64::from(x) / f64::from(1 << x_bits) * 360.0 - 180.0);
        let rows = [y, y + 1].map(|y| f64::from(y) / f64::from(1 << y_bits));
        let [bottom, top] = match self {
            Self::Geohash(_) => rows.map(|fraction| fraction * 180.0 - 90.0),
            Self::Geotile(_) => {
                [rows[1], rows[0]].map(|fraction| (PI - 2.0 * PI * fraction).sinh().atan().to_degrees())
            }
        };
        Bounds { top, left, bottom, right }
    }

    /// The length in meters of a cell's diagonal at the equator.
    pub fn diagonal(self) -> f64 {
        let (x_bits, y_bits) = self.bits();
        (EQUATOR / f64::from(1 << x_bits)).hypot(POLE_TO_POLE / f64::from(1 << y_bits))
    }

    /// The cells around one, across the dateline but not over a pole.
    pub fn neighbours(self, cell: u64) -> Vec<u64> {
        let ((x, y), (x_bits, y_bits)) = (self.split(cell), self.bits());
        let rows = (-1..=1).filter_map(|step| y.checked_add_signed(step)).filter(|y| y >> y_bits == 0);
        let row = |y| (-1..=1).map(move |step| self.join(x.wrapping_add_signed(step) & ((1 << x_bits) - 1), y));
        let mut cells: Vec<_> = rows.flat_map(row).filter(|&other| other != cell).collect();
        cells.sort_unstable();
        cells.dedup();
        cells
    }

    /// The cells that touch both a shape and `within`. More than `limit` are refused.
    pub fn cells_of(self, shape: &Shape, within: Option<&Bounds>, limit: usize) -> Result<Vec<u64>> {
        let (Self::Geohash(depth) | Self::Geotile(depth)) = self;
        let at = |level| if self == Self::Geohash(depth) { Self::Geohash(level) } else { Self::Geotile(level) };
        let touches = |mut bounds: Bounds| {
            let is_wanted = within.is_none_or(|within| within.intersects(&bounds));
            // A side that two cells share belongs to the one that a point on it does.
            bounds.right -= LON_STEP / 2.0;
            match self {
                Self::Geohash(_) => bounds.top -= LAT_STEP / 2.0,
                Self::Geotile(_) => bounds.bottom += LAT_STEP,
            }
            is_wanted && shape.intersects(&bounds.into())
        };
        let (mut cells, mut open, mut visits) = (Vec::new(), vec![(0, 0, 0)], 0_usize);
        while let Some((level, x, y)) = open.pop() {
            let cell = at(level).join(x, y);
            if !touches(at(level).bounds(cell)) {
                continue;
            }
            visits += 1;
            if cells.len() >= limit || visits / 32 > limit {
                let reason = format!(
                    "A shape covers more than [{limit}] cells of the grid. Lower the precision, or set bounds."
                );
                return Err(Error::new(ErrorKind::TooManyBuckets, reason));
            }
            if level == depth {
                cells.push(cell);
                continue;
            }
            let (coarse, fine) = (at(level).bits(), at(level + 1).bits());
            let inner = |place: u32, bits: u32| place << bits..(place + 1) << bits;
            open.extend(
                inner(x, fine.0 - coarse.0).flat_map(|x| inner(y, fine.1 - coarse.1).map(move |y| (level + 1, x, y))),
            );
        }
        Ok(cells)
    }
}

/// Puts a zero above each bit.
#[inline]
fn spread(bits: u32) -> u64 {
    let steps = [16, 8, 4, 2, 1].map(|width: u32| (width, u64::MAX / ((1 << width) + 1)));
    steps.iter().fold(bits.into(), |bits: u64, (width, mask)| (bits | bits << width) & mask)
}
