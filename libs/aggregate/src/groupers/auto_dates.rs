//! The keys of `auto_date_histogram`: for each owner, the finest unit that its dates on this shard allow.

use shoal_dsl::aggs::{AUTO_UNITS, AutoDateHistogram, Bounds};
use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_reduce::aggs::Key;
use shoal_segment::LiveSegment;

use super::keyed::Distinct;
use super::{Grouper, Ids, Sink, Surveyor};
use crate::batch::{Batch, Docs, Owners};
use crate::collector::Run;
use crate::keys::{DateKeys, Keys};
use crate::values::Reader;

const LEVELS: u32 = AUTO_UNITS.len() as u32;
const HOUR: f64 = 3_600_000.0;
/// The longest that each unit can be, in milliseconds, even across a change of the clocks.
const LONGEST: [f64; LEVELS as usize - 1] = [1_000.0, 60_000.0, 1.5 * HOUR, 25.0 * HOUR, 745.0 * HOUR];

pub struct AutoDates<'a> {
    histogram: &'a AutoDateHistogram,
    reader: Reader<'a>,
    codec: NumberCodec,
    /// By owner: the least and the greatest value.
    spans: Vec<(u64, u64)>,
    levels: Vec<u8>,
    /// By level. An id is that of a key there times [`LEVELS`], plus the level.
    keys: Vec<DateKeys>,
    distinct: Distinct,
}

impl<'a> AutoDates<'a> {
    pub fn new(histogram: &'a AutoDateHistogram, reader: Reader<'a>, codec: NumberCodec) -> Self {
        let keys = (0..AUTO_UNITS.len())
            .map(|level| DateKeys::new(codec, histogram.rounding(level), Bounds::default()))
            .collect();
        Self { histogram, reader, codec, spans: Vec::new(), levels: Vec::new(), keys, distinct: Distinct::default() }
    }
}

#[inline]
fn id(keys: &mut [DateKeys], level: u8, value: u64, run: &mut Run) -> Result<u32> {
    Ok(keys[usize::from(level)].id(value, &mut run.memory)? * LEVELS + u32::from(level))
}

impl<'a> Surveyor<'a> for AutoDates<'a> {
    fn survey(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        run.memory.extend_to(&mut self.spans, batch.owners.limit(), &(u64::MAX, 0))?;
        let mut cover = |owner: u32, value: u64| {
            let (min, max) = &mut self.spans[owner as usize];
            (*min, *max) = (value.min(*min), value.max(*max));
        };
        if let (Docs::Span { start, end }, Owners::One(owner), Some((min, max))) =
            (batch.docs, batch.owners, self.reader.bounds(batch))
            && self.reader.block(batch).is_none_or(|block| block.docs() == (start..end))
        {
            [min, max].into_iter().for_each(|value| cover(owner, value));
            return Ok(());
        }
        self.reader.owned_values(batch, run, |owners, values, _| {
            values.iter().enumerate().for_each(|(entry, &value)| cover(owners.get(entry), value));
            Ok(())
        })
    }

    /// A shard must not be coarser than the answer, so it leaves a unit only if the dates surely span too many.
    fn settle(&mut self, run: &mut Run) -> Result<()> {
        run.memory.charge(self.spans.len())?;
        let level = |&(min, max): &(u64, u64)| {
            let span = if min < max { self.codec.to_f64(max) - self.codec.to_f64(min) } else { 0.0 };
            let may_fit = |&level: &usize| span <= (self.histogram.most_units(level) + 1) as f64 * LONGEST[level];
            (self.histogram.finest..LONGEST.len()).find(may_fit).unwrap_or(LONGEST.len()) as u8
        };
        self.levels = self.spans.iter().map(level).collect();
        Ok(())
    }

    fn level(&self, owner: u32) -> u8 {
        self.levels.get(owner as usize).copied().unwrap_or(0)
    }
}

impl<'a> Grouper<'a> for AutoDates<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.reader.enter(segment, run)
    }

    fn group(&mut self, batch: Batch, run: &mut Run, sink: Sink) -> Result<()> {
        if let (Owners::One(owner), Some((min, max))) = (batch.owners, self.reader.bounds(batch)) {
            let level = self.levels[owner as usize];
            let first = id(&mut self.keys, level, min, run)?;
            if first == id(&mut self.keys, level, max, run)? {
                return sink(batch, Ids::All(first), run);
            }
        }
        self.reader.entries(batch, run, |entries, run| {
            self.distinct.ids.clear();
            for (entry, &value) in entries.values.iter().enumerate() {
                self.distinct.ids.push(id(
                    &mut self.keys,
                    self.levels[entries.batch.owner(entry) as usize],
                    value,
                    run,
                )?);
            }
            self.distinct.send(&entries, run, sink)
        })
    }

    fn count(&self) -> u32 {
        self.keys.iter().map(|keys| keys.count() * LEVELS).max().unwrap_or(0)
    }

    fn key(&self, id: u32) -> Key {
        self.keys[(id % LEVELS) as usize].key(id / LEVELS)
    }
}
