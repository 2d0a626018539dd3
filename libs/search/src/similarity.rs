//! How a term's frequency becomes a score: in single precision, operation for operation as Lucene computes it, so that
//! scores and ties are equal.

use std::sync::Arc;

use shoal_dsl::query::FieldStatistics;
use shoal_mapping::Similarity;
use shoal_segment::{Impacts, decode_length};

use crate::Explanation;
use crate::window::{Score, UNBOUNDED};

/// What the terms of one field share.
#[derive(Clone)]
pub struct FieldWeights {
    similarity: Similarity,
    /// The documents with the field or, for classic TF-IDF, all of them.
    doc_count: u64,
    average_length: f32,
    /// For each norm, what one occurrence is worth.
    per_occurrence: Arc<[f32; 256]>,
}

/// Lucene 5 kept three bits of it.
fn classic_norm(norm: u8) -> f32 {
    f32::from_bits(((1.0 / f64::from(decode_length(norm).max(1)).sqrt()) as f32).to_bits() >> 21 << 21)
}

impl FieldWeights {
    pub fn new(similarity: Similarity, statistics: FieldStatistics, max_doc: u64) -> Self {
        let average_length = (statistics.total_tokens.max(1) as f64 / statistics.doc_count.max(1) as f64) as f32;
        let worth = |norm: usize| match similarity {
            Similarity::Bm25 { k1, b, .. } => {
                1.0 / (k1 * ((1.0 - b) + b * decode_length(norm as u8) as f32 / average_length))
            }
            _ => classic_norm(norm as u8).powi(2),
        };
        let doc_count = if similarity == Similarity::Classic { max_doc } else { statistics.doc_count };
        Self { similarity, doc_count, average_length, per_occurrence: Arc::new(std::array::from_fn(worth)) }
    }

    /// Of one term, or of a phrase of several.
    pub fn idf(&self, doc_freqs: &[u64]) -> f32 {
        let idf = |&doc_freq: &u64| {
            let (with, without) = (doc_freq as f64, self.doc_count.saturating_sub(doc_freq) as f64);
            f64::from(match self.similarity {
                Similarity::Classic => 1.0 + (self.doc_count.max(1) as f64 / (with + 1.0)).ln(),
                _ => (1.0 + (without + 0.5) / (with + 0.5)).ln(),
            } as f32)
        };
        doc_freqs.iter().map(idf).sum::<f64>() as f32
    }

    fn shown_boost(&self, boost: f32) -> f32 {
        if let Similarity::Bm25 { k1, legacy: true, .. } = self.similarity { boost * (1.0 + k1) } else { boost }
    }

    pub fn weigh(&self, boost: f32, doc_freqs: &[u64]) -> TermWeight {
        let (idf, is_classic) = (self.idf(doc_freqs), self.similarity == Similarity::Classic);
        let weight = self.shown_boost(boost) * idf * if is_classic { idf } else { 1.0 };
        TermWeight { weight: weight.min(f32::MAX), is_classic, per_occurrence: self.per_occurrence.clone() }
    }

    pub fn explain(&self, boost: f32, doc_freqs: &[u64], (frequency, norm): (f32, u8)) -> Explanation {
        let leaf = |value: f32, description: &str| Explanation::of(value, description, Vec::new());
        let one_idf = |&doc_freq: &u64| {
            let (formula, total) = match self.similarity {
                Similarity::Classic => ("1 + log(N / (n + 1))", "N, total number of documents"),
                _ => ("log(1 + (N - n + 0.5) / (n + 0.5))", "N, total number of documents with field"),
            };
            let counts = vec![
                leaf(doc_freq as f32, "n, number of documents containing term"),
                leaf(self.doc_count as f32, total),
            ];
            Explanation::of(self.idf(&[doc_freq]), format!("idf, computed as {formula} from:"), counts)
        };
        let mut factors =
            Vec::from_iter(Some(leaf(self.shown_boost(boost), "boost")).filter(|boost| boost.value != 1.0));
        factors.push(match doc_freqs {
            [only] => one_idf(only),
            _ => Explanation::of(self.idf(doc_freqs), "idf, sum of:", doc_freqs.iter().map(one_idf).collect()),
        });
        let (weight, occurrences) =
            (self.weigh(boost, doc_freqs), leaf(frequency, "freq, occurrences of term within document"));
        let formula = if let Similarity::Bm25 { k1, b, .. } = self.similarity {
            let inputs = vec![
                occurrences,
                leaf(k1, "k1, term saturation parameter"),
                leaf(b, "b, length normalization parameter"),
                leaf(
                    decode_length(norm) as f32,
                    if norm > 39 { "dl, length of field (approximate)" } else { "dl, length of field" },
                ),
                leaf(self.average_length, "avgdl, average length of field"),
            ];
            let tf = 1.0 - 1.0 / (1.0 + weight.density(frequency, norm));
            factors.push(Explanation::of(
                tf,
                "tf, computed as freq / (freq + k1 * (1 - b + b * dl / avgdl)) from:",
                inputs,
            ));
            "boost * idf * tf"
        } else {
            factors.push(Explanation::of(frequency.sqrt(), "tf, computed as sqrt(freq) from:", vec![occurrences]));
            factors.push(leaf(classic_norm(norm), "fieldNorm"));
            "boost * idf * idf * tf * fieldNorm, where the boost includes queryNorm,"
        };
        let description = format!("score(freq={frequency:?}), computed as {formula} from:");
        Explanation::of(weight.score(frequency, norm) as f32, description, factors)
    }
}

#[derive(Clone)]
pub struct TermWeight {
    weight: f32,
    is_classic: bool,
    per_occurrence: Arc<[f32; 256]>,
}

impl TermWeight {
    /// The score rises with this and depends on nothing else.
    #[inline]
    pub fn density(&self, frequency: f32, norm: u8) -> f32 {
        frequency * self.per_occurrence[usize::from(norm)]
    }

    #[inline]
    pub fn saturate(&self, density: f32) -> Score {
        if self.is_classic { self.grow(density) } else { self.level_off(density) }
    }

    /// Chooses the formula outside the loop, which can then be vectorised.
    #[inline]
    pub fn saturate_all(&self, densities: &[f32], out: &mut Vec<Score>) {
        if self.is_classic {
            out.extend(densities.iter().map(|&density| self.grow(density)));
        } else {
            out.extend(densities.iter().map(|&density| self.level_off(density)));
        }
    }

    #[inline]
    fn level_off(&self, density: f32) -> Score {
        (self.weight - self.weight / (1.0 + density)).into()
    }

    #[inline]
    fn grow(&self, density: f32) -> Score {
        (self.weight * density.sqrt()).min(f32::MAX).into()
    }

    #[inline]
    pub fn score(&self, frequency: f32, norm: u8) -> Score {
        self.saturate(self.density(frequency, norm))
    }

    #[inline]
    pub fn max_density(&self, impacts: Impacts) -> f32 {
        let densities = impacts.iter().map(|impact| self.density(impact.freq as f32, impact.norm));
        densities.fold(0.0, |max, density| if density > max { density } else { max })
    }

    #[inline]
    pub fn max_score(&self, impacts: Impacts) -> Score {
        self.saturate(self.max_density(impacts))
    }

    pub fn ceiling(&self) -> Score {
        if self.is_classic { UNBOUNDED } else { self.weight.into() }
    }
}
