//! One shard copy: versions, buffered writes, segments and merges. It knows no cluster and no mapping.
//!
//! A write is logged, then buffered. Once the caller says that it is committed, its buffer can be sealed and built into
//! a segment, so a rollback never touches one. A refresh shows the segments to searches, and a flush makes them durable
//! and lets go of the log. Every call blocks, and none starts a thread or a timer: the caller decides when and where
//! the work runs.

mod batch;
mod buffer;
mod changes;
mod engine;
mod export;
mod flush;
mod follower;
mod graves;
mod image;
mod lookup;
mod merge;
mod merge_policy;
mod receipts;
mod record;
mod refresh;
mod replay;
mod segments;
#[cfg(test)]
mod tests;
mod tier;
mod volume;
mod writer;

pub use buffer::Mark;
pub use changes::{Change, Portion};
pub use engine::{Engine, EngineSettings, EngineStats};
pub use export::Exported;
pub use flush::flush;
pub use graves::Retention;
pub use image::{Image, ImageFile, Pinned, fingerprint};
pub use lookup::{Found, Stamp};
pub use merge::{Merge, Merged};
pub use merge_policy::MergePolicy;
pub use receipts::Answered;
pub use record::Receipt;
pub use replay::Reparse;
pub use shoal_translog::Position;
pub use tier::Cut;
pub use volume::{Reshard, Volume};
pub use writer::{Applied, Original, Writer};
