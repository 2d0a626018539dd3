//! One point, line or area of a shape, and how two of them relate.

use super::boxes::{Boxed, Boxes};
use super::plane::{Edge, Rect, Vertex};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Part {
    /// Then its inside is what lies within an odd number of turns of its edges.
    pub is_area: bool,
    pub edges: Boxes<Edge>,
}

impl Boxed for Part {
    fn rect(&self) -> Rect {
        self.edges.rect
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Outside,
    OnEdge,
    Inside,
}

impl Part {
    pub fn new(is_area: bool, edges: Vec<Edge>) -> Self {
        Self { is_area, edges: Boxes::new(edges) }
    }

    pub fn place_of(&self, vertex: Vertex) -> Place {
        if !self.rect().meets(&Rect::at(vertex)) {
            return Place::Outside;
        }
        let ray = Rect { min: vertex, max: Vertex { x: if self.is_area { i64::MAX } else { vertex.x }, ..vertex } };
        let mut is_inside = false;
        let is_on_edge = self.edges.any_near(&ray, |&edge| {
            is_inside ^= self.is_area && edge.is_east_of(vertex);
            edge.holds(vertex)
        });
        match (is_on_edge, is_inside) {
            (true, _) => Place::OnEdge,
            (_, true) => Place::Inside,
            _ => Place::Outside,
        }
    }

    /// A vertex of each unbroken run of edges.
    fn starts(&self) -> impl Iterator<Item = Vertex> {
        self.edges.items.chunk_by(|a, b| a.1 == b.0).map(|run| run[0].0)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        let holds_a_run = |a: &Self, b: &Self| a.is_area && b.starts().any(|start| a.place_of(start) != Place::Outside);
        let (few, many) = if self.edges.items.len() <= other.edges.items.len() { (self, other) } else { (other, self) };
        self.rect().meets(&other.rect())
            && (holds_a_run(self, other)
                || holds_a_run(other, self)
                || few.edges.items.iter().any(|&edge| many.edges.any_near(&edge.rect(), |&near| near.meets(edge))))
    }

    /// Whether no point of `other` lies outside this part.
    pub fn covers(&self, other: &Self) -> bool {
        let leaves = |&edge: &Edge| self.reaches(edge, Place::Outside);
        if !self.rect().covers(&other.rect()) || other.edges.items.iter().any(leaves) {
            return false;
        }
        // An outline that is covered may still surround a hole, or be the outline of one.
        let Some(inner) = other.inner_point() else { return true };
        self.is_area
            && self.place_of(inner) != Place::Outside
            && !self.edges.any_near(&other.rect(), |&edge| other.reaches(edge, Place::Inside))
    }

    /// Whether some point of an edge lies inside this part, or outside it.
    fn reaches(&self, edge: Edge, place: Place) -> bool {
        let mut stops = vec![edge.0, edge.1];
        let is_crossed = self.edges.any_near(&edge.rect(), |&near| {
            stops.extend([near.0, near.1].into_iter().filter(|&end| edge.holds(end)));
            self.is_area && near.crosses(edge)
        });
        if is_crossed || edge.0 == edge.1 {
            return is_crossed || self.place_of(edge.0) == place;
        }
        // Between two stops the edge is all in one place. The middle is exact, since vertices have spare bits.
        stops.sort_unstable_by_key(|stop| (stop.x, stop.y));
        stops.dedup();
        stops
            .array_windows()
            .any(|[a, b]| self.place_of(Vertex { x: a.x.midpoint(b.x), y: a.y.midpoint(b.y) }) == place)
    }

    /// A point strictly inside an area, unless rounding has flattened it.
    fn inner_point(&self) -> Option<Vertex> {
        if !self.is_area {
            return None;
        }
        // No vertex lies at this latitude, since they have no fine bits.
        let y = self.rect().min.y.midpoint(self.rect().max.y) | 1;
        let passing = self.edges.items.iter().filter(|edge| (edge.0.y > y) != (edge.1.y > y));
        let mut crossings: Vec<_> = passing.map(|edge| edge.transposed().y_at(y)).collect();
        crossings.sort_unstable();
        let [west, east] = crossings.as_chunks().0.iter().max_by_key(|[west, east]| east - west)?;
        (east - west > 2).then_some(Vertex { x: west.midpoint(*east), y })
    }
}
