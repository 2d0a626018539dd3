//! Runs the script of an update.

use bytes::Bytes;
use shoal_model::{Error, ErrorKind, Result, Script, chance};
use shoal_script::{BYTES_PER_JSON_BYTE, Context, Scripts, Value};

/// The document that a script finds.
pub struct Existing<'a> {
    pub index: &'a str,
    pub id: &'a str,
    pub routing: Option<&'a str>,
    pub version: u64,
}

/// What the script left in `ctx.op`.
pub enum Decision {
    Write(Bytes),
    Delete,
    Noop,
}

/// Without an existing document, `source` is the upsert, and the decision is never to delete.
pub fn run(scripts: &Scripts, script: &Script, existing: Option<Existing>, source: &[u8]) -> Result<Decision> {
    let compiled = scripts.compile(script, Context::Update).map_err(failed)?;
    let _parsed = compiled.budget().try_reserve(source.len() * BYTES_PER_JSON_BYTE, "script")?;
    let source = serde_json::from_slice(source)
        .map_err(|error| Error::new(ErrorKind::MapperParsing, format!("failed to parse: {error}")))?;
    let (ctx, writing) = (Value::new_map(), if existing.is_some() { "index" } else { "create" });
    ctx.put("op", writing.into());
    ctx.put("_source", Value::from_json(&source));
    ctx.put("_now", chance::wall_clock_millis().into());
    if let Some(Existing { index, id, routing, version }) = existing {
        ctx.put("_index", index.into());
        ctx.put("_id", id.into());
        ctx.put("_routing", routing.map_or(Value::Null, Value::from));
        ctx.put("_version", version.into());
    }
    let mut runner = compiled.runner()?;
    runner.set("ctx", ctx.clone());
    runner.run().map_err(failed)?;

    // As in OpenSearch, an operation that does not apply writes nothing.
    match ctx.get("op").unwrap_or_default().as_str() {
        Some("delete") if writing == "index" => Ok(Decision::Delete),
        Some(op) if op == writing => match ctx.get("_source").unwrap_or_default().to_json()? {
            source if source.is_object() => Ok(Decision::Write(source.to_string().into())),
            _ => Err(Error::illegal_argument("[ctx._source] must stay a map")),
        },
        _ => Ok(Decision::Noop),
    }
}

fn failed(cause: Error) -> Error {
    match cause.kind() {
        ErrorKind::Script | ErrorKind::ResourceNotFound => {
            Error::illegal_argument("failed to execute script").caused_by(cause)
        }
        _ => cause,
    }
}
