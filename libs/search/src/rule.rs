//! Queries that decide document by document: scripts, functions, distances, positions.

use shoal_model::Result;
use shoal_segment::{DocId, Segment};

use crate::Explanation;
use crate::window::{Batch, MISS, Score, UNBOUNDED};

/// Takes a candidate, its score, and its score in each of the rule's parts. Gives its new score, or [`MISS`].
pub type Judge<'s> = Box<dyn FnMut(DocId, Score, &[Score]) -> Result<Score> + 's>;

/// Drops from a batch some of the candidates whose score would not be multiplied by more than the given factor.
pub type Sieve<'s> = Box<dyn FnMut(f64, &mut Batch) + 's>;

pub trait Judges: Send + Sync {
    /// Documents come in any order.
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>>;

    /// For a rule with a [`Rule::gain`], if there is a test that is much cheaper than judging.
    fn sieve<'s>(&'s self, _: &'s Segment) -> Result<Option<Sieve<'s>>> {
        Ok(None)
    }

    /// What went into a document's score, beside the score of the candidate.
    fn details(&self, _: &Segment, _: DocId, _: Score, _parts: &[Score]) -> Result<Vec<Explanation>> {
        Ok(Vec::new())
    }
}

pub struct Rule<'a> {
    /// The name of Lucene's query.
    pub kind: &'static str,
    pub label: String,
    pub judges: Box<dyn Judges + 'a>,
    /// Whether it may refuse a candidate.
    pub filters: bool,
    /// Of candidates and parts.
    pub reads_scores: bool,
    /// Whether the query's boost goes to the candidates, where otherwise it multiplies the result.
    pub passes_boost: bool,
    /// If so, it must be shown only documents that the rest of the query accepts.
    pub can_fail: bool,
    pub ceiling: Score,
    /// If it multiplies the score of a candidate, the greatest factor.
    pub gain: Option<f64>,
}

impl<'a> Rule<'a> {
    /// One that gives every candidate a score.
    pub fn scoring(kind: &'static str, label: String, judges: impl Judges + 'a) -> Self {
        let judges = Box::new(judges);
        Self {
            kind,
            label,
            judges,
            filters: false,
            reads_scores: false,
            passes_boost: false,
            can_fail: false,
            ceiling: UNBOUNDED,
            gain: None,
        }
    }

    /// One whose judges give a [`verdict`].
    pub fn filter(kind: &'static str, label: String, judges: impl Judges + 'a) -> Self {
        Self { filters: true, ceiling: 1.0, ..Self::scoring(kind, label, judges) }
    }
}

#[inline]
pub fn verdict(matches: bool) -> Score {
    if matches { 1.0 } else { MISS }
}
