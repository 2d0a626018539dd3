//! Finds the terms that a word may be a misspelling of.

use shoal_model::{Error, Result};
use shoal_reduce::suggest::{Choice, Kind};
use shoal_search::Edits;

use crate::dictionary::Dictionary;
use crate::distance::{self, MEASURES, Measure};
use crate::options::Options;

const INT_MAX: usize = i32::MAX as usize;
/// Nobody misspells a longer word, and comparing them takes quadratic time.
const MAX_WORD_CHARS: usize = 255;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Missing,
    Popular,
    Always,
}

#[derive(Clone)]
pub(crate) struct Speller {
    pub mode: Mode,
    pub order: Kind,
    /// Below 1 these two are shares of the documents, and from 1 on they are counts.
    pub min_doc_freq: f32,
    max_term_freq: f32,
    accuracy: f32,
    measure: Option<Measure>,
    max_edits: u8,
    max_inspections: usize,
    prefix_length: usize,
    min_word_length: usize,
}

impl Speller {
    pub fn parse(options: &mut Options<'_>) -> Result<Self> {
        let mut frequency = |key, default| match options.real(key, default, 0.0..=f64::MAX)? {
            count if count > 1.0 && count.fract() != 0.0 => {
                Err(Error::illegal_argument(format!("if {key} is greater than 1, it must not be a fraction")))
            }
            share => Ok(share as f32),
        };
        Ok(Self {
            min_doc_freq: frequency("min_doc_freq", 0.0)?,
            max_term_freq: frequency("max_term_freq", 0.01)?,
            mode: options.choice(
                "suggest_mode",
                &[("missing", Mode::Missing), ("popular", Mode::Popular), ("always", Mode::Always)],
            )?,
            order: Kind::Term { by_frequency: options.choice("sort", &[("score", false), ("frequency", true)])? },
            accuracy: options.real("accuracy", 0.5, 0.0..=1.0)? as f32,
            measure: options.choice("string_distance", &MEASURES)?,
            max_edits: options.count("max_edits", 2, 1..=2)? as u8,
            max_inspections: options.count("max_inspections", 5, 0..=INT_MAX)?,
            prefix_length: options.count("prefix_length", 1, 0..=INT_MAX)?,
            min_word_length: options.count("min_word_length", 4, 1..=INT_MAX)?,
        })
    }

    pub fn suggest(&self, word: &str, count: usize, dictionary: &Dictionary<'_>) -> Result<Vec<Choice>> {
        let (own, documents) = (dictionary.documents_with(word), dictionary.documents as f32);
        let is_common = own as f32
            > if self.max_term_freq >= 1.0 { self.max_term_freq } else { (self.max_term_freq * documents).ceil() };
        let has_length = (self.min_word_length..=MAX_WORD_CHARS).contains(&word.chars().count());
        if !has_length || is_common || (self.mode == Mode::Missing && own > 0) {
            return Ok(Vec::new());
        }
        let threshold =
            if self.min_doc_freq >= 1.0 { self.min_doc_freq } else { (self.min_doc_freq * documents).floor() - 1.0 };
        let too_few = (threshold as u64).max(if self.mode == Mode::Popular { own } else { 0 });
        // Two edits are tried only if one gives too little.
        let (inspections, mut found) = (count.saturating_mul(self.max_inspections), Vec::new());
        for max in 1..=self.max_edits {
            let room = inspections.saturating_sub(found.len());
            if room > 0 {
                let edits =
                    Edits { max, prefix_length: self.prefix_length.max(usize::from(max) - 1), transpositions: true };
                found.extend(self.nearest(word, &edits, too_few, dictionary)?.take(room));
            }
        }
        found.sort_by(|a, b| self.order.compare(a, b));
        found.dedup_by(|a, b| a.text == b.text);
        found.truncate(count);
        Ok(found)
    }

    fn nearest(
        &self,
        word: &str,
        edits: &Edits,
        too_few: u64,
        dictionary: &Dictionary<'_>,
    ) -> Result<impl Iterator<Item = Choice>> {
        let mut found = Vec::new();
        for (text, (distance, frequency)) in dictionary.near(word, edits)? {
            let likeness = distance::by_edits(distance.into(), word, &text);
            let score = self.measure.map_or(likeness, |measure| measure(word, &text));
            if distance > 0 && frequency > too_few && score >= self.accuracy {
                found.push((likeness, Choice { text, score, frequency, ..Choice::default() }));
            }
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(found.into_iter().map(|(_, choice)| choice))
    }
}
