//! Creating and deleting data streams.

use std::sync::Arc;

use shoal_model::{Backing, Change, Error, ErrorKind, IndexId, IndexMeta, Lineage, Result};

use crate::draft::Knowledge;
use crate::indices;

pub(crate) fn create(known: &Knowledge, name: &str, id: IndexId) -> Result<Vec<Change>> {
    if known.state.is_stream(name) {
        return Err(Error::new(ErrorKind::ResourceAlreadyExists, format!("data_stream [{name}] already exists")));
    }
    if name.starts_with('.') {
        return Err(Error::illegal_argument(format!("data_stream [{name}] must not start with '.'")));
    }
    indices::check_name_is_free(known, name)?;
    let (_, template) = shoal_compose::stream_template(&known.state, name)?;
    let timestamp_field = template.data_stream.clone().unwrap_or_default();
    add_index(known, Backing { stream: name.into(), generation: 1, timestamp_field }, id)
}

pub(crate) fn add_index(known: &Knowledge, backing: Backing, id: IndexId) -> Result<Vec<Change>> {
    let (name, composed) = (backing.index_name(), shoal_compose::backing_index(&known.state, &backing)?);
    indices::create_composed(known, name, composed, Lineage { backs: Some(backing.into()), ..Lineage::default() }, id)
}

pub(crate) fn delete(known: &Knowledge, names: &[Arc<str>]) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for index in names.iter().flat_map(|name| known.state.backing(name)) {
        changes.extend(indices::removal(known, index, indices::Disposal::Recycle)?);
    }
    Ok(changes)
}

/// A data stream always has an index to write to.
pub(crate) fn check_not_written_to(known: &Knowledge, index: &IndexMeta, fate: &str) -> Result<()> {
    match index.stream().filter(|stream| known.state.write_index(stream).is_some_and(|it| it.id == index.id)) {
        Some(stream) => Err(Error::illegal_argument(format!(
            "index [{}] is the write index for data stream [{stream}] and cannot be {fate}",
            index.name
        ))),
        None => Ok(()),
    }
}
