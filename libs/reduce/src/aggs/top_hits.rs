//! The partial result of `top_hits`.

use serde::{Deserialize, Serialize};
use shoal_dsl::aggs::TopHits;
use shoal_model::Result;

use crate::RankedHit;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hits {
    pub total: u64,
    pub max_score: Option<f32>,
    /// Those of each shard are together, best first.
    pub hits: Vec<FetchedHit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FetchedHit {
    pub rank: RankedHit,
    #[serde(with = "serde_bytes")]
    pub json: Vec<u8>,
}

impl Hits {
    pub(super) fn merge(&mut self, other: Self) {
        self.total += other.total;
        self.max_score = self.max_score.into_iter().chain(other.max_score).reduce(f32::max);
        self.hits.extend(other.hits);
    }

    pub(super) fn cut_page(&mut self, request: &TopHits) -> Result<()> {
        if let Some(first) = self.hits.first() {
            self.hits.iter().try_for_each(|hit| first.rank.check_comparable(&hit.rank, &request.sort))?;
        }
        // The nested documents of one root tie, and stay in the order that their shard gave.
        self.hits.sort_by(|a, b| a.rank.compare(&b.rank, &request.sort));
        self.hits.truncate(request.from.saturating_add(request.size));
        self.hits.drain(..request.from.min(self.hits.len()));
        Ok(())
    }
}
