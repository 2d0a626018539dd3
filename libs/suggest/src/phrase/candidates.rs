//! The words that could stand at each place of a phrase.

use serde_json::Value;
use shoal_analysis::Analyzer;
use shoal_model::{Error, Result};
use shoal_search::ShardContext;

use crate::dictionary::Dictionary;
use crate::options::Options;
use crate::request::{MAX_SIZE, analyzer_named};
use crate::spelling::{Mode, Speller};

#[derive(Clone)]
pub(super) struct Candidate {
    pub term: String,
    /// In the field that it was found in.
    pub occurrences: u64,
    /// How likely it is to be typed as the word was. 1 for the word itself.
    pub likeness: f64,
    /// Decides which are kept when several generators give too many.
    pub rank: f64,
}

impl Candidate {
    pub fn new(term: &str, likeness: f64, dictionary: &Dictionary<'_>) -> Result<Self> {
        let occurrences = dictionary.occurrences(term)?;
        let rank = likeness * (occurrences as f64 + 1.0) / (dictionary.total_tokens() as f64 + 1.0);
        Ok(Self { term: term.to_owned(), occurrences, likeness, rank })
    }
}

pub(super) struct Generator {
    /// `None` for the field of the suggestion.
    pub field: Option<String>,
    size: usize,
    speller: Speller,
    /// The analyzers that a word goes through before it is looked up, and that what is found goes through.
    pre_filter: Option<String>,
    post_filter: Option<String>,
}

impl Generator {
    pub fn parse(json: &Value, needs_field: bool) -> Result<Self> {
        let mut options = Options::new("direct_generator", json)?;
        let generator = Self {
            field: options.text("field")?,
            size: options.count("size", 5, 1..=MAX_SIZE)?,
            speller: Speller::parse(&mut options)?,
            pre_filter: options.text("pre_filter")?,
            post_filter: options.text("post_filter")?,
        };
        if needs_field && generator.field.is_none() {
            return Err(Error::illegal_argument("Required [field]"));
        }
        options.finish(generator)
    }

    /// `typed_in` is how many documents have the word as it was typed.
    pub fn draw(
        &self,
        word: &str,
        typed_in: u64,
        real_word: f64,
        dictionary: &Dictionary<'_>,
        context: &ShardContext<'_>,
    ) -> Result<Vec<Candidate>> {
        let filter = |name: &Option<String>| name.as_deref().map(|name| analyzer_named(name, context)).transpose();
        let (before, after) = (filter(&self.pre_filter)?, filter(&self.post_filter)?);
        let word = filtered(before.as_deref(), word)?.pop().unwrap_or_else(|| word.to_owned());
        let mut speller = self.speller.clone();
        if speller.mode != Mode::Always {
            speller.min_doc_freq = self.threshold(typed_in, dictionary);
        }
        let mut candidates = Vec::new();
        for choice in speller.suggest(&word, self.size, dictionary)? {
            let found = Candidate::new(&choice.text, choice.score.into(), dictionary)?;
            for term in filtered(after.as_deref(), &choice.text)? {
                let likeness = if term == found.term { found.likeness } else { real_word };
                candidates.push(Candidate { term, likeness, ..found.clone() });
            }
        }
        Ok(candidates)
    }

    /// A word that is in the index is only replaced by one that is much more common.
    fn threshold(&self, typed_in: u64, dictionary: &Dictionary<'_>) -> f32 {
        let least = self.speller.min_doc_freq;
        let plateau = f64::from(if least >= 1.0 { least } else { least * dictionary.documents as f32 }).floor();
        let count = typed_in as f64;
        if typed_in == 0 {
            0.0
        } else {
            (count * (count - plateau).log10() * (2.0 / 5f64.log10()) + 1.0).round().max(0.0) as f32
        }
    }
}

fn filtered(analyzer: Option<&Analyzer>, word: &str) -> Result<Vec<String>> {
    let Some(analyzer) = analyzer else { return Ok(vec![word.to_owned()]) };
    let mut terms = Vec::new();
    analyzer.analyze(word, &mut |token| terms.extend((terms.len() < MAX_SIZE).then(|| token.term.to_owned())))?;
    Ok(terms)
}
