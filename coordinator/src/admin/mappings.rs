//! Reading and changing mappings.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use shoal_mapping::Mapping;
use shoal_model::{IndexMeta, IndexSettings, Result};
use shoal_rpc::master::Task;
use shoal_rpc::rebuilds::Goal;

use super::{ENTRY_BYTES, READ_PARAMS, change, describe_each, named_indices, names_of, read_state, readable_indices};
use crate::http::{Method, Request, Response, Route};
use crate::resolve::{IndexOptions, write_index};
use crate::security::{actions, permit::Permit};
use crate::{Coordinator, rebuilds};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(&[Method::GET], &["/_mapping", "/_mappings", "/{index}/_mapping", "/{index}/_mappings"], get)
            .params(READ_PARAMS)
            .params(IndexOptions::PARAMS),
        Route::new(&[Method::GET], &["/_mapping/field/{fields}", "/{index}/_mapping/field/{fields}"], get_fields)
            .params(&["include_defaults", "local"])
            .params(IndexOptions::PARAMS),
        Route::new(&[Method::PUT, Method::POST], &["/{index}/_mapping", "/{index}/_mappings"], put)
            .params(change::PARAMS)
            .params(IndexOptions::PARAMS)
            .params(rebuilds::PARAMS)
            .params(&["rebuild", "write_index_only"]),
    ]
}

pub(super) fn parsed(index: &IndexMeta) -> Result<Mapping> {
    Mapping::from_stored(&index.mapping, &index.settings)
}

/// A tree of values is many times the size of its text.
pub(crate) fn described_bytes(index: &IndexMeta) -> usize {
    ENTRY_BYTES + 8 * index.mapping.len()
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let indices = readable_indices(&*read_state(&coordinator, &request)?, &request)?;
    describe_each(&coordinator, &request, indices, described_bytes, |index| {
        Ok(Some(json!({"mappings": parsed(index)?.to_json()})))
    })
    .await
}

async fn get_fields(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let with_defaults = request.params.flag("include_defaults", false)?;
    let indices = readable_indices(&*read_state(&coordinator, &request)?, &request)?;
    let patterns = field_patterns(&request);
    let describe = move |index: &IndexMeta| {
        Ok(Some(json!({"mappings": parsed(index)?.describe_fields(&patterns, with_defaults)})))
    };
    describe_each(&coordinator, &request, indices, described_bytes, describe).await
}

pub(super) fn field_patterns(request: &Request) -> Vec<String> {
    BTreeSet::from_iter(request.params.list("fields")).into_iter().map(str::to_owned).collect()
}

async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (mut mapping, state) = (request.required_json()?, coordinator.state());
    let options = IndexOptions { allow_no_indices: false, ..IndexOptions::ANY_STATE };
    let mut indices = names_of(&named_indices(&state, &request, options)?);
    if request.params.flag("write_index_only", false)? {
        let written = request.indices().into_iter().map(|name| Ok(write_index(&state, name)?.index.name.clone()));
        indices = written.collect::<Result<BTreeSet<_>>>()?.into_iter().collect();
    }
    if !request.params.flag("rebuild", false)? {
        return change::acknowledge(&coordinator, &request.params, Task::PutMapping { indices, mapping }).await;
    }
    // Whoever may write may add fields. Changing those that are there takes more.
    let permit = Permit::current()?.to(actions::REBUILD);
    indices.iter().filter_map(|name| state.index_named(name)).try_for_each(|index| permit.check_index(index))?;
    let settings = mapping.as_object_mut().and_then(|body| body.shift_remove("settings"));
    let settings = settings.as_ref().map(IndexSettings::flatten).transpose()?.unwrap_or_default();
    rebuilds::begin(&coordinator, &request, indices, Goal::Mapping(mapping, settings), None).await
}
