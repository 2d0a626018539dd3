//! A node's copy of the cluster state.

use std::sync::Arc;
use std::time::Duration;

use shoal_model::{ClusterState, Diff, StateVersion};
use tokio::sync::watch;

/// Clones share one state, which only moves forward.
#[derive(Clone)]
pub struct ClusterView(watch::Sender<Arc<ClusterState>>);

impl ClusterView {
    pub fn new(state: Arc<ClusterState>) -> Self {
        Self(watch::Sender::new(state))
    }

    pub fn current(&self) -> Arc<ClusterState> {
        self.0.borrow().clone()
    }

    /// Applies the next diff, and returns the state that results.
    pub fn apply(&self, diff: &Diff) -> Arc<ClusterState> {
        let mut next = ClusterState::clone(&self.current());
        next.apply(diff);
        let next = Arc::new(next);
        self.0.send_replace(next.clone());
        next
    }

    pub fn reset(&self, state: Arc<ClusterState>) {
        self.0.send_replace(state);
    }

    /// The first state for which `ready` holds, or else the current one once `timeout` has passed.
    pub async fn wait_until(
        &self,
        timeout: Duration,
        mut ready: impl FnMut(&ClusterState) -> bool,
    ) -> Result<Arc<ClusterState>, Arc<ClusterState>> {
        let mut states = self.0.subscribe();
        let found = async { states.wait_for(|state| ready(state)).await.map(|state| state.clone()) };
        tokio::time::timeout(timeout, found).await.ok().and_then(Result::ok).ok_or_else(|| self.current())
    }

    /// A state that is at least as new as `version`.
    pub async fn catch_up(&self, version: StateVersion) -> shoal_model::Result<Arc<ClusterState>> {
        const PATIENCE: Duration = Duration::from_secs(30);
        let state = self.current();
        if state.version >= version {
            return Ok(state);
        }
        self.wait_until(PATIENCE, |state| state.version >= version).await.map_err(|state| {
            let reason = format!("this node has cluster state [{}], and waited in vain for [{version}]", state.version);
            shoal_model::Error::new(shoal_model::ErrorKind::Timeout, reason)
        })
    }
}
