//! Faults in the protocol, put in from outside so that the product holds no switch for them. The simulation must
//! notice each one.

use bytes::Bytes;
use serde_json::json;
use shoal_model::{RequestId, Result};
use shoal_rpc::documents::WriteRequest;
use shoal_rpc::replication::{Appended, Replicate};
use shoal_rpc::wire::{decode, encode};

use crate::client::{INDEX, call};
use crate::world::{Ending, Host, Process, World, roll};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A replica says that it has synced what it has only logged.
    AcknowledgeBeforeSync,
    /// A shard that has no primary is given any copy that is at hand.
    PromoteStale,
    /// In a new term, a replica drops all that is above the global checkpoint, and waits to be sent it again.
    DropBeforeResync,
    /// A retry comes under a new id.
    ForgetRequestId,
}

/// Answers a call as the far end does, with the run's flaw if it has one. Springs the trap too.
pub async fn dispatch(
    world: &World,
    from: Host,
    to: &Process,
    service: &str,
    method: &str,
    mut request: Bytes,
) -> Result<Bytes> {
    let mut is_resync = false;
    if method == "replicate" && (world.flaw.is_some() || *world.is_trap_set.lock()) {
        let mut replicate: Replicate = decode(&request)?;
        for append in &mut replicate.appends {
            is_resync |= append.history.is_some();
            append.sync &= world.flaw != Some(Flaw::AcknowledgeBeforeSync);
            let history = append.history.as_mut().filter(|_| world.flaw == Some(Flaw::DropBeforeResync));
            history.into_iter().for_each(|history| history.truncate(append.committed));
        }
        request = encode(&replicate)?;
    }
    if method == "write" && world.flaw == Some(Flaw::ForgetRequestId) {
        let mut write: WriteRequest = decode(&request)?;
        write.attempt.id = RequestId { sender: roll(u64::MAX), ..write.attempt.id };
        request = encode(&write)?;
    }
    if is_resync && std::mem::take(&mut *world.is_trap_set.lock()) {
        world.end_now(from, Ending::Killed);
        // It hangs up too late to cancel the call.
        let (services, service, method) = (to.services.clone(), service.to_owned(), method.to_owned());
        return tokio::spawn(async move { services.dispatch(&service, &method, request).await }).await.unwrap();
    }
    let answer = to.services.dispatch(service, method, request).await?;
    if method != "replicate" || world.flaw != Some(Flaw::AcknowledgeBeforeSync) {
        return Ok(answer);
    }
    let mut answers: Result<Vec<Result<Appended>>> = decode(&answer)?;
    answers.iter_mut().flatten().flatten().for_each(|appended| appended.synced = appended.logged);
    encode(&answers)
}

pub async fn promote_stale_copies(world: &World) {
    let state = world.etcd.lock().state.clone();
    let shards = state.shards(state.index_named(INDEX).unwrap().id);
    for (shard, routing) in shards.iter().enumerate().filter(|(_, routing)| routing.primary.is_none()) {
        if let Some(node) = routing.holders().find(|node| state.node(*node).is_some()) {
            let command = json!({"index": INDEX, "shard": shard, "node": node, "accept_data_loss": true});
            call(world, "POST /_cluster/reroute", json!({"commands": [{"allocate_stale_primary": command}]})).await;
        }
    }
}
