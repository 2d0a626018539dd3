//! Ranges as terms: the first value that one holds, then the last, each big-endian.

use std::ops::Bound;

use serde_json::{Map, Value};
use shoal_dates::Zone;
use shoal_geo::Relation;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::sortable;

use super::{Number, Scalar, ip, java};
use crate::definition::invalid;
use crate::{DateContext, Field, FieldKind, NumberCodec};

#[derive(Clone)]
pub struct RangeType {
    /// A number, a date or an address.
    pub element: Box<FieldKind>,
}

/// Tests the terms of a range field against the range of a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RangeFilter {
    ends: Option<(u128, u128)>,
    relation: Relation,
}

impl RangeFilter {
    #[inline]
    pub fn matches(&self, term: &[u8]) -> bool {
        let (first, last) = RangeType::ends(term);
        self.ends.is_some_and(|(low, high)| match self.relation {
            Relation::Intersects => first <= high && low <= last,
            Relation::Disjoint => high < first || last < low,
            Relation::Within => low <= first && last <= high,
            Relation::Contains => first <= low && high <= last,
        })
    }
}

impl RangeType {
    /// The first and last value in a term: column values of the element, or addresses.
    #[inline]
    pub fn ends(term: &[u8]) -> (u128, u128) {
        match (term.as_chunks::<8>().0, term.as_chunks::<16>().0) {
            (&[first, last], _) => (u64::from_be_bytes(first).into(), u64::from_be_bytes(last).into()),
            (_, &[first, last]) => (u128::from_be_bytes(first), u128::from_be_bytes(last)),
            _ => (1, 0),
        }
    }

    /// What a range that is open at both ends holds.
    fn widest(&self) -> (u128, u128) {
        let FieldKind::Number(number) = *self.element else {
            return (0, if matches!(*self.element, FieldKind::Ip) { u128::MAX } else { u64::MAX.into() });
        };
        let ends = match number.codec() {
            NumberCodec::F32 => [f32::NEG_INFINITY, f32::INFINITY].map(Number::Single),
            NumberCodec::F64 => [f64::NEG_INFINITY, f64::INFINITY].map(Number::Double),
            _ => [*number.range().start(), *number.range().end()].map(Number::Whole),
        };
        ends.map(|end| number.encode(end).into()).into()
    }

    /// The term of a document's value: an object of bounds, or a block of addresses.
    pub(crate) fn term(&self, field: &Field, value: &Value, coerce: bool) -> Result<Vec<u8>> {
        let is_address = matches!(*self.element, FieldKind::Ip);
        let (first, last) = match value {
            Value::Object(bounds) => self.read(field, bounds, coerce)?,
            Value::String(block) if is_address && block.contains('/') => {
                return ip::block(value).map(|(a, b)| [a, b].concat());
            }
            Value::String(text) if is_address => {
                return Err(Error::illegal_argument(format!("Expected [ip/prefix] but was [{text}]")));
            }
            _ => {
                return Err(invalid(format!(
                    "error parsing field [{}], expected an object but got {value}",
                    field.name
                )));
            }
        };
        let unused = if is_address { 0 } else { 8 };
        Ok([&first.to_be_bytes()[unused..], &last.to_be_bytes()[unused..]].concat())
    }

    fn read(&self, field: &Field, bounds: &Map<String, Value>, coerce: bool) -> Result<(u128, u128)> {
        let (least, greatest) = self.widest();
        let (mut first, mut last) = (Some(least), Some(greatest));
        for (key, value) in bounds {
            let (end, step) = match key.as_str() {
                "gte" => (&mut first, 0),
                "gt" => (&mut first, 1),
                "lte" => (&mut last, 0),
                "lt" => (&mut last, -1),
                _ => {
                    return Err(invalid(format!(
                        "error parsing field [{}], with unknown parameter [{key}]",
                        field.name
                    )));
                }
            };
            if !value.is_null() {
                *end = self.end(value, coerce)?.checked_add_signed(step);
            }
        }
        let empty = || Error::illegal_argument("the range holds no value: its min value is greater than its max value");
        first.zip(last).filter(|(first, last)| first <= last).ok_or_else(empty)
    }

    fn end(&self, value: &Value, coerce: bool) -> Result<u128> {
        let text = java::text(value);
        Ok(match &*self.element {
            FieldKind::Number(number) => {
                let scalar = if value.is_number() { Scalar::Number(&text) } else { Scalar::Text(&text) };
                number.encode(number.read(scalar, coerce)?).into()
            }
            FieldKind::Date { .. } if text.starts_with("now") => {
                return Err(Error::new(ErrorKind::Parse, "now is not used at indexing time"));
            }
            FieldKind::Date { format, .. } => {
                sortable::from_i64(format.parse_math(&text, 0, false, &Zone::UTC)?).into()
            }
            _ => u128::from_be_bytes(ip::parse(&text)?),
        })
    }
}

impl Field {
    /// For a `range` query on a range field. A `term` query is one whose bounds are both its value.
    pub fn range_filter(
        &self,
        lower: Bound<&Value>,
        upper: Bound<&Value>,
        relation: Relation,
        dates: &DateContext<'_>,
    ) -> Result<RangeFilter> {
        let FieldKind::Range(range) = &self.kind else {
            return Err(Error::illegal_argument(format!("Field [{}] is not of a range type", self.name)));
        };
        let ends = match &*range.element {
            FieldKind::Ip => ip::range(lower, upper)?.map(|(a, b)| (u128::from_be_bytes(a), u128::from_be_bytes(b))),
            element => {
                let element = Self::plain(self.id, self.name.clone(), self.type_name, element.clone());
                element.column_range(lower, upper, dates)?.map(|(a, b)| (a.into(), b.into()))
            }
        };
        let (least, greatest) = range.widest();
        let ends = ends.map(|(low, high)| (low.max(least), high.min(greatest))).filter(|(low, high)| low <= high);
        Ok(RangeFilter { ends, relation })
    }
}
