//! From a geometry to parts: checking it, cutting it at the dateline, and rounding it as it is stored.

use std::f64::consts::PI;

use shoal_model::{Error, Result};

use super::boxes::Boxed;
use super::part::{Part, Place};
use super::plane::{Edge, FINE_BITS, Rect, Vertex};
use crate::distance::EARTH_RADIUS;
use crate::{Bounds, GeoPoint, Geometry};

const DATELINE: i64 = 1 << (31 + FINE_BITS);
/// A line or a polygon may run past the dateline, by up to a full turn.
const MAX_LONGITUDE: f64 = 540.0;
/// Each side of a circle has so many edges, which stray from it by a few millionths of its radius.
const CIRCLE_STEPS: u32 = 512;
/// Checking a polygon may compare so many pairs of edges for each edge, and this many more.
const COMPARISONS: (usize, usize) = (64, 10_000_000);

#[derive(Default)]
pub(super) struct Builder {
    pub parts: Vec<Part>,
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::illegal_argument(format!("Invalid shape: {reason}"))
}

fn edges(points: impl IntoIterator<Item = GeoPoint>) -> Vec<Edge> {
    let vertices: Vec<_> = points.into_iter().map(Vertex::of).collect();
    vertices.array_windows().map(|&[a, b]| Edge(a, b)).collect()
}

/// Brings latitudes into range, and leaves longitudes that run past the dateline.
fn path(points: &[GeoPoint]) -> Result<Vec<GeoPoint>> {
    let checked = |&point: &GeoPoint| match point {
        GeoPoint { lon, .. } if lon.abs() > MAX_LONGITUDE => {
            Err(invalid(format_args!("the longitude [{lon}] is not within {MAX_LONGITUDE} degrees of zero")))
        }
        GeoPoint { lat, .. } if lat.abs() > 90.0 => Ok(point.normalised()),
        _ => Ok(point),
    };
    points.iter().map(checked).collect()
}

pub(super) fn check_point(point: GeoPoint) -> Result<()> {
    let Some((name, value)) = point.illegal_coordinate() else { return Ok(()) };
    let limit = if name == "latitude" { 90 } else { 180 };
    Err(Error::illegal_argument(format!("invalid {name} {value:?}; must be between -{limit}.0 and {limit}.0")))
}

impl Builder {
    pub fn geometry(&mut self, geometry: &Geometry) -> Result<()> {
        match geometry {
            Geometry::Point(point) => self.point(*point),
            Geometry::MultiPoint(points) => points.iter().for_each(|point| self.point(*point)),
            Geometry::Line(points) => self.line(points)?,
            Geometry::MultiLine(lines) => lines.iter().try_for_each(|points| self.line(points))?,
            Geometry::Polygon(rings) => self.polygon(rings)?,
            Geometry::MultiPolygon(polygons) => polygons.iter().try_for_each(|rings| self.polygon(rings))?,
            Geometry::Collection(members) => members.iter().try_for_each(|member| self.geometry(member))?,
            Geometry::Envelope(bounds) => {
                check_point(GeoPoint { lat: bounds.top, lon: bounds.left })?;
                check_point(GeoPoint { lat: bounds.bottom, lon: bounds.right })?;
                if bounds.top < bounds.bottom {
                    return Err(invalid("the top of an envelope is below its bottom"));
                }
                self.envelope(*bounds);
            }
            Geometry::Circle(_, meters) if *meters < 0.0 => return Err(invalid("the radius of a circle is negative")),
            Geometry::Circle(center, meters) => check_point(*center).map(|()| self.circle(*center, *meters))?,
        }
        Ok(())
    }

    fn point(&mut self, point: GeoPoint) {
        self.push(false, edges([point.normalised(); 2]));
    }

    fn line(&mut self, points: &[GeoPoint]) -> Result<()> {
        self.wrap(false, edges(path(points)?));
        Ok(())
    }

    pub fn envelope(&mut self, Bounds { top, left, bottom, right }: Bounds) {
        let sides = if left <= right { &[(left, right)][..] } else { &[(left, 180.0), (-180.0, right)] };
        for &(left, right) in sides {
            let corners = [(bottom, left), (bottom, right), (top, right), (top, left), (bottom, left)];
            self.ring(corners.map(|(lat, lon)| GeoPoint { lat, lon }));
        }
    }

    /// Takes a closed ring as it is.
    pub fn ring(&mut self, points: impl IntoIterator<Item = GeoPoint>) {
        self.wrap(true, edges(points));
    }

    fn polygon(&mut self, rings: &[Vec<GeoPoint>]) -> Result<()> {
        let mut rings = rings.iter().map(|ring| path(ring)).collect::<Result<Vec<_>>>()?;
        let Some(outer) = rings.first() else { return Ok(()) };
        // A wide ring that runs the wrong way round is the narrow one across the dateline.
        let (west, east) =
            outer.iter().fold((f64::MAX, f64::MIN), |(west, east), at| (west.min(at.lon), east.max(at.lon)));
        if east - west > 180.0 && east - west != 360.0 && area(&edges(outer.iter().copied())) < 0.0 {
            rings.iter_mut().flatten().filter(|point| point.lon < 0.0).for_each(|point| point.lon += 360.0);
        }
        let rings: Vec<_> = rings.into_iter().map(edges).collect();
        let whole = Part::new(true, rings.concat());
        check_simple(&whole)?;
        if rings.iter().any(|ring| area(ring) == 0.0) {
            return Err(invalid("a ring encloses nothing"));
        }
        let outer = Part::new(true, rings[0].clone());
        let mut holes = rings[1..].iter().map(|hole| hole.iter().map(|edge| outer.place_of(edge.0)));
        if holes.any(|mut places| places.find(|&place| place != Place::OnEdge) == Some(Place::Outside)) {
            return Err(invalid("Hole is not within polygon"));
        }
        self.wrap(true, whole.edges.items);
        Ok(())
    }

