//! Writing and getting documents. The coordinator routes their bytes; only data nodes and pipelines parse them.

mod action_line;
mod authorize;
mod batch;
mod bulk;
mod conditions;
mod copy;
mod deliver;
mod get;
mod heirs;
mod ids;
mod ingest;
mod look_up;
mod mget;
mod open_requests;
mod report;
mod route;
mod send;
mod single;
#[cfg(test)]
mod tests;
mod tokens;
mod update;
mod upsert;

pub use bulk::count_writes;
pub(crate) use copy::copy;
pub(crate) use get::{read_document, read_source};
pub(crate) use ids::IdGenerator;
pub(crate) use open_requests::OpenRequests;

use crate::http::{Method, Params, Request, Route};

pub(crate) fn routes() -> Vec<Route> {
    const PUT_OR_POST: &[Method] = &[Method::PUT, Method::POST];
    const GET_OR_HEAD: &[Method] = &[Method::GET, Method::HEAD];
    const CONDITIONS: &[&str] = &["if_primary_term", "if_seq_no", "version", "version_type"];
    let write =
        |route: Route| route.params(&["consistency", "refresh", "routing", "timeout", "wait_for_active_shards"]);
    let index = |route| write(route).params(CONDITIONS).params(&["op_type", "pipeline", "require_alias"]);
    let read =
        |route: Route| route.params(&["preference", "realtime", "refresh", "routing"]).params(Params::FETCH_SOURCE);
    vec![
        index(Route::new(PUT_OR_POST, &["/{index}/_doc/{id}"], single::index)),
        index(Route::new(&[Method::POST], &["/{index}/_doc"], single::index)),
        // Log shippers still send a mapping type, which means nothing any more.
        index(Route::new(&[Method::POST], &["/{index}/{type}"], single::index)).catch_all(),
        index(Route::new(PUT_OR_POST, &["/{index}/_create/{id}"], single::create)),
        write(Route::new(&[Method::DELETE], &["/{index}/_doc/{id}"], single::delete)).params(CONDITIONS),
        write(Route::new(&[Method::POST], &["/{index}/_update/{id}"], single::update))
            .params(CONDITIONS)
            .params(Params::FETCH_SOURCE)
            .params(&["doc_as_upsert", "require_alias", "retry_on_conflict"]),
        write(Route::new(PUT_OR_POST, &["/_bulk", "/{index}/_bulk"], bulk::bulk))
            .params(Params::FETCH_SOURCE)
            .params(&["pipeline", "require_alias"])
            .line_delimited(),
        read(Route::new(GET_OR_HEAD, &["/{index}/_doc/{id}"], get::document)).params(&[
            "stored_fields",
            "version",
            "version_type",
        ]),
        read(Route::new(GET_OR_HEAD, &["/{index}/_source/{id}"], get::source)).params(&["version", "version_type"]),
        read(Route::new(&[Method::GET, Method::POST], &["/_mget", "/{index}/_mget"], mget::mget))
            .params(Request::SOURCE_PARAMS)
            .params(&["stored_fields"]),
    ]
}
