//! How likely a word is after the two before it, by the shingles of a field.

use foldhash::HashMap;
use serde_json::Value;
use shoal_dsl::json::object;
use shoal_model::{Error, Result};

use super::candidates::Candidate;
use crate::dictionary::Dictionary;
use crate::options::Options;

/// Keeps a count of zero from being divided by.
const TINY: f64 = 0.000_000_000_01;

#[derive(Clone, Copy)]
pub(super) enum Smoothing {
    StupidBackoff {
        discount: f64,
    },
    Laplace {
        alpha: f64,
    },
    /// The weights of one word, two and three.
    Linear([f64; 3]),
}

impl Smoothing {
    pub fn parse(json: Option<&Value>) -> Result<Self> {
        let Some(json) = json else { return Ok(Self::StupidBackoff { discount: 0.4 }) };
        let mut models = object("smoothing", json)?.iter();
        let (Some((name, body)), None) = (models.next(), models.next()) else {
            return Err(Error::parsing("[smoothing] must name one model"));
        };
        let mut options = Options::new(name, body)?;
        let mut number = |key, default| options.real(key, default, 0.0..=f64::MAX);
        let smoothing = match name.as_str() {
            "stupid_backoff" => Self::StupidBackoff { discount: number("discount", 0.4)? },
            "laplace" => Self::Laplace { alpha: number("alpha", 0.5)? },
            "linear" => {
                let weights =
                    [number("unigram_lambda", 0.0)?, number("bigram_lambda", 0.0)?, number("trigram_lambda", 0.0)?];
                let sum: f64 = weights.iter().sum();
                if (sum - 1.0).abs() > 0.001 {
                    return Err(Error::illegal_argument("linear smoothing lambdas must sum to 1"));
                }
                Self::Linear(weights.map(|weight| weight / sum))
            }
            _ => {
                return Err(Error::illegal_argument(format!(
                    "suggester[phrase] doesn't support object field [{name}]"
                )));
            }
        };
        options.finish(smoothing)
    }
}

pub(super) struct Model<'a> {
    dictionary: &'a Dictionary<'a>,
    smoothing: Smoothing,
    separator: &'a str,
    counts: HashMap<String, f64>,
}

impl<'a> Model<'a> {
    pub fn new(dictionary: &'a Dictionary<'a>, smoothing: Smoothing, separator: &'a str) -> Self {
        Self { dictionary, smoothing, separator, counts: HashMap::default() }
    }

    fn count(&mut self, words: &[&Candidate]) -> Result<f64> {
        let term = words.iter().map(|word| &*word.term).collect::<Vec<_>>().join(self.separator);
        if let Some(count) = self.counts.get(&term) {
            return Ok(*count);
        }
        let count = self.dictionary.occurrences(&term)? as f64;
        if self.counts.len() < 100_000 {
            self.counts.insert(term, count);
        }
        Ok(count)
    }

    /// Of the last of one to three words.
    pub fn likelihood(&mut self, words: &[&Candidate]) -> Result<f64> {
        let (count, last) = (self.count(words)?, &words[words.len() - 1..]);
        let distinct = self.dictionary.distinct_terms() as f64;
        Ok(match (self.smoothing, words) {
            (smoothing, [_]) => {
                let alpha = if let Smoothing::Laplace { alpha } = smoothing { alpha } else { 1.0 };
                (alpha + count) / (self.dictionary.total_tokens() as f64 + alpha * distinct)
            }
            (Smoothing::Laplace { alpha }, [before, _]) => {
                (alpha + count) / (before.occurrences as f64 + alpha * distinct)
            }
            (Smoothing::Laplace { alpha }, _) => (alpha + count) / (self.count(&words[1..])? + alpha * distinct),
            (Smoothing::StupidBackoff { .. }, [before, _]) if count >= 1.0 => {
                count / (before.occurrences as f64 + TINY)
            }
            (Smoothing::StupidBackoff { discount }, [_, before, _]) if self.count(&words[1..])? >= 1.0 => {
                let pairs = self.count(&words[1..])?;
                if count >= 1.0 {
                    count / (pairs + TINY)
                } else {
                    discount * (pairs / (before.occurrences as f64 + TINY))
                }
            }
            (Smoothing::StupidBackoff { discount }, _) => discount * self.likelihood(last)?,
            (Smoothing::Linear([one, two, _]), [before, _]) => {
                two * (count / (0.5 + before.occurrences as f64)) + one * self.likelihood(last)?
            }
            // OpenSearch looks the three words up in reverse order, and its scores depend on that.
            (Smoothing::Linear([.., three]), _) => {
                let reversed = [words[2], words[1], words[0]];
                three * (self.count(&reversed)? / (1.0 + self.count(&reversed[1..])?)) + self.likelihood(&words[1..])?
            }
        })
    }
}
