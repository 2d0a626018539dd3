//! The measures of a ranking against rated documents.

use serde_json::{Value, json};
use shoal_dsl::json::{boolean, integer, object, unknown_field};
use shoal_model::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(super) struct Metric {
    /// How many hits are judged.
    pub k: usize,
    kind: Kind,
    threshold: i32,
    ignore_unlabeled: bool,
    normalize: bool,
    unknown_rating: Option<i32>,
    maximum_rating: i32,
}

#[derive(Clone, Copy)]
enum Kind {
    Precision,
    Recall,
    ReciprocalRank,
    Dcg,
    ExpectedReciprocalRank,
}

impl Metric {
    pub fn parse(json: &Value) -> Result<Self> {
        let malformed = |reason: &str| Error::new(ErrorKind::XContentParse, reason);
        let mut members = object("metric", json)?.iter();
        let (Some((name, options)), None) = (members.next(), members.next()) else {
            return Err(malformed("[metric] must name one metric"));
        };
        let (kind, known): (_, &[&str]) = match name.as_str() {
            "precision" => (Kind::Precision, &["relevant_rating_threshold", "ignore_unlabeled"]),
            "recall" => (Kind::Recall, &["relevant_rating_threshold"]),
            "mean_reciprocal_rank" => (Kind::ReciprocalRank, &["relevant_rating_threshold"]),
            "dcg" => (Kind::Dcg, &["normalize", "unknown_doc_rating"]),
            "expected_reciprocal_rank" if options.get("maximum_relevance").is_none() => {
                return Err(malformed("Required [maximum_relevance]"));
            }
            "expected_reciprocal_rank" => (Kind::ExpectedReciprocalRank, &["maximum_relevance", "unknown_doc_rating"]),
            _ => return Err(unknown_field("metric", name)),
        };
        let mut metric = Self {
            k: 10,
            kind,
            threshold: 1,
            ignore_unlabeled: false,
            normalize: false,
            unknown_rating: None,
            maximum_rating: 0,
        };
        for (key, value) in object(name, options)? {
            match key.as_str() {
                "k" => metric.k = integer(key, value)?.try_into().unwrap_or(0),
                key if !known.contains(&key) => return Err(unknown_field(name, key)),
                "relevant_rating_threshold" => metric.threshold = integer(key, value)?,
                "ignore_unlabeled" => metric.ignore_unlabeled = boolean(key, value)?,
                "normalize" => metric.normalize = boolean(key, value)?,
                "unknown_doc_rating" => metric.unknown_rating = Some(integer(key, value)?),
                _ => metric.maximum_rating = integer(key, value)?,
            }
        }
        match metric {
            Self { k: 0, .. } => Err(malformed("Window size k must be positive.")),
            Self { threshold: ..0, .. } => Err(malformed("Relevant rating threshold must be positive.")),
            _ => Ok(metric),
        }
    }

    /// The score of the ratings of the hits, in rank order, and its details. `all` is every rating that was given.
    pub fn measure(&self, hits: &[Option<i32>], mut all: Vec<i32>) -> (f64, Value) {
        let is_relevant = |rating: &i32| *rating >= self.threshold;
        let found = hits.iter().flatten().filter(|rating| is_relevant(rating)).count();
        let share = |part: f64, whole: f64| if whole == 0.0 { 0.0 } else { part / whole };
        let assumed = || hits.iter().map(|rating| rating.or(self.unknown_rating));
        let unrated = hits.iter().filter(|rating| rating.is_none()).count();
        match self.kind {
            Kind::Precision => {
                let retrieved = hits.len() - if self.ignore_unlabeled { unrated } else { 0 };
                let details = json!({"precision": {"relevant_docs_retrieved": found, "docs_retrieved": retrieved}});
                (share(found as f64, retrieved as f64), details)
            }
            Kind::Recall => {
                let relevant = all.iter().filter(|rating| is_relevant(rating)).count();
                (
                    share(found as f64, relevant as f64),
                    json!({"recall": {"relevant_docs_retrieved": found, "relevant_docs": relevant}}),
                )
            }
            Kind::ReciprocalRank => {
                let first = hits
                    .iter()
                    .position(|rating| rating.as_ref().is_some_and(is_relevant))
                    .map_or(-1, |index| index as i64 + 1);
                (share(1.0, first.max(0) as f64), json!({"mean_reciprocal_rank": {"first_relevant": first}}))
            }
            Kind::Dcg => {
                let (gain, mut details) = (dcg(assumed()), json!({}));
                all.sort_unstable_by(|a, b| b.cmp(a));
                let ideal = dcg(all.into_iter().take(hits.len()).map(Some));
                details["dcg"] = gain.into();
                if self.normalize && ideal != 0.0 {
                    (details["ideal_dcg"], details["normalized_dcg"]) = (ideal.into(), (gain / ideal).into());
                }
                details["unrated_docs"] = unrated.into();
                (if self.normalize { share(gain, ideal) } else { gain }, json!({ "dcg": details }))
            }
            Kind::ExpectedReciprocalRank => {
                let (mut score, mut still_looking) = (0.0, 1.0);
                for (rating, rank) in assumed().zip(1..) {
                    let satisfies = rating.map_or(0.0, gain) / 2_f64.powi(self.maximum_rating);
                    score += still_looking * satisfies / f64::from(rank);
                    still_looking *= 1.0 - satisfies;
                }
                (score, json!({"expected_reciprocal_rank": {"unrated_docs": unrated}}))
            }
        }
    }
}

fn gain(rating: i32) -> f64 {
    2_f64.powi(rating) - 1.0
}

fn dcg(ratings: impl Iterator<Item = Option<i32>>) -> f64 {
    ratings.zip(2..).fold(0.0, |sum, (rating, place)| sum + rating.map_or(0.0, gain) / f64::from(place).log2())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_metric_follows_its_formula() {
        let score = |metric: Value| Metric::parse(&metric).unwrap().measure(&[Some(0), None, Some(2)], vec![0, 2, 3]).0;
        assert_eq!(score(json!({"precision": {}})), 1.0 / 3.0);
        assert_eq!(score(json!({"precision": {"ignore_unlabeled": true}})), 0.5);
        assert_eq!(score(json!({"recall": {}})), 0.5);
        assert_eq!(score(json!({"mean_reciprocal_rank": {}})), 1.0 / 3.0);
        assert_eq!(score(json!({"mean_reciprocal_rank": {"relevant_rating_threshold": 3}})), 0.0);
        assert_eq!(score(json!({"dcg": {}})), 1.5);
        assert_eq!(score(json!({"dcg": {"normalize": true}})), 1.5 / (7.0 + 3.0 / 3_f64.log2()));
        let with_unknown = json!({"expected_reciprocal_rank": {"maximum_relevance": 2, "unknown_doc_rating": 1}});
        assert_eq!(score(with_unknown), 0.25 / 2.0 + 0.75 * 0.75 / 3.0);
    }
}
