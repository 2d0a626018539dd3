//! One request of the change feed: looking at its shards until some have changes, or its time is up.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};
use shoal_model::{Access, ClusterState, Error, ErrorKind, IndexMeta, Place, Result, ShardId, StateVersion};
use shoal_rpc::changes::{Change, Extent, Wanted};
use tokio::time::Instant;

use super::Primaries;
use super::cursor::{Cursor, Track, expired};
use crate::Coordinator;
use crate::resolve::{IndexOptions, Target, resolve};
use crate::search::alias_filter;

/// A cursor takes a few bytes for each.
const MOST_SHARDS: usize = 10_000;
/// A wait ends so often, to find the indices that have been created or rebuilt meanwhile.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How long a request with nothing else to give waits for a shard to get a primary.
const FAILOVER_PATIENCE: Duration = Duration::from_secs(15);
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// What a change takes beside its source.
const CHANGE_BYTES: usize = 200;

pub(super) struct Poll<'a> {
    pub coordinator: &'a Coordinator,
    pub expression: &'a str,
    pub options: IndexOptions,
    pub query: Option<&'a Value>,
    pub size: usize,
    pub cursor: Cursor,
    /// Whether an index that the cursor lacks is read from its end. That holds only for those there at first.
    pub begins_now: bool,
}

#[derive(Default)]
pub(super) struct Found {
    /// The indices that the names no longer reach.
    pub dropped: Vec<String>,
    pub changes: Vec<(Arc<str>, Vec<Change>)>,
    /// How many operations come after these.
    pub pending: u64,
    pub shards: usize,
    pub failures: Vec<Error>,
    /// Its mappings know every field of these documents.
    pub state: StateVersion,
}

/// A shard that is read, and where its place is in the cursor.
struct Source {
    shard: ShardId,
    track: usize,
    name: Arc<str>,
    filter: Option<Value>,
}

impl Found {
    pub fn bytes(&self) -> usize {
        let changes = self.changes.iter().flat_map(|(_, changes)| changes);
        changes.map(|change| CHANGE_BYTES + change.source.as_ref().map_or(0, |source| source.len())).sum()
    }

    /// Keeps a shard's failure if it may pass, and otherwise makes it the request's.
    fn note<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if error.status() >= 500 || error.kind() == ErrorKind::IndexNotFound => {
                self.failures.push(error);
                Ok(None)
            }
            Err(error) if error.kind() == ErrorKind::CursorExpired => Err(expired(error.reason()).caused_by(error)),
            Err(error) => Err(error),
        }
    }
}

