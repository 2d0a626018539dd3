//! The `intervals` query.

use serde_json::Value;
use shoal_model::{Error, Result, Script};

use super::reader::{Reader, count, script};
use super::term_level::{fuzzy_options, regexp_options};
use super::{MAX_DEPTH, Options, PatternKind, QueryKind, too_deep};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub struct IntervalRule {
    pub kind: IntervalKind,
    pub analyzer: Option<String>,
    pub use_field: Option<String>,
    pub filter: Option<Box<IntervalFilter>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IntervalKind {
    Match(String, Arrangement),
    AllOf(Vec<IntervalRule>, Arrangement),
    AnyOf(Vec<IntervalRule>),
    Pattern { kind: PatternKind, value: String, case_insensitive: bool, max_expansions: Option<u32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrangement {
    pub mode: IntervalMode,
    pub max_gaps: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntervalMode {
    Ordered,
    Unordered,
    UnorderedNoOverlap,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IntervalFilter {
    Related(IntervalRelation, IntervalRule),
    Script(Script),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntervalRelation {
    Containing,
    NotContaining,
    ContainedBy,
    NotContainedBy,
    Overlapping,
    NotOverlapping,
    Before,
    After,
}

pub(super) fn intervals(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut outer = options.reader();
    let (field, body) = outer.field()?;
    let mut body = Reader::of("intervals", body)?;
    let rule = rule(body.field()?, options.depth)?;
    body.left.extend(outer.left);
    options.finish(body, QueryKind::Intervals(field.to_owned(), rule.into()))
}

fn inner_rule(value: &Value, depth: usize) -> Result<IntervalRule> {
    let mut body = Reader::of("intervals", value)?;
    let rule = rule(body.field()?, depth + 1)?;
    body.finish().map(|()| rule)
}

fn rule((name, body): (&str, &Value), depth: usize) -> Result<IntervalRule> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let mut body = Reader::of(name, body)?;
    let rules = |_: &str, rules| json::one_or_many(rules).iter().map(|rule| inner_rule(rule, depth)).collect();
    let kind = match name {
        "match" => IntervalKind::Match(body.need("query", json::string)?, arrangement(&mut body)?),
        "all_of" => IntervalKind::AllOf(body.need("intervals", rules)?, arrangement(&mut body)?),
        "any_of" => IntervalKind::AnyOf(body.need("intervals", rules)?),
        _ => pattern(name, &mut body)?,
    };
    let mut rule = IntervalRule { kind, analyzer: None, use_field: None, filter: None };
    if !matches!(name, "all_of" | "any_of") {
        (rule.analyzer, rule.use_field) = (body.text("analyzer")?, body.text("use_field")?);
    }
    if !matches!(rule.kind, IntervalKind::Pattern { .. }) {
        rule.filter = body.get("filter", |_, value| filter(value, depth))?.map(Box::new);
    }
    body.finish().map(|()| rule)
}

fn pattern(name: &str, body: &mut Reader<'_>) -> Result<IntervalKind> {
    let max_expansions = body.get("max_expansions", count)?.filter(|&most| most > 0);
    let case_insensitive = name == "regexp" && body.flag("case_insensitive", false)?;
    let (kind, key) = match name {
        "prefix" => (PatternKind::Prefix, "prefix"),
        "wildcard" => (PatternKind::Wildcard, "pattern"),
        "regexp" => (regexp_options(body)?, "pattern"),
        "fuzzy" => (PatternKind::Fuzzy(fuzzy_options(body)?), "term"),
        _ => {
            return Err(Error::parsing(format!(
                "Unknown interval type [{name}], expecting one of [match, any_of, all_of, prefix, wildcard, regexp, fuzzy]"
            )));
        }
    };
    Ok(IntervalKind::Pattern { kind, value: body.need(key, json::string)?, case_insensitive, max_expansions })
}

fn arrangement(body: &mut Reader<'_>) -> Result<Arrangement> {
    use IntervalMode::{Ordered, Unordered, UnorderedNoOverlap};
    let modes = [("ordered", Ordered), ("unordered", Unordered), ("unordered_no_overlap", UnorderedNoOverlap)];
    let by_flag = body.get("ordered", json::boolean)?.map(|ordered| if ordered { Ordered } else { Unordered });
    let mode = body.choice("mode", &modes)?.or(by_flag).unwrap_or(Unordered);
    Ok(Arrangement { mode, max_gaps: body.get("max_gaps", json::integer)?.and_then(|gaps| gaps.try_into().ok()) })
}

fn filter(value: &Value, depth: usize) -> Result<IntervalFilter> {
    let (name, body) = Reader::of("filter", value)?.field()?;
    let relation = match name.to_ascii_lowercase().as_str() {
        "script" => return script(name, body).map(IntervalFilter::Script),
        "containing" => IntervalRelation::Containing,
        "not_containing" => IntervalRelation::NotContaining,
        "contained_by" => IntervalRelation::ContainedBy,
        "not_contained_by" => IntervalRelation::NotContainedBy,
        "overlapping" => IntervalRelation::Overlapping,
        "not_overlapping" => IntervalRelation::NotOverlapping,
        "before" => IntervalRelation::Before,
        "after" => IntervalRelation::After,
        _ => return Err(Error::illegal_argument(format!("Unknown filter type [{name}]"))),
    };
    Ok(IntervalFilter::Related(relation, inner_rule(body, depth)?))
}
