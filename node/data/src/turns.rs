//! Taking turns by key.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// For few keys at a time, which are seldom wanted twice.
#[derive(Default)]
pub struct Turns<K>(Arc<Shared<K>>);

#[derive(Default)]
struct Shared<K> {
    taken: Mutex<std::collections::BTreeSet<K>>,
    ended: Notify,
}

pub struct Turn<K: Ord>(Arc<Shared<K>>, K);

impl<K: Ord + Copy> Turns<K> {
    pub async fn take(&self, key: K) -> Turn<K> {
        loop {
            let ended = self.0.ended.notified();
            if self.0.taken.lock().insert(key) {
                return Turn(self.0.clone(), key);
            }
            ended.await;
        }
    }
}

impl<K: Ord> Drop for Turn<K> {
    fn drop(&mut self) {
        self.0.taken.lock().remove(&self.1);
        self.0.ended.notify_waiters();
    }
}