    /// Draws the east and west sides latitude by latitude, which also serves a circle around a pole.
    pub fn circle(&mut self, center: GeoPoint, meters: f64) {
        let (lat, radius) = (center.lat.to_radians(), (meters / EARTH_RADIUS).min(PI));
        let (south, north) = ((lat - radius).max(-PI - lat + radius), (lat + radius).min(PI - lat - radius));
        let side = (1..CIRCLE_STEPS).map(|step| {
            let at =
                south.midpoint(north) - (north - south) / 2.0 * (PI * f64::from(step) / f64::from(CIRCLE_STEPS)).cos();
            let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
            let spare = (haversine(radius) - haversine(at - lat)) / (lat.cos() * at.cos());
            (at.to_degrees(), 2.0 * spare.clamp(0.0, 1.0).sqrt().asin().to_degrees())
        });
        let end = |at: f64, pole: f64| match (pole.to_radians() - lat).abs() <= radius {
            true => [(at.to_degrees(), 180.0), (pole, 180.0)],
            false => [(at.to_degrees(), 0.0); 2],
        };
        let side: Vec<_> = end(south, -90.0).into_iter().rev().chain(side).chain(end(north, 90.0)).collect();
        let at = |sign: f64| move |&(lat, reach): &(f64, f64)| GeoPoint { lat, lon: center.lon + sign * reach };
        self.ring(side.iter().map(at(1.0)).chain(side.iter().rev().map(at(-1.0))).chain(side[..1].iter().map(at(1.0))));
    }

    /// Adds what lies in each turn of the earth.
    fn wrap(&mut self, is_area: bool, edges: Vec<Edge>) {
        let Rect { min, max } = Rect::around(edges.iter().map(|edge| edge.rect()));
        if min.x >= -DATELINE && max.x <= DATELINE {
            return self.push(is_area, edges);
        }
        let turn_of = |x: i64| (x + DATELINE).div_euclid(2 * DATELINE);
        for turn in turn_of(min.x)..=turn_of(min.x.max(max.x - 1)) {
            let shift = |vertex: Vertex| Vertex { x: vertex.x - turn * 2 * DATELINE, ..vertex };
            let mut piece: Vec<_> = edges.iter().map(|edge| Edge(shift(edge.0), shift(edge.1))).collect();
            for (limit, is_passed) in [(-DATELINE, shift(min).x < -DATELINE), (DATELINE, shift(max).x > DATELINE)] {
                if is_passed {
                    piece = cut(&piece, limit, is_area);
                }
            }
            self.push(is_area, piece);
        }
    }

    fn push(&mut self, is_area: bool, mut edges: Vec<Edge>) {
        let rounded = |vertex: Vertex| Vertex::from_coarse(vertex.coarse());
        edges.iter_mut().for_each(|edge| *edge = Edge(rounded(edge.0), rounded(edge.1)));
        self.parts.extend((!edges.is_empty()).then(|| Part::new(is_area, edges)));
    }
}

/// Keeps what lies on zero's side of the longitude `limit`. An area is closed along the cut.
fn cut(edges: &[Edge], limit: i64, is_area: bool) -> Vec<Edge> {
    let is_kept = |vertex: Vertex| vertex.x * limit.signum() < limit.abs();
    let (mut kept, mut crossings) = (Vec::new(), Vec::new());
    for &edge in edges.iter().filter(|edge| is_kept(edge.0) || is_kept(edge.1)) {
        let [from, to] = [edge.0, edge.1].map(|end| {
            if is_kept(end) {
                return end;
            }
            crossings.push(Vertex { x: limit, y: edge.y_at(limit) });
            crossings[crossings.len() - 1]
        });
        kept.push(Edge(from, to));
    }
    if is_area {
        crossings.sort_unstable_by_key(|crossing| crossing.y);
        kept.extend(crossings.as_chunks().0.iter().map(|&[from, to]| Edge(from, to)));
    }
    kept
}

/// Positive for a ring that runs anticlockwise.
fn area(ring: &[Edge]) -> f64 {
    ring.iter().map(|edge| edge.turn(ring[0].0) as f64).sum()
}

fn check_simple(polygon: &Part) -> Result<()> {
    let mut allowed = COMPARISONS.0 * polygon.edges.items.len() + COMPARISONS.1;
    for &edge in &polygon.edges.items {
        let is_crossed = polygon.edges.any_near(&edge.rect(), |&near| {
            allowed = allowed.saturating_sub(1);
            near.crosses(edge)
        });
        if is_crossed {
            let GeoPoint { lat, lon } = edge.0.point();
            return Err(invalid(format_args!("Self-intersection on the edge from [{lon:.6}, {lat:.6}]")));
        }
        if allowed == 0 {
            return Err(invalid("the polygon has too many long edges close together"));
        }
    }
    Ok(())
}
