//! `Processors`: the ingest processors that a script may call.

use shoal_model::units::parse_bytes;
use shoal_model::{Error, Result};

use super::maps::put_all;
use crate::fault::Flow;
use crate::{Value, meter};

pub(super) fn call(name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    meter::scan(4 * arguments.first().and_then(Value::as_str).map_or(0, str::len))?;
    let json = |value: &Value| {
        let text = value.text()?;
        meter::steps(text.len())?;
        Flow::Ok(embedded_json(&text)?)
    };
    Ok(Some(match (name, arguments) {
        ("bytes", [text]) => byte_size(text.string()?)?.into(),
        ("lowercase", [text]) => text.string()?.to_lowercase().into(),
        ("uppercase", [text]) => text.string()?.to_uppercase().into(),
        ("urlDecode", [text]) => url_decode(text.string()?)?.into(),
        ("json", [value]) => json(value)?,
        ("json", [Value::Map(map), key]) => {
            put_all(map, &json(&map.get(key)?.unwrap_or_default())?)?;
            Value::Null
        }
        _ => return Ok(None),
    }))
}

/// The number of bytes in `2kb` and the like.
pub fn byte_size(text: &str) -> Result<i64> {
    Ok(parse_bytes(text, "Ingest Field")?.map_or(-1, |bytes| bytes as i64))
}

/// JSON that a document holds as text. Blank text is null.
pub fn embedded_json(text: &str) -> Result<Value> {
    if text.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }
    Value::parse_json(text.as_bytes()).map_err(|cause| Error::illegal_argument(cause.reason()).caused_by(cause))
}

/// Decodes the text of a form, in which `+` is a space.
pub fn url_decode(text: &str) -> Result<String> {
    let (mut out, mut bytes) = (Vec::with_capacity(text.len()), text.bytes());
    while let Some(byte) = bytes.next() {
        let mut digit = || {
            let refuse = |what| Error::illegal_argument(format!("URLDecoder: {what} escape (%) pattern"));
            let digit = bytes.next().ok_or_else(|| refuse("Incomplete trailing"))?;
            char::from(digit).to_digit(16).map(|digit| digit as u8).ok_or_else(|| refuse("Illegal hex characters in"))
        };
        out.push(match byte {
            b'+' => b' ',
            b'%' => digit()? << 4 | digit()?,
            _ => byte,
        });
    }
    Ok(String::from_utf8_lossy(&out).into_owned())
}
