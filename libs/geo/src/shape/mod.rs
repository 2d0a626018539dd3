//! Shapes: reading, storing and relating them.
//!
//! Coordinates are whole numbers here, as they are in a segment, so every predicate is exact.

mod boxes;
mod build;
mod geometry;
mod part;
mod plane;
mod wkt;

use serde_json::Value;
use shoal_model::{Error, Result};

use crate::{Bounds, DistanceType, GeoPoint, Grid};
use boxes::{Boxed, Boxes};
use build::{Builder, check_point};
pub use geometry::{Geometry, ShapeOptions};
use part::{Part, Place};
use plane::{Edge, Rect, Vertex};

/// Points, lines and areas, none of which crosses the dateline. It includes their outlines.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    parts: Boxes<Part>,
    /// If that is all it is: a point is then measured against it, and not against its outline.
    circle: Option<(GeoPoint, f64)>,
}

/// What starts a run of vertices in a stored shape.
mod run {
    pub const NEW_LINE: u32 = 0;
    pub const NEW_AREA: u32 = 1;
    pub const SAME_PART: u32 = 2;
    pub const BITS: u32 = 2;
}

impl Shape {
    /// Reads GeoJSON, or a string of well-known text.
    pub fn from_json(json: &Value) -> Result<Self> {
        Self::new(&Geometry::from_json(json, ShapeOptions::default())?)
    }

    pub fn new(geometry: &Geometry) -> Result<Self> {
        let mut builder = Builder::default();
        builder.geometry(geometry)?;
        let circle = if let Geometry::Circle(center, meters) = *geometry { Some((center, meters)) } else { None };
        Ok(Self { circle, ..Self::of_parts(builder.parts) })
    }

    /// What a ring encloses, whichever way it runs and even if it crosses itself. It need not be closed.
    pub fn polygon(points: &[GeoPoint]) -> Result<Self> {
        points.iter().copied().try_for_each(check_point)?;
        Ok(Self::built(|builder| builder.ring(points.iter().chain(points.first()).copied())))
    }

    pub fn circle(center: GeoPoint, meters: f64) -> Self {
        let (center, meters) = (center.normalised(), meters.max(0.0));
        Self { circle: Some((center, meters)), ..Self::built(|builder| builder.circle(center, meters)) }
    }

    fn built(build: impl FnOnce(&mut Builder)) -> Self {
        let mut builder = Builder::default();
        build(&mut builder);
        Self::of_parts(builder.parts)
    }

    fn of_parts(mut parts: Vec<Part>) -> Self {
        let finest = Grid::Geohash(Grid::MAX_GEOHASH);
        parts.sort_by_cached_key(|part| finest.cell(part.rect().min.point()));
        Self { parts: Boxes::new(parts), circle: None }
    }

