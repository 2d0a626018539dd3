//! Points in time: snapshots that nodes keep for any number of searches.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::join_all;
use serde_json::{Value, json};
use shoal_model::{Access, ClusterState, Error, ErrorKind, NodeId, Result, ShardId};
use shoal_rpc::search::{ContextId, OpenPoint, PointReport, Release, ShardTarget};

use super::failures::Shards;
use super::fan_out::{Batch, Copies, Routes};
use super::scope::{Scope, whole_shard};
use super::scroll::{ids_in, release};
use super::scroll_id::{Contexts, Part};
use super::{check_keep_alive, lookup};
use crate::Coordinator;
use crate::admin::now_millis;
use crate::http::{Request, Response};
use crate::security::permit::Permit;

const VERSION: u8 = 1;

/// It names the node that holds each shard, so that any coordinator can search it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct PointId {
    pub id: ContextId,
    pub nodes: BTreeMap<ShardId, NodeId>,
}

type ByNode = BTreeMap<NodeId, Vec<ShardId>>;

impl PointId {
    /// For the caller alone.
    pub fn encode(&self, permit: &Permit) -> String {
        let bytes = postcard::to_stdvec(&(VERSION, self.id, self.by_node())).expect("ids can be written to memory");
        permit.seal(URL_SAFE_NO_PAD.encode(bytes))
    }

    pub fn decode(text: &str) -> Result<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(Permit::current()?.unseal(text)?).unwrap_or_default();
        let Ok(((VERSION, id, by_node), [])) = postcard::take_from_bytes::<(u8, ContextId, ByNode)>(&bytes) else {
            return Err(Error::illegal_argument(format!("invalid id: [{text}]")));
        };
        let nodes = by_node.into_iter().flat_map(|(node, shards)| shards.into_iter().map(move |shard| (shard, node)));
        Ok(Self { id, nodes: nodes.collect() })
    }

    fn by_node(&self) -> ByNode {
        let mut by_node = ByNode::new();
        self.nodes.iter().for_each(|(shard, node)| by_node.entry(*node).or_default().push(*shard));
        by_node
    }

    /// In slot order. The nodes remember the aliases' filters.
    pub fn shards(&self, state: &ClusterState) -> Result<Vec<ShardTarget>> {
        let (permit, mut named) = (Permit::current()?, Vec::with_capacity(self.nodes.len()));
        for shard in self.nodes.keys() {
            let deleted = || Error::new(ErrorKind::SearchContextMissing, "an index of this point in time was deleted");
            let index = state.index(shard.index).ok_or_else(deleted)?;
            permit.check_index(index)?;
            index.check_block(Access::Read)?;
            named.push((&index.name, *shard));
        }
        named.sort_unstable();
        Ok(named.into_iter().enumerate().map(|(slot, (_, shard))| whole_shard(slot, shard)).collect())
    }
}

pub(super) async fn open(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let keep_alive = params.time("keep_alive")?.ok_or_else(|| Error::validation(["keep alive not specified"]))?;
    check_keep_alive(&state, keep_alive)?;
    let scope = Scope::of(params)?;
    let mut targets = scope.shards(&state)?;
    lookup::fill_filters(&coordinator, &scope, &mut targets, &request.charge).await?;
    let shards = Shards::new(state.clone(), targets.len(), params.flag("allow_partial_pit_creation", true)?);

    let (id, created_millis) = (ContextId::random(), now_millis());
    let open = |Batch { state, shards, .. }| OpenPoint { state, id, shards, created_millis, keep_alive };
    let mut routes = Routes::new(&coordinator, state, Copies::Preferred(&scope.preference));
    let mut fan = routes.fan_out(targets, shards, &open, |node, it| node.open_point(it))?;
    let (mut nodes, mut contexts) = (BTreeMap::new(), Contexts::new(coordinator.transport.clone()));
    while let Some(arrival) = fan.next().await? {
        let Batch { node, shards, .. } = arrival.batch;
        contexts.add(Some(Part { node, context: id, shards: shards.len() as u32 }));
        nodes.extend(shards.iter().map(|target| (target.shard, node)));
    }
    let shards = fan.finish();
    shards.check(false)?;
    contexts.forget(|_| true);
    let (pit_id, mut shards) = (PointId { id, nodes }.encode(&Permit::current()?), shards.to_broadcast_json());
    shards["skipped"] = 0.into();
    Ok(Response::json(&json!({"pit_id": pit_id, "_shards": shards, "creation_time": created_millis})))
}

