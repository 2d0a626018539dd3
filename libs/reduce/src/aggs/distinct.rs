//! Counts distinct values: exactly while they are few, then with a HyperLogLog.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

/// Takes well-mixed 64-bit hashes. The result does not depend on the order of adding and merging.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distinct {
    /// The HyperLogLog has `1 << precision` registers.
    precision: u8,
    state: State,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum State {
    Exact(HashSet<u64>),
    Registers(#[serde(with = "serde_bytes")] Box<[u8]>),
}

impl Distinct {
    /// Counts are exact up to `precision_threshold` or 49,152, whichever is less.
    pub fn new(precision_threshold: u64) -> Self {
        let precision = (10..18).find(|&precision| exact_limit(precision) as u64 >= precision_threshold).unwrap_or(18);
        Self { precision, state: State::Exact(HashSet::default()) }
    }

    #[inline]
    pub fn add(&mut self, hash: u64) {
        match &mut self.state {
            State::Registers(registers) => {
                let rank = (hash << self.precision | 1 << (self.precision - 1)).leading_zeros() as u8 + 1;
                let register = &mut registers[(hash >> (64 - self.precision)) as usize];
                *register = rank.max(*register);
            }
            State::Exact(hashes) => {
                if hashes.insert(hash) && hashes.len() > exact_limit(self.precision) {
                    self.replace_state(vec![0; 1 << self.precision].into());
                }
            }
        }
    }

    #[cold]
    fn replace_state(&mut self, registers: Box<[u8]>) {
        let earlier = std::mem::replace(&mut self.state, State::Registers(registers));
        self.add_state(&earlier);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.add_state(&other.state);
    }

    fn add_state(&mut self, other: &State) {
        match (&mut self.state, other) {
            (_, State::Exact(hashes)) => hashes.iter().for_each(|&hash| self.add(hash)),
            (State::Exact(_), State::Registers(registers)) => self.replace_state(registers.clone()),
            (State::Registers(registers), State::Registers(others)) => {
                registers.iter_mut().zip(others).for_each(|(register, other)| *register = (*register).max(*other));
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match &self.state {
            State::Exact(hashes) => hashes.capacity() * 11,
            State::Registers(registers) => registers.len(),
        }
    }

    pub(super) fn count(&self) -> u64 {
        match &self.state {
            State::Exact(hashes) => hashes.len() as u64,
            State::Registers(registers) => estimate(registers).round() as u64,
        }
    }
}

/// Where OpenSearch leaves linear counting.
fn exact_limit(precision: u8) -> usize {
    (1 << precision) * 3 / 16
}

/// Ertl's improved estimator, which needs no table of biases. Its correction for full registers is left out, because
/// it matters only near 2^64 values.
fn estimate(registers: &[u8]) -> f64 {
    let mut with_rank = [0u32; 256];
    registers.iter().for_each(|&rank| with_rank[usize::from(rank)] += 1);
    let size = registers.len() as f64;
    let occupied = with_rank[1..=64].iter().rev().fold(0.0, |sum, &count| (sum + f64::from(count)) / 2.0);

    let (mut power, mut weight) = (f64::from(with_rank[0]) / size, 1.0);
    let mut empty = power;
    for _ in 0..32 {
        power *= power;
        empty += power * weight;
        weight *= 2.0;
    }
    size * size / (2.0 * std::f64::consts::LN_2 * (occupied + size * empty))
}
