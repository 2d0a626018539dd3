//! From a request to a plan.

use std::time::Duration;

use serde_json::Value;
use shoal_dsl::SearchSource;
use shoal_dsl::json::{self, Object, unknown_field};
use shoal_model::{Error, Result, Script};

use super::plan::{Destination, Kind, Plan, Routing};
use super::remote::Remote;
use crate::http::{Params, Request};

pub(super) const JOB_PARAMS: &[&str] = &[
    "max_docs",
    "refresh",
    "requests_per_second",
    "scroll",
    "slices",
    "timeout",
    "wait_for_active_shards",
    "wait_for_completion",
];

/// These go to the search as they are.
pub(super) const SEARCH_PARAMS: &[&str] = &[
    "_source",
    "_source_excludes",
    "_source_includes",
    "allow_no_indices",
    "analyze_wildcard",
    "analyzer",
    "default_operator",
    "df",
    "expand_wildcards",
    "ignore_throttled",
    "ignore_unavailable",
    "lenient",
    "preference",
    "q",
    "request_cache",
    "routing",
    "search_type",
    "sort",
    "stats",
    "terminate_after",
];

pub(super) const BY_QUERY_PARAMS: &[&str] = &["conflicts", "from", "scroll_size", "search_timeout", "size", "version"];

const DEFAULT_BATCH: u64 = 1000;
const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(300);
/// As many as an index allows a scroll unless told.
const MAX_SLICES: u32 = 1024;

pub(super) fn plan(request: &Request, kind: Kind) -> Result<Plan> {
    let params = &request.params;
    let mut plan = Plan {
        kind,
        indices: request.indices().into_iter().map(str::to_owned).collect(),
        search: Object::new(),
        search_params: params.only(SEARCH_PARAMS),
        remote: None,
        destination: Destination::default(),
        bulk_params: params.only(&["pipeline", "require_alias", "timeout", "wait_for_active_shards"]),
        script: None,
        batch_size: DEFAULT_BATCH,
        max_docs: None,
        slices: slices(params)?,
        proceeds_on_conflicts: false,
        keep_alive: params.time("scroll")?.unwrap_or(DEFAULT_KEEP_ALIVE),
        rate: rate(params)?,
        refreshes: params.flag("refresh", false)?,
        client_waits: params.flag("wait_for_completion", true)?,
    };
    let mut faults = Vec::new();
    let body = if kind == Kind::Reindex { Some(request.required_json()?) } else { request.json()? };
    for (key, value) in body.map(|body| into_object("the body", body)).transpose()?.unwrap_or_default() {
        match (key.as_str(), kind) {
            ("conflicts", _) => plan.set_conflicts(&json::string(&key, &value)?)?,
            ("max_docs", _) | ("size", Kind::Reindex) => plan.set_max_docs(json::long(&key, &value)?)?,
            ("script", Kind::Reindex | Kind::Update) => plan.script = Some(Script::parse(&value)?),
            ("source", Kind::Reindex) => plan.read_source(into_object(&key, value)?)?,
            ("dest", Kind::Reindex) => plan.read_destination(into_object(&key, value)?, &mut faults)?,
            (_, Kind::Reindex) => return Err(unknown_field("reindex", &key)),
            _ => drop(plan.search.insert(key, value)),
        }
    }
    plan.read_params(params)?;
    plan.check_search()?;
    plan.check(params, faults).map(|()| plan)
}

fn into_object(name: &str, value: Value) -> Result<Object> {
    match value {
        Value::Object(members) => Ok(members),
        other => Err(Error::parsing(format!("[{name}] must be an object, but found [{}]", json::token(&other)))),
    }
}

/// `None` for no limit.
pub(super) fn rate(params: &Params) -> Result<Option<f64>> {
    match params.get("requests_per_second").map(str::parse::<f64>) {
        None | Some(Ok(-1.0 | f64::INFINITY)) => Ok(None),
        Some(Ok(rate)) if rate > 0.0 => Ok(Some(rate)),
        _ => Err(Error::illegal_argument(
            "[requests_per_second] must be a float greater than 0. Use -1 to disable throttling.",
        )),
    }
}

fn slices(params: &Params) -> Result<Option<u32>> {
    let text = params.get("slices").unwrap_or("1");
    match text.parse() {
        Ok(count @ 1..=MAX_SLICES) => Ok(Some(count)),
        Ok(1..) => Err(Error::illegal_argument(format!("[slices] must be at most [{MAX_SLICES}], but was [{text}]"))),
        _ if text == "auto" => Ok(None),
        _ => Err(Error::illegal_argument(format!(
            "[slices] must be a positive integer or the string \"auto\", but was [{text}]"
        ))),
    }
}

impl Plan {
    fn set_conflicts(&mut self, text: &str) -> Result<()> {
        if !matches!(text, "proceed" | "abort") {
            let reason = format!("conflicts may only be \"proceed\" or \"abort\" but was [{text}]");
            return Err(Error::illegal_argument(reason));
        }
        self.proceeds_on_conflicts = text == "proceed";
        Ok(())
    }

