//! Putting indices under a policy, changing or removing it, and retrying what has failed.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use shoal_lifecycle::{MANAGED, Managed, PolicyChange, Status, Version};
use shoal_model::{ClusterState, Error, ErrorKind, Expected, RecordEdit, Result};
use shoal_rpc::master::Task;

use super::paths;
use crate::Coordinator;
use crate::admin::{ENTRY_BYTES, change, named_indices, now_millis};
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

/// The job may move an index on while a request is planned.
const ATTEMPTS: usize = 10;

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(&[Method::POST], paths!("/add/{index}", "/add"), add),
        Route::new(&[Method::POST], paths!("/change_policy/{index}", "/change_policy"), change_policy),
        Route::new(&[Method::POST], paths!("/remove/{index}", "/remove"), remove),
        Route::new(&[Method::POST], paths!("/retry/{index}", "/retry"), retry),
    ];
    routes.map(|route| route.params(change::PARAMS)).into()
}

enum Verdict {
    Put(Managed),
    Remove,
    Skip,
    Refuse(String),
}

fn unmanaged() -> Verdict {
    Verdict::Refuse("This index is not being managed".into())
}

fn body<T: DeserializeOwned>(request: &Request) -> Result<T> {
    serde_json::from_value(request.json()?.unwrap_or(json!({}))).map_err(|why| Error::illegal_argument(why.to_string()))
}

/// Decides on each index that the request names, and commits all together.
async fn edit(
    coordinator: &Coordinator,
    request: &Request,
    decide: impl Fn(&ClusterState, Option<Managed>) -> Verdict,
) -> Result<Response> {
    if request.indices().is_empty() {
        return Err(Error::illegal_argument("Missing indices"));
    }
    let mut attempts = 1..=ATTEMPTS;
    loop {
        let state = coordinator.state();
        let indices = named_indices(&state, request, IndexOptions::ANY_STATE)?;
        request.charge.add(indices.len() * ENTRY_BYTES)?;
        let (mut edits, mut failed) = (Vec::<RecordEdit>::new(), Vec::new());
        for index in indices {
            let key = index.id.to_string();
            let record = state.record(MANAGED, &key);
            match decide(&state, record.map(|record| record.parse()).transpose()?) {
                Verdict::Put(managed) => edits.push(MANAGED.put(&key, Expected::unchanged(record), &managed)?),
                Verdict::Remove => edits.push(shoal_lifecycle::forget(index.id)),
                Verdict::Skip => {}
                Verdict::Refuse(why) => {
                    failed.push(json!({"index_name": index.name, "index_uuid": key, "reason": why}))
                }
            }
        }
        let answer = json!({"updated_indices": edits.len(), "failures": !failed.is_empty(), "failed_indices": failed});
        match change::commit(coordinator, &request.params, Task::EditRecords(edits)).await {
            Err(error) if error.kind() == ErrorKind::VersionConflict && attempts.next().is_some() => {
                coordinator.submit(Task::Barrier).await?;
            }
            outcome => return outcome.map(|_| Response::json(&answer)),
        }
    }
}

async fn add(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        policy_id: String,
    }
    let state = coordinator.state();
    let version = Version::current(&state, &body::<Body>(&request)?.policy_id)?;
    let fresh = Managed::begin(version.load(&state)?.policy.default_state, version, now_millis());
    let taken = "This index already has a policy, use the update policy API to update index policies";
    let decide = |_: &ClusterState, managed| match managed {
        None => Verdict::Put(fresh.clone()),
        Some(_) => Verdict::Refuse(taken.into()),
    };
    edit(&coordinator, &request, decide).await
}

async fn change_policy(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        policy_id: String,
        state: Option<String>,
        #[serde(default)]
        include: Vec<Filter>,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Filter {
        state: Option<String>,
        policy_id: Option<String>,
    }
    let (Body { policy_id, state: first, include }, state) = (body(&request)?, coordinator.state());
    let policy = Version::current(&state, &policy_id)?;
    let target = policy.load(&state)?.policy;
    first.iter().try_for_each(|name| target.state(name).map(drop))?;
    let change = Some(PolicyChange { policy, state: first });
    let admits = |filter: &Filter, managed: &Managed| {
        filter.state.as_ref().is_none_or(|state| *state == managed.state)
            && filter.policy_id.as_ref().is_none_or(|id| *id == managed.policy.id)
    };
    let decide = |_: &ClusterState, managed: Option<Managed>| match managed {
        None if include.iter().any(|filter| filter.policy_id.is_some()) => Verdict::Skip,
        None => unmanaged(),
        Some(managed) if !include.is_empty() && !include.iter().any(|it| admits(it, &managed)) => Verdict::Skip,
        Some(managed) => Verdict::Put(Managed { change: change.clone(), ..managed }),
    };
    edit(&coordinator, &request, decide).await
}

async fn remove(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    edit(&coordinator, &request, |_, managed| managed.map_or_else(unmanaged, |_| Verdict::Remove)).await
}

async fn retry(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        state: Option<String>,
    }
    let (Body { state: first }, now) = (body(&request)?, now_millis());
    let decide = |state: &ClusterState, managed: Option<Managed>| match (managed, &first) {
        (None, _) => unmanaged(),
        (Some(managed), _) if managed.status != Status::Failed => {
            Verdict::Refuse("This index is not in failed state".into())
        }
        (Some(managed), None) => Verdict::Put(managed.retried(now).saying("Pending retry of failed managed index")),
        (Some(managed), Some(name)) => {
            match managed.policy.load(state).and_then(|it| it.policy.state(name).map(drop)) {
                Ok(()) => Verdict::Put(managed.entering(name, now)),
                Err(why) => Verdict::Refuse(why.to_string()),
            }
        }
    };
    edit(&coordinator, &request, decide).await
}
