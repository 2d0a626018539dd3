//! Queries that read a value of each document: `distance_feature`, `rank_feature`, `terms_set`, and slices.

use std::ops::Bound;

use serde_json::Value;
use shoal_dates::Zone;
use shoal_dsl::query::{DistanceFeatureQuery, FeatureFunction, RequiredTerms, TermsQuery};
use shoal_geo::{DistanceType, DistanceUnit, GeoPoint};
use shoal_mapping::{DateContext, Feature, Field, FieldKind};
use shoal_model::{Error, Result};
use shoal_rows::{FieldId, sortable};
use shoal_segment::Segment;
use xxhash_rust::xxh3::xxh3_64;

use super::geo::AnyValue;
use super::numbers::{Number, duration_nanos};
use super::{Compiler, refused};
use crate::expr::{Expr, Occur};
use crate::pattern::with_prefix;
use crate::rule::{Judge, Judges, Rule, verdict};
use crate::scripts::{Program, Purpose};
use crate::selection::Selection;
use crate::window::{MISS, Score};

/// Scores a document by the best of its column values.
struct BestValue<F>(FieldId, F);

impl<F: Fn(u64) -> Score + Send + Sync> Judges for BestValue<F> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let column = segment.column(self.0)?;
        Ok(Box::new(move |doc, _, _| {
            Ok(column.map_or(MISS, |column| column.values(doc).map(&self.1).fold(MISS, Score::max)))
        }))
    }
}

pub fn having<'a>(feature: &Feature<'a>) -> Expr<'a> {
    let last = [feature.prefix.as_slice(), &[u8::MAX; 8]].concat();
    Expr::terms(
        feature.field,
        Selection::Ranges(vec![(Bound::Included(feature.prefix.clone()), Bound::Included(last))]),
    )
}

struct FeatureScore<'a>(Feature<'a>, FeatureFunction);

impl Judges for FeatureScore<'_> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let Self(feature, function) = self;
        let Some((column, terms)) = segment.column(feature.field.id)?.zip(segment.terms(feature.field.id)?) else {
            return Ok(Box::new(|_, _, _| Ok(MISS)));
        };
        let score = |value: f32| match *function {
            FeatureFunction::Saturation { pivot } => {
                Score::from(1.0 - pivot.map_or(1.0, |pivot| pivot / (value + pivot)))
            }
            FeatureFunction::Log { scaling_factor } => Score::from(scaling_factor + value).ln(),
            FeatureFunction::Sigmoid { pivot, exponent } => {
                let [pivot, value] = [pivot, value].map(|base| Score::from(base).powf(exponent.into()));
                (1.0 - pivot / (value + pivot)).max(0.0)
            }
            FeatureFunction::Linear => value.into(),
        };
        // Values have nine significant bits, so there are few.
        let (ords, mut cursor) = (with_prefix(terms, &feature.prefix), terms.cursor());
        let scores: Vec<_> =
            ords.clone().filter_map(|ord| cursor.seek_ord(ord).map(|_| score(Feature::value(cursor.term())))).collect();
        let of_ord = move |ord: u64| scores.get((ord as u32).checked_sub(ords.start)? as usize).copied();
        Ok(Box::new(move |doc, _, _| Ok(column.values(doc).find_map(&of_ord).unwrap_or(MISS))))
    }
}

struct Covering<'a>(Number<'a>);

impl Judges for Covering<'_> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let mut required = self.0.open(segment)?;
        Ok(Box::new(move |doc, sum, terms| {
            let matched = terms.iter().filter(|&&score| score > MISS).count() as f64;
            Ok(if required(doc, 0.0)?.is_some_and(|required| matched >= required.trunc()) { sum } else { MISS })
        }))
    }
}

impl<'a> Compiler<'a> {
    /// In the unit of the column. What the text leaves out is filled in with the latest time, or else the earliest.
    pub(super) fn date(&self, field: &Field, text: &Value, is_latest: bool) -> Result<i64> {
        let dates = DateContext { now_millis: self.context.now_millis, format: None, zone: &Zone::UTC };
        let stored = match is_latest {
            true => field.column_range(Bound::Unbounded, Bound::Included(text), &dates)?.map(|(_, high)| high),
            false => field.column_range(Bound::Included(text), Bound::Unbounded, &dates)?.map(|(low, _)| low),
        };
        stored
            .map(sortable::to_i64)
            .ok_or_else(|| Error::illegal_argument(format!("[{text}] is out of range for [{}]", field.name)))
    }

