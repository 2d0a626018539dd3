//! Changing mappings, at a client's request or because documents brought new fields.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use shoal_mapping::Mapping;
use shoal_model::{Access, Change, Error, IndexId, IndexMeta, Result};

use crate::allowance::Allowance;
use crate::draft::Knowledge;
use crate::rebuilds;

pub(crate) fn put(known: &Knowledge, names: &[Arc<str>], json: &Value) -> Result<Vec<Change>> {
    Allowance::default().spend(names.len(), json.to_string().len())?;
    let mut changes = Vec::new();
    for name in names {
        let index = known.index(name)?;
        index.check_block(Access::WriteMetadata)?;
        let merged = Mapping::from_stored(&index.mapping, &index.settings)?.merge(json, &index.settings)?;
        let change = replace(known, index, &merged);
        if change.is_some() && rebuilds::is_being_remapped(&known.state, index) {
            rebuilds::check_at_rest(index, "change the mapping of")?;
        }
        changes.extend(change);
    }
    Ok(changes)
}

/// Every shard of an index meets its new fields at about the same time, so a batch repeats one request many times.
#[derive(Default)]
pub(crate) struct DynamicFields {
    last_added: HashMap<IndexId, Vec<Value>>,
}

impl DynamicFields {
    pub fn add(&mut self, known: &Knowledge, id: IndexId, updates: Vec<Value>) -> Result<Option<Change>> {
        let index = known.state.index(id).ok_or_else(|| Error::index_not_found(&id.to_string()))?;
        if self.last_added.get(&id) == Some(&updates) {
            return Ok(None);
        }
        let mut mapping = Mapping::from_stored(&index.mapping, &index.settings)?;
        for update in &updates {
            mapping = mapping.add_dynamic(update, &index.settings)?;
        }
        self.last_added.insert(id, updates);
        Ok(replace(known, index, &mapping))
    }
}

fn replace(known: &Knowledge, index: &IndexMeta, mapping: &Mapping) -> Option<Change> {
    let stored = Some(mapping.to_stored()).filter(|stored| **stored != *index.mapping)?;
    known.put_index(IndexMeta { mapping: stored.into(), mapping_version: index.mapping_version + 1, ..index.clone() })
}
