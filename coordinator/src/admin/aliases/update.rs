//! Requests that add and remove aliases.

use std::sync::Arc;

use serde_json::Value;
use shoal_dsl::json::{boolean, failed_field, object, one_or_many, string, strings, unknown_field};
use shoal_model::{ClusterState, Error, Result};
use shoal_rpc::master::{AliasAction, Task};

use super::parse::Definition;
use crate::Coordinator;
use crate::admin::change;
use crate::http::{Request, Response};
use crate::resolve::{IndexOptions, resolve};
use crate::security::{actions::DELETE_INDEX, permit::Permit};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Verb {
    #[default]
    Add,
    Remove,
    RemoveIndex,
}

/// An action as the client wrote it, before its index expressions are resolved.
#[derive(Default)]
struct Action {
    verb: Verb,
    indices: Vec<String>,
    names: Vec<String>,
    definition: Definition,
    must_exist: Option<bool>,
}

pub(super) async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let mut indices = request.params.get("index").unwrap_or_default().to_owned();
    let mut name = request.params.get("name").unwrap_or_default().to_owned();
    let mut definition = Definition::default();
    let body = request.json()?;
    for (key, value) in body.as_ref().map(|body| object("alias", body)).transpose()?.into_iter().flatten() {
        match key.as_str() {
            "index" => indices = string(key, value)?,
            "alias" => name = string(key, value)?,
            _ if definition.read(key, value)? => {}
            _ => return Err(Error::illegal_argument(format!("unknown field [{key}]"))),
        }
    }
    let indices = non_empty("indices", indices.split(',').filter(|name| !name.is_empty()).map(Into::into).collect())?;
    let action = Action { indices, names: non_empty("alias", vec![name])?, definition, ..Action::default() };
    apply(&coordinator, &request, vec![action]).await
}

pub(super) async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let list = |param, label| non_empty(label, request.params.list(param).into_iter().map(Into::into).collect());
    let (indices, names) = (list("index", "indices")?, list("name", "aliases")?);
    apply(&coordinator, &request, vec![Action { verb: Verb::Remove, indices, names, ..Action::default() }]).await
}

pub(super) async fn actions(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (body, mut actions) = (request.required_json()?, Vec::new());
    for (key, value) in object("aliases", &body)? {
        if key != "actions" {
            return Err(unknown_field("aliases", key));
        }
        for action in one_or_many(value) {
            actions.push(Action::parse(action).map_err(|cause| failed_field("aliases", key, cause))?);
        }
    }
    if actions.is_empty() {
        return Err(Error::illegal_argument("No action specified"));
    }
    apply(&coordinator, &request, actions).await
}

async fn apply(coordinator: &Coordinator, request: &Request, actions: Vec<Action>) -> Result<Response> {
    let (state, permit, mut resolved) = (coordinator.state(), Permit::current()?, Vec::new());
    for action in actions {
        let indices = action.concrete_indices(&state)?;
        match action.verb {
            Verb::Add => {
                let mut pairs = action.names.iter().flat_map(|name| indices.iter().map(move |index| (name, index)));
                pairs.try_for_each(|(name, index)| permit.check_alias(name, index))?;
            }
            Verb::Remove => {}
            Verb::RemoveIndex => indices.iter().try_for_each(|name| permit.to(DELETE_INDEX).check(name))?,
        }
        request.charge.add(size_of_val(indices.as_slice()))?;
        resolved.push(action.on(indices));
        tokio::task::consume_budget().await;
    }
    change::acknowledge(coordinator, &request.params, Task::UpdateAliases(resolved)).await
}

/// The task for actions that name no index.
pub(in crate::admin) fn on_index(index: &Arc<str>, actions: &[Value]) -> Result<Task> {
    let bind = |action: &Value| {
        let mut action = action.clone();
        let bodies = action.as_object_mut().into_iter().flat_map(|verbs| verbs.values_mut());
        bodies.filter_map(Value::as_object_mut).for_each(|body| drop(body.insert("index".into(), (**index).into())));
        Ok(Action::parse(&action)?.on(vec![index.clone()]))
    };
    actions.iter().map(bind).collect::<Result<_>>().map(Task::UpdateAliases)
}

impl Action {
    fn on(self, indices: Vec<Arc<str>>) -> AliasAction {
        match self.verb {
            Verb::Add => AliasAction::Add { indices, names: self.names, alias: self.definition.finish() },
            Verb::Remove => AliasAction::Remove { indices, patterns: self.names, must_exist: self.must_exist },
            Verb::RemoveIndex => AliasAction::RemoveIndices(indices),
        }
    }

    fn parse(json: &Value) -> Result<Self> {
        let mut entries = object("alias_action", json)?.iter();
        let (Some((label, body)), None) = (entries.next(), entries.next()) else {
            return Err(Error::illegal_argument("an action must have one of [add], [remove] and [remove_index]"));
        };
        let verb = match label.as_str() {
            "add" => Verb::Add,
            "remove" => Verb::Remove,
            "remove_index" => Verb::RemoveIndex,
            _ => return Err(unknown_field("alias_action", label)),
        };
        let mut action = Self { verb, ..Self::default() };
        for (key, value) in object(label, body)? {
            let fault = match action.read(key, value) {
                Ok(true) => continue,
                Ok(false) => unknown_field(label, key),
                Err(cause) => failed_field(label, key, cause),
            };
            return Err(failed_field("alias_action", label, fault));
        }
        if action.indices.is_empty() {
            return Err(Error::illegal_argument("One of [index] or [indices] is required"));
        }
        if action.names.is_empty() && verb != Verb::RemoveIndex {
            return Err(Error::illegal_argument("One of [alias] or [aliases] is required"));
        }
        Ok(action)
    }

    /// False if the key is not one of this action's.
    fn read(&mut self, key: &str, value: &Value) -> Result<bool> {
        let (list, spellings) = match (key, self.verb) {
            ("index" | "indices", _) => (&mut self.indices, "[index] and [indices]"),
            ("alias" | "aliases", Verb::RemoveIndex) => {
                return Err(Error::illegal_argument(format!("[{key}] is unsupported for [REMOVE_INDEX]")));
            }
            ("alias" | "aliases", _) => (&mut self.names, "[alias] and [aliases]"),
            ("must_exist", Verb::Remove) => {
                self.must_exist = Some(boolean(key, value)?);
                return Ok(true);
            }
            (_, Verb::Add) => return self.definition.read(key, value),
            _ => return Ok(false),
        };
        if !list.is_empty() {
            return Err(Error::illegal_argument(format!("Only one of {spellings} is supported")));
        }
        *list = non_empty(key, strings(key, value)?)?;
        Ok(true)
    }

    fn concrete_indices(&self, state: &ClusterState) -> Result<Vec<Arc<str>>> {
        let options = IndexOptions {
            allow_no_indices: false,
            ignore_aliases: true,
            ignore_streams: true,
            ..IndexOptions::STRICT
        };
        let expressions: Vec<&str> = self.indices.iter().map(String::as_str).collect();
        Ok(resolve(state, &expressions, options)?.into_iter().map(|target| target.index.name.clone()).collect())
    }
}

fn non_empty(label: &str, names: Vec<String>) -> Result<Vec<String>> {
    if names.is_empty() {
        Err(Error::illegal_argument(format!("[{label}] can't be empty")))
    } else if names.iter().any(String::is_empty) {
        Err(Error::illegal_argument(format!("[{label}] can't be empty string")))
    } else {
        Ok(names)
    }
}
