//! `function_score`, `boosting`, and the queries that run scripts.

use shoal_dsl::json;
use shoal_dsl::query::{
    BoostingQuery, Combine, FunctionKind, FunctionScoreQuery, Modifier, Query, QueryKind, ScriptScoreQuery,
};
use shoal_model::{Error, Result, Script};
use shoal_segment::{DocId, Segment};
use xxhash_rust::xxh3::xxh3_64;

use super::Compiler;
use super::decay::Nearness;
use super::numbers::Number;
use crate::Explanation;
use crate::expr::Expr;
use crate::rule::{Judge, Judges, Rule, Sieve, verdict};
use crate::scripts::{Program, Purpose};
use crate::window::{MISS, Score, UNBOUNDED};

/// From a document's number, if it has one, to the function's value.
type Shape = Box<dyn Fn(Option<f64>) -> Result<f64> + Send + Sync>;

pub struct Function<'a> {
    label: String,
    number: Number<'a>,
    shape: Shape,
    weight: f64,
    /// Its filter's place among the parts.
    filter: Option<usize>,
    pub nearness: Option<Nearness>,
}

struct Functions<'a> {
    all: Vec<Function<'a>>,
    score_mode: Combine,
    boost_mode: Combine,
    max_boost: f64,
}

impl<'a> Function<'a> {
    pub fn new(label: String, number: Number<'a>, shape: Shape) -> Self {
        Self { label, number, shape, weight: 1.0, filter: None, nearness: None }
    }

    fn applies(&self, parts: &[Score]) -> bool {
        self.filter.is_none_or(|part| parts[part] > MISS)
    }
}

impl Functions<'_> {
    /// Takes functions that lie between 0 and 1, apart from their weights.
    fn gain(&self) -> Option<f64> {
        // Where no function applies, the factor is 1.
        let weights = self.all.iter().map(|function| function.weight.max(1.0));
        let most: f64 = match self.score_mode {
            Combine::Multiply => weights.product(),
            Combine::Sum => weights.sum(),
            _ => weights.fold(1.0, f64::max),
        };
        let is_valid = self.max_boost >= 0.0 && self.all.iter().all(|function| function.weight >= 0.0);
        (self.boost_mode == Combine::Multiply && is_valid && most <= UNBOUNDED).then(|| most.min(self.max_boost))
    }
}

impl Judges for Functions<'_> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let mut numbers: Vec<_> =
            self.all.iter().map(|function| function.number.open(segment)).collect::<Result<_>>()?;
        let adds = matches!(self.score_mode, Combine::Sum | Combine::Avg);
        let most = if self.score_mode == Combine::First { 1 } else { usize::MAX };
        Ok(Box::new(move |doc, score, parts| {
            let (mut total, mut weights) = (None, 0.0);
            for (function, number) in
                self.all.iter().zip(&mut numbers).filter(|(function, _)| function.applies(parts)).take(most)
            {
                let value = (function.shape)(number(doc, score)?)? * function.weight;
                total = Some(
                    total.map_or(value, |total| if adds { total + value } else { self.score_mode.apply(total, value) }),
                );
                weights += function.weight;
            }
            let factor = total
                .filter(|_| !adds || weights != 0.0)
                .map_or(1.0, |total| if self.score_mode == Combine::Avg { total / weights } else { total });
            let factor = if factor > self.max_boost { self.max_boost } else { factor };
            valid(self.boost_mode.apply(score, factor), "function score query")
        }))
    }

    fn sieve<'s>(&'s self, segment: &'s Segment) -> Result<Option<Sieve<'s>>> {
        match &self.all[..] {
            [Function { nearness: Some(nearness), filter: None, weight, .. }] => nearness.sieve(segment, *weight),
            _ => Ok(None),
        }
    }

    fn details(&self, segment: &Segment, doc: DocId, score: Score, parts: &[Score]) -> Result<Vec<Explanation>> {
        let explain = |function: &Function<'_>| {
            let value = (function.shape)(function.number.open(segment)?(doc, score)?)?;
            let factors = vec![
                Explanation::of(value as f32, &function.label, Vec::new()),
                Explanation::of(function.weight as f32, "weight", Vec::new()),
            ];
            Ok(Explanation::of((value * function.weight) as f32, "product of:", factors))
        };
        let most = if self.score_mode == Combine::First { 1 } else { usize::MAX };
        self.all.iter().filter(|function| function.applies(parts)).take(most).map(explain).collect()
    }
}

