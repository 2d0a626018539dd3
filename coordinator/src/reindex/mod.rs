//! `_reindex`, `_update_by_query` and `_delete_by_query`: a scroll whose pages become bulks, both through the
//! coordinator's own REST API.

mod job;
mod parse;
mod plan;
mod progress;
mod remote;
mod script;
mod source;
mod worker;
mod writes;

use std::sync::Arc;

use shoal_model::{Error, Result};
use shoal_rpc::nodes::TaskOrder;

use self::plan::Kind;
pub use self::remote::Allowlist;
use crate::http::{Method, Request, Response, Route};
use crate::{Coordinator, tasks};

pub(crate) fn routes() -> Vec<Route> {
    let job = |paths, kind| {
        let start = move |coordinator, request| job::start(coordinator, request, kind);
        Route::new(&[Method::POST], paths, start).params(parse::JOB_PARAMS)
    };
    let by_query = |paths, kind| job(paths, kind).params(parse::SEARCH_PARAMS).params(parse::BY_QUERY_PARAMS);
    let rethrottles = &[
        "/_reindex/{task_id}/_rethrottle",
        "/_update_by_query/{task_id}/_rethrottle",
        "/_delete_by_query/{task_id}/_rethrottle",
    ];
    vec![
        job(&["/_reindex"], Kind::Reindex).params(&["require_alias"]),
        by_query(&["/{index}/_update_by_query"], Kind::Update).params(&["pipeline"]),
        by_query(&["/{index}/_delete_by_query"], Kind::Delete),
        Route::new(&[Method::POST], rethrottles, rethrottle).params(&["group_by", "requests_per_second"]),
    ]
}

async fn rethrottle(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    if !request.params.has("requests_per_second") {
        return Err(Error::illegal_argument("requests_per_second is a required parameter"));
    }
    tasks::order(&coordinator, &request, TaskOrder::Rethrottle(parse::rate(&request.params)?)).await
}
