//! The body of a search.

mod inner;
mod options;

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;
use shoal_model::units::parse_time;
use shoal_model::{Error, ErrorKind, Result};

pub use self::inner::{Collapse, InnerSearch};
pub use self::options::{PointInTime, Slice};
use crate::aggs::Aggregations;
use crate::json::{self, Object};
use crate::query::{Query, Rescore};
use crate::{FetchSpec, FieldRequest, SortSpec};

/// What OpenSearch accepts in a search body and Shoal does not.
const UNSUPPORTED: &[&str] = &["derived", "ext", "search_pipeline", "verbose_pipeline"];

const MAX_STATS_GROUPS: usize = 32;
const MAX_STATS_GROUP_BYTES: usize = 256;

#[derive(Debug, Default)]
pub struct SearchSource {
    /// Everything matches if there is none.
    pub query: Option<Query>,
    /// Narrows the hits, and not what is aggregated.
    pub post_filter: Option<Query>,
    pub aggregations: Option<Aggregations>,
    pub from: usize,
    pub size: usize,
    /// Empty for the default order, by falling score.
    pub sort: Vec<SortSpec>,
    /// As sent: only a shard's mapping says what these values mean.
    pub search_after: Option<Vec<Value>>,
    pub track_total: TrackTotal,
    pub track_scores: bool,
    pub min_score: Option<f32>,
    /// How many matches each shard looks at.
    pub terminate_after: Option<u64>,
    pub timeout: Option<Duration>,
    pub rescore: Vec<Rescore>,
    pub collapse: Option<Collapse>,
    /// With the field that it goes by.
    pub slice: Option<(Slice, String)>,
    pub point: Option<PointInTime>,
    /// The first name or pattern that matches an index counts.
    pub indices_boost: Vec<(String, f32)>,
    pub profile: bool,
    /// The groups that this search counts in, in `_stats`.
    pub stats: Vec<String>,
    /// As sent: the suggesters read it.
    pub suggest: Option<Value>,
    pub fetch: FetchSpec,
    pub inner_hits: Vec<InnerSearch>,
    /// Whether a query may add to its hits, by a name or by percolation. The fetch phase then needs its plan.
    pub annotates_hits: bool,
    json: Object,
}

/// How far matches are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrackTotal {
    Off,
    UpTo(u64),
    Exact,
}

impl Default for TrackTotal {
    fn default() -> Self {
        Self::UpTo(10_000)
    }
}

impl TrackTotal {
    pub fn limit(self) -> u64 {
        match self {
            Self::Off => 0,
            Self::UpTo(limit) => limit,
            Self::Exact => u64::MAX,
        }
    }

    fn parse(key: &str, value: &Value) -> Result<Self> {
        if let Ok(exact) = json::boolean(key, value) {
            return Ok(if exact { Self::Exact } else { Self::Off });
        }
        match json::integer(key, value)? {
            -1 => Ok(Self::Off),
            i32::MAX => Ok(Self::Exact),
            limit @ 0.. => Ok(Self::UpTo(limit as u64)),
            limit => {
                Err(Error::illegal_argument(format!("[{key}] parameter must be positive or equals to -1, got {limit}")))
            }
        }
    }
}

impl SearchSource {
    pub fn parse(json: Object) -> Result<Self> {
        let mut source = Self { size: 10, fetch: FetchSpec::parse(&json)?, ..Self::default() };
        json.iter().try_for_each(|(key, value)| source.read(key, value))?;
        source.json = json;
        source.annotates_hits = source.mentions(|key| matches!(key, "_name" | "inner_hits" | "percolate" | "wrapper"));
        if let Some(query) = source.query.as_ref().filter(|_| source.annotates_hits) {
            source.inner_hits = InnerSearch::parse_all(query.inner_hits()?)?;
        }
        if let Some(query) = source.post_filter.as_ref().filter(|_| source.annotates_hits) {
            source.inner_hits.extend(InnerSearch::parse_all(query.inner_hits()?)?);
        }
        let columns = &mut source.fetch.docvalue_fields;
        if let Some(Collapse { field, .. }) = &source.collapse
            && columns.iter().all(|column| column.field != *field)
        {
            columns.push(FieldRequest { field: field.clone(), format: None });
        }
        Ok(source)
    }

    /// What this was parsed from, which is how it travels between processes.
    pub fn json(&self) -> &Object {
        &self.json
    }

    /// How many hits must be ranked to find the page.
    pub fn window(&self) -> usize {
        self.from + self.size
    }

    /// Whether the answer may depend on the cluster's stored scripts.
    pub fn may_use_scripts(&self) -> bool {
        self.mentions(|key| key.ends_with("script") || matches!(key, "collate" | "wrapper"))
    }

    /// Whether an object at any depth has such a key. The name of a field can pass for one.
    pub fn mentions(&self, is_sought: impl Fn(&str) -> bool) -> bool {
        json::has_key(&self.json, &is_sought)
    }

