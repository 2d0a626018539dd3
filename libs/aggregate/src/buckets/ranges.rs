//! `range`, `date_range`, `geo_distance` and `ip_range`.

use serde_json::Value;
use shoal_dsl::aggs::{Aggregation, Distance, IpRanges, RangeOf, Ranges, ValueType};
use shoal_dsl::json;
use shoal_geo::GeoPoint;
use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_reduce::aggs::{Format, Partial};
use shoal_segment::LiveSegment;

use super::Buckets;
use crate::batch::Batch;
use crate::collector::{Boxed, Builder, Collector, Place, Run};
use crate::values::{Meaning, Reader, to_doubles};

pub fn ranges<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    ranges: &'a Ranges,
    place: Place,
) -> Result<Boxed<'a>> {
    let (assumed, lowest) = match ranges.of {
        RangeOf::Numbers => (ValueType::Double, f64::NEG_INFINITY),
        RangeOf::Dates => (ValueType::Date, f64::NEG_INFINITY),
        RangeOf::Distances(_) => (ValueType::Point, 0.0),
    };
    let values = builder.values(aggregation, &ranges.source, assumed)?;
    let line = match (&ranges.of, values.meaning) {
        (RangeOf::Distances(distance), Meaning::Points) => Line::Distances(distance),
        (RangeOf::Numbers | RangeOf::Dates, Meaning::Numbers(codec)) => Line::Numbers(codec),
        _ => return Err(values.refusal()),
    };
    // In a `date_range` even a number is read in the field's format, which may count seconds.
    let numbers_are_dates = assumed == ValueType::Date && matches!(values.format, Format::Date(..));
    let end = |end: &Option<Value>, open: f64| match end {
        None => Ok(open),
        Some(Value::String(text)) => values.double(text),
        Some(number) if numbers_are_dates => values.double(&json::long("ranges", number)?.to_string()),
        Some(number) => json::double("ranges", number),
    };
    builder.run.memory.charge(2 * ranges.ranges.len() * size_of::<(f64, f64)>())?;
    let ends = ranges.ranges.iter().map(|range| Ok((end(&range.from, lowest)?, end(&range.to, f64::INFINITY)?)));
    let ends: Vec<_> = ends.collect::<Result<_>>()?;
    builder.shapes[aggregation.id].ranges.clone_from(&ends);
    build(builder, aggregation, values.reader, line, ends, place)
}

pub fn ip_ranges<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    ranges: &'a IpRanges,
    place: Place,
) -> Result<Boxed<'a>> {
    let values = builder.values(aggregation, &ranges.source, ValueType::Ip)?;
    if !matches!((values.meaning, &values.format), (Meaning::Terms, Format::Ip)) {
        return Err(values.refusal());
    }
    // The buckets have names, which must not be read as addresses.
    builder.shapes[aggregation.id].format = Format::Raw;
    builder.run.memory.charge(ranges.ranges.len() * size_of::<(f64, f64)>())?;
    build(
        builder,
        aggregation,
        values.reader,
        Line::Addresses { ranges, missing: None },
        vec![(0.0, 0.0); ranges.ranges.len()],
        place,
    )
}

fn build<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    reader: Reader<'a>,
    line: Line<'a>,
    ends: Vec<(f64, f64)>,
    place: Place,
) -> Result<Boxed<'a>> {
    let buckets = Buckets::new(builder.siblings(&aggregation.children, place.below_many(true))?);
    Ok(Box::new(RangeCollector { reader, line, ends, buckets, doubles: Vec::new() }))
}

/// How values become the doubles that the ends of the ranges are compared with.
enum Line<'a> {
    Numbers(NumberCodec),
    Distances(&'a Distance),
    /// An address is its ordinal in the segment, and one that the segment lacks lies between two.
    Addresses {
        ranges: &'a IpRanges,
        /// The ordinal that the `missing` address is read as, and where it belongs.
        missing: Option<(u64, f64)>,
    },
}

