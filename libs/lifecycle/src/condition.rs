//! When an index moves on to another state, or rolls over.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shoal_model::{Error, IndexMeta, Result};

use crate::RolloverAction;
use crate::values::{Count, Size, Span};

/// As in OpenSearch, a transition has at most one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conditions {
    MinIndexAge(Span),
    MinRolloverAge(Span),
    MinStateAge(Span),
    MinDocCount(Count),
    MinSize(Size),
    NoAlias(bool),
    Cron { cron: Schedule },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    expression: String,
    timezone: String,
}

/// Of an index's primaries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    pub docs: u64,
    pub bytes: u64,
    pub largest_shard_bytes: u64,
}

pub struct Facts<'a> {
    pub index: &'a IndexMeta,
    /// Need be known only if a condition asks for them.
    pub sizes: Sizes,
    pub state_entered_millis: i64,
    pub now_millis: i64,
}

impl Facts<'_> {
    fn has_passed(&self, span: &Span, since_millis: i64) -> bool {
        self.now_millis.saturating_sub(since_millis) >= span.millis()
    }
}

impl Conditions {
    pub fn needs_sizes(&self) -> bool {
        matches!(self, Self::MinDocCount(_) | Self::MinSize(_))
    }

    pub fn hold(&self, facts: &Facts) -> Result<bool> {
        Ok(match self {
            Self::MinIndexAge(age) => facts.has_passed(age, facts.index.created_millis),
            Self::MinRolloverAge(age) => {
                let first = facts.index.lineage.rollovers.values().map(|rollover| rollover.at_millis).min();
                first.is_some_and(|at| facts.has_passed(age, at))
            }
            Self::MinStateAge(age) => facts.has_passed(age, facts.state_entered_millis),
            Self::MinDocCount(count) => facts.sizes.docs >= count.0,
            Self::MinSize(size) => facts.sizes.bytes >= size.1,
            Self::NoAlias(wanted) => facts.index.aliases.is_empty() == *wanted,
            // A time that falls between two runs is not missed.
            Self::Cron { cron } => cron.next_after(facts.state_entered_millis)? <= facts.now_millis,
        })
    }
}

impl Schedule {
    pub fn next_after(&self, millis: i64) -> Result<i64> {
        let Self { expression, timezone } = self;
        let invalid = |why: &dyn std::fmt::Display| {
            Error::illegal_argument(format!("the schedule [{expression}] in [{timezone}] cannot be used: {why}"))
        };
        let cron: croner::Cron = expression.parse().map_err(|why| invalid(&why))?;
        let zone = TimeZone::get(timezone).map_err(|why| invalid(&why))?;
        let start = Timestamp::from_millisecond(millis).map_err(|why| invalid(&why))?.to_zoned_datetime(zone);
        let next = cron.find_next_occurrence(&start, true).map_err(|why| invalid(&why))?;
        Ok(next.timestamp().as_millisecond())
    }
}

impl RolloverAction {
    pub fn needs_sizes(&self) -> bool {
        self.min_size.is_some() || self.min_primary_shard_size.is_some() || self.min_doc_count.is_some()
    }

    /// The conditions that are met, if it is time to roll over.
    pub fn due(&self, facts: &Facts) -> Option<BTreeMap<String, Value>> {
        let Sizes { docs, bytes, largest_shard_bytes } = facts.sizes;
        let size = |name, size: &Option<Size>, seen| size.as_ref().map(|size| (name, json!(size), seen >= size.1));
        let age = |age: &Span| ("max_age", json!(age), facts.has_passed(age, facts.index.created_millis));
        let all = [
            size("max_size", &self.min_size, bytes),
            size("max_primary_shard_size", &self.min_primary_shard_size, largest_shard_bytes),
            self.min_doc_count.map(|count| ("max_docs", json!(count), docs >= count.0)),
            self.min_index_age.as_ref().map(age),
        ];
        let is_unconditional = all.iter().all(Option::is_none);
        let met = all.into_iter().flatten().filter(|(.., is_met)| *is_met);
        let met: BTreeMap<_, _> = met.map(|(name, limit, _)| (name.to_owned(), limit)).collect();
        (is_unconditional || !met.is_empty()).then_some(met)
    }
}
