//! Making an heir, at a client's request or because an index's shards have grown large.

use std::sync::Arc;

use serde_json::Value;
use shoal_mapping::Mapping;
use shoal_model::settings::FlatSettings;
use shoal_model::succession::{Aim, Heir, REBUILDING, REBUILT, Rebuild, Succession, Tenure};
use shoal_model::{
    Access, Change, Error, ErrorKind, IndexId, IndexMeta, IndexSettings, KeySpace, PrimaryTerm, Result, ShardRouting,
};
use shoal_rpc::rebuilds::{BeginRebuild, Goal};

use super::{abandon, check_at_rest, write};
use crate::allowance::Allowance;
use crate::draft::{Draft, Knowledge};
use crate::indices;

/// An heir's terms count from the next multiple of this that is safely above those of its index. So a sequence number
/// and term that a client has read never name another write.
const TERM_STEP: u64 = 1000;
/// After a rebuild that has failed or been cancelled, an index is not split by itself for so long.
const REST_MILLIS: i64 = 3_600_000;

pub(crate) fn begin(
    known: &Knowledge,
    request: BeginRebuild,
    mut new_id: impl FnMut() -> IndexId,
) -> Result<Vec<Change>> {
    let (BeginRebuild { indices, goal, owner }, mut draft) = (request, Draft::new(known.clone()));
    let mut allowance = Allowance::default();
    for name in &indices {
        let index = draft.known.index(name)?.clone();
        index.check_block(Access::WriteMetadata)?;
        index.check_open()?;
        if index.succession.copier.is_some() {
            return Err(Error::illegal_argument(format!(
                "[{name}] is a follower, and is rebuilt only after its leader"
            )));
        }
        allowance.spend(1, index.mapping.len())?;
        let (heir, aim) = match &goal {
            Goal::Mapping(json, settings) => (remapped(&index, json, settings)?, Aim::Mapping),
            &Goal::Shards(to) => {
                let aim = Aim::Shards { from: index.keys.shards, to };
                match draft.known.state.rebuild(REBUILDING, index.id).map(|running| running.aim) {
                    Some(running) if running == aim => continue,
                    Some(Aim::Shards { .. }) => {
                        let why = Error::new(ErrorKind::TaskCancelled, format!("[{to}] shards were asked for instead"));
                        draft.extend(abandon(&draft.known, &index, why)?);
                    }
                    _ => {}
                }
                if to == index.keys.shards {
                    continue;
                }
                (resharded(&index, to)?, aim)
            }
        };
        let heir = IndexMeta { id: new_id(), ..heir };
        draft.extend(start(&draft.known, draft.known.index(name)?, heir, aim, owner.clone())?);
    }
    Ok(draft.into_changes())
}

/// Doubles an index's shards until they are, on average, within its target size. One shard that is large because of its
/// routing would stay so.
pub(crate) fn split_if_large(known: &Knowledge, id: IndexId, new_id: impl FnOnce() -> IndexId) -> Option<Vec<Change>> {
    let (state, index) = (&known.state, known.state.index(id)?);
    let target = index.settings.target_shard_bytes?;
    let is_ready =
        index.is_listed() && index.succession.heir.is_none() && index.succession.copier.is_none() && !index.is_closed;
    let local = index.shards().filter_map(|shard| known.allocator.loads.reported_size(shard)).map(|size| size.bytes);
    let cold = state.shards(id).iter().filter_map(ShardRouting::cold_pointer).map(|pointer| pointer.bytes);
    let (bytes, from) = (local.chain(cold).sum::<u64>(), index.keys.shards);
    let doublings = bytes.div_ceil(u64::from(from)).div_ceil(target).checked_next_power_of_two()?;
    let to = doublings.saturating_mul(from.into()).min(KeySpace::MOST_SHARDS.into()) as u32;
    let has_failed_lately = || {
        let failed = state.rebuild(REBUILT, id).filter(|last| last.error.is_some());
        failed.and_then(|last| last.ended_millis).is_some_and(|at| known.now_millis - at < REST_MILLIS)
    };
    if to <= from || !is_ready || index.check_block(Access::WriteMetadata).is_err() || has_failed_lately() {
        return None;
    }
    let aim = Aim::Shards { from, to };
    let begun =
        resharded(index, to).and_then(|heir| start(known, index, IndexMeta { id: new_id(), ..heir }, aim, None));
    begun.inspect_err(|error| tracing::warn!("[{}] is over its target size, and stays so: {error}", index.name)).ok()
}

fn resharded(index: &IndexMeta, shards: u32) -> Result<IndexMeta> {
    let settings = index.settings.with_shards(shards)?;
    Ok(IndexMeta { keys: settings.key_space()?, settings: Arc::new(settings), ..index.clone() })
}

fn remapped(index: &IndexMeta, json: &Value, given: &FlatSettings) -> Result<IndexMeta> {
    if let Some(name) = given.keys().find(|name| !IndexSettings::is_rebuildable(name)) {
        return Err(Error::illegal_argument(format!(
            "a rebuild takes the settings of how documents are indexed, not [{name}]"
        )));
    }
    let settings =
        IndexSettings::from_flat(index.settings.explicit.clone().into_iter().chain(given.clone()).collect())?;
    let mapping = Mapping::from_stored(&index.mapping, &index.settings)?.overlay(json, &settings)?;
    mapping.check_index_sort(&index.name)?;
    Ok(IndexMeta { mapping: mapping.to_stored().into(), settings: Arc::new(settings), ..index.clone() })
}

pub(super) fn start(
    known: &Knowledge,
    index: &IndexMeta,
    heir: IndexMeta,
    aim: Aim,
    owner: Option<String>,
) -> Result<Vec<Change>> {
    check_at_rest(index, if aim == Aim::Mapping { "remap" } else { "reshard" })?;
    if !Mapping::from_stored(&index.mapping, &index.settings)?.source_enabled() {
        return Err(Error::illegal_argument(format!("[{}] cannot be rebuilt, as it keeps no [_source]", index.name)));
    }
    indices::check_room(known, u64::from(heir.keys.shards) * (1 + u64::from(index.settings.number_of_replicas)))?;
    let tenure = Tenure::Building { of: index.id, is_remapped: aim == Aim::Mapping };
    let succession = Succession { tenure, leader: heir.succession.leader, ..Default::default() };
    let heir = IndexMeta { aliases: Default::default(), succession, ..heir };
    let last_term = known.state.shards(index.id).iter().map(|shard| shard.term.0).max().unwrap_or(0);
    let routing = ShardRouting {
        term: PrimaryTerm((last_term + TERM_STEP / 2).next_multiple_of(TERM_STEP)),
        ..Default::default()
    };
    let rebuild = Rebuild {
        heir: heir.id,
        aim,
        started_millis: known.now_millis,
        owner,
        driver: None,
        places: Vec::new(),
        copied: 0,
        ended_millis: None,
        error: None,
    };
    let (shards, record) = (heir.shards(), write(&known.state, REBUILDING, index.id, &rebuild)?);
    let mut index = index.clone();
    index.succession.heir = Some(Heir { id: heir.id, pause: None });
    let made = known.put_index(heir).into_iter().chain(shards.map(|shard| Change::PutShard(shard, routing.clone())));
    Ok(made.chain(known.put_index(index)).chain(record).collect())
}
