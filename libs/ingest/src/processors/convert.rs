//! `convert`, which reads numbers as Java does.

use std::net::IpAddr;

use shoal_model::java::try_parse_float;
use shoal_model::{Error, Result};
use shoal_script::Value;

use super::{Input, Processor, each};
use crate::config::{Compiler, Config};

pub(super) fn convert(config: &Config, _: &Compiler) -> Result<Processor> {
    let input = Input::read(config)?;
    let (target, written) = (input.target(config)?, config.string("type")?);
    let kind = written.to_ascii_lowercase();
    let read: fn(&str) -> Option<Value> = match kind.as_str() {
        "integer" => integer,
        "long" => long,
        "float" => float,
        "double" => double,
        "boolean" => boolean,
        "string" => |text| Some(text.into()),
        "ip" => |text| text.parse::<IpAddr>().ok().map(|_| text.into()),
        "auto" => |text| [boolean, integer, long, float].into_iter().find_map(|read| read(text)).or(Some(text.into())),
        _ => return Err(config.refuse("type", format_args!("type [{written}] not supported, cannot convert field."))),
    };
    Ok(Box::new(move |document| {
        let Some(value) = document.find_non_null(&input.field) else {
            if input.ignores_missing {
                return Ok(());
            }
            document.get(&input.field)?;
            let reason = format!("Field [{}] is null, cannot be converted to type [{kind}]", input.field);
            return Err(Error::illegal_argument(reason));
        };
        let convert = |value: &Value| {
            if kind == "auto" && value.as_str().is_none() {
                return Ok(value.clone());
            }
            let text = value.to_text()?;
            read(&text).filter(|_| !value.is_null()).ok_or_else(|| {
                Error::illegal_argument(match kind.as_str() {
                    "boolean" => format!("[{text}] is not a boolean value, cannot convert to boolean"),
                    "ip" => format!("[{text}] is not a valid ipv4/ipv6 address"),
                    _ => format!("unable to convert [{text}] to {kind}"),
                })
            })
        };
        document.set(&target, each(document, &value, convert)?)
    }))
}

fn whole(text: &str) -> Option<i64> {
    match text.split_once("0x") {
        Some((sign @ ("" | "-"), digits)) if !digits.starts_with(['+', '-']) => {
            i64::from_str_radix(&format!("{sign}{digits}"), 16).ok()
        }
        _ => text.parse().ok(),
    }
}

pub(super) fn integer(text: &str) -> Option<Value> {
    i32::try_from(whole(text)?).ok().map(Value::Int)
}

pub(super) fn long(text: &str) -> Option<Value> {
    whole(text).map(Value::Long)
}

pub(super) fn float(text: &str) -> Option<Value> {
    try_parse_float(text).map(Value::Float)
}

pub(super) fn double(text: &str) -> Option<Value> {
    try_parse_float(text).map(Value::Double)
}

fn boolean(text: &str) -> Option<Value> {
    ["false", "true"].into_iter().position(|name| text.eq_ignore_ascii_case(name)).map(|place| (place == 1).into())
}
