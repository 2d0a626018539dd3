//! Queries that score as a term does, by a frequency that they count in each candidate.

mod intervals;
mod spans;

use std::collections::HashMap;
use std::sync::Arc;

use shoal_dsl::query::FieldStatistics;
use shoal_mapping::Field;
use shoal_model::Result;
use shoal_segment::{DocId, Segment, decode_length, encode_length};

pub use self::intervals::{Intervals, IntervalsRule};
pub use self::spans::Spans;
use crate::expr::{Expr, Occur};
use crate::rule::{Judge, Judges};
use crate::scorer::{SloppyPhrase, TermScorer};
use crate::selection::Selection;
use crate::similarity::{FieldWeights, TermWeight};
use crate::weigh::Weigher;
use crate::window::MISS;

/// Terms that stand for one word.
pub type Choices = Vec<Vec<u8>>;

pub enum Counted<'a> {
    /// Synonyms as one term, or one or more fields, each with a weight, as one field.
    Together {
        fields: Vec<(&'a Field, f32)>,
        terms: Choices,
    },
    /// Each word with its offset from the first.
    Phrase {
        field: &'a Field,
        words: Vec<(Choices, u32)>,
        slop: u32,
    },
    Spans(&'a Field, Spans<'a>),
}

/// Gives a document's frequency and norm.
type Counter<'s> = Box<dyn FnMut(DocId) -> (f32, u8) + 's>;

/// The postings of some terms, to be asked about documents in any order.
struct Cursors<'s>(Vec<TermScorer<'s>>);

impl<'s> Cursors<'s> {
    fn open(segment: &'s Segment, field: &Field, terms: &[Vec<u8>], with_positions: bool) -> Result<Self> {
        let Some(dictionary) = segment.terms(field.id)? else { return Ok(Self(Vec::new())) };
        let open = |info| {
            let postings =
                if with_positions { dictionary.postings_with_positions(&info) } else { dictionary.postings(&info) };
            Ok(TermScorer::new(postings?, None, segment.num_docs()))
        };
        terms.iter().filter_map(|term| dictionary.get(term)).map(open).collect::<Result<_>>().map(Self)
    }

    fn frequency(&mut self, doc: DocId) -> u32 {
        self.0.iter_mut().map(|term| if term.move_to(doc) { term.postings.freq() } else { 0 }).sum()
    }

    /// Ascending. Two terms may share a position.
    fn positions(&mut self, doc: DocId, out: &mut Vec<u32>) {
        out.clear();
        for term in &mut self.0 {
            if term.move_to(doc) {
                out.extend(term.postings.positions());
            }
        }
        out.sort_unstable();
    }
}

/// A pattern is one clause to Lucene, but each of its terms takes a cursor.
pub fn clauses_of(terms: &Choices) -> usize {
    1 + terms.len() / 16
}

fn any_of<'a>(field: &'a Field, terms: &Choices) -> Expr<'a> {
    match terms.as_slice() {
        [term] => Expr::Term(field, term.clone()),
        _ => Expr::terms(field, Selection::List(terms.clone())),
    }
}

