//! Integers of a fixed width, packed end to end, with random access.

#[cfg(target_arch = "x86_64")]
use crate::avx2::Avx2;
use crate::column::BlockMask;

/// The width that holds `max`. One load reads at most 56 bits at any offset, so wider values take a whole word.
#[inline]
pub fn width(max: u64) -> u8 {
    match 64 - max.leading_zeros() as u8 {
        57.. => 64,
        bits => bits,
    }
}

#[inline]
pub fn packed_len(count: usize, width: u8) -> usize {
    (count * usize::from(width)).div_ceil(8)
}

pub fn pack(values: impl Iterator<Item = u64>, width: u8, out: &mut Vec<u8>) {
    if width == 0 {
        return;
    }
    let width = u32::from(width);
    let (mut word, mut filled) = (0_u64, 0);
    for value in values {
        word |= value << filled;
        filled += width;
        if filled >= 64 {
            out.extend_from_slice(&word.to_le_bytes());
            filled -= 64;
            word = value.unbounded_shr(width - filled);
        }
    }
    out.extend_from_slice(&word.to_le_bytes()[..filled.div_ceil(8) as usize]);
}

/// The values from `low` to `reach` above it, round the clock, in the bits of `keep`.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub low: u64,
    pub reach: u64,
    pub keep: u64,
}

impl Span {
    #[inline]
    pub fn holds(self, value: u64) -> bool {
        value.wrapping_sub(self.low) & self.keep <= self.reach
    }
}

#[derive(Clone, Copy)]
pub struct Packed<'a> {
    /// May run on past the values, which keeps reads of the last ones on the fast path.
    bytes: &'a [u8],
    width: usize,
    mask: u64,
}

impl<'a> Packed<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], width: u8) -> Self {
        Self { bytes, width: width.into(), mask: u64::MAX.unbounded_shr(64 - u32::from(width)) }
    }

    #[inline]
    pub fn get(&self, index: usize) -> u64 {
        let bit = index * self.width;
        word_at(self.bytes, bit / 8) >> (bit % 8) & self.mask
    }

    /// A bit for each of the first `count` values, which are at most a block's.
    pub fn within(&self, count: usize, span: Span) -> BlockMask {
        let mut groups = [0_u8; size_of::<BlockMask>()];
        #[cfg(target_arch = "x86_64")]
        let done =
            Avx2::detect().map_or(0, |cpu| cpu.within(self.bytes, self.width, span, &mut groups[..count.div_ceil(8)]));
        #[cfg(not(target_arch = "x86_64"))]
        let done = 0;
        if done * 8 < count {
            let mut flags = [0_u8; 8 * size_of::<BlockMask>()];
            self.unpack(done * 8, &mut flags[done * 8..count], |value| u8::from(span.holds(value)));
            for (group, flags) in groups.iter_mut().zip(flags.as_chunks().0).take(count.div_ceil(8)).skip(done) {
                // The product collects the lowest bit of each of eight bytes in its highest byte.
                *group = (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
            }
        }
        if !count.is_multiple_of(8) {
            groups[count / 8] &= (1 << (count % 8)) - 1;
        }
        std::array::from_fn(|word| word_at(&groups, word * 8))
    }

    /// Fills `out` with `min + value * step`, for the values from `start` on.
    pub fn decode(&self, start: usize, out: &mut [u64], min: u64, step: u32) {
        let finish = |value| min + value * u64::from(step);
        #[cfg(target_arch = "x86_64")]
        if let Some(cpu) = Avx2::detect().filter(|_| out.len() >= 32) {
            let aligned = start.next_multiple_of(8);
            let (head, rest) = out.split_at_mut(aligned - start);
            self.unpack(start, head, finish);
            let bytes = &self.bytes[aligned / 8 * self.width..];
            let done = 8 * cpu.decode(bytes, self.width, min, step, rest.as_chunks_mut().0);
            return self.unpack(aligned + done, &mut rest[done..], finish);
        }
        self.unpack(start, out, finish);
    }

    /// Fills `out` with the values from `start` on, each passed through `finish`.
    #[inline]
    pub fn unpack<T>(&self, start: usize, out: &mut [T], finish: impl Fn(u64) -> T) {
        let (head, rest) = out.split_at_mut((start.next_multiple_of(8) - start).min(out.len()));
        let mut index = start;
        let one_by_one = |slots: &mut [T], index: &mut usize| {
            for slot in slots {
                *slot = finish(self.get(*index));
                *index += 1;
            }
        };
        one_by_one(head, &mut index);
        let (groups, tail) = rest.as_chunks_mut::<8>();
        for group in groups {
            // Eight values start on a byte, and lie within a window that needs only one bounds check.
            let window = self.bytes.get(index / 8 * self.width..).and_then(<[u8]>::first_chunk::<72>);
            let Some(window) = window else {
                one_by_one(group, &mut index);
                continue;
            };
            for (place, slot) in group.iter_mut().enumerate() {
                let bit = place * self.width;
                *slot = finish(word_at(window, (bit / 8) & 63) >> (bit % 8) & self.mask);
            }
            index += 8;
        }
        one_by_one(tail, &mut index);
    }
}

