//! Packed integers, eight at a time, on the x86-64 processors that have AVX2 and BMI2.

use std::arch::x86_64::{
    __m128i, __m256i, _mm_set_epi64x, _mm256_add_epi8, _mm256_add_epi64, _mm256_and_si256, _mm256_castsi256_pd,
    _mm256_castsi256_ps, _mm256_cmpeq_epi32, _mm256_cmpgt_epi64, _mm256_extract_epi64, _mm256_min_epu32,
    _mm256_movemask_pd, _mm256_movemask_ps, _mm256_mul_epu32, _mm256_or_si256, _mm256_set_m128i, _mm256_set1_epi8,
    _mm256_set1_epi32, _mm256_set1_epi64x, _mm256_setr_epi32, _mm256_setr_epi64x, _mm256_shuffle_epi8,
    _mm256_slli_epi64, _mm256_sllv_epi32, _mm256_srli_epi64, _mm256_srlv_epi32, _mm256_srlv_epi64, _mm256_sub_epi32,
    _mm256_sub_epi64, _mm256_xor_si256, _pdep_u64,
};

use crate::bits::{Span, word_at};
use crate::column::BlockMask;

/// Eight values start on a byte. Loading them reads no more than this, from there on.
const WINDOW: usize = 80;

type Window = [u8; WINDOW];

/// Proof that this processor has the instructions.
#[derive(Clone, Copy)]
pub struct Avx2(());

#[expect(unsafe_code, reason = "ranges and aggregations are measurably faster; see docs/performance.md")]
impl Avx2 {
    #[inline]
    pub fn detect() -> Option<Self> {
        let has_all =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("popcnt");
        has_all.then_some(Self(()))
    }

    /// Sets a byte of `out` for each group of eight. Returns how many it has set: those too near the end are left.
    pub fn within(self, bytes: &[u8], width: usize, span: Span, out: &mut [u8]) -> usize {
        if width <= 32 && span.keep == u64::MAX && span.low.saturating_add(span.reach) <= u32::MAX.into() {
            // SAFETY: `self` exists only where the function's features do.
            unsafe { narrow_within(bytes, width, span, out) }
        } else {
            // SAFETY: as above.
            unsafe { wide_within(bytes, width, span, out) }
        }
    }

    /// Gives `min + packed * step`. Returns how many groups it has filled.
    pub fn decode(self, bytes: &[u8], width: usize, min: u64, step: u32, out: &mut [[u64; 8]]) -> usize {
        // SAFETY: `self` exists only where the function's features do.
        unsafe { decode(bytes, width, min, step, out) }
    }

    /// What is inlined into `work` counts and shifts bits in one instruction.
    #[inline]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: `self` exists only where the function's features do.
        unsafe { run(work) }
    }

    /// Moves bit `n` of `bits` to where `places` has its `n`th bit.
    pub fn spread(self, bits: &BlockMask, places: BlockMask) -> BlockMask {
        // SAFETY: `self` exists only where the function's features do.
        unsafe { spread(bits, places) }
    }
}

#[inline]
fn each_group<T>(bytes: &[u8], width: usize, out: &mut [T], mut fill: impl FnMut(&Window, &mut T)) -> usize {
    for (group, slot) in out.iter_mut().enumerate() {
        let Some(window) = bytes.get(group * width..).and_then(<[u8]>::first_chunk) else { return group };
        fill(window, slot);
    }
    out.len()
}

/// Brings some of a group's values into the lanes of a vector. Each half of it is loaded from its own offset.
struct Lanes {
    offsets: [usize; 2],
    shuffle: __m256i,
    shifts: __m256i,
    mask: __m256i,
}

impl Lanes {
    #[target_feature(enable = "avx2")]
    fn of_eight(width: usize) -> Self {
        let offsets = [0, 4 * width / 8];
        let vector = |[a, b, c, d, e, f, g, h]: [usize; 8]| {
            _mm256_setr_epi32(a as i32, b as i32, c as i32, d as i32, e as i32, f as i32, g as i32, h as i32)
        };
        let shuffle = vector(std::array::from_fn(|at| 0x0302_0100 + 0x0101_0101 * (at * width / 8 - offsets[at / 4])));
        let shifts = vector(std::array::from_fn(|at| at * width % 8));
        Self { offsets, shuffle, shifts, mask: _mm256_set1_epi32(((1_u64 << width) - 1) as i32) }
    }

