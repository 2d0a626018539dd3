//! Pipeline aggregations, which run on the finished buckets of others.

mod moving;
mod path;
mod series;

use std::cmp::Ordering;
use std::collections::hash_map::Entry;

use shoal_dsl::aggs::{Pipeline, Stat, Step, Summary};
use shoal_model::Result;
use shoal_script::{Context, Runner, Value};

use self::path::Values;
use super::answer::{Body, Level, Node, Reducer, Shown};
use super::{DecimalFormat, Format, Stats};

/// What a pipeline adds to a bucket, or to the top of the answer.
pub(super) struct Computed {
    pub outcome: Outcome,
    pub format: Format,
}

pub(super) enum Outcome {
    Value(f64),
    /// A derivative with a unit, and its change for each of that unit.
    Slope(f64, f64),
    /// With the keys of the buckets that have it.
    Extreme(f64, Vec<String>),
    Stats(Box<Stats>),
    /// One for each percent.
    Percentiles(Vec<f64>),
}

/// What is made once for a pipeline, however often it runs.
pub(super) struct Tools {
    format: Format,
    runner: Option<Runner>,
}

impl Reducer<'_> {
    fn tools(&mut self, pipeline: &Pipeline) -> Result<&mut Tools> {
        let vacant = match self.tools.entry(pipeline) {
            Entry::Occupied(made) => return Ok(made.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let script = match &pipeline.step {
            Step::Script(script) => Some((script, Context::BucketAggregation)),
            Step::Selector(script) => Some((script, Context::AggregationSelector)),
            Step::MovingFunction { script, .. } => Some((script, Context::MovingFunction)),
            _ => None,
        };
        let runner = script.map(|(script, context)| self.scripts.compile(script, context)?.runner()).transpose()?;
        let format =
            pipeline.format.as_deref().map(DecimalFormat::parse).transpose()?.map_or(Format::Raw, Format::Decimal);
        Ok(vacant.insert(Tools { format, runner }))
    }

    /// Runs the pipeline's script, once `prepare` has set its variables.
    fn call(&mut self, pipeline: &Pipeline, prepare: impl FnOnce(&mut Runner)) -> Result<Value> {
        let Some(runner) = &mut self.tools(pipeline)?.runner else { return Ok(Value::Null) };
        prepare(runner);
        runner.run()
    }

    fn attach<'a>(&mut self, pipeline: &'a Pipeline, level: &mut Level<'a>, outcome: Outcome) -> Result<()> {
        let heap = match &outcome {
            Outcome::Extreme(_, keys) => keys.iter().map(|key| size_of::<String>() + key.len()).sum(),
            Outcome::Percentiles(values) => size_of_val(&values[..]),
            _ => 0,
        };
        self.charge(size_of::<(&Pipeline, Computed)>() + heap)?;
        level.computed.push((pipeline, Computed { outcome, format: self.tools(pipeline)?.format.clone() }));
        Ok(())
    }
}

/// Runs a pipeline that is declared within the aggregation of `node`.
pub(super) fn run<'a>(reducer: &mut Reducer<'a>, pipeline: &'a Pipeline, node: &mut Node<'a>) -> Result<()> {
    let is_summary = matches!(pipeline.step, Step::Summary(_));
    let columns = pipeline.paths.iter().filter(|_| !is_summary).map(|path| path::values(node, &path.steps(), pipeline));
    let columns: Vec<Values> = columns.collect::<Result<_>>()?;
    let buckets = match &mut node.body {
        Body::Single { inner, .. } => return summarise(reducer, pipeline, inner),
        Body::Buckets(_, buckets) => buckets,
        Body::Metric(_) | Body::Json(_) => return Ok(()),
    };
    let call = |reducer: &mut Reducer, place: usize| {
        reducer.call(pipeline, |runner| {
            for (path, column) in pipeline.paths.iter().zip(&columns) {
                runner.set_param(&path.variable, column[place].map_or(Value::Null, Value::from));
            }
        })
    };
    match &pipeline.step {
        Step::Summary(_) => {
            buckets.iter_mut().try_for_each(|bucket| summarise(reducer, pipeline, &mut bucket.inner))?
        }
        Step::Script(_) => {
            for (place, bucket) in buckets.iter_mut().enumerate() {
                if !pipeline.zero_gaps && columns.iter().any(|column| column[place].is_none_or(f64::is_nan)) {
                    continue;
                }
                let result = call(reducer, place)?;
                if !result.is_null() {
                    reducer.attach(pipeline, &mut bucket.inner, Outcome::Value(result.to_double()?))?;
                }
            }
        }
        Step::Selector(_) => {
            for (place, bucket) in std::mem::take(buckets).into_iter().enumerate() {
                let result = call(reducer, place)?;
                // The expression language has only numbers.
                buckets.extend(result.as_bool().unwrap_or(result.as_f64() == Some(1.0)).then_some(bucket));
            }
        }
        Step::Sort { descending, from, size } => {
            sort(pipeline, descending, &columns, buckets);
            buckets.drain(..buckets.len().min(*from));
            buckets.truncate(size.unwrap_or(usize::MAX));
        }
        _ => series::run(reducer, pipeline, &node.aggregation.kind, &columns[0], buckets)?,
    }
    Ok(())
}