/// The eight bytes at `offset`, with zeros for any past the end.
#[inline]
pub fn word_at(bytes: &[u8], offset: usize) -> u64 {
    match bytes.get(offset..offset + 8).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => last_word(bytes.get(offset..).unwrap_or_default()),
    }
}

#[cold]
fn last_word(rest: &[u8]) -> u64 {
    rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[inline]
pub fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    let word = &bytes[offset..offset + 4];
    u32::from_le_bytes([word[0], word[1], word[2], word[3]])
}

/// Runs `work`, which must be `#[inline(always)]`, with the best instructions that this processor has.
#[inline]
pub fn at_best_speed<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(cpu) = Avx2::detect() {
        return cpu.run(work);
    }
    work()
}

/// Moves bit `n` of `bits` to where `places` has its `n`th bit.
pub fn spread(bits: &BlockMask, places: BlockMask) -> BlockMask {
    #[cfg(target_arch = "x86_64")]
    if let Some(cpu) = Avx2::detect() {
        return cpu.spread(bits, places);
    }
    spread_bit_by_bit(bits, places)
}

fn spread_bit_by_bit(bits: &BlockMask, places: BlockMask) -> BlockMask {
    let mut index = 0;
    places.map(|places| {
        ones(places).fold(0, |word, place| {
            let bit = bits[index / 64] >> (index % 64) & 1;
            index += 1;
            word | bit << place
        })
    })
}

/// The places of a word's set bits, ascending.
#[inline]
pub fn ones(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let place = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(place)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips_from_any_start() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in 0..=64 {
            let max = u64::MAX.unbounded_shr(64 - bits);
            let values: Vec<u64> = (0..rng.usize(1..300)).map(|_| rng.u64(..=max)).collect();
            let mut bytes = Vec::new();
            pack(values.iter().copied(), width(max), &mut bytes);
            assert_eq!(bytes.len(), packed_len(values.len(), width(max)));

            let start = rng.usize(..values.len());
            let mut read = vec![0; values.len() - start];
            Packed::new(&bytes, width(max)).unpack(start, &mut read, |value| value);
            assert_eq!(read, values[start..], "{bits} bits");
        }
    }

    #[test]
    fn whole_blocks_read_as_their_values_do_one_by_one() {
        let mut rng = fastrand::Rng::with_seed(2);
        for bits in (0..=64).cycle().take(65 * 12) {
            let max = u64::MAX.unbounded_shr(64 - bits);
            let values: Vec<u64> = (0..rng.usize(1..=512)).map(|_| rng.u64(..=max)).collect();
            let mut bytes = Vec::new();
            pack(values.iter().copied(), width(max), &mut bytes);
            bytes.resize(bytes.len() + rng.usize(..100), 0xff);
            let packed = Packed::new(&bytes, width(max));

            let keep = if rng.bool() { u64::MAX } else { u32::MAX.into() };
            let [low, high] = [(); 2].map(|()| values[rng.usize(..values.len())]);
            let span = Span { low, reach: high.wrapping_sub(low) & keep, keep };
            let mut expected = BlockMask::default();
            (0..).zip(&values).for_each(|(at, &value)| expected[at / 64] |= u64::from(span.holds(value)) << (at % 64));
            assert_eq!(packed.within(values.len(), span), expected, "{bits} bits, {span:?}");

            let step = rng.u64(1..=(u64::MAX / max.max(1)).min(u32::MAX.into()));
            let (start, min) = (rng.usize(..values.len()), rng.u64(..=u64::MAX - max * step));
            let mut read = vec![0; values.len() - start];
            packed.decode(start, &mut read, min, step as u32);
            assert!(read.into_iter().eq(values[start..].iter().map(|value| min + value * step)), "{bits} bits");

            let places = [(); 8].map(|()| [0, u64::MAX, rng.u64(..)][rng.usize(..3)]);
            assert_eq!(spread(&expected, places), spread_bit_by_bit(&expected, places));
        }
    }
}
