//! Creating, closing and deleting indices, and changing their settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use shoal_compose::Composed;
use shoal_mapping::Mapping;
use shoal_model::{
    Access, Change, ClusterState, Error, ErrorKind, IndexId, IndexMeta, IndexSettings, Lineage, Result, SettingsUpdate,
    validate_index_name,
};
use shoal_rpc::master::NewIndex;

use crate::allowance::Allowance;
use crate::draft::Knowledge;
use crate::{aliases, rebuilds, recycle_bin, streams};

pub(crate) fn create(known: &Knowledge, new: NewIndex, id: IndexId) -> Result<Vec<Change>> {
    let NewIndex { name, definition, provided_name } = new;
    validate_index_name(&name)?;
    let composed = shoal_compose::new_index(&known.state, &name, &definition)?;
    create_composed(known, name, composed, Lineage { provided_name, ..Lineage::default() }, id)
}

pub(crate) fn create_composed(
    known: &Knowledge,
    name: String,
    Composed { settings, mapping, aliases }: Composed,
    lineage: Lineage,
    id: IndexId,
) -> Result<Vec<Change>> {
    check_name_is_free(known, &name)?;
    known.state.check_cold_tier(&settings)?;
    let keys = settings.key_space()?;
    check_room(known, u64::from(keys.shards) * (1 + u64::from(least_replicas(&settings))))?;
    let parsed = mapping.as_ref().map_or_else(|| Mapping::empty(&settings), |json| Mapping::create(json, &settings))?;
    parsed.check_index_sort(&name)?;
    if mapping.is_some() && keys.partition_size > 1 && !parsed.routing_required() {
        let reason = format!("mapping type [_doc] must have routing required for partitioned index [{name}]");
        return Err(Error::illegal_argument(reason));
    }
    let index = IndexMeta {
        id,
        name: name.into(),
        version: known.state.version.next(),
        created_millis: settings.creation_date().unwrap_or(known.now_millis),
        keys,
        settings: Arc::new(settings),
        mapping: parsed.to_stored().into(),
        mapping_version: 1,
        aliases: BTreeMap::new(),
        is_closed: false,
        succession: Default::default(),
        lineage,
    };
    let managed = shoal_lifecycle::adopt(&known.state, &index, known.now_millis)?;
    Ok(aliases::for_new_index(known, index, aliases)?.into_iter().chain(managed).collect())
}

pub(crate) fn least_replicas(settings: &IndexSettings) -> u32 {
    settings.allocation.auto_expand.0.map_or(settings.number_of_replicas, |(least, _)| least)
}

pub(crate) fn check_name_is_free(known: &Knowledge, name: &str) -> Result<()> {
    validate_index_name(name)?;
    if let Some(index) = known.state.index_named(name) {
        let reason = format!("index [{name}/{}] already exists", index.id);
        return Err(Error::new(ErrorKind::ResourceAlreadyExists, reason).in_index(index));
    }
    if known.state.is_stream(name) {
        return Err(Error::invalid_index_name(name, "already exists as data stream"));
    }
    if known.state.is_alias(name) { Err(Error::invalid_index_name(name, "already exists as alias")) } else { Ok(()) }
}

pub(crate) fn check_room(known: &Knowledge, added: u64) -> Result<()> {
    let open = known.state.tally().copies();
    let limit = known.state.settings().max_shards_per_node * known.allocator.data_nodes.max(1) as u64;
    if added == 0 || open + added <= limit {
        return Ok(());
    }
    let reason = format!(
        "Validation Failed: 1: this action would add [{added}] total shards, but this cluster currently has \
         [{open}]/[{limit}] maximum shards open;"
    );
    Err(Error::new(ErrorKind::Validation, reason))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disposal {
    Recycle,
    Destroy,
}

pub(crate) fn delete(known: &Knowledge, names: &[Arc<str>], disposal: Disposal) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for name in names {
        let index = known.index(name)?;
        streams::check_not_written_to(known, index, "deleted")?;
        changes.extend(removal(known, index, disposal)?);
    }
    Ok(changes)
}

