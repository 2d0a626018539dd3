//! Plans the waiting tasks, commits them, and has them published.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use shoal_metastore::Folding;
use shoal_model::{Error, ErrorKind, IndexId, Result, StateVersion};
use shoal_resources::Pool;
use shoal_rpc::master::Task;

use crate::batch::{self, Inputs, Planned};
use crate::draft::Knowledge;
use crate::feed::Edition;
use crate::metrics::METRICS;
use crate::queue::Reply;
use crate::reign::Reign;

/// The log that a new master replays is kept short: it is folded every so many versions, and after any large diff.
const FOLD_EVERY: u64 = 64;
const LARGE_DIFF_CHANGES: usize = 4096;
/// What is due stays due while commits fail, as they do on a full disk.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub(crate) struct Worker<'a> {
    reign: &'a Reign,
    pool: &'a Pool,
    clock: fn() -> i64,
    is_fold_due: bool,
    /// A fold is under way. It takes turns with the batches.
    is_folding: bool,
    has_failed: bool,
    /// Why this master can no longer know what the metastore holds.
    deposed: Option<Error>,
}

impl<'a> Worker<'a> {
    pub fn new(reign: &'a Reign, pool: &'a Pool, clock: fn() -> i64) -> Self {
        Self { reign, pool, clock, is_fold_due: false, is_folding: false, has_failed: false, deposed: None }
    }

    /// Works until the queue is closed, or the master must step down.
    pub async fn run(mut self) -> Result<()> {
        while let Some((tasks, replies)) = self.next_batch().await {
            if tasks.is_empty() {
                self.fold().await;
                continue;
            }
            let is_tick = replies.is_empty();
            let answers = self.execute(tasks).await;
            self.has_failed = is_tick && answers.iter().any(Result::is_err);
            self.reign.queue.finish_batch();
            for (reply, answer) in replies.into_iter().zip(answers) {
                // A caller that has gone away needs no answer.
                let _ = reply.send(answer);
            }
            if let Some(why) = self.deposed {
                return Err(why);
            }
            self.fold().await;
        }
        Ok(())
    }

    /// The allocator works a little in every batch, so it needs a tick only when no task comes. During a fold,
    /// this does not wait, and may give no tasks.
    async fn next_batch(&self) -> Option<(Vec<Task>, Vec<Reply>)> {
        let next_due = self.reign.with_known(Knowledge::next_due);
        let tick = async {
            let Some(due) = next_due else { return pending().await };
            let wait = Duration::from_millis(due.saturating_sub((self.clock)()).max(0) as u64);
            tokio::time::sleep(if self.has_failed { wait.max(PAUSE_AFTER_FAILURE) } else { wait }).await;
        };
        tokio::select! {
            biased;
            batch = self.reign.queue.take() => batch,
            () = tick => Some((vec![Task::Tick], Vec::new())),
            () = ready(()), if self.is_folding => {
                let is_due = !self.has_failed && next_due.is_some_and(|due| due <= (self.clock)());
                Some((Vec::from_iter(is_due.then_some(Task::Tick)), Vec::new()))
            }
        }
    }

    async fn execute(&mut self, tasks: Vec<Task>) -> Vec<Result<StateVersion>> {
        let (known, count) = (self.reign.known(), tasks.len());
        METRICS.tasks.inc_by(count as u64);
        let inputs = Inputs { now_millis: (self.clock)(), new_index_id: IndexId::random };
        let plan = move || {
            let before = known.state.clone();
            let Planned { answers, settled, known, diff } = batch::plan(known, tasks, inputs);
            Ok((answers, settled, known, diff.map(|diff| Edition::new(&before, diff)).transpose()?))
        };
        let (mut answers, settled, known, edition) = match self.pool.run(plan).await.flatten() {
            Ok(planned) => planned,
            Err(error) => return vec![Err(error); count],
        };
        // An answer that changes nothing is right only if no other master has changed anything.
        if !self.reign.store.is_leading() {
            let lapsed = Error::new(ErrorKind::NoMaster, "this master's term has lapsed");
            return vec![Err(self.deposed.insert(lapsed).clone()); count];
        }
        if let Err(error) = self.commit(known, edition).await {
            tracing::warn!("a change to the cluster state failed: {error}");
            if matches!(error.kind(), ErrorKind::NoMaster | ErrorKind::OutcomeUnknown) {
                self.deposed = Some(error.clone());
            }
            answers[settled..].fill(Err(error));
        }
        answers
    }

    async fn commit(&mut self, known: Knowledge, edition: Option<Edition>) -> Result<()> {
        let mut is_large = false;
        if let Some(Edition { diff, .. }) = &edition {
            let timer = METRICS.commit_seconds.start_timer();
            self.reign.store.commit(diff.clone()).await.inspect_err(|_| METRICS.failed_commits.inc())?;
            timer.observe_duration();
            is_large = diff.changes.len() >= LARGE_DIFF_CHANGES;
            self.is_fold_due |= is_large || diff.version.0.is_multiple_of(FOLD_EVERY);
        }
        let before = self.reign.publish(known, edition.as_ref());
        if is_large {
            // Freeing them would keep a thread of the network from its pings.
            drop(self.pool.run(move || drop((before, edition))));
        }
        Ok(())
    }

    /// Does a part of the fold that is under way or due, if one is.
    async fn fold(&mut self) {
        if self.is_folding || std::mem::take(&mut self.is_fold_due) {
            let outcome = self.reign.store.fold(Arc::new(self.reign.known().state)).await;
            self.is_folding = outcome == Ok(Folding::Unfinished);
            if let Err(error) = outcome {
                tracing::warn!("the metastore's log was not folded, and will be later: {error}");
            }
        }
    }
}
