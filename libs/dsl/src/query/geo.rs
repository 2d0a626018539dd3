//! Queries for the points and shapes in an area.

use serde_json::Value;
use shoal_geo::{Bounds, DistanceType, DistanceUnit, GeoPoint, Grid, Relation, Shape};
use shoal_model::{Error, ErrorKind, Result};

use super::reader::Reader;
use super::{Options, QueryKind};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub struct GeoQuery {
    pub field: String,
    pub area: GeoArea,
    pub ignore_unmapped: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GeoArea {
    Box(Bounds),
    /// From `least` to `most` meters away, both included.
    Ring {
        center: GeoPoint,
        least: f64,
        most: f64,
        measure: DistanceType,
    },
    Polygon(Shape),
    Shape(Shape, Relation),
    Cells(Grid, Vec<u64>),
}

/// What becomes of coordinates that are out of range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Validation {
    Strict,
    Coerce,
}

impl Validation {
    /// `ignore_malformed` wraps coordinates too: they have no other meaning.
    pub fn read(body: &mut Reader<'_>) -> Result<Self> {
        let methods = [("strict", Self::Strict), ("coerce", Self::Coerce), ("ignore_malformed", Self::Coerce)];
        Ok(body.choice("validation_method", &methods)?.unwrap_or(Self::Strict))
    }

    pub fn check(self, point: GeoPoint) -> Result<GeoPoint> {
        match point.illegal_coordinate() {
            None => Ok(point),
            Some(_) if self == Self::Coerce => Ok(point.normalised()),
            Some((name, value)) => Err(Error::new(ErrorKind::QueryShard, format!("illegal {name} value [{value:?}]"))),
        }
    }
}

pub(crate) fn distance_type(body: &mut Reader<'_>) -> Result<DistanceType> {
    Ok(body.text("distance_type")?.as_deref().map(DistanceType::parse).transpose()?.unwrap_or_default())
}

pub(super) fn geo(options: &mut Options<'_>) -> Result<QueryKind> {
    if options.name == "geo_shape" {
        // As in OpenSearch, it adds to a score only if it is given a boost.
        options.boost = 0.0;
    }
    let mut body = options.reader();
    let (ignore_unmapped, validation) = (body.flag("ignore_unmapped", false)?, Validation::read(&mut body)?);
    let (field, area) = match options.name {
        "geo_bounding_box" => {
            // Both ways of running it give the same hits.
            body.choice("type", &[("memory", ()), ("indexed", ())])?;
            let (field, corners) = body.field()?;
            (field, GeoArea::Box(checked_box(Bounds::from_json(corners)?, validation)?))
        }
        "geo_distance" | "geo_distance_range" => ring(options.name, &mut body, validation)?,
        "geo_polygon" => {
            let (field, given) = body.field()?;
            (field, polygon(given, validation)?)
        }
        "geohash_cell" => cells(&mut body, validation)?,
        _ => {
            let (field, given) = body.field()?;
            let Some(area) = shape(given)? else { return options.finish(body, QueryKind::Unfetched) };
            (field, area)
        }
    };
    options.finish(body, QueryKind::Geo(GeoQuery { field: field.to_owned(), area, ignore_unmapped }.into()))
}

fn checked_box(given: Bounds, validation: Validation) -> Result<Bounds> {
    let Bounds { top, left, bottom, right } = given;
    let fault = match () {
        () if top < bottom => format!("top is below bottom corner: {top:?} vs. {bottom:?}"),
        () if validation == Validation::Strict && top == bottom => {
            format!("top cannot be the same as bottom: {top:?} == {bottom:?}")
        }
        () if validation == Validation::Strict && left == right => {
            format!("left cannot be the same as right: {left:?} == {right:?}")
        }
        () if validation == Validation::Strict => {
            validation.check(GeoPoint { lat: top, lon: left })?;
            return validation.check(GeoPoint { lat: bottom, lon: right }).map(|_| given);
        }
        () => {
            let wrapped = |lon| GeoPoint { lat: 0.0, lon }.normalised().lon;
            let (left, right) = if right - left >= 360.0 { (-180.0, 180.0) } else { (wrapped(left), wrapped(right)) };
            return Ok(Bounds { top: top.clamp(-90.0, 90.0), left, bottom: bottom.clamp(-90.0, 90.0), right });
        }
    };
    Err(Error::illegal_argument(fault))
}

