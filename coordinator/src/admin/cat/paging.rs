//! `_list`: `_cat/indices` and `_cat/shards` a page at a time, in the order in which the indices were created.

use std::ops::Bound::{Included, Unbounded};
use std::ops::{Range, RangeBounds, RangeInclusive};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use shoal_model::{Age, ClusterState, Error, IndexMeta, Result};

use crate::admin::named_indices;
use crate::http::Request;
use crate::resolve::IndexOptions;
use crate::security::permit::Permit;

pub(super) const PARAMS: &[&str] = &["next_token", "size", "sort"];

/// Some neighbouring shards of an index.
pub(super) type Run = (Arc<IndexMeta>, Range<u32>);

/// What a table says of itself when it is one page of many.
pub(super) struct Page {
    pub subject: &'static str,
    pub next_token: Option<String>,
}

/// Where a page begins. It names a place in the order, so it outlives the index that was there.
type Token = (Age, u32);

fn token_of(index: &IndexMeta, shard: u32) -> Option<String> {
    serde_json::to_vec::<Token>(&(index.age(), shard)).ok().map(|json| URL_SAFE_NO_PAD.encode(json))
}

fn start_of(request: &Request) -> Result<Option<Token>> {
    let parse = |text| {
        let token = URL_SAFE_NO_PAD.decode(text).ok().and_then(|json| serde_json::from_slice(&json).ok());
        token.ok_or_else(|| Error::illegal_argument("[next_token] is not one that a page has given"))
    };
    request.params.get("next_token").map(parse).transpose()
}

fn size_of_page(request: &Request, default: usize, allowed: RangeInclusive<usize>) -> Result<usize> {
    let size = request.params.long("size")?.map_or(Some(default), |size| size.try_into().ok());
    size.filter(|size| allowed.contains(size)).ok_or_else(|| {
        Error::illegal_argument(format!("[size] must be between [{}] and [{}]", allowed.start(), allowed.end()))
    })
}

/// The indices that the request names, from `start` on. Without a name, only those that are taken are visited.
fn in_order<'a>(
    state: &'a ClusterState,
    request: &Request,
    defaults: IndexOptions,
    start: Option<Age>,
) -> Result<Box<dyn Iterator<Item = Arc<IndexMeta>> + 'a>> {
    let descends = match request.params.get("sort") {
        None | Some("asc") => false,
        Some("desc") => true,
        Some(other) => return Err(Error::illegal_argument(format!("[sort] must be [asc] or [desc], not [{other}]"))),
    };
    let start = start.map_or(Unbounded, Included);
    let ages = if descends { (Unbounded, start) } else { (start, Unbounded) };
    let indices: Box<dyn DoubleEndedIterator<Item = _>> = if request.indices().is_empty() {
        let (options, permit) = (defaults.with_params(&request.params)?, Permit::current()?);
        let is_listed = move |index: &&Arc<IndexMeta>| options.is_among_all(index) && permit.allows_index(index);
        Box::new(state.indices_by_age(ages).filter(is_listed).cloned())
    } else {
        let mut named = named_indices(state, request, defaults)?;
        named.retain(|index| ages.contains(&index.age()));
        named.sort_by_cached_key(|index| index.age());
        Box::new(named.into_iter())
    };
    Ok(if descends { Box::new(indices.rev()) } else { Box::new(indices) })
}

pub(super) fn indices(
    state: &ClusterState,
    request: &Request,
    defaults: IndexOptions,
) -> Result<(Vec<Arc<IndexMeta>>, Page)> {
    let size = size_of_page(request, 500, 1..=5000)?;
    let mut rest = in_order(state, request, defaults, start_of(request)?.map(|(age, _)| age))?;
    let taken = rest.by_ref().take(size).collect();
    Ok((taken, Page { subject: "indices", next_token: rest.next().and_then(|index| token_of(&index, 0)) }))
}

/// `size` counts copies, and a page never parts those of one shard.
pub(super) fn shards(state: &ClusterState, request: &Request, defaults: IndexOptions) -> Result<(Vec<Run>, Page)> {
    let (size, start) = (size_of_page(request, 2000, 1..=20_000)?, start_of(request)?);
    let (mut runs, mut room, mut next_token) = (Vec::new(), size, None);
    for index in in_order(state, request, defaults, start.clone().map(|(age, _)| age))? {
        let resumed = start.as_ref().filter(|(age, _)| *age == index.age());
        let first = resumed.map_or(0, |(_, shard)| index.keys.shards.min(*shard));
        let copies = 1 + index.settings.number_of_replicas as usize;
        let count = (index.keys.shards - first).min((room / copies).max(usize::from(room == size)) as u32);
        room = room.saturating_sub(count as usize * copies);
        runs.push((index.clone(), first..first + count));
        if first + count < index.keys.shards {
            next_token = token_of(&index, first + count);
            break;
        }
    }
    Ok((runs, Page { subject: "shards", next_token }))
}
