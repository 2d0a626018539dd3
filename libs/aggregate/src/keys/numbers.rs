//! Keys that are numbers.

use std::cmp::Ordering;

use hashbrown::HashMap;
use shoal_dsl::aggs::{Cells, Histogram};
use shoal_geo::GeoPoint;
use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_reduce::aggs::{Key, Real};

use super::{Keys, SKIP, Selector, Steps, Visit};
use crate::memory::{Memory, table_entry};
use crate::values::number_key;

/// Ids for 64-bit keys.
#[derive(Default)]
pub struct NumberIds {
    ids: HashMap<u64, u32>,
    pub keys: Vec<u64>,
    /// Whether new keys are skipped.
    is_closed: bool,
}

impl NumberIds {
    /// `wanted` is asked once for each key.
    #[inline]
    pub fn id(&mut self, key: u64, memory: &mut Memory, wanted: impl FnOnce() -> bool) -> Result<u32> {
        match self.ids.get(&key) {
            Some(&id) => Ok(id),
            None if self.is_closed => Ok(SKIP),
            None => self.insert(key, wanted(), memory),
        }
    }

    #[inline(never)]
    fn insert(&mut self, key: u64, wanted: bool, memory: &mut Memory) -> Result<u32> {
        memory.charge(table_entry::<(u64, u32)>())?;
        let id = if wanted { self.keys.len() as u32 } else { SKIP };
        if wanted {
            memory.push(&mut self.keys, key)?;
        }
        self.ids.insert(key, id);
        Ok(id)
    }
}

/// Each value is a key.
pub struct NumberKeys {
    codec: NumberCodec,
    selector: Selector,
    ids: NumberIds,
}

impl NumberKeys {
    pub fn new(codec: NumberCodec, selector: Selector) -> Self {
        Self { codec, selector, ids: NumberIds::default() }
    }
}

impl Keys<'_> for NumberKeys {
    const MONOTONIC: bool = false;

    #[inline]
    fn id(&mut self, value: u64, memory: &mut Memory) -> Result<u32> {
        self.ids.id(value, memory, || self.selector.accepts(|| number_key(self.codec, value)))
    }

    fn count(&self) -> u32 {
        self.ids.keys.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        number_key(self.codec, self.ids.keys[id as usize])
    }

    fn compare(&self, a: u32, b: u32) -> Ordering {
        self.ids.keys[a as usize].cmp(&self.ids.keys[b as usize])
    }

    fn narrow(&mut self, _: &[u32]) {
        self.ids.is_closed = true;
    }
}

/// A key is the cell that a point lies in.
pub struct CellKeys<'a> {
    pub cells: &'a Cells,
    pub ids: NumberIds,
}

impl CellKeys<'_> {
    #[inline]
    pub fn cell(cells: &Cells, value: u64) -> Option<u64> {
        let point = GeoPoint::from_column(value);
        cells.bounds.is_none_or(|bounds| bounds.contains(point)).then(|| cells.grid.cell(point))
    }
}

impl Keys<'_> for CellKeys<'_> {
    const MONOTONIC: bool = false;

    #[inline]
    fn id(&mut self, value: u64, memory: &mut Memory) -> Result<u32> {
        Self::cell(self.cells, value).map_or(Ok(SKIP), |cell| self.ids.id(cell, memory, || true))
    }

    fn count(&self) -> u32 {
        self.ids.keys.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        Key::Unsigned(self.ids.keys[id as usize])
    }
}

/// A key is a number of intervals.
pub struct HistogramKeys<'a> {
    codec: NumberCodec,
    histogram: &'a Histogram,
    ids: NumberIds,
}

impl<'a> HistogramKeys<'a> {
    pub fn new(codec: NumberCodec, histogram: &'a Histogram) -> Self {
        Self { codec, histogram, ids: NumberIds::default() }
    }
}

impl Keys<'_> for HistogramKeys<'_> {
    const MONOTONIC: bool = true;

    #[inline]
    fn id(&mut self, value: u64, memory: &mut Memory) -> Result<u32> {
        let steps = self.histogram.steps(self.codec.to_f64(value));
        self.ids.id(steps.to_bits(), memory, || {
            // OpenSearch leaves the offset out here.
            let (start, bounds) = (steps * self.histogram.interval, self.histogram.hard_bounds);
            bounds.min.is_none_or(|min| start >= min) && bounds.max.is_none_or(|max| start <= max)
        })
    }

    fn count(&self) -> u32 {
        self.ids.keys.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        Key::Double(Real(f64::from_bits(self.ids.keys[id as usize])))
    }
}

impl Steps<'_> for HistogramKeys<'_> {
    fn between(&mut self, from: u64, to: u64, memory: &mut Memory, visit: Visit) -> Result<()> {
        let (histogram, bounds) = (self.histogram, self.histogram.hard_bounds);
        let first = histogram.steps(self.codec.to_f64(from).max(bounds.min.unwrap_or(f64::MIN)));
        let last = histogram.steps(self.codec.to_f64(to).min(bounds.max.unwrap_or(f64::MAX)));
        for steps in (0u64..).map(|step| first + step as f64).take_while(|&steps| steps <= last) {
            visit(self.ids.id(steps.to_bits(), memory, || true)?, memory)?;
        }
        Ok(())
    }
}
