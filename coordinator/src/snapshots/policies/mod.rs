//! Snapshot management: policies that take snapshots on a schedule, and delete the old ones.

mod policy;
mod retention;
mod workflow;

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::chance::wall_clock_millis;
use shoal_model::{ClusterState, Error, ErrorKind, Expected, Record, RecordKind, Result, StateVersion};
use shoal_rpc::master::Task;
use shoal_source::glob;

use self::policy::{Policy, Stored};
use self::workflow::Workflows;
pub(super) use self::workflow::{due, step};
use super::{PATIENCE, commit};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};

/// By name, a [`Stored`].
const POLICY: RecordKind = RecordKind("snapshot_policy");
/// By the same name, its [`Workflows`]. They are apart so that running a policy leaves its sequence number alone.
const WORKFLOWS: RecordKind = RecordKind("snapshot_workflows");
/// Each is looked at every second.
const MOST_POLICIES: usize = 1000;
const PRIMARY_TERM: i64 = 1;

pub(super) fn routes() -> Vec<Route> {
    const ONE: &[&str] = &["/_plugins/_sm/policies/{name}"];
    vec![
        Route::new(&[Method::POST, Method::PUT], ONE, put).params(&["if_primary_term", "if_seq_no", "refresh"]),
        Route::new(&[Method::GET], ONE, get),
        Route::new(&[Method::DELETE], ONE, delete).params(&["refresh"]),
        Route::new(&[Method::GET], &["/_plugins/_sm/policies"], list).params(&[
            "from",
            "queryString",
            "size",
            "sortField",
            "sortOrder",
        ]),
        Route::new(&[Method::GET], &["/_plugins/_sm/policies/{name}/_explain"], explain),
        Route::new(&[Method::POST], &["/_plugins/_sm/policies/{name}/_start"], |node, request| {
            switch(node, request, true)
        }),
        Route::new(&[Method::POST], &["/_plugins/_sm/policies/{name}/_stop"], |node, request| {
            switch(node, request, false)
        }),
    ]
}

fn name_in(request: &Request) -> &str {
    request.params.get("name").unwrap_or_default()
}

fn find<'a>(state: &'a ClusterState, name: &str) -> Result<&'a Arc<Record>> {
    let absent = || Error::new(ErrorKind::Status, "Snapshot management policy not found").with_status(404);
    state.record(POLICY, name).ok_or_else(absent)
}

fn describe(name: &str, record: &Record) -> Result<Value> {
    let stored: Stored = record.parse()?;
    let mut policy = json!(stored.policy);
    policy["name"] = name.into();
    (policy["last_updated_time"], policy["enabled_time"]) =
        (stored.updated_millis.into(), stored.enabled_millis.into());
    Ok(json!({
        "_id": format!("{name}-sm-policy"),
        "_version": stored.version,
        "_seq_no": record.version,
        "_primary_term": PRIMARY_TERM,
        "sm_policy": policy,
    }))
}

async fn store(coordinator: &Coordinator, name: &str, expected: Expected, policy: Policy) -> Result<()> {
    let (state, now) = (coordinator.state(), wall_clock_millis());
    let old: Option<Stored> = state.record(POLICY, name).map(|record| record.parse()).transpose()?;
    if old.is_none() && state.records(POLICY, "").count() >= MOST_POLICIES {
        return Err(Error::illegal_argument(format!("a cluster may have at most [{MOST_POLICIES}] snapshot policies")));
    }
    let workflows = Workflows::of(&state, name)?.rescheduled(&policy, now)?;
    let enabled_millis = policy.enabled.then(|| old.as_ref().and_then(|old| old.enabled_millis).unwrap_or(now));
    let stored = Stored { policy, version: old.map_or(1, |old| old.version + 1), updated_millis: now, enabled_millis };
    let edits = vec![POLICY.put(name, expected, &stored)?, WORKFLOWS.put(name, Expected::Anything, &workflows)?];
    commit(coordinator, Task::EditRecords(edits), PATIENCE).await
}

