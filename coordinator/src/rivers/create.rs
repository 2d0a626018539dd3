//! `PUT /_river/{name}`: a new river, or new options for one that goes on from where it is.

use std::sync::Arc;

use serde_json::json;
use shoal_model::{ClusterState, Error, ErrorKind, Expected, Result, chance};
use shoal_rivers::{Definition, Source};
use shoal_rpc::master::Task;
use shoal_security::Mandate;

use super::progress::{Progress, Pulse};
use super::record::{MIRRORS, Order, PROGRESS, RIVERS, River};
use super::{mirror, rights};
use crate::Coordinator;
use crate::admin::change::acknowledge;
use crate::http::{Request, Response};
use crate::security::permit::Permit;

const MAX_RIVERS: usize = 200;
/// With a prefix and the id, it fits in an identifier of PostgreSQL's.
const MAX_NAME_BYTES: usize = 40;

pub(super) async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let name = request.params.get("river").unwrap_or_default();
    check_name(name)?;
    let (body, state, permit) = (request.required_json()?, coordinator.state(), Permit::current()?);
    let definition = Definition::parse(&body)?;
    rights::check_writes(&permit, &state, &definition)?;
    rights::check_creation(&permit, &state, &definition)?;
    rights::check_host(&coordinator, &definition)?;
    let owner = request.caller.authority.user().map(|user| Mandate::of(&state, &user.principal)).transpose()?;
    let (river, edits) = if state.record(RIVERS, name).is_some() {
        let (old, expected) = River::find(&state, name)?;
        check_change(&old, &definition)?;
        let river = River { body, owner, ..old };
        let edit = river.edit(expected)?;
        (river, vec![edit])
    } else {
        check_room(&coordinator, &state, &definition).await?;
        let (name, id) = (name.to_owned(), chance::number());
        let river = River { name, id, revision: 0, body, owner, order: Order::Running, resyncs: 0 };
        let pulse = Pulse { caught_up_millis: chance::wall_clock_millis(), ..Pulse::default() };
        let progress = PROGRESS.put(&river.name, Expected::Anything, &Progress { pulse, ..Progress::default() })?;
        let mut edits = vec![river.edit(Expected::Absent)?, progress];
        if definition.source.is_mirrored() {
            edits.push(MIRRORS.put(&definition.index, Expected::Absent, &json!(river.name))?);
        }
        (river, edits)
    };
    if request.params.flag("verify", true)? {
        let checked = match &definition.source {
            Source::Postgres(source) => source.check(&river.outside_name()).await,
            Source::Rabbit(source) => source.check(&river.outside_name()).await,
            Source::Shoal(source) => source.check().await,
        };
        // The fault is in the definition or at the source, so a client must not take it for this node's and try another.
        checked.map_err(|error| Error::illegal_argument(error.reason()))?;
    }
    acknowledge(&coordinator, &request.params, Task::EditRecords(edits)).await
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    if name.len() <= MAX_NAME_BYTES && name.bytes().all(is_plain) && name.starts_with(char::is_alphanumeric) {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "the name of a river has up to {MAX_NAME_BYTES} of a-z, 0-9, - and _, and starts with a letter or a digit"
    )))
}

fn check_change(old: &River, new: &Definition) -> Result<()> {
    let was = old.definition()?;
    let fault = match old.order {
        Order::Promoted => "has been promoted".to_owned(),
        _ if !new.continues(&was) => format!("keeps [{}] in step with {}", was.index, was.source.subject()),
        // One that is being deleted may need a new password to drop its slot.
        _ => return Ok(()),
    };
    Err(Error::illegal_argument(format!("the river [{}] {fault}. Delete it first, or take another name", old.name)))
}

/// That a new river would destroy nothing by mistake.
async fn check_room(coordinator: &Arc<Coordinator>, state: &ClusterState, definition: &Definition) -> Result<()> {
    let index = &definition.index;
    if state.records(RIVERS, "").count() >= MAX_RIVERS {
        return Err(Error::illegal_argument(format!("a cluster may have at most [{MAX_RIVERS}] rivers")));
    }
    let fault = match (&definition.source, state.record(MIRRORS, index)) {
        (_, Some(other)) => format!("belongs to the river [{}]", other.value.as_str().unwrap_or_default()),
        _ if !state.has_name(index) => return Ok(()),
        (Source::Rabbit(_), _) => return Ok(()),
        (Source::Shoal(_), _) => "exists already. A follower creates its own".to_owned(),
        _ if state.index_named(index).is_none_or(|index| index.stream().is_some()) => {
            "is an alias or belongs to a data stream. A table needs an index of its own".to_owned()
        }
        (Source::Postgres(source), _) if source.overwrites || mirror::is_empty(coordinator, index).await? => {
            return Ok(());
        }
        _ => "has documents, which the river would replace or delete. [postgresql.overwrite] allows that".to_owned(),
    };
    Err(Error::new(ErrorKind::ResourceAlreadyExists, format!("the index [{index}] {fault}")))
}
