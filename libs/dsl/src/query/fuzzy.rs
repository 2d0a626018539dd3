//! How a query that stands for many terms finds and scores them.

use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

use crate::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fuzziness {
    Edits(u8),
    /// The lengths from which a word may have one edit, and two.
    Auto(usize, usize),
}

impl Fuzziness {
    pub const AUTO: Self = Self::Auto(3, 6);

    pub fn parse(text: &str) -> Result<Self> {
        let upper = text.to_ascii_uppercase();
        if upper == "AUTO" {
            return Ok(Self::AUTO);
        }
        if let Some(limits) = upper.strip_prefix("AUTO:") {
            let limits = limits.split_once(',').and_then(|(low, high)| low.parse().ok().zip(high.parse().ok()));
            let wrong = || Error::new(ErrorKind::Parse, format!("failed to parse [{text}] as a \"auto:int,int\""));
            return limits.filter(|(low, high)| low <= high).map(|(low, high)| Self::Auto(low, high)).ok_or_else(wrong);
        }
        match json::parse_double(text) {
            Ok(edits) if edits >= 0.0 => Ok(Self::Edits(edits.min(2.0) as u8)),
            _ => Err(Error::illegal_argument(format!("Invalid fuzziness value: {text}"))),
        }
    }

    pub(super) fn read(name: &str, value: &Value) -> Result<Self> {
        Self::parse(&json::string(name, value)?)
    }

    pub fn edits(self, word: &str) -> u8 {
        match self {
            Self::Edits(edits) => edits,
            Self::Auto(one, two) => [one, two].map(|from| u8::from(word.chars().count() >= from)).iter().sum(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FuzzyOptions {
    pub fuzziness: Option<Fuzziness>,
    pub prefix_length: usize,
    /// Also bounds the last word of a phrase prefix.
    pub max_expansions: usize,
    pub transpositions: bool,
    pub rewrite: Option<Rewrite>,
}

impl Default for FuzzyOptions {
    fn default() -> Self {
        Self { fuzziness: None, prefix_length: 0, max_expansions: 50, transpositions: true, rewrite: None }
    }
}

/// How the terms that were found are scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rewrite {
    #[default]
    Constant,
    /// Each as a term query.
    Scoring,
    /// So many of the closest, each as a term query.
    Top(usize),
    /// So many of the closest, by their closeness alone.
    TopByBoost(usize),
    /// So many of the closest, all taken to be as common as the commonest.
    TopBlended(usize),
}

impl Rewrite {
    pub(super) fn read(name: &str, value: &Value) -> Result<Self> {
        let method = json::string(name, value)?;
        let stem = method.trim_end_matches(|c: char| c.is_ascii_digit());
        Ok(match (stem, method[stem.len()..].parse()) {
            ("constant_score" | "constant_score_blended" | "constant_score_boolean", Err(_)) => Self::Constant,
            ("scoring_boolean", Err(_)) => Self::Scoring,
            ("top_terms_", Ok(size)) => Self::Top(size),
            ("top_terms_boost_", Ok(size)) => Self::TopByBoost(size),
            ("top_terms_blended_freqs_", Ok(size)) => Self::TopBlended(size),
            _ => return Err(Error::illegal_argument(format!("Failed to parse rewrite_method [{method}]"))),
        })
    }
}

/// The optional operators of a regular expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegexpFlags(u32);

impl RegexpFlags {
    pub const INTERSECTION: Self = Self(1);
    /// As in Lucene 10, it is not among `ALL`.
    pub const COMPLEMENT: Self = Self(0x1_0000);
    pub const EMPTY: Self = Self(4);
    pub const ANYSTRING: Self = Self(8);
    pub const INTERVAL: Self = Self(32);
    pub const ALL: Self = Self(0xff);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub(super) fn from_bits(name: &str, value: &Value) -> Result<Self> {
        super::reader::count(name, value).map(Self)
    }

    pub(super) fn read(name: &str, value: &Value) -> Result<Self> {
        let text = json::string(name, value)?;
        let flag = |name: &str| match name.to_ascii_uppercase().as_str() {
            "INTERSECTION" => Ok(Self::INTERSECTION.0),
            "COMPLEMENT" => Ok(Self::COMPLEMENT.0),
            "EMPTY" => Ok(Self::EMPTY.0),
            "ANYSTRING" => Ok(Self::ANYSTRING.0),
            "INTERVAL" => Ok(Self::INTERVAL.0),
            "ALL" => Ok(Self::ALL.0),
            "NONE" | "" => Ok(if text.is_empty() { Self::ALL.0 } else { 0 }),
            _ => Err(Error::illegal_argument(format!("Unknown regexp flag [{name}]"))),
        };
        text.split('|').try_fold(Self(0), |all, name| Ok(Self(all.0 | flag(name)?)))
    }
}
