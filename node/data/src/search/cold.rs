//! What a search does differently on a shard that has cold segments.

use std::sync::Arc;

use shoal_dsl::{SearchSource, SortBy};
use shoal_model::{ErrorKind, Result};
use shoal_reduce::Summary;
use shoal_segment::{LiveSegment, Snapshot};

use super::job::OnShard;
use super::member::{Member, Pinned};
use super::query::{QueryPhase, Results};
use crate::shard::Searchable;
use crate::tier::{load_hits, rehearse};

/// Among how many threads the shards of one search are shared.
const MOST_GROUPS: usize = 16;

/// Cuts the shards, in order, into groups that wait for the bucket side by side.
pub(super) fn split(members: Vec<Member>) -> Vec<Vec<Member>> {
    let (size, mut members) = (members.len().div_ceil(MOST_GROUPS), members.into_iter().peekable());
    std::iter::from_fn(|| members.peek().is_some().then(|| members.by_ref().take(size).collect())).collect()
}

/// Scores depend on the statistics of every segment. Without them, a search reads only the segments in its range.
pub(super) fn ignores_scores(source: &SearchSource) -> bool {
    let is_stored = |by: &SortBy| !matches!(by, SortBy::Score | SortBy::Script(_));
    let may_read_scores = |key: &str| {
        key.contains("script")
            || key.ends_with("sampler")
            || matches!(key, "top_hits" | "min_score" | "rescore" | "wrapper")
    };
    (source.size == 0 || !source.sort.is_empty())
        && source.sort.iter().all(|spec| is_stored(&spec.by))
        && !(source.track_scores || source.profile || source.mentions(may_read_scores))
}

/// A shard that is still waiting for the bucket when the search's time is up has timed out, like one that is slow.
pub(super) fn unless_late(outcome: Result<Results>) -> Result<Results> {
    outcome.or_else(|error| match error.kind() {
        ErrorKind::Timeout => {
            Ok(Results { summary: Summary { timed_out: true, ..Summary::default() }, ..Results::default() })
        }
        _ => Err(error),
    })
}

impl QueryPhase {
    /// A search takes its segments in turn, and would wait for each one's round trips in turn. So once it first has to
    /// wait, each cold segment is searched by itself on another thread, only for what that loads.
    pub(super) fn rehearse_on_first_wait(&self, on: &OnShard<'_>) {
        let Some(reading) = on.reading.as_ref().filter(|it| it.snapshot().segments.len() > 1) else { return };
        let (phase, member) = (Self { caching: None, skips_all_but: None, ..self.clone() }, on.member.understudy());
        let (snapshot, ended) = (reading.snapshot().clone(), reading.ended().clone());
        reading.on_first_wait(move || {
            for live in snapshot.segments.iter().filter(|live| live.segment.is_cold()) {
                let (pool, phase, ended) = (&phase.job.ahead_pool, phase.clone(), ended.clone());
                let member = member.with_only(live.clone());
                rehearse(pool, move || phase.rehearse(&phase.job.as_rehearsal(&member, &ended)?));
            }
        });
    }
}

impl OnShard<'_> {
    /// Takes each hit's segment and document, in order.
    pub(super) fn load_on_first_wait(&self, hits: impl Iterator<Item = (u32, u32)>, with_sources: bool) {
        let Some(reading) = &self.reading else { return };
        let hits: Vec<_> = hits.map(|(segment, doc)| (segment as usize, doc)).collect();
        let (pool, snapshot) = (self.job.ahead_pool.clone(), reading.snapshot().clone());
        reading.on_first_wait(move || load_hits(&pool, &snapshot, &hits, with_sources));
    }
}

impl Member {
    pub(super) fn has_cold(&self) -> bool {
        self.pinned.as_ref().is_ok_and(|pinned| pinned.view.snapshot.has_cold())
    }

    fn with_only(&self, segment: LiveSegment) -> Self {
        let narrow = |Pinned { shard, view }: &Pinned| {
            let snapshot = Arc::new(Snapshot { segments: vec![segment] });
            let view = Searchable { index: view.index.clone(), mapping: view.mapping.clone(), snapshot };
            Arc::new(Pinned { shard: shard.clone(), view })
        };
        let mut member = self.understudy();
        member.pinned = self.pinned().map(narrow);
        member
    }
}
