//! Where indices are in their policies.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use shoal_lifecycle::{MANAGED, Managed, Status};
use shoal_model::{ClusterState, Error, IndexMeta, Result};

use super::paths;
use super::policies::{self, PAGE_PARAMS};
use crate::Coordinator;
use crate::admin::{ENTRY_BYTES, READ_PARAMS, named_indices, read_state};
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) fn routes() -> Vec<Route> {
    let route = Route::new(&[Method::GET, Method::POST], paths!("/explain/{index}", "/explain"), explain);
    vec![route.params(READ_PARAMS).params(PAGE_PARAMS).params(&["show_policy", "validate_action"])]
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Body {
    filter: Filter,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Filter {
    policy_id: Option<String>,
    state: Option<String>,
    action_type: Option<String>,
    failed: Option<bool>,
}

impl Filter {
    fn admits(&self, shown: &Value) -> bool {
        let is = |wanted: &Option<String>, seen: &Value| wanted.as_ref().is_none_or(|wanted| seen == wanted);
        is(&self.policy_id, &shown["policy_id"])
            && is(&self.state, &shown["state"]["name"])
            && is(&self.action_type, &shown["action"]["name"])
            && self.failed.is_none_or(|failed| shown["retry_info"]["failed"] == failed)
    }
}

async fn explain(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = read_state(&coordinator, &request)?;
    if request.params.flag("validate_action", false)? {
        return Err(Error::unsupported("[validate_action]"));
    }
    let Body { filter } = serde_json::from_value(request.json()?.unwrap_or(json!({})))
        .map_err(|why| Error::illegal_argument(why.to_string()))?;
    let work = move || {
        let (is_listing, shows_policy) = (request.indices().is_empty(), request.params.flag("show_policy", false)?);
        let options = IndexOptions { expand_hidden: is_listing, ..IndexOptions::ANY_STATE };
        let (mut shown, mut managed) = (Map::new(), 0);
        for index in named_indices(&state, &request, options)? {
            let record = state.record(MANAGED, &index.id.to_string());
            if is_listing && record.is_none() {
                continue;
            }
            let entry = describe(&state, &index, record.map(|it| it.parse()).transpose()?, shows_policy);
            if filter.admits(&entry) {
                request.charge.add(2 * ENTRY_BYTES)?;
                managed += usize::from(record.is_some());
                shown.insert(index.name.to_string(), entry);
            }
        }
        if is_listing {
            let names;
            (names, managed) = policies::page(&request.params, shown.keys().cloned().collect(), "managed_index.index")?;
            shown = names.into_iter().filter_map(|name| shown.swap_remove_entry(&name)).collect();
        }
        shown.insert("total_managed_indices".into(), managed.into());
        Ok(Response::json(&shown.into()))
    };
    coordinator.compute(usize::MAX, work).await
}

fn describe(state: &ClusterState, index: &IndexMeta, managed: Option<Managed>, shows_policy: bool) -> Value {
    let id = managed.as_ref().map(|managed| &managed.policy.id);
    let mut body = json!({
        "index.plugins.index_state_management.policy_id": id,
        "index.opendistro.index_state_management.policy_id": id,
        "enabled": managed.as_ref().map(|managed| managed.status == Status::Running),
    });
    let Some(managed) = managed else { return body };
    let (stored, has_failed) = (managed.policy.load(state).ok(), managed.status == Status::Failed);
    let action = stored.as_ref().and_then(|it| it.policy.state(&managed.state).ok()?.actions.get(managed.action));
    let retries = managed.failures - u32::from(has_failed && managed.failures > 0);
    let details = json!({
        "index": index.name,
        "index_uuid": index.id,
        "policy_id": managed.policy.id,
        "policy_seq_no": managed.policy.stamp,
        "policy_primary_term": 1,
        "policy_completed": managed.status == Status::Completed,
        "rolled_over": !index.lineage.rollovers.is_empty(),
        "index_creation_date": index.created_millis,
        "state": {"name": managed.state, "start_time": managed.entered_millis},
        "action": {
            "name": action.map_or("transition".into(), |action| action.operation.name()),
            "start_time": managed.action_began_millis,
            "index": action.map_or(-1, |_| managed.action as i64),
            "failed": has_failed,
            "consumed_retries": retries,
            "last_retry_time": managed.failed_millis,
        },
        "retry_info": {"failed": has_failed, "consumed_retries": retries},
        "info": {"message": managed.message},
    });
    details.as_object().into_iter().flatten().for_each(|(key, value)| body[key] = value.clone());
    if let Some(stored) = stored.filter(|_| shows_policy) {
        body["policy"] = policies::describe(&managed.policy.id, &stored);
    }
    body
}
