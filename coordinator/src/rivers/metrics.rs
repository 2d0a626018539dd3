//! What the rivers on this coordinator have done, for Prometheus.

use std::sync::LazyLock;

use shoal_metrics::{IntCounter, IntGauge, counter, counters_for, gauge, gauges};

use super::progress::Live;

pub(super) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let (help, outcomes) = ("Rows, lines and changes that rivers have settled.", ["written", "superseded", "rejected"]);
    let [written, superseded, rejected] = counters_for("river_writes_total", help, "outcome", outcomes);
    let rivers = gauges("rivers", "Rivers that this coordinator drives.", &["state"]);
    Metrics {
        written,
        superseded,
        rejected,
        failures: counter("river_failures_total", "Failures after which a river has backed off."),
        running: rivers.with_label_values(&["running"]),
        backing_off: rivers.with_label_values(&["backing_off"]),
        lag: gauge("river_lag_milliseconds", "The time since the river that is furthest behind was in step."),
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
