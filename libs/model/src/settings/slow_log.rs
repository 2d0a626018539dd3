//! When a shard's work is slow enough to be logged.

use std::time::Duration;

use super::values::Values;
use crate::Result;

const MAX_SOURCE_CHARACTERS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlowPhase {
    Query,
    Fetch,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warn,
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SlowLog {
    /// From the most severe.
    thresholds: Vec<(SlowPhase, Severity, Duration)>,
    document_characters: usize,
}

impl SlowPhase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Query => "query",
            Self::Fetch => "fetch",
            Self::Index => "index",
        }
    }
}

impl SlowLog {
    /// `None` if no threshold is set.
    pub(super) fn read(values: &Values<'_>) -> Result<Option<Box<Self>>> {
        const SEVERITIES: [(Severity, &str); 4] = [
            (Severity::Warn, "warn"),
            (Severity::Info, "info"),
            (Severity::Debug, "debug"),
            (Severity::Trace, "trace"),
        ];
        if !values.explicit.keys().any(|name| name.contains(".slowlog.")) {
            return Ok(None);
        }
        let mut thresholds = Vec::new();
        for (phase, log) in [(SlowPhase::Query, "search"), (SlowPhase::Fetch, "search"), (SlowPhase::Index, "indexing")]
        {
            let least_severe = values.text(&format!("{log}.slowlog.level"));
            for (severity, name) in SEVERITIES {
                let threshold = values.time(&format!("{log}.slowlog.threshold.{}.{name}", phase.name()))?;
                thresholds.extend(threshold.map(|threshold| (phase, severity, threshold)));
                if least_severe.eq_ignore_ascii_case(name) {
                    break;
                }
            }
        }
        let document_characters = parse_source_length(&values.text("indexing.slowlog.source"))?;
        Ok((!thresholds.is_empty()).then(|| Box::new(Self { thresholds, document_characters })))
    }

    pub fn severity(&self, phase: SlowPhase, took: Duration) -> Option<Severity> {
        self.thresholds.iter().find(|(of, _, threshold)| *of == phase && took > *threshold).map(|found| found.1)
    }

    pub fn source_length(&self, phase: SlowPhase) -> usize {
        if phase == SlowPhase::Index { self.document_characters } else { MAX_SOURCE_CHARACTERS }
    }
}

pub(super) fn parse_source_length(text: &str) -> Result<usize> {
    let length =
        text.parse().or_else(|_| crate::java::parse_boolean(text).map(|all| if all { usize::MAX } else { 0 }))?;
    Ok(length.min(MAX_SOURCE_CHARACTERS))
}
