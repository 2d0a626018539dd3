//! A criterion in one segment, where each document gets a *key*: an unsigned number that is less for an earlier hit.

use std::cmp::Ordering;
use std::ops::Range;

use shoal_dsl::SortMode;
use shoal_geo::{Circle, DistanceType, GeoPoint};
use shoal_model::Result;
use shoal_reduce::SortValue;
use shoal_rows::sortable;
use shoal_segment::{COLUMN_BLOCK, Column, DocId, LiveSegment, Shape, Terms};

use super::computed::{Computed, Source};
use super::criterion::{Criterion, Kind, TermSort};
use super::number::Shown;
use crate::Plan;
use crate::window::{Batch, Score};

/// The ranks of neighbouring terms lie this far apart. Between them is room for a term that the segment lacks, which
/// is before, at or after the substitute for missing values if that falls there too.
const TERM_SPACING: u64 = 4;

pub struct Keys<'a> {
    criterion: &'a Criterion<'a>,
    /// In place of the column.
    computed: Option<Computed<'a>>,
    column: Option<Column<'a>>,
    /// In a sort by nearness to one point: the documents' points, that one, and the meters in a unit.
    nearness: Option<(Column<'a>, GeoPoint, f64)>,
    terms: Option<Terms<'a>>,
    /// Turns a rank into a key, and back.
    flip: u64,
    missing: u64,
}

impl<'a> Keys<'a> {
    pub fn open(criterion: &'a Criterion<'a>, live: &'a LiveSegment, plan: Option<&'a Plan<'a>>) -> Result<Self> {
        let segment = &*live.segment;
        let mut column = match (criterion.field, &criterion.fielddata) {
            (Some(field), Some((filter, budget))) => segment.uninverted(field, *filter, budget)?,
            (field, _) => field.map(|field| segment.column(field)).transpose()?.flatten(),
        };
        let nearness = match (&criterion.source, &criterion.objects, criterion.descending) {
            (Source::Distance(sort), None, false)
                if let ([origin], DistanceType::Arc) = (&sort.origins[..], sort.measure) =>
            {
                column.filter(|_| origin.lat.abs() <= 90.0).map(|column| (column, *origin, sort.unit.meters()))
            }
            _ => None,
        };
        let computed = match (&criterion.source, &criterion.objects) {
            (Source::Column, None) => None,
            (source, objects) => Some(Computed::open(source, objects.as_ref(), column.take(), (live, plan))?),
        };
        let terms = criterion.field.map(|field| segment.terms(field)).transpose()?.flatten();
        let flip = if criterion.descending { u64::MAX } else { 0 };
        let mut keys = Self { criterion, computed, column, nearness, terms, flip, missing: 0 };
        keys.missing = match &criterion.kind {
            Kind::Score | Kind::Term(TermSort { missing_first: true, .. }) => 0,
            Kind::Number(sort) => sort.missing ^ flip,
            Kind::Term(TermSort { substitute: Some(term), .. }) => keys.of_term(term),
            Kind::Term(_) => u64::MAX,
        };
        Ok(keys)
    }

    #[inline]
    fn of_stored(&self, value: u64) -> u64 {
        self.flip
            ^ match &self.criterion.kind {
                Kind::Number(sort) => sort.rank(value),
                Kind::Score | Kind::Term(_) => (value + 1) * TERM_SPACING,
            }
    }

    #[inline]
    pub fn of(&self, doc: DocId, score: Score) -> Result<u64> {
        Ok(match (&self.criterion.kind, &self.column, &self.computed) {
            (Kind::Score, ..) => sortable::from_f32(score as f32) ^ self.flip,
            (_, Some(column), _) => self.pick(column.values(doc)),
            (_, _, Some(computed)) => computed.with_values(doc, score, |values| self.pick(values.iter().copied()))?,
            _ => self.missing,
        })
    }

    #[inline]
    fn pick(&self, mut values: impl DoubleEndedIterator<Item = u64> + ExactSizeIterator) -> u64 {
        let ord = match &self.criterion.kind {
            Kind::Number(sort) => return sort.pick(values) ^ self.flip,
            Kind::Term(TermSort { takes_greatest: true, .. }) => values.next_back(),
            _ => values.next(),
        };
        ord.map_or(self.missing, |ord| self.of_stored(ord))
    }

    /// Whether blocks differ in their bounds.
    pub fn has_bounds(&self) -> bool {
        self.computed.is_none() && !matches!(self.criterion.kind, Kind::Score)
    }

    fn texts(&self) -> Option<&[Vec<u8>]> {
        self.computed.as_ref()?.texts.as_deref()
    }

    pub fn is_by_nearness(&self) -> bool {
        self.nearness.is_some()
    }

    /// A test that is much quicker than a distance. A document that fails it has a key above `worst`.
    pub fn within_reach(&self, worst: u64) -> impl Fn(DocId) -> bool {
        let reach = Some(sortable::to_f64(worst)).filter(|reach| reach.is_finite() && *reach >= 0.0);
        let limit =
            self.nearness.zip(reach).map(|((column, origin, unit), it)| (column, Circle::new(origin, it * unit)));
        move |doc| {
            limit.as_ref().is_none_or(|(column, circle)| {
                column.values(doc).any(|point| circle.contains(GeoPoint::from_column(point)) != Some(false))
            })
        }
    }

