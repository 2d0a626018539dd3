//! The keys of `variable_width_histogram`: the first values are cut into clusters of equal size, and each later one
//! joins the nearest cluster or, if that is far, starts a new one.

use shoal_dsl::aggs::VariableWidth;
use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_reduce::aggs::{Key, Real};
use shoal_segment::LiveSegment;

use super::keyed::Distinct;
use super::{Grouper, Sink, Surveyor};
use crate::batch::Batch;
use crate::collector::Run;
use crate::memory::Memory;
use crate::values::Reader;

pub struct Clusters<'a> {
    reader: Reader<'a>,
    codec: NumberCodec,
    first_values: Vec<f64>,
    /// The cluster of each of the first values, last first.
    first_ids: Vec<u32>,
    found: Found<'a>,
    distinct: Distinct,
}

struct Found<'a> {
    histogram: &'a VariableWidth,
    clusters: Vec<Cluster>,
    /// Ids, by their centres.
    ascending: Vec<u32>,
}

struct Cluster {
    centre: f64,
    min: f64,
    max: f64,
    size: f64,
}

impl Found<'_> {
    fn start(&mut self, place: usize, value: f64, memory: &mut Memory) -> Result<u32> {
        let id = self.clusters.len() as u32;
        memory.push(&mut self.clusters, Cluster { centre: value, min: value, max: value, size: 1.0 })?;
        memory.reserve(&mut self.ascending, self.clusters.len())?;
        self.ascending.insert(place, id);
        Ok(id)
    }

    fn join(&mut self, id: u32, value: f64) -> u32 {
        let Cluster { centre, min, max, size } = &mut self.clusters[id as usize];
        (*centre, *min, *max, *size) =
            ((*centre * *size + value) / (*size + 1.0), min.min(value), max.max(value), *size + 1.0);
        id
    }

    fn add(&mut self, value: f64, memory: &mut Memory) -> Result<u32> {
        let centre = |place: usize| self.clusters[self.ascending[place] as usize].centre;
        let Some(last) = self.ascending.len().checked_sub(1) else { return self.start(0, value, memory) };
        let above = self.ascending.partition_point(|&id| self.clusters[id as usize].centre < value);
        let distance = |place: usize| (centre(place) - value).abs();
        let (lower, upper) = (above.saturating_sub(1), above.min(last));
        let nearest = if distance(lower) < distance(upper) { lower } else { upper };
        let usual_gap = (centre(last) - centre(0)) / last as f64;
        if distance(nearest) > 2.0 * usual_gap && self.clusters.len() < self.histogram.shard_size {
            return self.start(above, value, memory);
        }
        Ok(self.join(self.ascending[nearest], value))
    }
}

impl<'a> Clusters<'a> {
    pub fn new(histogram: &'a VariableWidth, reader: Reader<'a>, codec: NumberCodec) -> Self {
        let found = Found { histogram, clusters: Vec::new(), ascending: Vec::new() };
        Self { reader, codec, first_values: Vec::new(), first_ids: Vec::new(), found, distinct: Distinct::default() }
    }
}

impl<'a> Surveyor<'a> for Clusters<'a> {
    fn survey(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        let wanted = self.found.histogram.initial_buffer;
        if self.first_values.len() == wanted {
            return Ok(());
        }
        self.reader.entries(batch, run, |entries, run| {
            let mut values = entries.values.iter().take(wanted - self.first_values.len());
            values.try_for_each(|&value| run.memory.push(&mut self.first_values, self.codec.to_f64(value)))
        })
    }

    fn settle(&mut self, run: &mut Run) -> Result<()> {
        let count = self.first_values.len();
        run.memory.charge(count * size_of::<usize>())?;
        run.memory.zeros(&mut self.first_ids, count)?;
        let mut places: Vec<usize> = (0..count).collect();
        places.sort_by_key(|&place| Real(self.first_values[place]));
        for members in places.chunks(count.div_ceil(self.found.histogram.shard_size * 3 / 4).max(1)) {
            let id = self.found.start(self.found.clusters.len(), self.first_values[members[0]], &mut run.memory)?;
            for &place in &members[1..] {
                self.found.join(id, self.first_values[place]);
            }
            members.iter().for_each(|place| self.first_ids[count - 1 - place] = id);
        }
        Ok(())
    }
}

impl<'a> Grouper<'a> for Clusters<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.reader.enter(segment, run)
    }

    fn group(&mut self, batch: Batch, run: &mut Run, sink: Sink) -> Result<()> {
        self.reader.entries(batch, run, |entries, run| {
            self.distinct.ids.clear();
            for &value in entries.values {
                let id = self
                    .first_ids
                    .pop()
                    .map_or_else(|| self.found.add(self.codec.to_f64(value), &mut run.memory), Ok)?;
                self.distinct.ids.push(id);
            }
            self.distinct.send(&entries, run, sink)
        })
    }

    fn count(&self) -> u32 {
        self.found.clusters.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        let Cluster { centre, min, max, .. } = self.found.clusters[id as usize];
        Key::Tuple([centre, min, max].map(|value| Key::Double(Real(value))).into())
    }
}
