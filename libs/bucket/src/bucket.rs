//! Reading, writing, listing and deleting objects.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectMeta, ObjectStore, ObjectStoreExt};
use shoal_model::{Error, Result};
use tokio::time::timeout;

use crate::directory::Directory;
use crate::metrics::METRICS;
use crate::retry::{Attempt, Try, stalled};
use crate::{Faults, Operation, Patience};

/// The most that S3 deletes in one request.
const DELETE_BATCH: usize = 1000;
/// For a request of unknown size, whose steps are timed one by one.
const UNBOUNDED: Duration = Duration::from_secs(24 * 3600);

/// A prefix in an object store. Keys are relative to it, with `/` between their parts. Clones share connections.
#[derive(Clone)]
pub struct Bucket {
    url: Arc<str>,
    root: Path,
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) backend: Backend,
    pub(crate) patience: Patience,
    pub(crate) faults: Option<Faults>,
}

#[derive(Clone)]
pub(crate) enum Backend {
    Service(Arc<dyn MultipartStore>),
    Directory(Directory),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// Relative to the bucket, not to the prefix that was listed.
    pub key: String,
    pub size: u64,
    /// By the store's clock.
    pub modified: SystemTime,
}

impl Bucket {
    pub(crate) fn new(url: String, store: Arc<dyn ObjectStore>, backend: Backend, root: Path) -> Self {
        std::sync::LazyLock::force(&METRICS);
        Self { url: url.into(), root, store, backend, patience: Patience::default(), faults: None }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The part of this bucket that is under `prefix`.
    #[cfg(test)]
    pub(crate) fn under(&self, prefix: &str) -> Result<Self> {
        Ok(Self { url: format!("{}/{prefix}", self.url).into(), root: self.path(prefix)?, ..self.clone() })
    }

    #[must_use]
    pub fn with_patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    #[must_use]
    pub fn with_faults(self, faults: &Faults) -> Self {
        Self { faults: Some(faults.clone()), ..self }
    }

    pub(crate) fn path(&self, key: &str) -> Result<Path> {
        let path = Path::parse(key).map_err(|why| Error::illegal_argument(format!("[{key}] is not a key: {why}")))?;
        Ok(self.root.parts().chain(path.parts()).collect())
    }

    /// The whole object, if there is one.
    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.get_with_meta(&self.path(key)?).await?.map(|(bytes, _)| bytes))
    }

    pub(crate) async fn get_with_meta(&self, path: &Path) -> Result<Option<(Bytes, ObjectMeta)>> {
        self.request(Operation::Get, path, UNBOUNDED, |attempt| async move {
            let Some(found) = unless_absent(within(self.patience.attempt, self.store.get(path)).await)? else {
                return Ok(None);
            };
            let meta = found.meta.clone();
            Ok(Some((received(within(self.patience.for_bytes(meta.size), found.bytes()).await?, attempt), meta)))
        })
        .await
    }

    /// Exactly these bytes. It is an error if the object is missing or ends before them.
    pub async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        let (path, range) = (&self.path(key)?, &range);
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let length = range.end - range.start;
        let get = |attempt| async move { Ok(received(self.store.get_range(path, range.clone()).await?, attempt)) };
        let bytes = self.request(Operation::Get, path, self.patience.for_bytes(length), get).await?;
        if bytes.len() as u64 != length {
            return Err(Error::corrupt(format!("[{path}] in [{}] ends before byte {}", self.url, range.end)));
        }
        Ok(bytes)
    }

    /// The object's length, if there is one.
    pub async fn size(&self, key: &str) -> Result<Option<u64>> {
        let path = &self.path(key)?;
        let head = |_| async move { unless_absent(self.store.head(path).await) };
        Ok(self.request(Operation::Get, path, self.patience.attempt, head).await?.map(|meta| meta.size))
    }

    /// Writes an object durably and all at once, over any that is there.
    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let (path, length) = (&self.path(key)?, bytes.len() as u64);
        let put = |_| self.store.put(path, bytes.clone().into());
        self.request(Operation::Put, path, self.patience.for_bytes(length), put).await?;
        METRICS.written.inc_by(length);
        Ok(())
    }

    /// Every object under `prefix`, at any depth, sorted by key. A prefix is whole parts: `a/b` leaves out `a/bc`.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        let path = &self.path(prefix)?;
        let list = |_| async move {
            let (mut objects, mut listed) = (self.store.list(Some(path)), Vec::new());
            while let Some(meta) = within(self.patience.attempt, async { objects.next().await.transpose() }).await? {
                let key = meta.location.prefix_match(&self.root).map(Path::from_iter).unwrap_or_default().to_string();
                listed.push(Listed { key, size: meta.size, modified: meta.last_modified.into() });
            }
            Ok(listed)
        };
        let mut listed = self.request(Operation::List, path, UNBOUNDED, list).await?;
        listed.sort_unstable_by(|one, other| one.key.cmp(&other.key));
        Ok(listed)
    }

    /// The sorted names of the "directories" just under `prefix`. In a real directory, one may be empty.
    pub async fn children(&self, prefix: &str) -> Result<Vec<String>> {
        let path = &self.path(prefix)?;
        let list = |_| self.store.list_with_delimiter(Some(path));
        let listed = self.request(Operation::List, path, self.patience.attempt * 6, list).await?;
        let mut names: Vec<_> = listed.common_prefixes.iter().filter_map(Path::filename).map(str::to_owned).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// Succeeds too if there is no such object.
    pub async fn delete(&self, key: &str) -> Result<()> {
        self.delete_all(&[key]).await
    }

    /// Deletes in batches, and in no order.
    pub async fn delete_all(&self, keys: &[impl AsRef<str>]) -> Result<()> {
        for batch in keys.chunks(DELETE_BATCH) {
            let paths = &batch.iter().map(|key| self.path(key.as_ref())).collect::<Result<Vec<_>>>()?;
            let delete = |_| async move {
                let mut outcomes = self.store.delete_stream(stream::iter(paths.clone()).map(Ok).boxed());
                while let Some(outcome) = within(self.patience.attempt, async { Ok(outcomes.next().await) }).await? {
                    unless_absent(outcome)?;
                }
                Ok(())
            };
            self.request(Operation::Delete, &paths[0], self.patience.attempt * 6, delete).await?;
        }
        Ok(())
    }

    /// In a directory, deletes what is left of the writes under `prefix` that crashed at least `idle` ago. A service
    /// keeps the parts of such uploads out of sight, until a lifecycle rule of its own expires them.
    pub async fn remove_unfinished(&self, prefix: &str, idle: Duration) -> Result<()> {
        let Backend::Directory(directory) = self.backend.clone() else { return Ok(()) };
        let path = self.path(prefix)?;
        let prefix = path.to_string();
        let removed = tokio::task::spawn_blocking(move || directory.remove_staged(&prefix, idle)).await;
        Ok(removed.map_err(|why| self.failure(Operation::Delete, &path, why))??)
    }
}

impl std::fmt::Debug for Bucket {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url)
    }
}

async fn within<T>(limit: Duration, step: impl Future<Output = Attempt<T>>) -> Attempt<T> {
    timeout(limit, step).await.unwrap_or_else(|_| Err(stalled()))
}

fn unless_absent<T>(outcome: Attempt<T>) -> Attempt<Option<T>> {
    match outcome {
        // A missing bucket is a 404 too, and must not pass for an empty one.
        Err(StoreError::NotFound { source, .. }) if !names_missing_bucket(&source.to_string()) => Ok(None),
        other => other.map(Some),
    }
}

fn names_missing_bucket(answer: &str) -> bool {
    answer.contains("<Code>NoSuchBucket<") || answer.contains("<Code>ContainerNotFound<")
}

fn received(bytes: Bytes, attempt: Try) -> Bytes {
    METRICS.read.inc_by(bytes.len() as u64);
    if !attempt.corrupts || bytes.is_empty() {
        return bytes;
    }
    let mut damaged = bytes.to_vec();
    damaged[bytes.len() / 2] ^= 1;
    damaged.into()
}
