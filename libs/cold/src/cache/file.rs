//! Filling one file of the cache. Readers that miss the same chunk share one request for it.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use shoal_disk::SparseFile;
use shoal_model::{Error, ErrorKind, Result};
use shoal_segment::{Chunks, Loader, Pages};

use super::Pin;
use crate::fetch::requests;
use crate::metrics::METRICS;

/// How often a reader that waits looks whether it has been cancelled.
const LOOK_UP_EVERY: Duration = Duration::from_millis(20);

/// The outcome of a request, once it has one.
type Flight = Arc<OnceLock<Result<()>>>;

pub(super) struct CachedFile {
    key: Arc<str>,
    pub name: Arc<str>,
    chunks: Chunks,
    pub pages: Arc<Pages>,
    file: OnceLock<SparseFile>,
    progress: Mutex<Progress>,
    landed: Condvar,
}

#[derive(Default)]
struct Progress {
    /// Chunks that were in the file when it was opened, and have yet to be verified.
    found: BTreeSet<usize>,
    flights: HashMap<usize, Flight>,
}

impl CachedFile {
    pub fn new(key: Arc<str>, name: Arc<str>, chunks: Chunks) -> Self {
        let pages = Arc::new(Pages::new(&chunks));
        Self { key, name, chunks, pages, file: OnceLock::new(), progress: Mutex::default(), landed: Condvar::new() }
    }

    pub fn is_open(&self) -> bool {
        self.file.get().is_some()
    }

    fn is_lacking(&self, progress: &Progress, chunk: usize) -> bool {
        !self.pages.are_ready(chunk..chunk + 1)
            && !progress.flights.contains_key(&chunk)
            && !progress.found.contains(&chunk)
    }
}

impl Pin {
    fn open(&self, progress: &mut Progress) -> Result<&SparseFile> {
        let CachedFile { name, chunks, pages, file, .. } = &*self.file;
        if let Some(file) = file.get() {
            return Ok(file);
        }
        let (path, length) = (self.cache.dir.join(&**name), chunks.bytes_of(0..chunks.count()).end as u64);
        std::fs::create_dir_all(&self.cache.dir)?;
        let (opened, bytes) = SparseFile::open(&path, length)?;
        progress.found = opened.extents().flat_map(|it| chunks.covering(it.start as usize..it.end as usize)).collect();
        pages.attach(bytes);
        Ok(file.get_or_init(|| opened))
    }

    /// A chunk that is damaged, or cannot be read, is simply fetched again.
    fn verify_found(&self, progress: &mut Progress, needed: Range<usize>) -> Result<()> {
        let (file, chunks, mut buffer) = (self.open(progress)?, &self.file.chunks, Vec::new());
        for chunk in needed.filter(|chunk| progress.found.remove(chunk)) {
            let bytes = chunks.bytes_of(chunk..chunk + 1);
            buffer.resize(bytes.len(), 0);
            if file.read_at(bytes.start as u64, &mut buffer).is_ok() && chunks.verify(chunk, &buffer).is_ok() {
                self.file.pages.set_ready(chunk..chunk + 1);
            }
        }
        Ok(())
    }

    fn launch(&self, progress: &mut Progress, run: Range<usize>, is_needed: bool) -> Result<()> {
        let length = self.file.chunks.bytes_of(run.clone()).len() as u64;
        self.reserve(length, is_needed)?;
        let (pin, flight) = (self.clone(), Flight::default());
        progress.flights.extend(run.clone().map(|chunk| (chunk, flight.clone())));
        self.cache.runtime.spawn(async move {
            let outcome = pin.fill(run.clone()).await.inspect_err(|_| pin.refund(length));
            let file = pin.file.clone();
            // Before any reader goes on, so that the last one to finish finds the file free.
            drop(pin);
            let mut progress = file.progress.lock();
            if outcome.is_ok() {
                file.pages.set_ready(run.clone());
            }
            run.for_each(|chunk| drop(progress.flights.remove(&chunk)));
            flight.get_or_init(|| outcome);
            file.landed.notify_all();
        });
        Ok(())
    }

    async fn fill(&self, run: Range<usize>) -> Result<()> {
        let file = self.file.clone();
        let bytes = self.cache.fetcher.get(&file.key, &file.chunks, run.clone()).await?;
        let offset = file.chunks.bytes_of(run).start as u64;
        let write = move || file.file.get().map_or(Ok(()), |file| file.write_at(offset, &bytes));
        let written = tokio::task::spawn_blocking(write).await;
        written.map_err(std::io::Error::other).flatten().map_err(|why| self.unwritable(why.into()))
    }

    fn unwritable(&self, why: Error) -> Error {
        let reason = format!("cannot write to the cache of cold segments in [{}]", self.cache.dir.display());
        Error::new(ErrorKind::Repository, reason).caused_by(why)
    }
}

/// One request's use of a file.
pub(super) struct Reader {
    pin: Pin,
    has_waited: AtomicBool,
}

impl Reader {
    pub fn new(pin: Pin) -> Self {
        Self { pin, has_waited: AtomicBool::new(false) }
    }
}

impl Loader for Reader {
    fn load(
        &self,
        needed: Range<usize>,
        ahead: &mut dyn FnMut() -> Vec<Range<usize>>,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let (pin, file) = (&self.pin, &*self.pin.file);
        let mut progress = file.progress.lock();
        pin.verify_found(&mut progress, needed.clone()).map_err(|why| pin.unwritable(why))?;
        if file.pages.are_ready(needed.clone()) {
            return Ok(());
        }
        self.has_waited.store(true, Relaxed);
        MutexGuard::unlocked(&mut progress, go_on)?;
        if needed.clone().any(|chunk| file.is_lacking(&progress, chunk)) {
            let wanted = ahead().into_iter().flatten().chain(needed.clone());
            let wanted: BTreeSet<_> = wanted.filter(|&chunk| file.is_lacking(&progress, chunk)).collect();
            let (mut runs, is_needed) =
                (requests(wanted), |run: &Range<usize>| run.start < needed.end && needed.start < run.end);
            runs.sort_by_key(|run| !is_needed(run));
            for run in runs {
                if pin.launch(&mut progress, run.clone(), false).is_err() && is_needed(&run) {
                    pin.launch(&mut progress, run.start.max(needed.start)..run.end.min(needed.end), true)?;
                }
            }
        }
        let flights: Vec<_> = needed.filter_map(|chunk| progress.flights.get(&chunk).cloned()).collect();
        for flight in flights {
            while flight.get().is_none() {
                file.landed.wait_for(&mut progress, LOOK_UP_EVERY);
                MutexGuard::unlocked(&mut progress, go_on)?;
            }
            flight.get().cloned().transpose()?;
        }
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // A segment that was passed over by its bounds has not been read.
        if self.pin.file.is_open() {
            METRICS.lookups[usize::from(!*self.has_waited.get_mut())].inc();
        }
    }
}
