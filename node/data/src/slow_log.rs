//! A line in the log for each part of a request that took a shard too long.

use std::time::Duration;

use shoal_model::settings::{Severity, SlowPhase};

use crate::Shard;

/// The log lets this target through at every `logger.level`, since an index's thresholds have asked for it.
pub const SLOW_LOG: &str = "shoal::slowlog";

impl Shard {
    /// `describe` gives the request's source, and is called only if the phase was slow.
    pub(crate) fn log_if_slow(&self, phase: SlowPhase, took: Duration, describe: impl FnOnce() -> String) {
        let index = self.index.current();
        let Some(log) = &index.meta.settings.slow_log else { return };
        let Some(severity) = log.severity(phase, took) else { return };
        let source: String = describe().chars().take(log.source_length(phase)).collect();
        let (index, shard, phase, took_millis) =
            (&*index.meta.name, self.id.number, phase.name(), took.as_millis() as u64);
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(target: SLOW_LOG, index, shard, phase, took_millis, source, "slow request")
            };
        }
        match severity {
            Severity::Warn => log!(warn),
            Severity::Info => log!(info),
            Severity::Debug => log!(debug),
            Severity::Trace => log!(trace),
        }
    }
}
