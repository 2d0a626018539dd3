//! One role in a process, over gRPC and etcd.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use shoal_data::{DataConfig, DataNode, Durable};
use shoal_etcd::{Etcd, EtcdStore};
use shoal_grpc::{GrpcLink, Wiring};
use shoal_master::{Master, MasterConfig};
use shoal_model::{Node, NodeId, Result, Roles};
use shoal_rpc::{Candidate, Dialer, MemberConfig, Membership, Network, Services};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::data_dir::DataDirs;
use crate::settings::Settings;
use crate::{process, roles};

const NO_ROLE: Roles = Roles { master: false, data: false, coordinator: false };
/// For the answers that are on their way when a node stops.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

pub async fn master(settings: Settings) -> Result<()> {
    let stop = process::stop_signal()?;
    let (member, sockets) = Member::new(&settings, Roles { master: true, ..NO_ROLE }, None).await?;
    let (membership, node) = (&member.membership, member.membership.node());
    let config =
        MasterConfig { cold: settings.cold.bucket()?, ..MasterConfig::new(node.id, Some(settings.follower_checks)) };
    let master = Master::new(MasterConfig { defaults: settings.cluster_defaults()?, ..config });
    master.export_metrics();
    member.probe(sockets.http);
    membership.spawn(None);
    let leave = async {
        stop.await;
        membership.leave().await;
    };
    let lead = master.run(Arc::new(EtcdStore::new(member.etcd.clone(), node.clone())), leave);
    member.serve(sockets.grpc, Services { master: Some(master.clone()), ..Services::default() }, lead).await
}

pub fn data(settings: Settings) -> Result<()> {
    // Opened before the runtime, so that the lock outlasts every task that may still write.
    let dirs = DataDirs::of_data_node(&settings.data)?;
    process::block_on(async {
        let stop = process::stop_signal()?;
        let (member, sockets) = Member::new(&settings, Roles { data: true, ..NO_ROLE }, Some(dirs.node)).await?;
        let cold = settings.cold.open(dirs.cache())?;
        let budget = roles::budget(&settings);
        let config = DataConfig { volumes: dirs.volumes(), budget: budget.clone(), cold };
        member.probe(sockets.http);
        let data = DataNode::open(config, member.membership.clone(), member.network.clone()).await?;
        data.export_metrics();
        let durable = Durable::open(data.clone(), dirs.node, &settings.cluster_name, dirs.mirrors()).await?;
        let following = member.membership.spawn(Some(durable.clone()));
        let (replication, stored) = (Some(data.clone() as _), Some(durable as _));
        let services =
            Services { data: Some(data.clone()), replication, stored, budget: Some(budget), ..Services::default() };
        let leave = async {
            stop.await;
            member.membership.leave().await;
            data.shutdown().await;
            following.abort();
        };
        member.serve(sockets.grpc, services, leave).await
    })
}

pub async fn coordinator(settings: Settings) -> Result<()> {
    let stop = process::stop_signal()?;
    let (member, sockets) = Member::new(&settings, Roles { coordinator: true, ..NO_ROLE }, None).await?;
    let membership = &member.membership;
    let coordinator =
        roles::coordinator(&settings, roles::budget(&settings), member.network.clone(), membership.clone())?;
    membership.spawn(None);
    let services = Services { node: Some(coordinator.clone()), ..Services::default() };
    let answer = async {
        coordinator.serve(sockets.http, stop, settings.shutdown_delay).await;
        membership.leave().await;
    };
    member.serve(sockets.grpc, services, answer).await
}

/// What every role has.
struct Member {
    etcd: Arc<Etcd>,
    network: Arc<Network<Wires>>,
    membership: Arc<Membership>,
    http: (&'static str, SocketAddr),
    wiring: Wiring,
}

struct Sockets {
    http: TcpListener,
    grpc: TcpListener,
}

impl Member {
    /// A node with no disk takes its id from its name and address, so that a restart replaces it in the state at once.
    async fn new(settings: &Settings, roles: Roles, id: Option<NodeId>) -> Result<(Self, Sockets)> {
        let security = &settings.security;
        let etcd = Arc::new(Etcd::new(&settings.etcd, &settings.cluster_name, security.etcd_tls()?.as_ref()).await?);
        let (http, http_address) = process::listen(settings.http_address(), "--http").await?;
        let (grpc, grpc_address) = process::listen(settings.grpc_address(), "--grpc").await?;
        security.check_grpc(grpc_address)?;
        // The other roles answer only probes there.
        let scheme =
            if roles.coordinator { security.check_http(http_address).map(|()| security.scheme())? } else { "http" };
        let address = settings.advertised(grpc_address);
        let identity = format!("{}\0{address}", settings.node_name);
        let id = id.unwrap_or_else(|| NodeId(xxhash_rust::xxh3::xxh3_128(identity.as_bytes()).to_le_bytes()));
        let node = roles::node(settings, id, roles, settings.advertised_beside(http_address));
        let node = Node { address: Some(address), ..node };

        let patience = settings.leader_checks.patience().max(settings.follower_checks.patience());
        let wiring = Wiring { patience, tls: security.transport_tls()? };
        let network = Arc::new(Network::new(Wires { etcd: etcd.clone(), wiring: wiring.clone() }));
        let membership = Membership::new(MemberConfig { node, checks: Some(settings.leader_checks) }, network.clone());
        roles::export_metrics(&membership);
        Ok((Self { etcd, network, membership, http: (scheme, http_address), wiring }, Sockets { http, grpc }))
    }

    fn probe(&self, listener: TcpListener) {
        let membership = self.membership.clone();
        tokio::spawn(shoal_probes::serve(listener, move || membership.check_ready().map_err(|why| why.to_string())));
    }

    /// Answers other nodes while `life` lasts.
    async fn serve(&self, listener: TcpListener, services: Services, life: impl Future<Output = ()>) -> Result<()> {
        let node = self.membership.node();
        roles::announce(
            self.http.0,
            self.http.1,
            format_args!("node {}, gRPC on {}", node.name, listener.local_addr()?),
        );
        let (stop, stopped) = oneshot::channel();
        let server =
            shoal_grpc::serve(listener, node.incarnation, services, self.wiring.clone(), async { drop(stopped.await) });
        let life = async {
            life.await;
            let _ = stop.send(());
            tokio::time::sleep(LAST_ANSWERS).await;
        };
        tokio::select! {
            served = server => served,
            () = life => Ok(()),
        }
    }
}

struct Wires {
    etcd: Arc<Etcd>,
    wiring: Wiring,
}

#[async_trait]
impl Dialer for Wires {
    type Link = GrpcLink;

    fn dial(&self, node: &Node) -> GrpcLink {
        GrpcLink::new(node.address.as_deref().unwrap_or_default(), node.incarnation, self.wiring.clone())
    }

    async fn find_master(&self) -> Result<Candidate> {
        self.etcd.find_master().await.map(|(ticket, node)| Candidate { ticket, node })
    }
}
