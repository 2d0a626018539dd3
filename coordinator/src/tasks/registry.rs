//! The tasks that are running on this coordinator.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::Deref;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use hyper::header::HeaderValue;
use parking_lot::Mutex;
use serde_json::Value;
use shoal_model::{Error, ErrorKind, NodeId, Result, chance};
use shoal_resources::Cancel;
use shoal_rpc::nodes::{TaskDetails, TaskId, TaskOrder, TaskQuery, TaskReport};
use shoal_source::glob;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::actions::LIST;
use crate::http::{Charge, Request};
use crate::security::Authority;

const MAX_JOBS: usize = 1000;

/// On whose behalf a request is made.
#[derive(Clone, Default)]
pub(crate) struct Caller {
    pub opaque_id: Option<HeaderValue>,
    pub parent: Option<TaskId>,
    pub authority: Authority,
}

/// Of a job that works through documents.
pub(crate) trait Progress: Send + Sync {
    fn status(&self) -> Value;
    fn rethrottle(&self, documents_per_second: Option<f64>);

    fn has_throttle(&self) -> bool {
        true
    }
}

pub(crate) struct Spec {
    pub action: &'static str,
    /// Called only when somebody looks.
    pub describe: Box<dyn Fn() -> String + Send + Sync>,
    pub is_cancellable: bool,
    pub progress: Option<Arc<dyn Progress>>,
}

impl Spec {
    pub fn new(action: &'static str, describe: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { action, describe: Box::new(describe), is_cancellable: false, progress: None }
    }
}

pub(crate) struct Task {
    pub id: TaskId,
    /// For work on other threads. It is set with `cancellation`.
    pub cancel: Cancel,
    spec: Spec,
    /// A job outlives its client's connection.
    is_job: bool,
    caller: Caller,
    owner: Option<String>,
    charge: Option<Charge>,
    started: Instant,
    started_millis: i64,
    /// When, and why.
    cancellation: OnceLock<(i64, &'static str)>,
    has_ended: AtomicBool,
    changed: Notify,
    turns: AtomicU64,
    is_on_a_thread: AtomicBool,
}

#[derive(Default)]
struct Table {
    tasks: BTreeMap<u64, Arc<Task>>,
    jobs: usize,
}

pub(crate) struct Tasks {
    node: NodeId,
    pub started_millis: i64,
    next: AtomicU64,
    table: Arc<Mutex<Table>>,
}

/// A task is listed until this is dropped.
pub(crate) struct Running {
    task: Arc<Task>,
    table: Arc<Mutex<Table>>,
}

impl Tasks {
    pub fn new(node: NodeId) -> Self {
        let started_millis = chance::wall_clock_millis();
        // A node keeps its id when it restarts, and a new task must not find an old one's stored result.
        let next = AtomicU64::new(started_millis.unsigned_abs() * 1000);
        Self { node, started_millis, next, table: Arc::default() }
    }

    pub fn begin(&self, spec: Spec, request: &Request) -> Running {
        self.add(spec, Some(request), request.caller.authority.owner(), false)
    }

    /// For work that goes on without a request, and that a shutdown leaves to another coordinator.
    pub fn begin_own(&self, spec: Spec, owner: Option<String>) -> Running {
        self.add(spec, None, owner, false)
    }

    /// For [`run_job`](super::run_job).
    pub fn begin_job(&self, spec: Spec, request: &Request) -> Result<Running> {
        let running = self.add(spec, Some(request), request.caller.authority.owner(), true);
        if self.table.lock().jobs > MAX_JOBS {
            return Err(Error::new(
                ErrorKind::Rejected,
                format!("this coordinator is running {MAX_JOBS} jobs already"),
            ));
        }
        Ok(running)
    }

    fn add(&self, spec: Spec, request: Option<&Request>, owner: Option<String>, is_job: bool) -> Running {
        let task = Arc::new(Task {
            id: TaskId { node: self.node, number: self.next.fetch_add(1, Relaxed) },
            cancel: Cancel::new(),
            spec,
            is_job,
            caller: request.map(|request| request.caller.clone()).unwrap_or_default(),
            owner,
            charge: request.map(|request| request.charge.clone()),
            started: Instant::now(),
            started_millis: chance::wall_clock_millis(),
            cancellation: OnceLock::new(),
            has_ended: AtomicBool::new(false),
            changed: Notify::new(),
            turns: AtomicU64::new(0),
            is_on_a_thread: AtomicBool::new(false),
        });
        let mut table = self.table.lock();
        table.jobs += usize::from(is_job);
        table.tasks.insert(task.id.number, task.clone());
        Running { task, table: self.table.clone() }
    }

    fn all(&self) -> Vec<Arc<Task>> {
        self.table.lock().tasks.values().cloned().collect()
    }

    /// Cancels the jobs that allow it, and waits until they have stored how far they came.
    pub async fn end_jobs(&self) {
        let jobs: Vec<_> = self.all().into_iter().filter(|task| task.is_job && task.spec.is_cancellable).collect();
        jobs.iter().for_each(|job| job.cancel_because("the node is shutting down"));
        join_all(jobs.iter().map(|job| job.ended())).await;
    }

