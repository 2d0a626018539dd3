//! A lone server: the three roles over the in-process transport and the embedded metastore.

use std::sync::Arc;

use shoal_data::{DataConfig, DataNode};
use shoal_disk::RealDisk;
use shoal_master::{Master, MasterConfig};
use shoal_metastore::EmbeddedStore;
use shoal_model::{Result, Roles};
use shoal_rpc::{InProcess, MemberConfig, Membership};

use crate::data_dir::DataDirs;
use crate::settings::Settings;
use crate::{process, roles};

pub fn run(settings: Settings) -> Result<()> {
    // Opened before the runtime, so that the lock outlasts every task that may still write.
    let dirs = DataDirs::of_lone_server(&settings.data)?;
    process::block_on(serve(settings, &dirs))
}

async fn serve(settings: Settings, dirs: &DataDirs) -> Result<()> {
    let stop = process::stop_signal()?;
    let (listener, address) = process::listen(settings.http_address(), "--http").await?;
    settings.security.check_http(address)?;
    let all = Roles { master: true, data: true, coordinator: true };
    let node = roles::node(&settings, dirs.node, all, settings.advertised(address));
    let (budget, transport) = (roles::budget(&settings), Arc::new(InProcess::default()));

    let store = Arc::new(EmbeddedStore::open(Arc::new(RealDisk), &dirs.metastore())?);
    let config = MasterConfig { defaults: settings.cluster_defaults()?, ..MasterConfig::new(node.id, None) };
    let master = Master::start(store, MasterConfig { cold: settings.cold.bucket()?, ..config }).await?;
    transport.serve_master(master.clone());

    let membership = Membership::new(MemberConfig { node, checks: None }, transport.clone());
    let config =
        DataConfig { volumes: dirs.volumes(), budget: budget.clone(), cold: settings.cold.open(dirs.cache())? };
    let data = DataNode::open(config, membership.clone(), transport.clone()).await?;
    let following = membership.spawn(Some(data.clone()));
    membership.joined().await?;
    data.settled().await;
    transport.serve_data(dirs.node, data.clone());

    roles::export_metrics(&membership);
    master.export_metrics();
    data.export_metrics();
    let coordinator = roles::coordinator(&settings, budget, transport.clone(), membership)?;
    let paths: Vec<_> = settings.data.iter().map(|dir| dir.display().to_string()).collect();
    roles::announce(settings.security.scheme(), address, format_args!("data in {}", paths.join(", ")));
    coordinator.serve(listener, stop, settings.shutdown_delay).await;

    data.shutdown().await;
    following.abort();
    master.shutdown().await;
    transport.close();
    Ok(())
}