    pub fn union(shapes: impl IntoIterator<Item = Self>) -> Self {
        Self::of_parts(shapes.into_iter().flat_map(|shape| shape.parts.items).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.parts.items.is_empty()
    }

    /// It spans all longitudes if the shape crosses the dateline.
    pub fn bounds(&self) -> Bounds {
        self.circle.map_or_else(|| bounds(self.parts.rect), |(center, meters)| Bounds::around(center, meters))
    }

    /// As a segment keeps it: the corners of its box, then runs of vertices, each after its length and kind.
    pub fn encode(&self) -> Vec<u8> {
        let words = |vertex: Vertex| vertex.coarse().map(i32::cast_unsigned);
        let mut out = [words(self.parts.rect.min), words(self.parts.rect.max)].concat();
        for part in &self.parts.items {
            let mut kind = if part.is_area { run::NEW_AREA } else { run::NEW_LINE };
            for edges in part.edges.items.chunk_by(|a, b| a.1 == b.0) {
                out.push((edges.len() as u32) << run::BITS | std::mem::replace(&mut kind, run::SAME_PART));
                out.extend(words(edges[0].0).into_iter().chain(edges.iter().flat_map(|edge| words(edge.1))));
            }
        }
        out.into_iter().flat_map(u32::to_be_bytes).collect()
    }

    pub fn decode(term: &[u8]) -> Result<Self> {
        let malformed = || Error::corrupt("a stored shape is malformed");
        let mut words = term.as_chunks().0.get(4..).ok_or_else(malformed)?;
        let mut parts: Vec<(bool, Vec<Edge>)> = Vec::new();
        while let Some(head) = words.split_off_first().copied().map(u32::from_be_bytes) {
            let (count, kind) = ((head >> run::BITS) as usize, head % (1 << run::BITS));
            let vertices = words.split_off(..2 * (count + 1)).ok_or_else(malformed)?.as_chunks().0;
            if kind != run::SAME_PART {
                parts.push((kind == run::NEW_AREA, Vec::new()));
            }
            let edges = vertices.array_windows().map(|[from, to]| Edge(vertex(from), vertex(to)));
            parts.last_mut().ok_or_else(malformed)?.1.extend(edges);
        }
        Ok(Self::of_parts(parts.into_iter().map(|(is_area, edges)| Part::new(is_area, edges)).collect()))
    }

    /// The box of an encoded shape, without decoding it.
    pub fn bounds_of(term: &[u8]) -> Bounds {
        bounds(rect_of(term))
    }

    pub fn intersects(&self, other: &Self) -> bool {
        let (few, many) = if self.parts.items.len() <= other.parts.items.len() { (self, other) } else { (other, self) };
        few.parts.items.iter().any(|part| many.parts.any_near(&part.rect(), |near| near.intersects(part)))
    }

    /// Whether each part of `other` lies within some part of this shape.
    pub fn covers(&self, other: &Self) -> bool {
        let is_covered = |inner: &Part| self.parts.any_near(&inner.rect(), |part| part.covers(inner));
        !other.is_empty() && other.parts.items.iter().all(is_covered)
    }

    fn holds(&self, point: GeoPoint) -> bool {
        if let Some((center, meters)) = self.circle {
            return DistanceType::Arc.between(center, point) <= meters;
        }
        // A stored point is a whole number of steps, which dividing could take just below.
        let half_step = 1 << (plane::FINE_BITS - 1);
        let Vertex { x, y } = Vertex::of(point);
        let vertex = Vertex::from_coarse(Vertex { x: x + half_step, y: y + half_step }.coarse());
        self.parts.any_near(&Rect::at(vertex), |part| part.place_of(vertex) != Place::Outside)
    }
}

fn vertex(words: &[[u8; 4]; 2]) -> Vertex {
    Vertex::from_coarse(words.map(i32::from_be_bytes))
}

#[inline]
fn rect_of(term: &[u8]) -> Rect {
    match term.as_chunks().0.as_chunks().0 {
        [min, max, ..] => Rect { min: vertex(min), max: vertex(max) },
        _ => Rect::EMPTY,
    }
}

fn bounds(rect: Rect) -> Bounds {
    let (min, max) = (rect.min.point(), rect.max.point());
    Bounds { top: max.lat, left: min.lon, bottom: min.lat, right: max.lon }
}

impl From<Bounds> for Shape {
    fn from(Bounds { top, left, bottom, right }: Bounds) -> Self {
        let [top, bottom] = [top, bottom].map(|lat| lat.clamp(-90.0, 90.0));
        let [left, right] = [left, right].map(|lon| lon.clamp(-180.0, 180.0));
        Self::built(|builder| builder.envelope(Bounds { top, left, bottom, right }))
    }
}

/// How a document's shape, or range, lies against a query's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Relation {
    #[default]
    Intersects,
    Disjoint,
    Within,
    Contains,
}

impl Relation {
    pub fn parse(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "intersects" => Ok(Self::Intersects),
            "disjoint" => Ok(Self::Disjoint),
            "within" => Ok(Self::Within),
            "contains" => Ok(Self::Contains),
            _ => Err(Error::parsing(format!("Unknown shape operation [{name} ]"))),
        }
    }
}

/// Tests stored shapes and points against the shape of a query.
#[derive(Clone, Debug)]
pub struct ShapeFilter {
    shape: Shape,
    relation: Relation,
}

impl ShapeFilter {
    pub fn new(shape: Shape, relation: Relation) -> Result<Self> {
        let is_line = |part: &Part| !part.is_area && part.rect().min != part.rect().max;
        if relation == Relation::Within && shape.parts.items.iter().any(is_line) {
            return Err(Error::illegal_argument("WITHIN queries are not supported with line geometries"));
        }
        Ok(Self { shape, relation })
    }

    pub fn bounds(&self) -> Bounds {
        self.shape.bounds()
    }

    /// Takes what [`Shape::encode`] gave.
    #[inline]
    pub fn matches(&self, term: &[u8]) -> bool {
        let (query, rect) = (&self.shape, rect_of(term));
        let stored = |test: &dyn Fn(&Shape) -> bool| Shape::decode(term).is_ok_and(|shape| test(&shape));
        let intersects = || query.parts.rect.meets(&rect) && stored(&|shape| query.intersects(shape));
        match self.relation {
            Relation::Intersects => intersects(),
            Relation::Disjoint => !query.is_empty() && !intersects(),
            Relation::Within => query.parts.rect.covers(&rect) && stored(&|shape| query.covers(shape)),
            Relation::Contains => rect.covers(&query.parts.rect) && stored(&|shape| shape.covers(query)),
        }
    }

    /// Takes what [`GeoPoint::from_column`] gave.
    pub fn matches_point(&self, point: GeoPoint) -> bool {
        let rect = self.shape.parts.rect;
        match self.relation {
            Relation::Intersects | Relation::Within => self.shape.holds(point),
            Relation::Disjoint => !self.shape.holds(point),
            Relation::Contains => rect.min == rect.max && self.shape.holds(point),
        }
    }
}
