//! Changing the settings of the cluster.

use std::sync::Arc;

use shoal_model::settings::{FlatSettings, SettingsLayers};
use shoal_model::{Change, ClusterSettings, ClusterSettingsUpdate, ClusterState, Result};

pub(crate) fn update(
    state: &ClusterState,
    persistent: &ClusterSettingsUpdate,
    transient: &ClusterSettingsUpdate,
) -> Result<Option<Change>> {
    edit(state, |layers| {
        layers.persistent = persistent.applied_to(&layers.persistent);
        layers.transient = transient.applied_to(&layers.transient);
    })
}

pub(crate) fn configure(state: &ClusterState, configured: &ClusterSettingsUpdate) -> Result<Option<Change>> {
    edit(state, |layers| layers.configured = configured.values())
}

/// They stay if the other layers are not valid without them.
pub(crate) fn without_transient(state: &ClusterState) -> Option<Change> {
    edit(state, |layers| layers.transient = FlatSettings::new()).ok()?
}

fn edit(state: &ClusterState, edit: impl FnOnce(&mut SettingsLayers)) -> Result<Option<Change>> {
    let mut layers = state.settings().layers.clone();
    edit(&mut layers);
    if layers == state.settings().layers {
        return Ok(None);
    }
    Ok(Some(Change::PutSettings(Arc::new(ClusterSettings::new(layers)?))))
}
