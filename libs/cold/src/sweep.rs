//! Deleting the objects that nothing refers to, or ever will.
//!
//! A manifest names only objects of the one before it, or ones written for its own generation, and is committed only in
//! its writer's term. So what is garbage by any committed state stays garbage in every later one, and a master that has
//! been deposed, and judges by an old state, deletes nothing that its successor would keep.

use std::collections::HashSet;
use std::time::Duration;

use shoal_bucket::Bucket;
use shoal_model::{ClusterId, ClusterState, IndexId, Result, ShardId};

use crate::metrics::METRICS;
use crate::names::{MANIFEST, stub_key};
use crate::{Birth, Home, Manifest};

/// No upload that is alive goes this long without writing.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The indices that have anything in a cluster's part of the bucket.
pub async fn indices_of(bucket: &Bucket, cluster: ClusterId) -> Result<Vec<IndexId>> {
    Ok(bucket.children(&cluster.to_string()).await?.iter().filter_map(|name| name.parse().ok()).collect())
}

/// For a shard whose copies need nothing that its manifest in `state` does not name.
pub async fn sweep_shard(bucket: &Bucket, state: &ClusterState, shard: ShardId) -> Result<()> {
    let Some(routing) = state.shard(shard) else { return Ok(()) };
    let mut named = HashSet::new();
    if let Some(pointer) = routing.cold_pointer() {
        let segments = Manifest::read(bucket, &pointer.manifest).await?.segments;
        named.extend(segments.into_iter().flat_map(|segment| [stub_key(&segment.key), segment.key]));
        named.insert(pointer.manifest.to_string());
    }
    // A rebuild raises terms, and may have lost a pointer that a copy which was away has taken up.
    let is_deposed = |birth: Birth| birth.term < routing.term && birth.state.0 == state.term.epoch;
    let is_past = |birth: Birth| birth.generation <= routing.cold_generation() || is_deposed(birth);
    let home = Home { cluster: state.cluster, shard }.to_string();
    sweep(bucket, state, &home, |key, birth| is_past(birth) && !named.contains(key)).await
}

/// For an index that is not in `state`. Unless the caller `saw_deletion`, what was written before the metadata was last
/// rebuilt stays, since the index may have been lost rather than deleted.
pub async fn sweep_deleted(bucket: &Bucket, state: &ClusterState, index: IndexId, saw_deletion: bool) -> Result<()> {
    if state.index(index).is_some() || state.is_recycled(index) {
        return Ok(());
    }
    let is_garbage = |_: &str, birth: Birth| saw_deletion || birth.state.0 == state.term.epoch;
    sweep(bucket, state, &format!("{}/{index}", state.cluster), is_garbage).await
}

async fn sweep(
    bucket: &Bucket,
    state: &ClusterState,
    dir: &str,
    is_garbage: impl Fn(&str, Birth) -> bool,
) -> Result<()> {
    let (mut manifests, mut others) = (Vec::new(), Vec::new());
    for object in bucket.list(dir).await? {
        // Of what was written in a later state, this one knows nothing.
        let known = Birth::of(&object.key).filter(|(birth, _)| birth.state <= (state.term.epoch, state.version));
        match known.filter(|(birth, _)| is_garbage(&object.key, *birth)) {
            Some((birth, MANIFEST)) => manifests.push((birth, object.key)),
            Some(_) => others.push(object.key),
            None => {}
        }
    }
    // No manifest outlasts its segments, and none becomes the newest.
    manifests.sort_unstable();
    for (_, key) in &manifests {
        bucket.delete(key).await?;
    }
    bucket.delete_all(&others).await?;
    METRICS.deleted_objects.inc_by((manifests.len() + others.len()) as u64);
    bucket.remove_unfinished(dir, ABANDONED_AFTER).await
}