fn ring<'a>(name: &str, body: &mut Reader<'a>, validation: Validation) -> Result<(&'a str, GeoArea)> {
    let unit = body.text("unit")?.as_deref().map_or(Ok(DistanceUnit::METERS), DistanceUnit::parse)?;
    let meters = |_: &str, distance: &Value| unit.read(distance);
    let (measure, least, most) = if name == "geo_distance" {
        let most = body.need("distance", meters)?;
        if most <= 0.0 {
            return Err(Error::illegal_argument("distance must be greater than zero"));
        }
        // OpenSearch measures along the arc whichever is asked for.
        distance_type(body).map(|_| (DistanceType::Arc, 0.0, most))?
    } else {
        let mut end = |[plain, included, excluded, flag]: [&str; 4], inward: fn(f64) -> f64| {
            let plain = body.get(plain, meters)?.zip(Some(body.flag(flag, true)?));
            let named = body.get(included, meters)?.zip(Some(true)).or(body.get(excluded, meters)?.zip(Some(false)));
            Ok::<_, Error>(
                named.or(plain).map(|(meters, is_included)| if is_included { meters } else { inward(meters) }),
            )
        };
        let least = end(["from", "gte", "gt", "include_lower"], f64::next_up)?;
        let most = end(["to", "lte", "lt", "include_upper"], f64::next_down)?;
        (distance_type(body)?, least.unwrap_or(0.0), most.unwrap_or(f64::MAX))
    };
    let (field, center) = body.field()?;
    Ok((field, GeoArea::Ring { center: validation.check(GeoPoint::from_json(center)?)?, least, most, measure }))
}

fn polygon(given: &Value, validation: Validation) -> Result<GeoArea> {
    let mut body = Reader::of("geo_polygon", given)?;
    let read = |point| validation.check(GeoPoint::from_json(point)?);
    let points: Vec<_> = body.need("points", |_, points| json::one_or_many(points).iter().map(read).collect())?;
    body.finish()?;
    if points.len() < 3 + usize::from(points.first() == points.last()) {
        return Err(Error::illegal_argument("too few points defined for geo_polygon query"));
    }
    Shape::polygon(&points).map(GeoArea::Polygon)
}

/// `None` for a shape that is yet to be fetched.
fn shape(given: &Value) -> Result<Option<GeoArea>> {
    let mut body = Reader::of("geo_shape", given)?;
    let relation = body.text("relation")?.as_deref().map(Relation::parse).transpose()?.unwrap_or_default();
    body.choice("strategy", &[("recursive", ())])?;
    let is_indexed = body.get("indexed_shape", |key, spec| Reader::of(key, spec)?.need("id", json::string))?.is_some();
    let shape = if is_indexed { None } else { Some(body.need("shape", |_, shape| Shape::from_json(shape))?) };
    body.finish().map(|()| shape.map(|shape| GeoArea::Shape(shape, relation)))
}

fn cells<'a>(body: &mut Reader<'a>, validation: Validation) -> Result<(&'a str, GeoArea)> {
    let (precision, neighbors) =
        (body.get("precision", |_, given| Grid::geohash(given))?, body.flag("neighbors", false)?);
    let (field, place) = body.field()?;
    let (grid, cell) = match (place.as_str().map(Grid::parse_geohash), precision) {
        (Some(Ok((Grid::Geohash(own), cell))), Some(Grid::Geohash(asked))) if own <= asked => {
            (Grid::Geohash(own), cell)
        }
        (Some(Ok(own)), None) => own,
        _ => {
            let grid = precision.unwrap_or(Grid::Geohash(Grid::MAX_GEOHASH));
            (grid, grid.cell(validation.check(GeoPoint::from_json(place)?)?))
        }
    };
    let mut cells = if neighbors { grid.neighbours(cell) } else { Vec::new() };
    cells.push(cell);
    Ok((field, GeoArea::Cells(grid, cells)))
}
