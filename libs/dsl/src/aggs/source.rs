//! Where an aggregation takes its values from.

use serde_json::Value;
use shoal_dates::Zone;
use shoal_model::{Error, Result, Script};

use super::param::{Body, Param};

/// A field, a script, or a script that changes each value of a field.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub field: Option<String>,
    pub script: Option<Box<Script>>,
    /// The value of documents that have none: a string, a number or a boolean.
    pub missing: Option<Value>,
    /// A date format for a date field, and a decimal pattern for a number.
    pub format: Option<String>,
    /// In which dates are read and shown.
    pub zone: Zone,
    /// The type of a script's values, or of a field that is not mapped.
    pub value_type: Option<ValueType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    String,
    Long,
    Double,
    Date,
    Ip,
    Boolean,
    Point,
}

impl Source {
    /// Returns whether the parameter is one of a source's.
    pub(super) fn set(&mut self, param: Param, aggregation: &str) -> Result<bool> {
        match param.key {
            "field" => self.field = Some(param.text()?.to_owned()),
            "script" => self.script = Some(param.script()?.into()),
            "missing" => self.missing = Some(missing(param, aggregation)?),
            "format" => self.format = Some(param.text()?.to_owned()),
            "value_type" | "valueType" => self.value_type = Some(value_type(param)?),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Reads the source, and hands each other parameter to `other`.
pub(super) fn with(body: &Body, mut other: impl FnMut(Param) -> Result<()>) -> Result<Source> {
    let mut source = Source::default();
    for param in body.params() {
        if !source.set(param, body.name)? {
            other(param)?;
        }
    }
    if source.field.is_none() && source.script.is_none() {
        return Err(Error::illegal_argument("Required one of fields [field, script], but none were specified. "));
    }
    Ok(source)
}

/// As [`with`], for an aggregation that takes no script.
pub(super) fn of_field(body: &Body, other: impl FnMut(Param) -> Result<()>) -> Result<Source> {
    refuse_script(body)?;
    with(body, other)
}

pub(super) fn refuse_script(body: &Body) -> Result<()> {
    body.params().find(|param| param.key == "script").map_or(Ok(()), |script| Err(script.unknown()))
}

/// Reads a body that has nothing but a source.
pub(super) fn alone(body: &Body) -> Result<Source> {
    with(body, |param| Err(param.unknown()))
}

fn missing(param: Param, aggregation: &str) -> Result<Value> {
    match param.value {
        Value::Null => Err(param.illegal(format!("[missing] must not be null: [{aggregation}]"))),
        Value::Array(_) | Value::Object(_) => Err(param.wrong_type()),
        scalar => Ok(scalar.clone()),
    }
}

fn value_type(param: Param) -> Result<ValueType> {
    match param.text()? {
        "string" => Ok(ValueType::String),
        "byte" | "short" | "integer" | "long" | "unsigned_long" | "number" | "numeric" => Ok(ValueType::Long),
        "float" | "double" => Ok(ValueType::Double),
        "geo_point" | "geopoint" => Ok(ValueType::Point),
        "date" => Ok(ValueType::Date),
        "ip" => Ok(ValueType::Ip),
        "boolean" => Ok(ValueType::Boolean),
        other => Err(param.illegal(format!("Unknown value type [{other}]"))),
    }
}
