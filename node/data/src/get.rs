//! Getting documents by id.

use std::borrow::Cow;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::join_all;
use shoal_engine::{Found, Mark};
use shoal_mapping::Mapping;
use shoal_model::{Error, ErrorKind, IndexMeta, Result, ShardId};
use shoal_resources::Lane;
use shoal_rows::FieldId;
use shoal_rpc::documents::{Document, Get, GetRequest};
use shoal_rpc::shards::Maintenance;
use shoal_source::glob;

use crate::maintain::not_primary;
use crate::replication::Primary;
use crate::{DataNode, Shard};

/// So few lookups cost less than handing them to another thread.
const MOST_INLINE: usize = 4;

type Answers = Vec<Result<Option<Document>>>;

/// A shard that was read, its term if the read must be linearizable, and the newest operations that were seen.
type Visit = (Arc<Shard>, Option<Arc<Primary>>, Mark);

impl DataNode {
    pub(crate) async fn get_documents(&self, request: GetRequest) -> Result<Answers> {
        self.view.catch_up(request.state).await?;
        let lane = Lane::of(request.items.first().map(|item| item.shard.index));
        if request.refresh {
            self.upkeep.check_room(Maintenance::Refresh, request.items.first().map(|item| item.shard))?;
            self.refresh_before(&request).await;
        }
        let shards: Vec<ShardId> = request.items.iter().map(|item| item.shard).collect();
        let has_cold = |id: &ShardId| self.shard(*id).is_ok_and(|shard| shard.engine.has_cold());
        let (mut answers, visits) = if self.tiers.cold.is_some() && shards.iter().any(has_cold) {
            let node = self.shared()?;
            self.tiers.search_pool.offer(lane, move || node.look_up_cold(&request)).await??
        } else if request.items.len() <= MOST_INLINE {
            self.look_up(&request)?
        } else {
            let node = self.shared()?;
            self.get_pool.offer(lane, move || node.look_up(&request)).await??
        };
        let await_safe = async |(shard, primary, mark): Visit| {
            let outcome = match primary {
                Some(primary) => primary.await_safe(&shard, mark, true).await.map_err(not_primary),
                // Nobody may see a write that a crash of this copy could still take back.
                None if shard.is_durable() && !shard.engine.volume().is_synced(mark.log) => {
                    shard.engine.volume().synced(mark.log).await.map(drop)
                }
                None => Ok(()),
            };
            outcome.err().map(|error| (shard.id, error))
        };
        let failed: BTreeMap<_, _> =
            join_all(visits.into_values().map(await_safe)).await.into_iter().flatten().collect();
        for (answer, error) in answers.iter_mut().zip(shards).filter_map(|(it, id)| Some((it, failed.get(&id)?))) {
            *answer = Err(error.clone());
        }
        Ok(answers)
    }

    /// A shard that cannot refresh has failed or moved, which its items will say.
    async fn refresh_before(&self, request: &GetRequest) {
        let shards: BTreeSet<_> = request.items.iter().map(|item| item.shard).collect();
        let refresh = async |shard: Arc<Shard>| match shard.primary() {
            Ok(primary) => {
                let covered = (shard.clone(), primary, shard.engine.logged());
                drop(self.maintain_copies(vec![Ok(covered)], Maintenance::Refresh, false).await);
            }
            Err(_) => drop(self.upkeep.refresh(shard).await),
        };
        join_all(shards.into_iter().filter_map(|id| self.shard(id).ok()).map(refresh)).await;
    }

    fn look_up_cold(&self, request: &GetRequest) -> Result<(Answers, BTreeMap<ShardId, Visit>)> {
        let mut ids = BTreeMap::<ShardId, Vec<&str>>::new();
        request.items.iter().for_each(|item| ids.entry(item.shard).or_default().push(&item.id));
        let load = |(shard, ids): (ShardId, Vec<&str>)| {
            self.tiers.load_ids(&self.shard(shard).ok()?.engine.latest(), ids.into_iter())
        };
        let _loading: Vec<_> = ids.into_iter().filter_map(load).collect();
        self.look_up(request)
    }

