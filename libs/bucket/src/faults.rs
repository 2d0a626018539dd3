//! Faults for tests to inject. They strike single attempts, beneath the retries.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::Operation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The request has no effect, and may be retried: a 500, a 503 or a refused connection.
    Fail,
    /// The request has no effect, and is not retried: a 403.
    Deny,
    /// The request takes effect, but its answer is lost.
    LoseReply,
    /// No answer ever comes.
    Stall,
    Delay(Duration),
    /// A read returns its middle byte changed.
    Corrupt,
}

type Rule = Box<dyn FnMut(Operation, &str) -> Option<Fault> + Send>;

/// Decides the fate of each request to the buckets that were given it by [`crate::Bucket::with_faults`].
#[derive(Clone, Default)]
pub struct Faults(Arc<Mutex<Option<Rule>>>);

impl Faults {
    /// From now on asks `rule` about each request, with its whole key.
    pub fn set(&self, rule: impl FnMut(Operation, &str) -> Option<Fault> + Send + 'static) {
        *self.0.lock() = Some(Box::new(rule));
    }

    /// Lets `requests` more through, and denies all others, which to the bucket is a crash of the caller.
    pub fn deny_after(&self, mut requests: usize) {
        self.set(move |_, _| {
            let fault = (requests == 0).then_some(Fault::Deny);
            requests = requests.saturating_sub(1);
            fault
        });
    }

    pub fn heal(&self) {
        *self.0.lock() = None;
    }

    pub(crate) fn decide(&self, operation: Operation, key: &str) -> Option<Fault> {
        self.0.lock().as_mut()?(operation, key)
    }
}
