//! Several sources, read side by side.

use shoal_model::Result;

use super::Reader;
use crate::batch::{Batch, by_place};
use crate::collector::Run;

/// The values of each entry of a batch.
#[derive(Default)]
pub struct Lists {
    /// Where those of each entry start, and at last where they end.
    starts: Vec<usize>,
    pub values: Vec<u64>,
    places: Vec<u32>,
}

impl Lists {
    pub fn read(&mut self, reader: &mut Reader, batch: Batch, run: &mut Run) -> Result<()> {
        self.starts.clear();
        self.values.clear();
        reader.entries(by_place(batch, &mut self.places), run, |entries, run| {
            let first = self.values.len();
            run.memory.reserve(&mut self.values, first + entries.values.len())?;
            self.values.extend(entries.values);
            (0..entries.values.len())
                .for_each(|entry| self.starts.resize(entries.batch.owner(entry) as usize + 1, first + entry));
            Ok(())
        })?;
        self.starts.resize(batch.len() + 1, self.values.len());
        Ok(())
    }

    #[inline]
    pub fn of(&self, entry: usize) -> &[u64] {
        &self.values[self.starts[entry]..self.starts[entry + 1]]
    }
}
