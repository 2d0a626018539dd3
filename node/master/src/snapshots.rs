//! Making indices whose shards start from a seed, and restoring a snapshot's global state.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value};
use shoal_mapping::Mapping;
use shoal_model::restore::{GlobalState, HOLD, IndexOutline, SEED, Seed};
use shoal_model::{
    Cause, Change, ClusterSettingsUpdate, ClusterState, Error, ErrorKind, Expected, IndexId, IndexMeta, IndexSettings,
    RecordEdit, Result, ShardRouting,
};
use shoal_rpc::master::PutTemplate;
use shoal_rpc::snapshots::Restore;

use crate::draft::{Draft, Knowledge};
use crate::{aliases, cluster_settings, indices, records, scripts, templates};

pub(crate) fn restore(known: &Knowledge, request: Restore, mut new_id: impl FnMut() -> IndexId) -> Result<Vec<Change>> {
    let Restore { label, indices, global_state } = request;
    let mut draft = Draft::new(known.clone());
    // First, so that the restored limits on shards apply.
    global_state.map(|global| restore_global_state(&mut draft, global)).transpose()?;
    for old in indices.iter().filter_map(|(outline, _)| known.state.index_named(&outline.name)) {
        if !old.is_closed {
            let reason = format!(
                "[{label}] cannot restore index [{}] because an open index with same name already exists in the \
                 cluster. Either close or delete the existing index or restore the index under a different name by \
                 providing a rename pattern and replacement name",
                old.name
            );
            return Err(Error::new(ErrorKind::SnapshotRestore, reason));
        }
        draft.extend(indices::deletion(&draft.known, old)?);
    }
    let streams = indices.iter().filter_map(|(outline, _)| outline.lineage.backs.as_ref());
    for stream in streams.map(|backing| &backing.stream).collect::<BTreeSet<_>>() {
        if known.state.is_stream(stream) {
            let reason = format!("[{label}] cannot restore data stream [{stream}], which exists. Delete or rename it");
            return Err(Error::new(ErrorKind::SnapshotRestore, reason));
        }
        indices::check_name_is_free(known, stream)?;
    }
    for (mut outline, seeds) in indices {
        // One that takes the place of a closed index takes its place in a data stream too.
        if let Some(old) = known.state.index_named(&outline.name) {
            outline.lineage.backs.clone_from(&old.lineage.backs);
        }
        draft.extend(create_seeded(&draft.known, new_id(), outline, seeds)?);
    }
    Ok(draft.into_changes())
}

/// Templates, scripts and records replace their namesakes. The persistent settings replace all that there are.
fn restore_global_state(draft: &mut Draft, global: GlobalState) -> Result<()> {
    let settings: Map<_, _> = [("*".to_owned(), Value::Null)].into_iter().chain(global.persistent_settings).collect();
    let persistent = ClusterSettingsUpdate::from_json(&settings.into())?;
    draft.extend(cluster_settings::update(&draft.known.state, &persistent, &ClusterSettingsUpdate::default())?);
    for (id, code) in global.scripts {
        draft.extend(scripts::put(&draft.known.state, id, code)?);
    }
    for (kind, name, template) in global.templates {
        draft.extend(templates::put(&draft.known.state, PutTemplate { kind, name, template, must_be_new: false })?);
    }
    let put = |(key, value)| RecordEdit { key, expected: Expected::Anything, value: Some(value) };
    draft.extend(records::edit(&draft.known.state, global.records.into_iter().map(put).collect())?);
    Ok(())
}

/// No template applies.
pub(crate) fn create_seeded(
    known: &Knowledge,
    id: IndexId,
    outline: IndexOutline,
    seeds: Vec<Option<Seed>>,
) -> Result<Vec<Change>> {
    let IndexOutline { name, created_millis, keys, settings, mapping, aliases, lineage } = outline;
    indices::check_name_is_free(known, &name)?;
    let settings = Arc::new(IndexSettings::from_flat(settings)?);
    indices::check_room(known, u64::from(keys.shards) * (1 + u64::from(indices::least_replicas(&settings))))?;
    known.state.check_cold_tier(&settings)?;
    // The settings may have changed, and an analyzer's files may be missing here.
    Mapping::from_stored(&mapping, &settings)?;
    let index = IndexMeta {
        id,
        name,
        version: known.state.version.next(),
        created_millis,
        keys,
        settings,
        mapping,
        mapping_version: 1,
        aliases: Default::default(),
        is_closed: false,
        succession: Default::default(),
        lineage,
    };
    let shards = index.shards();
    let aliases = aliases.into_iter().map(|(name, alias)| (name.to_string(), alias)).collect();
    let mut changes = aliases::for_new_index(known, index, aliases)?;
    for (shard, seed) in shards.zip(seeds).filter_map(|(shard, seed)| Some((shard, seed?))) {
        changes.push(Change::PutShard(shard, ShardRouting { term: seed.term, ..ShardRouting::default() }));
        changes.extend(records::edit(&known.state, vec![SEED.put(&Seed::name(shard), Expected::Anything, &seed)?])?);
    }
    Ok(changes)
}

/// Deletes the seeds that `change` makes useless.
pub(crate) fn spent_seeds(before: &ClusterState, change: &Change) -> Vec<Change> {
    let delete = |name: &str| Change::DeleteRecord(SEED.key(name));
    match change {
        Change::DeleteIndex(index) => {
            before.records(SEED, &format!("{index}/")).map(|(name, _)| delete(name)).collect()
        }
        Change::PutShard(shard, routing) if before.shard(*shard).is_some_and(|old| old.in_sync.is_empty()) => {
            let is_emptied = routing.shortage.as_ref().is_some_and(|it| it.cause == Cause::ForcedEmptyPrimary);
            let name = (is_emptied || !routing.in_sync.is_empty()).then(|| Seed::name(*shard));
            name.filter(|name| before.record(SEED, name).is_some()).map(|name| delete(&name)).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn check_not_held(state: &ClusterState, index: &IndexMeta) -> Result<()> {
    if state.records(HOLD, &format!("{}/", index.id)).next().is_none() {
        return Ok(());
    }
    let reason = format!(
        "Cannot delete indices that are being snapshotted: [[{}/{}]]. Try again after snapshot finishes or cancel \
         the currently running snapshot.",
        index.name, index.id
    );
    Err(Error::new(ErrorKind::SnapshotInProgress, reason))
}
