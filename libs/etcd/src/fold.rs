//! Folding the log into records a few transactions at a time, so that no commit waits long behind a large fold.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shoal_metastore::layout::Touched;
use shoal_model::{ClusterState, Result, StateVersion};

use crate::records::{self, Operation};

const RECORDS_AT_ONCE: usize = 400;
/// Diffs outlast their fold by this long. A new master then has them for the nodes that are a moment behind, which
/// would otherwise each need the whole state.
const KEEP_LOG_FOR: Duration = Duration::from_secs(5);
/// About what a copy takes in etcd.
const COPY_BYTES: usize = 64;

/// What a master has yet to do to keep etcd small.
#[derive(Default)]
pub(crate) struct Folder {
    pub touched: Touched,
    fold: Option<Fold>,
    /// When the recent folds began, and their versions.
    recent: VecDeque<(Instant, StateVersion)>,
    uncompacted_bytes: usize,
}

struct Fold {
    state: Arc<ClusterState>,
    /// `None` once the cluster's record, which makes the others count, is among the transactions.
    unwritten: Option<Touched>,
    deletions: Vec<Operation>,
    transactions: VecDeque<Vec<Operation>>,
}

impl Folder {
    pub fn new(touched: Touched) -> Self {
        Self { touched, ..Self::default() }
    }

    /// The transaction to make next, which stays the same until it is confirmed. Begins a fold if none is under way.
    pub fn next(&mut self, newest: &Arc<ClusterState>) -> Result<Vec<Operation>> {
        let fold = self.fold.get_or_insert_with(|| {
            let now = Instant::now();
            self.recent.push_back((now, newest.version));
            let expired = self.recent.iter().take_while(|(began, _)| now - *began >= KEEP_LOG_FOR).count();
            let log = self.recent.drain(..expired).next_back().map(|(_, version)| records::log_through(version));
            let unwritten = Some(std::mem::take(&mut self.touched));
            Fold { state: newest.clone(), unwritten, deletions: Vec::from_iter(log), transactions: VecDeque::new() }
        });
        if let Some(unwritten) = fold.unwritten.as_mut().filter(|_| fold.transactions.is_empty()) {
            let (edits, version) = (unwritten.take_edits(&fold.state, RECORDS_AT_ONCE)?, fold.state.version);
            fold.transactions.extend(records::transactions(edits.iter().flat_map(|it| records::puts(it, version))));
            fold.deletions.extend(edits.iter().map(|edit| records::superseded(edit, version)));
            if fold.unwritten.take_if(|unwritten| unwritten.is_empty()).is_some() {
                fold.transactions.extend(records::transactions(std::mem::take(&mut fold.deletions)));
            }
        }
        Ok(fold.transactions.front().cloned().unwrap_or_default())
    }

    /// Notes that etcd has taken the last transaction. Returns whether that has ended the fold.
    pub fn confirm(&mut self) -> bool {
        self.fold.iter_mut().for_each(|fold| drop(fold.transactions.pop_front()));
        self.fold.take_if(|fold| fold.unwritten.is_none() && fold.transactions.is_empty()).is_some()
    }

    pub fn count_written(&mut self, operations: &[Operation]) {
        self.uncompacted_bytes += operations.iter().map(Operation::bytes).sum::<usize>();
    }

    /// A compaction makes etcd visit every key, so it waits until about as much has been written as there is.
    pub fn take_compaction(&mut self, state: &ClusterState) -> bool {
        let is_due = self.uncompacted_bytes >= state.tally().copies() as usize * COPY_BYTES;
        if is_due {
            self.uncompacted_bytes = 0;
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use shoal_model::{Change, ClusterId, Diff, IndexId};

    use super::*;

    #[test]
    fn a_large_fold_is_many_small_transactions_and_deletes_nothing_before_it_counts() {
        let (mut folder, mut state) = (Folder::default(), ClusterState::empty(ClusterId::random()));
        let mut commit = |folder: &mut Folder, count: usize| {
            let changes = (0..count).map(|_| Change::PutTombstone(IndexId::random(), Vec::new())).collect();
            let diff = Diff { term: state.term, version: state.version.next(), changes };
            state.apply(&diff);
            folder.touched.note(&diff);
            Arc::new(state.clone())
        };
        let (mut newest, mut operations) = (commit(&mut folder, 1000), Vec::new());
        loop {
            let transaction = folder.next(&newest).unwrap();
            assert!(transaction.len() <= 100 && transaction == folder.next(&newest).unwrap());
            operations.extend(transaction);
            if folder.confirm() {
                break;
            }
            newest = commit(&mut folder, 1);
        }
        let (puts, deletions) = operations.split_at(1001);
        assert!(puts.iter().all(|it| matches!(it, Operation::Put(key, _) if key.contains("#00000000000000000001#"))));
        assert!(matches!(puts.last(), Some(Operation::Put(key, _)) if key.starts_with("state/cluster#")));
        assert!(deletions.len() == 1001 && deletions.iter().all(|it| matches!(it, Operation::Delete(..))));
        // What was committed meanwhile belongs to the next.
        assert_eq!(folder.next(&newest).unwrap().len(), newest.version.0 as usize);
    }
}
