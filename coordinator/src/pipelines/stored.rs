//! `_ingest/pipeline/{id}` and `_search/pipeline/{id}`

use std::sync::Arc;

use serde_json::{Map, Value};
use shoal_ingest::{NONE, Stored};
use shoal_model::{ClusterState, Error, ErrorKind, Expected, Record, Result};
use shoal_rpc::master::Task;
use shoal_script::Scripts;
use shoal_source::glob;

use crate::Coordinator;
use crate::admin::change::acknowledge;
use crate::http::{Request, Response};

const MAX_ID_BYTES: usize = 512;

pub(super) async fn put<P: Stored>(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let id = request.params.get("id").unwrap_or_default().to_owned();
    if id == NONE || id.len() > MAX_ID_BYTES {
        let reason = format!("the id of a pipeline cannot be [{NONE}] or longer than {MAX_ID_BYTES} bytes");
        return Err(Error::illegal_argument(reason));
    }
    let (definition, state, budget) =
        (request.required_json()?, coordinator.state(), coordinator.config.budget.clone());
    let check = move |cancel| {
        P::compile(&id, &definition, Some(&Scripts::new(state, budget, cancel)))?;
        P::KIND.put(&id, Expected::Anything, &definition)
    };
    let edit = coordinator.pipelines.run(Default::default(), check).await?;
    acknowledge(&coordinator, &request.params, Task::EditRecords(vec![edit])).await
}

fn matching<'a, P: Stored>(state: &'a ClusterState, pattern: &'a str) -> Vec<(&'a str, &'a Arc<Record>)> {
    match pattern.split_once('*') {
        Some((prefix, _)) => state.records(P::KIND, prefix).filter(|(id, _)| glob(pattern, id)).collect(),
        None => Vec::from_iter(state.record(P::KIND, pattern).map(|record| (pattern, record))),
    }
}

pub(super) async fn get<P: Stored>(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, patterns) = (coordinator.state(), request.params.get("id").unwrap_or("*"));
    let mut found = Map::new();
    for (id, record) in patterns.split(',').flat_map(|pattern| matching::<P>(&state, pattern)) {
        if !found.contains_key(id) {
            request.charge.add(shoal_dsl::json::weight(&record.value))?;
            found.insert(id.to_owned(), record.value.clone());
        }
    }
    let status = if found.is_empty() { 404 } else { 200 };
    Ok(Response::json(&Value::Object(found)).with_status(status))
}

pub(super) async fn delete<P: Stored>(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, pattern) = (coordinator.state(), request.params.get("id").unwrap_or_default());
    let edits =
        Vec::from_iter(matching::<P>(&state, pattern).iter().map(|(id, _)| P::KIND.delete(id, Expected::Anything)));
    if edits.is_empty() && pattern != "*" {
        return Err(Error::new(ErrorKind::ResourceNotFound, format!("pipeline [{pattern}] is missing")));
    }
    acknowledge(&coordinator, &request.params, Task::EditRecords(edits)).await
}
