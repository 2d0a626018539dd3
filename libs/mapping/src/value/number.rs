//! The numeric types.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use half::f16;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::sortable;

use super::{Decimal, Scalar, java};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberType {
    Byte,
    Short,
    Integer,
    Long,
    UnsignedLong,
    HalfFloat,
    Float,
    Double,
    /// With its scaling factor.
    ScaledFloat(f64),
}

/// How the values of a column stand for numbers. Each encoding keeps their order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberCodec {
    I64,
    U64,
    F32,
    F64,
    /// An `I64` that is the number times this factor.
    Scaled(f64),
}

impl NumberCodec {
    #[inline]
    pub fn to_f64(self, value: u64) -> f64 {
        match self {
            Self::I64 => sortable::to_i64(value) as f64,
            Self::U64 => value as f64,
            Self::F32 => f64::from(sortable::to_f32(value)),
            Self::F64 => sortable::to_f64(value),
            // Dividing by the factor would differ from OpenSearch in the last digit.
            Self::Scaled(factor) => sortable::to_i64(value) as f64 * factor.recip(),
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::I64 | Self::U64)
    }
}

/// A value that is in range for its type. It displays as JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Whole(i128),
    Single(f32),
    Double(f64),
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(value) => write!(f, "{value}"),
            Self::Single(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
        }
    }
}

