//! The values of each type: how they are spelled, and how they lie in a segment.

mod completion;
mod decimal;
mod feature;
pub mod ip;
pub mod java;
mod number;
mod range;
mod source;

pub use completion::{Completion, CompletionContext, CompletionEntry, ContextKind};
pub(crate) use decimal::Decimal;
pub use feature::Feature;
pub(crate) use number::Number;
pub use number::{NumberCodec, NumberType};
pub use range::{RangeFilter, RangeType};
use shoal_analysis::Analyzer;
use shoal_geo::GeoPoint;
use shoal_model::Result;
pub(crate) use source::values_at;

/// One value of a document.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scalar<'a> {
    Null,
    Bool(bool),
    /// As written, so that no digit is lost before the field's type is known.
    Number(&'a str),
    Text(&'a str),
    Point(GeoPoint),
    /// The JSON of an object, which is known to be valid.
    Object(&'a [u8]),
}

impl Scalar<'_> {
    /// What OpenSearch's errors call the value's token.
    pub fn token_name(self) -> &'static str {
        match self {
            Self::Null => "VALUE_NULL",
            Self::Bool(true) => "VALUE_TRUE",
            Self::Bool(false) => "VALUE_FALSE",
            Self::Number(text) if is_integer(text) => "VALUE_NUMBER_INT",
            Self::Number(_) => "VALUE_NUMBER_FLOAT",
            Self::Text(_) => "VALUE_STRING",
            Self::Point(_) | Self::Object(_) => "START_OBJECT",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum OwnedScalar {
    Number(String),
    Text(String),
    Point(GeoPoint),
}

impl OwnedScalar {
    pub fn borrow(&self) -> Scalar<'_> {
        match self {
            Self::Number(text) => Scalar::Number(text),
            Self::Text(text) => Scalar::Text(text),
            Self::Point(point) => Scalar::Point(*point),
        }
    }
}

/// Whether a JSON number is written without a fraction or an exponent.
pub(crate) fn is_integer(number: &str) -> bool {
    !number.contains(['.', 'e', 'E'])
}

/// The value of a `token_count` field.
pub(crate) fn count_tokens(analyzer: &Analyzer, counts_holes: bool, text: &str) -> Result<u32> {
    let (mut occupied, mut last) = (0, None);
    let positions = analyzer
        .analyze(text, &mut |token| occupied += u32::from(last.replace(token.position) != Some(token.position)))?;
    Ok(if counts_holes { positions } else { occupied })
}
