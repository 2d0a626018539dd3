//! Writing and reading the objects of one shard. Every call blocks.
//!
//! A manifest is written after all that it names, so any that is found is whole.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use shoal_bucket::Bucket;
use shoal_model::cold::ColdPointer;
use shoal_model::{Error, Result};
use shoal_segment::{Segment, Stub};
use tokio::runtime::Handle;

use crate::manifest::{get_existing, unusable};
use crate::metrics::METRICS;
use crate::names::{MANIFEST, SEGMENT, stub_key};
use crate::{Birth, Home, Manifest};

const PIECE_BYTES: usize = 1 << 20;
const STUBS_AT_ONCE: usize = 16;

pub struct Shelf {
    bucket: Bucket,
    runtime: Handle,
    home: Home,
}

impl Shelf {
    pub(crate) fn new(bucket: Bucket, runtime: Handle, home: Home) -> Self {
        Self { bucket, runtime, home }
    }

    /// Uploads a hot segment and its stub. An error from `go_on` ends it, and so does damage in the segment.
    pub fn upload(
        &self,
        segment: &Segment,
        fingerprint: u64,
        birth: Birth,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<Stub> {
        let key = birth.new_key(self.home, SEGMENT);
        let stub = Stub::open(Stub::write(segment, &key, fingerprint)?)?;
        let upload = async {
            let mut upload = self.bucket.upload(&key)?;
            for offset in (0..segment.file_len()).step_by(PIECE_BYTES) {
                go_on()?;
                upload.write(&segment.read_file(offset, PIECE_BYTES)?).await?;
            }
            upload.finish().await?;
            self.put_stub(&stub).await
        };
        self.runtime.block_on(upload).inspect_err(|_| METRICS.uploads_failed.inc())?;
        METRICS.uploads_done.inc();
        METRICS.uploaded_bytes.inc_by(stub.file_len());
        Ok(stub)
    }

    /// Copies another cluster's segment here, within the bucket.
    pub fn copy(&self, theirs: &Stub, birth: Birth) -> Result<Stub> {
        let stub = Stub::open(theirs.moved_to(&birth.new_key(self.home, SEGMENT))?)?;
        self.runtime.block_on(async {
            self.bucket.copy(theirs.key(), stub.key(), stub.file_len()).await?;
            self.put_stub(&stub).await
        })?;
        Ok(stub)
    }

    /// Once the bucket shows that it has the segment.
    async fn put_stub(&self, stub: &Stub) -> Result<()> {
        if self.bucket.size(stub.key()).await? != Some(stub.file_len()) {
            return Err(unusable(&self.bucket, stub.key(), Error::corrupt("it is not as long as what was written")));
        }
        self.bucket.put(&stub_key(stub.key()), stub.bytes().clone()).await
    }

    pub fn put_manifest(&self, manifest: &Manifest, birth: Birth) -> Result<ColdPointer> {
        let key = birth.new_key(self.home, MANIFEST);
        self.runtime.block_on(self.bucket.put(&key, manifest.encode()?))?;
        Ok(manifest.pointer(birth.generation, &key))
    }

    /// The manifest, and the stub of each of its segments. Those that `at_hand` gives are not fetched.
    pub fn read(
        &self,
        pointer: &ColdPointer,
        at_hand: impl Fn(&str) -> Option<Bytes>,
    ) -> Result<(Manifest, Vec<Stub>)> {
        let bucket = &self.bucket;
        let get_stub = async |key: &str| {
            let bytes = match at_hand(key) {
                Some(bytes) => bytes,
                // A copy, since a response may hold on to a far larger buffer.
                None => Bytes::copy_from_slice(&get_existing(bucket, &stub_key(key)).await?),
            };
            let is_its_own =
                |stub: Stub| if stub.key() == key { Ok(stub) } else { Err(Error::corrupt("it is another's")) };
            Stub::open(bytes).and_then(is_its_own).map_err(|why| unusable(bucket, &stub_key(key), why))
        };
        self.runtime.block_on(async {
            let manifest = Manifest::read(bucket, &pointer.manifest).await?;
            let stubs = stream::iter(&manifest.segments).map(|segment| get_stub(&segment.key));
            let stubs = stubs.buffered(STUBS_AT_ONCE).try_collect().await?;
            Ok((manifest, stubs))
        })
    }
}
