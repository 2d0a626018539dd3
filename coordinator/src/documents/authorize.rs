//! Holding each write against its caller's privileges.

use foldhash::HashMap;
use shoal_model::{ClusterState, Result};

use super::batch::{Batch, Operation, Verb};
use crate::resolve::{Single, date_math, write_index};
use crate::security::actions::{CREATE, DELETE, GET, INDEX, UPDATE};
use crate::security::permit::Permit;

/// Refuses the writes that the caller may not make. Pipelines can send a write elsewhere, so this follows them too.
pub(super) fn authorize_writes(permit: &Permit, state: &ClusterState, batch: &mut Batch) {
    let mut verdicts = HashMap::default();
    for Operation { verb, name, fetch, action, .. } in batch.operations.iter_mut().filter(|it| it.action.is_ok()) {
        let write = match verb {
            Verb::Index | Verb::Create => INDEX,
            Verb::Update => UPDATE,
            Verb::Delete => DELETE,
        };
        let verdict = [write].into_iter().chain(fetch.is_some().then_some(GET)).try_for_each(|needed| {
            let check = || permit.to(needed).check_name(state, &date_math(&batch.names[*name].text)?);
            verdicts.entry((*name, needed)).or_insert_with(check).clone()
        });
        if let Err(refusal) = verdict {
            *action = Err(refusal);
        }
    }
}

pub(super) fn authorize_creation(permit: &Permit, name: &str) -> Result<()> {
    permit.to(CREATE).check(name)
}

/// Where the writes to a name go. Each is authorized by itself, for its own verb.
pub(super) fn destination_of(state: &ClusterState, name: &str) -> Result<Single> {
    Permit::default().call(|| write_index(state, name))
}
