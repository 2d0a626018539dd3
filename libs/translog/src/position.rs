//! Places in the log.

use std::fmt;

/// A place in the log: a file's generation in the high half, an offset in the low. Positions only rise, across
/// restarts and power cuts too. They leap between files, so the difference of two is not a number of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

impl Position {
    pub(crate) fn new(generation: u32, offset: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(offset))
    }

    pub(crate) fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub(crate) fn offset(self) -> u32 {
        self.0 as u32
    }

    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }

    /// How much of the given file lies before this position.
    pub(crate) fn offset_in(self, generation: u32) -> u32 {
        self.clamp(Self::new(generation, 0), Self::new(generation, u32::MAX)).offset()
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.generation(), self.offset())
    }
}

/// Where one record lies. It is durable once the log is synced through `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    /// The record's size on disk.
    pub fn bytes(self) -> u64 {
        self.end.0.saturating_sub(self.start.0)
    }
}
