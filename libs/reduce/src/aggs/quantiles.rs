//! A mergeable sketch for percentiles: a sparse histogram over the leading bits of doubles.
//!
//! Adding a value is one probe of a small table, where a t-digest sorts every value. The bins start one value wide, so
//! the sketch is exact until it has seen more distinct values than it has bins. Then they widen only as far as the
//! data require, so values that are large and close together, such as dates, keep their resolution.
//!
//! With a fixed number of leading bits it is an HDR histogram, and answers as that library does.

use serde::{Deserialize, Serialize};

const MIN_BINS: f64 = 500.0;
const MAX_BINS: f64 = 64_000.0;
const BINS_PER_COMPRESSION: f64 = 20.0;
const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// The `max_bins` of an HDR histogram, whose bins never widen.
const UNLIMITED: u32 = u32::MAX;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quantiles {
    /// Open addressing, at most half full. The length is zero or a power of two.
    slots: Vec<Bin>,
    used: u32,
    max_bins: u32,
    /// Values share a bin if they differ only in this many trailing bits.
    shift: u32,
}

/// Its ends are the least and greatest values seen in it, as [`ordered`] bits.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Bin {
    min: i64,
    max: i64,
    count: u64,
}

/// Turns the bits of a double into an integer in the same order, and back.
#[inline]
fn ordered(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

impl Quantiles {
    /// `compression` is the t-digest's: more of it buys accuracy with memory.
    pub fn new(compression: f64) -> Self {
        let max_bins = (compression * BINS_PER_COMPRESSION).clamp(MIN_BINS, MAX_BINS) as u32;
        Self { slots: Vec::new(), used: 0, max_bins, shift: 0 }
    }

    /// For values that are not negative, kept to so many significant decimal digits.
    pub fn hdr(digits: u32) -> Self {
        let bits = (2 * 10u32.pow(digits)).next_power_of_two().ilog2() - 1;
        Self { slots: Vec::new(), used: 0, max_bins: UNLIMITED, shift: MANTISSA_BITS - bits }
    }

    #[inline]
    pub fn add(&mut self, value: f64) {
        let value = ordered(value.to_bits() as i64);
        self.insert(Bin { min: value, max: value, count: 1 });
    }

    #[inline]
    fn insert(&mut self, new: Bin) {
        if self.used as usize * 2 >= self.slots.len() || self.used > self.max_bins {
            self.make_room();
        }
        self.place(new);
    }

    #[inline]
    fn place(&mut self, new: Bin) {
        let key = new.min >> self.shift;
        let mask = self.slots.len() - 1;
        // Fibonacci hashing spreads a run of neighbouring keys with hardly a collision.
        let mut slot = ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (mask as u64).leading_zeros()) as usize;
        loop {
            let bin = &mut self.slots[slot & mask];
            if bin.count == 0 {
                self.used += 1;
                return *bin = new;
            }
            if bin.min >> self.shift == key {
                return *bin =
                    Bin { min: bin.min.min(new.min), max: bin.max.max(new.max), count: bin.count + new.count };
            }
            slot += 1;
        }
    }

    #[cold]
    fn make_room(&mut self) {
        if self.used > self.max_bins {
            self.rebuild(self.slots.len(), self.shift_to_halve());
        } else {
            self.rebuild((self.slots.len() * 2).max(4), self.shift);
        }
    }

    /// The least shift that leaves half of the bins free.
    fn shift_to_halve(&self) -> u32 {
        let mut joined_at = [0; 65];
        for pair in self.sorted().windows(2) {
            joined_at[64 - (pair[0].min ^ pair[1].min).leading_zeros() as usize] += 1;
        }
        let mut left = self.used;
        let enough = |shift: &u32| {
            left -= joined_at[*shift as usize];
            left <= self.max_bins / 2
        };
        (0..63).find(enough).unwrap_or(63)
    }

    fn rebuild(&mut self, slots: usize, shift: u32) {
        let old = std::mem::replace(&mut self.slots, vec![Bin::default(); slots]);
        (self.used, self.shift) = (0, shift);
        old.into_iter().filter(|bin| bin.count > 0).for_each(|bin| self.place(bin));
    }

    fn bins(&self) -> impl Iterator<Item = Bin> {
        self.slots.iter().copied().filter(|bin| bin.count > 0)
    }

    fn sorted(&self) -> Vec<Bin> {
        let mut bins: Vec<Bin> = self.bins().collect();
        bins.sort_unstable_by_key(|bin| bin.min);
        bins
    }

    pub(super) fn merge(&mut self, other: &Self) {
        if other.shift > self.shift {
            self.rebuild(self.slots.len(), other.shift);
        }
        other.bins().for_each(|bin| self.insert(bin));
    }

    pub fn heap_bytes(&self) -> usize {
        self.slots.len() * size_of::<Bin>()
    }

    /// For each of the ascending `percents`, the value that so many percent of the values come before. NaN if there
    /// are none.
    pub(super) fn percentiles(&self, percents: &[f64]) -> Vec<f64> {
        let (sorted, total) = (self.sorted(), self.total());
        let finest = sorted.iter().find(|bin| bin.min > 0).map_or(1.0, |bin| self.width(bin));
        let (mut bins, mut before) = (sorted.iter().peekable(), 0);
        let percentile = |&percent: &f64| {
            let rank = match self.max_bins {
                UNLIMITED => ((percent.next_down() / 100.0 * total as f64).ceil() as u64).saturating_sub(1),
                _ => ((percent / 100.0 * total as f64) as u64).min(total.saturating_sub(1)),
            };
            while let Some(passed) = bins.next_if(|bin| before + bin.count <= rank) {
                before += passed.count;
            }
            bins.peek().map_or(f64::NAN, |bin| match self.max_bins {
                UNLIMITED if percent == 0.0 || bin.min <= 0 => self.floor(bin),
                UNLIMITED => self.floor(bin) + self.width(bin) - finest,
                _ => bin.value_at(rank - before),
            })
        };
        percents.iter().map(percentile).collect()
    }

    /// For each of the ascending `values`, the percent of all that lie below it. Those equal to it count half, or in an
    /// HDR histogram in full.
    pub(super) fn ranks(&self, values: &[f64]) -> Vec<f64> {
        let (mut bins, mut before, total) = (self.sorted().into_iter().peekable(), 0, self.total());
        let is_hdr = self.max_bins == UNLIMITED;
        let rank = |&value: &f64| {
            let is_below = |bin: &Bin| if is_hdr { self.floor(bin) <= value } else { real(bin.max) < value };
            while let Some(passed) = bins.next_if(is_below) {
                before += passed.count;
            }
            let within =
                bins.peek().filter(|bin| !is_hdr && real(bin.min) <= value).map_or(0.0, |bin| bin.count_below(value));
            100.0 * ((before as f64 + within) / total as f64)
        };
        values.iter().map(rank).collect()
    }

    /// The median of the distances from the median.
    pub(super) fn median_deviation(&self) -> f64 {
        /// A wide bin stands in as so many points.
        const SLICES: u64 = 8;
        let median = self.percentiles(&[50.0])[0];
        let mut distances = Self { slots: Vec::new(), used: 0, max_bins: self.max_bins, shift: 0 };
        for bin in self.bins() {
            let slices = if bin.min == bin.max { 1 } else { bin.count.min(SLICES) };
            for slice in 0..slices {
                let (start, end) = (bin.count * slice / slices, bin.count * (slice + 1) / slices);
                let distance = ordered((bin.value_at((start + end) / 2) - median).abs().to_bits() as i64);
                distances.insert(Bin { min: distance, max: distance, count: end - start });
            }
        }
        distances.percentiles(&[50.0])[0]
    }

    fn total(&self) -> u64 {
        self.bins().map(|bin| bin.count).sum()
    }

    /// The least value that could fall in the bin.
    fn floor(&self, bin: &Bin) -> f64 {
        real(bin.min.max(0) >> self.shift << self.shift)
    }

    fn width(&self, bin: &Bin) -> f64 {
        real((bin.min >> self.shift << self.shift).saturating_add(1 << self.shift)) - self.floor(bin)
    }
}

fn real(bits: i64) -> f64 {
    f64::from_bits(ordered(bits) as u64)
}

/// The values of a bin are taken to be evenly spread between its ends.
impl Bin {
    fn value_at(&self, rank: u64) -> f64 {
        let [min, max] = [self.min, self.max].map(real);
        if rank + 1 == self.count { max } else { min + (max - min) * (rank as f64 / (self.count - 1) as f64) }
    }

    fn count_below(&self, value: f64) -> f64 {
        let [min, max] = [self.min, self.max].map(real);
        0.5 + (self.count - 1) as f64 * if min == max { 0.5 } else { (value - min) / (max - min) }
    }
}
