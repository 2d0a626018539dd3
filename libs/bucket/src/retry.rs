//! One request, tried until it has an answer or its time is up.

use std::error::Error as StdError;
use std::time::Duration;

use object_store::path::Path;
use object_store::{Error as StoreError, RetryError};
use shoal_model::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep, timeout};

use crate::metrics::METRICS;
use crate::{Bucket, Fault};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Bytes a second. A transfer that is any slower counts as stalled.
const SLOWEST_TRANSFER: f64 = 256.0 * 1024.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Get,
    Put,
    List,
    Delete,
}

impl Operation {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Put => "put",
            Self::List => "list",
            Self::Delete => "delete",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// How long one attempt may take, besides the time that its bytes need.
    pub attempt: Duration,
    /// No attempt starts later than this after the first.
    pub deadline: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { attempt: Duration::from_secs(10), deadline: Duration::from_secs(30) }
    }
}

impl Patience {
    pub(crate) fn for_bytes(self, bytes: u64) -> Duration {
        self.attempt + Duration::from_secs_f64(bytes as f64 / SLOWEST_TRANSFER)
    }
}

pub(crate) type Attempt<T> = object_store::Result<T>;

impl Bucket {
    /// Sends what `attempt` makes, again and again. It is told whether an earlier attempt may have taken effect, and
    /// turns the errors that are answers into values.
    pub(crate) async fn request<T, F: Future<Output = Attempt<T>>>(
        &self,
        operation: Operation,
        path: &Path,
        allowance: Duration,
        mut attempt: impl FnMut(Try) -> F,
    ) -> Result<T> {
        let (deadline, label) = (Instant::now() + self.patience.deadline, [operation.name()]);
        let (mut pause, mut is_repeat) = (FIRST_PAUSE, false);
        loop {
            let fault = self.faults.as_ref().and_then(|faults| faults.decide(operation, path.as_ref()));
            let sent = attempt(Try { is_repeat, corrupts: fault == Some(Fault::Corrupt) });
            let began = Instant::now();
            METRICS.requests.with_label_values(&label).inc();
            let outcome =
                timeout(allowance, struck(fault, self.patience, sent)).await.unwrap_or_else(|_| Err(stalled()));
            METRICS.seconds.with_label_values(&label).observe(began.elapsed().as_secs_f64());
            let error = match outcome {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            METRICS.failures.with_label_values(&label).inc();
            // Callers that were throttled together should not come back together.
            let jittered = pause.mul_f64(0.5 + fastrand::f64() / 2.0);
            if !may_pass(&error) || Instant::now() + jittered >= deadline {
                return Err(self.failure(operation, path, error));
            }
            sleep(jittered).await;
            (pause, is_repeat) = ((pause * 2).min(LONGEST_PAUSE), true);
        }
    }

    pub(crate) fn failure(&self, operation: Operation, path: &Path, why: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Repository, format!("cannot {} [{path}] in [{}]: {why}", operation.name(), self.url()))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Try {
    pub is_repeat: bool,
    pub corrupts: bool,
}

async fn struck<T>(fault: Option<Fault>, patience: Patience, sent: impl Future<Output = Attempt<T>>) -> Attempt<T> {
    match fault {
        None | Some(Fault::Corrupt) => sent.await,
        Some(Fault::Fail) => Err(passing("an injected failure")),
        Some(Fault::Deny) => Err(StoreError::NotSupported { source: "an injected denial".into() }),
        Some(Fault::LoseReply) => sent.await.and(Err(passing("an injected loss of the reply"))),
        Some(Fault::Stall) => {
            sleep(patience.attempt).await;
            Err(stalled())
        }
        Some(Fault::Delay(delay)) => {
            sleep(delay).await;
            sent.await
        }
    }
}

pub(crate) fn passing(why: &'static str) -> StoreError {
    StoreError::Generic { store: "bucket", source: why.into() }
}

pub(crate) fn stalled() -> StoreError {
    passing("no answer came in time")
}

fn may_pass(error: &StoreError) -> bool {
    let mut causes = std::iter::successors(Some(error as &dyn StdError), |&error| error.source());
    match error {
        // A directory has no network between it and us.
        StoreError::Generic { store: "LocalFileSystem", .. } => false,
        StoreError::Generic { .. } => causes.find_map(|cause| cause.downcast_ref::<RetryError>()).is_none_or(|http| {
            // S3 reports an idle connection as a 400.
            let was_idle = http.body().is_some_and(|body| body.contains("RequestTimeout"));
            let is_final = |status: u16| (300..500).contains(&status) && !matches!(status, 408 | 429);
            was_idle || !http.status().is_some_and(|status| is_final(status.as_u16()))
        }),
        _ => false,
    }
}
