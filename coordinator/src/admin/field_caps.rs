//! `_field_caps`: what each field is in each of many indices.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};
use shoal_mapping::Capability;
use shoal_model::{Access, Error, ErrorKind, IndexMeta, Result};

use super::mappings::{described_bytes, field_patterns, parsed};
use super::named_indices;
use crate::http::{Method, Params, Request, Response, Route};
use crate::resolve::IndexOptions;
use crate::{Coordinator, search};

/// How many indices `index_filter` is tried on at once.
const CONCURRENT_FILTERS: usize = 8;
/// Roughly the memory that an index takes each time that a field lists it, beside its name.
const LISTING_BYTES: usize = 100;

/// The names of indices that have one mapping.
type Group<'a> = &'a [Arc<str>];

pub(super) fn routes() -> Vec<Route> {
    let route = Route::new(&[Method::GET, Method::POST], &["/_field_caps", "/{index}/_field_caps"], field_caps);
    vec![route.params(&["fields", "include_unmapped"]).params(IndexOptions::PARAMS).params(Request::SOURCE_PARAMS)]
}

async fn field_caps(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (patterns, with_unmapped) = (field_patterns(&request), request.params.flag("include_unmapped", false)?);
    if patterns.is_empty() {
        return Err(Error::illegal_argument("specified fields can't be null or empty"));
    }
    let mut indices = named_indices(&coordinator.state(), &request, IndexOptions::STRICT)?;
    indices.retain(|index| !index.is_closed);
    indices.iter().try_for_each(|index| index.check_block(Access::Read))?;
    if let Some(filter) = index_filter(&request)? {
        let tests = indices.into_iter().map(|index| if_it_may_match(&coordinator, &request, index, &filter));
        let tests: Vec<_> = tests.collect();
        let kept: Vec<_> = stream::iter(tests).buffered(CONCURRENT_FILTERS).try_collect().await?;
        indices = kept.into_iter().flatten().collect();
    }

    // Daily indices share a mapping, which is read once.
    indices.sort_unstable_by(|a, b| a.mapping.cmp(&b.mapping));
    let groups = indices.chunk_by(|a, b| a.mapping == b.mapping);
    let groups: Vec<_> = groups.map(|group| (group[0].clone(), super::names_of(group))).collect();
    let bytes = groups.iter().map(|(index, _)| described_bytes(index)).sum();
    request.charge.add(bytes)?;
    let charge = request.charge.clone();
    let work = move || {
        let mut fields: BTreeMap<String, Vec<(usize, Capability)>> = BTreeMap::new();
        for (place, (index, _)) in groups.iter().enumerate() {
            for (name, capability) in parsed(index)?.capabilities(&patterns) {
                fields.entry(name).or_default().push((place, capability));
            }
        }
        let groups: Vec<Group<'_>> = groups.iter().map(|(_, names)| names.as_slice()).collect();
        let list = |places: &mut dyn Iterator<Item = usize>| {
            let names: BTreeSet<_> = places.flat_map(|place| groups[place]).map(|name| &**name).collect();
            charge.add(names.iter().map(|name| name.len() + LISTING_BYTES).sum()).map(|()| json!(names))
        };
        let describe = |(name, mut found): (String, Vec<(usize, Capability)>)| {
            if with_unmapped {
                let lacking: Vec<_> = (0..groups.len())
                    .filter(|place| found.binary_search_by_key(place, |(place, _)| *place).is_err())
                    .collect();
                found.extend(lacking.into_iter().map(|place| (place, Capability::new("unmapped", false, false))));
            }
            Ok((name, by_type(found, &list)?))
        };
        let fields: Map<_, _> = fields.into_iter().map(describe).collect::<Result<_>>()?;
        Ok(Response::json(&json!({"indices": list(&mut (0..groups.len()))?, "fields": fields})))
    };
    coordinator.compute(bytes, work).await
}

/// `found` is one field in each group that has it, and `list` names the indices of some groups.
fn by_type(
    mut found: Vec<(usize, Capability)>,
    list: &impl Fn(&mut dyn Iterator<Item = usize>) -> Result<Value>,
) -> Result<Value> {
    found.sort_by_key(|(_, capability)| capability.type_name);
    let describe = |alike: &[(usize, Capability)]| {
        let type_name = alike[0].1.type_name;
        let lacking =
            |able: fn(&Capability) -> bool| alike.iter().filter(move |(_, one)| !able(one)).map(|(place, _)| *place);
        let abilities =
            [("searchable", lacking(|one| one.searchable)), ("aggregatable", lacking(|one| one.aggregatable))];
        let mut json = json!({"type": type_name});
        abilities.iter().for_each(|(ability, lacking)| json[ability] = (lacking.clone().count() == 0).into());
        if alike.len() < found.len() {
            json["indices"] = list(&mut alike.iter().map(|(place, _)| *place))?;
        }
        for (ability, mut lacking) in abilities {
            if (1..alike.len()).contains(&lacking.clone().count()) {
                json[format!("non_{ability}_indices")] = list(&mut lacking)?;
            }
        }
        let mut meta: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        alike
            .iter()
            .flat_map(|(_, one)| &one.meta)
            .for_each(|(key, value)| _ = meta.entry(key).or_default().insert(value));
        if !meta.is_empty() {
            json["meta"] = json!(meta);
        }
        Ok((type_name, json))
    };
    found.chunk_by(|a, b| a.1.type_name == b.1.type_name).map(describe).collect()
}

fn index_filter(request: &Request) -> Result<Option<Value>> {
    let refuse = |what: String| Err(Error::new(ErrorKind::XContentParse, format!("[field_caps_request] {what}")));
    let Some(body) = request.json()? else { return Ok(None) };
    let Value::Object(mut body) = body else { return refuse("must be an object".into()) };
    let filter = body.remove("index_filter");
    body.keys().next().map_or(Ok(filter), |key| refuse(format!("unknown field [{key}]")))
}

/// An index is left out only when all its shards say that nothing matches.
async fn if_it_may_match(
    coordinator: &Coordinator,
    request: &Request,
    index: Arc<IndexMeta>,
    filter: &Value,
) -> Result<Option<Arc<IndexMeta>>> {
    let mut params = Params::default();
    params.set("index", index.name.to_string());
    let body = [("size", 0.into()), ("terminate_after", 1.into()), ("query", filter.clone())];
    let body = body.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    let answer: Value = match search::run(coordinator, &params, body, &request.charge).await {
        Ok(json) => serde_json::from_slice(&json).unwrap_or_default(),
        Err(error) if error.kind() == ErrorKind::SearchPhaseExecution => Value::Null,
        Err(error) => return Err(error),
    };
    Ok((answer["hits"]["total"]["value"] != 0 || answer["_shards"]["failed"] != 0).then_some(index))
}
