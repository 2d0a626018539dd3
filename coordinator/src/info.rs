//! Who this server is, and whether it is well.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use shoal_dsl::json::{Object, one_or_many};
use shoal_model::{Error, Result};

use crate::Coordinator;
use crate::http::{Method, Params, Request, Response, Route, refused_routes};
use crate::reindex::Allowlist;

/// The release of OpenSearch whose API this is.
pub(crate) const API_VERSION: &str = "3.5.0";
const SHARD_DOC: &str = "_shard_doc";

/// The node settings that shape the REST API.
#[derive(Clone, Debug, Default)]
pub struct RestOptions {
    pub identity: Identity,
    pub remote_allowlist: Allowlist,
    pub river_allowlist: Allowlist,
    pub security: crate::SecurityOptions,
    /// These two follow from the memory budget unless they are given.
    pub max_connections: Option<std::num::NonZero<u32>>,
    pub max_write_bytes: Option<usize>,
}

/// Which product a coordinator says it is, for the clients that check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    #[default]
    OpenSearch,
    Elasticsearch7,
    Elasticsearch8,
    Elasticsearch9,
}

impl FromStr for Identity {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "opensearch" => Ok(Self::OpenSearch),
            "elasticsearch-7" => Ok(Self::Elasticsearch7),
            "elasticsearch-8" => Ok(Self::Elasticsearch8),
            "elasticsearch-9" => Ok(Self::Elasticsearch9),
            _ => Err("expected opensearch, elasticsearch-7, elasticsearch-8 or elasticsearch-9"),
        }
    }
}

impl Identity {
    /// The value of `X-Elastic-Product`.
    pub(crate) fn product(self) -> Option<&'static str> {
        (self != Self::OpenSearch).then_some("Elasticsearch")
    }

    /// Whether points in time are opened with `_pit`, and break ties by themselves.
    fn has_pit(self) -> bool {
        matches!(self, Self::Elasticsearch8 | Self::Elasticsearch9)
    }

    /// Elasticsearch's clients page through a point in time with no tie-breaker of their own, and would lose hits.
    pub(crate) fn break_ties(self, search: &mut Object) {
        if self.has_pit()
            && search.contains_key("pit")
            && let Some(sort) = search.get_mut("sort")
        {
            let criteria = one_or_many(sort);
            if !criteria.is_empty() && !criteria.iter().any(|it| it == SHARD_DOC || it.get(SHARD_DOC).is_some()) {
                *sort = criteria.iter().cloned().chain([SHARD_DOC.into()]).collect();
            }
        }
    }

    /// The release, its Lucene, and the oldest releases whose nodes and whose indices it takes.
    fn versions(self) -> [&'static str; 4] {
        match self {
            Self::OpenSearch => [API_VERSION, "10.3.2", "2.19.0", "2.0.0"],
            Self::Elasticsearch7 => ["7.10.2", "8.7.0", "6.8.0", "6.0.0-beta1"],
            Self::Elasticsearch8 => ["8.19.0", "9.12.2", "7.17.0", "7.0.0"],
            Self::Elasticsearch9 => ["9.0.0", "10.1.0", "8.18.0", "8.0.0"],
        }
    }

    /// Shippers want an active licence. Shoal has none to expire.
    fn license(self) -> Value {
        let kind = if self == Self::OpenSearch { "oss" } else { "basic" };
        json!({"uid": "shoal", "type": kind, "mode": kind, "status": "active"})
    }
}

pub(crate) fn routes() -> Vec<Route> {
    let read = &[Method::GET, Method::HEAD];
    let routes = [
        Route::new(read, &["/"], identity),
        Route::new(read, &["/healthz"], alive).probe(),
        Route::new(read, &["/readyz"], ready).probe(),
        Route::new(&[Method::GET], &["/metrics"], metrics).probe(),
        Route::new(read, &["/_license"], license).params(&["accept_enterprise", "local"]),
        Route::new(read, &["/_xpack"], features).params(&["accept_enterprise", "categories"]),
        Route::new(&[Method::POST], &["/{index}/_pit"], open_point)
            .params(crate::resolve::IndexOptions::PARAMS)
            .params(&["keep_alive", "preference", "routing"]),
        Route::new(&[Method::DELETE], &["/_pit"], close_point),
    ];
    routes.into_iter().chain(refused_routes()).collect()
}

