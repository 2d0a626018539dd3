//! One shard's part in a search.

use std::sync::Arc;

use serde_json::Value;
use shoal_dsl::Slice;
use shoal_model::{Error, ErrorKind, Result, ShardId};
use shoal_reduce::Slot;
use shoal_rpc::search::{ShardFailure, ShardTarget};

use super::counters::Opened;
use super::scroll::Cursor;
use crate::shard::{Searchable, Shard};

pub(super) struct Member {
    pub slot: Slot,
    pub id: ShardId,
    pub filter: Option<Arc<Value>>,
    pub boost: Option<f32>,
    pub slice: Option<Slice>,
    /// Or why the shard has dropped out.
    pub pinned: Result<Arc<Pinned>>,
    pub cursor: Cursor,
    scroll: Option<Opened>,
}

/// A shard as it was when the search began. Its segments stay readable for as long as this is held.
pub(super) struct Pinned {
    pub shard: Arc<Shard>,
    pub view: Searchable,
}

impl Member {
    pub fn new(target: ShardTarget, pinned: Result<Arc<Pinned>>) -> Self {
        let ShardTarget { slot, shard, filter, boost, slice } = target;
        Self { slot, id: shard, filter, boost, slice, pinned, cursor: Cursor::default(), scroll: None }
    }

    /// The same part, for work on the side.
    pub fn understudy(&self) -> Self {
        let (filter, pinned) = (self.filter.clone(), self.pinned.clone());
        Self { filter, pinned, cursor: Cursor::default(), scroll: None, ..*self }
    }

    pub fn docs(&self) -> u64 {
        self.pinned.as_ref().map_or(0, |pinned| pinned.view.snapshot.live_docs())
    }

    pub fn pinned(&self) -> Result<&Pinned> {
        self.pinned.as_deref().map_err(Error::clone)
    }

    pub fn start_scroll(&mut self, cursor: Cursor) {
        self.cursor = cursor;
        self.scroll = self.pinned.as_ref().ok().map(|pinned| Opened::new(&pinned.shard, |stats| &mut stats.scrolls));
    }

    /// Takes the shard out of the search, unless the error is not the shard's: that one ends the request instead.
    pub fn drop_out(&mut self, error: Error) -> Result<()> {
        if matches!(error.kind(), ErrorKind::TaskCancelled | ErrorKind::CircuitBreaking) {
            return Err(error);
        }
        if let Ok(pinned) = &self.pinned {
            pinned.shard.fail_if_corrupt(&error);
        }
        self.let_go(error);
        Ok(())
    }

    pub fn let_go(&mut self, why: Error) {
        (self.pinned, self.cursor, self.scroll) = (Err(why), Cursor::default(), None);
    }

    pub fn failure(&self) -> Option<ShardFailure> {
        self.pinned.as_ref().err().map(|error| ShardFailure { shard: self.id, error: error.clone() })
    }
}
