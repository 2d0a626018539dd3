//! Sorting by numbers, dates and booleans.

use serde_json::Value;
use shoal_dates::{DateFormat, Zone};
use shoal_dsl::{SortMode, json};
use shoal_mapping::{NumberCodec, java};
use shoal_model::Result;
use shoal_reduce::SortValue;
use shoal_rows::sortable;

/// The type of a hit's sort value. Its *rank* is an unsigned number in the same order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    /// A long, but for the extremes that stand for a missing value.
    Integer,
    Long,
    Unsigned,
    Float,
    Double,
}

impl Shown {
    pub fn value(self, rank: u64) -> SortValue {
        match self {
            Self::Integer | Self::Long => SortValue::Long(sortable::to_i64(rank)),
            Self::Unsigned => SortValue::Unsigned(rank),
            Self::Float => SortValue::Float(sortable::to_f32(rank)),
            Self::Double => SortValue::Double(sortable::to_f64(rank)),
        }
    }

    pub fn extreme(self, greatest: bool) -> u64 {
        match self {
            Self::Integer => sortable::from_i64(if greatest { i32::MAX } else { i32::MIN }.into()),
            _ => self.rank(if greatest { f64::INFINITY } else { f64::NEG_INFINITY }),
        }
    }

    /// An integer type drops the fraction.
    fn rank(self, number: f64) -> u64 {
        match self {
            Self::Integer | Self::Long => sortable::from_i64(number as i64),
            Self::Unsigned => number as u64,
            Self::Float => sortable::from_f32(number as f32),
            Self::Double => sortable::from_f64(number),
        }
    }

    pub fn read(self, value: &Value) -> Result<u64> {
        let text = java::text(value);
        let exact = match self {
            Self::Integer | Self::Long => text.parse().ok().map(sortable::from_i64),
            Self::Unsigned => text.parse().ok(),
            Self::Float | Self::Double => None,
        };
        exact.map_or_else(|| json::parse_double(&text).map(|number| self.rank(number)), Ok)
    }
}

pub struct NumberSort {
    pub codec: NumberCodec,
    pub shown: Shown,
    pub mode: SortMode,
    /// The rank of a document without a value.
    pub missing: u64,
    pub format: Option<DateFormat>,
    /// For a date, how many of the column's unit make a millisecond, and how many of the unit that is shown.
    pub per_milli: (i64, i64),
    /// Added to what the column holds.
    pub base: u64,
}

impl NumberSort {
    pub fn new(codec: NumberCodec, shown: Shown, mode: SortMode, missing: u64) -> Self {
        Self { codec, shown, mode, missing, format: None, per_milli: (1, 1), base: 0 }
    }

    /// Whether the column holds the ranks themselves.
    #[inline]
    pub fn is_direct(&self) -> bool {
        use {NumberCodec::*, Shown::*};
        matches!((self.codec, self.shown), (I64, Integer | Long) | (U64, Unsigned) | (F32, Float) | (F64, Double))
            && self.per_milli.0 == self.per_milli.1
    }

    /// Keeps the order of column values.
    #[inline]
    pub fn rank(&self, value: u64) -> u64 {
        match (self.codec, self.shown) {
            _ if self.is_direct() => value,
            (NumberCodec::U64, Shown::Long) => {
                sortable::from_i64(value.saturating_add(self.base).try_into().unwrap_or(i64::MAX))
            }
            (NumberCodec::I64, Shown::Long) => {
                let (own, shown) = self.per_milli;
                sortable::from_i64(sortable::to_i64(value).saturating_mul(shown).div_euclid(own))
            }
            _ => self.shown.rank(self.codec.to_f64(value)),
        }
    }

    /// The rank of a document with these ascending values.
    #[inline]
    pub fn pick(&self, mut values: impl DoubleEndedIterator<Item = u64> + ExactSizeIterator) -> u64 {
        let count = values.len();
        match self.mode {
            SortMode::Max => values.next_back().map_or(self.missing, |value| self.rank(value)),
            SortMode::Sum if count > 1 => self.sum_over(values, 1),
            SortMode::Median if count.is_multiple_of(2) && count > 0 && self.shown == Shown::Long => {
                let middle = values.skip(count / 2 - 1).take(2).map(|value| sortable::to_i64(self.rank(value)) as f64);
                sortable::from_i64(java::round(middle.sum::<f64>() / 2.0))
            }
            SortMode::Avg if count > 1 => self.sum_over(values, count),
            SortMode::Median if count > 1 => {
                let middle = 2 - count % 2;
                self.sum_over(values.skip((count - 1) / 2).take(middle), middle)
            }
            _ => values.next().map_or(self.missing, |value| self.rank(value)),
        }
    }

    /// Integers round half up. The mean of signed ones goes by way of a double, as in OpenSearch.
    fn sum_over(&self, values: impl Iterator<Item = u64>, divisor: usize) -> u64 {
        let rounded = |sum: i128| (2 * sum + divisor as i128).div_euclid(2 * divisor as i128);
        match self.shown {
            Shown::Float | Shown::Double => {
                self.shown.rank(values.map(|value| self.codec.to_f64(value)).sum::<f64>() / divisor as f64)
            }
            Shown::Unsigned => rounded(values.map(i128::from).sum()).try_into().unwrap_or(u64::MAX),
            Shown::Integer | Shown::Long => {
                let sum: i128 = values.map(|value| i128::from(sortable::to_i64(self.rank(value)))).sum();
                sortable::from_i64(match divisor {
                    1 => sum.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
                    _ => java::round(sum as f64 / divisor as f64),
                })
            }
        }
    }

    pub fn read_after(&self, value: &Value, now_millis: i64) -> Result<SortValue> {
        let rank = match (&self.format, value) {
            (Some(format), Value::String(date)) => {
                let read = if self.per_milli.0 > 1 { DateFormat::parse_math_nanos } else { DateFormat::parse_math };
                self.rank(sortable::from_i64(read(format, date, now_millis, false, &Zone::UTC)?))
            }
            _ => self.shown.read(value)?,
        };
        Ok(self.shown.value(rank))
    }
}
