//! A shape as it was written, and its GeoJSON.

use serde_json::{Value, json};
use shoal_model::{Error, Result};

use super::wkt;
use crate::{Bounds, DistanceUnit, GeoPoint, fault};

/// How deep collections may lie within each other.
pub(super) const MAX_DEPTH: usize = 32;

/// How a `geo_shape` field reads its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShapeOptions {
    /// Which way an outer ring runs, unless it says so itself.
    pub clockwise: bool,
    /// Closes a ring that was left open.
    pub coerce: bool,
    pub ignore_z_value: bool,
}

impl Default for ShapeOptions {
    fn default() -> Self {
        Self { clockwise: false, coerce: false, ignore_z_value: true }
    }
}

impl ShapeOptions {
    /// Whether an `orientation` is clockwise.
    pub fn parse_orientation(name: &str) -> Result<bool> {
        match name.to_ascii_lowercase().as_str() {
            "right" | "counterclockwise" | "ccw" => Ok(false),
            "left" | "clockwise" | "cw" => Ok(true),
            name => Err(Error::illegal_argument(format!("Unknown orientation [{name}]"))),
        }
    }

    pub(super) fn point(self, coordinates: &[f64]) -> Result<GeoPoint> {
        match *coordinates {
            [_, _, z] if !self.ignore_z_value => {
                Err(Error::illegal_argument(format!("found Z value [{z:?}] but [ignore_z_value] parameter is [false]")))
            }
            [lon, lat] | [lon, lat, _] if lon.is_finite() && lat.is_finite() => Ok(GeoPoint { lat, lon }),
            [_, _, _, _, ..] => Err(fault("geo coordinates greater than 3 dimensions are not supported")),
            _ => Err(fault("geo coordinates must be numbers")),
        }
    }

