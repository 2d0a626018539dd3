//! Taking writes on to the heir of an index that retired while they were on their way.

use std::sync::Arc;

use shoal_model::{ClusterState, Error, ErrorKind, IndexMeta, Result};
use shoal_rpc::documents::{ShardWritten, Written};

use super::route::{Parcel, Sorter};
use super::send::WriteOptions;
use crate::Coordinator;

fn is_superseded(error: &Error) -> bool {
    error.kind() == ErrorKind::Superseded
}

/// A shard refuses all the writes after the first that it refuses for this reason.
fn has_superseded(result: &Result<ShardWritten>) -> bool {
    match result {
        Ok(written) => written.items.last().is_some_and(|last| last.as_ref().is_err_and(is_superseded)),
        Err(error) => is_superseded(error),
    }
}

/// By name, which finds it even once the retired index is gone.
fn heir_of<'a>(state: &'a ClusterState, old: &IndexMeta) -> Option<&'a Arc<IndexMeta>> {
    state.index_named(&old.name).filter(|index| index.succession.handovers.iter().any(|it| it.from == old.id))
}

/// The result of each parcel, in order.
pub(super) async fn deliver(
    coordinator: &Coordinator,
    parcels: &[Parcel],
    options: WriteOptions,
) -> Vec<Result<ShardWritten>> {
    let mut results = super::deliver::deliver(coordinator, parcels, options).await;
    if results.iter().any(has_superseded) {
        Box::pin(take_on(coordinator, parcels, &mut results, options)).await;
    }
    results
}

async fn take_on(
    coordinator: &Coordinator,
    parcels: &[Parcel],
    results: &mut [Result<ShardWritten>],
    options: WriteOptions,
) {
    let late: Vec<_> = parcels.iter().zip(results).filter(|(_, result)| has_superseded(result)).collect();
    let olds: Vec<_> = late.iter().map(|(parcel, _)| parcel.index.id).collect();
    let knows = |state: &ClusterState| olds.iter().all(|old| state.index(*old).is_none_or(|it| it.is_retired()));
    let state = coordinator.view.wait_until(options.timeout, knows).await.unwrap_or_else(|state| state);
    let (mut sorter, mut moved) = (Sorter::default(), Vec::new());
    for (parcel, result) in late {
        let Some(heir) = heir_of(&state, &parcel.index) else { continue };
        if let Err(error) = result {
            let items = vec![Err(error.clone()); parcel.writes.len()];
            *result = Ok(ShardWritten { items, forced_refresh: false, copies: Default::default() });
        }
        let Ok(written) = result else { continue };
        let first = written.items.iter().take_while(|item| !item.as_ref().is_err_and(is_superseded)).count();
        let writes = &parcel.writes[first..];
        let places: Vec<_> = writes.iter().map(|write| sorter.add(heir, write.clone(), writes.len())).collect();
        moved.push((written, first, places));
    }
    let answers = deliver(coordinator, &sorter.finish(), options).await;
    for (written, first, places) in moved {
        for (item, &(parcel, place)) in written.items[first..].iter_mut().zip(&places) {
            *item = answer_at(&answers[parcel], place);
        }
        if let Some(Ok(answer)) = places.first().map(|(parcel, _)| &answers[*parcel]) {
            (written.forced_refresh, written.copies) = (answer.forced_refresh, answer.copies.clone());
        }
    }
}

pub(super) fn answer_at(result: &Result<ShardWritten>, place: usize) -> Result<Written> {
    let short = || Err(Error::new(ErrorKind::IllegalState, "a shard did not answer every write"));
    result.as_ref().map_err(Error::clone)?.items.get(place).cloned().unwrap_or_else(short)
}
