//! From an expression to the nodes that run it.
//!
//! A `boost` here is the product of all boosts above. Zero means that scores do not matter, as in a filter.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use shoal_dsl::query::ScoreMode;
use shoal_mapping::{Field, Similarity};
use shoal_model::Result;
use shoal_rows::{FieldId, sortable};
use shoal_segment::Segment;

use crate::ShardContext;
use crate::expr::{Blend, BlendedTerm, Expr, Occur, times};
use crate::node::{Node, Phrase};
use crate::positions::{Counted, CountingRule};
use crate::rule::{Judge, Judges, Rule};
use crate::similarity::{FieldWeights, TermWeight};
use crate::statistics::{Counts, FoundTerm};
use crate::window::{MISS, floor_below};

pub struct Weigher<'a> {
    context: ShardContext<'a>,
    pub counts: Counts<'a>,
    weights: HashMap<FieldId, FieldWeights>,
    /// Classic TF-IDF divides the weight of each of its terms by the root of the sum of their squares.
    pub query_norm: f32,
    squares: f32,
    /// By place. No node is opened on these segments, so only scores need their terms.
    pub ruled_out: Vec<bool>,
}

impl<'a> Weigher<'a> {
    pub fn new(context: &ShardContext<'a>) -> Self {
        let (counts, weights, ruled_out) = (Counts::new(context), HashMap::new(), Vec::new());
        Self { context: *context, counts, weights, query_norm: 1.0, squares: 0.0, ruled_out }
    }

    fn find(&mut self, field: &Field, term: &[u8], boost: f32) -> Result<(FoundTerm, u64)> {
        if boost > 0.0 || self.ruled_out.is_empty() {
            return self.counts.term(field, term);
        }
        FoundTerm::find_except(self.context.snapshot, field.id, term, &self.ruled_out).map(|found| (found, 0))
    }