impl<'a> Counted<'a> {
    /// The one whose similarity applies.
    pub fn field(&self) -> &'a Field {
        match self {
            Self::Together { fields, .. } => fields[0].0,
            Self::Phrase { field, .. } | Self::Spans(field, _) => field,
        }
    }

    pub fn candidates(&self) -> Expr<'a> {
        match self {
            Self::Together { fields, terms } => {
                Expr::each(Occur::Should, fields.iter().map(|(field, _)| any_of(field, terms)))
            }
            Self::Phrase { field, words, .. } => {
                Expr::each(Occur::Must, words.iter().map(|(terms, _)| any_of(field, terms)))
            }
            Self::Spans(_, spans) => spans.candidates(),
        }
    }

    /// The weights of the field, and the document frequencies whose idfs add up.
    pub fn statistics(&self, weigher: &mut Weigher<'a>) -> Result<(FieldWeights, Vec<u64>)> {
        let mut terms = Vec::new();
        match self {
            Self::Together { fields, terms: all } => {
                terms.extend(fields.iter().flat_map(|&(field, _)| all.iter().map(move |term| (field, term))))
            }
            Self::Phrase { field, words, .. } => {
                terms.extend(words.iter().flat_map(|(all, _)| all).map(|term| (*field, term)))
            }
            Self::Spans(_, spans) => {
                spans.scoring_terms(&mut terms);
                terms.sort_unstable_by_key(|&(field, term)| (field.id, term));
                terms.dedup_by_key(|&mut (field, term)| (field.id, term));
            }
        }
        let doc_freqs = terms.into_iter().map(|(field, term)| Ok(weigher.counts.term(field, term)?.1));
        let mut doc_freqs: Vec<u64> = doc_freqs.collect::<Result<_>>()?;
        doc_freqs.retain(|&doc_freq| doc_freq > 0);
        let Self::Together { fields, .. } = self else { return Ok((weigher.field_weights(self.field())?, doc_freqs)) };
        let mut sums = FieldStatistics::default();
        for &(field, weight) in fields {
            let own = weigher.counts.field(field)?;
            sums.doc_count = sums.doc_count.max(own.doc_count);
            sums.total_tokens = (sums.total_tokens as f64 + f64::from(weight) * own.total_tokens as f64) as u64;
        }
        let weights = FieldWeights::new(self.field().similarity, sums, weigher.counts.max_doc());
        Ok((weights, vec![doc_freqs.into_iter().max().unwrap_or(0)]))
    }

    pub fn open<'s>(&'s self, segment: &'s Segment) -> Result<Counter<'s>> {
        let norms = segment.norms(self.field().id)?;
        Ok(match self {
            Self::Together { fields, terms } => {
                let open = |&(field, weight): &(&Field, f32)| {
                    let norms = segment.terms(field.id)?.map(|_| segment.norms(field.id)).transpose()?;
                    Ok((Cursors::open(segment, field, terms, false)?, norms, weight))
                };
                let mut fields: Vec<_> = fields.iter().map(open).collect::<Result<_>>()?;
                Box::new(move |doc| {
                    let (mut frequency, mut length) = (0.0, 0f32);
                    for (cursors, norms, weight) in &mut fields {
                        frequency += *weight * cursors.frequency(doc) as f32;
                        length += *weight * norms.map_or(0, |norms| decode_length(norms.get(doc))) as f32;
                    }
                    (frequency, encode_length(length.round() as u32))
                })
            }
            Self::Phrase { field, words, slop } => {
                let mut count = phrase_counter(segment, field, words, *slop)?;
                Box::new(move |doc| (count(doc), norms.get(doc)))
            }
            Self::Spans(_, spans) => {
                let mut find = spans.open(segment)?;
                Box::new(move |doc| {
                    (find(doc).iter().map(|span| 1.0 / (1.0 + span.width as f32)).sum(), norms.get(doc))
                })
            }
        })
    }
}

fn phrase_counter<'s>(
    segment: &'s Segment,
    field: &Field,
    words: &[(Choices, u32)],
    slop: u32,
) -> Result<impl FnMut(DocId) -> f32 + use<'s>> {
    // Words that repeat share the list of the first.
    let first_like = |terms| words.iter().position(|(other, _)| other == terms).unwrap_or(0);
    let places: Vec<_> = words.iter().map(|(terms, offset)| (first_like(terms), *offset)).collect();
    let mut uses: HashMap<&[u8], usize> = HashMap::new();
    words.iter().flat_map(|(terms, _)| terms).for_each(|term| *uses.entry(term).or_default() += 1);
    let shares_a_term = words.iter().map(|(terms, _)| terms.iter().any(|term| uses[term.as_slice()] > 1));
    let mut sloppy = (slop > 0 && words.len() > 1).then(|| SloppyPhrase::new(&places, slop).sharing(shares_a_term));
    let mut cursors: Vec<_> =
        words.iter().map(|(terms, _)| Cursors::open(segment, field, terms, true)).collect::<Result<_>>()?;
    let mut lists = vec![Vec::new(); words.len()];
    Ok(move |doc| {
        for (cursors, list) in cursors.iter_mut().zip(&mut lists) {
            cursors.positions(doc, list);
        }
        let starts_here = |&&start: &&u32| {
            places.iter().all(|&(list, offset)| lists[list].binary_search(&start.saturating_add(offset)).is_ok())
        };
        sloppy
            .as_mut()
            .map_or_else(|| lists[0].iter().filter(starts_here).count() as f32, |phrase| phrase.frequency(&lists))
    })
}

pub struct CountingRule<'a> {
    pub counted: Arc<Counted<'a>>,
    /// Without one, a match scores 1.
    pub weight: Option<TermWeight>,
}

impl Judges for CountingRule<'_> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let mut count = self.counted.open(segment)?;
        Ok(Box::new(move |doc, _, _| {
            let (frequency, norm) = count(doc);
            Ok(if frequency > 0.0 {
                self.weight.as_ref().map_or(1.0, |weight| weight.score(frequency, norm))
            } else {
                MISS
            })
        }))
    }
}
