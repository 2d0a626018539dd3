//! How often a pipeline or a processor has run on this node, and for how long.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Default)]
pub struct Counters {
    started: AtomicU64,
    ended: AtomicU64,
    failed: AtomicU64,
    nanos: AtomicU64,
}

impl Counters {
    pub fn measure<T, E>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let began = Instant::now();
        self.started.fetch_add(1, Relaxed);
        let result = work();
        self.nanos.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        self.ended.fetch_add(1, Relaxed);
        if result.is_err() {
            self.failed.fetch_add(1, Relaxed);
        }
        result
    }

    pub fn to_json(&self) -> Value {
        let ended = self.ended.load(Relaxed);
        json!({
            "count": ended,
            "time_in_millis": self.nanos.load(Relaxed) / 1_000_000,
            "current": self.started.load(Relaxed).saturating_sub(ended),
            "failed": self.failed.load(Relaxed),
        })
    }
}

pub(crate) fn or_zeros(counters: Option<&Counters>) -> Value {
    counters.unwrap_or(&Counters::default()).to_json()
}

/// The counters of each processor in a definition's list. A pipeline that has not run here has none yet.
pub(crate) fn of_processors<'a>(definitions: &Value, mut counters: impl Iterator<Item = &'a Counters>) -> Value {
    let processors = definitions.as_array().into_iter().flatten().filter_map(Value::as_object).flatten();
    let describe = |(kind, options): (&String, &Value)| {
        let called = options["name"].as_str().filter(|_| kind == "pipeline");
        let name = [Some(kind.as_str()), called, options["tag"].as_str()].into_iter().flatten().collect::<Vec<_>>();
        let kind = if options["if"].is_null() { kind } else { "conditional" };
        json!({name.join(":"): {"type": kind, "stats": or_zeros(counters.next())}})
    };
    processors.map(describe).collect()
}