    fn look_up(&self, request: &GetRequest) -> Result<(Answers, BTreeMap<ShardId, Visit>)> {
        let (mut answers, mut visits) = (Vec::with_capacity(request.items.len()), BTreeMap::<_, Visit>::new());
        let mut memory = self.budget.try_reserve(0, "the documents of a get")?;
        let mut unreachable = BTreeMap::<ShardId, Error>::new();
        let mut answer = |item: &Get| {
            // One wait in vain for the bucket is enough for a request.
            unreachable.get(&item.shard).cloned().map_or(Ok(()), Err)?;
            let (shard, _, seen) = match visits.entry(item.shard) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let shard = self.shard(item.shard)?;
                    shard.check_started()?;
                    // During a pause, the heir may have taken over without this node knowing.
                    let index = shard.meta();
                    if index.is_retired() || request.linearizable && index.pause().is_some() {
                        return Err(shard.refusal(ErrorKind::NotPrimary, "is handing over to its rebuilt shards"));
                    }
                    let primary = request.linearizable.then(|| shard.primary()).transpose()?;
                    new.insert((shard, primary, Mark::default()))
                }
            };
            let (document, mark) = get(shard, item, request.realtime).inspect_err(|error| {
                unreachable.extend((error.kind() == ErrorKind::Repository).then(|| (item.shard, error.clone())));
            })?;
            *seen = std::cmp::max_by_key(*seen, mark, |mark| mark.operations);
            Ok(document)
        };
        for item in &request.items {
            let answer: Result<Option<Document>> = answer(item);
            for Document { source, fields, .. } in answer.iter().flatten() {
                memory.grow(source.iter().chain(fields.iter().map(|(_, json)| json)).map(Bytes::len).sum())?;
            }
            answers.push(answer);
        }
        Ok((answers, visits))
    }
}

fn get(shard: &Arc<Shard>, item: &Get, realtime: bool) -> Result<(Option<Document>, Mark)> {
    let started = Instant::now();
    let index = shard.index.current();
    if item.routing.is_none() && index.mapping()?.routing_required() {
        return Err(routing_missing(&index.meta, &item.id));
    }
    let (found, mark) = shard.checked(match realtime {
        true => shard.engine.get_realtime(&item.id),
        false => shard.engine.get_refreshed(&item.id).map(|found| (found, Mark::default())),
    })?;
    let timer = if found.is_some() { &shard.stats.get_found } else { &shard.stats.get_missing };
    let mapping = shard.index.current().mapping()?;
    let source = found.as_ref().and_then(|found| found.source.as_ref()).filter(|_| item.source);
    let source = source.map(|source| visible(&mapping, source)).transpose()?.flatten();
    let document = found.map(|Found { stamp, routing, fields, .. }| Document {
        version: stamp.version,
        seq_no: stamp.seq_no,
        term: stamp.term,
        routing,
        source,
        fields: stored_fields(&mapping, &item.stored_fields, fields),
    });
    timer.record(started.elapsed());
    Ok((document, mark))
}

/// What the mapping lets a response show of a source.
pub fn visible(mapping: &Mapping, source: &Bytes) -> Result<Option<Bytes>> {
    Ok(mapping.visible_source(source)?.map(|shown| match shown {
        Cow::Borrowed(part) => source.slice_ref(part),
        Cow::Owned(filtered) => filtered.into(),
    }))
}

fn stored_fields(mapping: &Mapping, patterns: &[String], mut values: Vec<(FieldId, Vec<u8>)>) -> Vec<(String, Bytes)> {
    values.sort_by_key(|(field, _)| *field);
    let as_array = |values: &[(FieldId, Vec<u8>)]| {
        let name = &mapping.field_by_id(values[0].0)?.name;
        patterns.iter().find(|pattern| glob(pattern, name))?;
        let list = values.iter().map(|(_, json)| json.as_slice()).collect::<Vec<_>>().join(&b',');
        Some((name.clone(), [b"[", list.as_slice(), b"]"].concat().into()))
    };
    values.chunk_by(|a, b| a.0 == b.0).filter_map(as_array).collect()
}

pub fn routing_missing(index: &IndexMeta, id: &str) -> Error {
    Error::new(ErrorKind::RoutingMissing, format!("routing is required for [{}]/[{id}]", index.name)).in_index(index)
}
