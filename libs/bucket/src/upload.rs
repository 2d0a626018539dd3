//! Writing an object that is too large to hold in memory.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, MultipartUpload, ObjectStoreExt};
use shoal_model::Result;

use crate::bucket::Backend;
use crate::metrics::METRICS;
use crate::{Bucket, Operation};

/// Some services want all parts but the last to be of one size. S3's 10,000 of these make 160 GiB.
pub(crate) const PART_BYTES: usize = 16 << 20;
/// S3 copies no more in one request.
const LARGEST_COPY: u64 = 5_000_000_000;

/// An object on its way. Nothing shows until [`Upload::finish`], and dropping it before then takes back its parts.
/// After an error it is of no more use.
pub struct Upload {
    bucket: Bucket,
    key: String,
    path: Path,
    buffer: BytesMut,
    sent: u64,
    is_broken: bool,
    parts: Option<Parts>,
}

enum Parts {
    /// Each part can be sent again.
    Service { store: Arc<dyn MultipartStore>, id: MultipartId, sent: Vec<PartId> },
    /// Removes its file when dropped.
    Directory(Box<dyn MultipartUpload>),
}

impl Bucket {
    /// Starts an object, which will replace any that is there. One that stays small costs one request.
    pub fn upload(&self, key: &str) -> Result<Upload> {
        let (bucket, path, key) = (self.clone(), self.path(key)?, key.to_owned());
        Ok(Upload { bucket, key, path, buffer: BytesMut::new(), sent: 0, is_broken: false, parts: None })
    }

    /// Copies an object of this length, within the store if it can.
    pub async fn copy(&self, from: &str, to: &str, length: u64) -> Result<()> {
        if length <= LARGEST_COPY {
            let (from, to) = (&self.path(from)?, &self.path(to)?);
            return self
                .request(Operation::Put, to, self.patience.for_bytes(length), |_| self.store.copy(from, to))
                .await;
        }
        let mut upload = self.upload(to)?;
        for start in (0..length).step_by(PART_BYTES) {
            upload.write(&self.get_range(from, start..length.min(start + PART_BYTES as u64)).await?).await?;
        }
        upload.finish().await.map(drop)
    }
}

impl Upload {
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.buffer.len() == PART_BYTES {
                self.send_part().await?;
            }
            let (now, later) = bytes.split_at(bytes.len().min(PART_BYTES - self.buffer.len()));
            self.buffer.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    /// Makes the object durable and visible. Returns its length.
    pub async fn finish(mut self) -> Result<u64> {
        if self.parts.is_none() {
            let bytes = self.take_buffer()?;
            return self.bucket.put(&self.key, bytes.clone()).await.map(|()| bytes.len() as u64);
        }
        self.send_part().await?;
        let (bucket, path) = (&self.bucket, &self.path);
        match &mut self.parts {
            Some(Parts::Service { store, id, sent }) => {
                let (store, id, sent, length) = (&*store, &*id, &*sent, self.sent);
                let complete = |attempt: crate::retry::Try| async move {
                    match store.complete_multipart(path, id, sent.clone()).await {
                        // An upload that an earlier attempt completed is no longer known.
                        Err(error) if attempt.is_repeat && names_unknown_upload(&error) => {
                            if bucket.store.head(path).await?.size == length { Ok(()) } else { Err(error) }
                        }
                        outcome => outcome.map(drop),
                    }
                };
                bucket.request(Operation::Put, path, bucket.patience.attempt * 6, complete).await?;
            }
            Some(Parts::Directory(file)) => {
                file.complete().await.map_err(|why| bucket.failure(Operation::Put, path, why))?;
            }
            None => {}
        }
        self.parts = None;
        Ok(self.sent)
    }

    /// The upload counts as broken until what is taken has been sent.
    fn take_buffer(&mut self) -> Result<Bytes> {
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(self.bucket.failure(Operation::Put, &self.path, "an earlier part of it was not sent"));
        }
        Ok(self.buffer.split().freeze())
    }

    async fn send_part(&mut self) -> Result<()> {
        let part = self.take_buffer()?;
        let (bucket, path, length) = (&self.bucket, &self.path, part.len() as u64);
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => none.insert(Parts::begin(bucket, path).await?),
        };
        match parts {
            Parts::Service { store, id, sent } => {
                let number = sent.len();
                let put = |_| store.put_part(path, id, number, part.clone().into());
                sent.push(bucket.request(Operation::Put, path, bucket.patience.for_bytes(length), put).await?);
            }
            Parts::Directory(file) => {
                file.put_part(part.into()).await.map_err(|why| bucket.failure(Operation::Put, path, why))?;
            }
        }
        METRICS.written.inc_by(length);
        (self.sent, self.is_broken) = (self.sent + length, false);
        Ok(())
    }
}

fn names_unknown_upload(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::NotFound { .. }) || error.to_string().contains("not found")
}

impl Parts {
    async fn begin(bucket: &Bucket, path: &Path) -> Result<Self> {
        let limit = bucket.patience.attempt;
        Ok(match &bucket.backend {
            Backend::Service(store) => {
                let id = bucket.request(Operation::Put, path, limit, |_| store.create_multipart(path)).await?;
                Self::Service { store: store.clone(), id, sent: Vec::new() }
            }
            Backend::Directory(_) => Self::Directory(
                bucket.request(Operation::Put, path, limit, |_| bucket.store.put_multipart(path)).await?,
            ),
        })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(Parts::Service { store, id, .. }), Ok(runtime)) =
            (self.parts.take(), tokio::runtime::Handle::try_current())
        {
            let (bucket, path) = (self.bucket.clone(), self.path.clone());
            runtime.spawn(async move {
                let abort = |_| store.abort_multipart(&path, &id);
                drop(bucket.request(Operation::Delete, &path, bucket.patience.attempt, abort).await);
            });
        }
    }
}
