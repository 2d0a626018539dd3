//! Asking the primaries of shards about their changes, in one call to each node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use shoal_model::{ClusterState, Error, ErrorKind, NodeId, Place, Result, ShardId, StateVersion};
use shoal_rpc::changes::{AwaitChanges, Extent, Page, ReadChanges, Survey, Wanted};
use shoal_rpc::{DataService, one_each};

use crate::Coordinator;

/// Of one read, from all its nodes together.
const MOST_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Primaries<'a> {
    pub coordinator: &'a Coordinator,
    pub state: &'a ClusterState,
}

/// What one node is asked, with the places of the questions among all.
struct Share<Q> {
    state: StateVersion,
    places: Vec<usize>,
    questions: Vec<Q>,
}

impl Primaries<'_> {
    pub async fn extents(self, shards: Vec<(ShardId, Option<Place>)>, is_exact: bool) -> Vec<Result<Extent>> {
        let call = |node: Arc<dyn DataService>, state, shards| async move {
            node.extents(Survey { state, shards, is_exact }).await
        };
        self.ask(shards, |(shard, _)| *shard, call).await
    }

    pub async fn read(self, shards: Vec<Wanted>, is_raw: bool) -> Vec<Result<Page>> {
        let each = MOST_BYTES / shards.len().max(1);
        let call = |node: Arc<dyn DataService>, state, shards: Vec<Wanted>| async move {
            node.changes(ReadChanges { state, bytes: each * shards.len(), shards, is_raw }).await
        };
        self.ask(shards, |wanted| wanted.shard, call).await
    }

    /// Returns once some shard may have changes after its place, or the time is up.
    pub async fn await_changes(self, shards: Vec<(ShardId, Place)>, patience: Duration) {
        let wait = |(node, Share { state, questions: shards, .. })| {
            Box::pin(async move {
                let request = AwaitChanges { state, shards, patience };
                if async { self.coordinator.transport.data(node)?.await_changes(request).await }.await.is_err() {
                    std::future::pending::<()>().await;
                }
            })
        };
        let waits: Vec<_> = self.shares(shards, |(shard, _)| *shard).into_iter().map(wait).collect();
        match waits.is_empty() {
            true => tokio::time::sleep(patience).await,
            false => drop(tokio::time::timeout(patience, select_all(waits)).await),
        }
    }

    /// It leaves out the shards that have no primary.
    fn shares<Q>(self, questions: Vec<Q>, shard_of: impl Fn(&Q) -> ShardId) -> BTreeMap<NodeId, Share<Q>> {
        let mut shares = BTreeMap::new();
        for (place, question) in questions.into_iter().enumerate() {
            let shard = shard_of(&question);
            let Some(node) = self.state.shard(shard).and_then(|routing| routing.active_primary()) else { continue };
            let blank = || Share { state: StateVersion::default(), places: Vec::new(), questions: Vec::new() };
            let share = shares.entry(node).or_insert_with(blank);
            share.state = share.state.max(self.state.version_of(shard));
            share.places.push(place);
            share.questions.push(question);
        }
        shares
    }

    async fn ask<Q, T, F: Future<Output = Result<Vec<Result<T>>>>>(
        self,
        questions: Vec<Q>,
        shard_of: impl Fn(&Q) -> ShardId,
        call: impl Fn(Arc<dyn DataService>, StateVersion, Vec<Q>) -> F,
    ) -> Vec<Result<T>> {
        let shards: Vec<_> = questions.iter().map(&shard_of).collect();
        let mut calls = Vec::new();
        for (node, Share { state, places, questions }) in self.shares(questions, shard_of) {
            let call = self.coordinator.transport.data(node).map(|service| call(service, state, questions));
            calls.push(async move {
                let answers = self.coordinator.unless_stalled(node, state, async { call?.await }).await;
                let answers = one_each(answers, places.len());
                places.into_iter().zip(answers)
            });
        }
        let mut answers: BTreeMap<_, _> = join_all(calls).await.into_iter().flatten().collect();
        let answer = |(place, shard)| answers.remove(&place).unwrap_or_else(|| Err(self.no_primary(shard)));
        shards.into_iter().enumerate().map(answer).collect()
    }

    fn no_primary(self, shard: ShardId) -> Error {
        let name = self.state.index(shard.index).map_or("", |index| &index.name);
        Error::new(ErrorKind::UnavailableShards, format!("[{name}][{}] primary shard is not active", shard.number))
    }
}
