//! Immutable bytes, in checksummed parts.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use shoal_disk::Format;
use shoal_model::restore::{Blob, BlobId, SnapshotId};
use shoal_model::{Error, Result};
use tokio::sync::Mutex;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_128;

use crate::settings::MOST_PART_BYTES;
use crate::{Repository, fault};

pub const BLOBS: &str = "blobs";
const OBJECT: Format = Format { name: "the repository's object", magic: *b"ShoalRep", version: 1 };

/// `description` must differ whenever the contents do.
pub fn blob_id(description: &[u8]) -> BlobId {
    BlobId(xxh3_128(description).to_le_bytes())
}

/// Which bytes each part has.
pub fn parts(blob: Blob) -> impl Iterator<Item = Range<u64>> + Send {
    let step = blob.part_bytes.get();
    (0..blob.length.div_ceil(step)).map(move |number| number * step..blob.length.min((number + 1) * step))
}

fn key_of(blob: Blob, offset: u64) -> String {
    format!("{BLOBS}/{}/{}.{}", blob.writer, blob.id, offset / blob.part_bytes)
}

/// `None` for an object that no snapshot wrote.
pub fn parse_key(key: &str) -> Option<(SnapshotId, BlobId)> {
    let (writer, name) = key.strip_prefix(BLOBS)?.strip_prefix('/')?.split_once('/')?;
    let (id, number) = name.split_once('.')?;
    number.parse::<u64>().ok().and(writer.parse().ok().zip(id.parse().ok()))
}

/// The checksum covers the key, so one object cannot pass for another.
pub fn seal(key: &str, body: &[u8]) -> Bytes {
    OBJECT.frame(&[key.as_bytes(), b"\n", body].concat()).into()
}

pub fn unseal(key: &str, object: &Bytes) -> Result<Bytes> {
    let body = OBJECT.unframe(object, Path::new(key))?.strip_prefix(format!("{key}\n").as_bytes());
    let misplaced = || Error::corrupt(format!("{} [{key}] was written under another name", OBJECT.name));
    Ok(object.slice_ref(body.ok_or_else(misplaced)?))
}

pub fn decode<T: DeserializeOwned>(key: &str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|why| Error::corrupt(format!("{} [{key}] is malformed: {why}", OBJECT.name)))
}

impl Repository {
    /// Where a pending snapshot is to put a file.
    pub fn new_blob(&self, writer: SnapshotId, id: BlobId, length: u64) -> Blob {
        Blob { writer, id, length, part_bytes: self.part_bytes }
    }

    /// Within the limit on the rate of snapshots.
    pub async fn upload_part(&self, blob: Blob, offset: u64, bytes: Bytes) -> Result<()> {
        self.uploads.wait(bytes.len() as u64).await;
        let key = key_of(blob, offset);
        let sealed = seal(&key, &{ bytes });
        self.bucket.put(&key, sealed).await
    }

    /// Within the limit on the rate of restores.
    pub async fn download_part(&self, blob: Blob, part: Range<u64>) -> Result<Bytes> {
        self.downloads.wait(part.end - part.start).await;
        self.read_part(blob, part).await
    }

    async fn read_part(&self, blob: Blob, part: Range<u64>) -> Result<Bytes> {
        let key = key_of(blob, part.start);
        let get = async || {
            let missing = || Error::corrupt(format!("{} [{key}] is missing", OBJECT.name));
            self.bucket.get(&key).await?.ok_or_else(missing)
        };
        // The damage may have been done on the way.
        let bytes = match unseal(&key, &get().await?) {
            Ok(bytes) => bytes,
            Err(_) => unseal(&key, &get().await?)?,
        };
        if bytes.len() as u64 != part.end - part.start {
            return Err(Error::corrupt(format!("{} [{key}] has the wrong length", OBJECT.name)));
        }
        Ok(bytes)
    }

    /// Stores a value as JSON, unless one of `known` is the same.
    pub async fn write(&self, writer: SnapshotId, value: &impl Serialize, known: &[Blob]) -> Result<Blob> {
        let json = self.encode(value)?;
        let blob = Blob { writer, id: blob_id(&json), length: json.len() as u64, part_bytes: MOST_PART_BYTES };
        if let Some(same) = known.iter().find(|known| known.id == blob.id) {
            return Ok(*same);
        }
        for part in parts(blob) {
            let key = key_of(blob, part.start);
            self.bucket.put(&key, seal(&key, &json[part.start as usize..part.end as usize])).await?;
        }
        Ok(blob)
    }

    pub async fn read<T: DeserializeOwned>(&self, blob: Blob) -> Result<T> {
        let mut json = Vec::new();
        for part in parts(blob) {
            json.extend_from_slice(&self.read_part(blob, part).await?);
        }
        decode(&key_of(blob, 0), &json)
    }

    pub(crate) fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        serde_json::to_vec(value).map_err(|why| fault(&self.name, format!("cannot encode a snapshot: {why}")))
    }
}

/// Spaces transfers out to a number of bytes a second.
pub struct Pace {
    rate: Option<u64>,
    /// When the last transfer was let through. One that is given up while it waits holds nobody back.
    last: Mutex<Option<Instant>>,
}

impl Pace {
    pub fn new(rate: Option<u64>) -> Self {
        Self { rate, last: Mutex::default() }
    }

    async fn wait(&self, bytes: u64) {
        /// How much of an idle spell may be made up for.
        const BURST: Duration = Duration::from_millis(100);
        let Some(rate) = self.rate else { return };
        let mut last = self.last.lock().await;
        let earliest = Instant::now().checked_sub(BURST).unwrap_or_else(Instant::now);
        let from = last.map_or(earliest, |last| last.max(earliest));
        let until = from + Duration::from_secs_f64(bytes as f64 / rate as f64);
        tokio::time::sleep_until(until).await;
        *last = Some(until);
    }
}
