//! How matches are scored: the built-in similarities, and those of `index.similarity.*`.

use std::collections::BTreeMap;

use shoal_model::{Error, IndexSettings, Result};

use crate::value::java;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Similarity {
    Bm25 {
        k1: f32,
        b: f32,
        /// `LegacyBM25`, whose scores are `k1 + 1` times as large.
        legacy: bool,
    },
    /// A match scores the query's boost.
    Boolean,
    /// TF-IDF.
    Classic,
}

const DEFAULT_K1: f32 = 1.2;
const DEFAULT_B: f32 = 0.75;

impl Default for Similarity {
    fn default() -> Self {
        Self::Bm25 { k1: DEFAULT_K1, b: DEFAULT_B, legacy: false }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Scoring {
    pub similarity: Similarity,
    /// `discount_overlaps` is off.
    pub counts_overlaps: bool,
}

/// By name. That of a field which names none is `default`.
pub(crate) fn similarities(settings: &IndexSettings) -> Result<BTreeMap<String, Scoring>> {
    let mut groups: BTreeMap<&str, BTreeMap<&str, String>> = BTreeMap::new();
    for (key, value) in &settings.explicit {
        let Some(rest) = key.strip_prefix("index.similarity.") else { continue };
        let (name, option) = rest.split_once('.').unwrap_or((rest, ""));
        groups.entry(name).or_default().insert(option, java::text(value).into());
    }
    for name in ["BM25", "boolean", "classic"] {
        if groups.insert(name, [("type", name.to_owned())].into()).is_some() {
            let reason = format!("illegal value for [index.similarity.{name}] cannot redefine built-in similarity");
            return Err(Error::illegal_argument(reason));
        }
    }
    groups.into_iter().map(|(name, options)| Ok((name.to_owned(), read(name, options)?))).collect()
}

fn read(name: &str, mut options: BTreeMap<&str, String>) -> Result<Scoring> {
    let refuse = |reason: String| Err(Error::illegal_argument(reason));
    let Some(kind) = options.remove("type") else {
        return refuse(format!("Similarity [{name}] must have an associated type"));
    };
    let similarity = match kind.as_str() {
        "BM25" | "LegacyBM25" => {
            let mut number =
                |option, default| options.remove(option).map_or(Ok(default), |text| java::parse_float(&text));
            match (number("k1", DEFAULT_K1)?, number("b", DEFAULT_B)?) {
                (k1 @ 0.0..=f32::MAX, b @ 0.0..=1.0) => Similarity::Bm25 { k1, b, legacy: kind != "BM25" },
                (0.0..=f32::MAX, b) => return refuse(format!("illegal b value: {b:?}, must be between 0 and 1")),
                (k1, _) => return refuse(format!("illegal k1 value: {k1:?}, must be a non-negative finite value")),
            }
        }
        "boolean" => Similarity::Boolean,
        "classic" => Similarity::Classic,
        "DFR" | "DFI" | "IB" | "LMDirichlet" | "LMJelinekMercer" | "scripted" => {
            return Err(Error::unsupported(format_args!("the [{kind}] similarity")));
        }
        _ => return refuse(format!("Unknown Similarity type [{kind}] for [{name}]")),
    };
    let discounts = options.remove("discount_overlaps").map_or(Ok(true), |text| java::parse_boolean(&text))?;
    if !options.is_empty() {
        let unknown = options.into_keys().collect::<Vec<_>>().join(", ");
        return refuse(format!("Unknown settings for similarity of type [{kind}]: [{unknown}]"));
    }
    Ok(Scoring { similarity, counts_overlaps: !discounts })
}
