//! The master's part in the cold tier: committing manifests, deleting what none names, and restoring from the bucket.

mod restore;
mod sweeper;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::Value;
use shoal_bucket::Bucket;
use shoal_model::cold::Tiering;
use shoal_model::{Change, Error, IndexId, PrimaryTerm, Result, ShardId};
use shoal_rpc::cold::{ColdRequest, ColdTask};

pub(crate) use self::sweeper::Sweeper;
use crate::draft::Knowledge;
use crate::edit::ShardEdit;
use crate::reign::Reign;

pub(crate) fn plan(known: &Knowledge, task: ColdTask, new_id: impl FnMut() -> IndexId) -> Result<Vec<Change>> {
    Ok(match task {
        ColdTask::Publish { shard, term, pointer } => edit(known, shard, term, |tiering| {
            if pointer.generation == tiering.pointer.as_ref().map_or(0, |old| old.generation) + 1 {
                tiering.pointer = Some(pointer);
            }
        }),
        ColdTask::Age { shard, term, ages } => edit(known, shard, term, |tiering| tiering.ages = ages),
        ColdTask::Restore(indices) => restore::plan(known, indices, new_id)?,
    })
}

fn edit(known: &Knowledge, shard: ShardId, term: PrimaryTerm, change: impl FnOnce(&mut Tiering)) -> Vec<Change> {
    let is_from_primary = |edit: &ShardEdit| edit.routing.term == term && edit.routing.primary.is_some();
    let Some(mut edit) = ShardEdit::new(known, shard).filter(is_from_primary) else { return Vec::new() };
    let mut tiering = edit.routing.tiering.as_deref().cloned().unwrap_or_default();
    change(&mut tiering);
    edit.routing.tiering = (tiering != Tiering::default()).then(|| Arc::new(tiering));
    Vec::from_iter(edit.finish())
}

pub(crate) async fn answer(reign: &Reign, bucket: Option<&Bucket>, request: ColdRequest) -> Result<Value> {
    let bucket = bucket.ok_or_else(|| Error::illegal_argument("the master has no [cold.url]"));
    match request {
        ColdRequest::Holds(holds) => {
            reign.sweeper.hear(holds);
            Ok(Value::Null)
        }
        ColdRequest::Catalog => restore::list(reign, bucket?).await,
        ColdRequest::Restore(request) => restore::run(reign, bucket?, request).await,
    }
}