async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (name, params) = (name_in(&request), &request.params);
    let policy = Policy::parse(name, request.required_json()?, wall_clock_millis())?;
    let expected = match (params.long("if_seq_no")?, params.long("if_primary_term")?) {
        _ if request.method == Method::POST => Expected::Absent,
        (Some(seq_no), Some(PRIMARY_TERM)) => Expected::Version(StateVersion(seq_no as u64)),
        (Some(_), Some(_)) => return Err(Error::new(ErrorKind::VersionConflict, "the policy's primary term is [1]")),
        _ => {
            return Err(Error::validation([
                "Sequence number and primary term must be provided when updating a policy",
            ]));
        }
    };
    store(&coordinator, name, expected, policy).await?;
    let status = if expected == Expected::Absent { 201 } else { 200 };
    Ok(Response::json(&describe(name, find(&coordinator.state(), name)?)?).with_status(status))
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let name = name_in(&request);
    Ok(Response::json(&describe(name, find(&coordinator.state(), name)?)?))
}

async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, params) = (coordinator.state(), &request.params);
    let count = |name, default| {
        let negative = |_| Error::illegal_argument(format!("[{name}] must not be negative"));
        usize::try_from(params.int(name)?.unwrap_or(default)).map_err(negative)
    };
    let pattern = params.get("queryString").unwrap_or("*");
    if pattern.contains([' ', '(', '"', '?', ':']) {
        return Err(Error::unsupported("a [queryString] other than a name with wildcards"));
    }
    let found = state.records(POLICY, "").filter(|(name, _)| glob(pattern, name));
    let mut policies = found.map(|(name, record)| describe(name, record)).collect::<Result<Vec<_>>>()?;
    match params.get("sortField").map(|field| field.strip_prefix("sm_policy.").unwrap_or(field)) {
        None | Some("name") => {}
        Some(time @ ("last_updated_time" | "enabled_time")) => {
            policies.sort_by_key(|it| it["sm_policy"][time].as_i64())
        }
        Some(other) => return Err(Error::unsupported(format_args!("sorting policies by [{other}]"))),
    }
    match params.get("sortOrder").map(str::to_lowercase).as_deref() {
        None | Some("asc") => {}
        Some("desc") => policies.reverse(),
        Some(other) => return Err(Error::illegal_argument(format!("[sortOrder] is [asc] or [desc], not [{other}]"))),
    }
    let page: Vec<_> = policies.iter().skip(count("from", 0)?).take(count("size", 20)?).collect();
    Ok(Response::json(&json!({"policies": page, "total_policies": policies.len()})))
}

async fn explain(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, patterns, mut policies) = (coordinator.state(), request.params.list("name"), Vec::new());
    for (name, record) in state.records(POLICY, "").filter(|(name, _)| patterns.iter().any(|it| glob(it, name))) {
        let mut body = json!({
            "name": name,
            "policy_seq_no": record.version,
            "policy_primary_term": PRIMARY_TERM,
            "enabled": record.parse::<Stored>()?.policy.enabled,
        });
        Workflows::of(&state, name)?.explain(&mut body);
        policies.push(body);
    }
    Ok(Response::json(&json!({"policies": policies})))
}

async fn switch(coordinator: Arc<Coordinator>, request: Request, enabled: bool) -> Result<Response> {
    let (state, name) = (coordinator.state(), name_in(&request));
    let record = find(&state, name)?;
    let policy = record.parse::<Stored>()?.policy;
    if policy.enabled != enabled {
        store(&coordinator, name, Expected::Version(record.version), Policy { enabled, ..policy }).await?;
    }
    Ok(Response::json(&json!({"acknowledged": true})))
}

/// Its snapshots stay.
async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, name) = (coordinator.state(), name_in(&request));
    let version = find(&state, name)?.parse::<Stored>()?.version;
    let edits = [POLICY, WORKFLOWS].map(|kind| kind.delete(name, Expected::Anything));
    commit(&coordinator, Task::EditRecords(edits.into()), PATIENCE).await?;
    Ok(Response::json(&json!({
        "_index": ".opendistro-ism-config",
        "_id": format!("{name}-sm-policy"),
        "_version": version + 1,
        "result": "deleted",
        "forced_refresh": true,
        "_shards": {"total": 1, "successful": 1, "failed": 0},
        "_seq_no": coordinator.state().version,
        "_primary_term": PRIMARY_TERM,
    })))
}
