//! Aggregations that work on the results of others.

use serde_json::Value;
use shoal_dates::CalendarUnit;
use shoal_model::{Error, Result, Script, units};

use super::metric::{DEFAULT_PERCENTS, check_percents, read_sigma};
use super::param::{Body, Param};
use super::{MovingAverage, Stat, moving};
use crate::{SortBy, SortOrder, SortSpec, json};

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub name: String,
    pub type_name: &'static str,
    pub meta: Option<Value>,
    /// Exactly one, except in a script or a sort.
    pub paths: Vec<BucketsPath>,
    /// The `gap_policy`: whether a bucket without a value counts as zero, instead of being skipped.
    pub zero_gaps: bool,
    pub format: Option<String>,
    pub step: Step,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// One result from the buckets of the aggregation that its path starts with.
    Summary(Summary),
    /// With the `unit` in milliseconds.
    Derivative(Option<f64>),
    CumulativeSum,
    SerialDiff {
        lag: usize,
    },
    MovingFunction {
        window: usize,
        shift: i32,
        script: Script,
    },
    MovingAverage(MovingAverage),
    Script(Script),
    Selector(Script),
    /// With a direction for each path.
    Sort {
        descending: Vec<bool>,
        from: usize,
        size: Option<usize>,
    },
}

#[derive(Clone, Debug)]
pub enum Summary {
    Single(Stat),
    Stats,
    ExtendedStats { sigma: f64 },
    Percentiles { percents: Vec<f64>, keyed: bool },
}

#[derive(Clone, Debug)]
pub struct BucketsPath {
    pub text: String,
    /// What a script calls its value.
    pub variable: String,
    /// At least one. Each is a name, and perhaps a key within what it names.
    pub elements: Vec<(String, Option<String>)>,
}

impl BucketsPath {
    /// Reads `a>b['key']>name.key`.
    fn parse(variable: String, text: &str) -> Result<Self> {
        let count = text.split('>').count();
        let element = |(place, element): (usize, &str)| {
            let element = element.trim();
            let keyed = match element.strip_suffix(']') {
                Some(open) => open.split_once('['),
                None => element.rsplit_once('.').filter(|_| place + 1 == count),
            };
            let (name, key) = keyed.map_or((element, None), |(name, key)| (name, Some(key.to_owned())));
            if name.is_empty() || name.contains(['[', ']']) {
                return Err(Error::illegal_argument(format!("Invalid path element [{element}] in path [{text}]")));
            }
            Ok((name.to_owned(), key))
        };
        Ok(Self {
            text: text.to_owned(),
            variable,
            elements: text.split('>').enumerate().map(element).collect::<Result<_>>()?,
        })
    }

    /// The names and keys, one after another.
    pub fn steps(&self) -> Vec<&str> {
        self.elements.iter().flat_map(|(name, key)| std::iter::once(name).chain(key)).map(String::as_str).collect()
    }
}

/// Reads the parameters that not all pipelines have.
pub(super) type Parser = fn(&Body, &[Param]) -> Result<Step>;

pub(super) const TYPES: &[(&str, Parser)] = &[
    ("avg_bucket", |body, own| plain(body, own, Step::Summary(Summary::Single(Stat::Avg)))),
    ("bucket_script", |body, own| only_script(body, own).map(Step::Script)),
    ("bucket_selector", |body, own| only_script(body, own).map(Step::Selector)),
    ("bucket_sort", sort),
    ("cumulative_sum", |body, own| plain(body, own, Step::CumulativeSum)),
    ("derivative", |body, own| only(body, own, "unit")?.map(unit_millis).transpose().map(Step::Derivative)),
    ("extended_stats_bucket", |body, own| {
        let sigma = only(body, own, "sigma")?.map_or(Ok(2.0), |param| read_sigma(param, body.name))?;
        Ok(Step::Summary(Summary::ExtendedStats { sigma }))
    }),
    ("max_bucket", |body, own| plain(body, own, Step::Summary(Summary::Single(Stat::Max)))),
    ("min_bucket", |body, own| plain(body, own, Step::Summary(Summary::Single(Stat::Min)))),
    ("moving_avg", |body, own| moving::parse(body, own).map(Step::MovingAverage)),
    ("moving_fn", moving_function),
    ("percentiles_bucket", percentiles),
    ("serial_diff", |body, own| {
        Ok(Step::SerialDiff { lag: only(body, own, "lag")?.map_or(Ok(1), |lag| lag.size("lag", body.name))? })
    }),
    ("stats_bucket", |body, own| plain(body, own, Step::Summary(Summary::Stats))),
    ("sum_bucket", |body, own| plain(body, own, Step::Summary(Summary::Single(Stat::Sum)))),
];

pub(super) fn parse(body: &Body, meta: Option<&Value>, parser: Parser) -> Result<Pipeline> {
    let (mut paths, mut zero_gaps, mut format, mut own) = (Vec::new(), false, None, Vec::new());
    let sorts = body.type_name == "bucket_sort";
    for param in body.params() {
        match param.key {
            "buckets_path" if !sorts => paths = read_paths(param)?,
            "gap_policy" if body.type_name != "cumulative_sum" => zero_gaps = read_gap_policy(param.text()?)?,
            "format" if !sorts => format = Some(param.text()?.to_owned()),
            key => {
                if sorts && key == "sort" {
                    paths = sort_keys(param)?.into_iter().map(|key| key.0).collect();
                }
                own.push(param);
            }
        }
    }
    let (name, type_name, step) = (body.name, body.type_name, parser(body, &own)?);
    if !sorts && !body.object.contains_key("buckets_path") {
        return Err(Error::parsing(format!(
            "Missing required field [buckets_path] for {type_name} aggregation [{name}]"
        )));
    }
    if paths.len() != 1 && !matches!(step, Step::Script(_) | Step::Selector(_) | Step::Sort { .. }) {
        return Err(Error::validation([format!("buckets_path must contain a single entry for aggregation [{name}]")]));
    }
    Ok(Pipeline { name: name.to_owned(), type_name, meta: meta.cloned(), paths, zero_gaps, format, step })
}

