//! Threads for work that must stay off the async runtime, behind a bounded queue.

mod kinds;
mod queue;
mod starter;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use shoal_metrics::{IntCounter, IntGauge};
use shoal_model::{Error, ErrorKind, Result, chance};
use tokio::sync::oneshot;

use self::kinds::{BEHIND_ALL, Shape};
pub use self::kinds::{PoolKind, PoolSettings};
use self::queue::Queue;
use crate::Lane;
use crate::metrics::{QUEUED, REJECTIONS};
use crate::vitals::PoolUse;

/// Queries nest. Stack that is never touched costs no memory.
pub const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

static POOLS: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

/// Every pool of this process, by name.
pub(crate) fn uses() -> Vec<PoolUse> {
    let mut pools: Vec<_> = POOLS.lock().iter().filter_map(Weak::upgrade).map(|pool| pool.report()).collect();
    pools.sort_by(|a, b| a.name.cmp(&b.name));
    pools
}

/// Starts its threads as work needs them. Once every clone is dropped, they finish what is queued and end.
#[derive(Clone)]
pub struct Pool(Arc<Owner>);

struct Owner(Arc<Shared>);

struct Shared {
    name: String,
    shape: Shape,
    state: Mutex<State>,
    work_queued: Condvar,
    queued: IntGauge,
    rejections: IntCounter,
}

#[derive(Default)]
struct State {
    queue: Queue<Job>,
    started: usize,
    completed: u64,
    closed: bool,
}

impl Pool {
    pub fn of(kind: PoolKind) -> Self {
        Self::shaped(kind.name(), kind.shape())
    }

    /// A pool that has no settings. `queue_limit` counts the offered jobs that may wait while every thread is busy.
    pub fn new(name: &str, threads: usize, queue_limit: Option<usize>) -> Self {
        Self::shaped(name, Shape { threads, most_waiting: queue_limit, target: None, niceness: 0 })
    }

    /// A pool that has no settings, and whose threads, on Linux, give way to all others.
    pub fn background(name: &str, threads: usize) -> Self {
        Self::shaped(name, Shape { threads, most_waiting: None, target: None, niceness: BEHIND_ALL })
    }

    fn shaped(name: &str, shape: Shape) -> Self {
        let shared = Arc::new(Shared {
            name: name.to_owned(),
            shape,
            state: Mutex::default(),
            work_queued: Condvar::new(),
            queued: QUEUED.with_label_values(&[name]),
            rejections: REJECTIONS.with_label_values(&[name]),
        });
        starter::prepare();
        let mut pools = POOLS.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(&shared));
        Self(Arc::new(Owner(shared)))
    }

    /// The most jobs that run at once.
    pub fn threads(&self) -> usize {
        self.0.0.shape.threads
    }

    /// Queues the node's own work, however much is waiting. It runs whether or not the task is awaited, and a panic is
    /// an error of that job alone.
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        self.resume(Lane::default(), job)
    }

    /// The same, for more of a client's work that was taken already.
    pub fn resume<T: Send + 'static>(&self, lane: Lane, job: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let (sender, receiver) = oneshot::channel();
        let job = move || drop(sender.send(catch_unwind(AssertUnwindSafe(job)).map_err(|panic| panicked(&*panic))));
        Task(self.0.0.enqueue(lane, Box::new(job)).map(|()| receiver))
    }

    /// Queues a client's work, or fails it with a 429 if the queue is full.
    pub fn offer<T: Send + 'static>(&self, lane: Lane, job: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        self.check_room(lane).map_or_else(|refusal| Task(Err(refusal)), |()| self.resume(lane, job))
    }

    /// Runs a brief job on the calling thread, in place of one of the pool's, if that would be free for it.
    pub fn run_here<T>(&self, lane: Lane, job: impl FnOnce() -> T) -> Option<Result<T>> {
        let pool = &self.0.0;
        if !pool.state.lock().queue.start_at_once(lane, pool.shape.threads) {
            return None;
        }
        let began = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(job)).map_err(|panic| panicked(&*panic));
        let mut state = pool.state.lock();
        state.queue.finish(lane, began.elapsed());
        state.completed += 1;
        Some(outcome)
    }

    /// How long the jobs that wait will take.
    pub fn backlog(&self) -> Duration {
        let state = self.0.0.state.lock();
        state.queue.mean.mul_f64(state.queue.waiting as f64 / self.threads() as f64)
    }

    /// For a request that will queue several jobs, or is to be refused before it costs anything.
    pub fn check_room(&self, lane: Lane) -> Result<()> {
        let (pool, state) = (&self.0.0, self.0.0.state.lock());
        let limit = pool.shape.queue_limit(state.queue.mean);
        let full = limit.filter(|limit| !state.queue.has_room(lane, pool.shape.threads, *limit));
        drop(state);
        full.map_or(Ok(()), |limit| Err(pool.rejected(format_args!("its queue of {limit} is full"))))
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.work_queued.notify_all();
    }
}

