//! `_mget`.

use std::sync::Arc;

use serde_json::{Map, Value};
use shoal_dsl::json::{self, scalar_text, token};
use shoal_model::{Error, ErrorKind, Result};
use shoal_source::FetchSource;

use super::conditions::Conditions;
use super::get::{Got, Wanted, get_all, size_of};
use crate::Coordinator;
use crate::http::{Request, Response, error_body};

/// What one document holds on its way to a shard and back, at worst as an error, apart from its own text.
const DOCUMENT_BYTES: usize = 1_500;
const MAX_FAULTS: usize = 100;

pub(super) async fn mget(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let bytes = request.body.len();
    let (wanted, request) = coordinator.compute(bytes, move || Ok((read(&request)?, request))).await?;
    let answers = get_all(&coordinator, &request.params, &wanted).await?;
    let size = answers.iter().map(|got| size_of(got.document.as_ref().ok().and_then(Option::as_ref))).sum();
    request.charge.add(size)?;
    coordinator.compute(size, move || write(&wanted, &answers, size)).await.map(Response::json_bytes)
}

fn write(wanted: &[Wanted], answers: &[Got], size: usize) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(size);
    out.extend_from_slice(b"{\"docs\":[");
    for (wanted, Got { index, document }) in wanted.iter().zip(answers) {
        match document {
            Ok(document) => wanted.write(&mut out, index, document.as_ref())?,
            Err(error) => {
                wanted.open(&mut out, index);
                out.extend_from_slice(format!(",\"error\":{}}}", error_body(error)).as_bytes());
            }
        }
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    out.extend_from_slice(b"]}");
    Ok(out)
}

fn read(request: &Request) -> Result<Vec<Wanted>> {
    let defaults = Wanted::from_params(&request.params)?;
    let body =
        request.json()?.ok_or_else(|| Error::new(ErrorKind::Parse, "request body or source parameter is required"))?;
    let unexpected =
        |value, expected| Error::parsing(format!("unexpected token [{}], expected {expected}", token(value)));
    // What the URL gives is sent once, and copied or repeated for each document.
    let fields = defaults.stored_fields.iter().flat_map(|fields| fields.iter());
    let each = DOCUMENT_BYTES + 8 * defaults.index.len() + fields.map(|field| field.len() + 32).sum::<usize>();
    let mut wanted = Vec::new();
    for (key, items) in body.as_object().ok_or_else(|| unexpected(&body, "[START_OBJECT]"))? {
        let items = items.as_array().ok_or_else(|| unexpected(items, "[FIELD_NAME] or [START_ARRAY]"))?;
        let read_item = match key.as_str() {
            "docs" => read_doc,
            "ids" => read_id,
            _ => {
                return Err(Error::parsing(format!("unknown key [{key}] for a START_ARRAY, expected [docs] or [ids]")));
            }
        };
        request.charge.add(items.len().saturating_mul(each))?;
        for item in items {
            wanted.push(read_item(item, defaults.clone())?);
        }
    }
    check(&wanted).map(|()| wanted)
}

fn check(wanted: &[Wanted]) -> Result<()> {
    if wanted.is_empty() {
        return Err(Error::validation(["no documents to get"]));
    }
    let faults = wanted.iter().enumerate().flat_map(|(place, wanted)| {
        let missing = [wanted.index.is_empty().then_some("index"), wanted.id.is_empty().then_some("id")];
        missing.into_iter().flatten().map(move |what| format!("{what} is missing for doc {place}"))
    });
    let faults: Vec<String> = faults.take(MAX_FAULTS).collect();
    if faults.is_empty() { Ok(()) } else { Err(Error::validation(faults)) }
}

fn read_id(id: &Value, defaults: Wanted) -> Result<Wanted> {
    let id = scalar_text(id).ok_or_else(|| Error::illegal_argument("ids array element should only contain ids"))?;
    Ok(Wanted { id: id.as_ref().into(), ..defaults })
}

fn read_doc(doc: &Value, mut wanted: Wanted) -> Result<Wanted> {
    let doc: &Map<_, _> =
        doc.as_object().ok_or_else(|| Error::illegal_argument("docs array element should include an object"))?;
    let mut conditions = Conditions::default();
    for (key, value) in doc.iter().filter(|(_, value)| !value.is_null()) {
        match key.as_str() {
            "_index" => wanted.index = json::string(key, value)?.into(),
            "_id" => wanted.id = json::string(key, value)?.into(),
            "routing" => wanted.routing = Some(json::string(key, value)?.into()),
            "stored_fields" => wanted.stored_fields = Some(json::strings(key, value)?.into()),
            "version" => conditions.set_version(json::long(key, value)?),
            "version_type" => conditions.set_version_type(&json::string(key, value)?)?,
            "_source" => wanted.fetch = Some(Arc::new(FetchSource::from_json(value)?)),
            "fields" => {
                return Err(Error::parsing("Unsupported field [fields] used, expected [stored_fields] instead"));
            }
            _ => {
                let reason = format!("failed to parse multi get request. unknown field [{key}]");
                return Err(Error::new(ErrorKind::Parse, reason));
            }
        }
    }
    wanted.version = conditions.version_to_read()?;
    Ok(wanted)
}
