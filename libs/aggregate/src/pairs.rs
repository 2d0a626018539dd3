//! Numbers the buckets of an aggregation: one for each pair of an owner and a key that a document has.

use hashbrown::HashMap;
use shoal_model::Result;

use crate::memory::{Memory, table_entry};

const VACANT: u32 = u32::MAX;
/// A grid this small is kept however few of its cells are used.
const SMALL_GRID: usize = 1 << 16;
/// A larger one may have this many cells for each bucket.
const CELLS_PER_BUCKET: usize = 16;

/// Looks pairs up in a grid while that is dense enough, and from then on in a hash table.
#[derive(Default)]
pub struct Pairs {
    /// The owner and the key of each bucket.
    pairs: Vec<(u32, u32)>,
    /// A row of `1 << key_bits` cells for each owner. Empty once `table` is in use.
    grid: Vec<u32>,
    key_bits: u32,
    table: HashMap<(u32, u32), u32>,
    /// The buckets in the order of their owners, once grouped.
    by_owner: Vec<u32>,
}

impl Pairs {
    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    /// The owner and the key of a bucket.
    pub fn get(&self, number: u32) -> (u32, u32) {
        self.pairs[number as usize]
    }

    #[inline]
    fn cell(key_bits: u32, owner: u32, key: u32) -> Option<usize> {
        (u64::from(key) >> key_bits == 0).then_some((owner as usize) << key_bits | key as usize)
    }

    pub fn number(&mut self, owner: u32, key: u32, memory: &mut Memory) -> Result<u32> {
        let cell = Self::cell(self.key_bits, owner, key).filter(|&cell| cell < self.grid.len());
        let found = cell.map_or_else(|| self.table.get(&(owner, key)).copied(), |cell| Some(self.grid[cell]));
        if let Some(number) = found.filter(|&number| number != VACANT) {
            return Ok(number);
        }
        let number = self.pairs.len() as u32;
        memory.push(&mut self.pairs, (owner, key))?;
        match cell {
            Some(cell) => self.grid[cell] = number,
            None if self.table.is_empty() => self.rebuild(owner, key, memory)?,
            None => {
                memory.charge(table_entry::<((u32, u32), u32)>())?;
                self.table.insert((owner, key), number);
            }
        }
        Ok(number)
    }

    /// Fills `numbers` with those of `pairs`. The inner loop keeps the grid in registers until a pair is new.
    #[inline]
    pub fn number_all(
        &mut self,
        pairs: impl Iterator<Item = (u32, u32)>,
        numbers: &mut [u32],
        memory: &mut Memory,
    ) -> Result<()> {
        let mut entries = pairs.zip(numbers);
        loop {
            let (grid, key_bits) = (&self.grid[..], self.key_bits);
            let unknown = entries.find_map(|((owner, key), number)| {
                *number =
                    Self::cell(key_bits, owner, key).and_then(|cell| grid.get(cell)).map_or(VACANT, |found| *found);
                (*number == VACANT).then_some((owner, key, number))
            });
            let Some((owner, key, number)) = unknown else { return Ok(()) };
            *number = self.number(owner, key, memory)?;
        }
    }

    /// Makes room for a pair that lies outside the grid.
    #[cold]
    fn rebuild(&mut self, owner: u32, key: u32, memory: &mut Memory) -> Result<()> {
        let rows = (self.grid.len() >> self.key_bits).max((owner as usize + 1).next_power_of_two());
        self.key_bits = self.key_bits.max(u32::BITS - key.leading_zeros());
        let cells = rows.saturating_mul(1 << self.key_bits);
        if cells > SMALL_GRID.max(self.pairs.len() * CELLS_PER_BUCKET) {
            memory.charge(self.pairs.len() * table_entry::<((u32, u32), u32)>())?;
            (self.grid, self.table) = (Vec::new(), self.pairs.iter().copied().zip(0..).collect());
            return Ok(());
        }
        self.grid.clear();
        memory.extend_to(&mut self.grid, cells, &VACANT)?;
        for (&(owner, key), number) in self.pairs.iter().zip(0..) {
            self.grid[(owner as usize) << self.key_bits | key as usize] = number;
        }
        Ok(())
    }

    /// Prepares for [`Self::of`], once all the buckets exist.
    pub fn group(&mut self, memory: &mut Memory) -> Result<()> {
        memory.reserve(&mut self.by_owner, self.pairs.len())?;
        self.by_owner.extend(0..self.pairs.len() as u32);
        self.by_owner.sort_unstable_by_key(|&number| self.pairs[number as usize].0);
        Ok(())
    }

    /// Those that have buckets, once grouped.
    pub fn owners(&self) -> impl Iterator<Item = u32> {
        self.by_owner.chunk_by(|&a, &b| self.get(a).0 == self.get(b).0).map(|numbers| self.get(numbers[0]).0)
    }

    /// The key and the number of each of an owner's buckets.
    pub fn of(&self, owner: u32) -> impl ExactSizeIterator<Item = (u32, u32)> {
        let owner_of = |&number: &u32| self.pairs[number as usize].0;
        let start = self.by_owner.partition_point(|number| owner_of(number) < owner);
        let end = self.by_owner.partition_point(|number| owner_of(number) <= owner);
        self.by_owner[start..end].iter().map(|&number| (self.pairs[number as usize].1, number))
    }
}
