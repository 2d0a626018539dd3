//! Storing and reading policies.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_lifecycle::{POLICIES, Policy, RETIRED, StoredPolicy, Version};
use shoal_model::{ClusterState, Error, ErrorKind, Expected, RecordEdit, Result};
use shoal_rpc::master::Task;
use shoal_source::glob;

use super::paths;
use crate::Coordinator;
use crate::admin::{ENTRY_BYTES, change, now_millis};
use crate::http::{Method, Params, Request, Response, Route};

/// The master reads them all for each new index.
const MAX_POLICIES: usize = 1000;
const MAX_ID_BYTES: usize = 255;
/// A policy's `_seq_no` is the version of its record, which never repeats.
const PRIMARY_TERM: i64 = 1;
const SCHEMA_VERSION: u32 = 1;

pub(super) const PAGE_PARAMS: &[&str] = &["from", "queryString", "size", "sortField", "sortOrder"];

pub(super) fn routes() -> Vec<Route> {
    let changing = |route: Route| route.params(change::PARAMS).params(&["refresh"]);
    vec![
        changing(Route::new(&[Method::PUT], paths!("/policies/{id}"), put)).params(&["if_primary_term", "if_seq_no"]),
        changing(Route::new(&[Method::DELETE], paths!("/policies/{id}"), delete)),
        Route::new(&[Method::GET, Method::HEAD], paths!("/policies/{id}"), get),
        Route::new(&[Method::GET], paths!("/policies"), list).params(PAGE_PARAMS),
    ]
}

pub(super) fn describe(id: &str, stored: &StoredPolicy) -> Value {
    let Policy { description, default_state, states, ism_template } = &stored.policy;
    json!({
        "policy_id": id,
        "description": description,
        "last_updated_time": stored.updated_millis,
        "schema_version": SCHEMA_VERSION,
        "error_notification": null,
        "default_state": default_state,
        "states": states,
        "ism_template": ism_template,
    })
}

fn document(state: &ClusterState, id: &str) -> Result<Value> {
    let version = Version::current(state, id)?;
    let stored = version.load(state)?;
    Ok(json!({
        "_id": id,
        "_version": stored.revision,
        "_seq_no": version.stamp,
        "_primary_term": PRIMARY_TERM,
        "policy": describe(id, &stored),
    }))
}

/// Keeps the version that is about to be replaced, for the indices that run it.
fn retirement(state: &ClusterState, version: &Version) -> Result<RecordEdit> {
    RETIRED.put(&version.retired_name(), Expected::Anything, &version.load(state)?)
}

async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state, mut body) = (&request.params, coordinator.state(), request.required_json()?);
    let id = params.get("id").unwrap_or_default().to_owned();
    let json = body.get_mut("policy").map(Value::take).ok_or_else(|| Error::illegal_argument("[policy] is missing"))?;
    let old = Version::current(&state, &id).ok();
    check_version(params, &id, old.as_ref())?;
    let (is_new, name) = (old.is_none(), id.clone());
    let plan = move || {
        let policy = Policy::parse(json)?;
        check_company(&state, &name, &policy)?;
        let revision = old.as_ref().map_or(Ok(0), |old| old.load(&state).map(|it| it.revision))? + 1;
        let stored = StoredPolicy { revision, updated_millis: now_millis(), policy };
        let put = POLICIES.put(&name, Expected::unchanged(state.record(POLICIES, &name)), &stored);
        old.iter().map(|old| retirement(&state, old)).chain([put]).collect()
    };
    change::commit(&coordinator, params, Task::EditRecords(coordinator.compute(usize::MAX, plan).await?)).await?;
    let mut answer = document(&coordinator.state(), &id)?;
    answer["policy"] = json!({"policy": answer["policy"].take()});
    Ok(Response::json(&answer).with_status(if is_new { 201 } else { 200 }))
}

