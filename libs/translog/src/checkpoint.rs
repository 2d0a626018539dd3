//! A file beside the log that says how far it reaches, so that a missing file or a lost end is noticed.
//!
//! It is overwritten in place, which needs no free space. The log's contents never depend on it: when it is stale or
//! torn, recovery merely has less to check against. It holds two frames, and a write that is not synced touches only
//! the second, so that tearing it loses nothing that was durable.

use std::io;
use std::path::Path;

use bytes::Buf;
use parking_lot::Mutex;
use shoal_disk::{Disk, File, Format, if_exists};
use shoal_model::Result;

use crate::Position;
use crate::format::unless_damaged;

const FORMAT: Format = Format { name: "the translog checkpoint", magic: *b"SHOALCKP", version: 1 };
const NAME: &str = "checkpoint";
const FRAME_BYTES: usize = Format::OVERHEAD + 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Extent {
    /// Nothing before this is needed.
    pub released: Position,
    /// Everything before this was durable.
    pub synced: Position,
}

pub(crate) struct Checkpoint {
    file: Box<dyn File>,
    extent: Mutex<Extent>,
}

impl Checkpoint {
    /// Also returns what it says, if it is there and whole.
    pub fn open(disk: &dyn Disk, dir: &Path) -> Result<(Self, Option<Extent>)> {
        let path = dir.join(NAME);
        let file = if_exists(disk.open(&path))?.map_or_else(|| disk.create(&path), Ok)?;
        let mut extent = None;
        for frame in file.read_all()?.chunks(FRAME_BYTES).take(2) {
            if let Some(found) = unless_damaged(FORMAT.unframe(frame, &path))?.and_then(Extent::decode) {
                extent = Some(found.furthest(extent.unwrap_or_default()));
            }
        }
        Ok((Self { file, extent: Mutex::new(extent.unwrap_or_default()) }, extent))
    }

    /// Raises the extent without syncing it. That outlives the process, and most power cuts.
    pub fn note(&self, reached: Extent) -> io::Result<()> {
        self.write(reached, &[FRAME_BYTES])
    }

    /// Raises the extent durably.
    pub fn record(&self, reached: Extent) -> io::Result<()> {
        self.write(reached, &[0, FRAME_BYTES])?;
        self.file.sync()
    }

    fn write(&self, reached: Extent, offsets: &[usize]) -> io::Result<()> {
        let mut extent = self.extent.lock();
        *extent = extent.furthest(reached);
        let frame = FORMAT.frame([extent.released.0, extent.synced.0].map(u64::to_le_bytes).as_flattened());
        offsets.iter().try_for_each(|&offset| self.file.write_at(offset as u64, &frame))
    }
}

impl Extent {
    pub fn synced(synced: Position) -> Self {
        Self { synced, ..Self::default() }
    }

    pub fn released(released: Position) -> Self {
        Self { released, ..Self::default() }
    }

    fn furthest(self, other: Self) -> Self {
        Self { released: self.released.max(other.released), synced: self.synced.max(other.synced) }
    }

    fn decode(mut body: &[u8]) -> Option<Self> {
        let mut position = || body.try_get_u64_le().ok().map(Position);
        Some(Self { released: position()?, synced: position()? })
    }
}
