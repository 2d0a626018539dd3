//! The metastore of a lone server: one key-value file.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use shoal_disk::Disk;
use shoal_kv::{Batch, Kv};
use shoal_model::{ClusterId, ClusterState, Diff, Error, ErrorKind, MasterTerm, Result, StateVersion};
use shoal_resources::Pool;

use crate::layout::{self, Edit, Loaded, Touched};
use crate::{Folding, Metastore};

pub struct EmbeddedStore {
    store: Arc<Mutex<Store>>,
    pool: Pool,
}

struct Store {
    kv: Kv,
    /// No other process has the file, so a term need not be stored until an entry carries it.
    term: MasterTerm,
    version: StateVersion,
    touched: Touched,
}

impl EmbeddedStore {
    pub fn open(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self> {
        disk.create_dir_all(dir)?;
        let kv = Kv::open(disk, dir.join("state"), "metastore", 1)?;
        let store = Store { kv, term: MasterTerm::default(), version: StateVersion(0), touched: Touched::default() };
        Ok(Self { store: Arc::new(Mutex::new(store)), pool: Pool::new("metastore", 1, None) })
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        self.pool.run(move || work(&mut store.lock())).await?
    }
}

#[async_trait]
impl Metastore for EmbeddedStore {
    async fn lead(&self) -> Result<ClusterState> {
        self.blocking(Store::lead).await
    }

    fn is_leading(&self) -> bool {
        true
    }

    async fn deposed(&self) {
        std::future::pending().await
    }

    async fn resign(&self) {}

    async fn commit(&self, diff: Arc<Diff>) -> Result<()> {
        self.blocking(move |store| store.commit(&diff)).await
    }

    async fn fold(&self, state: Arc<ClusterState>) -> Result<Folding> {
        self.blocking(move |store| store.fold(&state)).await.map(|()| Folding::Done)
    }
}

impl Store {
    fn lead(&mut self) -> Result<ClusterState> {
        let (mut state, touched) = match load(&self.kv)? {
            Some(Loaded { state, touched, .. }) => (state, touched),
            None => {
                let (state, touched) = (ClusterState::empty(ClusterId::random()), Touched::default());
                self.kv.commit(batch(None, touched.edits(&state)?))?;
                (state, touched)
            }
        };
        state.term = self.term.max(state.term);
        state.term.election += 1;
        (self.term, self.version, self.touched) = (state.term, state.version, touched);
        Ok(state)
    }

    fn commit(&mut self, diff: &Diff) -> Result<()> {
        self.fence(diff.term, diff.version, self.version.next())?;
        self.kv.commit(batch(None, [layout::log_entry(diff)?]))?;
        self.version = diff.version;
        self.touched.note(diff);
        Ok(())
    }

    fn fold(&mut self, state: &ClusterState) -> Result<()> {
        self.fence(state.term, state.version, self.version)?;
        self.kv.commit(batch(Some(layout::LOG), self.touched.edits(state)?))?;
        self.touched = Touched::default();
        Ok(())
    }

    fn fence(&self, term: MasterTerm, version: StateVersion, expected: StateVersion) -> Result<()> {
        if term != self.term {
            Err(Error::new(ErrorKind::NoMaster, "this master's term has ended"))
        } else if version != expected {
            Err(Error::new(
                ErrorKind::IllegalState,
                format!("the metastore expects version [{expected}], not [{version}]"),
            ))
        } else {
            Ok(())
        }
    }
}

pub(crate) fn load(kv: &Kv) -> Result<Option<Loaded>> {
    layout::load(|prefix| Ok(kv.scan(prefix.as_bytes())?.into_iter().map(|(_, value)| value).collect()))
}

/// Deletes the keys under `stale`, and then makes the edits.
pub(crate) fn batch(stale: Option<&str>, edits: impl IntoIterator<Item = Edit>) -> Batch {
    let mut batch = Batch::default();
    stale.into_iter().for_each(|prefix| batch.delete_prefix(prefix));
    for (key, value) in edits {
        match value {
            Some(value) => batch.put(key, value),
            None => batch.delete(key),
        };
    }
    batch
}
