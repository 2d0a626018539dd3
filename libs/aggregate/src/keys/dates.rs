//! The keys of a date histogram.

use std::collections::BTreeMap;

use shoal_dates::Rounding;
use shoal_dsl::aggs::Bounds;
use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_reduce::aggs::Key;
use shoal_rows::sortable;

use super::numbers::NumberIds;
use super::{Keys, Steps, Visit};
use crate::memory::{Memory, table_entry};

/// The instants that have one key.
#[derive(Clone, Copy, Default)]
struct Period {
    start: i64,
    length: u64,
    id: u32,
}

impl Period {
    #[inline]
    fn holds(self, millis: i64) -> bool {
        millis >= self.start && millis.abs_diff(self.start) < self.length
    }
}

pub struct DateKeys {
    codec: NumberCodec,
    rounding: Rounding,
    /// The interval and the shift, where rounding is arithmetic.
    fixed: Option<(i64, i64)>,
    /// Keys from `min` and below `max`.
    hard_bounds: Bounds<i64>,
    /// Documents mostly come in the order of their times, so the next is likely to fall here too.
    last: Period,
    /// By their starts. Spares asking calendars and time zones twice.
    periods: BTreeMap<i64, Period>,
    ids: NumberIds,
}

impl DateKeys {
    pub fn new(codec: NumberCodec, rounding: Rounding, hard_bounds: Bounds<i64>) -> Self {
        let (last, periods, ids) = Default::default();
        Self { codec, fixed: rounding.as_fixed(), rounding, hard_bounds, last, periods, ids }
    }

    #[inline]
    fn millis(&self, value: u64) -> i64 {
        match self.codec {
            NumberCodec::I64 => sortable::to_i64(value),
            codec => codec.to_f64(value) as i64,
        }
    }

    #[inline]
    fn fixed_start(&self, millis: i64) -> Option<i64> {
        self.fixed.map(|(interval, shift)| millis.saturating_sub(millis.saturating_sub(shift).rem_euclid(interval)))
    }

    /// The key of a value. Where rounding is arithmetic, it leaves nothing behind.
    #[inline]
    pub fn round(&mut self, value: u64, memory: &mut Memory) -> Result<i64> {
        match self.fixed_start(self.millis(value)) {
            Some(start) => Ok(start),
            None => self.id(value, memory).map(|_| self.last.start),
        }
    }

    fn period(&mut self, millis: i64, memory: &mut Memory) -> Result<Period> {
        if let Some((start, (interval, _))) = self.fixed_start(millis).zip(self.fixed) {
            return Ok(Period { start, length: interval as u64, id: self.id_of_key(start, memory)? });
        }
        if let Some((_, &period)) = self.periods.range(..=millis).next_back().filter(|found| found.1.holds(millis)) {
            return Ok(period);
        }
        let start = self.rounding.round(millis);
        let length = self.rounding.next(start).abs_diff(start);
        let period = Period { start, length, id: self.id_of_key(start, memory)? };
        if self.periods.insert(start, period).is_none() {
            memory.charge(table_entry::<(i64, Period)>())?;
        }
        Ok(period)
    }

    fn id_of_key(&mut self, key: i64, memory: &mut Memory) -> Result<u32> {
        let Bounds { min, max } = self.hard_bounds;
        self.ids.id(key as u64, memory, || min.is_none_or(|min| key >= min) && max.is_none_or(|max| key < max))
    }
}

impl Keys<'_> for DateKeys {
    const MONOTONIC: bool = true;

    #[inline]
    fn id(&mut self, value: u64, memory: &mut Memory) -> Result<u32> {
        let millis = self.millis(value);
        if !self.last.holds(millis) {
            self.last = self.period(millis, memory)?;
        }
        Ok(self.last.id)
    }

    fn count(&self) -> u32 {
        self.ids.keys.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        Key::Long(self.ids.keys[id as usize] as i64)
    }
}

impl Steps<'_> for DateKeys {
    fn between(&mut self, from: u64, to: u64, memory: &mut Memory, visit: Visit) -> Result<()> {
        let Bounds { min, max } = self.hard_bounds;
        let (mut at, to) = (
            self.millis(from).max(min.unwrap_or(i64::MIN)),
            self.millis(to).min(max.map_or(i64::MAX, |max| max.saturating_sub(1))),
        );
        while at <= to {
            let period = self.period(at, memory)?;
            visit(period.id, memory)?;
            let Some(next) = period.start.checked_add_unsigned(period.length).filter(|&next| next > at) else { break };
            at = next;
        }
        Ok(())
    }
}
