//! Filling a new cluster from a snapshot.

use hyper::{Method, StatusCode};
use serde_json::{Value, json};

use crate::api::Restore;
use crate::rest::{Failure, Rest, segment};

const REPOSITORY: &str = "restored-from";

/// Starts the restore, and returns the snapshot's name. It is safe to repeat.
pub async fn begin(rest: &Rest, restore: &Restore) -> Result<String, Failure> {
    let (path, mut repository) = (format!("/_snapshot/{REPOSITORY}"), restore.location.repository());
    // The cluster that took the snapshots may still be writing there.
    repository["settings"]["readonly"] = true.into();
    rest.send(Method::PUT, &path, Some(&repository)).await?;
    let name = match &restore.snapshot {
        Some(name) => name.clone(),
        None => {
            let fields = "snapshots.snapshot,snapshots.state,snapshots.start_time_in_millis";
            let none = || Failure::Refused(StatusCode::NOT_FOUND, format!("{} has no snapshot", restore.location.url));
            newest(&rest.get(&format!("{path}/_all?filter_path={fields}")).await?).ok_or_else(none)?
        }
    };
    let body = json!({"include_global_state": true});
    match rest.send(Method::POST, &format!("{path}/{}/_restore", segment(&name)), Some(&body)).await {
        Err(failure) if !has_begun(rest, &name).await? => Err(failure),
        _ => Ok(name),
    }
}

fn newest(listing: &Value) -> Option<String> {
    let whole = listing["snapshots"].as_array()?.iter().filter(|snapshot| snapshot["state"] == "SUCCESS");
    Some(whole.max_by_key(|snapshot| snapshot["start_time_in_millis"].as_i64())?["snapshot"].as_str()?.to_owned())
}

/// An earlier attempt may have been made, and its answer lost.
async fn has_begun(rest: &Rest, snapshot: &str) -> Result<bool, Failure> {
    let recoveries: Value = rest.get("/_recovery?filter_path=*.shards.source.snapshot").await?;
    let indices = recoveries.as_object().into_iter().flat_map(|indices| indices.values());
    let mut shards = indices.filter_map(|index| index["shards"].as_array()).flatten();
    Ok(shards.any(|shard| shard["source"]["snapshot"] == snapshot))
}