impl NumberType {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Byte => "byte",
            Self::Short => "short",
            Self::Integer => "integer",
            Self::Long => "long",
            Self::UnsignedLong => "unsigned_long",
            Self::HalfFloat => "half_float",
            Self::Float => "float",
            Self::Double => "double",
            Self::ScaledFloat(_) => "scaled_float",
        }
    }

    pub fn codec(self) -> NumberCodec {
        match self {
            Self::Byte | Self::Short | Self::Integer | Self::Long => NumberCodec::I64,
            Self::UnsignedLong => NumberCodec::U64,
            Self::HalfFloat | Self::Float => NumberCodec::F32,
            Self::Double => NumberCodec::F64,
            Self::ScaledFloat(factor) => NumberCodec::Scaled(factor),
        }
    }

    /// The integers that an integer type holds.
    #[inline]
    pub(crate) fn range(self) -> RangeInclusive<i128> {
        match self {
            Self::Byte => i8::MIN.into()..=i8::MAX.into(),
            Self::Short => i16::MIN.into()..=i16::MAX.into(),
            Self::Integer => i32::MIN.into()..=i32::MAX.into(),
            Self::UnsignedLong => 0..=u64::MAX.into(),
            _ => i64::MIN.into()..=i64::MAX.into(),
        }
    }

    #[inline]
    pub(crate) fn encode(self, number: Number) -> u64 {
        match (self, number) {
            (Self::UnsignedLong, Number::Whole(value)) => value as u64,
            (_, Number::Whole(value)) => sortable::from_i64(value as i64),
            (Self::HalfFloat, Number::Single(value)) => sortable::from_f32(f16::from_f32(value).to_f32()),
            (_, Number::Single(value)) => sortable::from_f32(value),
            (Self::ScaledFloat(factor), Number::Double(value)) => sortable::from_i64(java::round(value * factor)),
            (_, Number::Double(value)) => sortable::from_f64(value),
        }
    }

    /// Reads a value of a document. With `coerce`, strings are numbers too, and integers drop their fractions.
    #[inline]
    pub(crate) fn read(self, value: Scalar<'_>, coerce: bool) -> Result<Number> {
        let (text, quoted) = match value {
            Scalar::Number(text) => (text, false),
            Scalar::Text(text) if coerce => (text, true),
            _ => return Err(self.not_numeric(value)),
        };
        if !self.codec().is_integer() {
            // JSON has `-0`, but Java reads it as an integer, which has no sign.
            return self.read_float(if text == "-0" && !quoted { "0" } else { text });
        }
        match text.parse::<i64>().map(i128::from) {
            Ok(whole) if self.range().contains(&whole) => Ok(Number::Whole(whole)),
            _ => self.read_unusual_integer(text, quoted, coerce),
        }
    }

    pub(crate) fn read_float(self, text: &str) -> Result<Number> {
        fn parse<T: FromStr>(text: &str) -> Result<T> {
            match text.as_bytes().last() {
                Some(b'0'..=b'9') => text.parse().or_else(|_| java::parse_float(text)),
                _ => java::parse_float(text),
            }
        }
        if self.codec() == NumberCodec::F32 {
            let value: f32 = parse(text)?;
            let finite = if self == Self::HalfFloat { f16::from_f32(value).is_finite() } else { value.is_finite() };
            if finite { Ok(Number::Single(value)) } else { Err(self.not_finite(&java::float_text(value))) }
        } else {
            let value: f64 = parse(text)?;
            if value.is_finite() { Ok(Number::Double(value)) } else { Err(self.not_finite(&java::float_text(value))) }
        }
    }

    fn read_unusual_integer(self, text: &str, quoted: bool, coerce: bool) -> Result<Number> {
        let decimal = match Decimal::parse(text) {
            Some(decimal) => decimal,
            None if quoted && matches!(self, Self::Long | Self::UnsignedLong) => {
                return Err(Error::illegal_argument(java::not_a_number(text).reason()));
            }
            None => Decimal::from_f64(java::parse_float(text)?),
        };
        let whole = decimal.truncated();
        if !self.range().contains(&whole) {
            return Err(match self {
                _ if !quoted => self.token_out_of_range(text, whole),
                Self::Byte if i32::try_from(whole).is_err() => Self::Integer.out_of_range(text),
                _ => self.out_of_range(text),
            });
        }
        if !coerce && !decimal.is_whole() {
            let reason = format!("{text} cannot be converted to {} without data loss", self.java_class());
            return Err(Error::illegal_argument(reason));
        }
        Ok(Number::Whole(whole))
    }

    fn java_class(self) -> &'static str {
        match self {
            Self::Byte | Self::Integer => "Integer",
            Self::Short => "Short",
            Self::Long => "Long",
            Self::UnsignedLong => "BigInteger",
            Self::HalfFloat | Self::Float => "Float",
            Self::Double | Self::ScaledFloat(_) => "Double",
        }
    }

    #[cold]
    fn not_numeric(self, value: Scalar<'_>) -> Error {
        match value {
            Scalar::Text(_) => Error::illegal_argument(format!("{} value passed as String", self.java_class())),
            _ => Self::token_not_numeric(value.token_name()),
        }
    }

    pub(crate) fn token_not_numeric(token: &str) -> Error {
        let reason = format!("Current token ({token}) not numeric, can not use numeric value accessors");
        Error::new(ErrorKind::JsonParse, reason)
    }

    #[cold]
    fn not_finite(self, value: &str) -> Error {
        let rule = if matches!(self, Self::ScaledFloat(_)) { "only supports" } else { "supports only" };
        Error::illegal_argument(format!("[{}] {rule} finite values, but got [{value}]", self.name()))
    }

    pub(crate) fn out_of_range(self, text: &str) -> Error {
        let article = if matches!(self, Self::Integer | Self::UnsignedLong) { "an" } else { "a" };
        let name = self.name().replace('_', " ");
        Error::illegal_argument(format!("Value [{text}] is out of range for {article} {name}"))
    }

    /// OpenSearch's JSON parser refuses what does not fit a Java primitive before the field sees it.
    fn token_out_of_range(self, text: &str, whole: i128) -> Error {
        let primitive = match self {
            Self::Long => "long (-9223372036854775808 - 9223372036854775807)",
            Self::Byte | Self::Short | Self::Integer if i32::try_from(whole).is_err() => {
                "int (-2147483648 - 2147483647)"
            }
            Self::Short => "Java short",
            _ => return self.out_of_range(text),
        };
        Error::new(ErrorKind::InputCoercion, format!("Numeric value ({text}) out of range of {primitive}"))
    }
}