pub(crate) fn deletion(known: &Knowledge, index: &IndexMeta) -> Result<Vec<Change>> {
    delete(known, std::slice::from_ref(&index.name), Disposal::Recycle)
}

pub(crate) fn removal(known: &Knowledge, index: &IndexMeta, disposal: Disposal) -> Result<Vec<Change>> {
    index.check_block(Access::DeleteIndex)?;
    crate::snapshots::check_not_held(&known.state, index)?;
    let recycled = if disposal == Disposal::Recycle { recycle_bin::entry(known, index)? } else { None };
    let mut changes = recycled.unwrap_or_else(|| destruction(&known.state, index.id));
    changes.extend(shoal_lifecycle::forget(index.id).plan(&known.state)?);
    changes.extend(rebuilds::forget(&known.state, index));
    Ok(changes)
}

/// Has the nodes delete an index, if it is there. One that no node ever held needs no tombstone.
pub(crate) fn destruction(state: &ClusterState, id: IndexId) -> Vec<Change> {
    let is_unheld = state.shards(id).iter().all(|shard| shard.holders().next().is_none());
    let changes = [Change::DeleteIndex(id)].into_iter().chain(is_unheld.then_some(Change::ForgetTombstone(id)));
    changes.filter(|_| state.index(id).is_some()).collect()
}

pub(crate) fn set_closed(known: &Knowledge, names: &[Arc<str>], is_closed: bool) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for name in names {
        let index = known.index(name)?;
        index.check_block(Access::WriteMetadata)?;
        if is_closed {
            streams::check_not_written_to(known, index, "closed")?;
            rebuilds::check_at_rest(index, "close")?;
        }
        changes.extend(known.put_index(IndexMeta { is_closed, ..IndexMeta::clone(index) }));
    }
    Ok(changes)
}

pub(crate) fn update_settings(
    known: &Knowledge,
    names: &[Arc<str>],
    update: &SettingsUpdate,
    preserve_existing: bool,
) -> Result<Vec<Change>> {
    Allowance::default().spend(names.len(), update.bytes())?;
    let indices = names.iter().map(|name| known.index(name)).collect::<Result<Vec<_>>>()?;
    if !update.sets_metadata_block() {
        indices.iter().try_for_each(|index| index.check_block(Access::WriteMetadata))?;
    }
    let has_static = !update.static_names().is_empty();
    let open = indices.iter().filter(|index| has_static && !index.is_closed);
    let open: Vec<String> = open.map(|index| format!("[{}/{}]", index.name, index.id)).collect();
    if !open.is_empty() {
        let (settings, open) = (update.static_names().join(", "), open.join(", "));
        let reason = format!("Can't update non dynamic settings [[{settings}]] for open indices [{open}]");
        return Err(Error::illegal_argument(reason));
    }
    if let Some((setting, index)) = update.final_name().zip(indices.first()) {
        let reason = format!("final {} setting [{setting}], not updateable", index.name);
        return Err(Error::new(ErrorKind::Settings, reason));
    }
    let (mut changes, mut added_copies) = (Vec::new(), 0);
    for old in indices {
        let (before, after) = (&old.settings, old.settings.updated(update, preserve_existing)?);
        if (after.tier, after.cold_after) != (before.tier, before.cold_after) {
            known.state.check_cold_tier(&after)?;
        }
        let added_replicas = least_replicas(&after).saturating_sub(before.number_of_replicas);
        added_copies += u64::from(old.keys.shards) * u64::from(added_replicas);
        let limits_differ =
            (after.total_fields_limit, after.depth_limit) != (before.total_fields_limit, before.depth_limit);
        if has_static {
            // The analyzers and similarities that its fields name must still be there.
            Mapping::from_stored(&old.mapping, &after)?;
        }
        let mapping_version = old.mapping_version + u64::from(limits_differ || has_static);
        changes.extend(known.put_index(IndexMeta { settings: Arc::new(after), mapping_version, ..(**old).clone() }));
    }
    check_room(known, added_copies)?;
    Ok(changes)
}
