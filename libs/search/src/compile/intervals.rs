//! The `intervals` query.

use shoal_dsl::query::{
    Arrangement, FullText, IntervalFilter, IntervalKind, IntervalMode, IntervalRelation, IntervalRule, MatchKind,
    PatternKind, PatternQuery,
};
use shoal_mapping::Field;
use shoal_model::{Error, Result};

use super::full_text::{Splitting, Text};
use super::graph::{Word, is_graph, paths, stacks, stretches};
use super::patterns::{between_wildcards, pattern_query};
use super::phrases::has_positions;
use super::{Compiler, MAX_CLAUSES, too_many_clauses};
use crate::expr::Expr;
use crate::positions::{Intervals, IntervalsRule};
use crate::rule::Rule;
use crate::scripts::{Program, Purpose};

const DEFAULT_INTERVAL_EXPANSIONS: usize = 128;

impl<'a> Compiler<'a> {
    pub(super) fn intervals_query(&mut self, name: &str, rule: &IntervalRule) -> Result<Expr<'a>> {
        let Some(field) = self.target(name)?.field() else { return Ok(Expr::UNMAPPED) };
        let before = self.clauses;
        let source = self.intervals(field, rule)?;
        self.clauses = before;
        self.count_clauses(source.size())?;
        let (candidates, label) = (source.candidates(), format!("{}:{source}", field.name));
        Ok(candidates.refined(Vec::new(), Rule::filter("IntervalQuery", label, IntervalsRule(source))))
    }

    fn intervals(&mut self, outer: &'a Field, rule: &IntervalRule) -> Result<Intervals<'a>> {
        let Some(field) = rule.use_field.as_ref().map_or(Some(outer), |name| self.context.mapping.field(name)) else {
            return Ok(Intervals::Or(Vec::new()));
        };
        if !has_positions(field) {
            return Err(Error::illegal_argument(format!(
                "Cannot create intervals over field [{}] with no positions indexed",
                field.name
            )));
        }
        let options = FullText { analyzer: rule.analyzer.clone(), ..FullText::default() };
        let text = self.text("intervals", &options, MatchKind::Terms)?;
        let mut each =
            |rules: &[IntervalRule]| rules.iter().map(|rule| self.intervals(field, rule)).collect::<Result<Vec<_>>>();
        let source = match &rule.kind {
            IntervalKind::Match(words, arrangement) => {
                analyzed(field, &Text { text: words, ..text }.words(Some(field))?, *arrangement)?
            }
            IntervalKind::AllOf(rules, arrangement) => arranged(each(rules)?, *arrangement)?,
            IntervalKind::AnyOf(rules) => either(each(rules)?)?,
            &IntervalKind::Pattern { kind, ref value, case_insensitive, max_expansions } => {
                let normalize = |word: &str| match text.splitting(Some(field)) {
                    Splitting::Analyzer(analyzer) if !matches!(kind, PatternKind::Regexp { .. }) => {
                        Ok(analyzer.normalize(word)?.into_owned())
                    }
                    _ => Ok(word.to_owned()),
                };
                let query = PatternQuery {
                    case_insensitive,
                    ..pattern_query(kind, &between_wildcards(value, normalize)?, None)
                };
                let most = max_expansions.map_or(DEFAULT_INTERVAL_EXPANSIONS, |most| MAX_CLAUSES.min(most as usize));
                match self.expansions(field, &query, most + 1)? {
                    terms if terms.len() <= most => Intervals::Terms(field, terms),
                    _ => {
                        return Err(Error::illegal_argument(format!(
                            "Automaton [{value}] expanded to too many terms (limit {most})"
                        )));
                    }
                }
            }
        };
        // Counted on the way, so that a query with too many is refused early.
        let is_leaf = matches!(rule.kind, IntervalKind::Match(..) | IntervalKind::Pattern { .. });
        self.count_clauses(if is_leaf { source.size() } else { 0 })?;
        Ok(match rule.filter.as_deref() {
            None => source,
            Some(IntervalFilter::Script(script)) => {
                Intervals::Scripted(source.into(), Program::compile(script, Purpose::Interval, &self.context)?.into())
            }
            Some(IntervalFilter::Related(relation, other)) => {
                use IntervalRelation::{ContainedBy, Containing, NotContaining};
                let other = self.intervals(field, other)?;
                let related = |parts: Vec<Intervals<'a>>| {
                    Intervals::Related(parts[0].clone().into(), *relation, parts[1].clone().into())
                };
                match relation {
                    Containing | NotContaining => {
                        either(alternatives(source).into_iter().map(|one| related(vec![one, other.clone()])).collect())?
                    }
                    ContainedBy => {
                        either(alternatives(other).into_iter().map(|big| related(vec![source.clone(), big])).collect())?
                    }
                    _ => related(vec![source, other]),
                }
            }
        })
    }
}

