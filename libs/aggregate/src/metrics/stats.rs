//! `min`, `max`, `sum`, `avg`, `value_count`, `stats` and `extended_stats`.

use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_reduce::aggs::{Partial, Stats};
use shoal_segment::LiveSegment;

use crate::batch::{Batch, Docs, Owners};
use crate::collector::{Collector, Run};
use crate::values::{Reader, to_doubles};

/// What is computed beside the count.
#[derive(Clone, Copy)]
pub struct Needs {
    pub extremes: bool,
    pub sum: bool,
    pub squares: bool,
}

pub struct StatsCollector<'a> {
    reader: Reader<'a>,
    totals: Totals,
}

struct Totals {
    codec: NumberCodec,
    needs: Needs,
    by_owner: Vec<Stats>,
    doubles: Vec<f64>,
}

impl<'a> StatsCollector<'a> {
    pub fn new(reader: Reader<'a>, codec: NumberCodec, needs: Needs) -> Self {
        Self { reader, totals: Totals { codec, needs, by_owner: Vec::new(), doubles: Vec::new() } }
    }

    /// A block that matches whole has its count and extremes in its header.
    fn add_header(&mut self, batch: Batch, owner: u32) -> bool {
        let (Docs::Span { start, end }, false) = (batch.docs, self.totals.needs.sum || !self.reader.is_plain()) else {
            return false;
        };
        let whole = self.reader.block(batch).filter(|block| block.docs() == (start..end));
        whole.inspect(|block| self.totals.add_summary(owner, block.value_count.into(), block.min, block.max)).is_some()
    }
}

impl Totals {
    fn add_summary(&mut self, owner: u32, count: u64, min: u64, max: u64) {
        let stats = &mut self.by_owner[owner as usize];
        stats.count += count;
        stats.min = stats.min.min(self.codec.to_f64(min));
        stats.max = stats.max.max(self.codec.to_f64(max));
    }

    fn add_all(&mut self, owner: u32, values: &[u64]) {
        if self.needs.extremes {
            let (min, max) = values.iter().fold((u64::MAX, 0), |(min, max), &value| (min.min(value), max.max(value)));
            self.add_summary(owner, 0, min, max);
        }
        let stats = &mut self.by_owner[owner as usize];
        stats.count += values.len() as u64;
        if self.needs.sum {
            to_doubles(self.codec, values, &mut self.doubles);
            stats.sum.add_all(&self.doubles, |value| value);
        }
        if self.needs.squares {
            stats.squares.add_all(&self.doubles, |value| value * value);
        }
    }

    fn add_each(&mut self, owners: &[u32], values: &[u64]) {
        to_doubles(self.codec, values, &mut self.doubles);
        let (needs, by_owner) = (self.needs, &mut self.by_owner[..]);
        for (&owner, &value) in owners.iter().zip(&self.doubles) {
            let stats = &mut by_owner[owner as usize];
            stats.count += 1;
            if needs.extremes {
                stats.min = if value < stats.min { value } else { stats.min };
                stats.max = if value > stats.max { value } else { stats.max };
            }
            if needs.sum {
                stats.sum.add(value);
            }
            if needs.squares {
                stats.squares.add(value * value);
            }
        }
    }
}

impl<'a> Collector<'a> for StatsCollector<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.reader.enter(segment, run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        run.memory.extend_to(&mut self.totals.by_owner, batch.owners.limit(), &Stats::default())?;
        if matches!(batch.owners, Owners::One(owner) if self.add_header(batch, owner)) {
            return Ok(());
        }
        self.reader.owned_values(batch, run, |owners, values, _| {
            match owners {
                Owners::One(owner) => self.totals.add_all(owner, values),
                Owners::Each { owners, .. } => self.totals.add_each(owners, values),
            }
            Ok(())
        })
    }

    fn partial(&self, owner: u32, _: &mut Run) -> Result<Partial> {
        Ok(self.totals.by_owner.get(owner as usize).map_or(Partial::Empty, |stats| Partial::Stats(*stats)))
    }
}
