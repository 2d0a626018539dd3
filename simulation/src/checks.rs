//! What must hold once the faults have ended.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use crate::Verdict;
use crate::client::{INDEX, Journal, insist};
use crate::follower::Follower;
use crate::linearize::is_linearizable;
use crate::world::{World, elapsed};

pub const LOST: &str = "was lost";
pub const TWICE: &str = "was applied twice";
pub const NOT_LINEARIZABLE: &str = "is not linearizable";

pub async fn after_healing(world: &World, journal: &Journal, follower: &mut Follower) -> Verdict {
    // Whatever is still on its way arrives or is given up.
    sleep(Duration::from_secs(15)).await;
    let anywhere = json!({"index.routing.allocation.exclude._name": null});
    insist(world, &format!("PUT /{INDEX}/_settings"), anywhere).await?;
    insist(world, "PUT /_cluster/settings", json!({"transient": {"indices.recovery.max_bytes_per_sec": null}})).await?;
    rebuild_ends(world).await?;
    let documents = identical_copies(world).await?;
    check_answers(journal, &documents)?;
    if world.flaw.is_some() {
        return Ok(());
    }
    follower.finish(world, &documents).await?;
    follower.check_has_all(&journal.0.lock())
}

async fn rebuild_ends(world: &World) -> Verdict {
    const NO_ROOM: &str = "a disk has no room for the new shards";
    let mut last = Value::Null;
    for _ in 0..300 {
        last = insist(world, &format!("GET /{INDEX}/_rebuild"), Value::Null).await?[INDEX].take();
        match last["state"].as_str() {
            Some("running") => sleep(Duration::from_secs(1)).await,
            // The one fault that it gives way to.
            Some("failed") if *world.has_filled_a_disk.lock() && last["error"]["reason"] == NO_ROOM => return Ok(()),
            Some("failed") => break,
            _ => return Ok(()),
        }
    }
    Err(format!("a rebuild did not succeed: {last}"))
}

fn check_answers(journal: &Journal, documents: &[Value]) -> Verdict {
    let keys: Vec<String> = journal.0.lock().keys.keys().cloned().collect();
    for key in &keys {
        let found = documents.iter().find(|hit| hit["_id"] == **key);
        journal.0.lock().note_read(key, elapsed(), found.unwrap_or(&Value::Null));
    }
    let record = journal.0.lock();
    let mut counts = BTreeMap::<u64, u32>::new();
    documents
        .iter()
        .filter_map(|hit| hit["_source"]["mark"].as_u64())
        .for_each(|it| *counts.entry(it).or_default() += 1);
    for (mark, acknowledged) in &record.appended {
        match (counts.get(mark), acknowledged) {
            (None, Some(true)) => return Err(format!("the acknowledged write [{mark}] {LOST}")),
            (None, _) if record.shown.contains(mark) => {
                return Err(format!("[{mark}] was shown by a search and {LOST}"));
            }
            (Some(2..), _) => return Err(format!("the write [{mark}] {TWICE}")),
            (Some(_), Some(false)) => return Err(format!("the refused write [{mark}] was applied")),
            _ => {}
        }
    }
    match record.keys.iter().find(|(_, events)| !is_linearizable(events)) {
        Some((key, events)) => Err(format!("the history of [{key}] {NOT_LINEARIZABLE}: {events:?}")),
        None => Ok(()),
    }
}

/// Waits until the cluster is green and at rest, and returns what every copy holds.
async fn identical_copies(world: &World) -> Verdict<Vec<Value>> {
    let at_rest = "GET /_cluster/health?wait_for_status=green&wait_for_no_relocating_shards&timeout=10s";
    loop {
        insist(world, at_rest, Value::Null).await.map_err(|why| format!("the cluster is not green: {why}"))?;
        let state = world.etcd.lock().state.clone();
        let documents = read_copies(world, &state).await;
        if world.etcd.lock().state.version == state.version {
            return documents;
        }
    }
}

async fn read_copies(world: &World, state: &shoal_model::ClusterState) -> Verdict<Vec<Value>> {
    insist(world, &format!("POST /{INDEX}/_refresh"), Value::Null).await?;
    let mut documents = Vec::new();
    for (shard, routing) in state.shards(state.index_named(INDEX).unwrap().id).iter().enumerate() {
        let mut copies = Vec::new();
        for copy in routing.active_copies() {
            let line = format!("POST /{INDEX}/_search?preference=_shards:{shard}%7C_only_nodes:{}", copy.node);
            let search = json!({"size": 10_000, "version": true, "seq_no_primary_term": true, "sort": "_doc"});
            copies.push(insist(world, &line, search).await?["hits"]["hits"].take());
        }
        if let Some(other) = copies.iter().find(|copy| **copy != copies[0]) {
            return Err(format!("the copies of shard {shard} differ: {} and {other}", copies[0]));
        }
        documents.extend(copies[0].as_array().unwrap().iter().cloned());
    }
    Ok(documents)
}
