//! The `rescore` of a search.

use serde_json::Value;
use shoal_model::{Error, Result};

use super::Query;
use super::reader::{Reader, count};
use crate::json;

/// A second query that changes the scores of each shard's best hits.
#[derive(Clone, Debug, PartialEq)]
pub struct Rescore {
    pub window_size: usize,
    pub query: Query,
    pub query_weight: f32,
    pub rescore_query_weight: f32,
    pub score_mode: Combine,
}

/// How two scores become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Multiply,
    Sum,
    Avg,
    Max,
    Min,
    First,
    /// The second alone.
    Replace,
}

impl Combine {
    pub fn apply(self, first: f64, second: f64) -> f64 {
        match self {
            Self::Multiply => first * second,
            Self::Sum => first + second,
            Self::Avg => first.midpoint(second),
            Self::Max => first.max(second),
            Self::Min => first.min(second),
            Self::First => first,
            Self::Replace => second,
        }
    }

    /// The modes that every use has, and one more.
    pub(super) fn choices(also: (&'static str, Self)) -> [(&'static str, Self); 6] {
        [
            ("multiply", Self::Multiply),
            ("sum", Self::Sum),
            ("avg", Self::Avg),
            ("max", Self::Max),
            ("min", Self::Min),
            also,
        ]
    }
}

impl Rescore {
    const MAX_COUNT: usize = 64;

    /// Reads the value of `rescore`: one, or an array of them.
    pub fn parse_list(json: &Value) -> Result<Vec<Self>> {
        match json::one_or_many(json) {
            all if all.len() <= Self::MAX_COUNT => all.iter().map(Self::parse).collect(),
            _ => Err(Error::illegal_argument(format!("a search may have at most [{}] rescorers", Self::MAX_COUNT))),
        }
    }

    fn parse(json: &Value) -> Result<Self> {
        let mut outer = Reader::of("rescore", json)?;
        let window_size = outer.get("window_size", count)?.unwrap_or(10) as usize;
        let query = outer.raw("query");
        if let Some((key, _)) = outer.left.first() {
            return Err(Error::parsing(format!("rescore doesn't support [{key}]")));
        }
        let mut body = Reader::of("query", query.ok_or_else(|| Error::parsing("missing rescore type"))?)?;
        let query = body.get("rescore_query", |_, query| Query::parse(query))?;
        let query_weight = body.get("query_weight", json::float)?.unwrap_or(1.0);
        let rescore_query_weight = body.get("rescore_query_weight", json::float)?.unwrap_or(1.0);
        let score_mode = body.choice("score_mode", &Combine::choices(("total", Combine::Sum)))?.unwrap_or(Combine::Sum);
        body.finish()?;
        let query = query.ok_or_else(|| Error::illegal_argument("rescore_query cannot be null"))?;
        Ok(Self { window_size, query, query_weight, rescore_query_weight, score_mode })
    }
}
