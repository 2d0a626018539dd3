//! A data node's own copy of the cluster state, from which a lost metastore is rebuilt.

use std::path::PathBuf;
use std::sync::Arc;

use shoal_disk::Disk;
use shoal_kv::Kv;
use shoal_model::{ClusterState, Diff, Error, ErrorKind, Result};

use crate::embedded::{batch, load};
use crate::layout::{self, Touched};

const FOLD_EVERY: usize = 64;

/// Writes to one volume, and moves to the next when that fails. Calls block.
pub struct Mirror {
    /// The first is in use.
    files: Vec<Kv>,
    state: Option<Arc<ClusterState>>,
    /// What the log has touched, and its length. `None` if the file must be written afresh.
    log: Option<(Touched, usize)>,
}

impl Mirror {
    /// Finds the newest state in any of the files. One that is damaged is begun again, since the master has the state.
    pub fn open(places: &[(Arc<dyn Disk>, PathBuf)]) -> Result<Self> {
        let (mut files, mut states, mut failure) = (Vec::new(), Vec::new(), None);
        for (disk, path) in places {
            let read = || {
                let kv = Kv::open(disk.clone(), path, "cluster state", 1)?;
                load(&kv).map(|found| (kv, found))
            };
            let begin_again = |error: Error| {
                if error.kind() != ErrorKind::Corrupt {
                    return Err(error);
                }
                tracing::warn!("discarding this node's copy of the cluster state: {error}");
                disk.remove_file(path)?;
                read()
            };
            match read().or_else(begin_again) {
                Ok((kv, found)) => {
                    files.push(kv);
                    states.extend(found.map(|loaded| Arc::new(loaded.state)));
                }
                Err(error) if error.kind() == ErrorKind::FormatTooNew => return Err(error),
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            Some(error) if files.is_empty() => Err(error),
            _ => Ok(Self { files, state: states.into_iter().max_by_key(|it| (it.term.epoch, it.version)), log: None }),
        }
    }

    pub fn state(&self) -> Option<Arc<ClusterState>> {
        self.state.clone()
    }

    /// Makes `state` durable: by `diffs` if they lead to it from the stored one, and otherwise whole.
    pub fn store(&mut self, diffs: &[Arc<Diff>], state: &Arc<ClusterState>) -> Result<()> {
        let follows =
            self.state.as_ref().zip(diffs.first()).is_some_and(|(old, diff)| diff.version == old.version.next());
        self.log.take_if(|_| !follows);
        let mut outcome = self.write(diffs, state);
        for _ in 1..self.files.len() {
            let Err(error) = &outcome else { break };
            tracing::warn!("keeping the cluster state on another volume: {error}");
            self.files.rotate_left(1);
            outcome = self.write(diffs, state);
        }
        outcome.map(|()| self.state = Some(state.clone()))
    }

    fn write(&mut self, diffs: &[Arc<Diff>], state: &ClusterState) -> Result<()> {
        let mut log = self.log.take();
        if let Some((touched, length)) = &mut log {
            diffs.iter().for_each(|diff| touched.note(diff));
            *length += diffs.len();
        }
        let (edits, stale) = match &log {
            None => (Touched::everything(state).edits(state)?, Some("")),
            Some((touched, length)) if *length >= FOLD_EVERY => (touched.edits(state)?, Some(layout::LOG)),
            Some(_) => (diffs.iter().map(|diff| layout::log_entry(diff)).collect::<Result<_>>()?, None),
        };
        self.files[0].commit(batch(stale, edits))?;
        self.log = Some(log.filter(|_| stale.is_none()).unwrap_or_default());
        Ok(())
    }
}
