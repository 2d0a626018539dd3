//! The URL parameters of a search. Those that stand for keys of the body are written into it, so that the body alone
//! describes the search to the nodes.

use serde_json::{Value, json};
use shoal_dsl::json::{Object, one_or_many};
use shoal_model::{Error, Result};

use crate::http::Params;

/// Each replaces the body's key of the same name.
pub(super) const SCALARS: &[&str] = &[
    "explain",
    "from",
    "include_named_queries_score",
    "seq_no_primary_term",
    "size",
    "terminate_after",
    "timeout",
    "track_scores",
    "track_total_hits",
    "version",
];

pub(super) const LISTS: &[&str] =
    &["_source", "_source_excludes", "_source_includes", "docvalue_fields", "sort", "stats", "stored_fields"];

pub(crate) const QUERY_STRING: &[&str] = &["q", "analyze_wildcard", "analyzer", "default_operator", "df", "lenient"];

pub(super) const SUGGEST: &[&str] = &["suggest_field", "suggest_mode", "suggest_size", "suggest_text"];

/// Refused, unless they are false.
pub(super) const UNSUPPORTED: &[&str] = &["phase_took"];

pub(super) fn overlay(params: &Params, body: &mut Object) -> Result<()> {
    for &name in UNSUPPORTED.iter().filter(|name| params.get(name) != Some("false")) {
        params.refuse(&[name])?;
    }
    overlay_query(params, body)?;
    if let Some(field) = params.get("suggest_field") {
        body.insert("suggest".into(), term_suggester(params, field)?);
    }
    for &name in SCALARS {
        let Some(text) = params.get(name) else { continue };
        let value = match name {
            "timeout" => text.into(),
            "from" | "size" | "terminate_after" => params.int(name)?.into(),
            "track_total_hits" if !matches!(text, "" | "true" | "false") => params.int(name)?.into(),
            _ => params.bool(name)?.into(),
        };
        body.insert(name.into(), value);
    }
    if let Some(source) = params.source_filter() {
        body.insert("_source".into(), source);
    }
    for name in ["stats", "stored_fields"].into_iter().filter(|name| params.has(name)) {
        body.insert(name.into(), params.list(name).into());
    }
    append(body, "docvalue_fields", params.list("docvalue_fields").into_iter().map(Value::from).collect());
    append(body, "sort", params.list("sort").into_iter().map(sort_criterion).collect());
    Ok(())
}

/// Makes `q` the body's query.
pub(crate) fn overlay_query(params: &Params, body: &mut Object) -> Result<()> {
    let Some(text) = params.get("q") else {
        let stray = QUERY_STRING.iter().find(|name| params.has(name));
        return stray.map_or(Ok(()), |name| Err(Error::illegal_argument(format!("the parameter [{name}] needs [q]"))));
    };
    let mut options = json!({"query": text});
    for (name, key) in [("analyzer", "analyzer"), ("default_operator", "default_operator"), ("df", "default_field")] {
        params.get(name).into_iter().for_each(|value| options[key] = value.into());
    }
    for name in ["analyze_wildcard", "lenient"] {
        params.bool(name)?.into_iter().for_each(|flag| options[name] = flag.into());
    }
    body.insert("query".into(), json!({"query_string": options}));
    Ok(())
}

fn term_suggester(params: &Params, field: &str) -> Result<Value> {
    let text = params.get("suggest_text").or(params.get("q"));
    let (size, mode) = (params.int("suggest_size")?.unwrap_or(5), params.get("suggest_mode").unwrap_or("missing"));
    let text =
        text.ok_or_else(|| Error::illegal_argument("the parameter [suggest_field] needs [suggest_text] or [q]"))?;
    Ok(json!({field: {"text": text, "term": {"field": field, "size": size, "suggest_mode": mode}}}))
}

/// `field` or `field:order`.
fn sort_criterion(text: &str) -> Value {
    match text.rsplit_once(':') {
        Some((field, order)) => json!({ field: order }),
        None => text.into(),
    }
}

fn append(body: &mut Object, key: &str, more: Vec<Value>) {
    if !more.is_empty() {
        let given = body.get(key).map_or(&[][..], one_or_many);
        let all = given.iter().cloned().chain(more).collect();
        body.insert(key.into(), all);
    }
}
