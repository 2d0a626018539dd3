//! Bringing a new or returning replica up to its primary: by the operations that it missed, or else by files first.

mod source;
mod target;

use std::time::Duration;

use parking_lot::Mutex;
use shoal_rpc::shards::{Origin, RecoveryReport, RecoveryStage};
use tokio::time::Instant;

use crate::DataNode;

/// A file travels in pieces of this size.
pub const PIECE_BYTES: u32 = 1 << 20;

/// How a copy came to this node, or how far it has come.
pub struct Journey {
    pub report: RecoveryReport,
    /// How many operations the copy had when its primary began to send more.
    pub operations_from: u64,
    began: Instant,
}

impl Journey {
    pub fn begin(origin: Origin) -> Self {
        let report =
            RecoveryReport { origin, started_millis: shoal_model::chance::wall_clock_millis(), ..Default::default() };
        Self { report, operations_from: 0, began: Instant::now() }
    }

    /// Brings the report up to date, given how many operations the copy has.
    pub fn observe(&mut self, operations: u64, has_started: bool) {
        let report = &mut self.report;
        if report.stage == RecoveryStage::Done {
            return;
        }
        report.took_millis = self.began.elapsed().as_millis() as u64;
        if report.stage != RecoveryStage::Operations {
            report.files_millis = report.took_millis;
        } else {
            report.operations.recovered = operations.saturating_sub(self.operations_from);
            report.operations.total = report.operations.total.max(report.operations.recovered);
        }
        if has_started {
            report.stage = RecoveryStage::Done;
        }
    }
}

/// When the next piece of a file may be copied. It is shared by all of the node's recoveries.
#[derive(Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl DataNode {
    /// Waits for a turn to copy so much, and returns how long that took.
    pub(crate) async fn await_bandwidth(&self, bytes: u64) -> Duration {
        let Some(rate) = self.view.current().settings().recovery_bytes_per_second.filter(|rate| *rate > 0) else {
            return Duration::ZERO;
        };
        let now = Instant::now();
        let turn = {
            let mut next = self.throttle.0.lock();
            let turn = next.map_or(now, |next| next.max(now));
            *next = Some(turn + Duration::from_secs_f64(bytes as f64 / rate as f64));
            turn
        };
        if turn > now {
            tokio::time::sleep_until(turn).await;
        }
        turn - now
    }

    /// No larger than the limit allows in a second, so that a change to the limit soon shows.
    pub(crate) fn piece_bytes(&self) -> u32 {
        let rate = self.view.current().settings().recovery_bytes_per_second.filter(|rate| *rate > 0);
        rate.map_or(PIECE_BYTES, |rate| rate.min(PIECE_BYTES.into()) as u32)
    }
}
