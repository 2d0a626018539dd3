//! The four kinds of histogram.

use serde_json::Value;
use shoal_dsl::aggs::{
    AUTO_UNITS, Aggregation, AutoDateHistogram, Bounds, DateHistogram, Histogram, Layout, ValueType, VariableWidth,
};
use shoal_dsl::json;
use shoal_model::{Error, Result};
use shoal_reduce::aggs::{BucketSet, Format, Partial};
use shoal_segment::LiveSegment;

use super::Buckets;
use crate::batch::Batch;
use crate::collector::{Boxed, Builder, Collector, Place, Run};
use crate::groupers::{AutoDates, BoxedGrouper, Clusters, Keyed, RangeCover, Spread, Surveyor};
use crate::keys::{DateKeys, HistogramKeys};
use crate::recording::{Event, Recording};
use crate::values::Meaning;

pub fn histogram<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    histogram: &'a Histogram,
    place: Place,
) -> Result<Boxed<'a>> {
    let values = builder.values(aggregation, &histogram.source, ValueType::Double)?;
    let grouper: BoxedGrouper = match values.meaning {
        Meaning::Numbers(codec) => Box::new(Keyed::new(values.reader, HistogramKeys::new(codec, histogram))),
        Meaning::Ranges(Some(codec)) => Box::new(Spread::new(
            values.reader,
            RangeCover(HistogramKeys::new(codec, histogram)),
            builder.input.max_buckets,
        )),
        _ => return Err(values.refusal()),
    };
    build(builder, aggregation, grouper, &histogram.layout, place)
}

pub fn date_histogram<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    histogram: &'a DateHistogram,
    place: Place,
) -> Result<Boxed<'a>> {
    let values = builder.values(aggregation, &histogram.source, ValueType::Date)?;
    let millis = |bound: &Value| match bound {
        Value::String(text) => values.double(text).map(|millis| millis as i64),
        number => json::long("bounds", number),
    };
    let (extended, hard) = (histogram.extended_bounds.try_map(millis)?, histogram.hard_bounds.try_map(millis)?);
    // OpenSearch rounds bounds as if there were no offset, and then moves only the extended ones by it.
    let offset = histogram.offset;
    let moved = |millis: &i64| Ok(histogram.rounding.round(millis.saturating_add(offset)));
    let unmoved = |bounds: &Bounds<i64>| bounds.try_map(|millis| moved(millis).map(|key| key.saturating_sub(offset)));
    extended.check_inside(&Bounds::default())?;
    unmoved(&extended)?.check_inside(&unmoved(&hard)?)?;
    builder.shapes[aggregation.id].extended_bounds = extended.try_map(moved)?;
    let hard = unmoved(&hard)?;
    let keys = |codec, hard| DateKeys::new(codec, histogram.rounding.clone(), hard);
    // For ranges, the bucket of the upper bound is included.
    let wider = Bounds { max: hard.max.map(|max| max.saturating_add(1)), ..hard };
    let grouper: BoxedGrouper = match values.meaning {
        Meaning::Numbers(codec) => Box::new(Keyed::new(values.reader, keys(codec, hard))),
        Meaning::Ranges(Some(codec)) if matches!(values.format, Format::Date(..)) => {
            Box::new(Spread::new(values.reader, RangeCover(keys(codec, wider)), builder.input.max_buckets))
        }
        _ => return Err(values.refusal()),
    };
    build(builder, aggregation, grouper, &histogram.layout, place)
}

fn build<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    grouper: BoxedGrouper<'a>,
    layout: &Layout,
    place: Place,
) -> Result<Boxed<'a>> {
    let below = place.below_many(layout.min_doc_count <= 1);
    let limit = below.always_shown.then_some(builder.input.max_buckets);
    Ok(Box::new(HistogramCollector {
        grouper,
        buckets: Buckets { limit, ..Buckets::new(builder.siblings(&aggregation.children, below)?) },
    }))
}

struct HistogramCollector<'a> {
    grouper: BoxedGrouper<'a>,
    buckets: Buckets<'a>,
}

impl<'a> Collector<'a> for HistogramCollector<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.buckets.play(&mut *self.grouper, Event::Enter(segment), run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        self.buckets.play(&mut *self.grouper, Event::Batch(batch), run)
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.buckets.set(self.buckets.pairs.of(owner), |id| self.grouper.key(id), run).map(Partial::Buckets)
    }
}

pub fn auto_date_histogram<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    histogram: &'a AutoDateHistogram,
    place: Place,
) -> Result<Boxed<'a>> {
    let most =
        builder.input.max_buckets / AUTO_UNITS[histogram.finest.min(AUTO_UNITS.len() - 2)].2.last().unwrap_or(&1);
    if histogram.buckets > most {
        return Err(Error::illegal_argument(format!("buckets must be less than {most}")));
    }
    let values = builder.values(aggregation, &histogram.source, ValueType::Date)?;
    let codec = values.codec()?;
    surveyed(builder, aggregation, AutoDates::new(histogram, values.reader, codec), place)
}

pub fn variable_width<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    histogram: &'a VariableWidth,
    place: Place,
) -> Result<Boxed<'a>> {
    let most = builder.input.max_buckets;
    if histogram.buckets > most {
        return Err(Error::illegal_argument(format!("buckets must be less than {most}")));
    }
    let values = builder.values(aggregation, &histogram.source, ValueType::Double)?;
    let codec = values.codec()?;
    surveyed(builder, aggregation, Clusters::new(histogram, values.reader, codec), place)
}

fn surveyed<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    surveyor: impl Surveyor<'a> + 'a,
    place: Place,
) -> Result<Boxed<'a>> {
    let buckets = Buckets::new(builder.siblings(&aggregation.children, place.below_many(false))?);
    Ok(Box::new(Surveyed { surveyor, recording: Recording::default(), buckets }))
}

/// Places its documents in a second pass, so that no bucket ever has to be split or joined on the shard.
struct Surveyed<'a, S> {
    surveyor: S,
    recording: Recording<'a>,
    buckets: Buckets<'a>,
}

impl<'a, S: Surveyor<'a>> Collector<'a> for Surveyed<'a, S> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.recording.add(Event::Enter(segment), run)?;
        self.surveyor.enter(segment, run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        self.recording.add(Event::Batch(batch), run)?;
        self.surveyor.survey(batch, run)
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.surveyor.settle(run)?;
        std::mem::take(&mut self.recording)
            .replay(run, |event, run| self.buckets.play(&mut self.surveyor, event, run))?;
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        let set = self.buckets.set(self.buckets.pairs.of(owner), |id| self.surveyor.key(id), run)?;
        Ok(Partial::Buckets(BucketSet { level: self.surveyor.level(owner), ..set }))
    }
}
