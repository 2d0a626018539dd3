//! A data node's way to the cold tier.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use shoal_bucket::{Bucket, Patience};
use shoal_model::{IndexId, Result};
use shoal_segment::{Chunks, ColdObject, ColdStore, Lease};
use tokio::runtime::{Builder, Runtime};

use crate::cache::{Cache, file_name};
use crate::fetch::{Fetcher, requests};
use crate::metrics::METRICS;
use crate::{Home, Shelf};

/// Threads that wait for the bucket must not be the ones that talk to it.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
    Builder::new_multi_thread()
        .worker_threads(threads)
        .max_blocking_threads(16)
        .thread_name("bucket")
        .enable_all()
        .build()
});

#[derive(Clone, Debug)]
pub struct ColdConfig {
    pub cache_dir: PathBuf,
    pub cache_bytes: u64,
    /// How long a request to the bucket is retried.
    pub timeout: Duration,
    /// How long later writes to a shard stay on its volumes at least, so that they go up together.
    pub upload_interval: Duration,
}

pub struct Cold {
    pub config: ColdConfig,
    cache: Arc<Cache>,
    in_use: InUse,
}

/// How many open segments there are for each key.
type InUse = Arc<Mutex<BTreeMap<Arc<str>, usize>>>;

struct Object {
    key: Arc<str>,
    file_name: Arc<str>,
    chunks: Chunks,
    cache: Arc<Cache>,
    in_use: InUse,
}

impl Cold {
    /// Sends no request. Blocks.
    pub fn open(bucket: Bucket, config: ColdConfig) -> Result<Arc<Self>> {
        LazyLock::force(&METRICS);
        let runtime = RUNTIME.as_ref().map_err(|error| std::io::Error::other(error.to_string()))?.handle().clone();
        let bucket = bucket.with_patience(Patience { attempt: config.timeout / 6, deadline: config.timeout });
        let cache = Cache::open(&config.cache_dir, config.cache_bytes, Fetcher::new(bucket, config.timeout), runtime)?;
        Ok(Arc::new(Self { config, cache, in_use: InUse::default() }))
    }

    pub fn shelf(&self, home: Home) -> Shelf {
        Shelf::new(self.cache.fetcher.bucket.clone(), self.cache.runtime.clone(), home)
    }

    /// The keys of a shard's segments that anything in this process can still read.
    pub fn in_use(&self, home: Home) -> Vec<Arc<str>> {
        let prefix: Arc<str> = format!("{home}/").into();
        let in_use = self.in_use.lock();
        in_use
            .range(prefix.clone()..)
            .map(|(key, _)| key)
            .take_while(|key| key.starts_with(&*prefix))
            .cloned()
            .collect()
    }

    /// Drops what is cached of an index. Blocks.
    pub fn forget(&self, index: IndexId) {
        self.cache.forget(&format!(".{index}."));
    }
}

impl ColdStore for Cold {
    fn object(&self, key: &str, chunks: Chunks) -> Arc<dyn ColdObject> {
        let key: Arc<str> = key.into();
        *self.in_use.lock().entry(key.clone()).or_default() += 1;
        let (cache, in_use) = (self.cache.clone(), self.in_use.clone());
        Arc::new(Object { file_name: file_name(&key), key, chunks, cache, in_use })
    }
}

impl ColdObject for Object {
    fn lease(&self) -> Lease {
        self.cache.lease(&self.key, &self.file_name, &self.chunks)
    }

    fn read(&self, chunks: Range<usize>) -> Result<Vec<u8>> {
        let gets = requests(chunks).into_iter().map(|run| self.cache.fetcher.get(&self.key, &self.chunks, run));
        Ok(self.cache.runtime.block_on(try_join_all(gets))?.concat())
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        let mut in_use = self.in_use.lock();
        if let Some(others) = in_use.remove(&self.key).map(|count| count - 1).filter(|others| *others > 0) {
            in_use.insert(self.key.clone(), others);
        }
    }
}
