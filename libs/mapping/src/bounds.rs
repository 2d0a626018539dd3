//! The values of queries as the values of columns.
//!
//! Errors are the causes alone: a search wraps them in its own `failed to create query`.

use std::ops::{Bound, RangeInclusive};

use serde_json::Value;
use shoal_dates::{DateFormat, Zone};
use shoal_model::{Error, Result};
use shoal_rows::{FieldId, sortable};

use crate::value::{Decimal, Number, java};
use crate::{Field, FieldKind, NumberType, Resolution};

/// How a query's dates are read. Other types ignore it.
#[derive(Clone, Copy)]
pub struct DateContext<'a> {
    pub now_millis: i64,
    /// In place of the field's own.
    pub format: Option<&'a DateFormat>,
    pub zone: &'a Zone,
}

/// The column values nearest to a bound. They may lie just outside `u64`.
#[derive(Clone, Copy)]
struct Nearest {
    at_or_below: i128,
    at_or_above: i128,
}

impl From<u64> for Nearest {
    fn from(value: u64) -> Self {
        Self { at_or_below: value.into(), at_or_above: value.into() }
    }
}

impl Field {
    /// The first and last column values that a `term` query's value matches, on a field that has a [`Self::codec`].
    /// They differ only for a date that leaves parts out. `None` matches nothing, as with 1.5 on an integer field.
    pub fn column_term(&self, value: &Value, now_millis: i64) -> Result<Option<(u64, u64)>> {
        match self.kind {
            FieldKind::Number(half @ NumberType::HalfFloat) => {
                let rounded = half.encode(half.read_float(&java::text(value))?);
                Ok(Some((rounded, rounded)))
            }
            FieldKind::Number(number) if number.codec().is_integer() && !decimal(value)?.is_whole() => Ok(None),
            _ => {
                let dates = DateContext { now_millis, format: None, zone: &Zone::UTC };
                self.column_range(Bound::Included(value), Bound::Included(value), &dates)
            }
        }
    }

    /// The first and last column values within a `range` query's bounds, or `None` if there are none.
    pub fn column_range(
        &self,
        lower: Bound<&Value>,
        upper: Bound<&Value>,
        dates: &DateContext<'_>,
    ) -> Result<Option<(u64, u64)>> {
        let first = match lower {
            Bound::Unbounded => 0,
            Bound::Included(value) => self.nearest(value, dates, false)?.at_or_above,
            Bound::Excluded(value) => self.nearest(value, dates, true)?.at_or_below + 1,
        };
        let last = match upper {
            Bound::Unbounded => u64::MAX.into(),
            Bound::Included(value) => self.nearest(value, dates, true)?.at_or_below,
            Bound::Excluded(value) => self.nearest(value, dates, false)?.at_or_above - 1,
        };
        let ends = u64::try_from(first.max(0)).ok().zip(u64::try_from(last).ok());
        Ok(ends.filter(|(first, last)| first <= last))
    }

    fn nearest(&self, value: &Value, dates: &DateContext<'_>, round_up: bool) -> Result<Nearest> {
        match &self.kind {
            // Sequence numbers lie in their column as they are, but a query may name negative ones.
            FieldKind::Number(_) if self.id == FieldId::SEQ_NO => nearest_integers(value, NumberType::Long, 0),
            FieldKind::Number(number) => nearest_numbers(value, *number),
            FieldKind::Boolean => Ok(sortable::from_i64(boolean(value)?.into()).into()),
            FieldKind::Date { format, resolution } => {
                let parse = match resolution {
                    Resolution::Millis => DateFormat::parse_math,
                    Resolution::Nanos => DateFormat::parse_math_nanos,
                };
                let localised = dates
                    .format
                    .filter(|_| format.has_locale())
                    .map(|asked| format.sibling(asked.spec()))
                    .transpose()?;
                let format = localised.as_ref().or(dates.format).unwrap_or(format);
                let instant = parse(format, &java::text(value), dates.now_millis, round_up, dates.zone)?;
                Ok(sortable::from_i64(instant).into())
            }
            _ => {
                let reason =
                    format!("Field [{}] of type [{}] does not support range queries", self.name, self.type_name());
                Err(Error::illegal_argument(reason))
            }
        }
    }
}

fn nearest_numbers(value: &Value, number: NumberType) -> Result<Nearest> {
    const SIGNED_ZERO: i128 = 1 << 63;
    match number {
        NumberType::Byte | NumberType::Short | NumberType::Integer => {
            nearest_integers(value, NumberType::Integer, SIGNED_ZERO)
        }
        NumberType::Long => nearest_integers(value, number, SIGNED_ZERO),
        NumberType::UnsignedLong => nearest_integers(value, number, 0),
        // A bound on halves is not rounded to a half: they are compared with it as floats.
        NumberType::HalfFloat | NumberType::Float | NumberType::Double => {
            Ok(NumberType::Double.encode(number.read_float(&java::text(value))?).into())
        }
        NumberType::ScaledFloat(factor) => {
            let scaled = decimal_product(java::parse_float(&java::text(value))?, factor);
            Ok(NumberType::Long.encode(Number::Whole(java::round(scaled).into())).into())
        }
    }
}

/// `zero` is the column value of 0.
fn nearest_integers(value: &Value, number: NumberType, zero: i128) -> Result<Nearest> {
    let Decimal { floor, ceiling } = decimal(value)?;
    let range: RangeInclusive<i128> = number.range();
    if !range.contains(&floor) || !range.contains(&ceiling) {
        return Err(number.out_of_range(&java::text(value)));
    }
    Ok(Nearest { at_or_below: zero + floor, at_or_above: zero + ceiling })
}

fn decimal(value: &Value) -> Result<Decimal> {
    if let Some(whole) = value.as_i64().map(i128::from) {
        return Ok(Decimal { floor: whole, ceiling: whole });
    }
    let text = java::text(value);
    match Decimal::parse(&text) {
        Some(decimal) => Ok(decimal),
        None => match java::parse_float::<f64>(&text)? {
            float if float.is_nan() => Err(java::not_a_number(&text)),
            float => Ok(Decimal::from_f64(float)),
        },
    }
}

/// Multiplies two floats as the decimals that they print as, so that 1.005 times 100 is 100.5.
fn decimal_product(a: f64, b: f64) -> f64 {
    let digits_and_exponent = |value: f64| -> Option<(i128, i32)> {
        let scientific = format!("{value:e}");
        let (mantissa, exponent) = scientific.split_once('e')?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Some((format!("{whole}{fraction}").parse().ok()?, exponent.parse::<i32>().ok()? - fraction.len() as i32))
    };
    let factors = digits_and_exponent(a).zip(digits_and_exponent(b));
    factors.and_then(|((a, m), (b, n))| format!("{}e{}", a * b, m + n).parse().ok()).unwrap_or(a * b)
}

fn boolean(value: &Value) -> Result<bool> {
    let text = java::text(value);
    text.parse()
        .map_err(|_| Error::illegal_argument(format!("Can't parse boolean value [{text}], expected [true] or [false]")))
}
