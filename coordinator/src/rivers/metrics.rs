//! What the rivers on this coordinator have done, for Prometheus.

use std::sync::LazyLock;

use shoal_metrics::{IntCounter, IntGauge, catalog};

use super::progress::Live;

pub(super) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let [written, superseded, rejected] =
        catalog::RIVER_WRITES_TOTAL.register_each(["written", "superseded", "rejected"]);
    let rivers = catalog::RIVERS.register();
    Metrics {
        written,
        superseded,
        rejected,
        failures: catalog::RIVER_FAILURES_TOTAL.register(),
        running: rivers.with_label_values(&["running"]),
        backing_off: rivers.with_label_values(&["backing_off"]),
        lag: catalog::RIVER_LAG_MILLISECONDS.register(),
    }
});

pub(super) struct Metrics {
    pub written: IntCounter,
    pub superseded: IntCounter,
    pub rejected: IntCounter,
    pub failures: IntCounter,
    running: IntGauge,
    backing_off: IntGauge,
    lag: IntGauge,
}

impl Metrics {
    pub fn survey<'a>(&self, rivers: impl Iterator<Item = &'a Live>) {
        let (mut running, mut backing_off, mut lag) = (0, 0, 0);
        for river in rivers {
            let progress = river.progress.lock();
            *(if progress.is_failing { &mut backing_off } else { &mut running }) += 1;
            lag = progress.lag_millis().max(lag);
        }
        self.running.set(running);
        self.backing_off.set(backing_off);
        self.lag.set(lag);
    }
}