impl Poll<'_> {
    pub async fn run(mut self, timeout: Duration) -> Result<(Found, Cursor)> {
        let (began, coordinator) = (Instant::now(), self.coordinator);
        loop {
            let state = coordinator.view.catch_up(self.cursor.state).await?;
            let mut found = Found::default();
            let has_moved = self.look(&state, &mut found).await?;
            let time_left = timeout.saturating_sub(began.elapsed());
            if !found.changes.is_empty() || !found.dropped.is_empty() {
                return Ok((found, self.cursor));
            } else if let Some(failure) = found.failures.pop() {
                if began.elapsed() >= FAILOVER_PATIENCE {
                    let reason = "a shard's changes cannot be read now; ask again with the same cursor";
                    return Err(Error::new(ErrorKind::UnavailableShards, reason).caused_by(failure));
                }
                drop(coordinator.view.wait_until(RETRY_AFTER, |now| now.version != state.version).await);
            } else if time_left.is_zero() || self.size == 0 || coordinator.is_leaving.load(Relaxed) {
                return Ok((found, self.cursor));
            } else if !has_moved {
                let places = |track: &Track| {
                    (0..)
                        .map(|number| ShardId { index: track.index, number })
                        .zip(track.places.clone())
                        .collect::<Vec<_>>()
                };
                let shards = self.cursor.tracks.iter().flat_map(places).collect();
                Primaries { coordinator, state: &state }.await_changes(shards, time_left.min(LOOK_EVERY)).await;
            }
        }
    }

    /// Says whether the cursor has moved, which it may with no change to show.
    async fn look(&mut self, state: &ClusterState, found: &mut Found) -> Result<bool> {
        let primaries = Primaries { coordinator: self.coordinator, state };
        let targets = resolve(state, &self.expression.split(',').collect::<Vec<_>>(), self.options)?;
        targets.iter().try_for_each(|target| target.index.check_block(Access::Read))?;
        let shards: usize = targets.iter().map(|target| target.index.keys.shards as usize).sum();
        if shards > MOST_SHARDS {
            return Err(Error::illegal_argument(format!(
                "one feed follows at most [{MOST_SHARDS}] shards, not [{shards}]"
            )));
        }
        if !self.align(primaries, &targets, found).await? {
            return Ok(false);
        }
        let sources = self.sources(state, &targets)?;
        found.shards = sources.len();
        let survey = sources.iter().map(|source| (source.shard, Some(*self.place(source)))).collect();
        let mut pending = Vec::new();
        for (source, extent) in sources.iter().zip(primaries.extents(survey, false).await) {
            pending.push(found.note(extent)?.map_or(0, |it| it.end.next.saturating_sub(self.place(source).next)));
        }
        found.pending = pending.iter().sum();
        let chosen: Vec<_> = sources.iter().zip(allot(self.size, &pending)).filter(|(_, most)| *most > 0).collect();
        let wanted = |&(source, most): &(&Source, usize)| Wanted {
            shard: source.shard,
            from: *self.place(source),
            most,
            filter: source.filter.clone(),
        };
        let (pages, mut has_moved) = (primaries.read(chosen.iter().map(wanted).collect(), false).await, false);
        for ((source, _), page) in chosen.into_iter().zip(pages) {
            let Some(page) = found.note(page)? else { continue };
            let passed = page.next.next.saturating_sub(std::mem::replace(self.place(source), page.next).next);
            (found.pending, has_moved) = (found.pending.saturating_sub(passed), has_moved || passed > 0);
            found.state = found.state.max(page.state);
            found.changes.extend((!page.changes.is_empty()).then(|| (source.name.clone(), page.changes)));
        }
        // What the heir of a retired index has is not counted until the cursor is there.
        let is_behind = self.cursor.tracks.iter().zip(&targets).any(|(track, target)| track.index != target.index.id);
        found.pending = found.pending.max(is_behind.into());
        Ok(has_moved)
    }

    fn place(&mut self, source: &Source) -> &mut Place {
        &mut self.cursor.tracks[source.track].places[source.shard.number as usize]
    }

    /// Gives the cursor one track for each target, in their order, unless a new one's shards cannot be asked.
    async fn align(&mut self, primaries: Primaries<'_>, targets: &[Target], found: &mut Found) -> Result<bool> {
        let mut known: HashMap<_, _> = self.cursor.tracks.iter().map(|track| (track.name.as_str(), track)).collect();
        let (mut tracks, mut new) = (Vec::new(), Vec::new());
        for Target { index, .. } in targets {
            let track = known.get(&*index.name).filter(|track| track.leads_to(index)).map(|track| Track::clone(track));
            if track.is_some() {
                known.remove(&*index.name);
            } else {
                new.extend(index.shards().map(|shard| (tracks.len(), shard)));
            }
            tracks.push(track.unwrap_or_else(|| Track {
                name: index.name.to_string(),
                index: index.id,
                places: Vec::new(),
            }));
        }
        if known.contains_key(self.expression) {
            return Err(expired(format!("the cursor is of an earlier index named [{}]", self.expression)));
        }
        let extents = primaries.extents(new.iter().map(|(_, shard)| (*shard, None)).collect(), true).await;
        for ((track, _), extent) in new.into_iter().zip(extents) {
            let Some(extent) = found.note(extent)? else { return Ok(false) };
            tracks[track].places.push(self.start(&targets[track].index, extent));
        }
        found.dropped = known.into_keys().map(str::to_owned).collect();
        found.dropped.sort_unstable();
        tracks.iter_mut().zip(targets).for_each(|(track, target)| track.follow(&target.index));
        self.cursor.state = targets.iter().map(|target| target.index.version).fold(self.cursor.state, Ord::max);
        (self.cursor.tracks, self.begins_now) = (tracks, false);
        Ok(true)
    }

    fn start(&self, index: &IndexMeta, extent: Extent) -> Place {
        match extent {
            _ if self.begins_now => extent.end,
            // The operations that filled an heir are no history: some may have been repeated.
            Extent { is_whole: true, .. } if index.succession.handovers.is_empty() => Place::default(),
            _ => extent.beginning(),
        }
    }

    fn sources(&self, state: &ClusterState, targets: &[Target]) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for (track, (Track { index, places, name }, target)) in self.cursor.tracks.iter().zip(targets).enumerate() {
            let read = state.index(*index).filter(|read| read.keys.shards as usize == places.len());
            let read = read.ok_or_else(|| expired(format!("[{name}] was rebuilt, and its earlier shards are gone")))?;
            let filter = match (self.query.cloned(), alias_filter(target)) {
                (Some(query), Some(alias)) => Some(json!({"bool": {"filter": [query, alias]}})),
                (query, alias) => query.or(alias),
            };
            let source = |shard| Source { shard, track, name: target.index.name.clone(), filter: filter.clone() };
            sources.extend(read.shards().map(source));
        }
        Ok(sources)
    }
}

/// Shares `size` out evenly, and what one shard leaves among the others.
fn allot(mut size: usize, pending: &[u64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..pending.len()).filter(|shard| pending[*shard] > 0).collect();
    order.sort_by_key(|shard| pending[*shard]);
    let mut shares = vec![0; pending.len()];
    for (done, &shard) in order.iter().enumerate() {
        shares[shard] = (size / (order.len() - done)).min(pending[shard].try_into().unwrap_or(usize::MAX));
        size -= shares[shard];
    }
    shares
}

#[test]
fn a_page_is_shared_among_the_shards_that_have_changes() {
    assert_eq!(allot(10, &[100, 0, 1, 100]), [4, 0, 1, 5]);
    assert_eq!(allot(10, &[2, 3]), [2, 3]);
    assert_eq!(allot(1, &[2, 3, 1]), [0, 1, 0]);
}
