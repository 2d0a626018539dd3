//! `geo_bounds` and `geo_centroid`.

use shoal_geo::{GeoPoint, Shape};
use shoal_model::Result;
use shoal_reduce::aggs::{Centroid, Extent, Partial};
use shoal_segment::LiveSegment;

use super::sketches::{Feed, Sketch};
use crate::memory::Memory;
use crate::values::{Dictionary, Reader};

/// Two opposite corners of a value's box. For a point they are the same.
type Corners = [GeoPoint; 2];

impl Sketch for Extent {
    type Item = Corners;

    #[inline]
    fn insert(&mut self, corners: Corners) {
        corners.into_iter().for_each(|corner| self.add(corner.lat, corner.lon));
    }

    fn into_partial(self) -> Partial {
        Partial::Extent(self)
    }
}

impl Sketch for Centroid {
    type Item = Corners;

    #[inline]
    fn insert(&mut self, [point, _]: Corners) {
        self.add(point.lat, point.lon);
    }

    fn into_partial(self) -> Partial {
        Partial::Centroid(self)
    }
}

pub struct Points;

impl Feed<'_> for Points {
    type Item = Corners;

    fn convert(&mut self, values: &[u64], corners: &mut Vec<Corners>, _: &mut Memory) -> Result<()> {
        corners.clear();
        corners.extend(values.iter().map(|&value| [GeoPoint::from_column(value); 2]));
        Ok(())
    }
}

#[derive(Default)]
pub struct Boxes<'a>(Dictionary<'a>);

impl<'a> Feed<'a> for Boxes<'a> {
    type Item = Corners;

    fn enter(&mut self, reader: &Reader<'a>, segment: &'a LiveSegment, _: &mut Memory) -> Result<()> {
        reader.dictionary(segment).map(|dictionary| self.0 = dictionary)
    }

    fn convert(&mut self, ordinals: &[u64], corners: &mut Vec<Corners>, _: &mut Memory) -> Result<()> {
        corners.clear();
        corners.extend(ordinals.iter().map(|&ordinal| {
            let bounds = Shape::bounds_of(self.0.term(ordinal as usize));
            [GeoPoint { lat: bounds.top, lon: bounds.left }, GeoPoint { lat: bounds.bottom, lon: bounds.right }]
        }));
        Ok(())
    }
}
