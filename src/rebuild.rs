//! `shoal rebuild`: asks the data nodes for their cluster states, and puts the newest in etcd.

use std::sync::Arc;
use std::time::Duration;

use shoal_etcd::{Etcd, EtcdStore};
use shoal_grpc::{ANY_PROCESS, GrpcLink, Wiring};
use shoal_metastore::{Metastore, rebuild};
use shoal_model::{Error, Node, NodeId, Result, Roles};
use shoal_rpc::stored::StoredStateService;
use shoal_rpc::wire::Remote;

use crate::cli::RebuildArgs;
use crate::settings::Settings;

const PATIENCE: Duration = Duration::from_secs(30);

pub async fn run(args: RebuildArgs, settings: Settings) -> Result<()> {
    let wiring = Wiring { patience: PATIENCE, tls: settings.security.transport_tls()? };
    let (mut cluster_name, mut states) = (String::new(), Vec::new());
    for address in &args.from {
        let stored = Remote(GrpcLink::new(address.trim(), ANY_PROCESS, wiring.clone())).stored_state(()).await;
        let failed = |why| Error::illegal_argument(format!("no data node answers gRPC at [{address}]")).caused_by(why);
        let stored = stored.map_err(failed)?;
        if let Some(state) = stored.state {
            println!("{address} has cluster state {}", state.version);
            cluster_name = stored.cluster_name;
            states.push((stored.node, state));
        }
    }
    let newest = rebuild::newest(&states, args.accept_data_loss)?;

    let rebuilder = Node::new(NodeId::random(), "rebuild", Roles { master: true, data: false, coordinator: false });
    let store = EtcdStore::new(
        Arc::new(Etcd::new(&settings.etcd, &cluster_name, settings.security.etcd_tls()?.as_ref()).await?),
        rebuilder,
    );
    let state = rebuild::successor(newest, store.peek().await?.as_ref())?;
    let (epoch, indices) = (state.term.epoch, state.indices_with_prefix("").count());
    let outcome = store.overwrite(state).await;
    store.resign().await;
    outcome?;
    println!(
        "rebuilt the cluster {cluster_name} from state {}, in epoch {epoch}, with {indices} indices",
        newest.version
    );
    Ok(())
}
