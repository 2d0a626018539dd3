//! `_scripts/{id}`

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_dsl::json::{object, string};
use shoal_model::{Error, Result, Script, ScriptCode, ScriptOrigin};
use shoal_rpc::master::Task;
use shoal_script::{Context, Scripts, check_size};
use shoal_template::Template;

use super::TEMPLATE;
use crate::Coordinator;
use crate::admin::change::acknowledge;
use crate::http::{Request, Response};

const MAX_ID_BYTES: usize = 512;

fn id(request: &Request) -> Arc<str> {
    request.params.get("id").unwrap_or_default().into()
}

pub(super) async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let id = id(&request);
    if id.contains('#') || id.len() > MAX_ID_BYTES {
        return Err(Error::validation([format!("id cannot contain '#' or be longer than {MAX_ID_BYTES} bytes")]));
    }
    let code = Arc::new(read(&request.required_json()?)?);
    if let Some(context) = request.params.get("context").map(str::to_owned) {
        let code = code.clone();
        coordinator.compute(usize::MAX, move || check(code, &context)).await?;
    }
    acknowledge(&coordinator, &request.params, Task::PutScript(id, code)).await
}

fn read(body: &Value) -> Result<ScriptCode> {
    if let Some(key) = object("body", body)?.keys().find(|key| *key != "script") {
        return Err(Error::parsing(format!("unexpected field [{key}], expected [script]")));
    }
    let script = object("script", &body["script"])?;
    // Clients send `params`, as in any other script object. A stored script has none of its own.
    if let Some(key) =
        script.keys().find(|key| !["lang", "source", "code", "options", "params"].contains(&key.as_str()))
    {
        return Err(Error::parsing(format!("[script] unknown field [{key}]")));
    }
    let missing = |key| Error::illegal_argument(format!("must specify {key} for stored script"));
    let lang = string("lang", script.get("lang").ok_or_else(|| missing("lang"))?)?;
    if !["painless", "expression", "mustache"].contains(&lang.as_str()) {
        return Err(Error::illegal_argument(format!("unable to put stored script with unsupported lang [{lang}]")));
    }
    let source = script.get("source").or_else(|| script.get("code"));
    let mut code = source.and_then(|source| ScriptCode::new(&lang, source)).ok_or_else(|| missing("source"))?;
    if code.source.is_empty() {
        return Err(Error::illegal_argument("source cannot be empty"));
    }
    script.get("options").map(|options| code.add_options(object("options", options)?)).transpose()?;
    check_size(&code).map(|()| code)
}

/// Without a context there is no telling which variables a script has, so only this compiles it.
fn check(code: Arc<ScriptCode>, context: &str) -> Result<()> {
    match Context::named(context) {
        Some(context) => {
            let script = Script { origin: ScriptOrigin::Inline(code), params: serde_json::Map::new() };
            Scripts::default().compile(&script, context).map(drop)
        }
        None if context == TEMPLATE => Template::parse(&code).map(drop),
        None => Err(Error::illegal_argument(format!("Unknown context [{context}]"))),
    }
}

pub(super) async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let id = id(&request);
    Ok(match coordinator.state().script(&id) {
        Some(code) => {
            let script = Script { origin: ScriptOrigin::Inline(code.clone()), params: serde_json::Map::new() };
            Response::json(&json!({"_id": id, "found": true, "script": script.to_json()}))
        }
        None => Response::json(&json!({"_id": id, "found": false})).with_status(404),
    })
}

pub(super) async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    acknowledge(&coordinator, &request.params, Task::DeleteScript(id(&request))).await
}
