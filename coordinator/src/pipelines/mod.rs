//! Ingest pipelines and search pipelines: their APIs, and where they run.

mod search;
mod simulate;
mod stored;

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_ingest::search::SearchPipeline;
use shoal_ingest::{Catalog, Counters, Pipeline};
use shoal_model::{ClusterState, IndexSettings, Result};
use shoal_resources::{Cancel, Lane, Pool, PoolKind};

pub(crate) use self::search::Choice;
use crate::Coordinator;
use crate::admin::change;
use crate::http::{Method, Request, Response, Route};

pub(crate) fn routes() -> Vec<Route> {
    const MASTER: &[&str] = &["cluster_manager_timeout", "master_timeout"];
    let (ingest, search) = (&["/_ingest/pipeline/{id}"], &["/_search/pipeline/{id}"]);
    let simulations = &["/_ingest/pipeline/_simulate", "/_ingest/pipeline/{id}/_simulate"];
    vec![
        Route::new(&[Method::PUT], ingest, stored::put::<Pipeline>).params(change::PARAMS),
        Route::new(&[Method::GET], &["/_ingest/pipeline", "/_ingest/pipeline/{id}"], stored::get::<Pipeline>)
            .params(MASTER),
        Route::new(&[Method::DELETE], ingest, stored::delete::<Pipeline>).params(change::PARAMS),
        Route::new(&[Method::GET, Method::POST], simulations, simulate::simulate)
            .params(Request::SOURCE_PARAMS)
            .params(&["verbose"]),
        Route::new(&[Method::GET], &["/_ingest/processor/grok"], grok_patterns).params(&["s"]),
        Route::new(&[Method::PUT], search, stored::put::<SearchPipeline>).params(change::PARAMS),
        Route::new(&[Method::GET], &["/_search/pipeline", "/_search/pipeline/{id}"], stored::get::<SearchPipeline>)
            .params(MASTER),
        Route::new(&[Method::DELETE], search, stored::delete::<SearchPipeline>).params(change::PARAMS),
    ]
}

/// They are always sorted, which is what `s` asks for.
async fn grok_patterns(_: Arc<Coordinator>, request: Request) -> Result<Response> {
    request.params.bool("s")?;
    Ok(Response::json(&json!({"patterns": shoal_ingest::grok_patterns()})))
}

/// The id in a setting such as `index.final_pipeline`. A list is an id that no pipeline has.
pub(crate) fn named_by(settings: &IndexSettings, setting: &str) -> Option<Arc<str>> {
    settings.explicit.get(setting).map(|id| id.as_str().map_or_else(|| id.to_string().into(), Arc::from))
}

/// What one coordinator has compiled and counted.
pub(crate) struct Pipelines {
    pub ingest: Catalog<Pipeline>,
    search: Catalog<SearchPipeline>,
    pub documents: Counters,
    requests: Counters,
    responses: Counters,
    /// Its own, so that a slow pipeline holds up no request that has none.
    pool: Pool,
}

impl Pipelines {
    pub fn new() -> Self {
        Self {
            ingest: Catalog::default(),
            search: Catalog::default(),
            documents: Counters::default(),
            requests: Counters::default(),
            responses: Counters::default(),
            pool: Pool::of(PoolKind::Ingest),
        }
    }

    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    /// Runs work off the async workers, and cancels it if nobody waits for it any more.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(Cancel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cancel = Cancel::new();
        let _until_answered = cancel.on_drop();
        self.pool.offer(lane, move || work(cancel)).await?
    }

    /// The sections `ingest` and `search_pipeline` of this node's stats.
    pub fn stats(&self, state: &ClusterState) -> [(String, Value); 2] {
        let ingest = json!({"total": self.documents.to_json(), "pipelines": self.ingest.stats(state)});
        let search = json!({
            "total_request": self.requests.to_json(),
            "total_response": self.responses.to_json(),
            "pipelines": self.search.stats(state),
        });
        [("ingest".to_owned(), ingest), ("search_pipeline".to_owned(), search)]
    }

    /// The sections `ingest` and `search_pipelines` of a coordinator's info.
    pub fn info() -> Value {
        let list = |types: Vec<&str>| Value::from_iter(types.into_iter().map(|kind| json!({"type": kind})));
        let [request, response] = shoal_ingest::search::processor_types().map(list);
        json!({
            "ingest": {"processors": list(shoal_ingest::processor_types())},
            "search_pipelines": {
                "phase_results_processors": [],
                "request_processors": request,
                "response_processors": response,
            },
        })
    }
}