async fn identity(coordinator: Arc<Coordinator>, _: Request) -> Result<Response> {
    let identity = coordinator.config.rest.identity;
    let [number, lucene, oldest_node, oldest_index] = identity.versions();
    let ((key, value), tagline) = match identity {
        Identity::OpenSearch => (("distribution", "opensearch"), "The OpenSearch Project: https://opensearch.org/"),
        _ => (("build_flavor", "default"), "You Know, for Search"),
    };
    let body = json!({
        "name": coordinator.config.node.name,
        "cluster_name": coordinator.config.cluster_name,
        "cluster_uuid": coordinator.state().cluster,
        "version": {
            key: value,
            "number": number,
            "build_type": "tar",
            "build_hash": "unknown",
            "build_date": "1970-01-01T00:00:00.000Z",
            "build_snapshot": false,
            "lucene_version": lucene,
            "minimum_wire_compatibility_version": oldest_node,
            "minimum_index_compatibility_version": oldest_index,
        },
        "shoal": { "version": env!("CARGO_PKG_VERSION"), "publish_address": coordinator.config.publish_address },
        "tagline": tagline,
    });
    Ok(Response::json(&body).pretty_by_default())
}

async fn license(coordinator: Arc<Coordinator>, _: Request) -> Result<Response> {
    Ok(Response::json(&json!({"license": coordinator.config.rest.identity.license()})))
}

/// Shippers look here for ILM, and do without it when it is absent.
async fn features(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let license = coordinator.config.rest.identity.license();
    let mut body = json!({"license": license, "features": {"ilm": {"available": false, "enabled": false}}});
    let categories = request.params.list("categories");
    if let Some(body) = body.as_object_mut().filter(|_| !categories.is_empty()) {
        body.retain(|name, _| categories.contains(&name.as_str()));
    }
    Ok(Response::json(&body))
}

fn check_pit(coordinator: &Coordinator) -> Result<()> {
    let reason = "[_pit] needs [compat.identity] to be elasticsearch-8 or elasticsearch-9; use [_search/point_in_time]";
    if coordinator.config.rest.identity.has_pit() { Ok(()) } else { Err(Error::illegal_argument(reason)) }
}

async fn open_point(coordinator: Arc<Coordinator>, mut request: Request) -> Result<Response> {
    check_pit(&coordinator)?;
    if let Some(key) = request.json()?.as_ref().and_then(Value::as_object).and_then(|body| body.keys().next()) {
        return Err(Error::unsupported(format_args!("[{key}] in the body of [_pit]")));
    }
    request.params.set("allow_partial_pit_creation", "false".into());
    let route = (Method::POST, "/{index}/_search/point_in_time");
    let opened = coordinator.invoke_for_json(&request.caller, route, request.params, "").await?;
    Ok(Response::json(&json!({"id": opened["pit_id"], "_shards": opened["_shards"]})))
}

async fn close_point(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    check_pit(&coordinator)?;
    let body = request.required_json()?;
    let id = body["id"].as_str().filter(|id| *id != "_all").ok_or_else(|| Error::validation(["[id] is missing"]))?;
    let (route, body) = ((Method::DELETE, "/_search/point_in_time"), json!({"pit_id": id}).to_string());
    let closed = coordinator.invoke_for_json(&request.caller, route, Params::default(), body).await?;
    let succeeded = closed["pits"][0]["successful"] == true;
    Ok(Response::json(&json!({"succeeded": succeeded, "num_freed": u8::from(succeeded)})))
}

async fn alive(_: Arc<Coordinator>, _: Request) -> Result<Response> {
    Ok(Response::text("ok\n"))
}

/// Readiness is this node's own: waiting for the cluster's health would deadlock a cold start.
async fn ready(coordinator: Arc<Coordinator>, _: Request) -> Result<Response> {
    if coordinator.is_leaving.load(Relaxed) {
        return Ok(Response::text("this node is shutting down\n").with_status(503));
    }
    coordinator.membership.check_ready()?;
    Ok(Response::text("ready\n"))
}

async fn metrics(_: Arc<Coordinator>, _: Request) -> Result<Response> {
    Ok(Response::text(shoal_metrics::scrape()))
}
