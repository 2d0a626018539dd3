//! Why a document has its score. Every value comes from running that part of the query, so it cannot drift from the hit's.

use serde_json::{Value, json};
use shoal_mapping::Similarity;
use shoal_model::Result;
use shoal_segment::{DocId, Segment};

use crate::expr::{Blend, Expr, Occur, times};
use crate::node::Node;
use crate::positions::Counted;
use crate::scorer::{Opener, Scratch, level, score_of};
use crate::weigh::{Weigher, is_coordinated, split_boost};
use crate::window::{MISS, Score};
use crate::{Plan, ShardContext};

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    pub matched: bool,
    pub value: f32,
    pub description: String,
    pub details: Vec<Explanation>,
}

impl Explanation {
    pub fn of(value: f32, description: impl Into<String>, details: Vec<Self>) -> Self {
        Self { matched: true, value, description: description.into(), details }
    }

    fn miss(description: impl Into<String>, details: Vec<Self>) -> Self {
        Self { matched: false, ..Self::of(0.0, description, details) }
    }

    pub fn to_json(&self) -> Value {
        // By way of its shortest digits, so that it prints as the hit's score does.
        let value = self.value.to_string().parse::<f64>().unwrap_or_default();
        json!({"value": value, "description": self.description, "details": self.details.iter().map(Self::to_json).collect::<Value>()})
    }
}

/// The score of a live document of any level, or [`MISS`].
pub fn probe(node: &Node<'_>, context: &ShardContext<'_>, (place, doc): (usize, DocId)) -> Result<Score> {
    let only = Node::Docs(place, doc..doc + 1);
    let mut opener = Opener::new(node, Some(&only), place, context);
    let Some(mut scorer) = opener.scored()? else { return Ok(MISS) };
    score_of(&mut *scorer, doc, opener.max_doc(), &mut Scratch::default())
}

impl<'a> Plan<'a> {
    /// `segment` is a place in the snapshot.
    pub fn explain(&self, context: &ShardContext<'_>, segment: usize, doc: DocId) -> Result<Explanation> {
        let mut weigher = Weigher::new(&self.context);
        weigher.query_norm = self.query_norm;
        Explainer { weigher, context, place: segment }.explain(&self.expr, 1.0, doc)
    }
}

struct Explainer<'a, 'c> {
    weigher: Weigher<'a>,
    context: &'c ShardContext<'c>,
    place: usize,
}