impl Line<'_> {
    fn place_all(&self, values: &[u64], doubles: &mut Vec<f64>) {
        doubles.clear();
        match *self {
            Self::Numbers(codec) => to_doubles(codec, values, doubles),
            Self::Distances(Distance { origin, unit, method }) => {
                doubles.extend(
                    values.iter().map(|&value| method.between(*origin, GeoPoint::from_column(value)) / unit.meters()),
                );
            }
            Self::Addresses { missing, .. } => {
                doubles.extend(values.iter().map(|&value| {
                    missing.filter(|missing| missing.0 == value).map_or(value as f64, |missing| missing.1)
                }));
            }
        }
    }
}

struct RangeCollector<'a> {
    reader: Reader<'a>,
    line: Line<'a>,
    ends: Vec<(f64, f64)>,
    buckets: Buckets<'a>,
    doubles: Vec<f64>,
}

impl<'a> RangeCollector<'a> {
    fn place_addresses(&mut self, segment: &'a LiveSegment) -> Result<()> {
        let Line::Addresses { ranges, missing } = &mut self.line else { return Ok(()) };
        let mut dictionary = self.reader.dictionary(segment)?;
        let filler = self
            .reader
            .has_missing()
            .then(|| dictionary.len() - 1)
            .map(|ordinal| (ordinal, dictionary.term(ordinal).to_vec()));
        let place = |address: &[u8]| match (dictionary.find(address), &filler) {
            (Ok(ordinal), _) => ordinal as f64,
            // It may share a gap with the `missing` address, which takes the middle.
            (Err(next), Some((_, missing))) => next as f64 - 0.5 + 0.25 * f64::from(address.cmp(missing) as i8),
            (Err(next), None) => next as f64 - 0.5,
        };
        let end = |end: Option<u128>, open: f64| end.map_or(open, |address| place(&address.to_be_bytes()));
        self.ends = ranges
            .ranges
            .iter()
            .map(|range| (end(range.from, f64::NEG_INFINITY), end(range.to, f64::INFINITY)))
            .collect();
        *missing = filler.as_ref().map(|(ordinal, address)| (*ordinal as u64, place(address)));
        Ok(())
    }

    /// Adds the batch without reading it, if no range starts or ends among the values of its block.
    fn add_by_bounds(&mut self, batch: Batch, run: &mut Run) -> Result<bool> {
        let Some((min, max)) = self.reader.bounds(batch).filter(|_| !matches!(self.line, Line::Distances(_))) else {
            return Ok(false);
        };
        self.line.place_all(&[min, max], &mut self.doubles);
        let (min, max) = (self.doubles[0], self.doubles[1]);
        if self.ends.iter().any(|&(from, to)| [from, to].into_iter().any(|end| min < end && end <= max)) {
            return Ok(false);
        }
        for (position, _) in (0..).zip(&self.ends).filter(|&(_, &(from, to))| from <= min && max < to) {
            self.buckets.add_all(batch, position, run)?;
        }
        Ok(true)
    }
}

impl<'a> Collector<'a> for RangeCollector<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.reader.enter(segment, run)?;
        self.place_addresses(segment)?;
        self.buckets.enter(segment, run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        if self.add_by_bounds(batch, run)? {
            return Ok(());
        }
        self.reader.entries(batch, run, |entries, run| {
            self.line.place_all(entries.values, &mut self.doubles);
            if matches!(self.line, Line::Distances(_)) {
                entries.sort_within_documents(&mut self.doubles, f64::total_cmp);
            }
            for (position, &(from, to)) in (0..).zip(&self.ends) {
                run.cancel.check()?;
                let holds = |entry: usize| (from <= self.doubles[entry]) & (self.doubles[entry] < to);
                let is_first = |entry| holds(entry) & !(entries.follows_its_like(entry) && holds(entry - 1));
                self.buckets.add_where(entries.batch, position, run, is_first)?;
            }
            Ok(())
        })
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.buckets.listed(owner, self.ends.len(), run)
    }
}
