//! Jobs: tasks that go on without their client, and the index that keeps their results.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::{Value, json};
use shoal_model::{Error, ErrorKind, Result};

use super::{Caller, Running, Task, render};
use crate::Coordinator;
use crate::http::{Method, Params, Response};
use crate::security::{Authority, permit::Permit};

const INDEX: &str = ".tasks";
const OWNER: &str = "owner";
/// With pauses that double, these span about four minutes.
const STORE_ATTEMPTS: u32 = 11;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Runs `work` to its end, whatever becomes of the client. One that does not wait gets the task's id, and the result
/// is stored for it before the task ends.
pub(crate) async fn run_job(
    coordinator: &Arc<Coordinator>,
    task: Running,
    client_waits: bool,
    work: impl Future<Output = Result<Response>> + Send + 'static,
) -> Result<Response> {
    let bug = || Error::new(ErrorKind::IllegalState, "this job met a bug in Shoal; the server's log has more");
    let work = AssertUnwindSafe(Permit::current()?.run(work))
        .catch_unwind()
        .map(move |outcome| outcome.unwrap_or_else(|_| Err(bug())));
    if client_waits {
        return tokio::spawn(async move { task.metered(work).await }).await.unwrap_or_else(|_| Err(bug()));
    }
    let (coordinator, id) = (coordinator.clone(), task.id);
    tokio::spawn(async move {
        let outcome = task.metered(work).await;
        if let Err(error) = store(&coordinator, &task, outcome).await {
            tracing::warn!("the result of task [{id}] could not be stored: {error}");
        }
    });
    Ok(Response::json(&json!({"task": id.to_string()})))
}

async fn store(coordinator: &Arc<Coordinator>, task: &Task, outcome: Result<Response>) -> Result<()> {
    let mut result = json!({"completed": true, "task": render::task(&task.report(true), false)});
    match outcome {
        Ok(response) => result["response"] = serde_json::from_slice(&response.into_body()).unwrap_or_default(),
        Err(error) => result["error"] = error.to_json(),
    }
    let caller = task.as_caller();
    caller.authority.owner().into_iter().for_each(|owner| result[OWNER] = owner.into());
    let (caller, id, result) =
        (Caller { authority: Authority::Unlimited, ..caller }, task.id.to_string(), result.to_string());
    let mut pauses = (1..STORE_ATTEMPTS).map(|attempt| FIRST_PAUSE * (1 << (attempt - 1)));
    loop {
        match (write(coordinator, &caller, &id, &result).await, pauses.next()) {
            (Err(error), Some(pause)) if matches!(error.status(), 429 | 503) => tokio::time::sleep(pause).await,
            (outcome, _) => return outcome,
        }
    }
}

async fn write(coordinator: &Arc<Coordinator>, caller: &Caller, id: &str, result: &str) -> Result<()> {
    if coordinator.state().index_named(INDEX).is_none() {
        let index = Params::of([("index", INDEX)]);
        match coordinator.invoke(caller, (Method::PUT, "/{index}"), index, definition().to_string()).await {
            Err(error) if error.kind() != ErrorKind::ResourceAlreadyExists => return Err(error),
            _ => {}
        }
    }
    let params = Params::of([("index", INDEX), ("id", id), ("pipeline", "_none")]);
    coordinator.invoke(caller, (Method::PUT, "/{index}/_doc/{id}"), params, result.to_owned()).await.map(drop)
}

fn definition() -> Value {
    let of_type = |name| json!({"type": name});
    let task = json!({
        "action": of_type("keyword"),
        "cancellable": of_type("boolean"),
        "cancelled": of_type("boolean"),
        "description": of_type("text"),
        "id": of_type("long"),
        "node": of_type("keyword"),
        "parent_task_id": of_type("keyword"),
        "running_time_in_nanos": of_type("long"),
        "start_time_in_millis": of_type("long"),
        "type": of_type("keyword"),
    });
    json!({
        "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1"},
        "mappings": {"dynamic": false, "properties": {"completed": of_type("boolean"), "task": {"properties": task}}},
    })
}

/// With an `owner`, only that caller's.
pub(super) async fn stored_result(
    coordinator: &Arc<Coordinator>,
    id: &str,
    owner: Option<String>,
) -> Result<Option<Value>> {
    let (route, params) = ((Method::GET, "/{index}/_source/{id}"), Params::of([("index", INDEX), ("id", id)]));
    match coordinator.invoke_for_json(&Caller::default(), route, params, "").await {
        Err(error) if error.status() == 404 => Ok(None),
        Err(error) => Err(error),
        Ok(mut result) => {
            let stored = result.as_object_mut().and_then(|entries| entries.shift_remove(OWNER));
            Ok((owner.is_none() || owner.map(Value::from) == stored).then_some(result))
        }
    }
}
