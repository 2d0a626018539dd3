//! A coordinator's lease: while it holds, the master acknowledges no client's change that this node lacks.

use parking_lot::Mutex;
use shoal_model::StateVersion;
use tokio::time::Instant;

use crate::ClusterView;
use crate::sessions::LEASE;

/// The newest grant may name a version that is still on its way, so the last one that came into force is kept too.
#[derive(Default)]
pub(super) struct Lease(Mutex<[Option<Grant>; 2]>);

#[derive(Clone, Copy)]
struct Grant {
    from: StateVersion,
    until: Instant,
}

impl Lease {
    /// The period runs from before the master heard the question, so it ends here first.
    pub fn renew(&self, asked: Instant, from: StateVersion, view: &ClusterView) {
        let applied = view.current().version;
        let mut grants = self.0.lock();
        let in_force = grants.iter().flatten().copied().find(|grant| grant.from <= applied);
        *grants = [Some(Grant { from, until: asked + LEASE }), in_force];
    }

    pub fn holds(&self, view: &ClusterView) -> bool {
        let (applied, grants) = (view.current().version, *self.0.lock());
        let now = Instant::now();
        grants.iter().flatten().any(|grant| grant.from <= applied && now < grant.until)
    }

    pub fn give_up(&self) {
        *self.0.lock() = [None; 2];
    }
}