impl Shared {
    fn report(&self) -> PoolUse {
        let state = self.state.lock();
        PoolUse {
            name: self.name.clone(),
            size: self.shape.threads as u64,
            queue_size: self.shape.queue_limit(state.queue.mean).map(|limit| limit as u64),
            threads: state.started as u64,
            active: state.queue.running as u64,
            queued: state.queue.waiting as u64,
            completed: state.completed,
            rejected: self.rejections.get(),
        }
    }

    fn enqueue(self: &Arc<Self>, lane: Lane, job: Job) -> Result<()> {
        if chance::is_simulated() {
            simulate_elsewhere(job);
            return Ok(());
        }
        let mut state = self.state.lock();
        if state.queue.running + state.queue.waiting >= state.started && state.started < self.shape.threads {
            match self.start_thread() {
                Ok(()) => state.started += 1,
                Err(error) if state.started == 0 => {
                    return Err(self.rejected(format_args!("no thread starts: {error}")));
                }
                // The threads that did start will get to the job.
                Err(_) => {}
            }
        }
        state.queue.push(lane, job);
        self.queued.inc();
        drop(state);
        self.work_queued.notify_one();
        Ok(())
    }

    fn rejected(&self, why: std::fmt::Arguments<'_>) -> Error {
        self.rejections.inc();
        Error::new(ErrorKind::Rejected, format!("rejected execution on the [{}] pool: {why}", self.name))
    }

    fn start_thread(self: &Arc<Self>) -> std::io::Result<()> {
        let shared = Arc::clone(self);
        starter::start(thread::Builder::new().name(self.name.clone()).stack_size(STACK_BYTES), move || shared.work())
    }

    fn work(&self) {
        // Elsewhere, niceness belongs to the whole process. A refusal only leaves the thread at normal priority.
        if self.shape.niceness != 0 && cfg!(target_os = "linux") {
            let _ = rustix::process::nice(self.shape.niceness);
        }
        let mut state = self.state.lock();
        loop {
            if let Some((lane, job)) = state.queue.start() {
                self.queued.dec();
                let took = MutexGuard::unlocked(&mut state, || {
                    let began = Instant::now();
                    job();
                    began.elapsed()
                });
                state.queue.finish(lane, took);
                state.completed += 1;
            } else if state.closed {
                return;
            } else {
                self.work_queued.wait(&mut state);
            }
        }
    }
}

/// What stands in for another thread in a simulation: the job runs on this one, after a random while.
pub fn simulate_elsewhere(job: impl FnOnce() + Send + 'static) {
    let [luck, millis] = chance::bytes();
    let delay = Duration::from_millis(u64::from(if luck < 8 { millis } else { millis % 4 }));
    tokio::spawn(async move {
        tokio::time::sleep(delay).await;
        job();
    });
}

