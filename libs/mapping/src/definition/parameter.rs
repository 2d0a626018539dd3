//! Reading one parameter of a field into its canonical form.

use serde_json::{Value, json};
use shoal_dates::{DateFormat, Locale};
use shoal_geo::ShapeOptions;
use shoal_model::{Error, ErrorKind, Result};

use super::read::refuse_unknown;
use super::{Defaults, Family, FieldType};
use crate::join::Relations;
use crate::value::{Decimal, Number, ip, java};
use crate::{CompletionContext, GeoPoint, NumberType};

pub(super) struct Parameter {
    pub name: &'static str,
    pub reading: Reading,
    /// As errors show it. With `null`, whatever is given is kept and shown.
    pub default: &'static str,
    pub update: Update,
    pub is_always_shown: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Flag,
    Integer {
        least: i32,
    },
    OneOf(&'static [&'static str]),
    Analyzer,
    Normalizer,
    Similarity,
    DateFormat,
    ScalingFactor,
    NullValue,
    Meta,
    Names,
    Text,
    Locale,
    Orientation,
    Prefixes,
    FrequencyFilter,
    Contexts,
    Relations,
    /// Kept apart from the parameters. It is listed among them for its place in the output.
    MultiFields,
    /// OpenSearch has it and Shoal does not.
    OnlyDefault,
}

/// What a later mapping may do to the value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Update {
    Never,
    /// Leaving it out restores the default.
    Replace,
    ReplaceIfGiven,
    TurnOff,
}

pub(crate) fn invalid(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::MapperParsing, reason)
}

impl Parameter {
    /// Gives `None` for the default. `field` is the name that errors show.
    pub fn read(
        &self,
        value: &Value,
        field: &str,
        field_type: &FieldType,
        defaults: &Defaults,
    ) -> Result<Option<Value>> {
        let name = self.name;
        if value.is_null() {
            return match self.reading {
                Reading::NullValue | Reading::Similarity | Reading::Prefixes => Ok(None),
                _ => Err(invalid(format!(
                    "[{name}] on mapper [{field}] of type [{}] must not have a [null] value",
                    field_type.name
                ))),
            };
        }
        let text = java::text(value);
        let text = &*text;
        let canonical = match self.reading {
            Reading::Flag => java::parse_boolean(text)?.into(),
            Reading::Integer { least } => integer(name, text, least)?.into(),
            Reading::OneOf(words) if !words.contains(&text) => {
                let words = words.join(", ");
                return Err(invalid(format!(
                    "Unknown value [{text}] for field [{name}] - accepted values are [{words}]"
                )));
            }
            Reading::Analyzer if defaults.analyzers.get(text).is_none() => {
                return Err(Error::illegal_argument(format!("analyzer [{text}] has not been configured in mappings")));
            }
            Reading::Analyzer
                if name == "analyzer" && defaults.analyzers.get(text).is_some_and(|found| found.is_search_only()) =>
            {
                return Err(invalid(format!(
                    "analyzer [{text}] contains filters that are not allowed to run in index time mode."
                )));
            }
            Reading::Similarity if !defaults.similarities.contains_key(text) => {
                return Err(invalid(format!("Unknown Similarity type [{text}] for field [{field}]")));
            }
            Reading::Text if !value.is_string() => {
                return Err(Error::new(ErrorKind::Parse, format!("Field [{field}] is expected to be a string value")));
            }
            Reading::Text => return Ok(Some(value.clone())),
            Reading::Locale if Locale::find(text)?.is_none() => return Ok(None),
            Reading::Normalizer if text != self.default && defaults.analyzers.normalizer(text).is_none() => {
                return Err(invalid(format!("normalizer [{text}] not found for field [{field}]")));
            }
            Reading::OneOf(_) | Reading::Analyzer | Reading::Normalizer | Reading::Similarity | Reading::Locale => {
                text.into()
            }
            Reading::Orientation => if ShapeOptions::parse_orientation(text)? { "LEFT" } else { "RIGHT" }.into(),
            Reading::Prefixes => prefixes(value, field)?,
            Reading::FrequencyFilter => frequency_filter(value, field)?,
            Reading::Contexts => CompletionContext::read_all(value)?.iter().map(CompletionContext::to_json).collect(),
            Reading::Relations => Relations::read(value, field)?.to_json(),
            Reading::DateFormat => date_format(name, text, field)?.into(),
            Reading::ScalingFactor => scaling_factor(text)?.into(),
            Reading::NullValue => return null_value(value, field_type.family).map(Some),
            Reading::Meta => meta(value, field)?,
            Reading::Names => texts(value).into(),
            Reading::MultiFields => return Ok(None),
            Reading::OnlyDefault if self.default.strip_suffix(".0") == Some(text) || self.default == text => {
                return Ok(None);
            }
            Reading::OnlyDefault => {
                return Err(Error::unsupported(format_args!("the mapping parameter [{name}] on field [{field}]")));
            }
        };
        Ok((java::text(&canonical) != self.default).then_some(canonical))
    }
}

/// One value or an array of them.
pub(crate) fn texts(value: &Value) -> Vec<String> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().map(|value| java::text(value).into()).collect()
}

