//! Getting documents by id.

use std::sync::Arc;

use bytestring::ByteString;
use shoal_model::{Access, ClusterState, Error, ErrorKind, IndexMeta, Result, ShardId};
use shoal_rpc::documents::{Document, Get};
use shoal_source::{FetchSource, write_string};

use super::conditions::Conditions;
use super::look_up::LookUp;
use super::report::write_number;
use crate::Coordinator;
use crate::http::{Method, Params, Request, Response};
use crate::placement::Preference;
use crate::resolve::single_index;

/// One document that a request asks for.
#[derive(Clone)]
pub(super) struct Wanted {
    pub index: Arc<str>,
    pub id: ByteString,
    pub routing: Option<ByteString>,
    pub version: Option<u64>,
    pub fetch: Option<Arc<FetchSource>>,
    pub stored_fields: Option<Arc<[String]>>,
}

/// What was found for it. `index` is the concrete name, once that is known.
pub(super) struct Got {
    pub index: Arc<str>,
    pub document: Result<Option<Document>>,
}

pub(super) async fn document(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let mut wanted = Wanted::from_params(&request.params)?;
    if request.method == Method::HEAD {
        wanted.fetch = Some(Arc::new(FetchSource::Off));
    }
    let (index, document) = get_one(&coordinator, &request.params, &wanted).await?;
    let (status, size) = (if document.is_some() { 200 } else { 404 }, size_of(document.as_ref()));
    let write = move || {
        let mut out = Vec::with_capacity(size);
        wanted.write(&mut out, &index, document.as_ref())?;
        Ok(Response::json_bytes(out).with_status(status))
    };
    coordinator.compute(size, write).await
}

pub(super) async fn source(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let wanted = Wanted::from_params(&request.params)?;
    if !wanted.wants_source() {
        return Err(Error::validation(["fetching source can not be disabled"]));
    }
    let (index, document) = get_one(&coordinator, &request.params, &wanted).await?;
    let missing = |what| Error::new(ErrorKind::ResourceNotFound, format!("{what} not found [{index}]/[{}]", wanted.id));
    let source = document.ok_or_else(|| missing("Document"))?.source.ok_or_else(|| missing("Source"))?;
    let size = source.len();
    let write = move || {
        let mut out = Vec::with_capacity(size);
        write_source(&mut out, &source, wanted.fetch.as_deref().unwrap_or(&FetchSource::All))?;
        Ok(Response::json_bytes(out))
    };
    coordinator.compute(size, write).await
}

/// A realtime read of the source that the parameters `index`, `id`, `routing` and `preference` name.
pub(crate) async fn read_source(coordinator: &Coordinator, params: &Params) -> Result<Option<bytes::Bytes>> {
    Ok(read_document(coordinator, params).await?.and_then(|document| document.source))
}

pub(crate) async fn read_document(coordinator: &Coordinator, params: &Params) -> Result<Option<Document>> {
    Ok(get_one(coordinator, params, &Wanted::from_params(params)?).await?.1)
}

async fn get_one(coordinator: &Coordinator, params: &Params, wanted: &Wanted) -> Result<(Arc<str>, Option<Document>)> {
    let got = get_all(coordinator, params, std::slice::from_ref(wanted)).await?.pop();
    let Got { index, document } = got.ok_or_else(|| Error::new(ErrorKind::IllegalState, "a get had no answer"))?;
    Ok((index, document?))
}

impl Wanted {
    /// What the URL says; `_mget` fills in the rest.
    pub fn from_params(params: &Params) -> Result<Self> {
        let stored_fields = || params.list("stored_fields").into_iter().map(str::to_owned).collect();
        Ok(Self {
            index: params.get("index").unwrap_or_default().into(),
            id: params.get("id").unwrap_or_default().into(),
            routing: params.get("routing").map(Into::into),
            version: Conditions::from_params(params)?.version_to_read()?,
            fetch: params.fetch_source()?.map(Arc::new),
            stored_fields: params.has("stored_fields").then(stored_fields),
        })
    }

    /// Asking for stored fields turns the source off, unless it is asked for too.
    fn wants_source(&self) -> bool {
        match (&self.fetch, &self.stored_fields) {
            (Some(fetch), _) => !matches!(**fetch, FetchSource::Off),
            (None, Some(fields)) => fields.iter().any(|field| field == "_source"),
            (None, None) => true,
        }
    }