fn read_paths(param: Param) -> Result<Vec<BucketsPath>> {
    let path = |variable, value| BucketsPath::parse(variable, Param { value, ..param }.text()?);
    match param.value {
        Value::Object(named) => named.iter().map(|(name, value)| path(name.clone(), value)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(place, value)| path(format!("_value{place}"), value)).collect()
        }
        value => Ok(vec![path("_value".to_owned(), value)?]),
    }
}

fn read_gap_policy(text: &str) -> Result<bool> {
    match text {
        "insert_zeros" | "skip" => Ok(text != "skip"),
        _ => Err(Error::parsing(format!("Invalid gap policy: [{text}], accepted values: [insert_zeros, skip]"))),
    }
}

fn only<'a>(body: &Body, own: &[Param<'a>], key: &str) -> Result<Option<Param<'a>>> {
    own.iter().find(|param| param.key != key).map_or(Ok(own.first().copied()), |other| Err(other.unexpected(body.name)))
}

fn plain(body: &Body, own: &[Param], step: Step) -> Result<Step> {
    own.first().map_or(Ok(step), |other| Err(other.unexpected(body.name)))
}

fn required(key: &str) -> Error {
    Error::illegal_argument(format!("Required [{key}]"))
}

fn only_script(body: &Body, own: &[Param]) -> Result<Script> {
    only(body, own, "script")?.ok_or_else(|| required("script"))?.script()
}

/// A calendar unit counts as long as it is on average.
fn unit_millis(param: Param) -> Result<f64> {
    const DAY: f64 = 86_400_000.0;
    const YEAR: f64 = 31_556_952_000.0;
    Ok(match CalendarUnit::parse(param.text()?) {
        Some(CalendarUnit::Second) => 1_000.0,
        Some(CalendarUnit::Minute) => 60_000.0,
        Some(CalendarUnit::Hour) => DAY / 24.0,
        Some(CalendarUnit::Day) => DAY,
        Some(CalendarUnit::Week) => DAY * 7.0,
        Some(CalendarUnit::Month) => YEAR / 12.0,
        Some(CalendarUnit::Quarter) => YEAR / 4.0,
        Some(CalendarUnit::Year) => YEAR,
        None => units::parse_time(param.text()?, "derivative.unit")?.map_or(-1.0, |time| time.as_millis() as f64),
    })
}

fn moving_function(body: &Body, own: &[Param]) -> Result<Step> {
    let (mut window, mut shift, mut script) = (None, 0, None);
    for param in own {
        match param.key {
            "window" => window = Some(param.integer()?),
            "shift" => shift = param.integer()?,
            "script" => script = Some(param.script()?),
            _ => return Err(param.unknown()),
        }
    }
    let script = script.ok_or_else(|| required("script"))?;
    match window.ok_or_else(|| required("window"))? {
        window @ 1.. => Ok(Step::MovingFunction { window: window as usize, shift, script }),
        _ => Err(body.unbuilt("[window] must be a positive, non-zero integer.")),
    }
}

fn percentiles(body: &Body, own: &[Param]) -> Result<Step> {
    let (mut percents, mut keyed) = (DEFAULT_PERCENTS.to_vec(), true);
    for param in own {
        match param.key {
            "percents" => percents = param.doubles()?,
            "keyed" => keyed = param.boolean()?,
            _ => return Err(param.unexpected(body.name)),
        }
    }
    check_percents(&percents, body)?;
    Ok(Step::Summary(Summary::Percentiles { percents, keyed }))
}

fn sort_keys(param: Param) -> Result<Vec<(BucketsPath, bool)>> {
    let key = |spec: SortSpec| match spec.by {
        SortBy::Field(sort) => Ok((BucketsPath::parse(String::new(), &sort.field)?, spec.order == SortOrder::Desc)),
        _ => Err(param.illegal("buckets can be sorted only by [_key], [_count] or a path")),
    };
    let lists = json::one_or_many(param.value).iter().map(SortSpec::parse_list).collect::<Result<Vec<_>>>()?;
    lists.into_iter().flatten().map(key).collect()
}

fn sort(body: &Body, own: &[Param]) -> Result<Step> {
    let (mut descending, mut from, mut size) = (Vec::new(), 0, None);
    for &param in own {
        match param.key {
            "sort" => descending = sort_keys(param)?.into_iter().map(|key| key.1).collect(),
            "from" => from = param.count("from", body.name)? as usize,
            "size" => size = Some(param.size("size", body.name)?),
            _ => return Err(param.unknown()),
        }
    }
    if descending.is_empty() && from == 0 && size.is_none() {
        return Err(Error::validation([format!(
            "[{}] is configured to perform nothing. Please set either of [sort, size, from] to use bucket_sort",
            body.name
        )]));
    }
    Ok(Step::Sort { descending, from, size })
}
