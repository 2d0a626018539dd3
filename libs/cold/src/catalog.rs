//! What clusters have left in a bucket, told from the bucket alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use shoal_bucket::Bucket;
use shoal_model::cold::ColdPointer;
use shoal_model::{ClusterId, Error, IndexId, IndexMeta, Result};

use crate::names::{MANIFEST, stub_key};
use crate::{Birth, Manifest, indices_of};

const INDICES_AT_ONCE: usize = 16;

/// An index that has cold segments.
pub struct Found {
    pub cluster: ClusterId,
    pub id: IndexId,
    /// As the latest of its manifests has it. `None` if none can be read.
    pub meta: Option<Arc<IndexMeta>>,
    /// The newest whole manifest of each shard that has any, and the operations that its segments cover.
    pub shards: BTreeMap<u32, Result<(ColdPointer, u64), Error>>,
}

pub async fn catalog(bucket: &Bucket, is_wanted: impl Fn(ClusterId) -> bool) -> Result<Vec<Found>> {
    let mut indices = Vec::new();
    for cluster in bucket.children("").await?.iter().filter_map(|name| name.parse().ok()) {
        if is_wanted(cluster) {
            indices.extend(indices_of(bucket, cluster).await?.into_iter().map(|index| (cluster, index)));
        }
    }
    let found = stream::iter(indices).map(|(cluster, index)| find(bucket, cluster, index)).buffered(INDICES_AT_ONCE);
    let mut found: Vec<Found> = found.try_collect().await?;
    // An index that was being built or had retired has a namesake, which is the one to restore.
    found.retain(|index| index.meta.as_ref().is_none_or(|meta| meta.is_listed()));
    found.retain(|index| index.shards.values().any(|it| !it.as_ref().is_ok_and(|(pointer, _)| pointer.segments == 0)));
    Ok(found)
}

async fn find(bucket: &Bucket, cluster: ClusterId, id: IndexId) -> Result<Found> {
    let keys: BTreeSet<_> = bucket.list(&format!("{cluster}/{id}")).await?.into_iter().map(|it| it.key).collect();
    let mut by_shard = BTreeMap::<u32, BTreeSet<(Birth, &String)>>::new();
    for key in &keys {
        let number = key.split('/').nth(2).and_then(|number| number.parse().ok());
        if let (Some(number), Some((birth, MANIFEST))) = (number, Birth::of(key)) {
            by_shard.entry(number).or_default().insert((birth, key));
        }
    }
    let mut found = Found { cluster, id, meta: None, shards: BTreeMap::new() };
    for (number, manifests) in by_shard {
        let newest = newest_whole(bucket, manifests, &keys).await;
        let metas = found.meta.take().into_iter().chain(newest.iter().map(|(manifest, _)| manifest.index.clone()));
        found.meta = metas.max_by_key(|meta| meta.version);
        found.shards.insert(number, newest.map(|(manifest, key)| (manifest.pointer(0, key), manifest.through)));
    }
    Ok(found)
}

/// A deposed primary may write a manifest after its segments have been swept.
async fn newest_whole<'a>(
    bucket: &Bucket,
    manifests: BTreeSet<(Birth, &'a String)>,
    keys: &BTreeSet<String>,
) -> Result<(Manifest, &'a str)> {
    let mut missing = Vec::new();
    for (_, key) in manifests.into_iter().rev() {
        let manifest = Manifest::read(bucket, key).await?;
        let mut named = manifest.segments.iter().flat_map(|segment| [segment.key.clone(), stub_key(&segment.key)]);
        match named.find(|object| !keys.contains(object)) {
            Some(object) => missing.push(object),
            None => return Ok((manifest, key)),
        }
    }
    Err(Error::corrupt(format!("the cold objects [{}] are missing", missing.join(", "))))
}