fn integer(name: &str, text: &str, least: i32) -> Result<i32> {
    let decimal = Decimal::parse(text).ok_or_else(|| java::not_a_number(text))?;
    match i32::try_from(decimal.floor) {
        Ok(value) if decimal.is_whole() && value >= least => Ok(value),
        Ok(_) if decimal.is_whole() => Err(Error::illegal_argument(format!("[{name}] must be positive, got [{text}]"))),
        _ => Err(Error::illegal_argument(format!("{text} is not an integer value"))),
    }
}

/// Each member of an object of options, as text, or else its default.
fn options<const N: usize>(value: &Value, field: &str, known: [(&str, &str); N]) -> Result<[String; N]> {
    let members = value
        .as_object()
        .ok_or_else(|| invalid(format!("[{}] on field [{field}] must be an object", java::text(value))))?;
    let unknown: Vec<_> = members.iter().filter(|(key, _)| known.iter().all(|(name, _)| name != key)).collect();
    refuse_unknown(&format!("Mapping definition for [{field}]"), &unknown)?;
    Ok(known.map(|(name, default)| members.get(name).map_or(default.into(), java::text).into()))
}

fn prefixes(value: &Value, field: &str) -> Result<Value> {
    let [min, max] = options(value, field, [("min_chars", "2"), ("max_chars", "5")])?;
    Err(Error::illegal_argument(match (integer("min_chars", &min, i32::MIN)?, integer("max_chars", &max, i32::MIN)?) {
        (min, max) if min > max => format!("min_chars [{min}] must be less than max_chars [{max}]"),
        (min @ ..1, _) => format!("min_chars [{min}] must be greater than zero"),
        (_, max @ 20..) => format!("max_chars [{max}] must be less than 20"),
        (min, max) => return Ok(json!({"min_chars": min, "max_chars": max})),
    }))
}

fn frequency_filter(value: &Value, field: &str) -> Result<Value> {
    let [min, max, size] = options(value, field, [("min", "0"), ("max", "2147483647"), ("min_segment_size", "0")])?;
    let limit = |text: &str| {
        java::try_parse_float::<f64>(text).filter(|limit| limit.is_finite()).ok_or_else(|| java::not_a_number(text))
    };
    Ok(json!({"min": limit(&min)?, "max": limit(&max)?, "min_segment_size": integer("min_segment_size", &size, 0)?}))
}

fn date_format<'a>(name: &str, spec: &'a str, field: &str) -> Result<&'a str> {
    DateFormat::parse(spec).map(|_| spec).map_err(|cause| {
        Error::illegal_argument(format!("Error parsing [{name}] on field [{field}]: {}", cause.reason()))
            .caused_by(cause)
    })
}

fn scaling_factor(text: &str) -> Result<f64> {
    let factor: f64 = java::parse_float(text)?;
    if factor.is_finite() && factor > 0.0 {
        return Ok(factor);
    }
    Err(Error::illegal_argument(format!(
        "[scaling_factor] must be a positive number, got [{}]",
        java::float_text(factor)
    )))
}

fn null_value(value: &Value, family: Family) -> Result<Value> {
    let text = java::text(value);
    match family {
        Family::Ip => ip::parse(&text).map(|_| text.into()),
        Family::Boolean => java::parse_boolean(&text).map(Value::from),
        Family::Number(number) => null_number(&text, number),
        Family::TokenCount => null_number(&text, NumberType::Integer),
        Family::ScaledFloat => null_number(&text, NumberType::Double),
        Family::GeoPoint => {
            let point = GeoPoint::from_json(value)?;
            match point.illegal_coordinate() {
                None => Ok(json!({"lat": point.lat, "lon": point.lon})),
                Some((name, value)) => {
                    Err(Error::illegal_argument(format!("illegal {name} value [{}]", java::float_text(value))))
                }
            }
        }
        _ => Ok(text.into()),
    }
}

fn null_number(text: &str, number: NumberType) -> Result<Value> {
    let checked = if number.codec().is_integer() {
        let decimal = Decimal::parse(text).ok_or_else(|| java::not_a_number(text))?;
        if !number.range().contains(&decimal.floor) {
            return Err(number.out_of_range(text));
        }
        if !decimal.is_whole() {
            return Err(Error::illegal_argument(format!("Value [{text}] has a decimal part")));
        }
        Number::Whole(decimal.floor)
    } else {
        number.read_float(text)?
    };
    // Through text, a float keeps the digits that it prints with.
    checked.to_string().parse().map_err(|_| java::not_a_number(text))
}

fn meta(value: &Value, field: &str) -> Result<Value> {
    let described = |value| format!("{}[{}] for field [{field}]", java::class_name(value), java::text(value));
    let Value::Object(entries) = value else {
        return Err(invalid(format!("[meta] must be an object, got {}", described(value))));
    };
    if entries.len() > 5 {
        return Err(invalid(format!(
            "[meta] can't have more than 5 entries, but got {} on field [{field}]",
            entries.len()
        )));
    }
    for (key, value) in entries {
        return Err(invalid(match value {
            _ if java::is_longer_than(key, 20) => {
                format!("[meta] keys can't be longer than 20 chars, but got [{key}] for field [{field}]")
            }
            Value::String(text) if java::is_longer_than(text, 50) => {
                format!("[meta] values can't be longer than 50 chars, but got [{text}] for field [{field}]")
            }
            Value::String(_) => continue,
            Value::Null => format!("[meta] values can't be null (field [{field}])"),
            _ => format!("[meta] values can only be strings, but got {}", described(value)),
        }));
    }
    let mut sorted = entries.clone();
    sorted.sort_keys();
    Ok(sorted.into())
}
