//! Numbering this coordinator's write requests, and knowing which of them it may still retry.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use shoal_model::{RequestId, chance};
use shoal_rpc::documents::Attempt;
use tokio::time::Instant;

/// An older request is not retried. Without a limit, one that hangs would make every shard keep all later receipts.
const RETRY_WINDOW: Duration = Duration::from_secs(120);

pub(crate) struct OpenRequests {
    sender: u64,
    /// The next number, and when each open request began.
    open: Mutex<(u64, BTreeMap<u64, Instant>)>,
}

/// Until this is dropped, shards remember what they answered to the request.
pub(super) struct OpenRequest<'a> {
    all: &'a OpenRequests,
    number: u64,
    pub retry_until: Instant,
}

impl Default for OpenRequests {
    fn default() -> Self {
        Self { sender: chance::number(), open: Mutex::default() }
    }
}

impl OpenRequests {
    pub(super) fn open(&self) -> OpenRequest<'_> {
        let (now, (next, open)) = (Instant::now(), &mut *self.open.lock());
        while open.first_entry().filter(|oldest| now - *oldest.get() > RETRY_WINDOW).map(|it| it.remove()).is_some() {}
        let number = std::mem::replace(next, *next + 1);
        open.insert(number, now);
        OpenRequest { all: self, number, retry_until: now + RETRY_WINDOW }
    }
}

impl OpenRequest<'_> {
    pub fn attempt(&self, is_in_doubt: bool) -> Attempt {
        let settled = self.all.open.lock().1.first_key_value().map_or(self.number, |(oldest, _)| *oldest);
        Attempt { id: RequestId { sender: self.all.sender, number: self.number }, settled, is_in_doubt }
    }
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        self.all.open.lock().1.remove(&self.number);
    }
}