/// Buckets that lack a value come last. If they lack all, they are left out.
fn sort(pipeline: &Pipeline, descending: &[bool], columns: &[Values], buckets: &mut Vec<Shown>) {
    let value = |criterion: usize, place: usize| columns[criterion][place].filter(|value| !value.is_nan());
    let by_key = |criterion: usize| pipeline.paths[criterion].text == "_key";
    let mut placed: Vec<_> = std::mem::take(buckets).into_iter().enumerate().collect();
    placed.retain(|&(place, _)| {
        columns.is_empty() || (0..columns.len()).any(|criterion| by_key(criterion) || value(criterion, place).is_some())
    });
    placed.sort_by(|(a, first), (b, second)| {
        let mut orderings = descending.iter().enumerate().map(|(criterion, &descending)| {
            let directed = |ordering: Ordering| if descending { ordering.reverse() } else { ordering };
            match (value(criterion, *a), value(criterion, *b)) {
                _ if by_key(criterion) => directed(first.key.cmp(&second.key)),
                (Some(a), Some(b)) => directed(a.total_cmp(&b)),
                (a, b) => a.is_none().cmp(&b.is_none()),
            }
        });
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    });
    buckets.extend(placed.into_iter().map(|(_, bucket)| bucket));
}

/// Adds to a level one result from the buckets of an aggregation in it.
pub(super) fn summarise<'a>(reducer: &mut Reducer<'a>, pipeline: &'a Pipeline, level: &mut Level<'a>) -> Result<()> {
    let (Step::Summary(summary), [path]) = (&pipeline.step, &pipeline.paths[..]) else { return Ok(()) };
    let steps = path.steps();
    let Some(node) = level.nodes.iter().find(|node| node.aggregation.name == steps[0]) else { return Ok(()) };
    let Body::Buckets(_, buckets) = &node.body else { return Ok(()) };
    let values = path::values(node, &steps[1..], pipeline)?;
    let present = || {
        values.iter().zip(buckets).filter_map(|(value, bucket)| Some((value.filter(|value| !value.is_nan())?, bucket)))
    };
    let mut stats = Stats::default();
    present().for_each(|(value, _)| stats.add(value));
    let outcome = match summary {
        Summary::Single(stat @ (Stat::Min | Stat::Max)) => {
            let extreme = stats.get(*stat, 0.0);
            let holders = present().filter(|(value, _)| *value == extreme);
            Outcome::Extreme(extreme, holders.map(|(_, bucket)| node.key_text(&bucket.key)).collect())
        }
        Summary::Single(stat) => Outcome::Value(stats.get(*stat, 0.0)),
        Summary::Stats | Summary::ExtendedStats { .. } => Outcome::Stats(stats.into()),
        Summary::Percentiles { percents, .. } => {
            let mut sorted: Vec<f64> = present().map(|(value, _)| value).collect();
            sorted.sort_by(f64::total_cmp);
            let nearest = |percent: &f64| sorted.get((percent / 100.0 * (sorted.len() as f64 - 1.0)).round() as usize);
            Outcome::Percentiles(percents.iter().map(|percent| nearest(percent).copied().unwrap_or(f64::NAN)).collect())
        }
    };
    reducer.attach(pipeline, level, outcome)
}