    pub(super) fn distance_feature(&mut self, query: &DistanceFeatureQuery) -> Result<Expr<'a>> {
        let Some(field) = self.context.mapping.field(&query.field) else { return Ok(Expr::UNMAPPED) };
        let (pivot, distance): (f64, Box<dyn Fn(u64) -> f64 + Send + Sync>) = match &field.kind {
            FieldKind::Date { resolution, .. } => {
                let origin = self.date(field, &query.origin, true)?;
                let pivot = (duration_nanos("pivot", &query.pivot)? * resolution.per_milli() as f64 / 1e6).trunc();
                (pivot, Box::new(move |value| sortable::to_i64(value).abs_diff(origin) as f64))
            }
            FieldKind::GeoPoint => {
                let origin = GeoPoint::from_json(&query.origin)?;
                (
                    DistanceUnit::METERS.read_str(&query.pivot)?,
                    Box::new(move |value| DistanceType::Arc.between(origin, GeoPoint::from_column(value))),
                )
            }
            _ => {
                return Err(Error::illegal_argument(format!(
                    "Illegal data type of [{}]![distance_feature] query can only be run on a date, date_nanos or geo_point field type!",
                    field.type_name()
                )));
            }
        };
        if !(f64::MIN_POSITIVE..=f64::MAX).contains(&pivot) {
            return Err(Error::illegal_argument(format!("pivotDistance must be > 0, got {pivot}")));
        }
        let label = format!(
            "Distance score of [{}], computed as weight * pivotDistance / (pivotDistance + distance)",
            field.name
        );
        let judges = BestValue(field.id, move |value| pivot / (pivot + distance(value)));
        Ok(Expr::exists(field)
            .refined(Vec::new(), Rule { ceiling: 1.0, ..Rule::scoring("DistanceFeatureQuery", label, judges) }))
    }

    pub(super) fn rank_feature(&mut self, name: &str, mut function: FeatureFunction) -> Result<Expr<'a>> {
        let Some(feature) = self.context.mapping.feature(name) else {
            return self.context.mapping.field(name).map_or(Ok(Expr::UNMAPPED), |field| {
                Err(Error::illegal_argument(format!(
                    "[rank_feature] query only works on [rank_feature] fields and features of [rank_features] fields, not [{}]",
                    field.type_name()
                )))
            });
        };
        match &mut function {
            FeatureFunction::Log { .. } if !feature.positive_score_impact => {
                return Err(Error::illegal_argument(
                    "Cannot use the [log] function with a field that has a negative score impact as it would trigger negative scores",
                ));
            }
            FeatureFunction::Saturation { pivot: pivot @ None } => *pivot = Some(self.typical_value(&feature)?),
            _ => {}
        }
        let (candidates, label) = (having(&feature), format!("FeatureQuery(feature={name}, function={function:?})"));
        let mut rule = Rule::scoring("FeatureQuery", label, FeatureScore(feature, function));
        if matches!(function, FeatureFunction::Saturation { .. } | FeatureFunction::Sigmoid { .. }) {
            rule.ceiling = 1.0;
        }
        Ok(candidates.refined(Vec::new(), rule))
    }

    /// The mean of the values' bits, which is near their geometric mean.
    fn typical_value(&self, feature: &Feature<'_>) -> Result<f32> {
        const DROPPED_BITS: u32 = 15;
        let (mut sum, mut count) = (0u64, 0u64);
        for live in &self.context.snapshot.segments {
            let Some(terms) = live.segment.terms(feature.field.id)? else { continue };
            let mut cursor = terms.cursor();
            for ord in with_prefix(terms, &feature.prefix) {
                let docs = cursor.seek_ord(ord).map_or(0, |info| u64::from(info.doc_freq));
                (sum, count) =
                    (sum + docs * u64::from(Feature::value(cursor.term()).to_bits() >> DROPPED_BITS), count + docs);
            }
        }
        Ok(if count == 0 { 1.0 } else { f32::from_bits(((sum as f64 / count as f64) as f32 as u32) << DROPPED_BITS) })
    }

    pub(super) fn terms_set(&mut self, query: &TermsQuery, required: &RequiredTerms) -> Result<Expr<'a>> {
        self.count_clauses(query.values.len())?;
        let target = self.target(&query.field)?;
        let terms: Vec<_> = query.values.iter().map(|value| self.term(&target, value)).collect::<Result<_>>()?;
        let required = match required {
            RequiredTerms::Field(name) => {
                let field = self.context.mapping.field(name);
                Number::of(
                    field.ok_or_else(|| refused(format!("failed to find minimum_should_match field [{name}]")))?,
                )?
            }
            RequiredTerms::Script(script) => {
                let mut script = script.clone();
                script.params.insert("num_terms".into(), terms.len().into());
                Number::Script(Program::compile(&script, Purpose::TermsSet, &self.context)?)
            }
        };
        let rule = Rule::scoring("CoveringQuery", "enough of the terms match, sum of:".into(), Covering(required));
        let rule = Rule { filters: true, reads_scores: true, passes_boost: true, can_fail: true, ..rule };
        Ok(Expr::each(Occur::Should, terms.clone()).refined(terms, rule))
    }

    pub fn slice(&self, name: &str, id: u32, max: u32) -> Result<Expr<'a>> {
        // Every document has a sequence number.
        let field = self.context.mapping.field(if name == "_id" { "_seq_no" } else { name });
        let field = field.ok_or_else(|| Error::illegal_argument(format!("field {name} not found")))?;
        if !field.doc_values || field.codec().is_none() {
            return Err(Error::illegal_argument(format!("cannot load numeric doc values on {name}")));
        }
        let is_ours = move |bytes: &[u8]| xxh3_64(bytes) % u64::from(max.max(1)) == u64::from(id);
        let (kind, label) = ("SliceQuery", format!("slice {id} of {max}"));
        let rule = match name {
            "_id" => Rule::filter(kind, label, ById(is_ours)),
            _ => Rule::filter(kind, label, AnyValue(field.id, move |value: u64| is_ours(&value.to_le_bytes()))),
        };
        Ok(Expr::exists(field).refined(Vec::new(), rule))
    }
}

/// Each slice's scroll has a snapshot of its own, and only its id keeps a document in one slice when it is updated.
struct ById<F>(F);

impl<F: Fn(&[u8]) -> bool + Send + Sync> Judges for ById<F> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let ids = segment.column(FieldId::ID)?.zip(segment.terms(FieldId::ID)?);
        Ok(Box::new(move |doc, _, _| {
            let id = ids.as_ref().and_then(|(ords, terms)| Some(terms.term(ords.first(doc)? as u32)));
            Ok(verdict(id.is_some_and(|id| (self.0)(&id))))
        }))
    }
}
