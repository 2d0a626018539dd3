//! Exact predicates on a plane of whole numbers.

use std::cmp::Ordering;

use super::boxes::Boxed;
use crate::GeoPoint;
use crate::point::{LAT_STEP, LON_STEP};

/// The bits kept below a stored coordinate's, for the points that cutting and halving an edge make.
pub(super) const FINE_BITS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Vertex {
    pub x: i64,
    pub y: i64,
}

impl Vertex {
    pub fn of(point: GeoPoint) -> Self {
        let fine = |steps: f64| (steps * f64::from(1 << FINE_BITS)).floor() as i64;
        Self { x: fine(point.lon / LON_STEP), y: fine(point.lat / LAT_STEP) }
    }

    /// As it is stored.
    pub fn coarse(self) -> [i32; 2] {
        [self.x, self.y].map(|fine| (fine >> FINE_BITS).clamp(i32::MIN.into(), i32::MAX.into()) as i32)
    }

    pub fn from_coarse([x, y]: [i32; 2]) -> Self {
        Self { x: i64::from(x) << FINE_BITS, y: i64::from(y) << FINE_BITS }
    }

    pub fn point(self) -> GeoPoint {
        let [x, y] = self.coarse().map(f64::from);
        GeoPoint { lat: y * LAT_STEP, lon: x * LON_STEP }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rect {
    pub min: Vertex,
    pub max: Vertex,
}

impl Rect {
    pub const EMPTY: Self = Self { min: Vertex { x: i64::MAX, y: i64::MAX }, max: Vertex { x: i64::MIN, y: i64::MIN } };

    pub fn at(vertex: Vertex) -> Self {
        Self { min: vertex, max: vertex }
    }

    pub fn around(rects: impl IntoIterator<Item = Self>) -> Self {
        rects.into_iter().fold(Self::EMPTY, |a, b| Self {
            min: Vertex { x: a.min.x.min(b.min.x), y: a.min.y.min(b.min.y) },
            max: Vertex { x: a.max.x.max(b.max.x), y: a.max.y.max(b.max.y) },
        })
    }

    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        self.min.x <= other.max.x && other.min.x <= self.max.x && self.min.y <= other.max.y && other.min.y <= self.max.y
    }

    pub fn covers(&self, other: &Self) -> bool {
        Self::around([*self, *other]) == *self
    }
}

/// Its ends may be one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Edge(pub Vertex, pub Vertex);

impl Boxed for Edge {
    #[inline]
    fn rect(&self) -> Rect {
        Rect::around([Rect::at(self.0), Rect::at(self.1)])
    }
}

impl Edge {
    /// Twice the area of the triangle with a vertex, which is positive to the left.
    #[inline]
    pub fn turn(self, vertex: Vertex) -> i128 {
        let Self(a, b) = self;
        i128::from(b.x - a.x) * i128::from(vertex.y - a.y) - i128::from(b.y - a.y) * i128::from(vertex.x - a.x)
    }

    #[inline]
    pub fn holds(self, vertex: Vertex) -> bool {
        self.turn(vertex) == 0 && self.rect().meets(&Rect::at(vertex))
    }

    /// Whether each passes from one side of the other to its other side.
    pub fn crosses(self, other: Self) -> bool {
        let parts = |edge: Self, ends: Self| edge.turn(ends.0).signum() * edge.turn(ends.1).signum() < 0;
        parts(self, other) && parts(other, self)
    }

    pub fn meets(self, other: Self) -> bool {
        self.crosses(other) || self.holds(other.0) || self.holds(other.1) || other.holds(self.0) || other.holds(self.1)
    }

    /// Whether the ray going east from a vertex passes through it. Of an edge's ends, only the lower counts.
    #[inline]
    pub fn is_east_of(self, vertex: Vertex) -> bool {
        match (self.0.y > vertex.y).cmp(&(self.1.y > vertex.y)) {
            Ordering::Equal => false,
            Ordering::Less => self.turn(vertex) > 0,
            Ordering::Greater => self.turn(vertex) < 0,
        }
    }

    /// Its latitude at a longitude between those of its ends, which differ.
    pub fn y_at(self, x: i64) -> i64 {
        let Self(a, b) = self;
        a.y + (i128::from(b.y - a.y) * i128::from(x - a.x) / i128::from(b.x - a.x)) as i64
    }

    pub fn transposed(self) -> Self {
        Self(Vertex { x: self.0.y, y: self.0.x }, Vertex { x: self.1.y, y: self.1.x })
    }
}