    fn set_max_docs(&mut self, given: i64) -> Result<()> {
        let negative = |_| Error::illegal_argument(format!("[max_docs] parameter cannot be negative, found [{given}]"));
        let count = u64::try_from(given).map_err(negative)?;
        match self.max_docs.replace(count) {
            Some(earlier) if earlier != count => Err(Error::illegal_argument(format!(
                "[max_docs] set to two different values [{earlier}] and [{count}]"
            ))),
            _ => Ok(()),
        }
    }

    fn read_source(&mut self, mut source: Object) -> Result<()> {
        if let Some(names) = source.shift_remove("index") {
            let lists = json::strings("index", &names)?;
            let names = lists.iter().flat_map(|list| list.split(',')).filter(|name| !name.is_empty());
            self.indices = names.map(str::to_owned).collect();
        }
        self.remote =
            source.shift_remove("remote").map(|it| Remote::parse(json::object("remote", &it)?)).transpose()?;
        self.search = source;
        Ok(())
    }

    fn read_destination(&mut self, given: Object, faults: &mut Vec<&str>) -> Result<()> {
        let to = &mut self.destination;
        for (key, value) in given {
            let text = || json::string(&key, &value);
            match key.as_str() {
                "index" => to.index = text()?,
                "pipeline" => self.bulk_params.set("pipeline", text()?),
                "op_type" => match text()?.to_ascii_lowercase().as_str() {
                    verb @ ("create" | "index") => to.only_creates = verb == "create",
                    other => {
                        let reason = format!("opType must be 'create' or 'index', found: [{other}]");
                        return Err(Error::illegal_argument(reason));
                    }
                },
                "version_type" => match text()?.as_str() {
                    "internal" => to.version_type = None,
                    "external" | "external_gt" => to.version_type = Some("external"),
                    "external_gte" => to.version_type = Some("external_gte"),
                    other => return Err(Error::illegal_argument(format!("No version type match [{other}]"))),
                },
                "routing" => match text()?.as_str() {
                    "keep" => to.routing = Routing::Keep,
                    "discard" => to.routing = Routing::Discard,
                    other => match other.strip_prefix('=') {
                        Some(value) => to.routing = Routing::Set(value.to_owned()),
                        None => faults.push("routing must be unset, [keep], [discard] or [=<some new value>]"),
                    },
                },
                _ => return Err(unknown_field("dest", &key)),
            }
        }
        Ok(())
    }

    fn read_params(&mut self, params: &Params) -> Result<()> {
        for name in ["size", "max_docs"] {
            params.long(name)?.map(|count| self.set_max_docs(count)).transpose()?;
        }
        params.get("conflicts").map(|text| self.set_conflicts(text)).transpose()?;
        params.get("search_timeout").into_iter().for_each(|time| self.search_params.set("timeout", time.to_owned()));
        // The job reads versions whenever it needs them.
        params.bool("version")?;
        // The bulks would refuse these only after the job had begun.
        params.time("timeout")?;
        params.bool("require_alias")?;
        params.get("wait_for_active_shards").map(str::parse::<shoal_model::ActiveShards>).transpose()?;

        let in_body = self.search.shift_remove("size").map(|size| json::integer("size", &size)).transpose()?;
        if let Some(size) = params.int("scroll_size")?.or(in_body) {
            let invalid = || Error::illegal_argument(format!("the size of a batch must be positive, but was [{size}]"));
            self.batch_size = u64::try_from(size).ok().filter(|size| *size > 0).ok_or_else(invalid)?;
        }
        Ok(())
    }

    /// A client that does not wait is still told of a search that is malformed. A remote's query is that server's to read.
    fn check_search(&self) -> Result<()> {
        let mut search = self.search.clone();
        search.retain(|key, _| key != "query" || self.remote.is_none());
        let mut search = Value::Object(search);
        shoal_dsl::query::lookups(&mut search)?;
        SearchSource::parse(into_object("source", search)?).map(drop)
    }

    fn check(&self, params: &Params, more: Vec<&str>) -> Result<()> {
        if self.max_docs.is_some_and(|count| count < self.slices.unwrap_or(1).into()) {
            return Err(Error::illegal_argument("[max_docs] should be >= [slices]"));
        }
        let (has, is_reindex) = (|key| self.search.contains_key(key), self.kind == Kind::Reindex);
        let hides_source = self.search.get("_source") == Some(&false.into()) || params.get("_source") == Some("false");
        let rules = [
            (has("from") || params.has("from"), "from is not supported in this context"),
            (has("stored_fields"), "stored_fields is not supported in this context"),
            (hides_source && self.kind != Kind::Delete, "_source:false is not supported in this context"),
            (
                has("slice") && self.slices != Some(1),
                "can't specify both manual and automatic slicing at the same time",
            ),
            (self.kind == Kind::Delete && !has("query") && !params.has("q"), "query is missing"),
            (self.indices.is_empty(), "use _all if you really want to copy from all existing indexes"),
            (is_reindex && self.destination.index.is_empty(), "index must be specified"),
            (
                self.destination.only_creates && self.destination.version_type.is_some(),
                "create operations only support internal versioning. use index instead",
            ),
            (self.remote.is_some() && self.slices > Some(1), "reindex from remote sources doesn't support slices > 1"),
        ];
        let broken = rules.into_iter().filter_map(|(is_broken, fault)| is_broken.then_some(fault));
        let faults: Vec<&str> = broken.chain(more).collect();
        if faults.is_empty() { Ok(()) } else { Err(Error::validation(faults)) }
    }
}
