//! Repeating the changes of one index in another, with their versions and routing.

use std::sync::Arc;
use std::time::Duration;

use shoal_model::{ActiveShards, Expect, IndexMeta, Result};
use shoal_rpc::changes::Change;
use shoal_rpc::documents::{Action, Copied, Refresh, Write};

use super::heirs::{answer_at, deliver};
use super::route::Sorter;
use super::send::WriteOptions;
use crate::Coordinator;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Answers each change. `token` must be the index's copier, and no privilege is checked.
///
/// Changes take effect in order whatever is stored, so repeating them from an earlier one on does no harm. After an
/// `OutcomeUnknown`, the caller must set a new token first: the attempt may yet arrive, and undo later changes.
pub(crate) async fn copy(
    coordinator: &Coordinator,
    index: &Arc<IndexMeta>,
    token: u64,
    changes: &[Change],
) -> Vec<Result<()>> {
    let mut sorter = Sorter::default();
    let mut add = |change: &Change, routing, source| {
        let origin = (!index.is_listed()).then_some((change.seq_no, change.term));
        let action = Action::Copy(Box::new(Copied { token, source, version: change.version, origin }));
        sorter.add(index, Write { id: change.id.clone(), routing, expect: Expect::Anything, action }, changes.len())
    };
    let plan = |change: &Change| {
        let moved = change.moved_from.clone().map(|from| add(change, Some(from).filter(|it| !it.is_empty()), None));
        [moved, Some(add(change, change.routing.clone(), change.source.clone()))]
    };
    let places: Vec<_> = changes.iter().map(plan).collect();
    let options = WriteOptions { refresh: Refresh::No, timeout: TIMEOUT, active_shards: Some(ActiveShards::Count(1)) };
    let results = deliver(coordinator, &sorter.finish(), options).await;
    let answer = |(parcel, place): (usize, usize)| answer_at(&results[parcel], place).map(drop);
    places.into_iter().map(|writes| writes.into_iter().flatten().try_for_each(answer)).collect()
}
