//! Stored scripts, trying a script out, search templates, and the evaluation of rankings.

mod execute;
mod metrics;
mod rank_eval;
mod stored;
mod templates;

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::{Error, Result};
use shoal_script::Context;

use crate::Coordinator;
use crate::admin::change;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;
use crate::search::with_search_params;

/// The context of `mustache`, which no other language has.
const TEMPLATE: &str = "template";

pub(crate) fn routes() -> Vec<Route> {
    let reads = [Method::GET, Method::POST];
    let one = &["/_scripts/{id}"];
    vec![
        Route::new(&[Method::PUT, Method::POST], &["/_scripts/{id}", "/_scripts/{id}/{context}"], stored::put)
            .params(change::PARAMS),
        Route::new(&[Method::GET], one, stored::get).params(&["cluster_manager_timeout", "master_timeout"]),
        Route::new(&[Method::DELETE], one, stored::delete).params(change::PARAMS),
        Route::new(&reads, &["/_scripts/painless/_execute"], execute::execute).params(Request::SOURCE_PARAMS),
        Route::new(&[Method::GET], &["/_scripts/painless/_context"], painless_contexts).params(&["context"]),
        Route::new(&[Method::GET], &["/_script_context"], contexts),
        Route::new(&[Method::GET], &["/_script_language"], languages),
        Route::new(&reads, &["/_render/template", "/_render/template/{id}"], templates::render)
            .params(Request::SOURCE_PARAMS),
        with_search_params(Route::new(&reads, &["/_search/template", "/{index}/_search/template"], templates::search))
            .params(&["explain", "profile", "scroll"]),
        with_search_params(Route::new(
            &reads,
            &["/_msearch/template", "/{index}/_msearch/template"],
            templates::search_many,
        ))
        .params(&["max_concurrent_searches"])
        .line_delimited(),
        Route::new(&reads, &["/_rank_eval", "/{index}/_rank_eval"], rank_eval::evaluate)
            .params(Request::SOURCE_PARAMS)
            .params(IndexOptions::PARAMS)
            .params(&["search_type"]),
    ]
}

async fn contexts(_: Arc<Coordinator>, _: Request) -> Result<Response> {
    let method = |name: &str, returns: &str| json!({"name": name, "return_type": returns, "params": []});
    let getter = |variable: &&str| {
        let returns = match *variable {
            "params" | "doc" | "ctx" | "state" => "java.util.Map",
            "states" => "java.util.List",
            "values" => "double[]",
            "_score" => "double",
            _ => "java.lang.Object",
        };
        method(&format!("get{}{}", variable[..1].to_uppercase(), &variable[1..]), returns)
    };
    let describe = |context: &Context| {
        let methods =
            [method("execute", &context.return_type())].into_iter().chain(context.variables().iter().map(getter));
        json!({"name": context.name(), "methods": Value::from_iter(methods)})
    };
    Ok(Response::json(&json!({"contexts": Value::from_iter(Context::ALL.iter().map(describe))})))
}

async fn painless_contexts(_: Arc<Coordinator>, request: Request) -> Result<Response> {
    match request.params.get("context") {
        None => Ok(Response::json(&json!({"contexts": Value::from_iter(Context::ALL.iter().map(|it| it.name()))}))),
        // A method is found when it is called, so there is no list of them.
        Some(name) if Context::named(name).is_some() => Err(Error::unsupported("listing the classes of a [context]")),
        Some(name) => Err(Error::illegal_argument(format!("script context [{name}] not found"))),
    }
}

async fn languages(_: Arc<Coordinator>, _: Request) -> Result<Response> {
    let names = |takes: fn(Context) -> bool| {
        Value::from_iter(Context::ALL.iter().filter(|context| takes(**context)).map(|context| context.name()))
    };
    Ok(Response::json(&json!({
        "types_allowed": ["inline", "stored"],
        "language_contexts": [
            {"language": "expression", "contexts": names(Context::takes_expressions)},
            {"language": "mustache", "contexts": [TEMPLATE]},
            {"language": "painless", "contexts": names(|_| true)},
        ],
    })))
}
