//! Writing and deleting records. The coordinator has checked what they say.

use shoal_model::{Change, ClusterState, Error, RecordEdit, Result};

/// Every node holds them all, and etcd takes a value of at most 1.5 MB.
const MAX_RECORDS: usize = 1_000_000;
const MAX_RECORD_BYTES: usize = 1 << 20;

pub(crate) fn edit(state: &ClusterState, edits: Vec<RecordEdit>) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for edit in edits {
        if let Some(value) = &edit.value {
            let (kind, name) = (edit.key.kind(), edit.key.name());
            if name.len() + value.to_string().len() > MAX_RECORD_BYTES {
                return Err(Error::illegal_argument(format!("a {kind} may take at most [{MAX_RECORD_BYTES}] bytes")));
            }
            if state.all_records().len() >= MAX_RECORDS && state.record_at(&edit.key).is_none() {
                let reason = format!("cannot store {kind} [{name}]: the cluster has [{MAX_RECORDS}] such records");
                return Err(Error::illegal_argument(reason));
            }
        }
        changes.extend(edit.plan(state)?);
    }
    Ok(changes)
}
