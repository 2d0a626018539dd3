//! Making indices of what another cluster has left in the bucket. Their primaries then copy the objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_bucket::Bucket;
use shoal_cold::{Found, catalog};
use shoal_model::cold::{Ages, Tiering};
use shoal_model::{Change, Error, ErrorKind, IndexId, IndexMeta, Result, ShardRouting};
use shoal_rpc::cold::{ColdIndex, ColdTask, RestoreCold};
use shoal_rpc::master::Task;
use shoal_source::glob;

use crate::draft::{Draft, Knowledge};
use crate::queue::outcome;
use crate::reign::Reign;
use crate::{aliases, indices};

pub(super) async fn list(reign: &Reign, bucket: &Bucket) -> Result<Value> {
    let own = reign.known().state.cluster;
    let describe = |index: &Found| {
        let pointers = || index.shards.values().flatten().map(|(pointer, _)| pointer);
        let failures = index.shards.values().filter_map(|shard| Some(shard.as_ref().err()?.to_json()));
        json!({
            "index": index.meta.as_ref().map(|meta| &meta.name),
            "uuid": index.id,
            "cluster": index.cluster,
            "shards": index.meta.as_ref().map(|meta| meta.keys.shards),
            "shards_found": pointers().count(),
            "segments": pointers().map(|pointer| pointer.segments).sum::<usize>(),
            "size_in_bytes": pointers().map(|pointer| pointer.bytes).sum::<u64>(),
            "failures": failures.collect::<Vec<_>>(),
        })
    };
    Ok(json!({"indices": catalog(bucket, |cluster| cluster != own).await?.iter().map(describe).collect::<Vec<_>>()}))
}

pub(super) async fn run(reign: &Reign, bucket: &Bucket, request: RestoreCold) -> Result<Value> {
    let own = reign.known().state.cluster;
    let found = catalog(bucket, |cluster| cluster != own && request.cluster.is_none_or(|it| it == cluster)).await?;
    let chosen = choose(found, &request)?;
    let names: Vec<_> = chosen.iter().map(|index| index.meta.name.clone()).collect();
    let version = outcome(reign.queue.push(Task::Cold(ColdTask::Restore(chosen)))).await?;
    Ok(json!({"version": version, "indices": names}))
}

fn choose(found: Vec<Found>, request: &RestoreCold) -> Result<Vec<ColdIndex>> {
    let patterns: Vec<_> = request.indices.as_deref().unwrap_or("*").split(',').collect();
    // An index is named by its id too, which tells one that was deleted from its namesake.
    let names = |index: &Found, pattern: &str| match &index.meta {
        Some(meta) => glob(pattern, &meta.name) || pattern == index.id.to_string(),
        None => pattern == "*" || pattern == index.id.to_string(),
    };
    if let Some(unknown) = patterns.iter().find(|pattern| !found.iter().any(|index| names(index, pattern))) {
        let reason = format!("no other cluster has left cold segments of [{unknown}] in the bucket");
        return Err(Error::new(ErrorKind::IndexNotFound, reason));
    }
    let mut chosen = BTreeMap::new();
    for mut index in found.into_iter().filter(|index| patterns.iter().any(|pattern| names(index, pattern))) {
        let Some(meta) = index.meta else {
            index
                .shards
                .into_values()
                .try_for_each(|shard| shard.map(drop))
                .or_else(|why| unless_partial(request, why))?;
            continue;
        };
        let mut shards = Vec::new();
        for number in 0..meta.keys.shards {
            let absent = || Err(Error::illegal_argument(format!("[{}][{number}] has no manifest", meta.name)));
            let shard = index.shards.remove(&number).unwrap_or_else(absent).map(Some);
            let shard = shard.or_else(|why| unless_partial(request, why).map(|()| None))?;
            shards.push(shard.filter(|(pointer, _)| pointer.segments > 0));
        }
        if let Some(ColdIndex { meta, .. }) = chosen.insert(meta.name.clone(), ColdIndex { meta, shards }) {
            let reason = format!("the bucket has several indices named [{}]. Choose by [cluster] or uuid", meta.name);
            return Err(Error::illegal_argument(reason));
        }
    }
    Ok(chosen.into_values().collect())
}

fn unless_partial(request: &RestoreCold, why: Error) -> Result<()> {
    let refusal = Error::illegal_argument("a shard cannot be restored. With [partial] it would start empty");
    if request.partial { Ok(()) } else { Err(refusal.caused_by(why)) }
}

pub(super) fn plan(known: &Knowledge, all: Vec<ColdIndex>, mut new_id: impl FnMut() -> IndexId) -> Result<Vec<Change>> {
    let mut draft = Draft::new(known.clone());
    for ColdIndex { meta, shards } in all {
        let known = &draft.known;
        indices::check_name_is_free(known, &meta.name)?;
        indices::check_room(known, u64::from(meta.keys.shards) * (1 + u64::from(meta.settings.number_of_replicas)))?;
        known.state.check_cold_tier(&meta.settings)?;
        let (version, succession) = (known.state.version.next(), Default::default());
        let mut index = IndexMeta { id: new_id(), version, succession, ..IndexMeta::clone(&meta) };
        if index.settings.allocation.is_flooded {
            index.settings = Arc::new(index.settings.with_flood_block(false));
        }
        let (ids, names) = (index.shards(), std::mem::take(&mut index.aliases));
        draft.extend(aliases::for_new_index(
            known,
            index,
            names.into_iter().map(|(it, alias)| (it.to_string(), alias)).collect(),
        )?);
        for (shard, (pointer, through)) in ids.zip(shards).filter_map(|(id, shard)| Some((id, shard?))) {
            let ages = Ages { aged: if meta.settings.cold_after.is_some() { through } else { 0 }, marks: Vec::new() };
            let tiering = Some(Arc::new(Tiering { pointer: Some(pointer), ages }));
            draft.push(Change::PutShard(shard, ShardRouting { tiering, ..ShardRouting::default() }));
        }
    }
    Ok(draft.into_changes())
}
