//! `_ingest/pipeline/_simulate`

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_dsl::json::object;
use shoal_ingest::{Config, Document, Metadata, Pipeline, Session, Stored, Trace, TraceStatus};
use shoal_model::{Error, Result};
use shoal_resources::Cancel;
use shoal_script::Scripts;

use crate::Coordinator;
use crate::http::{Request, Response, error_body};

const INLINE_ID: &str = "_simulate_pipeline";

pub(super) async fn simulate(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (body, shared) = (request.required_json()?, coordinator.clone());
    coordinator.pipelines.run(Default::default(), move |cancel| answer(&shared, &request, &body, cancel)).await
}

fn answer(coordinator: &Coordinator, request: &Request, body: &Value, cancel: Cancel) -> Result<Response> {
    let (state, budget, catalog) = (coordinator.state(), &coordinator.config.budget, &coordinator.pipelines.ingest);
    let (config, is_verbose) = (Config::new(object("body", body)?), request.params.flag("verbose", false)?);
    let pipeline = match request.params.get("id") {
        Some(id) => {
            let missing = || Error::illegal_argument(format!("pipeline [{id}] does not exist"));
            catalog.get(&state, id)?.ok_or_else(missing)?
        }
        None => {
            config.map("pipeline")?;
            let scripts = Scripts::new(state.clone(), budget.clone(), cancel.clone());
            Arc::new(Pipeline::compile(INLINE_ID, &body["pipeline"], Some(&scripts))?)
        }
    };
    let examples = config.list("docs")?;
    if examples.is_empty() {
        return Err(Error::illegal_argument("must specify at least one document in [docs]"));
    }
    let mut session = Session::new(catalog, state, budget, cancel.clone())?;
    let mut out = b"{\"docs\":[".to_vec();
    for example in examples {
        let document = read_example(example, &cancel)?;
        let result = match is_verbose {
            true => {
                json!({"processor_results": Value::from_iter(session.trace(&pipeline, &document)?.into_iter().map(describe))})
            }
            false => match session.simulate(&pipeline, &document) {
                Ok(kept) => kept.map(|document| json!({"doc": document})).into(),
                Err(error) => json!({"error": error_body(&error)}),
            },
        };
        let result = result.to_string();
        cancel.check()?;
        request.charge.add(result.len())?;
        out.extend(result.bytes().chain(*b","));
    }
    out.pop();
    out.extend(b"]}");
    Ok(Response::json_bytes(out))
}

fn read_example(example: &Value, cancel: &Cancel) -> Result<Document> {
    let malformed = || Error::illegal_argument("malformed [docs] section, should include an inner object");
    let members = example.as_object().ok_or_else(malformed)?;
    Config::new(members).map("_source")?;
    Document::parse(example["_source"].to_string().as_bytes(), &Metadata::of_example(members)?, cancel.clone())
}

fn describe(Trace { label, condition, status, document }: Trace) -> Value {
    let held = !matches!(status, TraceStatus::Skipped);
    let (status, error) = match status {
        TraceStatus::Success => ("success", None),
        TraceStatus::Skipped => ("skipped", None),
        TraceStatus::Dropped => ("dropped", None),
        TraceStatus::Error(error) => ("error", Some(("error", error_body(&error)))),
        TraceStatus::ErrorIgnored(error) => {
            ("error_ignored", Some(("ignored_error", json!({"error": error_body(&error)}))))
        }
    };
    let members = [
        Some(("processor_type", label.kind.as_str().into())),
        Some(("status", status.into())),
        label.description.as_deref().map(|description| ("description", description.into())),
        label.tag.as_deref().map(|tag| ("tag", tag.into())),
        condition.map(|condition| ("if", json!({"condition": condition, "result": held}))),
        error,
        document.map(|document| ("doc", document)),
    ];
    members.into_iter().flatten().collect()
}