    #[target_feature(enable = "avx2")]
    fn of_four(width: usize, first: usize) -> Self {
        let bits: [usize; 4] = std::array::from_fn(|at| (first + at) * width);
        let offsets = [bits[0] / 8, bits[2] / 8];
        let vector = |[a, b, c, d]: [usize; 4]| _mm256_setr_epi64x(a as i64, b as i64, c as i64, d as i64);
        let bytes = |at: usize| 0x0706_0504_0302_0100 + 0x0101_0101_0101_0101 * (bits[at] / 8 - offsets[at / 2]);
        let mask = _mm256_set1_epi64x(u64::MAX.unbounded_shr(64 - width as u32) as i64);
        Self { offsets, shuffle: vector(std::array::from_fn(bytes)), shifts: vector(bits.map(|bit| bit % 8)), mask }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(&self, window: &Window) -> __m256i {
        let half = |offset: usize| -> __m128i {
            _mm_set_epi64x(word_at(window, (offset & 63) + 8) as i64, word_at(window, offset & 63) as i64)
        };
        _mm256_set_m128i(half(self.offsets[1]), half(self.offsets[0]))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn four(&self, window: &Window) -> __m256i {
        let words = _mm256_shuffle_epi8(self.load(window), self.shuffle);
        _mm256_and_si256(_mm256_srlv_epi64(words, self.shifts), self.mask)
    }

    /// A value may reach into a fifth byte.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn eight(&self, window: &Window) -> __m256i {
        let bytes = self.load(window);
        let lower = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, self.shuffle), self.shifts);
        let fifth = _mm256_shuffle_epi8(bytes, _mm256_add_epi8(self.shuffle, _mm256_set1_epi8(4)));
        let upper = _mm256_sllv_epi32(fifth, _mm256_sub_epi32(_mm256_set1_epi32(32), self.shifts));
        _mm256_and_si256(_mm256_or_si256(lower, upper), self.mask)
    }
}

#[target_feature(enable = "avx2")]
fn narrow_within(bytes: &[u8], width: usize, span: Span, out: &mut [u8]) -> usize {
    let lanes = Lanes::of_eight(width);
    let (low, reach) = (_mm256_set1_epi32(span.low as i32), _mm256_set1_epi32(span.reach as i32));
    each_group(bytes, width, out, |window, slot| {
        let above = _mm256_sub_epi32(lanes.eight(window), low);
        *slot =
            _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(_mm256_min_epu32(above, reach), above))) as u8;
    })
}

#[target_feature(enable = "avx2")]
fn wide_within(bytes: &[u8], width: usize, span: Span, out: &mut [u8]) -> usize {
    let (front, back) = (Lanes::of_four(width, 0), Lanes::of_four(width, 4));
    let (low, keep) = (_mm256_set1_epi64x(span.low as i64), _mm256_set1_epi64x(span.keep as i64));
    // The only comparison is signed.
    let (sign, reach) = (_mm256_set1_epi64x(i64::MIN), _mm256_set1_epi64x(span.reach as i64 ^ i64::MIN));
    let misses = |values| {
        let above = _mm256_xor_si256(_mm256_and_si256(_mm256_sub_epi64(values, low), keep), sign);
        _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(above, reach))) as u8
    };
    each_group(bytes, width, out, |window, slot| *slot = !(misses(front.four(window)) | misses(back.four(window)) << 4))
}

#[target_feature(enable = "avx2")]
fn decode(bytes: &[u8], width: usize, min: u64, step: u32, out: &mut [[u64; 8]]) -> usize {
    let (front, back) = (Lanes::of_four(width, 0), Lanes::of_four(width, 4));
    let (min, step) = (_mm256_set1_epi64x(min as i64), _mm256_set1_epi64x(step.into()));
    let finish = |packed| {
        let upper = _mm256_slli_epi64::<32>(_mm256_mul_epu32(_mm256_srli_epi64::<32>(packed), step));
        let values = _mm256_add_epi64(min, _mm256_add_epi64(_mm256_mul_epu32(packed, step), upper));
        [
            _mm256_extract_epi64::<0>(values) as u64,
            _mm256_extract_epi64::<1>(values) as u64,
            _mm256_extract_epi64::<2>(values) as u64,
            _mm256_extract_epi64::<3>(values) as u64,
        ]
    };
    each_group(bytes, width, out, |window, slot| {
        slot[..4].copy_from_slice(&finish(front.four(window)));
        slot[4..].copy_from_slice(&finish(back.four(window)));
    })
}

#[target_feature(enable = "bmi2,popcnt")]
fn spread(bits: &BlockMask, mut places: BlockMask) -> BlockMask {
    let mut taken = 0;
    for word in &mut places {
        let pair = u128::from(bits[taken / 64]) | u128::from(bits[(taken / 64 + 1) % bits.len()]) << 64;
        (*word, taken) = (_pdep_u64((pair >> (taken % 64)) as u64, *word), taken + word.count_ones() as usize);
    }
    places
}

#[target_feature(enable = "avx2,bmi2,popcnt")]
fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}
