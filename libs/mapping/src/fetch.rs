//! The `fields` of a hit: values from the source, as the field reads and shows them.

use serde_json::Value;
use shoal_dates::{DateFormat, Zone};
use shoal_geo::{Geometry, ShapeOptions};
use shoal_model::{Error, Result};

use crate::field::Conversion;
use crate::value::{Number, Scalar, count_tokens, ip, java, values_at};
use crate::{Field, FieldKind, GeoPoint, Mapping, NumberType, Resolution};

pub struct Fetcher<'m> {
    field: &'m Field,
    /// Where its values are in a source.
    paths: Vec<&'m str>,
    dates: Option<DateFormat>,
    is_wkt: bool,
}

impl Mapping {
    pub fn fetcher<'m>(&'m self, field: &'m Field, format: Option<&str>) -> Result<Fetcher<'m>> {
        let element = if let FieldKind::Range(range) = &field.kind { &range.element } else { &field.kind };
        let dates = match (element, format) {
            (FieldKind::Date { format, .. }, Some(spec)) => Some(format.sibling(spec)?),
            (_, None) | (FieldKind::GeoPoint | FieldKind::GeoShape, Some("geojson" | "wkt")) => None,
            (FieldKind::GeoPoint | FieldKind::GeoShape, Some(other)) => {
                return Err(Error::illegal_argument(format!("Unrecognized geometry format [{other}].")));
            }
            (_, Some(_)) => {
                let reason = format!("Field [{}] of type [{}] doesn't support formats.", field.name, field.type_name());
                return Err(Error::illegal_argument(reason));
            }
        };
        Ok(Fetcher { field, paths: self.source_paths(field), dates, is_wkt: format == Some("wkt") })
    }

    /// The fields of a source that a field takes its values from.
    pub fn source_paths<'m>(&'m self, field: &'m Field) -> Vec<&'m str> {
        let owner = std::iter::successors(Some(field), |field| self.layout.parent_field(field)).last().unwrap_or(field);
        let copiers = self
            .layout
            .mapped
            .iter()
            .filter(|other| other.id != owner.id && other.intake.copy_to.contains(&owner.name));
        [owner].into_iter().chain(copiers).map(|field| field.name.as_str()).collect()
    }
}

impl Fetcher<'_> {
    /// Values that the field did not take are left out.
    pub fn fetch(&self, source: &Value) -> Vec<Value> {
        let mut found = Vec::new();
        self.paths.iter().flat_map(|path| values_at(source, path)).for_each(|json| self.collect(json, &mut found));
        found
    }

    fn collect(&self, json: &Value, found: &mut Vec<Value>) {
        let field = self.field;
        match (json, &field.intake.null_value) {
            (Value::Array(items), _) if !(matches!(field.kind, FieldKind::GeoPoint) && json[0].is_number()) => {
                items.iter().for_each(|item| self.collect(item, found));
            }
            (Value::Null, None) => {}
            (Value::Null, Some(null_value)) => found.extend(self.scalar(&field.kind, null_value.borrow())),
            _ => found.extend(self.value(json)),
        }
    }

    fn value(&self, json: &Value) -> Option<Value> {
        match (&self.field.intake.conversion, &self.field.kind, json) {
            (Some(Conversion::TokenCount { analyzer, counts_holes }), ..) => {
                count_tokens(analyzer, *counts_holes, &java::text(json)).ok().map(Value::from)
            }
            (Some(Conversion::Shape(options)), ..) => {
                Geometry::from_json(json, ShapeOptions { clockwise: false, ..*options })
                    .ok()
                    .map(|shape| self.geometry(&shape))
            }
            (Some(Conversion::FlatObject(_)), ..) => Some(java::text(json).into()),
            (_, FieldKind::GeoPoint, _) => {
                self.scalar(&self.field.kind, Scalar::Point(GeoPoint::from_json(json).ok()?))
            }
            (_, FieldKind::Range(range), Value::Object(bounds)) => {
                let bound = |(key, value): (&String, &Value)| Some((key.clone(), self.plain(&range.element, value)?));
                bounds.iter().filter(|(_, value)| !value.is_null()).map(bound).collect()
            }
            (_, FieldKind::RankFeature { .. }, _) => self.plain(&FieldKind::Number(NumberType::Float), json),
            (None, kind @ (FieldKind::Text { .. } | FieldKind::Keyword { .. } | FieldKind::Ip), _) => {
                self.plain(kind, json)
            }
            (_, kind, _) if self.field.codec().is_some() => self.plain(kind, json),
            _ => Some(json.clone()),
        }
    }

    fn plain(&self, kind: &FieldKind, json: &Value) -> Option<Value> {
        match json {
            Value::Object(_) | Value::Array(_) => None,
            _ => self.scalar(kind, Scalar::Text(&java::text(json))),
        }
    }

    fn scalar(&self, kind: &FieldKind, value: Scalar<'_>) -> Option<Value> {
        let text = match value {
            Scalar::Point(point) => return Some(self.geometry(&Geometry::Point(point))),
            Scalar::Text(text) | Scalar::Number(text) => text,
            _ => return None,
        };
        Some(match kind {
            FieldKind::Keyword { ignore_above, .. } if java::is_longer_than(text, *ignore_above) => return None,
            FieldKind::Keyword { normalizer: Some(normalizer), .. } => normalizer.normalize(text).ok()?.into(),
            FieldKind::Number(number) => {
                let read = number.read(Scalar::Text(text), true).ok()?;
                let shown = match (number, read) {
                    (NumberType::ScaledFloat(factor), Number::Double(value)) => {
                        Number::Double(java::round(value * factor) as f64 / factor)
                    }
                    _ => read,
                };
                shown.to_string().parse().ok()?
            }
            FieldKind::Boolean => (!text.is_empty() && java::parse_boolean(text).ok()?).into(),
            FieldKind::Date { format, resolution } => {
                let printer = self.dates.as_ref().unwrap_or(format);
                match resolution {
                    Resolution::Millis => {
                        let millis = format.parse_millis(text).or_else(|error| match self.field.kind {
                            FieldKind::Range(_) => format.parse_math(text, 0, false, &Zone::UTC),
                            _ => Err(error),
                        });
                        printer.format(millis.ok()?, &Zone::UTC).into()
                    }
                    Resolution::Nanos => printer.format_nanos(format.parse_nanos(text).ok()?, &Zone::UTC).into(),
                }
            }
            FieldKind::Ip => ip::to_text(&ip::parse(text).ok()?).into(),
            _ => text.into(),
        })
    }

    fn geometry(&self, geometry: &Geometry) -> Value {
        if self.is_wkt { geometry.to_wkt().into() } else { geometry.to_geojson() }
    }
}