    /// Checks a polygon's rings, and turns them so that an outer one is meant to run anticlockwise.
    pub(super) fn rings(self, mut rings: Vec<Vec<GeoPoint>>) -> Result<Vec<Vec<GeoPoint>>> {
        if rings.is_empty() {
            return Err(Error::illegal_argument("a polygon needs at least one ring"));
        }
        for ring in &mut rings {
            if ring.first() != ring.last() {
                if !self.coerce {
                    let reason = "first and last points of the linear ring must be the same (it must close itself)";
                    return Err(Error::illegal_argument(reason));
                }
                ring.push(ring[0]);
            }
            if ring.len() < 4 {
                return Err(Error::illegal_argument("at least 4 polygon points required"));
            }
            if self.clockwise {
                ring.reverse();
            }
        }
        Ok(rings)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Geometry {
    Point(GeoPoint),
    MultiPoint(Vec<GeoPoint>),
    Line(Vec<GeoPoint>),
    MultiLine(Vec<Vec<GeoPoint>>),
    /// The outer ring, then the holes.
    Polygon(Vec<Vec<GeoPoint>>),
    MultiPolygon(Vec<Vec<Vec<GeoPoint>>>),
    Collection(Vec<Geometry>),
    Envelope(Bounds),
    /// With its radius in meters.
    Circle(GeoPoint, f64),
}

pub(super) fn line(points: Vec<GeoPoint>) -> Result<Vec<GeoPoint>> {
    if points.len() < 2 { Err(Error::illegal_argument("not enough points to build a line")) } else { Ok(points) }
}

fn list<T>(json: &Value, item: impl Fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    match json.as_array() {
        Some(items) if items.is_empty() => Err(Error::illegal_argument("the list of shapes cannot be null or empty")),
        Some(items) => items.iter().map(item).collect(),
        None => Err(fault("expected a list of coordinates")),
    }
}

impl Geometry {
    /// Reads GeoJSON, or a string of well-known text.
    pub fn from_json(json: &Value, options: ShapeOptions) -> Result<Self> {
        json.as_str().map_or_else(|| Self::from_geojson(json, options, 0), |text| wkt::parse(text, options))
    }

    fn from_geojson(json: &Value, mut options: ShapeOptions, depth: usize) -> Result<Self> {
        if !json.is_object() {
            return Err(fault("shape must be an object consisting of type and coordinates"));
        }
        let name = json["type"].as_str().ok_or_else(|| Error::illegal_argument("Required [type]"))?.to_lowercase();
        if let Some(orientation) = json.get("orientation") {
            if !name.ends_with("polygon") {
                return Err(fault(format!("parameter orientation is not supported for type {name}")));
            }
            options.clockwise = ShapeOptions::parse_orientation(orientation.as_str().unwrap_or_default())?;
        }
        let member = |key: &str| json.get(key).ok_or_else(|| fault(format!("{key} not included")));
        let point = |json: &Value| {
            let numbers: Option<Vec<_>> = json.as_array().and_then(|items| items.iter().map(Value::as_f64).collect());
            options.point(&numbers.unwrap_or_default())
        };
        let points = |json: &Value| list(json, point);
        let polygon = |json: &Value| options.rings(list(json, points)?);
        let coordinates = member("coordinates");
        Ok(match name.as_str() {
            "point" => Self::Point(point(coordinates?)?),
            "multipoint" => Self::MultiPoint(points(coordinates?)?),
            "linestring" => Self::Line(line(points(coordinates?)?)?),
            "multilinestring" => Self::MultiLine(list(coordinates?, |json| line(points(json)?))?),
            "polygon" => Self::Polygon(polygon(coordinates?)?),
            "multipolygon" => Self::MultiPolygon(list(coordinates?, polygon)?),
            "circle" => Self::Circle(point(coordinates?)?, DistanceUnit::METERS.read(member("radius")?)?),
            "envelope" | "bbox" => match points(coordinates?)?[..] {
                [a, b] => Self::Envelope(Bounds { top: a.lat, left: a.lon, bottom: b.lat, right: b.lon }),
                ref corners => {
                    return Err(fault(format!(
                        "invalid number of points [{}] provided for geo_shape [ENVELOPE] when expecting an array of 2 \
                         coordinates",
                        corners.len()
                    )));
                }
            },
            "geometrycollection" if depth >= MAX_DEPTH => return Err(too_deep()),
            "geometrycollection" => {
                Self::Collection(list(member("geometries")?, |json| Self::from_geojson(json, options, depth + 1))?)
            }
            _ => return Err(unknown_type(&name)),
        })
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Point(_) => "Point",
            Self::MultiPoint(_) => "MultiPoint",
            Self::Line(_) => "LineString",
            Self::MultiLine(_) => "MultiLineString",
            Self::Polygon(_) => "Polygon",
            Self::MultiPolygon(_) => "MultiPolygon",
            Self::Collection(_) => "GeometryCollection",
            Self::Envelope(_) => "Envelope",
            Self::Circle(..) => "Circle",
        }
    }

    pub fn to_geojson(&self) -> Value {
        let point = |point: &GeoPoint| json!([point.lon, point.lat]);
        let points = |points: &Vec<GeoPoint>| points.iter().map(point).collect::<Value>();
        let lines = |lines: &Vec<Vec<GeoPoint>>| lines.iter().map(points).collect::<Value>();
        let mut json = json!({"type": self.type_name()});
        let (key, value) = match self {
            Self::Point(at) => ("coordinates", point(at)),
            Self::MultiPoint(all) | Self::Line(all) => ("coordinates", points(all)),
            Self::MultiLine(all) | Self::Polygon(all) => ("coordinates", lines(all)),
            Self::MultiPolygon(polygons) => ("coordinates", polygons.iter().map(lines).collect()),
            Self::Collection(members) => ("geometries", members.iter().map(Self::to_geojson).collect()),
            Self::Envelope(sides) => ("coordinates", json!([[sides.left, sides.top], [sides.right, sides.bottom]])),
            Self::Circle(center, meters) => {
                json["radius"] = format!("{meters:?}m").into();
                ("coordinates", point(center))
            }
        };
        json[key] = value;
        json
    }

    pub fn to_wkt(&self) -> String {
        wkt::print(self)
    }

    /// Whether it is a circle or holds one. Only a query may.
    pub fn has_circle(&self) -> bool {
        match self {
            Self::Collection(members) => members.iter().any(Self::has_circle),
            _ => matches!(self, Self::Circle(..)),
        }
    }
}

pub(super) fn too_deep() -> Error {
    fault(format!("geometry collections may be nested at most [{MAX_DEPTH}] deep"))
}

pub(super) fn unknown_type(name: &str) -> Error {
    Error::illegal_argument(format!("Unknown geometry type: {name}"))
}
