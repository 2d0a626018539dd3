//! Queries that compute their scores.

use serde_json::Value;
use shoal_model::{Error, Result, Script};

use super::reader::{Reader, as_given, script};
use super::{Combine, Options, Query, QueryKind};
use crate::{SortMode, json};

#[derive(Clone, Debug, PartialEq)]
pub struct BoostingQuery {
    pub positive: Query,
    pub negative: Query,
    pub negative_boost: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScriptScoreQuery {
    pub query: Query,
    pub script: Script,
    pub min_score: Option<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionScoreQuery {
    pub query: Query,
    pub functions: Vec<ScoreFunction>,
    /// Among the functions.
    pub score_mode: Combine,
    /// Between the query and the functions.
    pub boost_mode: Combine,
    pub max_boost: f32,
    pub min_score: Option<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScoreFunction {
    pub filter: Option<Query>,
    pub weight: Option<f32>,
    /// `None` for a weight alone.
    pub kind: Option<FunctionKind>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FunctionKind {
    FieldValue { field: String, factor: f32, modifier: Modifier, missing: Option<f64> },
    Random { seed: Option<Value>, field: Option<String> },
    Script(Script),
    Decay(Decay),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    None,
    Log,
    Log1p,
    Log2p,
    Ln,
    Ln1p,
    Ln2p,
    Square,
    Sqrt,
    Reciprocal,
}

/// The field's type says how the values are read.
#[derive(Clone, Debug, PartialEq)]
pub struct Decay {
    pub curve: Curve,
    pub field: String,
    pub origin: Option<Value>,
    pub scale: Value,
    pub offset: Option<Value>,
    pub decay: f64,
    pub mode: SortMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curve {
    Gauss,
    Exp,
    Linear,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DistanceFeatureQuery {
    pub field: String,
    pub origin: Value,
    pub pivot: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FeatureFunction {
    Saturation { pivot: Option<f32> },
    Log { scaling_factor: f32 },
    Sigmoid { pivot: f32, exponent: f32 },
    Linear,
}

pub(super) fn boosting(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let mut part = |key| body.need(key, |_, query| options.inner_query(query));
    let (positive, negative) = (part("positive")?, part("negative")?);
    let negative_boost = body.get("negative_boost", json::float)?.filter(|boost| (0.0..=f32::MAX).contains(boost));
    let negative_boost = negative_boost.ok_or_else(|| {
        Error::parsing("[boosting] query requires 'negative_boost' to be set to be a positive value'")
    })?;
    options.finish(body, QueryKind::Boosting(BoostingQuery { positive, negative, negative_boost }.into()))
}

pub(super) fn script_filter(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let script = body.need("script", script)?;
    options.finish(body, QueryKind::Script(script))
}

pub(super) fn script_score(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let query = ScriptScoreQuery {
        query: body.need("query", |_, query| options.inner_query(query))?,
        script: body.need("script", script)?,
        min_score: body.get("min_score", json::float)?,
    };
    options.finish(body, QueryKind::ScriptScore(query.into()))
}

pub(super) fn function_score(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let listed = |_: &str, functions: &Value| {
        let read = |function| {
            let mut body = Reader::of("function_score", function)?;
            let filter = body.get("filter", |_, query| options.inner_query(query))?;
            body.text("_name")?;
            let function = score_function(&mut body, filter)?;
            if let Some((key, _)) = body.left.first() {
                return Err(Error::parsing(format!(
                    "failed to parse [function_score] query. field [{key}] is not supported"
                )));
            }
            function.ok_or_else(|| Error::parsing("failed to parse [function_score] query. no function is given"))
        };
        json::one_or_many(functions).iter().map(read).collect::<Result<Vec<_>>>()
    };
    let functions = match (body.get("functions", listed)?, score_function(&mut body, None)?) {
        (Some(_), Some(_)) => {
            return Err(Error::parsing(
                "failed to parse [function_score] query. you can either define [functions] array or a single function, \
                 not both.",
            ));
        }
        (listed, single) => listed.unwrap_or_else(|| Vec::from_iter(single)),
    };
    let query = FunctionScoreQuery {
        query: body.get("query", |_, query| options.inner_query(query))?.unwrap_or_default(),
        functions,
        score_mode: body
            .choice("score_mode", &Combine::choices(("first", Combine::First)))?
            .unwrap_or(Combine::Multiply),
        boost_mode: (body.choice("boost_mode", &Combine::choices(("replace", Combine::Replace)))?)
            .unwrap_or(Combine::Multiply),
        max_boost: body.get("max_boost", json::float)?.unwrap_or(f32::MAX),
        min_score: body.get("min_score", json::float)?,
    };
    options.finish(body, QueryKind::FunctionScore(query.into()))
}

fn score_function(body: &mut Reader<'_>, filter: Option<Query>) -> Result<Option<ScoreFunction>> {
    let weight = body.get("weight", json::float)?;
    if weight.is_some_and(|weight| weight < 0.0) {
        return Err(Error::illegal_argument("[weight] cannot be negative for a filtering function"));
    }
    let mut kinds = Vec::new();
    for name in ["field_value_factor", "random_score", "script_score", "gauss", "exp", "linear"] {
        kinds.extend(body.get(name, function_kind)?);
    }
    if kinds.len() > 1 {
        return Err(Error::parsing(
            "failed to parse [function_score] query. use [functions] for more than one function",
        ));
    }
    let kind = kinds.pop();
    Ok((weight.is_some() || kind.is_some()).then_some(ScoreFunction { filter, weight, kind }))
}

fn function_kind(name: &str, value: &Value) -> Result<FunctionKind> {
    use Modifier::{Ln, Ln1p, Ln2p, Log, Log1p, Log2p, Reciprocal, Sqrt, Square};
    const MODIFIERS: [(&str, Modifier); 10] = [
        ("none", Modifier::None),
        ("log", Log),
        ("log1p", Log1p),
        ("log2p", Log2p),
        ("ln", Ln),
        ("ln1p", Ln1p),
        ("ln2p", Ln2p),
        ("square", Square),
        ("sqrt", Sqrt),
        ("reciprocal", Reciprocal),
    ];
    let mut body = Reader::of(name, value)?;
    // A function's name only labels it in explanations.
    body.text("_name")?;
    let kind = match name {
        "field_value_factor" => FunctionKind::FieldValue {
            field: body.need("field", json::string)?,
            factor: body.get("factor", json::float)?.unwrap_or(1.0),
            modifier: body.choice("modifier", &MODIFIERS)?.unwrap_or(Modifier::None),
            missing: body.get("missing", json::double)?,
        },
        "random_score" => FunctionKind::Random { seed: body.get("seed", as_given)?, field: body.text("field")? },
        "script_score" => FunctionKind::Script(body.need("script", script)?),
        "gauss" => decay(Curve::Gauss, &mut body)?,
        "exp" => decay(Curve::Exp, &mut body)?,
        _ => decay(Curve::Linear, &mut body)?,
    };
    body.finish().map(|()| kind)
}

fn decay(curve: Curve, outer: &mut Reader<'_>) -> Result<FunctionKind> {
    let mode = outer.choice("multi_value_mode", &SortMode::NAMES)?.unwrap_or(SortMode::Min);
    let (field, body) = outer.field()?;
    let mut body = Reader::of(field, body)?;
    let decay = Decay {
        curve,
        field: field.to_owned(),
        origin: body.get("origin", as_given)?,
        scale: body.need("scale", as_given)?,
        offset: body.get("offset", as_given)?,
        decay: body.get("decay", json::double)?.unwrap_or(0.5),
        mode,
    };
    body.finish().map(|()| FunctionKind::Decay(decay))
}

pub(super) fn distance_feature(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let query = DistanceFeatureQuery {
        field: body.need("field", json::string)?,
        origin: body.need("origin", as_given)?,
        pivot: body.need("pivot", json::string)?,
    };
    options.finish(body, QueryKind::DistanceFeature(query))
}

pub(super) fn rank_feature(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let mut functions = Vec::new();
    for name in ["saturation", "log", "sigmoid", "linear"] {
        functions.extend(body.get(name, feature_function)?);
    }
    if functions.len() > 1 {
        return Err(Error::illegal_argument("Can only specify one of [log], [saturation], [sigmoid] and [linear]"));
    }
    let function = functions.pop().unwrap_or(FeatureFunction::Saturation { pivot: None });
    let field = body.need("field", json::string)?;
    options.finish(body, QueryKind::RankFeature(field, function))
}

fn feature_function(name: &str, value: &Value) -> Result<FeatureFunction> {
    let from = |least: f32| {
        move |key: &str, value: &Value| match json::float(key, value)? {
            number if (least..=f32::MAX).contains(&number) => Ok(number),
            number => Err(Error::illegal_argument(format!("[{key}] of [{name}] is out of range: {number}"))),
        }
    };
    let (mut body, positive) = (Reader::of(name, value)?, from(f32::MIN_POSITIVE));
    let function = match name {
        "saturation" => FeatureFunction::Saturation { pivot: body.get("pivot", positive)? },
        "log" => FeatureFunction::Log { scaling_factor: body.need("scaling_factor", from(1.0))? },
        "sigmoid" => FeatureFunction::Sigmoid {
            pivot: body.need("pivot", positive)?,
            exponent: body.need("exponent", positive)?,
        },
        _ => FeatureFunction::Linear,
    };
    body.finish().map(|()| function)
}
