//! Points on the earth, in all their spellings.

use jiter::{Jiter, JiterError, Peek};
use serde_json::Value;
use shoal_model::{Error, Result};
use shoal_rows::sortable;

use crate::{Grid, fault, parse_number};

/// Degrees in one step of a stored coordinate, computed as Lucene computes them.
pub(crate) const LAT_STEP: f64 = 1.0 / ((1_u64 << 32) as f64 / 180.0);
pub(crate) const LON_STEP: f64 = 1.0 / ((1_u64 << 32) as f64 / 360.0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeoPoint {
    pub lat: f64,
    pub lon: f64,
}

fn not_a_point(_: JiterError) -> Error {
    fault("geo_point expected")
}

impl GeoPoint {
    /// The value in a column: 32 bits of latitude over 32 of longitude, each rounded down.
    #[inline]
    pub fn to_column(self) -> u64 {
        let (lat, lon) = self.quantised();
        sortable::from_i64(i64::from(lat) << 32 | i64::from(lon as u32))
    }

    #[inline]
    pub fn from_column(value: u64) -> Self {
        let bits = sortable::to_i64(value);
        Self { lat: f64::from((bits >> 32) as i32) * LAT_STEP, lon: f64::from(bits as i32) * LON_STEP }
    }

    /// The casts saturate, which puts the north pole and 180° east in the last step.
    pub(crate) fn quantised(self) -> (i32, i32) {
        ((self.lat / LAT_STEP).floor() as i32, (self.lon / LON_STEP).floor() as i32)
    }

    /// Reads any spelling. The coordinates may be out of range.
    pub fn from_json(value: &Value) -> Result<Self> {
        Self::read(&mut Jiter::new(value.to_string().as_bytes()), true)
    }

    pub fn read(json: &mut Jiter<'_>, ignore_z: bool) -> Result<Self> {
        match json.peek().map_err(not_a_point)? {
            Peek::Object => Self::read_object(json, ignore_z),
            Peek::Array => Self::read_array(json, ignore_z),
            _ => Self::parse(json.next_str().map_err(not_a_point)?, ignore_z),
        }
    }

    /// `{lat, lon}`, `{geohash}`, or GeoJSON's `{type, coordinates}`.
    fn read_object(json: &mut Jiter<'_>, ignore_z: bool) -> Result<Self> {
        let mixed = || fault("field must be either [lon|lat], [type|coordinates], or [geohash]");
        let (mut lat, mut lon, mut hashed, mut typed, mut coordinates) = (None, None, None, false, None);
        let mut key = json.known_object().map_err(not_a_point)?;
        while let Some(name) = key {
            match name {
                "lat" if lat.is_none() => lat = Some(read_coordinate(json, "lat")?),
                "lon" if lon.is_none() => lon = Some(read_coordinate(json, "lon")?),
                "geohash" if hashed.is_none() => {
                    hashed = Some(Self::from_geohash(json.next_str().map_err(|_| fault("geohash must be a string"))?)?);
                }
                "type" if !typed => {
                    let name = json.next_str().map_err(|_| fault("type must be a string"))?;
                    typed = name
                        .eq_ignore_ascii_case("point")
                        .then_some(true)
                        .ok_or_else(|| fault("type must be Point"))?;
                }
                "coordinates" if coordinates.is_none() => coordinates = Some(Self::read_array(json, ignore_z)?),
                _ => return Err(mixed()),
            }
            key = json.next_key().map_err(not_a_point)?;
        }
        match (lat, lon, hashed, typed, coordinates) {
            (Some(lat), Some(lon), None, false, None) => Ok(Self { lat, lon }),
            (None, None, Some(point), false, None) | (None, None, None, true, Some(point)) => Ok(point),
            (None, None, None, false, None) => Err(fault("token [END_OBJECT] not allowed")),
            (Some(_), None, None, false, None) => Err(fault("field [lon] missing")),
            (None, Some(_), None, false, None) => Err(fault("field [lat] missing")),
            (None, None, None, true, None) => Err(fault("field [coordinates] missing")),
            (None, None, None, false, Some(_)) => Err(fault("field [type] missing")),
            _ => Err(mixed()),
        }
    }

    /// `[lon, lat]`, and perhaps a height.
    fn read_array(json: &mut Jiter<'_>, ignore_z: bool) -> Result<Self> {
        let mut next = json.next_array().map_err(|_| fault("coordinates must be an array"))?;
        let mut coordinate = |name| -> Result<Option<f64>> {
            let Some(_) = next else { return Ok(None) };
            let value = read_coordinate(json, name)?;
            next = json.array_step().map_err(not_a_point)?;
            Ok(Some(value))
        };
        match (coordinate("lon")?, coordinate("lat")?, coordinate("z")?, next) {
            (Some(lon), Some(lat), z, None) => Self { lat, lon }.at_height(z, ignore_z),
            _ => Err(fault("geo_point expected")),
        }
    }

    /// `lat,lon`, well-known text, or a geohash.
    pub fn parse(text: &str, ignore_z: bool) -> Result<Self> {
        if let Some((word, rest)) = text.trim_start().split_at_checked(5)
            && word.eq_ignore_ascii_case("point")
        {
            let (point, z) = Self::parse_wkt_coordinates(rest).ok_or_else(|| fault("Invalid WKT format"))?;
            return point.at_height(z, ignore_z);
        }
        if !text.contains(',') {
            return Self::from_geohash(text);
        }
        let count = text.split(',').count();
        if count > 3 {
            return Err(fault(format!("failed to parse [{text}], expected 2 or 3 coordinates but found: [{count}]")));
        }
        let mut numbers = text.split(',').map(|number| number.trim().parse().ok());
        let lat = numbers.next().flatten().ok_or_else(|| fault("latitude must be a number"))?;
        let lon = numbers.next().flatten().ok_or_else(|| fault("longitude must be a number"))?;
        let z = numbers.next().map(|z| z.ok_or_else(|| fault("z must be a number"))).transpose()?;
        Self { lat, lon }.at_height(z, ignore_z)
    }

    fn parse_wkt_coordinates(text: &str) -> Option<(Self, Option<f64>)> {
        let inside = text.trim().strip_prefix('(')?.strip_suffix(')')?;
        let mut numbers = inside.split_whitespace().map(|number| number.trim().parse().ok());
        let point = Self { lon: numbers.next()??, lat: numbers.next()?? };
        let z = numbers.next().map_or(Some(None), |z| z.map(Some))?;
        numbers.next().is_none().then_some((point, z))
    }

    fn at_height(self, z: Option<f64>, ignore_z: bool) -> Result<Self> {
        match z {
            Some(z) if !ignore_z => Err(fault(format!(
                "Exception parsing coordinates: found Z value [{z:?}] but [ignore_z_value] parameter is [false]"
            ))),
            _ => Ok(self),
        }
    }

    /// The south-west corner of the cell.
    fn from_geohash(hash: &str) -> Result<Self> {
        let (grid, cell) = Grid::parse_geohash(hash).map_err(|cause| fault(cause.reason()).caused_by(cause))?;
        let bounds = grid.bounds(cell);
        Ok(Self { lat: bounds.bottom, lon: bounds.left })
    }

    /// `length` is brought within 1 to 12.
    pub fn geohash(self, length: usize) -> String {
        let grid = Grid::Geohash(length.clamp(1, Grid::MAX_GEOHASH.into()) as u8);
        grid.name(grid.cell(self))
    }

    /// The first coordinate that is out of range, and its name.
    pub fn illegal_coordinate(self) -> Option<(&'static str, f64)> {
        let coordinates = [("latitude", self.lat, 90.0), ("longitude", self.lon, 180.0)];
        let mut illegal = coordinates.into_iter().filter(|(_, value, limit)| value.is_nan() || value.abs() > *limit);
        illegal.next().map(|(name, value, _)| (name, value))
    }

    /// The same place with both coordinates in range, going over a pole if need be.
    pub fn normalised(self) -> Self {
        let centred =
            |degrees: f64| if degrees.abs() <= 180.0 { degrees } else { 180.0 - (180.0 - degrees).rem_euclid(360.0) };
        let lat = centred(self.lat);
        if lat.abs() > 90.0 {
            Self { lat: 180_f64.copysign(lat) - lat, lon: centred(self.lon + 180.0) }
        } else {
            Self { lat, lon: centred(self.lon) }
        }
    }
}

fn read_coordinate(json: &mut Jiter<'_>, name: &str) -> Result<f64> {
    match json.peek().map_err(not_a_point)? {
        Peek::String => parse_number(json.known_str().map_err(not_a_point)?)
            .map_err(|cause| fault("[lon] and [lat] must be valid double values").caused_by(cause)),
        peek => {
            // Only this way of reading a number holds it to all of JSON's grammar.
            let digits = json.known_number_bytes(peek).ok().and_then(|digits| str::from_utf8(digits).ok());
            digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| fault(format!("{name} must be a number")))
        }
    }
}
