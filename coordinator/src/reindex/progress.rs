//! How far each slice of a job has come, and how fast it may go on.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

/// However low the rate, a batch is written this often. The scroll has to stay open meanwhile.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub total: u64,
    pub updated: u64,
    pub created: u64,
    pub deleted: u64,
    pub batches: u64,
    pub version_conflicts: u64,
    pub noops: u64,
    pub bulk_retries: u64,
    pub search_retries: u64,
    throttled: Duration,
    throttled_until: Option<Instant>,
}

impl Counts {
    pub fn written(&self) -> u64 {
        self.updated + self.created + self.deleted
    }

    fn plus(self, other: &Self) -> Self {
        Self {
            total: self.total + other.total,
            updated: self.updated + other.updated,
            created: self.created + other.created,
            deleted: self.deleted + other.deleted,
            batches: self.batches + other.batches,
            version_conflicts: self.version_conflicts + other.version_conflicts,
            noops: self.noops + other.noops,
            bulk_retries: self.bulk_retries + other.bulk_retries,
            search_retries: self.search_retries + other.search_retries,
            throttled: self.throttled + other.throttled,
            throttled_until: self.throttled_until.into_iter().chain(other.throttled_until).min(),
        }
    }

    fn to_json(self, rate: Option<f64>) -> Value {
        let wait =
            self.throttled_until.map(|until| until.saturating_duration_since(Instant::now())).unwrap_or_default();
        json!({
            "total": self.total,
            "updated": self.updated,
            "created": self.created,
            "deleted": self.deleted,
            "batches": self.batches,
            "version_conflicts": self.version_conflicts,
            "noops": self.noops,
            "retries": {"bulk": self.bulk_retries, "search": self.search_retries},
            "throttled_millis": self.throttled.as_millis() as u64,
            "requests_per_second": rate.unwrap_or(-1.0),
            "throttled_until_millis": wait.as_millis() as u64,
        })
    }
}

/// The slices that are still at work share the rate.
#[derive(Clone, Copy)]
struct Pace {
    rate: Option<f64>,
    working: u32,
}

impl Pace {
    fn of_a_slice(self) -> Option<f64> {
        self.rate.map(|rate| rate / f64::from(self.working.max(1)))
    }

    fn time_for(self, documents: u64) -> Duration {
        let seconds = self.of_a_slice().filter(|_| documents > 0).map_or(0.0, |rate| documents as f64 / rate);
        Duration::try_from_secs_f64(seconds).map_or(LONGEST_PAUSE, |time| time.min(LONGEST_PAUSE))
    }
}

pub(super) struct Progress {
    slices: Mutex<Vec<Counts>>,
    pace: watch::Sender<Pace>,
}

impl Progress {
    pub fn new(slices: u32, rate: Option<f64>) -> Self {
        let pace = watch::Sender::new(Pace { rate, working: slices });
        Self { slices: Mutex::new(vec![Counts::default(); slices as usize]), pace }
    }

    pub fn count<T>(&self, slice: u32, change: impl FnOnce(&mut Counts) -> T) -> T {
        change(&mut self.slices.lock()[slice as usize])
    }

    pub fn end_slice(&self, slice: u32) {
        self.count(slice, |counts| counts.throttled_until = None);
        self.pace.send_modify(|pace| pace.working -= 1);
    }

    /// When a slice may go on, after a batch that it began to write at `began`.
    pub fn due(&self, began: Instant, documents: u64) -> Instant {
        began + self.pace.borrow().time_for(documents)
    }

    /// Waits until `due`. A higher rate shortens the wait, and a lower one does not lengthen it.
    pub async fn pause(&self, slice: u32, began: Instant, documents: u64, mut due: Instant) {
        let (mut paces, from) = (self.pace.subscribe(), Instant::now());
        if due <= from {
            return;
        }
        loop {
            due = due.min(self.due(began, documents));
            self.count(slice, |counts| counts.throttled_until = Some(due));
            if tokio::time::timeout_at(due, paces.changed()).await.is_err() {
                break;
            }
        }
        self.count(slice, |counts| {
            (counts.throttled, counts.throttled_until) = (counts.throttled + from.elapsed(), None)
        });
    }
}

impl crate::tasks::Progress for Progress {
    fn status(&self) -> Value {
        let (slices, pace) = (self.slices.lock().clone(), *self.pace.borrow());
        let mut status = slices.iter().fold(Counts::default(), Counts::plus).to_json(pace.rate);
        if slices.len() > 1 {
            let working = if pace.working == 0 { slices.len() as u32 } else { pace.working };
            let describe = |(number, counts): (usize, Counts)| {
                let mut status = counts.to_json(Pace { working, ..pace }.of_a_slice());
                status["slice_id"] = number.into();
                status
            };
            status["slices"] = slices.into_iter().enumerate().map(describe).collect();
        }
        status
    }

    fn rethrottle(&self, rate: Option<f64>) {
        self.pace.send_modify(|pace| pace.rate = rate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_share_the_rate_and_no_rate_overflows_a_pause() {
        let time = |rate, working, documents| Pace { rate, working }.time_for(documents);
        assert_eq!(time(Some(500.0), 2, 1000), Duration::from_secs(4));
        assert_eq!([time(None, 1, 1000), time(Some(5e-324), 2, 0)], [Duration::ZERO; 2]);
        assert_eq!([time(Some(1e-8), 1, 1), time(Some(5e-324), 2, 1)], [LONGEST_PAUSE; 2]);
    }
}
