//! `_scripts/painless/_execute`: runs a script once, alone or on a document that comes with the request.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_docscript::DocScript;
use shoal_dsl::json::{object, string, unknown_field};
use shoal_mapping::{DocumentParser, Mapping, Parsed};
use shoal_model::{Error, IndexMeta, Result, Script, ScriptOrigin};
use shoal_resources::Cancel;
use shoal_rows::Row;
use shoal_script::{Compiled, Context, Scripts};
use shoal_segment::{Identity, Segment, SegmentBuilder};

use crate::Coordinator;
use crate::http::{Request, Response};
use crate::resolve::single_index;

pub(super) async fn execute(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let body = request.required_json()?;
    if let Some(key) =
        object("body", &body)?.keys().find(|key| !["script", "context", "context_setup"].contains(&key.as_str()))
    {
        return Err(unknown_field("painless_execute_request", key));
    }
    let script = Script::parse(body.get("script").ok_or_else(|| Error::illegal_argument("Required [script]"))?)?;
    if matches!(script.origin, ScriptOrigin::Stored(_)) {
        return Err(Error::validation(["only inline scripts are supported"]));
    }
    let context = match body.get("context").map(|name| string("context", name)).transpose()?.as_deref() {
        None | Some("painless_test") => Context::Test,
        Some("filter") => Context::Filter,
        Some("score") => Context::Score,
        Some(other) => return Err(Error::illegal_argument(format!("unsupported script context name [{other}]"))),
    };
    let (state, cancel) = (coordinator.state(), Cancel::new());
    let setup = (context != Context::Test).then(|| read_setup(&body["context_setup"])).transpose()?;
    let setup =
        setup.map(|(index, document)| single_index(&state, &index).map(|found| (found.index, document))).transpose()?;
    request.charge.add(request.body.len() * shoal_script::BYTES_PER_JSON_BYTE)?;
    let _until_answered = cancel.on_drop();
    let scripts = Scripts::new(state, coordinator.config.budget.clone(), cancel);
    let run = move || {
        let compiled = scripts.compile(&script, context)?;
        match setup {
            Some((index, document)) => run_on_document(&compiled, &index, document.as_bytes()),
            None => Ok(compiled.runner()?.run()?.to_text()?.into()),
        }
    };
    Ok(Response::json(&json!({"result": coordinator.compute(usize::MAX, run).await?})))
}

/// The name of the index, and the document's JSON.
fn read_setup(setup: &Value) -> Result<(String, String)> {
    match setup.as_object().into_iter().flatten().find(|(key, _)| !["index", "document"].contains(&key.as_str())) {
        Some((key, _)) if key == "query" => return Err(Error::unsupported("[query] in [context_setup]")),
        Some((key, _)) => return Err(unknown_field("execute_script_context", key)),
        None => {}
    }
    let missing = |key| Error::validation([format!("{key} is a required parameter for current context")]);
    let index = string("index", setup.get("index").ok_or_else(|| missing("index"))?)?;
    let document = setup.get("document").filter(|document| document.is_object()).ok_or_else(|| missing("document"))?;
    Ok((index, document.to_string()))
}

fn run_on_document(compiled: &Compiled, index: &IndexMeta, source: &[u8]) -> Result<Value> {
    let identity = Identity::first("_id", 0);
    let (mut mapping, mut row) = (Mapping::from_stored(&index.mapping, &index.settings)?, Vec::new());
    let parsed = DocumentParser::new(&mapping).parse(identity.id, source, &mut row)?;
    if let Parsed::NeedsFields(fields) = parsed {
        mapping = mapping.add_dynamic(&fields, &index.settings)?;
        row.clear();
        DocumentParser::new(&mapping).parse_accepted(identity.id, source, &mut row)?;
    }
    let (mut builder, mut bytes) = (SegmentBuilder::new(), Vec::new());
    let doc = builder.add(Some(&identity), Row::new(&row), source)?;
    builder.finish(&mut bytes)?;
    let segment = Segment::open(bytes.into())?;
    DocScript::open(compiled, &mapping, &index.name, &segment)?.run(doc, 0.0)?.to_json()
}