    fn read(&mut self, key: &str, value: &Value) -> Result<()> {
        let scalar = json::is_scalar(value);
        match (key, value) {
            (_, Value::Null) => return Err(json::unknown_key(key, value)),
            ("query", Value::Object(_)) => self.query = Some(Query::parse(value)?),
            ("post_filter", Value::Object(_)) => self.post_filter = Some(Query::parse(value)?),
            ("aggs" | "aggregations", Value::Object(named)) => {
                self.aggregations = if named.is_empty() { None } else { Some(Aggregations::parse(value)?) };
            }
            ("rescore", Value::Object(_) | Value::Array(_)) => self.rescore = Rescore::parse_list(value)?,
            ("suggest", Value::Object(named)) => self.suggest = (!named.is_empty()).then(|| value.clone()),
            ("collapse", Value::Object(options)) => self.collapse = Some(Collapse::parse(options)?),
            ("slice", Value::Object(options)) => self.slice = Some(Slice::parse(options)?),
            ("pit", Value::Object(options)) => self.point = Some(PointInTime::parse(options)?),
            ("indices_boost", _) if !scalar => self.indices_boost = options::indices_boost(value)?,
            ("stats", Value::Array(_)) => self.stats = stats_groups(value)?,
            ("profile", _) if scalar => self.profile = json::boolean(key, value)?,
            ("sort", _) => self.sort = SortSpec::parse_list(value)?,
            ("search_after", Value::Array(values)) => self.search_after = Some(search_after(values)?),
            ("from", _) if scalar => self.from = count(key, value)?,
            ("size", _) if scalar => self.size = count(key, value)?,
            ("track_total_hits", _) if scalar => self.track_total = TrackTotal::parse(key, value)?,
            ("track_scores", _) if scalar => self.track_scores = json::boolean(key, value)?,
            ("min_score", _) if scalar => self.min_score = Some(json::float(key, value)?),
            ("timeout", _) if scalar => self.timeout = parse_time(&json::string(key, value)?, key)?,
            ("terminate_after", _) if scalar => {
                let limit = u64::try_from(json::integer(key, value)?);
                let limit = limit.map_err(|_| Error::illegal_argument("terminateAfter must be > 0"))?;
                self.terminate_after = Some(limit).filter(|limit| *limit > 0);
            }
            _ if FetchSpec::KEYS.contains(&key) => {}
            _ if !UNSUPPORTED.contains(&key) => return Err(json::unknown_key(key, value)),
            _ if asks_for_nothing(value) => {}
            _ => return Err(Error::unsupported(format_args!("[{key}] in a search"))),
        }
        Ok(())
    }
}

/// JSON text, so that every wire format carries numbers and the order of keys unchanged.
impl Serialize for SearchSource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(&self.json).map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for SearchSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = serde_json::from_str(&String::deserialize(deserializer)?).map_err(de::Error::custom)?;
        Self::parse(json).map_err(de::Error::custom)
    }
}

/// Clients spell out options that they leave off: `"verbose_pipeline": false`, `"ext": {}`.
fn asks_for_nothing(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => value == false || value == "false",
    }
}

fn count(key: &str, value: &Value) -> Result<usize> {
    if value.as_i64().is_some_and(|number| i32::try_from(number).is_err()) {
        return Err(Error::new(ErrorKind::InputCoercion, format!("Numeric value ({value}) out of range of int")));
    }
    non_negative(key, json::integer(key, value)?)
}

fn stats_groups(value: &Value) -> Result<Vec<String>> {
    let groups = json::strings("stats", value)?;
    if groups.len() > MAX_STATS_GROUPS || groups.iter().any(|group| group.len() > MAX_STATS_GROUP_BYTES) {
        return Err(Error::illegal_argument(format!(
            "[stats] may name at most [{MAX_STATS_GROUPS}] groups, of at most [{MAX_STATS_GROUP_BYTES}] bytes each"
        )));
    }
    Ok(groups)
}

fn non_negative(key: &str, number: i32) -> Result<usize> {
    usize::try_from(number)
        .map_err(|_| Error::illegal_argument(format!("[{key}] parameter cannot be negative, found [{number}]")))
}

fn search_after(values: &[Value]) -> Result<Vec<Value>> {
    if values.is_empty() {
        return Err(Error::illegal_argument("Values must contains at least one value."));
    }
    match values.iter().find(|value| value.is_array() || value.is_object()) {
        None => Ok(values.to_vec()),
        Some(nested) => Err(Error::parsing(format!(
            "Expected [VALUE_STRING] or [VALUE_NUMBER] or [VALUE_BOOLEAN] or [VALUE_NULL] but found [{}] inside \
             search_after.",
            json::token(nested)
        ))),
    }
}
