//! `_cluster/reroute` and `_cluster/allocation/explain`. The master decides; this reads the requests.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_dsl::json::{boolean, integer, object, string, unknown_field, wrong_type};
use shoal_model::{ClusterState, Error, Result};
use shoal_rpc::allocation::{Action, Command, CopyName, Question, Rehearsal, Reroute};
use shoal_rpc::master::Task;

use super::ask;
use super::state::{METRICS, StateView};
use crate::Coordinator;
use crate::admin::change;
use crate::http::{Method, Request, Response, Route};

const MAX_COMMANDS: usize = 10_000;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(&[Method::POST], &["/_cluster/reroute"], reroute).params(change::PARAMS).params(&[
            "dry_run",
            "explain",
            "flat_settings",
            "metric",
            "retry_failed",
        ]),
        Route::new(&[Method::GET, Method::POST], &["/_cluster/allocation/explain"], explain)
            .params(Request::SOURCE_PARAMS)
            .params(&["cluster_manager_timeout", "include_disk_info", "include_yes_decisions", "master_timeout"]),
    ]
}

/// The members of an object, each of which must be asked for.
struct Fields<'a> {
    owner: &'a str,
    rest: Map<String, Value>,
}

impl<'a> Fields<'a> {
    fn of(owner: &'a str, value: &Value) -> Result<Self> {
        Ok(Self { owner, rest: object(owner, value)?.clone() })
    }

    fn optional<T>(&mut self, key: &str, read: fn(&str, &Value) -> Result<T>) -> Result<Option<T>> {
        self.rest.remove(key).filter(|value| !value.is_null()).map(|value| read(key, &value)).transpose()
    }

    fn required<T>(&mut self, key: &str, read: fn(&str, &Value) -> Result<T>) -> Result<T> {
        let owner = self.owner;
        self.optional(key, read)?.ok_or_else(|| Error::validation([format!("[{owner}] lacks the parameter [{key}]")]))
    }

    fn flag(&mut self, key: &str) -> Result<bool> {
        Ok(self.optional(key, boolean)?.unwrap_or(false))
    }

    fn finish(self) -> Result<()> {
        self.rest.keys().next().map_or(Ok(()), |key| Err(unknown_field(self.owner, key)))
    }
}

fn shard_number(key: &str, value: &Value) -> Result<u32> {
    integer(key, value)?.try_into().map_err(|_| Error::illegal_argument(format!("[{key}] must not be negative")))
}

async fn reroute(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let params = &request.params;
    let mut body = Fields::of("cluster_reroute", &request.json()?.unwrap_or(json!({})))?;
    let commands = body.optional("commands", parse_commands)?.unwrap_or_default();
    let dry_run = params.flag("dry_run", body.flag("dry_run")?)?;
    body.finish()?;
    let (explains, retry_failed) = (params.flag("explain", false)?, params.flag("retry_failed", false)?);
    let by_default: Vec<&str> = METRICS.into_iter().filter(|metric| *metric != "metadata").collect();
    let view = StateView::of(params, &by_default)?;
    let reroute = Reroute { commands, retry_failed, skips_refused: explains };

    let rehearsal: Option<Rehearsal> = match dry_run || explains {
        true => Some(ask(&coordinator, params, Question::Rehearse(reroute.clone())).await?),
        false => None,
    };
    let acknowledged = dry_run || change::commit(&coordinator, params, Task::Reroute(reroute.clone())).await?;
    let mut state = ClusterState::clone(&coordinator.state());
    rehearsal.iter().filter(|_| dry_run).flat_map(|it| &it.changes).for_each(|change| state.apply_change(change));

    let mut answer = json!({"acknowledged": acknowledged});
    if !view.is_empty() {
        let indices = state.indices_with_prefix("").cloned().collect();
        answer["state"] = view.render(&coordinator, &request, Arc::new(state), indices).await?;
    }
    if let Some(rehearsal) = rehearsal.filter(|_| explains) {
        let explanation = |(command, decisions): (&Command, Value)| json!({"command": command.action.name(), "parameters": parameters(command), "decisions": decisions});
        answer["explanations"] = reroute.commands.iter().zip(rehearsal.decisions).map(explanation).collect();
    }
    Ok(Response::json(&answer))
}

fn parse_commands(key: &str, value: &Value) -> Result<Vec<Command>> {
    let items = value.as_array().ok_or_else(|| wrong_type("cluster_reroute", key, value))?;
    if items.len() > MAX_COMMANDS {
        return Err(Error::illegal_argument(format!("a reroute may have at most [{MAX_COMMANDS}] commands")));
    }
    let one = |item| match object(key, item)?.iter().collect::<Vec<_>>()[..] {
        [(name, fields)] => parse_command(name, fields),
        _ => Err(Error::parsing("each of [commands] must be an object with one key, the name of the command")),
    };
    items.iter().map(one).collect()
}

fn parse_command(name: &str, value: &Value) -> Result<Command> {
    let mut fields = Fields::of(name, value)?;
    let action = match name {
        "move" => Action::MoveTo(fields.required("to_node", string)?),
        "cancel" => Action::Cancel { allow_primary: fields.flag("allow_primary")? },
        "allocate_replica" => Action::AllocateReplica,
        "allocate_stale_primary" => Action::AllocateStalePrimary { accept_data_loss: fields.flag("accept_data_loss")? },
        "allocate_empty_primary" => Action::AllocateEmptyPrimary { accept_data_loss: fields.flag("accept_data_loss")? },
        _ => return Err(unknown_field("commands", name)),
    };
    let (index, shard) = (fields.required("index", string)?, fields.required("shard", shard_number)?);
    let node = fields.required(if name == "move" { "from_node" } else { "node" }, string)?;
    fields.finish().map(|()| Command { index, shard, node, action })
}

fn parameters(Command { index, shard, node, action }: &Command) -> Value {
    let node_key = if matches!(action, Action::MoveTo(_)) { "from_node" } else { "node" };
    let mut body = json!({"index": index, "shard": shard, node_key: node});
    match action {
        Action::MoveTo(target) => body["to_node"] = json!(target),
        Action::Cancel { allow_primary } => body["allow_primary"] = json!(allow_primary),
        Action::AllocateReplica => {}
        Action::AllocateStalePrimary { accept_data_loss } | Action::AllocateEmptyPrimary { accept_data_loss } => {
            body["accept_data_loss"] = json!(accept_data_loss)
        }
    }
    body
}

async fn explain(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let params = &request.params;
    let mut fields = Fields::of("cluster/allocation/explain", &request.json()?.unwrap_or(json!({})))?;
    let copy = match fields.rest.is_empty() {
        true => None,
        false => Some(CopyName {
            index: fields.required("index", string)?,
            shard: fields.required("shard", shard_number)?,
            is_primary: fields.required("primary", boolean)?,
            node: fields.optional("current_node", string)?,
        }),
    };
    fields.finish()?;
    let question = Question::Explain {
        copy,
        include_yes_decisions: params.flag("include_yes_decisions", false)?,
        include_disk_info: params.flag("include_disk_info", false)?,
    };
    Ok(Response::json(&ask(&coordinator, params, question).await?))
}
