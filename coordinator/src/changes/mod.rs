//! `_changes`: the committed writes and deletes of indices, from a cursor on.

mod cursor;
mod poll;
mod primaries;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use primaries::Primaries;
use serde_json::{Value, json};
use shoal_dsl::query::Query;
use shoal_mapping::Mapping;
use shoal_model::{Error, ErrorKind, IndexMeta, Result};
use shoal_rpc::changes::Change;

use self::cursor::{Cursor, Track};
use self::poll::{Found, Poll};
use crate::Coordinator;
use crate::admin::described_bytes;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;
use crate::search::{QUERY_STRING_PARAMS, body_object, overlay_query};
use crate::security::{actions, permit::Permit};

const DEFAULT_SIZE: usize = 1000;
const MOST_SIZE: usize = 10_000;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) fn routes() -> Vec<Route> {
    vec![
        Route::new(&[Method::GET, Method::POST], &["/{index}/_changes"], changes)
            .params(&["include_definitions", "since", "size", "timeout"])
            .params(QUERY_STRING_PARAMS)
            .params(IndexOptions::PARAMS),
    ]
}

async fn changes(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, mut body) = (&request.params, body_object(request.json()?)?);
    if let Some(key) = body.keys().find(|key| !["query", "since"].contains(&key.as_str())) {
        return Err(Error::parsing(format!("request does not support [{key}]")));
    }
    overlay_query(params, &mut body)?;
    body.get("query").map(Query::parse).transpose()?;
    let size = params.int("size")?.map_or(Ok(DEFAULT_SIZE), usize::try_from).ok().filter(|size| *size <= MOST_SIZE);
    let size = size.ok_or_else(|| Error::illegal_argument(format!("[size] must be from 0 to [{MOST_SIZE}]")))?;
    let timeout = params.time("timeout")?.unwrap_or_default();
    if timeout > LONGEST_TIMEOUT {
        return Err(Error::illegal_argument("[timeout] may be at most [5m]"));
    }
    let since = match (params.get("since"), body.get("since")) {
        (Some(since), None) => Some(since),
        (None, Some(Value::String(since))) => Some(since.as_str()),
        (None, None | Some(Value::Null)) => None,
        _ => return Err(Error::illegal_argument("give [since] once, as a string")),
    };
    let (state, expression) = (coordinator.state(), params.get("index").unwrap_or_default());
    let cursor = match since {
        None | Some("" | "0" | "now") => Cursor::new(&state, expression),
        Some(text) => Cursor::decode(text, &state, expression)?,
    };
    let options = IndexOptions::OPEN.with_params(params)?;
    let (query, begins_now) = (body.get("query"), since == Some("now"));
    let poll = Poll { coordinator: &coordinator, expression, options, query, size, cursor, begins_now };
    let with_definitions = params.flag("include_definitions", false)?;
    let (found, cursor) = poll.run(timeout).await?;
    let defined = if with_definitions { Some(indices_read(&coordinator, &found, &cursor).await?) } else { None };
    let bytes = found.bytes() + defined.iter().flatten().map(|index| described_bytes(index)).sum::<usize>();
    request.charge.add(2 * bytes)?;
    Ok(Response::json_bytes(coordinator.compute(bytes, move || render(&found, &cursor, defined)).await?))
}

/// Those that the changes come from. For a reader that is behind a rebuild, that is the index as it was before.
async fn indices_read(coordinator: &Coordinator, found: &Found, cursor: &Cursor) -> Result<Vec<Arc<IndexMeta>>> {
    let (state, permit) = (coordinator.view.catch_up(found.state).await?, Permit::current()?.to(actions::GET_INDEX));
    let read = |track: &Track| {
        let gone = || Error::new(ErrorKind::UnavailableShards, format!("[{}] has just gone; ask again", track.name));
        let index = state.index(track.index).ok_or_else(gone)?;
        permit.check_index(index).map(|()| index.clone())
    };
    cursor.tracks.iter().map(read).collect()
}

fn definition(index: &Arc<IndexMeta>) -> Result<(String, Value)> {
    let mappings = Mapping::from_stored(&index.mapping, &index.settings)?.to_json();
    Ok((index.name.to_string(), json!({"uuid": index.id, "settings": index.settings.explicit, "mappings": mappings})))
}

fn render(found: &Found, cursor: &Cursor, defined: Option<Vec<Arc<IndexMeta>>>) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(found.bytes());
    out.extend(b"{\"changes\":[");
    for name in &found.dropped {
        out.extend(format!("{},", json!({"op": "drop", "_index": name})).bytes());
    }
    for (index, changes) in &found.changes {
        changes.iter().for_each(|change| write_change(&mut out, index, change));
    }
    out.pop_if(|last| *last == b',');
    let failed = found.failures.len();
    let mut shards = json!({"total": found.shards, "successful": found.shards - failed, "failed": failed});
    if failed > 0 {
        shards["failures"] = found.failures.iter().map(|error| json!({"reason": error.to_json()})).collect();
    }
    out.extend(format!("],\"cursor\":\"{}\",\"pending\":{}", cursor.encode(), found.pending).bytes());
    if let Some(indices) = defined {
        let definitions = Value::Object(indices.iter().map(definition).collect::<Result<_>>()?);
        out.extend(format!(",\"definitions\":{definitions}").bytes());
    }
    out.extend(format!(",\"_shards\":{shards}}}").bytes());
    Ok(out)
}

/// With a comma after it.
fn write_change(out: &mut Vec<u8>, index: &str, change: &Change) {
    let mut field = |key: &str, value: Value| {
        out.extend(key.bytes());
        // Writing to memory cannot fail.
        drop(serde_json::to_writer(&mut *out, &value));
    };
    field("{\"op\":", if change.source.is_some() { "index" } else { "delete" }.into());
    field(",\"_index\":", index.into());
    field(",\"_id\":", (*change.id).into());
    change.routing.iter().for_each(|routing| field(",\"_routing\":", (**routing).into()));
    if let Some(routing) = change.moved_from.as_deref() {
        field(",\"_previous_routing\":", Some(routing).filter(|routing| !routing.is_empty()).into());
    }
    field(",\"_version\":", change.version.into());
    field(",\"_seq_no\":", change.seq_no.0.into());
    field(",\"_primary_term\":", change.term.0.into());
    if let Some(source) = change.source.as_ref().filter(|source| !source.is_empty()) {
        out.extend(b",\"_source\":");
        out.extend_from_slice(source);
    }
    out.extend(b"},");
}
