//! Remembers which kinds of search take long and which are quick, so that the next of each can be run to suit.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use shoal_resources::Lane;
use shoal_resources::vitals::time_of_this_thread;

/// Of processor time, on one node.
const LONG: Duration = Duration::from_millis(100);
/// On the clock, so that a search which waits for the disk is not.
const QUICK: Duration = Duration::from_millis(2);
/// The same, for a search whose shards the pool would share out among its threads.
const QUICKER_THAN_SPREADING: Duration = Duration::from_micros(600);
const REMEMBERED: usize = 1024;
/// Of a list, only its length and so many items count.
const ITEMS: usize = 8;

/// The kinds whose last search was long or quick.
#[derive(Default)]
pub(super) struct Expenses {
    long: Kinds,
    quick: Kinds,
}

/// Each is in the place that its hash picks.
struct Kinds([AtomicU64; REMEMBERED]);

/// What one search has cost so far. Its kind is judged when the last of its jobs has ended.
pub(super) struct Expense {
    expenses: Arc<Expenses>,
    pub kind: Lane,
    quick_below: Duration,
    nanos: AtomicU64,
    nanos_on_the_clock: AtomicU64,
    is_answered: AtomicBool,
}

impl Default for Kinds {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; REMEMBERED])
    }
}

impl Kinds {
    fn contains(&self, kind: Lane) -> bool {
        self.0[kind.0 as usize % REMEMBERED].load(Relaxed) == kind.0
    }

    fn set(&self, kind: Lane, is_among: bool) {
        if self.contains(kind) != is_among {
            self.0[kind.0 as usize % REMEMBERED].store(if is_among { kind.0 } else { 0 }, Relaxed);
        }
    }
}

impl Expenses {
    pub fn begin(self: &Arc<Self>, index: Lane, search: &Map<String, Value>, can_spread: bool) -> Expense {
        let mut hasher = foldhash::quality::FixedState::with_seed(index.0).build_hasher();
        hash_members(search, &mut hasher);
        let (nanos, nanos_on_the_clock, is_answered) = Default::default();
        let quick_below = if can_spread { QUICKER_THAN_SPREADING } else { QUICK };
        Expense {
            expenses: self.clone(),
            kind: Lane(hasher.finish()),
            quick_below,
            nanos,
            nanos_on_the_clock,
            is_answered,
        }
    }
}

fn hash_members(members: &Map<String, Value>, hasher: &mut impl Hasher) {
    for (key, value) in members {
        key.hash(hasher);
        hash_shape(key, value, hasher);
    }
}

/// Searches that an application makes from one template differ only in what this passes over.
fn hash_shape(key: &str, value: &Value, hasher: &mut impl Hasher) {
    match value {
        Value::Object(members) => hash_members(members, hasher),
        Value::Array(items) => {
            items.len().checked_ilog2().hash(hasher);
            items.iter().take(ITEMS).for_each(|item| hash_shape(key, item, hasher));
        }
        Value::String(text) if matches!(key, "field" | "script" | "source") || key.ends_with("interval") => {
            text.hash(hasher);
        }
        Value::Number(number) if key.ends_with("size") => number.as_u64().and_then(u64::checked_ilog2).hash(hasher),
        _ => {}
    }
}

impl Expense {
    pub fn is_expected_to_be_long(&self) -> bool {
        self.expenses.long.contains(self.kind)
    }

    pub fn is_expected_to_be_quick(&self) -> bool {
        self.expenses.quick.contains(self.kind)
    }

    pub fn count<T>(&self, work: impl FnOnce() -> T) -> T {
        let (before, began) = (time_of_this_thread(), Instant::now());
        let outcome = work();
        self.nanos.fetch_add(time_of_this_thread().saturating_sub(before).as_nanos() as u64, Relaxed);
        self.nanos_on_the_clock.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        outcome
    }

    /// A search that was refused or cancelled early does not show that its kind is quick.
    pub fn answered(&self) {
        self.is_answered.store(true, Relaxed);
    }
}

impl Drop for Expense {
    fn drop(&mut self) {
        let is_long = Duration::from_nanos(*self.nanos.get_mut()) >= LONG;
        let is_quick = Duration::from_nanos(*self.nanos_on_the_clock.get_mut()) < self.quick_below;
        if is_long || *self.is_answered.get_mut() {
            self.expenses.long.set(self.kind, is_long);
        }
        if !is_quick || *self.is_answered.get_mut() {
            self.expenses.quick.set(self.kind, is_quick);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kind_is_long_until_one_of_it_is_answered_quickly() {
        let expenses = Arc::new(Expenses::default());
        let begin = |index, word: &str, size: u32| {
            let search =
                json!({"query": {"match": {"a": word}}, "aggs": {"x": {"terms": {"field": "b", "size": size}}}});
            expenses.begin(Lane(index), search.as_object().unwrap(), false)
        };
        begin(1, "first", 60_000).nanos.store(LONG.as_nanos() as u64, Relaxed);
        let others = [begin(1, "second", 50_000), begin(2, "first", 60_000), begin(1, "first", 10)];
        assert_eq!(others.map(|it| it.is_expected_to_be_long()), [true, false, false]);

        assert!(begin(1, "cancelled", 60_000).is_expected_to_be_long());
        begin(1, "quick", 60_000).answered();
        assert!(!begin(1, "first", 60_000).is_expected_to_be_long());

        assert!(
            begin(1, "first", 60_000).is_expected_to_be_quick() && !begin(1, "first", 10).is_expected_to_be_quick()
        );
        begin(1, "waits for the disk", 60_000).count(|| std::thread::sleep(QUICK));
        assert!(!begin(1, "first", 60_000).is_expected_to_be_quick());
    }
}
