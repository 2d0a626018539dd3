//! The time and memory that the pipelines of one document, or of one search, may take.

use std::time::{Duration, Instant};

use shoal_model::{Error, Result};
use shoal_resources::Cancel;
use shoal_script::{MAX_HELD_BYTES, held_bytes};

const MAX_TIME: Duration = Duration::from_secs(30);

pub(crate) struct Allowance {
    deadline: Instant,
    cancel: Cancel,
}

impl Allowance {
    pub fn new(cancel: Cancel) -> Self {
        Self { deadline: Instant::now() + MAX_TIME, cancel }
    }

    /// `pending` is the bytes of what is being built and is no value yet.
    pub fn check(&self, pending: usize) -> Result<()> {
        self.cancel.check()?;
        if held_bytes().saturating_add(pending) > MAX_HELD_BYTES {
            let most = MAX_HELD_BYTES >> 20;
            return Err(Error::illegal_argument(format!("a pipeline may hold at most [{most}mb] of values")));
        }
        if Instant::now() > self.deadline {
            let most = MAX_TIME.as_secs();
            return Err(Error::illegal_argument(format!("a pipeline may run for at most [{most}s] at a time")));
        }
        Ok(())
    }
}
