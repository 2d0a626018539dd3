//! What a river may reach: the hosts that this node allows, and the indices that its owner may write to.

use shoal_model::{ClusterState, Result};
use shoal_rivers::{Definition, Source};

use crate::Coordinator;
use crate::security::actions::{CREATE, DELETE, INDEX};
use crate::security::permit::Permit;

pub(super) fn check_host(coordinator: &Coordinator, definition: &Definition) -> Result<()> {
    coordinator.config.rest.river_allowlist.check_address(&definition.source.endpoint().to_string(), "rivers.allowlist")
}

/// For whoever starts, stops or changes a river, and for its owner before each batch.
pub(super) fn check_writes(permit: &Permit, state: &ClusterState, definition: &Definition) -> Result<()> {
    permit.to(INDEX).check_name(state, &definition.index)?;
    match &definition.source {
        Source::Rabbit(source) => source.other_indices.iter().try_for_each(|name| permit.to(INDEX).check(name)),
        Source::Postgres(_) | Source::Shoal(_) => permit.to(DELETE).check_name(state, &definition.index),
    }
}

pub(super) fn check_creation(permit: &Permit, state: &ClusterState, definition: &Definition) -> Result<()> {
    if state.has_name(&definition.index) { Ok(()) } else { permit.to(CREATE).check(&definition.index) }
}