    /// Appends the key of each document.
    pub fn of_batch(&self, batch: &Batch, out: &mut Vec<u64>) -> Result<()> {
        let Some(column) = &self.column else {
            return batch.iter().try_for_each(|(doc, score)| self.of(doc, score).map(|key| out.push(key)));
        };
        for run in batch.docs.chunk_by(|a, b| a / COLUMN_BLOCK == b / COLUMN_BLOCK) {
            let block = column.block(run[0] / COLUMN_BLOCK);
            let stored = run.iter().map(|doc| block.value(doc % COLUMN_BLOCK));
            match (block.shape, &self.criterion.kind) {
                (Shape::Full, Kind::Number(sort)) if sort.is_direct() => {
                    out.extend(stored.map(|rank| rank ^ self.flip))
                }
                (Shape::Full, _) => out.extend(stored.map(|value| self.of_stored(value))),
                _ => out.extend(run.iter().map(|&doc| self.pick(block.indices(doc).map(|index| block.value(index))))),
            }
        }
        Ok(())
    }

    /// No document of the segment has a key outside these two.
    pub fn segment_bounds(&self) -> (u64, u64) {
        self.bounds(|column| (column.min(), column.max(), column.is_full()))
    }

    /// No document of these column blocks has a key outside these two.
    #[inline]
    pub fn block_bounds(&self, blocks: Range<u32>) -> (u64, u64) {
        self.bounds(|column| {
            let all = blocks.clone().filter_map(|block| column.bounds(block));
            let (min, max) = all.fold((u64::MAX, 0), |(min, max), (low, high)| (min.min(low), max.max(high)));
            (min, max, column.is_full() || blocks.clone().all(|block| column.block(block).shape == Shape::Full))
        })
    }

    /// `extent` gives the least and greatest stored value, and whether every document has one.
    #[inline]
    fn bounds(&self, extent: impl FnOnce(&Column<'a>) -> (u64, u64, bool)) -> (u64, u64) {
        let column = match (&self.criterion.kind, &self.column) {
            _ if !self.has_bounds() => return (0, u64::MAX),
            (_, None) => return (self.missing, self.missing),
            // Even a mean can be rounded to outside the values.
            (Kind::Number(sort), Some(column))
                if !matches!(sort.mode, SortMode::Min | SortMode::Max) && !column.is_single_valued() =>
            {
                return (0, u64::MAX);
            }
            (_, Some(column)) => column,
        };
        let (min, max, is_full) = extent(column);
        if min > max {
            return (self.missing, self.missing);
        }
        let (one, other) = (self.of_stored(min), self.of_stored(max));
        let also = if is_full { one } else { self.missing };
        (one.min(other).min(also), one.max(other).max(also))
    }

    /// The key that a document of this segment would have with this value.
    pub fn of_value(&self, value: &SortValue) -> u64 {
        match value {
            SortValue::Missing => match self.criterion.kind {
                Kind::Term(TermSort { missing_first: true, .. }) => 0,
                _ => u64::MAX,
            },
            SortValue::Long(number) => sortable::from_i64(*number) ^ self.flip,
            SortValue::Unsigned(number) => number ^ self.flip,
            SortValue::Float(number) => sortable::from_f32(*number) ^ self.flip,
            SortValue::Double(number) => sortable::from_f64(*number) ^ self.flip,
            SortValue::Bytes(term) => match &self.criterion.kind {
                Kind::Term(TermSort { lead, .. }) if !lead.is_empty() => self.of_term(&[&lead[..], term].concat()),
                _ => self.of_term(term),
            },
            SortValue::Ip(address) => self.of_term(address),
        }
    }

    fn of_term(&self, term: &[u8]) -> u64 {
        let place = match (self.texts(), self.terms) {
            (Some(texts), _) => texts.binary_search_by(|text| text.as_slice().cmp(term)),
            (_, Some(terms)) => {
                terms.get(term).map(|info| info.ord as usize).ok_or_else(|| terms.lower_bound(term) as usize)
            }
            _ => Err(0),
        };
        let before = match place {
            Ok(ord) => return self.of_stored(ord as u64),
            Err(before) => before as u64,
        };
        let to_substitute = match &self.criterion.kind {
            Kind::Term(TermSort { substitute: Some(substitute), .. }) => term.cmp(substitute),
            _ => Ordering::Equal,
        };
        (before * TERM_SPACING + (2 + to_substitute as i64) as u64) ^ self.flip
    }

    /// The value of a document with this key.
    pub fn value(&self, key: u64) -> SortValue {
        let rank = key ^ self.flip;
        match (&self.criterion.kind, self.terms) {
            (Kind::Score, _) => Shown::Float.value(rank),
            (Kind::Number(sort), _) => sort.shown.value(rank),
            (Kind::Term(sort), _)
                if key != self.missing
                    && let Some(texts) = self.texts() =>
            {
                sort.shown(&texts[(rank / TERM_SPACING - 1) as usize])
            }
            (Kind::Term(sort), Some(terms)) if key != self.missing => {
                sort.shown(&terms.term((rank / TERM_SPACING - 1) as u32))
            }
            (Kind::Term(sort), _) => sort.substitute.as_ref().map_or(SortValue::Missing, |term| sort.shown(term)),
        }
    }
}