fn analyzed<'a>(field: &'a Field, words: &[Word], arrangement: Arrangement) -> Result<Intervals<'a>> {
    let plain = |words: &[Word]| {
        // Stop words at the start count too, unless only one word is left.
        let (mut next, first) = (0, if words.len() > 1 { words[0].position } else { 0 });
        let word = |(mut terms, offset): (Vec<&str>, u32)| {
            let offset = first + offset;
            terms.sort_unstable();
            let (own, holes) = (
                Intervals::Terms(field, terms.into_iter().map(Vec::from).collect()),
                offset - std::mem::replace(&mut next, offset + 1),
            );
            if holes > 0 { Intervals::Extended(own.into(), holes) } else { own }
        };
        stacks(words).map(word).collect::<Vec<_>>()
    };
    if !is_graph(words) {
        return arranged(plain(words), arrangement);
    }
    let block = Arrangement { mode: IntervalMode::Ordered, max_gaps: Some(0) };
    let stretch = |words| either(paths(words)?.iter().map(|path| arranged(plain(path), block)).collect::<Result<_>>()?);
    arranged(stretches(words).map(stretch).collect::<Result<_>>()?, arrangement)
}

fn either(mut choices: Vec<Intervals<'_>>) -> Result<Intervals<'_>> {
    if choices.iter().map(Intervals::size).sum::<usize>() > MAX_CLAUSES {
        return Err(too_many_clauses());
    }
    choices.sort_by_cached_key(ToString::to_string);
    choices.dedup_by_key(|choice| choice.to_string());
    Ok(if choices.len() == 1 { choices.remove(0) } else { Intervals::Or(choices) })
}

/// A choice keeps only its shortest intervals, where what lies around it may need a longer one. So a choice among
/// more than single words is made last, between whole alternatives.
fn alternatives(source: Intervals<'_>) -> Vec<Intervals<'_>> {
    let Intervals::Or(choices) = source else { return vec![source] };
    let (single, mut longer): (Vec<_>, Vec<_>) =
        choices.into_iter().flat_map(alternatives).partition(|one| one.min_extent() <= 1);
    longer.extend((!single.is_empty() || longer.is_empty()).then_some(Intervals::Or(single)));
    longer
}

fn arranged<'a>(mut parts: Vec<Intervals<'a>>, Arrangement { mode, max_gaps }: Arrangement) -> Result<Intervals<'a>> {
    if parts.len() < 2 {
        return Ok(parts.pop().unwrap_or(Intervals::Or(Vec::new())));
    }
    if mode == IntervalMode::UnorderedNoOverlap {
        let (first, ordered) = (parts.remove(0), Arrangement { mode: IntervalMode::Ordered, max_gaps });
        return parts.into_iter().try_fold(first, |a, b| {
            either(vec![arranged(vec![a.clone(), b.clone()], ordered)?, arranged(vec![b, a], ordered)?])
        });
    }
    let whole = |parts| grouped(parts, mode == IntervalMode::Ordered);
    let Some(max_gaps) = max_gaps else { return Ok(whole(parts)) };
    let mut combinations = vec![Vec::new()];
    for choices in parts.into_iter().map(alternatives) {
        let size = |all: &[Intervals<'_>]| all.iter().map(Intervals::size).sum::<usize>();
        if combinations.iter().map(|before: &Vec<_>| size(before) * choices.len() + size(&choices)).sum::<usize>()
            > MAX_CLAUSES
        {
            return Err(too_many_clauses());
        }
        combinations = combinations
            .iter()
            .flat_map(|before| choices.iter().map(|one| [before.as_slice(), std::slice::from_ref(one)].concat()))
            .collect();
    }
    let limited = |parts| {
        if (mode, max_gaps) == (IntervalMode::Ordered, 0) {
            Intervals::Block(parts)
        } else {
            Intervals::MaxGaps(whole(parts).into(), max_gaps)
        }
    };
    either(combinations.into_iter().map(limited).collect())
}

/// A part that is there twice must match twice.
fn grouped(parts: Vec<Intervals<'_>>, is_ordered: bool) -> Intervals<'_> {
    let mut written: Vec<_> = parts.into_iter().map(|part| (part.to_string(), part)).collect();
    if !is_ordered {
        written.sort_by(|a, b| a.0.cmp(&b.0));
    }
    let once = |same: &[(String, _)]| {
        let part: Intervals<'_> = Clone::clone(&same[0].1);
        if same.len() > 1 { Intervals::Repeated(part.into(), same.len()) } else { part }
    };
    let mut parts: Vec<_> = written.chunk_by(|a, b| a.0 == b.0).map(once).collect();
    match parts.len() {
        1 => parts.remove(0),
        _ if is_ordered => Intervals::Ordered(parts),
        _ => Intervals::Unordered(parts),
    }
}
