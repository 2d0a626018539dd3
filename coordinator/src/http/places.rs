//! How many connections may be open, and which give way when there is no place for another.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use crate::CoordinatorConfig;

/// A connection's buffers may grow to a quarter of this, and are not charged to the budget.
const BUDGET_FOR_EACH: usize = 256 << 10;
const LEAST: usize = 256;
/// Beyond the limit, the newest so many get one answer each: probes get through, and clients are told why they do not.
const SPARE: usize = 256;
/// A connection gives way once it has been this long without a whole request.
const IDLE: Duration = Duration::from_secs(5);
const CALL_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Places {
    limit: usize,
    regular: Arc<Semaphore>,
    /// Dropping one closes its connection.
    spare: VecDeque<watch::Sender<Option<Instant>>>,
    /// When a place was last found wanting.
    shortage: watch::Sender<Option<Instant>>,
}

pub(super) struct Place {
    _permit: Option<OwnedSemaphorePermit>,
    /// Why it is for probes only, if it is.
    pub refusal: Option<Error>,
    shortage: watch::Receiver<Option<Instant>>,
    activity: Arc<Mutex<Activity>>,
}

struct Activity {
    requests: usize,
    since: Instant,
}

/// A request, until the last byte of its answer has been written.
pub(super) struct Busy(Arc<Mutex<Activity>>);

impl Places {
    pub fn new(config: &CoordinatorConfig) -> Self {
        // Shards need files too.
        let by_files = shoal_resources::vitals::open_files_limit().map_or(usize::MAX, |files| files as usize / 2);
        let default = (config.budget.limit() / BUDGET_FOR_EACH).min(by_files).max(LEAST);
        let limit = config.rest.max_connections.map_or(default, |limit| limit.get() as usize);
        Self {
            limit,
            regular: Semaphore::new(limit).into(),
            spare: VecDeque::new(),
            shortage: watch::Sender::new(None),
        }
    }

    pub fn take(&mut self) -> Place {
        let activity = Arc::new(Mutex::new(Activity { requests: 0, since: Instant::now() }));
        if let Ok(permit) = self.regular.clone().try_acquire_owned() {
            return Place { _permit: Some(permit), refusal: None, shortage: self.shortage.subscribe(), activity };
        }
        if self.shortage.borrow().is_none_or(|last| last.elapsed() >= CALL_EVERY) {
            self.shortage.send_replace(Some(Instant::now()));
        }
        let (own, shortage) = watch::channel(None);
        self.spare.truncate(SPARE - 1);
        self.spare.push_front(own);
        let reason = format!("this node has its [http.max_connections] of [{}] open", self.limit);
        Place { _permit: None, refusal: Some(Error::new(ErrorKind::Rejected, reason)), shortage, activity }
    }
}

impl Place {
    pub fn begin(&self) -> Busy {
        self.activity.lock().requests += 1;
        Busy(self.activity.clone())
    }

    /// Completes when the connection should be closed to make room.
    pub async fn wanted_back(&self) {
        let mut shortage = self.shortage.clone();
        if self.refusal.is_some() {
            return drop(tokio::time::timeout(IDLE, shortage.changed()).await);
        }
        while shortage.changed().await.is_ok() {
            let activity = self.activity.lock();
            if activity.requests == 0 && activity.since.elapsed() >= IDLE {
                return;
            }
        }
        std::future::pending().await
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut activity = self.0.lock();
        *activity = Activity { requests: activity.requests - 1, since: Instant::now() };
    }
}
