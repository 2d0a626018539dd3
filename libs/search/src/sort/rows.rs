//! The best documents of one segment, as rows of keys.

use shoal_model::Result;
use shoal_segment::DocId;

use super::keys::Keys;
use crate::window::{Batch, Window};

pub struct Rows<'a, 's> {
    /// The sequence number is among them, so no two documents tie.
    keys: &'a [Keys<'s>],
    size: usize,
    /// A row of use is above `after` and below `bottom`, as far as those go. Either may be empty, for no limit.
    after: Vec<u64>,
    bottom: Vec<u64>,
    /// For each row, its keys and then its document.
    cells: Vec<u64>,
    /// The rows that `cells` may grow to before they are cut down to `size`.
    capacity: usize,
    firsts: Vec<u64>,
    spare: Vec<u64>,
}

impl<'a, 's> Rows<'a, 's> {
    /// Takes a `size` of one or more.
    pub fn new(keys: &'a [Keys<'s>], size: usize, after: Vec<u64>, bottom: Vec<u64>) -> Self {
        let (cells, firsts, spare) = Default::default();
        Self { keys, size, after, bottom, cells, capacity: size, firsts, spare }
    }

    /// The least and greatest first key of use.
    pub fn first_key_limits(&self) -> (u64, u64) {
        (self.after.first().copied().unwrap_or(0), self.bottom.first().copied().unwrap_or(u64::MAX))
    }

    /// Whether a row of use can have keys within these bounds. They are asked for only as far as they decide.
    pub fn may_hold(&self, bounds: impl Fn(&Keys<'_>) -> (u64, u64)) -> bool {
        let all = || self.keys.iter().map(&bounds);
        let (after, bottom) = (self.after.iter().copied(), self.bottom.iter().copied());
        (self.bottom.is_empty() || all().take(bottom.len()).map(|(best, _)| best).lt(bottom))
            && (self.after.is_empty() || all().take(after.len()).map(|(_, worst)| worst).gt(after))
    }

    pub fn may_be_in(&self, window: Window) -> bool {
        self.may_hold(|keys| keys.block_bounds(window.blocks()))
    }

    pub fn offer(&mut self, batch: &Batch) -> Result<()> {
        if !self.keys[0].is_by_nearness() {
            return self.take(batch);
        }
        // Distances are costly, and each few that are taken narrow the circle for the rest.
        let (mut rest, first) = (batch.iter().peekable(), &self.keys[0]);
        while rest.peek().is_some() {
            let is_near = first.within_reach(self.first_key_limits().1);
            let (docs, scores) = rest.by_ref().filter(|&(doc, _)| is_near(doc)).take(16 + self.size / 4).unzip();
            self.take(&Batch { docs, scores })?;
        }
        Ok(())
    }

    fn take(&mut self, batch: &Batch) -> Result<()> {
        self.firsts.clear();
        self.keys[0].of_batch(batch, &mut self.firsts)?;
        let (low, high) = self.limits_for_batch();
        for ((doc, score), &first) in batch.iter().zip(&self.firsts).filter(|(_, first)| (low..=high).contains(first)) {
            let start = self.cells.len();
            self.cells.push(first);
            self.keys[1..].iter().try_for_each(|keys| keys.of(doc, score).map(|key| self.cells.push(key)))?;
            let row = &self.cells[start..];
            let is_below_bottom = self.bottom.is_empty() || row[..self.bottom.len()] < self.bottom[..];
            if is_below_bottom && (self.after.is_empty() || row[..self.after.len()] > self.after[..]) {
                self.cells.push(doc.into());
            } else {
                self.cells.truncate(start);
            }
        }
        if self.cells.len() / self.width() >= self.capacity {
            self.cut();
        }
        Ok(())
    }

    /// Where a batch alone has many more good documents than are wanted, most need no row.
    fn limits_for_batch(&mut self) -> (u64, u64) {
        let (low, high) = self.first_key_limits();
        self.spare.clear();
        if self.firsts.len() / 2 > self.size {
            self.spare.extend(self.firsts.iter().filter(|&&first| low < first && first < high));
        }
        if self.spare.len() / 2 > self.size {
            (low, *self.spare.select_nth_unstable(self.size - 1).1)
        } else {
            (low, high)
        }
    }

    fn width(&self) -> usize {
        self.keys.len() + 1
    }

    /// Keeps the best `size` rows, of at least as many, and makes the last of them the bottom.
    fn cut(&mut self) {
        let mut rows: Vec<_> = self.cells.chunks(self.width()).collect();
        self.bottom = rows.select_nth_unstable(self.size - 1).1[..self.keys.len()].to_vec();
        self.cells = rows[..self.size].concat();
        self.capacity = self.size + self.size / 8 + 1;
    }

    /// The keys and the document of each row, best first.
    pub fn best(&self) -> impl Iterator<Item = (&[u64], DocId)> {
        let mut rows: Vec<_> = self.cells.chunks(self.width()).collect();
        rows.sort_unstable();
        rows.into_iter().take(self.size).filter_map(|row| row.split_last()).map(|(doc, keys)| (keys, *doc as DocId))
    }
}