fn valid(score: f64, what: &str) -> Result<f64> {
    match score {
        0.0.. => Ok(score),
        _ => Err(Error::illegal_argument(format!(
            "{what} returned an invalid score [{score:?}]. Must be a non-negative score!"
        ))),
    }
}

struct Demotion(f32);

impl Judges for Demotion {
    fn open<'s>(&'s self, _: &'s Segment) -> Result<Judge<'s>> {
        Ok(Box::new(|_, score, parts| Ok(if parts[0] > MISS { score * Score::from(self.0) } else { score })))
    }
}

struct ScriptScore<'a>(Program<'a>);

impl Judges for ScriptScore<'_> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let mut run = self.0.number(segment)?;
        Ok(Box::new(move |doc, score, _| valid(run(doc, score as f32)?, "script_score script")))
    }
}

struct ScriptFilter<'a>(Program<'a>);

impl Judges for ScriptFilter<'_> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let mut run = self.0.test(segment)?;
        Ok(Box::new(move |doc, _, _| run(doc).map(verdict)))
    }
}

fn from_score(expr: Expr<'_>, min_score: Option<f32>) -> Expr<'_> {
    min_score.into_iter().fold(expr, |expr, least| Expr::MinScore(expr.into(), least))
}

impl<'a> Compiler<'a> {
    pub(super) fn boosting(&mut self, query: &BoostingQuery) -> Result<Expr<'a>> {
        let (positive, negative) = (self.query(&query.positive)?, self.query(&query.negative)?.constant());
        let label = format!("times {:?} where {negative} matches, of", query.negative_boost);
        Ok(positive.refined(
            vec![negative],
            Rule {
                reads_scores: true,
                gain: Some(query.negative_boost.max(1.0).into()),
                ..Rule::scoring("FunctionScoreQuery", label, Demotion(query.negative_boost))
            },
        ))
    }

    pub(super) fn script_filter(&mut self, script: &Script) -> Result<Expr<'a>> {
        self.check_expensive("[script] queries")?;
        let program = Program::compile(script, Purpose::Filter, &self.context)?;
        let rule = Rule::filter("ScriptQuery", format!("ScriptQuery({program})"), ScriptFilter(program));
        Ok(Expr::Everything.refined(Vec::new(), Rule { can_fail: true, ..rule }))
    }

    pub(super) fn script_score(&mut self, query: &ScriptScoreQuery) -> Result<Expr<'a>> {
        self.check_expensive("[script score] queries")?;
        let program = Program::compile(&query.script, Purpose::Score, &self.context)?;
        let (reads_scores, label) =
            (program.needs_score(), format!("script score function, computed with script:{program}"));
        let rule =
            Rule { reads_scores, can_fail: true, ..Rule::scoring("ScriptScoreQuery", label, ScriptScore(program)) };
        Ok(from_score(self.query(&query.query)?.refined(Vec::new(), rule), query.min_score))
    }

    pub(super) fn function_score(&mut self, query: &FunctionScoreQuery) -> Result<Expr<'a>> {
        let (inner, mut parts, mut all) = (self.query(&query.query)?, Vec::new(), Vec::new());
        self.count_clauses(query.functions.len())?;
        for given in &query.functions {
            parts.extend(given.filter.as_ref().map(|filter| self.query(filter)).transpose()?.map(Expr::constant));
            let function = self.function(given.kind.as_ref())?;
            let filter = given.filter.as_ref().map(|_| parts.len() - 1);
            all.push(Function { weight: given.weight.unwrap_or(1.0).into(), filter, ..function });
        }
        if all.is_empty() {
            return Ok(from_score(inner.opaque(), query.min_score));
        }
        // OpenSearch takes a lone function as it is, so that its weight is not averaged away.
        let is_all = |filter: &Query| match &filter.kind {
            QueryKind::Bool(_) => filter.kind.parts().is_empty(),
            kind => *kind == QueryKind::MatchAll,
        };
        let is_lone = matches!(&query.functions[..], [only] if only.filter.as_ref().is_none_or(is_all));
        let score_mode = if is_lone { Combine::First } else { query.score_mode };
        let is_fallible =
            |kind: &FunctionKind| matches!(kind, FunctionKind::FieldValue { .. } | FunctionKind::Script(_));
        let can_fail = query.functions.iter().filter_map(|function| function.kind.as_ref()).any(is_fallible);
        let label =
            format!("function score, score mode [{:?}], boost mode [{:?}], of", query.score_mode, query.boost_mode)
                .to_lowercase();
        let judges = Functions { all, score_mode, boost_mode: query.boost_mode, max_boost: query.max_boost.into() };
        let rule = Rule {
            reads_scores: true,
            passes_boost: true,
            can_fail,
            // The functions that can fail are also those that have no bound.
            gain: judges.gain().filter(|_| !can_fail),
            ..Rule::scoring("FunctionScoreQuery", label, judges)
        };
        Ok(from_score(inner.refined(parts, rule), query.min_score))
    }

    fn function(&self, kind: Option<&FunctionKind>) -> Result<Function<'a>> {
        let mapping = self.context.mapping;
        let unknown = |name: &str| {
            Error::illegal_argument(format!(
                "Unable to find a field mapper for field [{name}]. No 'missing' value defined."
            ))
        };
        let as_it_is: Shape = Box::new(|number| valid(number.unwrap_or(1.0), "script score function"));
        let (label, number, shape): (_, _, Shape) = match kind {
            None => ("constant score 1.0 - no function provided".into(), Number::None, as_it_is),
            Some(FunctionKind::Script(script)) => {
                let program = Program::compile(script, Purpose::Score, &self.context)?;
                (format!("script score function, computed with script:{program}"), Number::Script(program), as_it_is)
            }
            Some(FunctionKind::Random { seed, field }) => {
                let name = field.as_deref().unwrap_or(if seed.is_some() { "_id" } else { "_seq_no" });
                let field = mapping.field(name).ok_or_else(|| {
                    Error::illegal_argument(format!(
                        "Field [{name}] is not mapped and cannot be used as a source of random numbers."
                    ))
                })?;
                field.check_doc_values()?;
                let seed = seed
                    .as_ref()
                    .and_then(json::scalar_text)
                    .map_or_else(|| self.context.now_millis.to_string(), Into::into);
                let salted = xxh3_64(format!("{seed} {} {}", self.context.index.name, self.context.shard).as_bytes());
                (
                    format!("random score function (seed: {seed}, field: {name})"),
                    Number::Hash(field.id, salted),
                    as_it_is,
                )
            }
            Some(&FunctionKind::FieldValue { ref field, factor, modifier, missing }) => {
                let number = mapping
                    .field(field)
                    .map(Number::of)
                    .or(missing.map(|_| Ok(Number::None)))
                    .ok_or_else(|| unknown(field))??;
                let (name, label) = (
                    field.clone(),
                    format!("field value function: {modifier:?}(doc['{field}'].value * factor={factor:?})"),
                );
                let shape = move |number: Option<f64>| {
                    let number = number
                        .or(missing)
                        .ok_or_else(|| Error::illegal_argument(format!("Missing value for field [{name}]")))?;
                    match modified(modifier, number * f64::from(factor)) {
                        value @ 0.0.. => Ok(value),
                        value => Err(Error::illegal_argument(format!(
                            "field value function must not produce negative scores, but got: [{value:?}] for field value: [{number:?}]"
                        ))),
                    }
                };
                (label, number, Box::new(shape))
            }
            Some(FunctionKind::Decay(decay)) => return self.decay(decay),
        };
        Ok(Function::new(label, number, shape))
    }
}

fn modified(modifier: Modifier, number: f64) -> f64 {
    match modifier {
        Modifier::None => number,
        Modifier::Log => number.log10(),
        Modifier::Log1p => (number + 1.0).log10(),
        Modifier::Log2p => (number + 2.0).log10(),
        Modifier::Ln => number.ln(),
        Modifier::Ln1p => number.ln_1p(),
        Modifier::Ln2p => (number + 1.0).ln_1p(),
        Modifier::Square => number * number,
        Modifier::Sqrt => number.sqrt(),
        Modifier::Reciprocal => number.recip(),
    }
}
