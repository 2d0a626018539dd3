//! `_termvectors` and `_mtermvectors`. A document is read as a get reads it, and then analysed on its shard.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use shoal_dsl::json::{Object, object, one_or_many, string, weight};
use shoal_model::{Access, Error, ErrorKind, Result};
use shoal_rpc::search::VectorsRequest;
use shoal_vectors::VectorRequest;

use super::body_object;
use super::failures::Shards;
use super::fan_out::{Copies, Routes};
use super::request::Search;
use super::scope::whole_shard;
use crate::Coordinator;
use crate::documents::read_document;
use crate::http::{Charge, Params, Request, Response, error_body};
use crate::resolve::single_index;

pub(super) const PARAMS: &[&str] = &[
    "field_statistics",
    "fields",
    "offsets",
    "payloads",
    "positions",
    "preference",
    "realtime",
    "routing",
    "term_statistics",
    "version",
    "version_type",
];
const MAX_DOCUMENTS: usize = 1000;
const CONCURRENCY: usize = 8;

#[derive(Clone)]
struct Wanted {
    /// Those that name the document and say how to get it.
    params: Params,
    artificial: Option<Bytes>,
    options: Object,
}

pub(super) async fn one(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let mut wanted = Wanted::new(&request.params).with(&body_object(request.json()?)?)?;
    // Here the URL overrides the body. For several documents it gives their defaults.
    wanted.options.extend(Wanted::new(&request.params).options);
    wanted.check()?;
    wanted.answer(&coordinator, &request.charge).await.map(Response::json_bytes)
}

pub(super) async fn many(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let all = read_many(&request)?;
    let answers: Vec<_> = all.iter().map(|wanted| wanted.answer_or_error(&coordinator, &request.charge)).collect();
    let answers: Vec<Vec<u8>> = stream::iter(answers).buffered(CONCURRENCY).collect().await;
    Ok(Response::json_bytes([&b"{\"docs\":["[..], &answers.join(&b','), b"]}"].concat()))
}

fn read_many(request: &Request) -> Result<Vec<Wanted>> {
    let (body, mut defaults) = (body_object(request.json()?)?, Wanted::new(&request.params));
    let mut items: Vec<Value> = request.params.list("ids").into_iter().map(|id| json!({"_id": id})).collect();
    for (key, value) in &body {
        let given = one_or_many(value).iter().take(MAX_DOCUMENTS + 1);
        match key.as_str() {
            "docs" => items.extend(given.cloned()),
            "ids" => items.extend(given.map(|id| json!({"_id": id}))),
            "parameters" => defaults = defaults.with(object(key, value)?)?,
            _ => return Err(Error::new(ErrorKind::Parse, format!("no parameter named [{key}]"))),
        }
    }
    if items.is_empty() {
        return Err(Error::validation(["multi term vectors: no documents requested"]));
    } else if items.len() > MAX_DOCUMENTS {
        return Err(Error::illegal_argument(format!("[_mtermvectors] takes at most {MAX_DOCUMENTS} documents")));
    }
    // Each document has a copy of the defaults.
    let shared = body.get("parameters").map_or(0, weight)
        + PARAMS.iter().filter_map(|name| request.params.get(name)).map(str::len).sum::<usize>();
    request.charge.add(items.len() * 16 * shared)?;
    let read = |item| defaults.clone().with(object("docs", item)?).and_then(|wanted| wanted.check().map(|()| wanted));
    items.iter().map(read).collect()
}

impl Wanted {
    fn new(given: &Params) -> Self {
        let (mut params, mut options) = (Params::default(), Object::new());
        for (&name, value) in ["index", "id"].iter().chain(PARAMS).filter_map(|name| Some((name, given.get(name)?))) {
            match name {
                "fields" => drop(options.insert(name.into(), given.list(name).into())),
                "field_statistics" | "offsets" | "payloads" | "positions" | "term_statistics" => {
                    options.insert(name.into(), if value.is_empty() { "true" } else { value }.into());
                }
                _ => params.set(name, value.into()),
            }
        }
        Self { params, artificial: None, options }
    }

