//! The functions that fall with the distance from an origin.

use serde_json::Value;
use shoal_dsl::json;
use shoal_dsl::query::{Curve, Decay};
use shoal_geo::{Bounds, DistanceType, DistanceUnit, GeoPoint};
use shoal_mapping::FieldKind;
use shoal_model::{Error, Result};
use shoal_rows::FieldId;
use shoal_segment::Segment;

use super::Compiler;
use super::functions::Function;
use super::numbers::{Number, OfValue, duration_nanos, reader};
use crate::rule::Sieve;
use crate::window::MISS;

#[derive(Clone, Copy)]
struct Falloff {
    curve: Curve,
    scale: f64,
    decay: f64,
    /// The logarithm of `decay`.
    rate: f64,
}

impl Falloff {
    fn at(self, distance: f64) -> f64 {
        let scales = distance / self.scale;
        match self.curve {
            Curve::Gauss => (self.rate * scales * scales).exp(),
            Curve::Exp => (self.rate * scales).exp(),
            Curve::Linear => (1.0 - (1.0 - self.decay) * scales).max(0.0),
        }
    }

    /// The distance at which it has fallen to `value`.
    fn reach(self, value: f64) -> f64 {
        let value = value.min(1.0);
        self.scale
            * match self.curve {
                Curve::Gauss => (value.ln() / self.rate).sqrt(),
                Curve::Exp => value.ln() / self.rate,
                Curve::Linear => (1.0 - value) / (1.0 - self.decay),
            }
    }
}

/// A decay around a place.
pub struct Nearness {
    field: FieldId,
    center: GeoPoint,
    offset: f64,
    falloff: Falloff,
}

impl Nearness {
    /// Drops the documents whose points all lie outside a box, which takes no trigonometry.
    pub fn sieve<'s>(&'s self, segment: &'s Segment, weight: f64) -> Result<Option<Sieve<'s>>> {
        let Some(column) = segment.column(self.field)? else { return Ok(None) };
        Ok(Some(Box::new(move |factor, batch| {
            let near = Bounds::around(self.center, self.offset + self.falloff.reach(factor / weight));
            for (&doc, score) in batch.docs.iter().zip(&mut batch.scores) {
                let mut points = column.values(doc).map(GeoPoint::from_column);
                if points.len() > 0 && !points.any(|point| near.contains(point)) {
                    *score = MISS;
                }
            }
            batch.keep_above(MISS);
        })))
    }
}

impl<'a> Compiler<'a> {
    pub(super) fn decay(&self, given: &Decay) -> Result<Function<'a>> {
        let name = &given.field;
        let field =
            self.context.mapping.field(name).ok_or_else(|| Error::parsing(format!("unknown field [{name}]")))?;
        field.check_doc_values()?;
        let origin = || {
            given
                .origin
                .as_ref()
                .ok_or_else(|| Error::illegal_argument(format!("[origin] must be set for the field [{name}]")))
        };
        let mut center = None;
        let (length, distance): (fn(&Value) -> Result<f64>, OfValue) = match field.kind {
            FieldKind::GeoPoint => {
                let origin = *center.insert(GeoPoint::from_json(origin()?)?);
                (
                    |text| DistanceUnit::METERS.read(text),
                    Box::new(move |value| DistanceType::Arc.between(origin, GeoPoint::from_column(value))),
                )
            }
            FieldKind::Date { resolution, .. } => {
                let origin = given.origin.as_ref().map(|origin| self.date(field, origin, false)).transpose()?;
                let (origin, read) =
                    (origin.map_or(self.context.now_millis, |own| own / resolution.per_milli()) as f64, reader(field)?);
                (
                    |text| Ok((duration_nanos("scale", &json::string("scale", text)?)? / 1e6).trunc()),
                    Box::new(move |value| (read(value) - origin).abs()),
                )
            }
            _ => {
                let (read, origin) = (reader(field)?, json::double("origin", origin()?)?);
                (|number| json::double("scale", number), Box::new(move |value| (read(value) - origin).abs()))
            }
        };
        let (scale, offset) = (length(&given.scale)?, given.offset.as_ref().map_or(Ok(0.0), length)?);
        let (curve, decay) = (given.curve, given.decay);
        if !(scale > 0.0 && offset >= 0.0 && decay > 0.0 && decay < 1.0) {
            return Err(Error::illegal_argument(
                "function_score : scale must be > 0.0, offset >= 0.0, and decay in the range (0, 1).",
            ));
        }
        let falloff = Falloff { curve, scale, decay, rate: decay.ln() };
        let label = format!("Function for field {name}: {curve:?}(scale={scale}, offset={offset}, decay={decay})");
        let number = Number::Column(field.id, Box::new(move |value| (distance(value) - offset).max(0.0)), given.mode);
        let mut function = Function::new(label, number, Box::new(move |far| Ok(falloff.at(far.unwrap_or(0.0)))));
        function.nearness = center.map(|center| Nearness { field: field.id, center, offset, falloff });
        Ok(function)
    }
}
