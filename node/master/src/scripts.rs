//! Storing and deleting scripts. The coordinator has checked the code.

use std::sync::Arc;

use shoal_model::{Change, ClusterState, Error, ErrorKind, Result, ScriptCode};

/// Every node holds them all, and each is at most 64 KiB.
const MAX_STORED: usize = 10_000;

pub(crate) fn put(state: &ClusterState, id: Arc<str>, code: Arc<ScriptCode>) -> Result<Vec<Change>> {
    match state.script(&id) {
        Some(stored) if *stored == code => Ok(Vec::new()),
        None if state.scripts().len() >= MAX_STORED => {
            Err(Error::illegal_argument(format!("a cluster may store at most [{MAX_STORED}] scripts")))
        }
        _ => Ok(vec![Change::PutScript(id, code)]),
    }
}

pub(crate) fn delete(state: &ClusterState, id: Arc<str>) -> Result<Vec<Change>> {
    if state.script(&id).is_none() {
        let reason = format!("stored script [{id}] does not exist and cannot be deleted");
        return Err(Error::new(ErrorKind::ResourceNotFound, reason));
    }
    Ok(vec![Change::DeleteScript(id)])
}
