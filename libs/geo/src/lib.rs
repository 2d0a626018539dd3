//! Points, shapes, distances and grids on the earth.
//!
//! As in Lucene, a coordinate is kept to 32 bits, and the edges of a shape are straight in longitude and latitude.

mod bounds;
mod circle;
mod distance;
mod grid;
mod point;
mod shape;
#[cfg(test)]
mod tests;

pub use bounds::{Bounds, ColumnBox};
pub use circle::Circle;
pub use distance::{DistanceType, DistanceUnit};
pub use grid::Grid;
pub use point::GeoPoint;
pub use shape::{Geometry, Relation, Shape, ShapeFilter, ShapeOptions};
use shoal_model::units::not_a_number;
use shoal_model::{Error, ErrorKind, Result};

fn fault(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::Parse, reason)
}

fn parse_number(text: &str) -> Result<f64> {
    text.trim().parse().map_err(|_| not_a_number(text))
}

/// A number, or a string that holds one.
fn read_number(value: &serde_json::Value) -> Result<f64> {
    match value.as_f64() {
        Some(number) => Ok(number),
        None => value.as_str().map_or_else(|| Err(fault(format!("[{value}] is not a number"))), parse_number),
    }
}
