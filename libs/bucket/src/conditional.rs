//! Writes that happen only if an object is absent, or is still as it was read.

use bytes::Bytes;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStoreExt, PutMode, UpdateVersion};
use shoal_model::Result;

use crate::bucket::Backend;
use crate::metrics::METRICS;
use crate::retry::{Attempt, Try, passing};
use crate::{Bucket, Operation};

/// What an object was when it was read or written. Equal contents may count as the same version, so an object that
/// is replaced this way should hold a counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    tag: UpdateVersion,
    bytes: Bytes,
}

enum Verdict {
    Written(UpdateVersion),
    Refused { was_repeat: bool },
}

impl Bucket {
    pub async fn get_versioned(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        Ok(self.version_of(&self.path(key)?).await?.map(|version| (version.bytes.clone(), version)))
    }

    async fn version_of(&self, path: &Path) -> Result<Option<Version>> {
        let found = self.get_with_meta(path).await?;
        Ok(found
            .map(|(bytes, meta)| Version { tag: UpdateVersion { e_tag: meta.e_tag, version: meta.version }, bytes }))
    }

    /// Writes an object unless there is one, and says whether it did.
    pub async fn create(&self, key: &str, bytes: Bytes) -> Result<bool> {
        Ok(self.put_if(key, bytes, None).await?.is_some())
    }

    /// Writes an object if it is still at `expected`, or with `None` if it is absent. Returns `None` if it was not, and
    /// then nothing was written. An error leaves that open.
    pub async fn put_if(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<Option<Version>> {
        let (path, bytes) = (&self.path(key)?, &bytes);
        let put = |attempt: Try| async move {
            match self.try_put_if(path, bytes.clone(), expected).await {
                Ok(tag) => Ok(Verdict::Written(tag)),
                // S3's answer while another conditional write to the key is under way, which may yet fail.
                Err(error) if error.to_string().contains("<Code>ConditionalRequestConflict<") => {
                    Err(passing("another write to it is under way"))
                }
                Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) => {
                    Ok(Verdict::Refused { was_repeat: attempt.is_repeat })
                }
                Err(error) => Err(error),
            }
        };
        match self.request(Operation::Put, path, self.patience.for_bytes(bytes.len() as u64), put).await? {
            Verdict::Written(tag) => {
                METRICS.written.inc_by(bytes.len() as u64);
                Ok(Some(Version { tag, bytes: bytes.clone() }))
            }
            Verdict::Refused { was_repeat: false } => Ok(None),
            // What is in the way may be our own first attempt, or a later write on top of that.
            Verdict::Refused { was_repeat: true } => match self.version_of(path).await? {
                Some(version) if version.bytes == bytes => Ok(Some(version)),
                _ => Err(self.failure(Operation::Put, path, "a reply was lost, and another writer has come since")),
            },
        }
    }

    async fn try_put_if(&self, path: &Path, bytes: Bytes, expected: Option<&Version>) -> Attempt<UpdateVersion> {
        let mode = match (expected, &self.backend) {
            (None, _) => PutMode::Create,
            (Some(expected), Backend::Service(_)) => PutMode::Update(expected.tag.clone()),
            (Some(expected), Backend::Directory(directory)) => {
                let (directory, store, path) = (directory.clone(), self.store.clone(), path.clone());
                let expected = expected.bytes.clone();
                // A task of its own holds the lock until the write is over, even if the caller gives up.
                let locked = tokio::spawn(async move {
                    let lock = tokio::task::spawn_blocking(move || directory.lock()).await?;
                    let _lock =
                        lock.map_err(|why| StoreError::Generic { store: "LocalFileSystem", source: why.into() })?;
                    let found = match store.get(&path).await {
                        Err(StoreError::NotFound { .. }) => None,
                        other => Some(other?.bytes().await?),
                    };
                    if found != Some(expected) {
                        return Err(StoreError::Precondition { path: path.into(), source: "it has changed".into() });
                    }
                    Ok(store.put(&path, bytes.into()).await?.into())
                });
                return locked.await?;
            }
        };
        Ok(self.store.put_opts(path, bytes.into(), mode.into()).await?.into())
    }
}
