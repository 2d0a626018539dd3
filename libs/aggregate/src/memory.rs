//! Charges a search's growing state to the node's budget.

use shoal_model::Result;
use shoal_resources::{Budget, Reservation};

/// The budget is shared between threads, so it is asked for this much at a time.
const STEP: usize = 32 << 10;

/// The budget gets nothing back before the search ends.
pub struct Memory {
    reservation: Reservation,
    spare: usize,
}

impl Memory {
    pub fn new(budget: &Budget) -> Result<Self> {
        Ok(Self { reservation: budget.try_reserve(0, "aggregations")?, spare: 0 })
    }

    #[inline]
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.spare {
            let more = (bytes - self.spare).max(STEP);
            self.reservation.grow(more)?;
            self.spare += more;
        }
        self.spare -= bytes;
        Ok(())
    }

    /// How much has been charged so far.
    pub fn mark(&self) -> usize {
        self.reservation.bytes() - self.spare
    }

    /// Whatever was charged after `mark` has been freed.
    pub fn release_since(&mut self, mark: usize) {
        self.spare = self.reservation.bytes() - mark;
    }

    /// Makes room for `len` items in all, and charges for it first.
    #[inline]
    pub fn reserve<T>(&mut self, items: &mut Vec<T>, len: usize) -> Result<()> {
        if len > items.capacity() {
            let capacity = len.max(items.capacity() * 2);
            self.charge((capacity - items.capacity()) * size_of::<T>())?;
            items.reserve_exact(capacity - items.len());
        }
        Ok(())
    }

    #[inline]
    pub fn push<T>(&mut self, items: &mut Vec<T>, item: T) -> Result<()> {
        self.reserve(items, items.len() + 1)?;
        items.push(item);
        Ok(())
    }

    /// Lengthens `items` to `len`, if it is shorter.
    #[inline]
    pub fn extend_to<T: Clone>(&mut self, items: &mut Vec<T>, len: usize, filler: &T) -> Result<()> {
        if len > items.len() {
            self.reserve(items, len)?;
            items.resize(len, filler.clone());
        }
        Ok(())
    }

    /// Replaces the contents of `items` with `len` zeros.
    pub fn zeros<T: Clone + Default>(&mut self, items: &mut Vec<T>, len: usize) -> Result<()> {
        items.clear();
        self.extend_to(items, len, &T::default())
    }
}

/// What an entry adds to a hash table that may be less than half full.
pub const fn table_entry<T>() -> usize {
    (size_of::<T>() + 1) * 5 / 2
}