    pub async fn answer(&self, query: TaskQuery) -> Result<Vec<TaskReport>> {
        let mut tasks = match query.number {
            Some(number) => self.table.lock().tasks.get(&number).cloned().into_iter().collect(),
            None => self.all(),
        };
        tasks.retain(|task| {
            (query.actions.is_empty() || query.actions.iter().any(|pattern| glob(pattern, task.spec.action)))
                && (query.owner.is_none() || query.owner == task.owner)
                && query.parent.is_none_or(|parent| task.caller.parent == Some(parent))
        });
        if let (Some(_), [task]) = (query.number, &tasks[..]) {
            task.check_obeys(query.order)?;
        }
        tasks.retain(|task| task.check_obeys(query.order).is_ok());
        for task in &tasks {
            match query.order {
                TaskOrder::Report => {}
                TaskOrder::Cancel => task.cancel_because("by user request"),
                TaskOrder::Rethrottle(rate) => task.spec.progress.iter().for_each(|it| it.rethrottle(rate)),
            }
        }
        if let Some(patience) = query.wait {
            // A listing that waited for listings would wait for itself.
            let awaited = tasks.iter().filter(|task| task.spec.action != LIST);
            if tokio::time::timeout(patience, join_all(awaited.clone().map(|task| task.ended()))).await.is_err()
                && let Some(late) = awaited.into_iter().find(|task| !task.has_ended.load(Relaxed))
            {
                let reason = format!("Timed out waiting for completion of task [{}]", late.id);
                return Err(Error::new(ErrorKind::TaskTimeout, reason));
            }
        }
        Ok(tasks.iter().map(|task| task.report(query.is_detailed)).collect())
    }
}

impl Task {
    /// For the requests that this task makes.
    pub fn as_caller(&self) -> Caller {
        Caller { parent: Some(self.id), ..self.caller.clone() }
    }

    /// Why it was cancelled, if it was.
    pub fn cancellation(&self) -> Option<&'static str> {
        self.cancellation.get().map(|(_, reason)| *reason)
    }

    pub async fn cancelled(&self) {
        self.until(|| self.cancellation.get().is_some()).await;
    }

    /// Drops `work` if the task is cancelled first.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.cancelled() => {
                let reason = format!("cancelled task with reason: {}", self.cancellation().unwrap_or_default());
                Err(Error::new(ErrorKind::TaskCancelled, reason))
            }
            outcome = work => outcome,
        }
    }

    pub(super) async fn metered<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.turns.fetch_add(1, Relaxed);
            self.is_on_a_thread.store(true, Relaxed);
            let poll = work.as_mut().poll(context);
            self.is_on_a_thread.store(false, Relaxed);
            poll
        })
        .await
    }

    pub(super) fn report(&self, is_detailed: bool) -> TaskReport {
        let details = || TaskDetails {
            description: (self.spec.describe)(),
            status: self.status(),
            memory_bytes: self.charge.as_ref().map_or(0, Charge::bytes) as u64,
            turns: self.turns.load(Relaxed),
            is_on_a_thread: self.is_on_a_thread.load(Relaxed),
        };
        TaskReport {
            id: self.id,
            action: self.spec.action.to_owned(),
            parent: self.caller.parent,
            opaque_id: self.caller.opaque_id.as_ref().map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()),
            started_millis: self.started_millis,
            running_time: self.started.elapsed(),
            is_cancellable: self.spec.is_cancellable,
            cancelled_millis: self.cancellation.get().map(|(at, _)| *at),
            details: is_detailed.then(details),
        }
    }

    fn status(&self) -> Option<Value> {
        let mut status = self.spec.progress.as_ref()?.status();
        self.cancellation().into_iter().for_each(|reason| status["canceled"] = reason.into());
        Some(status)
    }

    fn check_obeys(&self, order: TaskOrder) -> Result<()> {
        let lacks = match order {
            TaskOrder::Cancel if !self.spec.is_cancellable => "cancellation",
            TaskOrder::Rethrottle(_) if !self.spec.progress.as_ref().is_some_and(|it| it.has_throttle()) => {
                "throttling"
            }
            _ => return Ok(()),
        };
        Err(Error::illegal_argument(format!("task [{}] doesn't support {lacks}", self.id)))
    }

    fn cancel_because(&self, reason: &'static str) {
        self.cancellation.get_or_init(|| (chance::wall_clock_millis(), reason));
        self.cancel.cancel();
        self.changed.notify_waiters();
    }

    async fn ended(&self) {
        self.until(|| self.has_ended.load(Relaxed)).await;
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds() {
                return;
            }
            changed.await;
        }
    }
}

impl Running {
    pub fn task(&self) -> Arc<Task> {
        self.task.clone()
    }

    /// For a request that is cancelled by dropping its future.
    pub async fn run<T>(self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let work = self.metered(work);
        if self.spec.is_cancellable { self.unless_cancelled(work).await } else { work.await }
    }
}

impl Deref for Running {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.task
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        table.tasks.remove(&self.task.id.number);
        table.jobs -= usize::from(self.task.is_job);
        drop(table);
        self.task.has_ended.store(true, Relaxed);
        self.task.changed.notify_waiters();
    }
}