pub fn panicked(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Error::new(ErrorKind::IllegalState, format!("internal error: {}", message.unwrap_or("a job panicked")))
}

fn abandoned() -> Error {
    Error::new(ErrorKind::IllegalState, "the job was dropped before it ran")
}

/// The outcome of [`Pool::run`].
pub struct Task<T>(Result<oneshot::Receiver<Result<T>>>);

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        match &mut self.0 {
            Ok(receiver) => Pin::new(receiver).poll(context).map(|sent| sent.unwrap_or_else(|_| Err(abandoned()))),
            Err(rejection) => Poll::Ready(Err(rejection.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    #[tokio::test]
    async fn threads_start_only_as_work_needs_them() {
        let pool = Pool::new("test", 3, None);
        assert_eq!(pool.0.0.state.lock().started, 0);
        let all_running = Arc::new(Barrier::new(3));
        let tasks = [1, 2, 3].map(|number| {
            let all_running = Arc::clone(&all_running);
            pool.run(move || (all_running.wait(), number).1)
        });
        for (task, number) in tasks.into_iter().zip(1..) {
            assert_eq!(task.await, Ok(number));
        }
        assert_eq!(pool.0.0.state.lock().started, 3);
    }

    #[tokio::test]
    async fn a_full_queue_rejects_and_queued_jobs_outlive_the_pool() {
        let pool = Pool::new("search", 1, Some(1));
        let (release, released) = mpsc::channel();
        let running = pool.run(move || released.recv().unwrap());
        let waiting = pool.offer(Lane::default(), || "waited");
        let refusal = pool.offer(Lane::default(), || "refused").await.unwrap_err();
        assert_eq!(refusal.status(), 429);
        assert!(refusal.reason().contains("[search]"), "{refusal}");
        let report = pool.0.0.report();
        assert_eq!((report.active + report.queued, report.rejected, report.queue_size), (2, 1, Some(1)));

        let own = pool.run(|| "never refused");
        drop(pool);
        release.send("ran").unwrap();
        assert_eq!([running.await, waiting.await, own.await], [Ok("ran"), Ok("waited"), Ok("never refused")]);
    }

    #[test]
    fn a_job_runs_on_the_calling_thread_only_in_place_of_a_free_one() {
        let (pool, lane) = (Pool::new("test", 1, None), Lane::default());
        assert_eq!(pool.run_here(lane, || pool.run_here(lane, || "second")), Some(Ok(None)));
        assert!(pool.run_here::<()>(lane, || panic!("broken invariant")).unwrap().is_err());
        assert_eq!(pool.run_here(lane, || thread::current().id()), Some(Ok(thread::current().id())));
        assert_eq!((pool.0.0.report().completed, pool.0.0.report().threads), (3, 0));
    }

    #[tokio::test]
    async fn a_panic_fails_that_job_alone() {
        let pool = Pool::new("test", 1, None);
        let (broken, next) = (pool.run::<()>(|| panic!("broken invariant")), pool.run(|| 7));
        assert_eq!(broken.await.unwrap_err().reason(), "internal error: broken invariant");
        assert_eq!(next.await, Ok(7));
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn background_threads_are_nicer_than_those_of_clients() {
        let niceness = || rustix::process::getpriority_process(None).unwrap();
        let before = niceness();
        assert_eq!(Pool::of(PoolKind::Merge).run(niceness).await, Ok((before + 15).min(19)));
        assert_eq!(Pool::of(PoolKind::Get).run(niceness).await, Ok((before + 5).min(19)));
        let from_a_nicer_thread = Pool::of(PoolKind::Merge).run(move || Pool::of(PoolKind::Flush).run(niceness));
        assert_eq!(from_a_nicer_thread.await.unwrap().await, Ok(before));
        assert_eq!(Pool::of(PoolKind::Replicate).run(niceness).await, Ok(before));
    }
}
