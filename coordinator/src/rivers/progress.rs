//! How far a river has come, and what holds it up.

use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shoal_model::{ClusterState, Error, Result, chance};
use shoal_rivers::{Backlog, Phase, postgres};

use super::record::{PROGRESS, River};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The token of the driver that may save it.
    pub driver: u64,
    /// Of the river, as that driver has it.
    pub revision: u64,
    pub position: Value,
    pub counts: Counts,
    pub is_failing: bool,
    pub last_failure: Option<Failure>,
    pub pulse: Pulse,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    pub written: u64,
    /// The index had the write already, or a newer one.
    pub superseded: u64,
    pub rejected: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Failure {
    pub error: Error,
    at_millis: i64,
    retry_at_millis: i64,
    pub attempts: u32,
}

/// What changes even while nothing happens, and is no reason to change the cluster state.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pulse {
    pub phase: Phase,
    pub backlog: Option<Backlog>,
    pub caught_up_millis: i64,
}

impl Progress {
    pub fn of(state: &ClusterState, name: &str) -> Result<Self> {
        state.record(PROGRESS, name).map_or_else(|| Ok(Self::default()), |record| record.parse())
    }

    pub fn is_worth_saving(&self, saved: &Self) -> bool {
        Self { pulse: saved.pulse, ..self.clone() } != *saved
    }

    /// Returns how long to wait. That doubles until the river has run well for a while, since a fault that comes late
    /// in each attempt would otherwise be tried at once for ever.
    pub fn fail(&mut self, error: Error, now_millis: i64) -> Duration {
        let is_recent =
            |last: &&Failure| self.is_failing || now_millis - last.retry_at_millis < LONGEST_PAUSE.as_millis() as i64;
        let before = self.last_failure.as_ref().filter(is_recent).map_or(0, |last| last.attempts);
        let longest = LONGEST_PAUSE.min(FIRST_PAUSE * (1 << before.min(16)));
        // Rivers that have failed together do not come back together.
        let pause = longest * (75 + (chance::number() % 26) as u32) / 100;
        let (retry_at_millis, attempts) = (now_millis + pause.as_millis() as i64, before.saturating_add(1));
        self.last_failure = Some(Failure { error, at_millis: now_millis, retry_at_millis, attempts });
        self.is_failing = true;
        pause
    }

    /// For a driver that takes over, whose first failure must not wait as long as its predecessor's last.
    pub fn forget_attempts(&mut self) {
        self.is_failing = false;
        self.last_failure.iter_mut().for_each(|last| last.attempts = 0);
    }

    pub fn lag_millis(&self) -> i64 {
        (chance::wall_clock_millis() - self.pulse.caught_up_millis).max(0)
    }

    pub fn show(&self, river: &River) -> Value {
        let Self { counts: Counts { written, superseded, rejected }, pulse, .. } = self;
        let mut lag = pulse.backlog.map_or_else(|| json!({}), |backlog| json!(backlog));
        lag["millis"] = self.lag_millis().into();
        let is_backing_off = self.is_failing && river.order == super::record::Order::Running;
        let mut shown = json!({
            "river": river.name,
            "state": if is_backing_off { json!("backing_off") } else { json!(river.order) },
            "phase": pulse.phase,
            "lag": lag,
            "written": written,
            "superseded": superseded,
            "rejected": rejected,
        });
        match river.body.get("postgresql").filter(|source| !source.is_null()) {
            _ if self.position.is_null() => {}
            Some(_) => shown["position"] = postgres::describe_position(&self.position),
            None => shown["position"] = json!({"cursor": self.position["cursor"]}),
        }
        if let Some(Failure { error, at_millis, retry_at_millis, attempts }) = &self.last_failure {
            let mut failure = json!({"type": error.kind().name(), "reason": error.to_string(), "at_millis": at_millis});
            if self.is_failing && river.has_driver() {
                (failure["attempts"], failure["retry_at_millis"]) = (json!(attempts), json!(retry_at_millis));
            }
            shown["last_error"] = failure;
        }
        shown
    }
}

/// What a driver shares with its task and its supervisor.
pub(super) struct Live {
    pub river: River,
    pub progress: Mutex<Progress>,
}

impl crate::tasks::Progress for Live {
    fn status(&self) -> Value {
        self.progress.lock().show(&self.river)
    }

    fn rethrottle(&self, _: Option<f64>) {}

    fn has_throttle(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_start_again_after_a_good_run() {
        let (mut progress, mut now) = (Progress::default(), 0);
        for attempt in 0..40 {
            let pause = progress.fail(Error::illegal_argument("down"), now).as_millis() as i64;
            let longest = (250_i64 << attempt).min(30_000);
            assert!((longest * 3 / 4..=longest).contains(&pause), "{attempt}: {pause}");
            // A moment of success between failures.
            (progress.is_failing, now) = (false, now + pause + 1000);
        }
        assert!(progress.fail(Error::illegal_argument("down"), now + 30_000) <= FIRST_PAUSE);
    }
}
