//! What the init containers of a cluster's pods run. An operator may manage a cluster of an older release, so these
//! flags never change.

mod etcd;

use std::path::PathBuf;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Subcommand)]
pub enum InPod {
    /// Write the configuration of an etcd member, and make room for it in its cluster if its volume is blank
    PrepareEtcd(etcd::Member),
    /// Wait until a file has content
    AwaitFile { path: PathBuf },
}

impl InPod {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::PrepareEtcd(member) => member.prepare().await,
            Self::AwaitFile { path } => {
                while std::fs::read(&path)?.is_empty() {
                    tokio::time::sleep(LOOK_EVERY).await;
                }
                Ok(())
            }
        }
    }
}
