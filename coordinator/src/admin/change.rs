//! Asking the master for a change on a client's behalf.

use std::time::Duration;

use serde_json::json;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rpc::master::Task;

use crate::Coordinator;
use crate::http::{Params, Response};

pub(crate) const PARAMS: &[&str] = &["cluster_manager_timeout", "master_timeout", "timeout"];

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long to wait for a change to show, or for a condition to hold.
pub(crate) fn timeout(params: &Params) -> Result<Duration> {
    Ok(params.time("timeout")?.unwrap_or(DEFAULT_TIMEOUT))
}

/// How long to wait for the master.
pub(crate) fn master_timeout(params: &Params) -> Result<Duration> {
    match (params.time("cluster_manager_timeout")?, params.time("master_timeout")?) {
        (Some(_), Some(_)) => Err(Error::new(
            ErrorKind::Parse,
            "Please only use one of the request parameters [master_timeout, cluster_manager_timeout].",
        )),
        (new, old) => Ok(new.or(old).unwrap_or(DEFAULT_TIMEOUT)),
    }
}

/// Commits the change, and says whether it was acknowledged in time.
pub(crate) async fn commit(coordinator: &Coordinator, params: &Params, task: Task) -> Result<bool> {
    let (for_master, for_view) = (master_timeout(params)?, timeout(params)?);
    let version = coordinator.membership.commit(task, for_master).await?;
    Ok(coordinator.membership.acknowledged(version, for_view).await)
}

pub(crate) async fn acknowledge(coordinator: &Coordinator, params: &Params, task: Task) -> Result<Response> {
    Ok(Response::json(&json!({"acknowledged": commit(coordinator, params, task).await?})))
}
