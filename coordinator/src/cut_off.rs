//! What a coordinator does while it may not have the newest state, or has no master.

use std::time::Duration;

use hyper::header::HeaderValue;
use shoal_model::settings::NoMasterBlock;
use shoal_model::{Error, ErrorKind, Result};

use crate::Coordinator;
use crate::http::{Method, Params};

const STALE: &str = "299 Shoal \"this node is not in touch with the master, so its cluster state may be out of date\"";
const FIRST_STATE_TIMEOUT: Duration = Duration::from_secs(30);

fn blocked(by: &str) -> Error {
    Error::new(ErrorKind::ClusterBlock, format!("blocked by: [SERVICE_UNAVAILABLE/{by}];")).with_status(503)
}

fn no_master() -> Error {
    blocked("2/no cluster-manager")
}

fn needs_no_state(method: &Method, path: &str) -> bool {
    method.is_safe() && matches!(path.trim_matches('/'), "" | "healthz" | "readyz" | "metrics")
}

fn is_local(path: &str, params: &Params) -> bool {
    path.starts_with("/_nodes/_local") || matches!(params.bool("local"), Ok(Some(true)))
}

impl Coordinator {
    /// The `Warning` header of an answer to a request that begins now.
    pub(crate) fn staleness(&self) -> Option<HeaderValue> {
        (!self.membership.is_current()).then(|| HeaderValue::from_static(STALE))
    }

    /// A node that has yet to join would answer that no index exists, so its requests wait.
    pub(crate) async fn admit(&self, method: &Method, path: &str, params: &Params) -> Result<()> {
        if self.membership.master_id().is_some() || needs_no_state(method, path) {
            Ok(())
        } else if !self.membership.has_state() {
            let patience = params.time("cluster_manager_timeout")?.or(params.time("master_timeout")?);
            let joined = self.membership.wait_for_master(patience.unwrap_or(FIRST_STATE_TIMEOUT)).await;
            joined.map_err(|why| blocked("1/state not recovered / initialized").caused_by(why))
        } else if self.state().settings().no_master_block == NoMasterBlock::All && !is_local(path, params) {
            Err(no_master())
        } else {
            Ok(())
        }
    }

    /// A blocked write waits for a master, as it would for a primary.
    pub(crate) async fn admit_write(&self, timeout: Duration) -> Result<()> {
        if self.membership.master_id().is_some()
            || self.state().settings().no_master_block == NoMasterBlock::MetadataWrite
        {
            return Ok(());
        }
        self.membership.wait_for_master(timeout).await.map_err(|_| no_master())
    }
}
