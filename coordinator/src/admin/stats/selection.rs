//! Which statistics of shards a request wants, and their JSON.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value, json};
use shoal_dsl::json::did_you_mean;
use shoal_model::units::{format_bytes, format_time};
use shoal_model::{Error, Result};
use shoal_rpc::search::GroupStats;
use shoal_rpc::shards::ShardStats;
use shoal_source::glob;

use super::{STATS, Stat, Unit};
use crate::http::Request;

/// As requests name them. The section for `merge` is `merges`.
const METRICS: &[&str] = &[
    "docs",
    "store",
    "indexing",
    "get",
    "search",
    "merge",
    "refresh",
    "flush",
    "warmer",
    "query_cache",
    "fielddata",
    "completion",
    "segments",
    "translog",
    "request_cache",
    "recovery",
];

#[derive(Default)]
pub(in crate::admin) struct Selection {
    stats: Vec<&'static Stat>,
    /// Patterns of what to list one by one.
    groups: Vec<String>,
    fielddata_fields: Vec<String>,
    completion_fields: Vec<String>,
    shows_parts: bool,
    human: bool,
}

/// The names in a parameter, or all that are `known` if it has none. `absent` are OpenSearch's others.
pub(in crate::admin) fn choose_metrics(
    request: &Request,
    parameter: &str,
    known: &[&'static str],
    absent: &[&str],
) -> Result<Vec<&'static str>> {
    let (names, path) = (request.params.list(parameter), request.uri.path());
    if matches!(names[..], [] | ["_all"]) {
        return Ok(known.to_vec());
    }
    let fault = match names.iter().find(|name| !known.contains(name)) {
        None => return Ok(known.iter().copied().filter(|name| names.contains(name)).collect()),
        Some(name) if absent.contains(name) => return Err(Error::unsupported(format_args!("the metric [{name}]"))),
        Some(&"_all") => format!("_all and individual metrics [{}]", names.join(",")),
        Some(name) => {
            let advice = did_you_mean(name, known.iter().copied());
            format!("unrecognized metric: [{name}]{}{advice}", if advice.is_empty() { "" } else { " ->" })
        }
    };
    Err(Error::illegal_argument(format!("request [{path}] contains {fault}")))
}

impl Selection {
    pub const PARAMS: &[&str] =
        &["completion_fields", "fielddata_fields", "fields", "groups", "include_segment_file_sizes"];

    pub fn sections(metrics: &[&str]) -> Self {
        let stats = STATS.iter().filter(|stat| metrics.iter().any(|metric| stat.section.starts_with(metric)));
        Self { stats: stats.collect(), ..Self::default() }
    }

    /// `parameter` names the metrics.
    pub fn of(request: &Request, parameter: &str) -> Result<Self> {
        let params = &request.params;
        let list = |name| params.list(name).into_iter().map(str::to_owned).collect();
        let fields = |name| list(if params.has(name) { name } else { "fields" });
        Ok(Self {
            groups: list("groups"),
            fielddata_fields: fields("fielddata_fields"),
            completion_fields: fields("completion_fields"),
            shows_parts: params.flag("include_segment_file_sizes", false)?,
            human: params.flag("human", false)?,
            ..Self::sections(&choose_metrics(request, parameter, METRICS, &["suggest"])?)
        })
    }

    pub fn render(&self, shard: &ShardStats) -> Value {
        let mut body = json!({});
        for stat in &self.stats {
            let (suffix, number) = match stat.unit {
                Unit::Count => ("", (stat.read)(shard)),
                Unit::Bytes => ("_in_bytes", (stat.read)(shard)),
                Unit::Nanos => ("_in_millis", (stat.read)(shard) / 1_000_000),
            };
            body[stat.section][format!("{}{suffix}", stat.key)] = number.into();
        }
        let mut add = |section: &str, key: &str, entries: Map<String, Value>| {
            if let Some(section) = body.get_mut(section).filter(|_| !entries.is_empty()) {
                section[key] = entries.into();
            }
        };
        add("search", "groups", matching(&self.groups, &shard.search.groups, group));
        let memory = |bytes: &u64| json!({"memory_size_in_bytes": bytes});
        add("fielddata", "fields", matching(&self.fielddata_fields, &shard.fielddata, memory));
        let size = |bytes: &u64| json!({"size_in_bytes": bytes});
        add("completion", "fields", matching(&self.completion_fields, &shard.completion, size));
        if let Some(segments) = body.get_mut("segments").filter(|_| self.shows_parts) {
            segments["file_sizes"] = matching(&["*".to_owned()], &shard.parts, size).into();
        }
        // OpenSearch has this beside `time`, by a mistake that it keeps for its clients.
        if let Some(get) = body.get_mut("get").filter(|_| self.human) {
            get["getTime"] = format_time(Duration::from_millis(get["time_in_millis"].as_u64().unwrap_or(0))).into();
        }
        body
    }
}

fn matching<T>(patterns: &[String], all: &BTreeMap<String, T>, show: impl Fn(&T) -> Value) -> Map<String, Value> {
    let chosen = all.iter().filter(|(name, _)| patterns.iter().any(|it| it == "_all" || glob(it, name)));
    chosen.map(|(name, value)| (name.clone(), show(value))).collect()
}

fn group(GroupStats { query, fetch }: &GroupStats) -> Value {
    json!({
        "query_total": query.count,
        "query_time_in_millis": query.nanos / 1_000_000,
        "fetch_total": fetch.count,
        "fetch_time_in_millis": fetch.nanos / 1_000_000,
    })
}

/// Puts a readable twin before each `_in_bytes` and `_in_millis`, as `human` asks.
pub(in crate::admin) fn humanize(value: Value) -> Value {
    let members = match value {
        Value::Object(members) => members,
        Value::Array(items) => return items.into_iter().map(humanize).collect(),
        scalar => return scalar,
    };
    let mut twinned = Map::new();
    for (key, value) in members {
        let twin = value.as_u64().and_then(|number| match key.rsplit_once("_in_")? {
            (name, "bytes") => Some((name, format_bytes(number))),
            (name, "millis") => Some((name, format_time(Duration::from_millis(number)))),
            _ => None,
        });
        twinned.extend(twin.map(|(name, text)| (name.to_owned(), text.into())));
        twinned.insert(key, humanize(value));
    }
    twinned.into()
}
