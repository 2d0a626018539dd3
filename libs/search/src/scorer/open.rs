//! From the nodes of a plan to the scorers of one segment.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::FieldId;
use shoal_segment::{DocId, DocSet, LiveSegment, LowHalf, Segment, TermInfo};

use super::all::All;
use super::any::Any;
use super::column::ColumnScorer;
use super::expand::Expansion;
use super::phrase::PhraseScorer;
use super::refine::{Enclosing, Refined, Unpruned};
use super::set::{Run, SetScorer};
use super::term::{TermScorer, Weight};
use super::wrappers::{Above, Constant, Not, Optional};
use super::{BoxedScorer, for_each_batch};
use crate::ShardContext;
use crate::cache::{Cached, FilterUse};
use crate::node::{Node, Phrase, ValueRange};
use crate::selection::Selection;
use crate::similarity::TermWeight;
use crate::window::Score;

/// Beside a bound as large as this, rounding would spoil the others.
const TOO_LARGE_TO_PRUNE: Score = 1e9;
/// The most that the expansions of one query may hold for one segment.
const MAX_EXPANDED_BYTES: usize = 128 << 20;

/// `None` where nothing matches.
type Opened<'a> = Result<Option<BoxedScorer<'a>>>;

pub struct Opener<'a> {
    root: &'a Node<'a>,
    /// The only documents to consider, and `None` for all but nested objects.
    scope: Option<&'a Node<'a>>,
    live: &'a LiveSegment,
    /// Of the segment in the snapshot.
    place: usize,
    context: &'a ShardContext<'a>,
    /// Counting and scoring open the same nodes.
    expansions: HashMap<*const (), Expansion>,
    expanded_bytes: usize,
    /// While set, rules that can fail are not asked but taken to give this answer.
    assumed: Option<bool>,
}

impl<'a> Opener<'a> {
    pub fn new(root: &'a Node<'a>, scope: Option<&'a Node<'a>>, place: usize, context: &'a ShardContext<'a>) -> Self {
        let live = &context.snapshot.segments[place];
        Self { root, scope, live, place, context, expansions: HashMap::new(), expanded_bytes: 0, assumed: None }
    }

    pub fn max_doc(&self) -> DocId {
        self.live.segment.num_docs()
    }