    fn with(mut self, body: &Object) -> Result<Self> {
        for (key, value) in body {
            match key.as_str() {
                "_index" | "_id" | "routing" | "version" | "version_type" => {
                    self.params.set(key.trim_start_matches('_'), string(key, value)?)
                }
                "doc" => self.artificial = Some(object(key, value).map(|_| value.to_string().into())?),
                _ => drop(self.options.insert(key.clone(), value.clone())),
            }
        }
        Ok(self)
    }

    fn check(&self) -> Result<()> {
        VectorRequest::parse(&self.options)?;
        match (self.params.has("index"), self.params.has("id"), self.artificial.is_some()) {
            (false, ..) => Err(Error::validation(["index is missing"])),
            (_, false, false) => Err(Error::validation(["id or doc is missing"])),
            (_, true, true) => Err(Error::new(
                ErrorKind::Parse,
                "failed to parse term vectors request. either [id] or [doc] can be specified, but not both!",
            )),
            _ => Ok(()),
        }
    }

    async fn answer_or_error(&self, coordinator: &Coordinator, charge: &Charge) -> Vec<u8> {
        let (index, id) = (self.params.get("index"), self.params.get("id"));
        let failure = |error| json!({"_index": index, "_id": id, "error": error_body(&error)}).to_string().into();
        self.answer(coordinator, charge).await.unwrap_or_else(failure)
    }

    async fn answer(&self, coordinator: &Coordinator, charge: &Charge) -> Result<Vec<u8>> {
        let (started, state, params) = (Instant::now(), coordinator.state(), &self.params);
        let single = single_index(&state, params.get("index").unwrap_or_default())?;
        let (index, id) = (&single.index, params.get("id"));
        index.check_block(Access::Read)?;
        let (version, source) = match &self.artificial {
            Some(source) => (0, Some(source.clone())),
            None => match read_document(coordinator, params).await? {
                Some(document) => (
                    document.version,
                    Some(
                        document
                            .source
                            .ok_or_else(|| Error::unsupported("a term vector of an index without [_source]"))?,
                    ),
                ),
                None => (0, None),
            },
        };
        let mut vectors = None;
        if let Some(source) = source {
            let requested = params.get("routing").filter(|routing| !routing.is_empty());
            let routing = single.alias_routing(requested)?.map(|routing| &**routing).or(requested);
            let target = whole_shard(0, index.shard(index.keys.shard_of(id.unwrap_or_default(), routing)));
            let search = Search::of(params, Object::new())?;
            let common = search.common(&state, None);
            let ask = |batch| VectorsRequest {
                search: common.for_batch(batch),
                id: id.map(Into::into),
                source: source.clone(),
                options: self.options.clone(),
            };
            let mut routes = Routes::new(coordinator, state.clone(), Copies::Preferred(&search.scope.preference));
            let mut fan = routes
                .fan_out(vec![target], Shards::new(state.clone(), 1, false), &ask, |node, it| node.term_vectors(it))?;
            while let Some(answer) = fan.next_answer().await? {
                vectors = vectors.or(Some(answer).filter(|json| !json.is_empty()));
            }
            fan.finish().first_error().map_or(Ok(()), Err)?;
        }
        let mut head = Object::from_iter([("_index".to_owned(), json!(index.name))]);
        head.extend(id.map(|id| ("_id".to_owned(), id.into())));
        let took = started.elapsed().as_millis() as u64;
        head.extend(
            [("_version", json!(version)), ("found", json!(vectors.is_some())), ("took", json!(took))]
                .map(|(key, it)| (key.into(), it)),
        );
        let mut out = Value::from(head).to_string().into_bytes();
        if let Some(vectors) = vectors {
            charge.add(2 * vectors.len())?;
            out.pop();
            out.extend([&b",\"term_vectors\":"[..], &*vectors, b"}"].concat());
        }
        Ok(out)
    }
}
