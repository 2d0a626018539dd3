//! Rank features as terms: a name, a zero byte, then the value in two bytes.

use shoal_model::{Error, Result};

use super::java;
use crate::Field;

/// Lucene keeps nine significant bits of a value.
const DROPPED_BITS: u32 = 15;

/// A `rank_feature` field, or one key of a `rank_features` field.
#[derive(Clone, Debug)]
pub struct Feature<'m> {
    pub field: &'m Field,
    /// What its terms start with. A document has at most one of them, and they order as their values do.
    pub prefix: Vec<u8>,
    pub positive_score_impact: bool,
}

impl<'m> Feature<'m> {
    pub(crate) fn new(field: &'m Field, key: &str, positive_score_impact: bool) -> Self {
        Self { field, prefix: [key.as_bytes(), &[0]].concat(), positive_score_impact }
    }

    /// It is the inverse of what was written if the impact is negative.
    pub fn value(term: &[u8]) -> f32 {
        f32::from_bits(term.last_chunk().map_or(0, |bits| u32::from(u16::from_be_bytes(*bits)) << DROPPED_BITS))
    }

    pub(crate) fn term(mut self, written: f32) -> Result<Vec<u8>> {
        let value = if self.positive_score_impact { written } else { written.recip() };
        if !value.is_normal() || value < 0.0 {
            let (written, field) = (java::float_text(written), &self.field.name);
            let reason = format!("featureValue must be a positive normal float, got: {written} on field {field}");
            return Err(Error::illegal_argument(reason));
        }
        self.prefix.extend(((value.to_bits() >> DROPPED_BITS) as u16).to_be_bytes());
        Ok(self.prefix)
    }
}
