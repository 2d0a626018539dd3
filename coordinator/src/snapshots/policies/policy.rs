//! What a policy says.

use std::num::NonZero;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shoal_dates::{DateFormat, Zone};
use shoal_model::units::parse_time;
use shoal_model::{Error, Result, chance};

use crate::snapshots::body::Body;
use crate::snapshots::create::Options;
use crate::snapshots::{name_fault, snapshot_name_fault};

/// In a snapshot's metadata, the name of the policy that took it.
pub(super) const OWNER: &str = "sm_policy";
/// Tools send back what they were shown.
const SHOWN_ONLY: &[&str] = &["enabled_time", "last_updated_time", "name", "schedule", "schema_version"];

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    pub policy: Policy,
    pub version: u64,
    pub updated_millis: i64,
    pub enabled_millis: Option<i64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Policy {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation: Option<Creation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion: Option<Deletion>,
    pub snapshot_config: Map<String, Value>,
    pub enabled: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Creation {
    pub schedule: Schedule,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Deletion {
    /// That of the creation, unless one is given.
    pub schedule: Option<Schedule>,
    #[serde(alias = "delete_condition")]
    pub condition: Condition,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_pattern: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Condition {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age: Option<String>,
    #[serde(default = "one")]
    pub min_count: NonZero<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_count: Option<NonZero<usize>>,
}

fn one() -> NonZero<usize> {
    NonZero::<usize>::MIN
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub(super) enum Schedule {
    Cron(shoal_lifecycle::Schedule),
    Interval { start_time: Option<i64>, period: NonZero<u32>, unit: String },
}

impl Schedule {
    pub fn next_after(&self, millis: i64) -> Result<i64> {
        let (start, period, unit) = match self {
            // From the next whole second, since a cron counts the present one.
            Self::Cron(cron) => return cron.next_after((millis / 1000 + 1) * 1000),
            Self::Interval { start_time, period, unit } => (start_time.unwrap_or(0).max(0), period.get(), unit),
        };
        let minutes = match unit.to_lowercase().as_str() {
            "minutes" => 1,
            "hours" => 60,
            "days" => 24 * 60,
            _ => {
                return Err(Error::illegal_argument(format!("an interval is in Minutes, Hours or Days, not [{unit}]")));
            }
        };
        let step = i64::from(period) * minutes * 60_000;
        Ok(if millis < start { start } else { millis + step - (millis - start) % step })
    }
}

/// A time value that may be absent.
pub(super) fn time(text: &Option<String>, name: &str) -> Result<Option<Duration>> {
    text.as_ref().map_or(Ok(None), |text| parse_time(text, name))
}

/// What `snapshot_config` says.
pub(super) struct Config {
    pub repository: String,
    pub options: Options,
    format: DateFormat,
    zone: Zone,
}

impl Config {
    pub fn snapshot_name(&self, policy: &str, now: i64) -> String {
        format!("{policy}-{}-{:08x}", self.format.format(now, &self.zone), chance::number() as u32).to_lowercase()
    }
}

impl Policy {
    pub fn parse(name: &str, json: Value, now: i64) -> Result<Self> {
        let mut body = Body::new(Some(json))?;
        if body.take("notification").is_some() {
            return Err(Error::unsupported("the [notification] of a snapshot policy"));
        }
        SHOWN_ONLY.iter().for_each(|key| drop(body.take(key)));
        let enabled = body.flag("enabled", true)?;
        let mut fields = body.rest();
        fields.insert("enabled".to_owned(), enabled.into());
        let malformed = |why| Error::illegal_argument(format!("the snapshot policy is malformed: {why}"));
        let mut policy: Self = serde_json::from_value(fields.into()).map_err(malformed)?;
        if let Some(deletion) = &mut policy.deletion {
            deletion.schedule = deletion.schedule.take().or_else(|| Some(policy.creation.as_ref()?.schedule.clone()));
        }
        let deleting = policy.deletion.iter_mut().flat_map(|deletion| &mut deletion.schedule);
        for schedule in policy.creation.iter_mut().map(|creation| &mut creation.schedule).chain(deleting) {
            if let Schedule::Interval { start_time, .. } = schedule {
                start_time.get_or_insert(now);
            }
            schedule.next_after(now)?;
        }
        policy.check(name, now).map(|()| policy)
    }

    fn check(&self, name: &str, now: i64) -> Result<()> {
        let refuse = |reason: &str| Err(Error::illegal_argument(reason));
        let sample = self.config(name)?.snapshot_name(name, now);
        if let Some(fault) = name_fault(name).or_else(|| snapshot_name_fault(&sample)) {
            return refuse(&format!("the policy's snapshots would have names such as [{sample}], and a name {fault}"));
        }
        self.creation.as_ref().map(|creation| time(&creation.time_limit, "time_limit")).transpose()?;
        let Some(Deletion { schedule, condition, time_limit, .. }) = &self.deletion else {
            return if self.creation.is_some() {
                Ok(())
            } else {
                refuse("a policy needs a [creation] or a [deletion]")
            };
        };
        time(time_limit, "time_limit")?;
        match (time(&condition.max_age, "max_age")?, condition.max_count) {
            _ if schedule.is_none() => refuse("with no [creation], the [deletion] needs a [schedule]"),
            (None, None) => refuse("the deletion's [condition] needs a [max_age] or a [max_count]"),
            (_, Some(most)) if most < condition.min_count => refuse("[max_count] must not be less than [min_count]"),
            _ => Ok(()),
        }
    }

    pub fn config(&self, name: &str) -> Result<Config> {
        let mut body = Body::new(Some(self.snapshot_config.clone().into()))?;
        let repository = body.text("repository")?.filter(|repository| !repository.is_empty());
        let repository = repository.ok_or_else(|| Error::illegal_argument("[snapshot_config] needs a [repository]"))?;
        let format = DateFormat::parse(body.text("date_format")?.as_deref().unwrap_or("yyyy-MM-dd'T'HH:mm:ss"))?;
        let zone = body.text("date_format_timezone")?.or(body.text("timezone")?);
        let zone = zone.map_or(Ok(Zone::UTC), |zone| Zone::parse(&zone))?;
        let mut options = Options::parse(Some(body.rest().into()))?;
        options.metadata.get_or_insert_default().insert(OWNER.to_owned(), name.into());
        Ok(Config { repository, options, format, zone })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_next_run_is_always_later() {
        let next = |schedule, now| serde_json::from_value::<Schedule>(schedule).unwrap().next_after(now).unwrap();
        let hourly = || json!({"interval": {"start_time": 1000, "period": 1, "unit": "Hours"}});
        assert_eq!([0, 1000, 3_600_999].map(|now| next(hourly(), now)), [1000, 3_601_000, 3_601_000]);
        // Eight in Tokyo is 23:00 UTC.
        let (daily, at) = (|| json!({"cron": {"expression": "0 8 * * *", "timezone": "Asia/Tokyo"}}), 23 * 3_600_000);
        assert_eq!([0, at, at + 500].map(|now| next(daily(), now)), [at, at + 86_400_000, at + 86_400_000]);
    }
}
