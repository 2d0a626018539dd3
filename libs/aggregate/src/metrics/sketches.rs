//! Metrics that keep a sketch for each owner, such as `percentiles` and `cardinality`.

use shoal_mapping::NumberCodec;
use shoal_model::{Error, ErrorKind, Result};
use shoal_reduce::aggs::{Distinct, Partial, Quantiles};
use shoal_rows::sortable;
use shoal_segment::LiveSegment;

use crate::batch::{Batch, Owners};
use crate::collector::{Collector, Run};
use crate::keys::mix;
use crate::memory::Memory;
use crate::values::{Reader, to_doubles};

pub trait Sketch: Clone {
    type Item: Copy;

    fn insert(&mut self, item: Self::Item);

    /// On the heap.
    fn bytes(&self) -> usize {
        0
    }

    fn into_partial(self) -> Partial;
}

impl Sketch for Distinct {
    type Item = u64;

    #[inline]
    fn insert(&mut self, hash: u64) {
        self.add(hash);
    }

    fn bytes(&self) -> usize {
        self.heap_bytes()
    }

    fn into_partial(self) -> Partial {
        Partial::Distinct(self)
    }
}

impl Sketch for Quantiles {
    type Item = f64;

    #[inline]
    fn insert(&mut self, value: f64) {
        self.add(value);
    }

    fn bytes(&self) -> usize {
        self.heap_bytes()
    }

    fn into_partial(self) -> Partial {
        Partial::Quantiles(self)
    }
}

/// Turns column values into what a sketch takes.
pub trait Feed<'a> {
    type Item;

    fn enter(&mut self, _reader: &Reader<'a>, _segment: &'a LiveSegment, _memory: &mut Memory) -> Result<()> {
        Ok(())
    }

    /// Replaces `items` with one for each value.
    fn convert(&mut self, values: &[u64], items: &mut Vec<Self::Item>, memory: &mut Memory) -> Result<()>;
}

pub struct Doubles {
    pub codec: NumberCodec,
    pub is_for_hdr: bool,
}

impl Feed<'_> for Doubles {
    type Item = f64;

    fn convert(&mut self, values: &[u64], doubles: &mut Vec<f64>, _: &mut Memory) -> Result<()> {
        to_doubles(self.codec, values, doubles);
        match doubles.iter().take_while(|_| self.is_for_hdr).find(|&&value| value < 0.0) {
            Some(value) => Err(Error::new(
                ErrorKind::ArrayIndexOutOfBounds,
                format!(
                    "The value {value:?} is out of bounds for an HDR histogram: negative values cannot be recorded"
                ),
            )),
            None => Ok(()),
        }
    }
}

/// A number hashes alike in all the integer types, and in all the others.
pub struct NumberHashes(pub NumberCodec);

impl Feed<'_> for NumberHashes {
    type Item = u64;

    fn convert(&mut self, values: &[u64], hashes: &mut Vec<u64>, _: &mut Memory) -> Result<()> {
        hashes.clear();
        match self.0 {
            NumberCodec::I64 => hashes.extend(values.iter().map(|&value| mix(sortable::to_i64(value) as u64))),
            NumberCodec::U64 => hashes.extend(values.iter().map(|&value| mix(value))),
            codec => hashes.extend(values.iter().map(|&value| mix(codec.to_f64(value).to_bits()))),
        }
        Ok(())
    }
}

pub struct SketchCollector<'a, F, S: Sketch> {
    reader: Reader<'a>,
    feed: F,
    empty: S,
    by_owner: Vec<S>,
    items: Vec<S::Item>,
}

impl<'a, F, S: Sketch> SketchCollector<'a, F, S> {
    pub fn new(reader: Reader<'a>, feed: F, empty: S) -> Self {
        Self { reader, feed, empty, by_owner: Vec::new(), items: Vec::new() }
    }
}

/// Returns by how many bytes the sketch grew.
#[inline]
pub fn insert_all<S: Sketch>(sketch: &mut S, items: impl IntoIterator<Item = S::Item>) -> usize {
    let before = sketch.bytes();
    items.into_iter().for_each(|item| sketch.insert(item));
    sketch.bytes().saturating_sub(before)
}

pub fn partial_of<S: Sketch>(sketch: Option<&S>, run: &mut Run) -> Result<Partial> {
    let Some(sketch) = sketch else { return Ok(Partial::Empty) };
    run.memory.charge(sketch.bytes())?;
    Ok(sketch.clone().into_partial())
}

impl<'a, F: Feed<'a, Item = S::Item>, S: Sketch> Collector<'a> for SketchCollector<'a, F, S> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.reader.enter(segment, run)?;
        self.feed.enter(&self.reader, segment, &mut run.memory)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        run.memory.extend_to(&mut self.by_owner, batch.owners.limit(), &self.empty)?;
        self.reader.owned_values(batch, run, |owners, values, run| {
            self.feed.convert(values, &mut self.items, &mut run.memory)?;
            let (sketches, items) = (&mut self.by_owner[..], self.items.iter().copied());
            run.memory.charge(match owners {
                Owners::One(owner) => insert_all(&mut sketches[owner as usize], items),
                Owners::Each { owners, .. } => owners
                    .iter()
                    .zip(items)
                    .map(|(&owner, item)| insert_all(&mut sketches[owner as usize], [item]))
                    .sum(),
            })
        })
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        partial_of(self.by_owner.get(owner as usize), run)
    }
}
