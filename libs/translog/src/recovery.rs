//! Reads the log back, and tells a torn tail from damage.
//!
//! A flaw is damage if anything proves that its place was synced: the next file's header, a later record, or the
//! checkpoint. Otherwise it is a write that was never acknowledged, and the log is cut there.

use std::collections::BTreeMap;

use shoal_disk::File;
use shoal_model::{CopyId, Result};

use crate::checkpoint::{Checkpoint, Extent};
use crate::files::{Files, Stored};
use crate::format::FileHeader;
use crate::scan::{Piece, scan};
use crate::{Position, Span};

/// What the log held when it was opened, in order. All of it is durable.
#[derive(Debug, Default, PartialEq)]
pub struct Recovered {
    /// Some that were released may be among them.
    pub records: Vec<(CopyId, Span)>,
    pub damage: Vec<Damage>,
}

/// Synced records that cannot be read. It is reported at every open until it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The last damaged byte, so a copy is safe if it needs only what lies after this.
    pub at: Position,
    /// The one copy that lost a record. With `None`, any may have.
    pub copy: Option<CopyId>,
}

pub(crate) struct Recovery<'a> {
    files: &'a Files,
    checkpoint: &'a Checkpoint,
    extent: Extent,
    pub recovered: Recovered,
    /// Where the last file's records end.
    pub data_end: Position,
    /// Higher than any that has been used.
    pub next_generation: u32,
}

impl<'a> Recovery<'a> {
    pub fn run(files: &'a Files, checkpoint: &'a Checkpoint, extent: Option<Extent>) -> Result<Self> {
        let stored = files.all();
        let extent = extent.unwrap_or_else(|| Extent::released(Position::new(first_in_use(&stored), 0)));
        // A checkpoint that reaches into a file proves that there was such a file.
        let last_synced = (extent.synced.offset() > 0).then(|| extent.synced.generation());
        let last = stored.last_key_value().map(|(&last, _)| last).max(last_synced);
        let next_generation = last.map_or(0, |last| last.saturating_add(1)).max(extent.released.generation());
        let recovered = Recovered::default();
        let mut recovery = Self { files, checkpoint, extent, recovered, data_end: extent.synced, next_generation };
        recovery.read_files(&stored)?;
        checkpoint.record(Extent { synced: recovery.data_end, ..extent })?;
        Ok(recovery)
    }

    fn read_files(&mut self, stored: &BTreeMap<u32, Stored>) -> Result<()> {
        let mut expected = self.extent.released.generation();
        for (&generation, Stored { file, bytes }) in stored.range(expected..) {
            let header = self.header(generation, &**file)?;
            if generation > expected {
                self.lost_files(generation - 1, header.as_ref());
            }
            let end = match stored.get(&generation.wrapping_add(1)) {
                Some(next) => Some(self.header(generation + 1, &*next.file)?),
                None => (generation + 1 < self.next_generation).then_some(None),
            };
            let own_end = Position::new(generation, u32::try_from(*bytes).unwrap_or(u32::MAX));
            let end = end.map(|next_header| next_header.map_or(own_end, |header| header.previous_end));
            self.read_file(generation, &**file, header, end)?;
            expected = generation + 1;
        }
        if expected < self.next_generation {
            self.lost_files(self.next_generation - 1, None);
        }
        Ok(())
    }

    fn header(&self, generation: u32, file: &dyn File) -> Result<Option<FileHeader>> {
        let mut bytes = vec![0; file.len()?.min(FileHeader::BYTES as u64) as usize];
        file.read_at(0, &mut bytes)?;
        FileHeader::decode(&bytes, &self.files.path(generation))
    }

    /// Reports that files are missing, of which `generation` is the last.
    fn lost_files(&mut self, generation: u32, next_header: Option<&FileHeader>) {
        self.data_end = next_header.map_or(Position::new(generation, u32::MAX), |header| header.previous_end);
        self.report(self.data_end, None);
    }

    /// `sealed_end` is where the file must end, and `None` for the last, which a crash may have torn.
    fn read_file(
        &mut self,
        generation: u32,
        file: &dyn File,
        header: Option<FileHeader>,
        sealed_end: Option<Position>,
    ) -> Result<()> {
        let bytes = file.read_all()?;
        let scan = scan(&bytes, generation, header.map(|header| header.marker));
        let proven = sealed_end.unwrap_or(self.extent.synced.max(scan.synced));
        let proven = Position::new(generation, proven.offset_in(generation));
        self.data_end = self.accept(&scan.pieces, proven).max(proven);
        if sealed_end.is_none() {
            self.settle_tail(file, &bytes, proven)?;
        }
        Ok(())
    }

    /// Takes the pieces up to the first flaw that is not before `proven`, and returns where the last record ends.
    fn accept(&mut self, pieces: &[Piece], proven: Position) -> Position {
        let mut end = Position::default();
        for &Piece { span, copy, intact } in pieces {
            match copy.filter(|_| intact) {
                Some(copy) if span.end > self.extent.released => self.recovered.records.push((copy, span)),
                Some(_) => {}
                None => {
                    if span.start < proven {
                        self.report(span.end.min(proven), copy);
                    }
                    if span.end > proven {
                        break;
                    }
                }
            }
            end = span.end;
        }
        end
    }

    fn report(&mut self, end: Position, copy: Option<CopyId>) {
        if end > self.extent.released {
            let at = Position(end.0 - 1);
            tracing::error!(
                "synced records in [{}] are damaged or missing",
                self.files.path(at.generation()).display()
            );
            self.recovered.damage.push(Damage { at, copy });
        }
    }

    /// Cuts what follows the last record, and makes what is kept durable.
    fn settle_tail(&self, file: &dyn File, bytes: &[u8], proven: Position) -> Result<()> {
        let kept = bytes.len().min((self.data_end.offset() as usize).max(FileHeader::BYTES));
        if kept < bytes.len() {
            // The records about to be cut may be the only proof of damage before them.
            self.checkpoint.record(Extent { synced: proven, ..self.extent })?;
            file.set_len(kept as u64)?;
            self.files.set_bytes(proven.generation(), kept as u64);
        }
        // After a failed sync, these bytes can be read but no later sync would write them.
        if let Some(unproven) = bytes.get(proven.offset() as usize..kept) {
            file.write_at(proven.offset().into(), unproven)?;
        }
        Ok(file.sync()?)
    }
}

/// Without a checkpoint, the files that are gone or empty at the start are taken to have been released.
fn first_in_use(stored: &BTreeMap<u32, Stored>) -> u32 {
    let first = stored.iter().find(|(_, stored)| stored.bytes > FileHeader::BYTES as u64).map(|(&first, _)| first);
    first.or_else(|| stored.last_key_value().map(|(last, _)| last.saturating_add(1))).unwrap_or(0)
}
