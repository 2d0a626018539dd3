//! The metastore of a cluster.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use etcd_client::{Client, DeleteOptions, TxnOp};
use parking_lot::Mutex;
use shoal_metastore::layout::{self, Loaded, Touched};
use shoal_metastore::{Folding, Metastore};
use shoal_model::{ClusterId, ClusterState, Diff, Error, ErrorKind, Node, Result, StateVersion};
use shoal_resources::Pool;

use crate::client::{Etcd, PATIENCE};
use crate::fold::Folder;
use crate::records::{self, Operation, Stored};
use crate::term::Term;

/// The transactions of a fold that a commit may have to wait for.
const FOLD_STEPS: usize = 4;

pub struct EtcdStore {
    etcd: Arc<Etcd>,
    node: Node,
    /// Encodes and decodes, so that a large state does not hold up the lease's renewal.
    pool: Pool,
    term: Mutex<Option<Arc<Term>>>,
    folder: Arc<Mutex<Folder>>,
    history: Mutex<Vec<Diff>>,
}

impl EtcdStore {
    pub fn new(etcd: Arc<Etcd>, node: Node) -> Self {
        let pool = Pool::new("metastore", 1, None);
        Self { etcd, node, pool, term: Mutex::default(), folder: Arc::default(), history: Mutex::default() }
    }

    /// What is stored now. A master that commits meanwhile can make this fail.
    pub async fn peek(&self) -> Result<Option<ClusterState>> {
        let Some(head) = self.head().await? else { return Ok(None) };
        Ok(Some(self.load(head).await?.0.state))
    }

    /// Deposes the master, and puts `state` in place of all that is stored. It must then resign.
    pub async fn overwrite(&self, state: ClusterState) -> Result<()> {
        let term = Arc::new(Term::seize(&self.etcd, &self.node).await?);
        *self.term.lock() = Some(term);
        let written = self.found(self.head().await?, state).await?;
        // A repeat of the first transaction that arrived late would have deleted some records.
        match self.peek().await?.is_some_and(|stored| stored.to_changes().len() == written.to_changes().len()) {
            true => Ok(()),
            false => {
                self.write(Some(written.version), None, Vec::new()).await.and(Err(Error::corrupt("etcd lost records")))
            }
        }
    }

    fn term(&self) -> Result<Arc<Term>> {
        self.term.lock().clone().ok_or_else(|| Error::new(ErrorKind::NoMaster, "this node is not elected"))
    }

    async fn head(&self) -> Result<Option<StateVersion>> {
        let Some(head) = self.etcd.get("head", PATIENCE).await? else { return Ok(None) };
        let version = head.value_str().ok().and_then(|text| text.parse().ok());
        Ok(Some(StateVersion(version.ok_or_else(|| Error::corrupt("the cluster's head in etcd is no number"))?)))
    }

    async fn load(&self, head: StateVersion) -> Result<(Loaded, Vec<Operation>)> {
        let entries = self.etcd.scan(records::START, records::END).await?;
        let load = move || {
            let stored = Stored::new(entries, head)?;
            let loaded = layout::load(|prefix| Ok(stored.scan(prefix)))?.filter(|it| it.state.version == head);
            Ok((loaded.ok_or_else(|| Error::corrupt(format!("etcd lacks version [{head}]")))?, stored.garbage))
        };
        self.pool.run(load).await?
    }

    /// While there is no head, no record counts.
    async fn found(&self, head: Option<StateVersion>, state: ClusterState) -> Result<ClusterState> {
        self.write(head, None, vec![Operation::Delete(records::START.into(), records::END.into())]).await?;
        let whole = state.clone();
        let edits = self.pool.run(move || Touched::everything(&whole).edits(&whole)).await??;
        let puts = edits.iter().flat_map(|edit| records::puts(edit, state.version)).collect();
        self.write(None, Some(state.version), puts).await?;
        *self.folder.lock() = Folder::default();
        Ok(state)
    }

    /// The last transaction moves the head. Returns etcd's revision after it.
    async fn write(&self, from: Option<StateVersion>, to: Option<StateVersion>, all: Vec<Operation>) -> Result<i64> {
        let in_etcd = |operation| match operation {
            Operation::Put(key, value) => TxnOp::put(self.etcd.key(&key), value, None),
            Operation::Delete(start, end) => {
                TxnOp::delete(self.etcd.key(&start), Some(DeleteOptions::new().with_range(self.etcd.key(&end))))
            }
        };
        let (term, mut revision) = (self.term()?, 0);
        self.folder.lock().count_written(&all);
        let mut transactions = records::transactions(all).into_iter().peekable();
        while let Some(operations) = transactions.next() {
            let to = if transactions.peek().is_some() { from } else { to };
            revision = term.write(from, to, operations.into_iter().map(in_etcd).collect()).await?;
        }
        Ok(revision)
    }
}

#[async_trait]
impl Metastore for EtcdStore {
    async fn lead(&self) -> Result<ClusterState> {
        let term = Arc::new(Term::campaign(&self.etcd, &self.node).await?);
        *self.term.lock() = Some(term.clone());
        let mut state = match self.head().await? {
            None => self.found(None, ClusterState::empty(ClusterId::random())).await?,
            Some(head) => {
                let (Loaded { state, touched, log }, garbage) = self.load(head).await?;
                (*self.folder.lock(), *self.history.lock()) = (Folder::new(touched), log);
                if !garbage.is_empty() {
                    self.write(Some(head), Some(head), garbage).await?;
                }
                state
            }
        };
        state.term.election = term.revision as u64;
        Ok(state)
    }

    fn is_leading(&self) -> bool {
        self.term.lock().as_ref().is_some_and(|term| term.is_certain())
    }

    async fn deposed(&self) {
        if let Ok(term) = self.term() {
            term.lapsed().await;
        }
    }

    async fn resign(&self) {
        let term = self.term.lock().take();
        if let Some(term) = term {
            term.resign().await;
        }
    }

    async fn commit(&self, diff: Arc<Diff>) -> Result<()> {
        let (version, encoded) = (diff.version, diff.clone());
        let puts = self.pool.run(move || layout::log_entry(&encoded).map(|entry| records::puts(&entry, version)));
        self.write(Some(StateVersion(version.0 - 1)), Some(version), puts.await??).await?;
        self.folder.lock().touched.note(&diff);
        Ok(())
    }

    async fn fold(&self, state: Arc<ClusterState>) -> Result<Folding> {
        for _ in 0..FOLD_STEPS {
            let (folder, newest) = (self.folder.clone(), state.clone());
            let transaction = self.pool.run(move || folder.lock().next(&newest)).await??;
            let revision = self.write(Some(state.version), Some(state.version), transaction).await?;
            if !self.folder.lock().confirm() {
                continue;
            }
            let compact = |mut client: Client| async move { client.compact(revision, None).await };
            let is_due = self.folder.lock().take_compaction(&state);
            if is_due && let Err(error) = self.etcd.call(Duration::ZERO, compact).await {
                tracing::debug!("etcd was not compacted, and will be after a later fold: {error}");
            }
            return Ok(Folding::Done);
        }
        Ok(Folding::Unfinished)
    }

    fn take_history(&self) -> Vec<Diff> {
        std::mem::take(&mut self.history.lock())
    }
}
