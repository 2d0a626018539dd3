//! The tasks that wait for the master.

use std::collections::VecDeque;

use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result, StateVersion};
use shoal_rpc::master::{Backlog, PendingTask, Task};
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

/// A batch takes up to this many reports and as many of the clients' tasks, so neither kind can starve the other.
const MAX_BATCH: usize = 1024;
/// A new master is told the size of every shard, and nothing should wait for all of that.
const MAX_USAGE_BATCH: usize = 8;

pub(crate) type Reply = oneshot::Sender<Result<StateVersion>>;
pub(crate) type Answer = oneshot::Receiver<Result<StateVersion>>;

/// Unbounded, since each entry stands for a caller that waits and holds its own memory.
#[derive(Default)]
pub(crate) struct Queue {
    lanes: Mutex<Lanes>,
    news: Notify,
}

#[derive(Default)]
struct Lanes {
    reports: VecDeque<Entry>,
    requests: VecDeque<Entry>,
    usage: VecDeque<Entry>,
    executing: Vec<Label>,
    count: u64,
    is_closed: bool,
}

struct Entry {
    label: Label,
    task: Task,
    reply: Reply,
}

struct Label {
    order: u64,
    source: String,
    is_urgent: bool,
    queued: Instant,
}

pub(crate) fn not_master() -> Error {
    Error::new(ErrorKind::NoMaster, "this node is not the master")
}

/// A reply is dropped only with the batch that was being committed.
pub(crate) async fn outcome(answer: Answer) -> Result<StateVersion> {
    let reason = "the master stepped down while it committed this change, which may or may not be applied";
    answer.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::OutcomeUnknown, reason)))
}

impl Queue {
    pub fn push(&self, task: Task) -> Answer {
        let (reply, answer) = oneshot::channel();
        let (source, is_urgent) = (task.source(), task.is_report());
        let mut lanes = self.lanes.lock();
        if lanes.is_closed {
            drop(reply.send(Err(not_master())));
            return answer;
        }
        lanes.count += 1;
        let label = Label { order: lanes.count, source, is_urgent, queued: Instant::now() };
        let lane = match task {
            Task::Usage(_) => &mut lanes.usage,
            _ if is_urgent => &mut lanes.reports,
            _ => &mut lanes.requests,
        };
        lane.push_back(Entry { label, task, reply });
        self.news.notify_one();
        answer
    }

    /// The next batch, or `None` once the queue is closed and empty. A task whose caller has given up is left out.
    pub async fn take(&self) -> Option<(Vec<Task>, Vec<Reply>)> {
        loop {
            {
                let Lanes { reports, requests, usage, executing, is_closed, .. } = &mut *self.lanes.lock();
                let mut batch = (Vec::new(), Vec::new());
                for (lane, most) in [(reports, MAX_BATCH), (requests, MAX_BATCH), (usage, MAX_USAGE_BATCH)] {
                    let waiting = std::iter::from_fn(|| lane.pop_front()).filter(|entry| !entry.reply.is_closed());
                    for Entry { label, task, reply } in waiting.take(most) {
                        executing.push(label);
                        batch.extend([(task, reply)]);
                    }
                }
                if !batch.0.is_empty() {
                    return Some(batch);
                } else if *is_closed {
                    return None;
                }
            }
            self.news.notified().await;
        }
    }

    pub fn finish_batch(&self) {
        self.lanes.lock().executing.clear();
    }

    /// Takes no more tasks.
    pub fn close(&self) {
        self.lanes.lock().is_closed = true;
        self.news.notify_one();
    }

    /// Also tells the callers that wait to ask another master.
    pub fn abandon(&self) {
        self.close();
        let Lanes { reports, requests, usage, .. } = &mut *self.lanes.lock();
        [reports, requests, usage]
            .into_iter()
            .flat_map(|lane| lane.drain(..))
            .for_each(|entry| drop(entry.reply.send(Err(not_master()))));
    }

    pub fn backlog(&self) -> Backlog {
        let Lanes { reports, requests, executing, .. } = &*self.lanes.lock();
        let fronts = [reports, requests].into_iter().filter_map(|lane| Some(&lane.front()?.label));
        let oldest = executing.iter().chain(fronts).map(|label| label.queued).min();
        Backlog {
            tasks: reports.len() + requests.len() + executing.len(),
            longest_wait: oldest.map(|queued| queued.elapsed()).unwrap_or_default(),
        }
    }

    pub fn pending(&self) -> Vec<PendingTask> {
        let Lanes { reports, requests, executing, .. } = &*self.lanes.lock();
        let waiting = reports.iter().chain(requests).map(|entry| (&entry.label, false));
        let describe = |(label, is_executing): (&Label, bool)| PendingTask {
            order: label.order,
            source: label.source.clone(),
            is_urgent: label.is_urgent,
            is_executing,
            waited: label.queued.elapsed(),
        };
        executing.iter().map(|label| (label, true)).chain(waiting).map(describe).collect()
    }
}
