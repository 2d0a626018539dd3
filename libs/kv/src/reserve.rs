//! Space held back for a full disk, where the commit that deletes an index is what makes room.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use shoal_disk::{Disk, Format, if_exists};

use crate::{Batch, Spec};

const FORMAT: Format = Format { name: "the reserve", magic: *b"SHOALRSV", version: 1 };
const RESERVE_BYTES: usize = 128 << 10;
const SMALL_BATCH_BYTES: usize = 16 << 10;

/// A file of zeros that is never read.
pub(crate) struct Reserve {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    whole: bool,
}

impl Reserve {
    pub fn beside(spec: &Spec) -> Self {
        Self { disk: Arc::clone(&spec.disk), path: spec.path.with_added_extension("reserve"), whole: false }
    }

    /// Frees the space if the batch deserves it, and says whether it did.
    pub fn spend_on(&mut self, batch: &Batch) -> bool {
        let spent = batch.added_bytes() <= SMALL_BATCH_BYTES && self.disk.remove_file(&self.path).is_ok();
        self.whole &= !spent;
        spent
    }

    /// Takes as much of the space as there is.
    pub fn refill(&mut self) {
        self.whole = self.whole || self.fill().is_ok();
    }

    fn fill(&self) -> io::Result<()> {
        let file = if_exists(self.disk.open(&self.path))?.map_or_else(|| self.disk.create(&self.path), Ok)?;
        if file.len()? < RESERVE_BYTES as u64 {
            file.write_at(0, &FORMAT.frame(&vec![0; RESERVE_BYTES - Format::OVERHEAD]))?;
        }
        Ok(())
    }
}
