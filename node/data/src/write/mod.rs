//! A write request on its primaries: all its shards side by side, then one wait for every copy of all of them.

mod apply;
mod copy;
mod parse;
mod receipt;
mod script;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use apply::{Progress, ShardJob};
use async_trait::async_trait;
use futures_util::future::join_all;
use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};
use shoal_resources::{Cancel, Lane};
use shoal_rpc::documents::{
    Attempt, Document, DocumentService, GetRequest, Refresh, ShardWrites, ShardWritten, WriteRequest,
};
use shoal_rpc::master::Task;
use shoal_rpc::shards::{Copies, Maintenance};
use shoal_script::Scripts;

use crate::maintain::not_primary;
use crate::metrics::METRICS;
use crate::{DataNode, Shard};

/// After this, the coordinator decides whether a write goes on waiting for the end of a pause.
const PAUSE_PATIENCE: Duration = Duration::from_secs(1);

#[async_trait]
impl DocumentService for DataNode {
    async fn write(&self, request: WriteRequest) -> Result<Vec<Result<ShardWritten>>> {
        let node = self.shared()?;
        if request.refresh == Refresh::Now {
            self.upkeep.check_room(Maintenance::Refresh, request.shards.first().map(|writes| writes.shard))?;
        }
        // A task of its own, so that a client which hangs up does not leave its request half applied. It then outlives
        // what its caller has reserved.
        let writes = request.shards.iter().flat_map(|writes| writes.writes.iter());
        let memory = self.budget.try_reserve(writes.map(apply::source_len).sum(), "<write>")?;
        let task = tokio::spawn(async move { (node.write_to_shards(request).await, memory).0 });
        task.await.map_err(|error| Error::new(ErrorKind::IllegalState, format!("the write ended early: {error}")))?
    }

    async fn get(&self, request: GetRequest) -> Result<Vec<Result<Option<Document>>>> {
        self.get_documents(request).await
    }
}

impl DataNode {
    async fn write_to_shards(&self, request: WriteRequest) -> Result<Vec<Result<ShardWritten>>> {
        let WriteRequest { attempt, state, refresh, shards } = request;
        self.view.catch_up(state).await.map_err(|error| Error::new(ErrorKind::NotPrimary, error.to_string()))?;
        let is_alone = self.writes_in_flight.fetch_add(1, Relaxed) == 0 && shards.len() == 1;
        let jobs = join_all(shards.into_iter().map(|writes| self.apply(attempt, writes, is_alone))).await;
        let await_safe = |job: Result<ShardJob>| async move {
            let job = job?;
            match job.primary.await_safe(&job.shard, job.mark, !job.has_logged).await {
                Ok(()) => Ok(job),
                Err(error) => Err(job.interrupted(error)),
            }
        };
        let timer = METRICS.commit_wait.start_timer();
        let jobs = join_all(jobs.into_iter().map(await_safe)).await;
        timer.observe_duration();
        self.writes_in_flight.fetch_sub(1, Relaxed);

        let mut refreshed = self.refresh_after(&jobs, refresh).await.into_iter();
        let answer = |job: Result<ShardJob>| {
            let job = job?;
            let copies = refreshed.next().unwrap_or_else(|| {
                let replicas = job.primary.inspect(|group| group.started_replicas()).unwrap_or(0);
                Ok(Copies { successful: replicas as u32 + 1, failures: Vec::new() })
            });
            let copies = copies.map_err(|error| job.interrupted(error))?;
            Ok(ShardWritten { items: job.answers, forced_refresh: refresh == Refresh::Now, copies })
        };
        Ok(jobs.into_iter().map(answer).collect())
    }

    /// With `is_alone`, the thread that logs the writes also syncs them, which saves two hand-offs. With company it
    /// moves on, and one sync serves many requests.
    async fn apply(&self, attempt: Attempt, writes: ShardWrites, is_alone: bool) -> Result<ShardJob> {
        let shard = self.shard(writes.shard).map_err(not_primary)?;
        let lane = Lane::of(shard.id.index);
        let _turn = shard.requests.take(attempt.id).await;
        let has_cold = self.tiers.cold.is_some() && shard.engine.has_cold();
        let returned = self.budget.try_reserve(0, "the sources that updates return")?;
        let resume = move || ShardJob::resume(shard, attempt, writes.writes, returned);
        let mut job = if has_cold { self.tiers.write_pool.run(resume).await? } else { resume() }?;
        while !job.is_done() {
            self.upkeep.await_room(|| job.primary.is_deposed()).await;
            let (upkeep, is_under_way) = (self.upkeep.clone(), !job.answers.is_empty());
            // A write is seen through even if its client has gone, so nothing cancels its scripts.
            let scripts = Scripts::new(self.view.current(), self.budget.clone(), Cancel::new());
            let has_cold = self.tiers.cold.is_some() && job.shard.engine.has_cold();
            let step = move || {
                let progress = job.step(&upkeep, &scripts)?;
                if is_alone && job.is_done() && job.shard.is_durable() {
                    // A failure is for good, so the request's own wait for the sync meets it again.
                    drop(job.shard.engine.volume().sync(job.mark.log));
                }
                Ok::<_, Error>((job, progress))
            };
            let pool = if has_cold { &self.tiers.write_pool } else { &self.write_pool };
            // What has begun is never refused for a full queue.
            let task = if is_under_way { pool.resume(lane, step) } else { pool.offer(lane, step) };
            let progress;
            (job, progress) = task.await??;
            match progress {
                Progress::Applied => {}
                Progress::NeedsFields { updates, mapping_version } => {
                    job.fields_refused = self.add_fields(&job.shard, updates, mapping_version).await.err();
                }
                Progress::Paused => {
                    let has_ended = |_: &_| job.shard.meta().pause().is_none();
                    if self.view.wait_until(PAUSE_PATIENCE, has_ended).await.is_err() {
                        let why = job.shard.refusal(ErrorKind::NotPrimary, "is handing over to its rebuilt shards");
                        return Err(job.interrupted(why));
                    }
                }
            }
        }
        Ok(job)
    }

    async fn add_fields(&self, shard: &Shard, updates: Vec<Value>, mapping_version: u64) -> Result<()> {
        self.membership.submit(Task::AddDynamicFields { index: shard.id.index, updates }).await?;
        // A shard that has closed no longer follows its index, and the next step finds that out.
        if shard.meta().mapping_version == mapping_version && shard.engine.check().is_ok() {
            return Err(Error::new(
                ErrorKind::IllegalState,
                "the master left the mapping without the document's fields",
            ));
        }
        Ok(())
    }

    /// Answers for the jobs that have succeeded, unless no refresh is asked for.
    async fn refresh_after(&self, jobs: &[Result<ShardJob>], refresh: Refresh) -> Vec<Result<Copies>> {
        let task = match refresh {
            Refresh::No => return Vec::new(),
            Refresh::Now => Maintenance::Refresh,
            Refresh::WaitFor => Maintenance::AwaitRefresh,
        };
        let covered = jobs.iter().flatten().map(|job| Ok((job.shard.clone(), job.primary.clone(), job.mark)));
        self.maintain_copies(covered.collect(), task, false).await
    }
}
