//! The processors of a search's hits. A field is a top-level key of a hit's `_source` or `fields`.

use foldhash::HashSet;
use serde_json::Value as Json;
use shoal_dsl::json::Object;
use shoal_model::{Error, ErrorKind, Result};
use shoal_script::Value;

use super::{Build, Exchange, Processor, original_size_key};
use crate::config::{Compiler, Config};
use crate::regex;

pub(super) const ALL: &[(&str, Build)] = &[
    ("collapse", collapse),
    ("rename_field", rename_field),
    ("sort", sort),
    ("split", split),
    ("truncate_hits", truncate_hits),
];

const FIELDS: &str = "fields";
const SOURCE: &str = "_source";

fn part<'h>(hit: &'h mut Json, name: &str) -> Option<&'h mut Object> {
    hit.get_mut(name)?.as_object_mut()
}

fn id(hit: &Json) -> &str {
    hit["_id"].as_str().unwrap_or_default()
}

fn illegal_state(reason: String) -> Error {
    Error::new(ErrorKind::IllegalState, reason)
}

fn truncate_hits(config: &Config, _: &Compiler) -> Result<Processor> {
    let (size, key) = (config.integer("target_size")?.map(u64::try_from).transpose(), original_size_key(config)?);
    let size = size.map_err(|_| config.refuse("target_size", "Value must be >= 0"))?;
    Ok(Box::new(move |exchange| {
        let unknown = || illegal_state(format!("Must specify target_size unless an earlier processor set {key}"));
        let size = size.or_else(|| exchange.context.get(&key)?.as_u64()).ok_or_else(unknown)?;
        exchange.hits.truncate(size as usize);
        Ok(())
    }))
}

fn collapse(config: &Config, _: &Compiler) -> Result<Processor> {
    let field = config.string("field")?;
    Ok(Box::new(move |exchange| {
        let collapsed = exchange.body.get("collapse").and_then(|collapse| collapse["field"].as_str());
        if let Some(other) = collapsed {
            return Err(illegal_state(format!("Cannot collapse on {field}. Results already collapsed on {other}")));
        }
        let mut seen = HashSet::default();
        let is_first = |hit: &Json| match hit[FIELDS][&field].as_array().map(Vec::as_slice) {
            Some([_, _, ..]) => {
                Err(illegal_state(format!("Failed to collapse {}: doc has multiple values for field {field}", id(hit))))
            }
            Some([value]) => Ok(seen.insert(value.to_string())),
            _ => Ok(seen.insert(hit[SOURCE][&field].to_string())),
        };
        let mut firsts = exchange.hits.iter().map(is_first).collect::<Result<Vec<bool>>>()?.into_iter();
        exchange.hits.retain(|_| firsts.next() == Some(true));
        Ok(())
    }))
}

fn rename_field(config: &Config, _: &Compiler) -> Result<Processor> {
    let (field, target) = (config.string("field")?, config.string("target_field")?);
    let ignores_missing = config.flag("ignore_missing", false)?;
    Ok(Box::new(move |exchange| {
        exchange.reservation.grow(exchange.hits.len() * 2 * target.len())?;
        exchange.hits.iter_mut().try_for_each(|hit| {
            let mut rename = |name| {
                let part = part(hit, name)?;
                part.shift_remove(&field).map(|value| drop(part.insert(target.clone(), value)))
            };
            match [rename(FIELDS), rename(SOURCE)] {
                [None, None] if !ignores_missing => {
                    Err(Error::illegal_argument(format!("Document with id {} is missing field {field}", id(hit))))
                }
                _ => Ok(()),
            }
        })
    }))
}

/// Stores what `change` makes of `field` in `target_field`. It gets the name of the hit's part, and may decline.
fn changing(
    config: &Config,
    change: impl Fn(&Exchange, &str, &Json) -> Result<Option<Json>> + Send + Sync + 'static,
) -> Result<Processor> {
    let field = config.string("field")?;
    let target = config.string_or("target_field", &field)?;
    Ok(Box::new(move |exchange| {
        for (place, name) in (0..exchange.hits.len()).flat_map(|place| [(place, FIELDS), (place, SOURCE)]) {
            exchange.allowance.check(0)?;
            if let Some(new) = change(exchange, name, &exchange.hits[place][name][&field])? {
                exchange.reservation.grow(target.len())?;
                exchange.hits[place][name][&target] = exchange.hold(new)?;
            }
        }
        Ok(())
    }))
}

fn sort(config: &Config, _: &Compiler) -> Result<Processor> {
    let is_descending = config.is_descending()?;
    changing(config, move |_, _, value| {
        value.is_array().then(|| Value::from_json(value).sorted(is_descending)?.to_json()).transpose()
    })
}

fn split(config: &Config, compiler: &Compiler) -> Result<Processor> {
    let (separator, keeps_trailing) =
        (config.pattern("separator", compiler)?, config.flag("preserve_trailing", false)?);
    changing(config, move |exchange, part, value| {
        let text = if part == FIELDS { &value[0] } else { value }.as_str();
        text.map(|text| regex::split(&separator, text, keeps_trailing, &exchange.allowance).map(Json::from)).transpose()
    })
}