    /// Takes a whole query.
    pub fn weigh(&mut self, expr: &Expr<'a>) -> Result<Node<'a>> {
        (self.query_norm, self.squares) = (1.0, 0.0);
        let node = self.node(expr, 1.0)?;
        if !self.squares.is_normal() {
            return Ok(node);
        }
        self.query_norm = self.squares.sqrt().recip();
        self.node(expr, 1.0)
    }

    pub fn node(&mut self, expr: &Expr<'a>, boost: f32) -> Result<Node<'a>> {
        self.context.cancel.check()?;
        Ok(match expr {
            Expr::Nothing(_) => Node::Nothing,
            Expr::Everything => Node::Everything.scoring(boost),
            Expr::Term(field, term) => {
                let (found, doc_freq) = self.find(field, term, boost)?;
                self.term(field, found, doc_freq, boost)?
            }
            Expr::Counted(counted) => self.counted(counted, boost)?,
            Expr::Blended(terms, _) if boost == 0.0 && !self.ruled_out.is_empty() => {
                let clauses = terms.iter().map(|(field, term, _)| self.node(&Expr::Term(field, term.clone()), 0.0));
                Node::any(clauses.collect::<Result<_>>()?, 1, 1.0)
            }
            Expr::Blended(terms, blend) => self.blended(terms, *blend, boost)?,
            Expr::Terms(field, selection) => Node::Terms(field.id, selection.clone()).scoring(boost),
            Expr::Values(field, ranges) => Node::values(field.id, ranges.iter().copied()).scoring(boost),
            Expr::Points(field, area, _) => Node::Points(field.id, *area).scoring(boost),
            Expr::Flag(field, value) => {
                let doc_freq = if boost > 0.0 { self.counts.flag(field, *value)? } else { 0 };
                let score = self.weight(field, boost, &[doc_freq])?.map_or(boost, |weight| weight.score(1.0, 1) as f32);
                let stored = sortable::from_i64((*value).into());
                Node::values(field.id, [(stored, stored)]).scoring(score)
            }
            Expr::Bool(clauses, required) => self.bool(clauses, *required, boost)?,
            Expr::DisMax(clauses, tie_breaker) => self.dis_max(clauses, *tie_breaker, boost)?,
            Expr::Constant(inner) => self.node(inner, 0.0)?.scoring(boost),
            Expr::Boost(inner, factor) => self.node(inner, times(boost, *factor))?,
            Expr::MinScore(inner, least) => {
                let above =
                    Node::Above(self.node(inner, if boost > 0.0 { boost } else { 1.0 })?.into(), floor_below(*least));
                if boost > 0.0 { above } else { Node::Constant(above.into(), 0.0) }
            }
            Expr::Expanded(_, inner) => self.node(inner, boost)?,
            Expr::Cached(key, inner) => Node::Cached(key.clone(), self.node(inner, 0.0)?.into()).scoring(boost),
            Expr::Nested { objects, path, parent, mode } => {
                let objects = self.node(objects, if *mode == ScoreMode::None { 0.0 } else { boost })?;
                let objects = Node::all(vec![objects, Node::level(path.id)]).into();
                Node::Nested { objects, parent: *parent, mode: *mode }
            }
            Expr::Refined { candidates, rule, .. } if boost == 0.0 && !rule.filters => self.node(candidates, 0.0)?,
            Expr::Refined { candidates, parts, rule } => {
                let (inside, outside) = split_boost(rule, boost);
                let parts = parts.iter().map(|part| self.node(part, inside)).collect::<Result<_>>()?;
                Node::Refined {
                    candidates: self.node(candidates, inside)?.into(),
                    parts,
                    rule: rule.clone(),
                    boost: outside,
                }
            }
        })
    }

    pub fn field_weights(&mut self, field: &Field) -> Result<FieldWeights> {
        if !self.weights.contains_key(&field.id) {
            let weights = FieldWeights::new(field.similarity, self.counts.field(field)?, self.counts.max_doc());
            self.weights.insert(field.id, weights);
        }
        Ok(self.weights[&field.id].clone())
    }

    /// `None` if a match scores the boost.
    fn weight(&mut self, field: &Field, boost: f32, doc_freqs: &[u64]) -> Result<Option<TermWeight>> {
        if boost == 0.0 || field.similarity == Similarity::Boolean {
            return Ok(None);
        }
        let weights = self.field_weights(field)?;
        Ok(Some(self.weight_by(field, &weights, boost, doc_freqs)))
    }

    fn weight_by(&mut self, field: &Field, weights: &FieldWeights, boost: f32, doc_freqs: &[u64]) -> TermWeight {
        if field.similarity == Similarity::Classic {
            self.squares += (boost * weights.idf(doc_freqs)).powi(2);
        }
        weights.weigh(self.normed(field, boost), doc_freqs)
    }

    pub fn normed(&self, field: &Field, boost: f32) -> f32 {
        if field.similarity == Similarity::Classic { boost * self.query_norm } else { boost }
    }

    fn term(&mut self, field: &Field, found: FoundTerm, doc_freq: u64, boost: f32) -> Result<Node<'a>> {
        if found.is_absent() && field.similarity != Similarity::Classic {
            return Ok(Node::Nothing);
        }
        Ok(match self.weight(field, boost, &[doc_freq])? {
            None => Node::Term(field.id, found, None).scoring(boost),
            weight => Node::Term(field.id, found, weight),
        })
    }

    fn counted(&mut self, counted: &Arc<Counted<'a>>, boost: f32) -> Result<Node<'a>> {
        let field = counted.field();
        if let Counted::Phrase { words, slop, .. } = &**counted
            && words.len() > 1
            && words.iter().all(|(choices, _)| choices.len() == 1)
        {
            let words: Vec<_> = words.iter().map(|(choices, offset)| (choices[0].as_slice(), *offset)).collect();
            return self.phrase(field, &words, *slop, boost);
        }
        let candidates = self.node(&counted.candidates(), 0.0)?;
        let weight = if boost > 0.0 && field.similarity != Similarity::Boolean {
            let (weights, doc_freqs) = counted.statistics(self)?;
            Some(self.weight_by(field, &weights, boost, &doc_freqs))
        } else {
            None
        };
        let (ceiling, boost) = weight.as_ref().map_or((1.0, boost), |weight| (weight.ceiling(), 1.0));
        let filters = !matches!(**counted, Counted::Together { .. });
        let judges = CountingRule { counted: counted.clone(), weight };
        let rule = Rule { filters, ceiling, ..Rule::scoring("", String::new(), judges) }.into();
        Ok(Node::Refined { candidates: candidates.into(), parts: Vec::new(), rule, boost })
    }

    fn phrase(&mut self, field: &Field, words: &[(&[u8], u32)], slop: u32, boost: f32) -> Result<Node<'a>> {
        let mut distinct: Vec<_> = words.iter().map(|&(term, _)| term).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let found = distinct.iter().map(|term| self.find(field, term, boost));
        let (terms, doc_freqs): (Vec<_>, Vec<_>) = found.collect::<Result<_>>()?;
        let words: Vec<_> =
            words.iter().map(|&(term, at)| (distinct.partition_point(|other| *other < term), at)).collect();
        let doc_freqs: Vec<_> = words.iter().map(|&(term, _)| doc_freqs[term]).collect();
        let weighting = self.weight(field, boost, &doc_freqs)?;
        let score = if weighting.is_some() { 0.0 } else { boost };
        Ok(Node::Phrase(Phrase { field: field.id, terms, words, slop, weighting }).scoring(score))
    }

    fn blended(&mut self, terms: &[BlendedTerm<'a>], blend: Blend, boost: f32) -> Result<Node<'a>> {
        let mut clauses = Vec::with_capacity(terms.len());
        for ((field, _, factor), (found, doc_freq)) in terms.iter().zip(self.blend(terms, blend)?) {
            clauses.push(self.term(field, found, doc_freq, times(boost, *factor))?);
        }
        Ok(Node::any(clauses, 1, if let Blend::Fields(tie_breaker) = blend { tie_breaker } else { 1.0 }))
    }

    /// Every term is taken to be as common as the commonest. Across fields, a rarer one is a little more common still,
    /// so that a match in the word's usual field scores best.
    pub fn blend(&mut self, terms: &[BlendedTerm<'a>], blend: Blend) -> Result<Vec<(FoundTerm, u64)>> {
        let mut found: Vec<_> =
            terms.iter().map(|(field, term, _)| self.counts.term(field, term)).collect::<Result<_>>()?;
        let mut order: Vec<_> = (0..terms.len()).filter(|&at| found[at].1 > 0).collect();
        order.sort_by_key(|&at| Reverse(found[at].1));
        let statistics: Vec<_> = order.iter().map(|&at| self.counts.field(terms[at].0)).collect::<Result<_>>()?;
        let limit = statistics.iter().map(|field| field.total_tokens).fold(self.counts.max_doc(), u64::min);
        let mut previous = order.first().map_or(0, |&at| found[at].1);
        let mut blended = previous;
        for (at, field) in order.into_iter().zip(statistics) {
            blended += u64::from(matches!(blend, Blend::Fields(_)) && found[at].1 < previous);
            previous = std::mem::replace(&mut found[at].1, blended.min(limit).min(field.doc_count));
        }
        Ok(found)
    }

    fn dis_max(&mut self, clauses: &[Expr<'a>], tie_breaker: f32, boost: f32) -> Result<Node<'a>> {
        let (before, mut best, mut sum) = (self.squares, 0f32, 0.0);
        let mut nodes = Vec::with_capacity(clauses.len());
        for clause in clauses {
            self.squares = 0.0;
            nodes.push(self.node(clause, boost)?);
            (best, sum) = (best.max(self.squares), sum + self.squares);
        }
        self.squares = before + best + (sum - best) * tie_breaker * tie_breaker;
        Ok(Node::any(nodes, 1, tie_breaker))
    }

    fn bool(&mut self, given: &[(Occur, Expr<'a>)], required: usize, boost: f32) -> Result<Node<'a>> {
        let (mut clauses, mut should, mut must_not) = (Vec::new(), Vec::new(), Vec::new());
        for (occur, clause) in given {
            match occur {
                Occur::Must => clauses.push(self.node(clause, boost)?),
                Occur::Filter => clauses.push(self.node(clause, 0.0)?),
                Occur::Should => should.push(self.node(clause, boost)?),
                Occur::MustNot => must_not.push(self.node(clause, 0.0)?),
            }
        }
        let required = required.max(clauses.is_empty().into());
        match Node::any(should, required.max(1), 1.0) {
            should if required > 0 => clauses.push(should),
            should if should.ceiling() > 0.0 => clauses.push(Node::Optional(Box::new(should))),
            _ => {}
        }
        match Node::any(must_not, 1, 1.0) {
            Node::Nothing => {}
            excluded => clauses.push(Node::Not(Box::new(excluded))),
        }
        if boost == 0.0 || !is_coordinated(given) {
            return Ok(Node::all(clauses));
        }
        let parts = scoring(given).map(|clause| self.node(clause, 0.0)).collect::<Result<_>>()?;
        let rule = Rule { reads_scores: true, ..Rule::scoring("", String::new(), Coordination) }.into();
        Ok(Node::Refined { candidates: Node::all(clauses).into(), parts, rule, boost: 1.0 })
    }
}

/// The boost of a rule's candidates and parts, and that of its result.
pub fn split_boost(rule: &Rule<'_>, boost: f32) -> (f32, f32) {
    match (rule.reads_scores, rule.passes_boost) {
        (false, _) => (0.0, boost),
        (true, true) => (boost, f32::from(boost > 0.0)),
        (true, false) => (1.0, boost),
    }
}

fn scoring<'e, 'a>(clauses: &'e [(Occur, Expr<'a>)]) -> impl Iterator<Item = &'e Expr<'a>> {
    clauses.iter().filter(|(occur, _)| matches!(occur, Occur::Must | Occur::Should)).map(|(_, clause)| clause)
}

/// Whether the sum is multiplied by the share of the clauses that match, as it is where all score by classic TF-IDF.
pub fn is_coordinated(clauses: &[(Occur, Expr<'_>)]) -> bool {
    scoring(clauses).all(is_classic) && scoring(clauses).nth(1).is_some()
}

fn is_classic(expr: &Expr<'_>) -> bool {
    match expr {
        Expr::Term(field, _) => field.similarity == Similarity::Classic,
        Expr::Counted(counted) => counted.field().similarity == Similarity::Classic,
        Expr::Blended(terms, _) => {
            terms.iter().all(|(field, ..)| field.similarity == Similarity::Classic) && !terms.is_empty()
        }
        Expr::Bool(clauses, _) => scoring(clauses).all(is_classic) && scoring(clauses).next().is_some(),
        Expr::DisMax(clauses, _) => clauses.iter().all(is_classic) && !clauses.is_empty(),
        Expr::Boost(inner, _) | Expr::Expanded(_, inner) => is_classic(inner),
        _ => false,
    }
}

struct Coordination;

impl Judges for Coordination {
    fn open<'s>(&'s self, _: &'s Segment) -> Result<Judge<'s>> {
        Ok(Box::new(|_, sum, parts| {
            Ok(sum * parts.iter().filter(|&&part| part > MISS).count() as f64 / parts.len() as f64)
        }))
    }
}