pub(super) async fn list(coordinator: Arc<Coordinator>, _: Request) -> Result<Response> {
    let permit = Permit::current()?;
    let entry = |(point, report): (PointId, PointReport)| {
        let keep_alive = report.keep_alive.as_millis() as u64;
        json!({"pit_id": point.encode(&permit), "creation_time": report.created_millis, "keep_alive": keep_alive})
    };
    Ok(Response::json(&json!({"pits": all(&coordinator).await?.into_iter().map(entry).collect::<Value>()})))
}

pub(super) async fn close(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let ids = ids_in(&request, "pit_id")?.unwrap_or_default();
    match &ids[..] {
        [] => Err(Error::validation(["no pit ids specified"])),
        [all] if all == "_all" => close_all(coordinator, request).await,
        _ => close_each(&coordinator, ids.iter().map(|id| PointId::decode(id)).collect::<Result<_>>()?).await,
    }
}

pub(super) async fn close_all(coordinator: Arc<Coordinator>, _: Request) -> Result<Response> {
    let points = all(&coordinator).await?.into_iter().map(|(point, _)| point).collect();
    close_each(&coordinator, points).await
}

/// Closing what is closed already succeeds.
async fn close_each(coordinator: &Coordinator, points: Vec<PointId>) -> Result<Response> {
    let permit = Permit::current()?;
    let (state, mut by_node) = (coordinator.state(), BTreeMap::<NodeId, Vec<ContextId>>::new());
    for point in &points {
        let holders = point.by_node().into_keys().filter(|node| state.node(*node).is_some());
        holders.for_each(|node| by_node.entry(node).or_default().push(point.id));
    }
    let releases = by_node.iter().map(|(node, ids)| (*node, Release::These(ids.clone()))).collect();
    let outcomes = release(coordinator, releases).await;
    let failed: Vec<&NodeId> =
        by_node.keys().zip(outcomes).filter(|(_, it)| it.is_err()).map(|(node, _)| node).collect();
    let entry = |point: &PointId| json!({"successful": !point.nodes.values().any(|node| failed.contains(&node)), "pit_id": point.encode(&permit)});
    Ok(Response::json(&json!({"pits": points.iter().map(entry).collect::<Value>()})))
}

/// Puts each point in time together from its nodes' parts.
async fn all(coordinator: &Coordinator) -> Result<Vec<(PointId, PointReport)>> {
    let permit = Permit::current()?;
    // They are everybody's, and of any index.
    permit.check_cluster("cluster:admin/search_context/list").and_then(|()| permit.check("*"))?;
    let nodes: Vec<NodeId> = coordinator.state().nodes().filter(|node| node.roles.data).map(|node| node.id).collect();
    let ask = |node| async move { coordinator.transport.data(node)?.points(()).await };
    let mut points = BTreeMap::new();
    for (node, reports) in nodes.clone().into_iter().zip(join_all(nodes.into_iter().map(ask)).await) {
        for mut report in reports? {
            let (id, shards) = (report.id, std::mem::take(&mut report.shards));
            let blank = (PointId { id, nodes: BTreeMap::new() }, report);
            let (point, _) = points.entry((blank.1.created_millis, id)).or_insert(blank);
            point.nodes.extend(shards.into_iter().map(|shard| (shard, node)));
        }
    }
    Ok(points.into_values().collect())
}
