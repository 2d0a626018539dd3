//! Getting chunks of segments from the bucket, verified.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use shoal_bucket::Bucket;
use shoal_model::{Error, ErrorKind, Result};
use shoal_segment::Chunks;
use tokio::sync::Semaphore;

use crate::manifest::unusable;

/// One connection carries about a megabyte in the time of a round trip, so more is asked for side by side.
const CHUNKS_IN_A_REQUEST: usize = 16;
const REQUESTS_AT_ONCE: usize = 128;

pub(crate) struct Fetcher {
    pub bucket: Bucket,
    timeout: Duration,
    turns: Semaphore,
}

/// Cuts ascending chunks into the runs that each make one request.
pub(crate) fn requests(chunks: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for chunk in chunks {
        match runs.last_mut().filter(|run| run.end == chunk && run.len() < CHUNKS_IN_A_REQUEST) {
            Some(run) => run.end += 1,
            None => runs.push(chunk..chunk + 1),
        }
    }
    runs
}

impl Fetcher {
    pub fn new(bucket: Bucket, timeout: Duration) -> Self {
        Self { bucket, timeout, turns: Semaphore::new(REQUESTS_AT_ONCE) }
    }

    pub async fn get(&self, key: &str, chunks: &Chunks, run: Range<usize>) -> Result<Bytes> {
        let Range { start, end } = chunks.bytes_of(run.clone());
        let once = async || {
            let bytes = self.bucket.get_range(key, start as u64..end as u64).await?;
            chunks.verify(run.start, &bytes).map(|()| bytes)
        };
        let is_damage = |error: &Error| error.kind() == ErrorKind::Corrupt;
        let twice = async {
            let _turn = self.turns.acquire().await;
            match once().await {
                // The damage may have been done on the way.
                Err(error) if is_damage(&error) => once().await,
                outcome => outcome,
            }
        };
        // Later than the bucket's own deadline, whose error says more.
        let Ok(outcome) = tokio::time::timeout(self.timeout + self.timeout / 4, twice).await else {
            let reason = format!("[{key}] did not come from [{}] within {:?}", self.bucket.url(), self.timeout);
            return Err(Error::new(ErrorKind::Repository, reason));
        };
        outcome.map_err(|error| if is_damage(&error) { unusable(&self.bucket, key, error) } else { error })
    }
}
