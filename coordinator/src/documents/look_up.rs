//! Asking the copies of shards for documents, and asking others when those fail.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use shoal_model::{ClusterState, Error, ErrorKind, NodeId, Result, ShardId};
use shoal_rpc::documents::{Document, Get, GetRequest};
use shoal_rpc::one_each;
use tokio::time::Instant;

use crate::Coordinator;
use crate::placement::{Preference, has_failed, is_copy_fault};

/// How long a get waits for a shard that is starting or moving.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_millis(100);

pub(super) struct LookUp<'a> {
    pub coordinator: &'a Coordinator,
    pub preference: Preference,
    pub realtime: bool,
    pub refresh: bool,
}

/// The places of one shard's gets that are still to be answered.
#[derive(Default)]
struct Errand {
    places: Vec<usize>,
    tried: Vec<NodeId>,
    last_error: Option<Error>,
}

impl LookUp<'_> {
    /// Answers each get in order, with one request to each node unless some fail.
    pub async fn run(&self, gets: &[Get]) -> Vec<Result<Option<Document>>> {
        let (began, mut answers) = (Instant::now(), vec![Ok(None); gets.len()]);
        let mut errands = BTreeMap::<ShardId, Errand>::new();
        gets.iter().enumerate().for_each(|(place, get)| errands.entry(get.shard).or_default().places.push(place));
        let mut gets = Cow::Borrowed(gets);
        while !errands.is_empty() {
            let state = self.coordinator.state();
            follow_heirs(&state, &mut gets, &mut errands);
            let gets = &*gets;
            let mut nodes = BTreeMap::<NodeId, (Vec<usize>, bool)>::new();
            errands.retain(|&shard, errand| match self.next_copy(&state, shard, errand, began) {
                Ok(None) => true,
                Ok(Some((node, has_other))) => {
                    let (places, all_have_others) = nodes.entry(node).or_insert((Vec::new(), true));
                    places.append(&mut errand.places);
                    *all_have_others &= has_other;
                    true
                }
                Err(error) => {
                    let name = |place: usize| error.clone().unwrap_or_else(|| unavailable(&state, &gets[place]));
                    errand.places.iter().for_each(|&place| answers[place] = Err(name(place)));
                    false
                }
            });
            if nodes.is_empty() && !errands.is_empty() {
                drop(self.coordinator.view.wait_until(RETRY_AFTER, |now| now.version != state.version).await);
            }
            let asked =
                nodes.into_iter().map(|(node, (places, may_leave))| self.ask(&state, node, gets, places, may_leave));
            for (place, answer) in join_all(asked).await.into_iter().flatten() {
                match (answer, errands.get_mut(&gets[place].shard)) {
                    (Err(error), Some(errand)) if is_copy_fault(&error) || error.kind() == ErrorKind::NotPrimary => {
                        errand.places.push(place);
                        errand.last_error = Some(error);
                    }
                    (answer, _) => answers[place] = answer,
                }
            }
            errands.retain(|_, errand| !errand.places.is_empty());
        }
        answers
    }

    /// The node to ask and whether there is another, or nothing if the errand must wait. It fails with no error of
    /// its own if the shard has no copy to ask.
    fn next_copy(
        &self,
        state: &ClusterState,
        shard: ShardId,
        errand: &mut Errand,
        began: Instant,
    ) -> Result<Option<(NodeId, bool)>, Option<Error>> {
        let mut copies = self.coordinator.copies_for_get(state, shard, &self.preference)?;
        copies.retain(|node| !errand.tried.contains(node));
        let routing = state.shard(shard).ok_or(None)?;
        // Only the primary can bring every acknowledged write into a refresh.
        let primary = routing.active_primary().filter(|primary| self.refresh && copies.contains(primary));
        if let Some(node) = primary.or(copies.first().copied()) {
            errand.tried.push(node);
            return Ok(Some((node, copies.len() > 1)));
        }
        let kind = errand.last_error.as_ref().map(Error::kind);
        let has_moved =
            matches!(kind, Some(ErrorKind::NodeNotConnected | ErrorKind::NotPrimary | ErrorKind::UnavailableShards));
        let may_pass = match (routing.primary, errand.tried.is_empty()) {
            (None, _) => !has_failed(routing) && routing.in_sync_copies().next().is_none(),
            (Some(primary), true) => !primary.is_started(),
            (Some(_), false) => has_moved,
        };
        errand.tried.clear();
        if may_pass && began.elapsed() < PATIENCE {
            Ok(None)
        } else {
            Err(errand.last_error.take().filter(|_| !has_moved))
        }
    }

    async fn ask(
        &self,
        state: &ClusterState,
        node: NodeId,
        gets: &[Get],
        places: Vec<usize>,
        may_leave: bool,
    ) -> Vec<(usize, Result<Option<Document>>)> {
        let items: Vec<Get> = places.iter().map(|&place| gets[place].clone()).collect();
        let version = items.iter().map(|get| state.version_of(get.shard)).max().unwrap_or_default();
        let Self { coordinator, realtime, refresh, .. } = *self;
        let linearizable = realtime && self.preference.is_primary_only();
        let request = GetRequest { state: version, realtime, refresh, linearizable, items };
        let call = async { coordinator.transport.data(node)?.get(request).await };
        let answer = if may_leave { coordinator.unless_stalled(node, version, call).await } else { call.await };
        if answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::NodeNotConnected) {
            coordinator.suspect(node);
        }
        let answers = one_each(answer, places.len());
        places.into_iter().zip(answers).collect()
    }
}

/// Takes the gets of an index that has retired to its heir.
fn follow_heirs(state: &ClusterState, gets: &mut Cow<'_, [Get]>, errands: &mut BTreeMap<ShardId, Errand>) {
    let heir_of = |shard: &ShardId| state.successor(shard.index).filter(|heir| heir.id != shard.index);
    let late: Vec<_> = errands.extract_if(.., |shard, _| heir_of(shard).is_some()).collect();
    for (heir, errand) in late.into_iter().filter_map(|(shard, errand)| Some((heir_of(&shard)?, errand))) {
        for place in errand.places {
            let get = &mut gets.to_mut()[place];
            get.shard = heir.shard(heir.keys.shard_of(&get.id, get.routing.as_deref()));
            errands.entry(get.shard).or_default().places.push(place);
        }
    }
}

fn unavailable(state: &ClusterState, get: &Get) -> Error {
    let Some((index, routing)) = state.index(get.shard.index).zip(state.shard(get.shard)) else {
        return Error::index_not_found(&get.shard.index.to_string());
    };
    let why = routing.failure.as_ref().map(|failure| format!(": {failure}")).unwrap_or_default();
    let reason = format!("No shard available for [get [{}][{}]]{why}", index.name, get.id);
    Error::new(ErrorKind::NoShardAvailable, reason).in_shard(index, get.shard.number)
}