fn check_version(params: &Params, id: &str, old: Option<&Version>) -> Result<()> {
    let why = match (params.long("if_seq_no")?, params.long("if_primary_term")?, old) {
        (None, None, None) => return Ok(()),
        (Some(seq_no), Some(PRIMARY_TERM), Some(old)) if seq_no as u64 == old.stamp.0 => return Ok(()),
        (None, None, Some(_)) => "document already exists; an update needs [if_seq_no] and [if_primary_term]".into(),
        (.., Some(old)) => format!("current document has seqNo [{}] and primary term [{PRIMARY_TERM}]", old.stamp),
        (.., None) => "no document was found".into(),
    };
    Err(Error::new(ErrorKind::VersionConflict, format!("[{id}]: version conflict, {why}")))
}

fn check_company(state: &ClusterState, id: &str, policy: &Policy) -> Result<()> {
    let others = || state.records(POLICIES, "").filter(|(other, _)| *other != id);
    if id.len() > MAX_ID_BYTES || others().count() >= MAX_POLICIES {
        let most = format!("[{MAX_POLICIES}] policies, with ids of at most [{MAX_ID_BYTES}] bytes");
        return Err(Error::illegal_argument(format!("a cluster may have at most {most}")));
    }
    for (other, record) in others() {
        for (theirs, priority) in record.parse::<StoredPolicy>()?.policy.patterns() {
            let clashes = |(ours, own): &(&str, u64)| *own == priority && shoal_compose::overlap(ours, theirs);
            if let Some((ours, _)) = policy.patterns().find(clashes) {
                return Err(Error::illegal_argument(format!(
                    "New policy {id} has an ISM template with index pattern [{ours}] matching existing policy \
                     templates, please use a different priority than {priority}: [{other}] has [{theirs}]"
                )));
            }
        }
    }
    Ok(())
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    Ok(Response::json(&document(&coordinator.state(), request.params.get("id").unwrap_or_default())?))
}

/// The names that a listing shows, out of all in order, and how many matched.
pub(super) fn page<T: AsRef<str>>(params: &Params, mut names: Vec<T>, name_field: &str) -> Result<(Vec<T>, usize)> {
    if let Some(field) = params.get("sortField").filter(|field| field.trim_end_matches(".keyword") != name_field) {
        return Err(Error::unsupported(format_args!("sorting by [{field}]")));
    }
    let pattern = params.get("queryString").filter(|pattern| !pattern.is_empty()).unwrap_or("*");
    if pattern.contains([':', ' ', '"']) {
        return Err(Error::unsupported("a [queryString] that is not a name or a wildcard"));
    }
    names.retain(|name| glob(pattern, name.as_ref()));
    match params.get("sortOrder").unwrap_or("asc") {
        "asc" => {}
        "desc" => names.reverse(),
        other => return Err(Error::illegal_argument(format!("[sortOrder] must be [asc] or [desc], not [{other}]"))),
    }
    let count = |name, default| Ok::<_, Error>(params.int(name)?.map_or(default, |count| count.max(0) as usize));
    let total = names.len();
    Ok((names.into_iter().skip(count("from", 0)?).take(count("size", 20)?).collect(), total))
}

async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = coordinator.state();
    let (ids, total) =
        page(&request.params, state.records(POLICIES, "").map(|(id, _)| id).collect(), "policy.policy_id")?;
    request.charge.add(ids.len() * 8 * ENTRY_BYTES)?;
    let policies = ids.into_iter().map(|id| document(&state, id)).collect::<Result<Value>>()?;
    Ok(Response::json(&json!({"policies": policies, "total_policies": total})))
}

async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, id) = (coordinator.state(), request.params.get("id").unwrap_or_default());
    let old = Version::current(&state, id)?;
    let edits = vec![retirement(&state, &old)?, POLICIES.delete(id, Expected::Version(old.stamp))];
    change::commit(&coordinator, &request.params, Task::EditRecords(edits)).await?;
    Ok(Response::json(&json!({"_id": id, "_version": old.load(&state)?.revision + 1, "result": "deleted"})))
}
