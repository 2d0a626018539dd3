mod limits;
mod recorded;
mod runs;
mod search;

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::{Change, ClusterId, ClusterState, Record, Result, StateVersion};
use shoal_resources::{Budget, Cancel};
use shoal_script::Scripts;

use crate::{Catalog, Document, Metadata, Pipeline, Session, Stored};

fn state_with(pipelines: Value) -> ClusterState {
    let mut state = ClusterState::empty(ClusterId::random());
    for (id, processors) in pipelines.as_object().unwrap() {
        store(&mut state, id, processors, StateVersion::default());
    }
    state
}

fn store(state: &mut ClusterState, id: &str, processors: &Value, version: StateVersion) {
    let record = Record { version, value: json!({"processors": processors}) };
    state.apply_change(&Change::PutRecord(Pipeline::KIND.key(id), Arc::new(record)));
}

fn compile(processors: &Value) -> Result<Arc<Pipeline>> {
    Pipeline::compile("test", &json!({"processors": processors}), Some(&Scripts::default())).map(Arc::new)
}

fn document(source: &Value) -> Document {
    let metadata = Metadata::of_example(&Default::default()).unwrap();
    Document::parse(source.to_string().as_bytes(), &metadata, Cancel::new()).unwrap()
}

fn session<'a>(catalog: &'a Catalog<Pipeline>, state: &ClusterState) -> Session<'a> {
    Session::new(catalog, Arc::new(state.clone()), &Budget::new(usize::MAX), Cancel::new()).unwrap()
}

/// The source that the pipeline `main` makes.
fn run(pipelines: Value, source: Value) -> Result<Value> {
    let (catalog, document) = (Catalog::default(), document(&source));
    session(&catalog, &state_with(pipelines)).run("main", &document)?;
    Ok(serde_json::from_slice(&document.finish(0)?.1).unwrap())
}

fn process(processors: Value, source: Value) -> Result<Value> {
    run(json!({"main": processors}), source)
}
