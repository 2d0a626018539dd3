//! Processors that send a search only to the shards where the ingest processors of the same names put its documents.
//!
//! They set a routing only where the query leaves no doubt, so they never cost a hit.

use std::collections::BTreeSet;

use serde_json::Value;
use shoal_dates::{DateFormat, Zone};
use shoal_dsl::json::{one_or_many, scalar_text};
use shoal_model::{Result, chance};

use super::Processor;
use crate::config::{Compiler, Config};
use crate::processors::routing::{Anchor, Periods, acl_routing};

const HOUR_MILLIS: i64 = 3_600_000;
/// A document's period is that of its own clock, which is at most this far from UTC.
const MAX_OFFSET_MILLIS: i64 = 14 * HOUR_MILLIS;
/// More periods than this reach every shard anyway.
const MAX_PERIODS: usize = 100;

/// The routings of all that a query can match. `None` if it may match anywhere.
type Routings = Option<BTreeSet<String>>;

/// `of_leaf` gets the type of each query on `field`, and what that says of the field.
fn routings(query: &Value, field: &str, of_leaf: &impl Fn(&str, &Value) -> Routings) -> Routings {
    let (kind, options) = query.as_object()?.iter().next()?;
    let clauses = |name| options.get(name).map_or(&[][..], one_or_many);
    let within = |query| routings(query, field, of_leaf);
    match kind.as_str() {
        "constant_score" => within(&options["filter"]),
        "bool" if clauses("must").is_empty() && clauses("filter").is_empty() => {
            let needs_one = options["minimum_should_match"].is_null() || options["minimum_should_match"] == 1;
            let parts = clauses("should").iter().map(within).collect::<Option<Vec<_>>>().filter(|_| needs_one)?;
            Some(parts.into_iter().flatten().collect::<BTreeSet<_>>()).filter(|all| !all.is_empty())
        }
        "bool" => clauses("must").iter().chain(clauses("filter")).filter_map(within).min_by_key(BTreeSet::len),
        _ => of_leaf(kind, options.get(field).filter(|options| options["case_insensitive"].is_null())?),
    }
}

/// The text of a `term`, `prefix` or `wildcard` query.
fn value(options: &Value) -> Option<String> {
    scalar_text(options.get("value").unwrap_or(options)).map(Into::into)
}

fn of_terms(kind: &str, options: &Value, routing: impl Fn(&str) -> String) -> Routings {
    let terms = match kind {
        "term" => std::slice::from_ref(options),
        "terms" => options.as_array().filter(|terms| !terms.is_empty())?,
        _ => return None,
    };
    terms.iter().map(|term| value(term).map(|term| routing(&term))).collect()
}

fn routing_by(
    config: &Config,
    [field, switch]: [&'static str; 2],
    of_leaf: impl Fn(&str, &Value) -> Routings + Send + Sync + 'static,
) -> Result<Processor> {
    let (field, is_on) = (config.string(field)?, config.flag(switch, true)?);
    Ok(Box::new(move |exchange| {
        let query = exchange.body.get("query").filter(|_| is_on && exchange.routing.is_empty());
        let query = query.filter(|_| !exchange.body.contains_key("pit"));
        if let Some(found) = query.and_then(|query| routings(query, &field, &of_leaf)) {
            exchange.routing = Vec::from_iter(found).join(",");
        }
        Ok(())
    }))
}

pub(super) fn acl(config: &Config, _: &Compiler) -> Result<Processor> {
    routing_by(config, ["acl_field", "extract_from_query"], |kind, options| of_terms(kind, options, acl_routing))
}

pub(super) fn hierarchical(config: &Config, _: &Compiler) -> Result<Processor> {
    let anchor = Anchor::read(config)?;
    routing_by(config, ["path_field", "enable_auto_detection"], move |kind, options| match kind {
        "prefix" => Some([anchor.routing_of_prefix(&value(options)?)?].into()),
        "wildcard" => Some([anchor.routing_of_prefix(value(options)?.split(['*', '?', '\\']).next()?)?].into()),
        _ => of_terms(kind, options, |path| anchor.routing(path)),
    })
}

pub(super) fn temporal(config: &Config, _: &Compiler) -> Result<Processor> {
    let periods = Periods::read(config)?;
    routing_by(config, ["timestamp_field", "enable_auto_detection"], move |kind, range| {
        let format = range["format"].as_str().map_or(Ok(periods.format.clone()), DateFormat::parse).ok()?;
        let zone = range["time_zone"].as_str().map_or(Ok(Zone::UTC), Zone::parse).ok()?;
        let bound = |names: [&str; 3], rounds_up| {
            let text = names.into_iter().find_map(|name| scalar_text(&range[name])).filter(|_| kind == "range")?;
            format.parse_math(&text, chance::wall_clock_millis(), rounds_up, &zone).ok()
        };
        let first = bound(["gte", "gt", "from"], false)?.checked_sub(MAX_OFFSET_MILLIS)?;
        let last = bound(["lte", "lt", "to"], true)?.checked_add(MAX_OFFSET_MILLIS)?;
        let mut found = BTreeSet::new();
        for hour in (first..last).step_by(HOUR_MILLIS as usize).chain([last]) {
            found.insert(periods.routing(hour, &Zone::UTC));
            if found.len() > MAX_PERIODS {
                return None;
            }
        }
        Some(found)
    })
}
