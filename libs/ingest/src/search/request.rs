//! The processors of a search's body.

use serde_json::{Value as Json, json};
use shoal_dsl::json::integer;
use shoal_dsl::query::{Query, lookups};
use shoal_model::{Error, Result};
use shoal_script::{Context, Value};

use super::{Build, Processor, original_size_key, routing};
use crate::config::{Compiler, Config};

pub(super) const ALL: &[(&str, Build)] = &[
    ("acl_routing_search", routing::acl),
    ("filter_query", filter_query),
    ("hierarchical_routing_search", routing::hierarchical),
    ("oversample", oversample),
    ("script", script),
    ("temporal_routing_search", routing::temporal),
];

const DEFAULT_SIZE: i32 = 10;

fn filter_query(config: &Config, _: &Compiler) -> Result<Processor> {
    let missing = || Error::illegal_argument("Did not specify the query property in processor of type filter_query");
    let filter = Json::Object(config.optional_map("query")?.ok_or_else(missing)?.clone());
    let mut opened = filter.clone();
    lookups(&mut opened)?;
    Query::parse(&opened)?;
    Ok(Box::new(move |exchange| {
        let (filter, query) = (exchange.hold(filter.clone())?, exchange.body.entry("query").or_insert(Json::Null));
        // Filters join one list, so that many processors do not nest the query ever deeper.
        match query.pointer_mut("/bool").filter(|it| it["should"].is_null()).and_then(|it| it.get_mut("filter")) {
            Some(Json::Array(filters)) => filters.push(filter),
            _ => {
                let must = Vec::from_iter(Some(query.take()).filter(|query| !query.is_null()));
                *query = json!({"bool": {"must": must, "filter": [filter]}});
            }
        }
        Ok(())
    }))
}

fn oversample(config: &Config, _: &Compiler) -> Result<Processor> {
    let factor: f64 = config.require("sample_factor", config.number("sample_factor", "a double")?)?;
    if !(1.0..).contains(&factor) {
        return Err(config.refuse("sample_factor", "Value must be >= 1.0"));
    }
    let key = original_size_key(config)?;
    Ok(Box::new(move |exchange| {
        let size = exchange.body.get("size").map(|size| integer("size", size)).transpose()?;
        let size = size.filter(|size| *size != -1).unwrap_or(DEFAULT_SIZE);
        exchange.context.insert(key.clone(), size.into());
        exchange.body.insert("size".into(), ((f64::from(size) * factor).ceil() as i32).into());
        Ok(())
    }))
}

fn script(config: &Config, compiler: &Compiler) -> Result<Processor> {
    let script = config.script(compiler, Context::Search)?;
    // The keys that a script may read and set, and what it reads where the body has none.
    let unset = json!({
        "from": -1, "size": -1, "explain": null, "version": null, "seq_no_primary_term": null, "track_scores": false,
        "track_total_hits": null, "min_score": null, "terminate_after": 0, "profile": false,
    });
    Ok(Box::new(move |exchange| {
        let mut before = unset.clone();
        for (key, value) in before.as_object_mut().into_iter().flatten() {
            exchange.body.get(key).into_iter().for_each(|given| *value = given.clone());
        }
        let ctx = Value::from_json(&json!({"_source": before, "request_context": exchange.context}));
        let mut runner = exchange.scripts.compile(&script, Context::Search)?.runner()?;
        runner.set("ctx", ctx.clone());
        runner.run()?;
        let mut after = exchange.hold(ctx.to_json()?)?;
        let mut take = |name| match after[name].take() {
            Json::Object(members) => Ok(members),
            _ => Err(Error::illegal_argument(format!("[ctx.{name}] must stay a map"))),
        };
        let (source, context) = (take("_source")?, take("request_context")?);
        if let Some(key) = source.keys().find(|key| unset.get(key).is_none()) {
            return Err(Error::illegal_argument(format!("Unsupported key: {key}")));
        }
        for (key, value) in source.into_iter().filter(|(key, value)| before[key] != *value) {
            match value.is_null() || value == unset[&key] {
                true => exchange.body.shift_remove(&key),
                false => exchange.body.insert(key, value),
            };
        }
        exchange.context = context;
        Ok(())
    }))
}
