//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use shoal_import::ImportArgs;
use shoal_load::{LoadArgs, TailArgs};
use shoal_operator::InPod;
use tracing::level_filters::LevelFilter;

use crate::reference::Page;

/// A search and analytics engine that answers the OpenSearch REST API. With no command, it serves.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    data: DataArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a server with all roles in one process
    Serve {
        #[command(flatten)]
        server: ServerArgs,
        #[command(flatten)]
        data: DataArgs,
    },
    /// Run a master of a cluster: one is elected, and the others stand by
    Master {
        #[command(flatten)]
        cluster: ClusterArgs,
        #[command(flatten)]
        server: ServerArgs,
    },
    /// Run a node of a cluster that holds shards
    Data {
        #[command(flatten)]
        cluster: ClusterArgs,
        #[command(flatten)]
        server: ServerArgs,
        #[command(flatten)]
        data: DataArgs,
    },
    /// Run a node of a cluster that answers the REST API
    Coordinator {
        #[command(flatten)]
        cluster: ClusterArgs,
        #[command(flatten)]
        server: ServerArgs,
    },
    /// Rebuild the metadata of a lost etcd from the running data nodes
    Rebuild(RebuildArgs),
    /// Load JSON Lines, bulk NDJSON, a JSON array or CSV into an index
    Load(LoadArgs),
    /// Print an index's writes and deletes as they happen
    Tail(TailArgs),
    /// Copy indices and templates from a running Elasticsearch or OpenSearch
    Import(ImportArgs),
    /// Run the Kubernetes operator
    Operator(OperatorArgs),
    /// Print the definitions of the operator's custom resources
    Crds,
    /// Print the reference of the settings, the metrics or the custom resources, as Markdown
    Reference { page: Page },
    /// Print the script that completes these commands in a shell
    Completions { shell: Shell },
    #[command(subcommand, hide = true)]
    InPod(InPod),
}

#[derive(Args)]
pub struct OperatorArgs {
    /// Where to answer probes and scrapes
    #[arg(long, env = "SHOAL_HTTP", value_name = "ADDR", default_value = "127.0.0.1:9200")]
    pub http: SocketAddr,
    /// off, error, warn, info, debug or trace
    #[arg(long, env = "SHOAL_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,
    #[command(flatten)]
    pub operator: shoal_operator::Options,
}

#[derive(Args, Default)]
pub struct ServerArgs {
    /// Where to answer HTTP; port 0 picks a free port [default: 127.0.0.1:9200]
    #[arg(long, env = "SHOAL_HTTP", value_name = "ADDR")]
    pub http: Option<String>,
    /// This node's name [default: the host's]
    #[arg(long, env = "SHOAL_NAME")]
    pub name: Option<String>,
    /// The cluster's name [default: shoal]
    #[arg(long, env = "SHOAL_CLUSTER", value_name = "NAME")]
    pub cluster: Option<String>,
    /// The HOST or HOST:PORT at which others reach this node [default: the one it listens on]
    #[arg(long, env = "SHOAL_ADVERTISE", value_name = "ADDR")]
    pub advertise: Option<String>,
    #[command(flatten)]
    pub settings: SettingArgs,
}

#[derive(Args, Default)]
pub struct SettingArgs {
    /// A YAML file of node settings
    #[arg(long, env = "SHOAL_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A node setting, which overrides the file; may be repeated [env: SHOAL_SETTINGS, separated by `;`]
    #[arg(short = 'E', value_name = "KEY=VALUE")]
    pub pairs: Vec<String>,
}

#[derive(Args, Default)]
pub struct DataArgs {
    /// Where to keep the data, with one directory for each volume [default: ./data]
    #[arg(long, env = "SHOAL_DATA", value_name = "DIR[,DIR]", value_delimiter = ',')]
    pub data: Vec<PathBuf>,
}

#[derive(Args, Default)]
pub struct ClusterArgs {
    /// The members of etcd
    #[arg(long, env = "SHOAL_ETCD", value_name = "URL[,URL]")]
    pub etcd: Option<String>,
    /// Where to answer other nodes; port 0 picks a free port [default: 127.0.0.1:9300]
    #[arg(long, env = "SHOAL_GRPC", value_name = "ADDR")]
    pub grpc: Option<String>,
}

#[derive(Args)]
pub struct RebuildArgs {
    /// The members of the new etcd
    #[arg(long, env = "SHOAL_ETCD", value_name = "URL[,URL]")]
    pub etcd: Option<String>,
    #[command(flatten)]
    pub settings: SettingArgs,
    /// The gRPC addresses of the data nodes
    #[arg(long, value_name = "ADDR[,ADDR]", value_delimiter = ',', required = true)]
    pub from: Vec<String>,
    /// Go on without some data nodes, and lose any change that only they know
    #[arg(long)]
    pub accept_data_loss: bool,
}

impl Cli {
    pub fn completions(shell: Shell) -> Vec<u8> {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Self::command(), "shoal", &mut script);
        script
    }

    pub fn into_command(self) -> Command {
        self.command.unwrap_or(Command::Serve { server: self.server, data: self.data })
    }
}