    fn locate(&self, state: &ClusterState) -> Result<(Arc<IndexMeta>, Get)> {
        let target = single_index(state, &self.index)?;
        target.index.check_block(Access::Read)?;
        let requested = self.routing.as_ref().filter(|routing| !routing.is_empty());
        let routing = target.alias_routing(requested.map(|routing| &**routing))?.or(requested);
        let shard = target.index.shard(target.index.keys.shard_of(&self.id, routing.map(|routing| &**routing)));
        let fields = self.stored_fields.iter().flat_map(|fields| fields.iter());
        let stored_fields = fields.filter(|field| !matches!(field.as_str(), "_source" | "_routing" | "_none_"));
        let get = Get {
            shard,
            id: self.id.clone(),
            routing: routing.cloned(),
            source: self.wants_source(),
            stored_fields: stored_fields.cloned().collect(),
        };
        Ok((target.index, get))
    }

    fn check_version(&self, index: &IndexMeta, shard: ShardId, found: Option<Document>) -> Result<Option<Document>> {
        match (&found, self.version) {
            (Some(Document { version, .. }), Some(wanted)) if *version != wanted => {
                let reason = format!(
                    "[{}]: version conflict, current version [{version}] is different than the one provided [{wanted}]",
                    self.id
                );
                Err(Error::new(ErrorKind::VersionConflict, reason).in_shard(index, shard.number))
            }
            _ => Ok(found),
        }
    }

    /// Opens the object that answers for this document.
    pub fn open(&self, out: &mut Vec<u8>, index: &str) {
        out.extend_from_slice(b"{\"_index\":");
        write_string(out, index);
        out.extend_from_slice(b",\"_id\":");
        write_string(out, &self.id);
    }

    pub fn write(&self, out: &mut Vec<u8>, index: &str, document: Option<&Document>) -> Result<()> {
        self.open(out, index);
        let Some(document) = document else {
            out.extend_from_slice(b",\"found\":false}");
            return Ok(());
        };
        write_number(out, b",\"_version\":", document.version);
        write_number(out, b",\"_seq_no\":", document.seq_no.0);
        write_number(out, b",\"_primary_term\":", document.term.0);
        if let Some(routing) = &document.routing {
            out.extend_from_slice(b",\"_routing\":");
            write_string(out, routing);
        }
        out.extend_from_slice(b",\"found\":true");
        if let Some(source) = &document.source {
            out.extend_from_slice(b",\"_source\":");
            write_source(out, source, self.fetch.as_deref().unwrap_or(&FetchSource::All))?;
        }
        for (place, (name, values)) in document.fields.iter().enumerate() {
            out.extend_from_slice(if place == 0 { b",\"fields\":{" } else { b"," });
            write_string(out, name);
            out.push(b':');
            out.extend_from_slice(values);
        }
        out.extend_from_slice(if document.fields.is_empty() { b"}" } else { b"}}" });
        Ok(())
    }
}

pub(super) fn write_source(out: &mut Vec<u8>, source: &[u8], fetch: &FetchSource) -> Result<()> {
    match fetch {
        FetchSource::Filtered(filter) => filter.apply(source, out)?,
        FetchSource::All | FetchSource::Off => out.extend_from_slice(source),
    }
    Ok(())
}

/// About how long the answer for a document is.
pub(super) fn size_of(document: Option<&Document>) -> usize {
    const ENVELOPE: usize = 160;
    let fields = document.into_iter().flat_map(|document| &document.fields).map(|(_, values)| values.len());
    ENVELOPE + document.and_then(|document| document.source.as_ref()).map_or(0, |it| it.len()) + fields.sum::<usize>()
}

/// Answers for each of `wanted`, in order.
pub(super) async fn get_all(coordinator: &Coordinator, params: &Params, wanted: &[Wanted]) -> Result<Vec<Got>> {
    let preference = params.get("preference").map(Preference::parse).transpose()?.unwrap_or_default();
    let (realtime, refresh) = (params.flag("realtime", true)?, params.flag("refresh", false)?);
    let state = coordinator.state();
    let (mut answers, mut located, mut gets) = (Vec::with_capacity(wanted.len()), Vec::new(), Vec::new());
    for (place, wanted) in wanted.iter().enumerate() {
        answers.push(match wanted.locate(&state) {
            Ok((index, get)) => {
                let got = Got { index: index.name.clone(), document: Ok(None) };
                if preference.allows(get.shard.number) {
                    located.push((place, index, get.shard));
                    gets.push(get);
                }
                got
            }
            Err(error) => Got { index: wanted.index.clone(), document: Err(error) },
        });
    }
    let found = LookUp { coordinator, preference, realtime, refresh }.run(&gets).await;
    for ((place, index, shard), found) in located.into_iter().zip(found) {
        answers[place].document = found.and_then(|found| wanted[place].check_version(&index, shard, found));
    }
    Ok(answers)
}
