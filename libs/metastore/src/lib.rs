//! Where the master keeps the cluster state: a log of diffs, folded from time to time into one record for each index.

mod embedded;
pub mod layout;
mod mirror;
pub mod rebuild;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;
pub use embedded::EmbeddedStore;
pub use mirror::Mirror;
use shoal_model::{ClusterState, Diff, Result};

/// One master's handle on the store, which also holds the election.
#[async_trait]
pub trait Metastore: Send + Sync {
    /// Waits to be elected, and returns the committed state with the caller's term, which fences every earlier
    /// master out.
    async fn lead(&self) -> Result<ClusterState>;

    /// Whether it is certain that nobody has been elected since.
    fn is_leading(&self) -> bool;

    /// Completes when the term has ended, or may have.
    async fn deposed(&self);

    /// Ends the term or the campaign, if there is one, so that the next master need not wait for it to lapse.
    async fn resign(&self);

    /// Stores one log entry durably. It must be of the current term, and follow the last.
    ///
    /// `NoMaster` means that the term has ended without the entry, and `OutcomeUnknown` that the entry may yet be found
    /// there: either makes the master step down. After any other error it goes on from the version before, and its
    /// next entry takes this one's place.
    async fn commit(&self, diff: Arc<Diff>) -> Result<()>;

    /// Goes on with replacing the log by the records of what it touched. `state` is the newest committed one. A large
    /// fold takes many calls, with commits between them. A failure loses nothing.
    async fn fold(&self, state: Arc<ClusterState>) -> Result<Folding>;

    /// The last diffs before the state that [`Self::lead`] gave, oldest first, for the nodes that are a little behind.
    fn take_history(&self) -> Vec<Diff> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    Done,
    Unfinished,
}
