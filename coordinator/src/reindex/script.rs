//! Letting a job's script change one write.

use serde_json::{Value as Json, json};
use shoal_dsl::json::{long, scalar_text};
use shoal_model::{Error, ErrorKind, Result};
use shoal_script::{BYTES_PER_JSON_BYTE, Runner, Value};

use super::job::Job;
use super::plan::Kind;
use super::source::Hit;
use super::writes::{Verb, Write};

pub(super) fn apply(job: &Job, runner: &mut Runner, hit: &Hit, write: &mut Write) -> Result<()> {
    let text = write.source.as_ref().map_or("{}", |source| source.get());
    let _parsed = job.coordinator.config.budget.try_reserve(text.len() * BYTES_PER_JSON_BYTE, "script")?;
    let source = serde_json::from_str(text)
        .map_err(|error| Error::new(ErrorKind::MapperParsing, format!("failed to parse: {error}")))?;
    let before = json!({"_index": hit.index, "_id": hit.id, "_version": hit.version, "_routing": hit.routing});
    let ctx = Value::from_json(&before);
    ctx.put("_version", hit.version.map_or(Value::Null, Value::from));
    ctx.put("op", "index".into());
    ctx.put("_source", Value::from_json(&source));
    runner.set("ctx", ctx.clone());
    runner.run()?;

    let Json::Object(mut after) = ctx.to_json()? else { return Err(Error::illegal_argument("[ctx] must stay a map")) };
    let mut take = |key| after.shift_remove(key).unwrap_or_default();
    write.verb = match scalar_text(&take("op")).as_deref() {
        Some("index") => Verb::Index,
        Some("delete") => Verb::Delete,
        Some("noop") => Verb::Noop,
        other => {
            let reason = format!(
                "Operation type [{}] not allowed, only [noop, index, delete] are allowed",
                other.unwrap_or("null")
            );
            return Err(Error::illegal_argument(reason));
        }
    };
    match take("_source") {
        source @ Json::Object(_) => {
            write.source = Some(serde_json::value::to_raw_value(&source).map_err(std::io::Error::from)?)
        }
        _ if write.verb == Verb::Index => return Err(Error::illegal_argument("[ctx._source] must stay a map")),
        _ => {}
    }
    for key in ["_index", "_id", "_version", "_routing"] {
        let value = take(key);
        if value == before[key] {
            continue;
        }
        let (text, to) = (scalar_text(&value).map(String::from), &mut write.to);
        match key {
            _ if job.plan.kind != Kind::Reindex => {
                return Err(Error::illegal_argument(format!("Modifying [{key}] not allowed")));
            }
            "_version" if value.is_null() => (to.version, to.version_type) = (None, None),
            "_version" => to.version = Some(long(key, &value)?),
            _ if text.is_none() && !value.is_null() => {
                return Err(Error::illegal_argument(format!("[ctx.{key}] must be a string")));
            }
            "_index" => {
                to.index = text.ok_or_else(|| Error::illegal_argument("Can't reindex without a destination index!"))?;
            }
            "_id" => to.id = text,
            _ => to.routing = text,
        }
    }
    if after.is_empty() {
        return Ok(());
    }
    let added = after.keys().map(String::as_str).collect::<Vec<_>>().join(",");
    Err(Error::illegal_argument(format!("Invalid fields added to context [{added}]")))
}
