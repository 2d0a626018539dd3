//! Which pipeline a search has, and its way through that.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use shoal_dsl::json::{Object, boolean};
use shoal_ingest::search::{Exchange, SearchPipeline};
use shoal_ingest::{NONE, Stored};
use shoal_model::{ClusterState, Error, Result};
use shoal_resources::Cancel;
use shoal_script::Scripts;

use super::{Pipelines, named_by};
use crate::Coordinator;
use crate::http::{Charge, Params, parse_json};
use crate::resolve::{IndexOptions, resolve};

const INLINE_ID: &str = "_ad_hoc_pipeline";

pub(crate) struct Choice {
    origin: Origin,
    is_verbose: bool,
}

enum Origin {
    Stored(String),
    Inline(Value),
}

/// A search whose request processors have run.
pub(crate) struct Passage {
    pipelines: Arc<Pipelines>,
    pipeline: Arc<SearchPipeline>,
    exchange: Exchange,
}

impl Choice {
    pub const PARAMS: &[&str] = &["search_pipeline", "verbose_pipeline"];

    /// Takes what is said of pipelines out of the body.
    pub fn take(state: &ClusterState, params: &Params, body: &mut Object) -> Result<Option<Self>> {
        let verbose = body.shift_remove("verbose_pipeline").filter(|flag| !flag.is_null());
        let verbose = verbose.map(|flag| boolean("verbose_pipeline", &flag)).transpose()?;
        let is_verbose = params.bool("verbose_pipeline")?.or(verbose).unwrap_or(false);
        let origin = match (params.get("search_pipeline"), body.shift_remove("search_pipeline").unwrap_or_default()) {
            (Some(_), Value::Object(_)) => {
                return Err(Error::illegal_argument(
                    "Both named and inline search pipeline were specified. Please only specify one or the other.",
                ));
            }
            (Some(id), _) => Some(Origin::Stored(id.to_owned())),
            (None, Value::String(id)) => Some(Origin::Stored(id)),
            (None, Value::Null) => default_of(state, params).map(Origin::Stored),
            (None, definition) => Some(Origin::Inline(definition)),
        };
        match origin.filter(|origin| !matches!(origin, Origin::Stored(id) if id == NONE)) {
            None if is_verbose => {
                Err(Error::illegal_argument("The 'verbose pipeline' option requires a search pipeline to be defined."))
            }
            origin => Ok(origin.map(|origin| Self { origin, is_verbose })),
        }
    }

    /// Runs the request processors, which may change the body and the parameter `routing`.
    pub async fn begin(self, coordinator: &Coordinator, params: &mut Params, body: &mut Object) -> Result<Passage> {
        let (pipelines, state, budget) =
            (coordinator.pipelines.clone(), coordinator.state(), coordinator.config.budget.clone());
        let (given, routing) = (std::mem::take(body), params.get("routing").unwrap_or_default().to_owned());
        let process = move |cancel: Cancel| {
            let scripts = Scripts::new(state.clone(), budget.clone(), cancel.clone());
            let pipeline = match self.origin {
                Origin::Inline(definition) => {
                    Arc::new(SearchPipeline::compile(INLINE_ID, &definition, Some(&scripts))?)
                }
                Origin::Stored(id) => {
                    let missing = || Error::illegal_argument(format!("Pipeline {id} is not defined"));
                    pipelines.search.get(&state, &id)?.ok_or_else(missing)?
                }
            };
            let reservation = budget.try_reserve(0, "search_pipeline")?;
            let mut exchange = Exchange::new(given, routing, self.is_verbose, scripts, reservation);
            pipelines.requests.measure(|| pipeline.process_request(&mut exchange, cancel))?;
            Ok(Passage { pipelines, pipeline, exchange })
        };
        let passage = coordinator.pipelines.run(Default::default(), process).await?;
        body.clone_from(&passage.exchange.body);
        params.set("routing", passage.exchange.routing.clone());
        Ok(passage)
    }
}

/// The default of the indices that have one, if they agree. A search that names no index has none.
fn default_of(state: &ClusterState, params: &Params) -> Option<String> {
    let names = Some(params.list("index")).filter(|names| !names.is_empty())?;
    // The search itself reports what cannot be resolved.
    let targets = resolve(state, &names, IndexOptions::STRICT.with_params(params).ok()?).ok()?;
    let defaults = targets.iter().filter_map(|it| named_by(&it.index.settings, "index.search.default_pipeline"));
    let mut defaults = BTreeSet::from_iter(defaults);
    defaults.pop_first().filter(|_| defaults.is_empty()).map(|id| id.to_string())
}

impl Passage {
    /// Runs the response processors on the JSON of the search's response.
    pub async fn finish(self, response: Vec<u8>, charge: &Charge) -> Result<Vec<u8>> {
        let Self { pipelines, pipeline, mut exchange } = self;
        if !pipeline.changes_hits() && exchange.results.is_none() {
            return Ok(response);
        }
        let (mut response, shared, charge) = (parse_json(&response, charge)?, pipelines.clone(), charge.clone());
        let process = move |cancel| {
            exchange.hits = response["hits"]["hits"].as_array_mut().map(std::mem::take).unwrap_or_default();
            shared.responses.measure(|| pipeline.process_hits(&mut exchange, cancel))?;
            response["hits"]["hits"] = exchange.hits.into();
            if let Some(results) = exchange.results {
                response["processor_results"] = results.into();
            }
            let bytes = response.to_string().into_bytes();
            charge.add(bytes.len()).map(|()| bytes)
        };
        pipelines.run(Default::default(), process).await
    }
}