impl<'a, 'c> Explainer<'a, 'c> {
    fn segment(&self) -> &'c Segment {
        &self.context.snapshot.segments[self.place].segment
    }

    fn score(&mut self, expr: &Expr<'a>, boost: f32, doc: DocId) -> Result<Score> {
        probe(&self.weigher.node(expr, boost)?, self.context, (self.place, doc))
    }

    fn explain(&mut self, expr: &Expr<'a>, boost: f32, doc: DocId) -> Result<Explanation> {
        let score = match expr {
            Expr::Boost(inner, factor) => return self.explain(inner, times(boost, *factor), doc),
            Expr::Expanded(_, inner) | Expr::Cached(_, inner) => return self.explain(inner, boost, doc),
            _ => self.score(expr, boost, doc)?,
        };
        if score == MISS {
            return self.miss(expr, boost, doc);
        }
        let (description, details) = match expr {
            Expr::Term(field, term) if boost > 0.0 && field.similarity != Similarity::Boolean => {
                let doc_freq = self.weigher.counts.term(field, term)?.1;
                self.weighed(
                    expr,
                    &Counted::Together { fields: vec![(field, 1.0)], terms: vec![term.clone()] },
                    Some(doc_freq),
                    boost,
                    doc,
                )?
            }
            Expr::Counted(counted) if boost > 0.0 && counted.field().similarity != Similarity::Boolean => {
                self.weighed(expr, counted, None, boost, doc)?
            }
            Expr::Blended(terms, blend) => {
                let mut details = Vec::new();
                for ((field, term, factor), (_, doc_freq)) in terms.iter().zip(self.weigher.blend(terms, *blend)?) {
                    let (single, boost) = (Expr::Term(field, term.clone()), times(boost, *factor));
                    let mut own = self.explain(&single, boost, doc)?;
                    if !own.details.is_empty() {
                        let counted = Counted::Together { fields: vec![(field, 1.0)], terms: vec![term.clone()] };
                        own.details = self.weighed(&single, &counted, Some(doc_freq), boost, doc)?.1;
                        own.value = own.details[0].value;
                    }
                    details.extend(own.matched.then_some(own));
                }
                (combined(if let Blend::Fields(tie_breaker) = blend { *tie_breaker } else { 1.0 }), details)
            }
            Expr::Bool(clauses, _) => {
                let description = if is_coordinated(clauses) {
                    "coord, the share of clauses that match, times the sum of:"
                } else {
                    "sum of:"
                };
                (description.into(), self.clauses(clauses, boost, doc)?)
            }
            Expr::DisMax(clauses, tie_breaker) => {
                let all: Vec<_> =
                    clauses.iter().map(|clause| self.explain(clause, boost, doc)).collect::<Result<_>>()?;
                (combined(*tie_breaker), all.into_iter().filter(|clause| clause.matched).collect())
            }
            Expr::MinScore(inner, _) => return self.explain(inner, boost, doc),
            Expr::Nested { objects, path, parent, mode } => {
                let first = level(self.segment(), *parent)?
                    .and_then(|parents| parents.last_before(doc))
                    .map_or(0, |before| before + 1);
                let node = Node::all(vec![self.weigher.node(objects, boost)?, Node::level(path.id)]);
                let scored = (first..doc).map(|object| Ok((probe(&node, self.context, (self.place, object))?, object)));
                let mut scored: Vec<_> = scored.collect::<Result<_>>()?;
                scored.retain(|&(score, _)| score > MISS);
                let best = scored.iter().min_by(|a, b| b.0.total_cmp(&a.0));
                let details = best.map(|&(_, object)| self.explain(objects, boost, object)).transpose()?;
                let (count, last) = (scored.len(), doc - 1);
                let description = format!(
                    "Score based on {count} child docs in range from {first} to {last}, using score mode {mode:?}"
                );
                (description, Vec::from_iter(details))
            }
            Expr::Refined { candidates, parts, rule } if boost > 0.0 => {
                let (inside, outside) = split_boost(rule, boost);
                let own = self.explain(candidates, inside, doc)?;
                let parts: Vec<_> = parts.iter().map(|part| self.score(part, inside, doc)).collect::<Result<_>>()?;
                let more = rule.judges.details(self.segment(), doc, own.value.into(), &parts)?;
                let boost = (outside != 1.0).then(|| Explanation::of(outside, "boost", Vec::new()));
                (rule.label.clone(), boost.into_iter().chain(rule.reads_scores.then_some(own)).chain(more).collect())
            }
            _ if boost == 1.0 || boost == 0.0 => (expr.to_string(), Vec::new()),
            _ => (format!("{expr}^{boost:?}"), Vec::new()),
        };
        Ok(Explanation::of(score as f32, description, details))
    }

    fn weighed(
        &mut self,
        expr: &Expr<'a>,
        counted: &Counted<'a>,
        doc_freq: Option<u64>,
        boost: f32,
        doc: DocId,
    ) -> Result<(String, Vec<Explanation>)> {
        let (weights, own) = counted.statistics(&mut self.weigher)?;
        let doc_freqs = doc_freq.map_or(own, |doc_freq| vec![doc_freq]);
        let score = weights.explain(
            self.weigher.normed(counted.field(), boost),
            &doc_freqs,
            counted.open(self.segment())?(doc),
        );
        Ok((format!("weight({expr} in {doc}) [PerFieldSimilarity], result of:"), vec![score]))
    }

    /// Those that add to the score, and those that rule the document out.
    fn clauses(&mut self, clauses: &[(Occur, Expr<'a>)], boost: f32, doc: DocId) -> Result<Vec<Explanation>> {
        let mut details = Vec::new();
        for (occur, clause) in clauses {
            let is_scored = matches!(occur, Occur::Must | Occur::Should);
            let own = self.explain(clause, if is_scored { boost } else { 0.0 }, doc)?;
            let is_missing = !own.matched && matches!(occur, Occur::Must | Occur::Filter);
            details.extend(match (occur, own.matched) {
                (Occur::Must | Occur::Should, true) => Some(own),
                (Occur::Filter, true) => {
                    let factors = vec![Explanation::of(0.0, "# clause", Vec::new()), Explanation { value: 1.0, ..own }];
                    Some(Explanation::of(0.0, "match on required clause, product of:", factors))
                }
                (Occur::MustNot, true) => {
                    Some(Explanation::miss(format!("match on prohibited clause ({clause})"), vec![own]))
                }
                (Occur::Must | Occur::Filter, false) => {
                    Some(Explanation::miss(format!("no match on required clause ({clause})"), vec![own]))
                }
                (Occur::Should | Occur::MustNot, false) => None,
            });
            // A script in another clause may rely on this one.
            if is_missing {
                break;
            }
        }
        Ok(details)
    }

    fn miss(&mut self, expr: &Expr<'a>, boost: f32, doc: DocId) -> Result<Explanation> {
        Ok(match expr {
            Expr::Nothing(why) => Explanation::miss(*why, Vec::new()),
            Expr::Term(..) | Expr::Flag(..) | Expr::Counted(_) | Expr::Blended(..) => {
                Explanation::miss("no matching term", Vec::new())
            }
            Expr::Bool(clauses, required) => {
                let filters_first = [true, false].into_iter().flat_map(|is_filter| {
                    clauses.iter().filter(move |(occur, _)| (*occur == Occur::Filter) == is_filter)
                });
                let details = self.clauses(&filters_first.cloned().collect::<Vec<_>>(), boost, doc)?;
                let description = match details.iter().all(|clause| clause.matched) {
                    false => "Failure to meet condition(s) of required/prohibited clause(s)".into(),
                    true if details.is_empty() => "No matching clauses".into(),
                    true => format!("Failure to match minimum number of optional clauses: {required}"),
                };
                Explanation::miss(description, details)
            }
            Expr::MinScore(inner, least) => match self.explain(inner, boost, doc)? {
                own if own.matched => Explanation::miss(
                    format!("Score value is too low, expected at least {least:?} but got {:?}", own.value),
                    vec![own],
                ),
                own => own,
            },
            _ => Explanation::miss(format!("{expr} doesn't match id {doc}"), Vec::new()),
        })
    }
}

fn combined(tie_breaker: f32) -> String {
    match tie_breaker {
        0.0 => "max of:".into(),
        1.0 => "sum of:".into(),
        _ => format!("max plus {tie_breaker:?} times others of:"),
    }
}
