//! Making a follower like its leader. No template applies to it, and the leader has enforced the limits.

use std::sync::Arc;

use serde_json::{Map, Value};
use shoal_compose::Composed;
use shoal_mapping::Mapping;
use shoal_model::succession::{Aim, Succession};
use shoal_model::{Change, Error, IndexId, IndexMeta, IndexSettings, Lineage, Result, glob};
use shoal_rpc::rebuilds::FollowIndex;

use super::begin::start;
use crate::draft::{Draft, Knowledge};
use crate::indices;

/// With an heir's, these decide what a document or a search means. Replicas, tiers and policies are each cluster's own.
const FIXED: [&str; 3] = ["index.hidden", "index.routing_partition_size", "index.sort.*"];
const LIVE: [&str; 6] = [
    "index.analyze.*",
    "index.gc_deletes",
    "index.highlight.*",
    "index.mapping.*.limit",
    "index.max_*",
    "index.query.default_field",
];

fn is_among(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern, name))
}

pub(crate) fn follow(
    known: &Knowledge,
    request: FollowIndex,
    mut new_id: impl FnMut() -> IndexId,
) -> Result<Vec<Change>> {
    let FollowIndex { name, creates, copier, leader, mut settings, mapping } = request;
    settings.retain(|name, _| IndexSettings::is_heirs(name) || is_among(&FIXED, name) || is_among(&LIVE, name));
    let (leaders, mut draft) = (IndexSettings::flatten(&settings.into())?, Draft::new(known.clone()));
    if creates {
        let settings = unlimited(&IndexSettings::from_flat(leaders.clone())?)?;
        let composed = Composed { settings, mapping: Some(mapping.clone()), aliases: Vec::new() };
        draft.extend(indices::create_composed(known, name.to_string(), composed, Lineage::default(), new_id())?);
    }
    let mut index = IndexMeta::clone(draft.known.index(&name)?);
    if creates {
        index.succession.leader = Some(leader);
    } else if index.succession.copier.is_none() {
        return Err(Error::illegal_argument(format!("[{name}] is no follower")));
    }
    index.check_open()?;
    index.succession.copier = Some(copier);
    index.settings = Arc::new(index.settings.taking(&leaders, |name| is_among(&LIVE, name))?);
    let rebuilt = index.settings.taking(&leaders, IndexSettings::is_heirs)?;
    let is_built_alike = index.succession.leader == Some(leader) && rebuilt.explicit == index.settings.explicit;
    let own = Mapping::from_stored(&index.mapping, &index.settings)?;
    let changes = match own.merge(&mapping, &unlimited(&index.settings)?).ok().filter(|_| is_built_alike) {
        _ if index.succession.heir.is_some() => Vec::from_iter(draft.known.put_index(index)),
        Some(merged) => {
            let stored = merged.to_stored();
            index.mapping_version += u64::from(*stored != *index.mapping);
            Vec::from_iter(draft.known.put_index(IndexMeta { mapping: stored.into(), ..index }))
        }
        None => {
            let heir = IndexMeta {
                id: new_id(),
                keys: rebuilt.key_space()?,
                mapping: Mapping::create(&mapping, &unlimited(&rebuilt)?)?.to_stored().into(),
                settings: Arc::new(rebuilt),
                succession: Succession { leader: Some(leader), ..Succession::default() },
                ..index.clone()
            };
            index.succession.leader = None;
            start(&draft.known, &index, heir, Aim::Mapping, None)?
        }
    };
    draft.extend(changes);
    Ok(draft.into_changes())
}

pub(crate) fn promote(known: &Knowledge, id: IndexId) -> Result<Option<Change>> {
    let index = known.state.successor(id).filter(|index| index.is_listed());
    let mut index = IndexMeta::clone(index.ok_or_else(|| Error::index_not_found(&id.to_string()))?);
    (index.succession.copier, index.succession.leader) = (None, None);
    Ok(known.put_index(index))
}

/// A limit can be lowered beneath what a mapping already has.
fn unlimited(settings: &IndexSettings) -> Result<IndexSettings> {
    let limit = |of| (format!("index.mapping.{of}.limit"), Value::from(i32::MAX));
    let limits: Map<_, _> =
        ["depth", "field_name_length", "nested_fields", "total_fields"].into_iter().map(limit).collect();
    let limits = IndexSettings::flatten(&limits.into())?;
    settings.taking(&limits, |name| limits.contains_key(name))
}
