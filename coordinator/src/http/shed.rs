//! Refusing searches cheaply while their queue is full. Else the refusals would take the time that the rest need.

use std::sync::LazyLock;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind};
use shoal_rpc::search::BACKLOG_MILLIS;
use tokio::time::Instant;

use super::Response;
use super::errors::Failure;

/// A pause is this part of the work that is queued, so the threads do not run dry.
const SHARE_OF_BACKLOG: u32 = 16;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

static REFUSAL: LazyLock<Response> = LazyLock::new(|| {
    let reason = "rejected execution on the [search] pool: its queue was full a moment ago";
    Failure::Api(Error::new(ErrorKind::Rejected, reason)).into_response(false)
});

/// The paths whose last search found the queue full, and when each is next tried.
#[derive(Default)]
pub(crate) struct Shedding(Mutex<HashMap<Box<str>, Instant>>);

impl Shedding {
    pub(super) fn refusal(&self, path: &str) -> Option<Response> {
        self.0.lock().get(path).filter(|until| Instant::now() < **until)?;
        shoal_resources::count_rejection("search");
        Some(REFUSAL.clone())
    }

    pub(super) fn note(&self, path: &str, refusal: &Error) {
        let backlog = refusal.cause().and_then(|cause| cause.details().get(BACKLOG_MILLIS)?.as_u64());
        // A path that names no index may be for another one next time.
        if let Some(backlog) = backlog.filter(|_| !path.starts_with("/_")) {
            let (mut paths, now) = (self.0.lock(), Instant::now());
            paths.retain(|_, until| *until > now);
            paths.insert(path.into(), now + LONGEST_PAUSE.min(Duration::from_millis(backlog) / SHARE_OF_BACKLOG));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_path_is_refused_for_a_part_of_the_backlog() {
        let full = Error::new(ErrorKind::Rejected, "full");
        let failed = |cause: Error| Error::new(ErrorKind::SearchPhaseExecution, "all shards failed").caused_by(cause);
        let (shedding, paths) = (Shedding::default(), ["/busy/_search", "/_search", "/slow/_search", "/quiet/_search"]);
        paths[..2].iter().for_each(|path| shedding.note(path, &failed(full.clone().with(BACKLOG_MILLIS, 800))));
        shedding.note(paths[2], &failed(full));
        tokio::time::advance(Duration::from_millis(49)).await;
        assert_eq!(paths.map(|path| shedding.refusal(path).map(|it| it.status)), [Some(429), None, None, None]);
        tokio::time::advance(Duration::from_millis(1)).await;
        assert!(shedding.refusal(paths[0]).is_none());
    }
}
