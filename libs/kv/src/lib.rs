//! A small transactional key-value file: redb, on a [`Disk`].
//!
//! redb alone trusts a file that was closed cleanly, may panic on a damaged one, and refuses all work after an I/O
//! error. Here every open verifies the whole file, each value has a checksum of its own, and any failure leads to a
//! fresh open.

mod batch;
mod file;
mod reserve;
mod store;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use batch::Batch;
use parking_lot::Mutex;
use shoal_disk::Disk;
use shoal_model::{Error, ErrorKind, Result};

use crate::reserve::Reserve;
use crate::store::Store;

/// Calls take turns, and block.
pub struct Kv {
    spec: Spec,
    state: Mutex<State>,
}

/// Which file, and what it must hold.
struct Spec {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    kind: &'static str,
    version: u32,
}

struct State {
    /// `None` after a failure, until the next call opens the file again.
    store: Option<Store>,
    reserve: Reserve,
}

impl Kv {
    /// Opens the file, or creates it and its directory. `kind` says what it holds and `version` how the caller encodes
    /// that; a file of another kind or of a newer version is refused.
    pub fn open(disk: Arc<dyn Disk>, path: impl AsRef<Path>, kind: &'static str, version: u32) -> Result<Self> {
        let spec = Spec { disk, path: path.as_ref().to_owned(), kind, version };
        let store = spec.contain_panics(|| Store::open_or_create(&spec))?;
        let mut reserve = Reserve::beside(&spec);
        reserve.refill();
        Ok(Self { spec, state: Mutex::new(State { store: Some(store), reserve }) })
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.with_store(&mut self.state.lock(), |store| store.get(key))
    }

    /// The entries whose keys start with `prefix`, in key order.
    pub fn scan(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.with_store(&mut self.state.lock(), |store| store.scan(prefix))
    }

    /// Applies the batch atomically and durably. A small one succeeds even on a full disk, while a reserve lasts.
    ///
    /// After an error the batch is not applied, unless the file could not even be opened again: then it may be.
    pub fn commit(&self, batch: Batch) -> Result<()> {
        let mut state = self.state.lock();
        let mut outcome = self.try_commit(&mut state, &batch);
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::DiskFull) && state.reserve.spend_on(&batch) {
            outcome = self.try_commit(&mut state, &batch);
        }
        state.reserve.refill();
        outcome
    }

    fn try_commit(&self, state: &mut State, batch: &Batch) -> Result<()> {
        let before = self.with_store(state, |store| Ok(store.commits()))?;
        self.with_store(state, |store| store.commit(batch)).or_else(|error| {
            // The failure may have come after the point of no return. Opening settles that, and syncs what it finds.
            let applied = self.with_store(state, |store| Ok(store.commits())).is_ok_and(|after| after > before);
            if applied { Ok(()) } else { Err(error) }
        })
    }

    fn with_store<T>(&self, state: &mut State, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
        self.spec.contain_panics(|| {
            let mut store = state.store.take().map_or_else(|| Store::open_existing(&self.spec), Ok)?;
            let value = work(&mut store)?;
            state.store = Some(store);
            Ok(value)
        })
    }
}

impl Spec {
    /// redb verifies pages only when it opens a file, and panics on some that are damaged later.
    fn contain_panics<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(damaged(&self.name(), "a page is malformed")))
    }

    fn name(&self) -> String {
        format!("the {} [{}]", self.kind, self.path.display())
    }
}

fn damaged(name: &str, why: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("{name} is damaged: {why}"))
}