    /// The live matches, with their scores.
    pub fn scored(&mut self) -> Opened<'a> {
        self.guarded(self.root, self.scope, true)
    }

    /// The live matches, which all score zero.
    pub fn unscored(&mut self) -> Opened<'a> {
        self.guarded(self.root, self.scope, false)
    }

    /// A script must not fail on a document that another clause rules out. So what can fail is only ever probed, with
    /// the documents that would match if it agreed.
    fn guarded(&mut self, node: &'a Node<'a>, scope: Option<&'a Node<'a>>, scored: bool) -> Opened<'a> {
        if self.assumed.is_some() || !node.can_fail(scored) {
            return self.in_scope(node, scope, scored);
        }
        self.assumed = Some(true);
        let candidates = self.in_scope(node, scope, false);
        self.assumed = None;
        let (Some(candidates), Some(whole)) = (candidates?, self.open(node, scored)?) else { return Ok(None) };
        Ok(Some(Box::new(Refined {
            candidates,
            ceiling: whole.profile().ceiling,
            parts: vec![Some(whole)],
            judge: Box::new(|_, _, parts| Ok(parts[0])),
            sieve: None,
            gain: None,
            boost: 1.0,
            filters: true,
            can_fail: true,
            cancel: self.context.cancel,
        })))
    }

    fn in_scope(&mut self, node: &'a Node<'a>, scope: Option<&'a Node<'a>>, scored: bool) -> Opened<'a> {
        let deleted = self.live.deleted.as_deref().filter(|deleted| !deleted.is_empty());
        let mut also = Vec::from_iter(deleted.map(|deleted| self.not(Box::new(SetScorer(deleted)))));
        if scope.is_none() && self.context.mapping.has_nested() {
            also.extend(self.live.segment.roots()?.map(|roots| Box::new(SetScorer(roots)) as _));
        }
        let clauses = if let Node::All(clauses) = node { clauses.as_slice() } else { std::slice::from_ref(node) };
        self.all(scope.into_iter().chain(clauses), also, scored)
    }

    fn open(&mut self, node: &'a Node<'a>, scored: bool) -> Opened<'a> {
        let max_doc = self.max_doc();
        Ok(match node {
            Node::Nothing => None,
            Node::Everything => Some(Box::new(Run(0..max_doc))),
            Node::Docs(place, docs) => (*place == self.place).then(|| Box::new(Run(docs.clone())) as _),
            Node::Term(field, term, weighting) => match &term.in_segments[self.place] {
                Some(info) => self.term(*field, info, weighting.as_ref().filter(|_| scored))?,
                None => None,
            },
            Node::Phrase(phrase) => self.phrase(phrase, scored)?,
            Node::Terms(field, selection) => self.terms(*field, selection)?,
            Node::Values(field, ranges) => self.values(*field, ranges.into(), None)?,
            Node::Points(field, area) => {
                let longitudes = LowHalf { first: area.first_lon, reach: area.lon_reach };
                self.values(*field, std::slice::from_ref(&area.span).into(), Some(longitudes))?
            }
            Node::Constant(inner, score) => match self.open(inner, false)? {
                Some(inner) if scored => Some(Box::new(Constant { inner, score: (*score).into() })),
                inner => inner,
            },
            Node::All(clauses) => self.all(clauses.iter(), Vec::new(), scored)?,
            Node::Any { clauses, required, tie_breaker } => {
                let scorers = clauses.iter().filter_map(|clause| self.open(clause, scored).transpose());
                let scorers = scorers.collect::<Result<_>>()?;
                self.any(scorers, *required, *tie_breaker)
            }
            Node::Not(inner) => Some(match self.negated(inner)? {
                Some(inner) => self.not(inner),
                None => Box::new(Run(0..max_doc)),
            }),
            Node::Optional(inner) => Some(match if scored { self.open(inner, true)? } else { None } {
                Some(inner) => Box::new(Optional { inner, max_doc }),
                None => Box::new(Run(0..max_doc)),
            }),
            Node::Above(inner, _) | Node::Refined { candidates: inner, .. }
                if self.assumed.is_some() && node.can_fail(false) =>
            {
                if self.assumed == Some(true) {
                    self.open(inner, false)?
                } else {
                    None
                }
            }
            Node::Cached(key, inner) => self.cached(key, inner)?,
            Node::Nested { objects, parent, mode } => {
                let (Some(objects), Some(parents)) =
                    (self.guarded(objects, Some(&Node::Everything), scored)?, level(&self.live.segment, *parent)?)
                else {
                    return Ok(None);
                };
                Some(Box::new(Enclosing { objects, parents, mode: *mode, max_doc }))
            }
            Node::Refined { candidates, rule, .. } if !scored && !rule.filters => self.open(candidates, false)?,
            Node::Refined { candidates, parts, rule, boost } => {
                let Some(candidates) = self.open(candidates, rule.reads_scores)? else { return Ok(None) };
                Some(Box::new(Refined {
                    candidates,
                    parts: parts.iter().map(|part| self.open(part, rule.reads_scores)).collect::<Result<_>>()?,
                    judge: rule.judges.open(&self.live.segment)?,
                    boost: if scored { (*boost).into() } else { 0.0 },
                    ceiling: rule.ceiling,
                    gain: rule.gain,
                    sieve: rule.judges.sieve(&self.live.segment)?,
                    filters: rule.filters,
                    can_fail: node.can_fail(scored),
                    cancel: self.context.cancel,
                }))
            }
            Node::Above(inner, floor) => {
                self.open(inner, true)?.map(|inner| Box::new(Above { inner, floor: *floor, keeps_scores: scored }) as _)
            }
        })
    }

    fn negated(&mut self, inner: &'a Node<'a>) -> Opened<'a> {
        let assumed = self.assumed;
        self.assumed = assumed.map(|answer| !answer);
        let opened = self.open(inner, false);
        self.assumed = assumed;
        opened
    }

    fn cached(&mut self, key: &'a FilterUse, inner: &'a Node<'a>) -> Opened<'a> {
        let (segment, context) = (Segment::lasting(&self.live.segment), self.context);
        let Some(cache) = context.cache else { return self.open(inner, false) };
        let own = std::ptr::from_ref(key).cast();
        if !self.expansions.contains_key(&own) {
            let expansion = match cache.get(segment, key) {
                Cached::Found(docs) => Expansion::Set(docs),
                Cached::NotYet => Expansion::Few(Vec::new()),
                Cached::WorthKeeping => {
                    let docs = Arc::new(gathered(self.open(inner, false)?, segment, context)?);
                    cache.put(segment, key, docs.clone());
                    Expansion::Set(docs)
                }
            };
            self.remember(own, expansion)?;
        }
        match &self.expansions[&own] {
            Expansion::Set(docs) => Ok((!docs.is_empty()).then(|| Box::new(SetScorer(docs.clone())) as _)),
            _ => self.open(inner, false),
        }
    }

    fn remember(&mut self, key: *const (), expansion: Expansion) -> Result<()> {
        self.expanded_bytes += expansion.bytes();
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            let reason = format!("the query's terms expand to more than [{MAX_EXPANDED_BYTES}] bytes in one segment");
            return Err(Error::new(ErrorKind::CircuitBreaking, reason));
        }
        self.expansions.insert(key, expansion);
        Ok(())
    }

    fn all(
        &mut self,
        clauses: impl Iterator<Item = &'a Node<'a>>,
        mut scorers: Vec<BoxedScorer<'a>>,
        scored: bool,
    ) -> Opened<'a> {
        for clause in clauses {
            let Some(scorer) = self.open(clause, scored)? else { return Ok(None) };
            let profile = scorer.profile();
            if profile.fewest < self.max_doc() || profile.is_scored() {
                scorers.push(scorer);
            }
        }
        Ok(match scorers.len() {
            0 => Some(Box::new(Run(0..self.max_doc()))),
            1 => scorers.pop(),
            _ => Some(prunable(Box::new(All::new(scorers, self.max_doc())))),
        })
    }

    fn any(&self, mut scorers: Vec<BoxedScorer<'a>>, required: usize, tie_breaker: f32) -> Option<BoxedScorer<'a>> {
        match scorers.len() {
            count if count < required => None,
            1 => scorers.pop(),
            _ => Some(prunable(Box::new(Any::new(scorers, required, tie_breaker, self.max_doc())))),
        }
    }

    fn not(&self, inner: BoxedScorer<'a>) -> BoxedScorer<'a> {
        Box::new(Not { inner, max_doc: self.max_doc() })
    }

    fn weight(&self, field: FieldId, weighting: Option<&'a TermWeight>) -> Result<Option<Weight<'a>>> {
        weighting.map(|weighting| Ok(Weight { weighting, norms: self.live.segment.norms(field)? })).transpose()
    }

    fn term(&self, field: FieldId, info: &TermInfo, weighting: Option<&'a TermWeight>) -> Opened<'a> {
        let Some(terms) = self.live.segment.terms(field)? else { return Ok(None) };
        if !terms.has_postings() {
            return self.values(field, vec![(info.ord.into(), info.ord.into())].into(), None);
        }
        Ok(Some(Box::new(TermScorer::new(terms.postings(info)?, self.weight(field, weighting)?, self.max_doc()))))
    }

    fn phrase(&self, phrase: &'a Phrase, scored: bool) -> Opened<'a> {
        let Some(terms) = self.live.segment.terms(phrase.field)? else { return Ok(None) };
        let weight = self.weight(phrase.field, phrase.weighting.as_ref().filter(|_| scored))?;
        Ok(PhraseScorer::open(phrase, (terms, self.place), weight, self.max_doc())?.map(|phrase| Box::new(phrase) as _))
    }

    fn terms(&mut self, field: FieldId, selection: &Selection) -> Opened<'a> {
        let Some(terms) = self.live.segment.terms(field)? else { return Ok(None) };
        let key = std::ptr::from_ref(selection).cast();
        if !self.expansions.contains_key(&key) {
            self.remember(key, Expansion::new(selection, terms, self.max_doc(), self.context.cancel)?)?;
        }
        match self.expansions[&key].clone() {
            Expansion::Few(infos) => {
                let scorers = infos.iter().filter_map(|info| self.term(field, info, None).transpose());
                Ok(self.any(scorers.collect::<Result<_>>()?, 1, 1.0))
            }
            Expansion::Ordinals(ranges) => self.values(field, ranges.into(), None),
            Expansion::Set(set) => Ok(Some(Box::new(SetScorer(set)))),
        }
    }

    fn values(&self, field: FieldId, ranges: Cow<'a, [ValueRange]>, half: Option<LowHalf>) -> Opened<'a> {
        let segment = &self.live.segment;
        let overlaps = |(min, max)| {
            ranges.first().is_some_and(|first| first.0 <= max) && ranges.last().is_some_and(|last| last.1 >= min)
        };
        if !segment.column_bounds(field).is_some_and(overlaps) {
            return Ok(None);
        }
        Ok(segment.column(field)?.map(|column| Box::new(ColumnScorer::new(column, ranges, half, self.max_doc())) as _))
    }
}

fn prunable(compound: BoxedScorer<'_>) -> BoxedScorer<'_> {
    if compound.profile().ceiling < TOO_LARGE_TO_PRUNE { compound } else { Box::new(Unpruned(compound)) }
}

/// The objects of a nested path, or else the roots. `None` if the segment has nothing but roots.
pub fn level(segment: &Segment, path: Option<FieldId>) -> Result<Option<Cow<'_, DocSet>>> {
    match path {
        Some(path) => Ok(Some(Cow::Owned(segment.docs_with(path)?))),
        None => Ok(segment.roots()?.map(Cow::Borrowed)),
    }
}

pub fn gathered(scorer: Option<BoxedScorer<'_>>, segment: &Segment, context: &ShardContext<'_>) -> Result<DocSet> {
    let mut docs = DocSet::new(segment.num_docs());
    let Some(mut scorer) = scorer else { return Ok(docs) };
    for_each_batch(&mut *scorer, segment.num_docs(), |batch| {
        batch.docs.iter().for_each(|&doc| _ = docs.insert(doc));
        context.cancel.check().map(|()| true)
    })?;
    Ok(docs)
}
