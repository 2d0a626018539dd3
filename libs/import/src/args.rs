//! The command line.

use std::path::PathBuf;

use clap::value_parser;

#[derive(Clone, clap::Args)]
pub struct ImportArgs {
    /// The server to copy from, as http[s]://[USER:PASSWORD@]HOST:PORT
    #[arg(long, env = "SHOAL_FROM", hide_env_values = true, value_name = "URL")]
    pub(crate) from: String,

    /// Which indices and data streams to copy [default: all but those that start with a dot]
    #[arg(long, env = "SHOAL_INDEX", value_name = "PATTERN", value_delimiter = ',')]
    pub(crate) index: Vec<String>,

    /// The Shoal to copy to
    #[arg(long, env = "SHOAL_URL", hide_env_values = true, default_value = "http://127.0.0.1:9200")]
    pub(crate) url: String,

    /// Only report what Shoal would not accept
    #[arg(long, env = "SHOAL_CHECK")]
    pub(crate) check: bool,

    /// Go on without what Shoal would not accept
    #[arg(long, env = "SHOAL_SKIP_UNSUPPORTED")]
    pub(crate) skip_unsupported: bool,

    /// Copy into the indices that Shoal has already, and leave their settings and mappings as they are
    #[arg(long, env = "SHOAL_INTO_EXISTING")]
    pub(crate) into_existing: bool,

    /// Delete from Shoal's indices the documents that the source's lack
    #[arg(long, env = "SHOAL_PRUNE")]
    pub(crate) prune: bool,

    /// How many shards to copy at once
    #[arg(long, env = "SHOAL_WORKERS", value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) workers: u16,

    /// The most documents to read at once
    #[arg(long, env = "SHOAL_BATCH", value_name = "N", default_value_t = 2000, value_parser = value_parser!(u16).range(1..10_000))]
    pub(crate) batch: u16,

    /// How long to keep retrying while a server is busy or does not answer
    #[arg(long, env = "SHOAL_RETRY_FOR", value_name = "SECONDS", default_value_t = 120)]
    pub(crate) retry_for: u64,

    /// An API key of Elasticsearch's, as it encodes it
    #[arg(long, env = "SHOAL_FROM_API_KEY", hide_env_values = true, value_name = "KEY", help_heading = "Source")]
    pub(crate) api_key: Option<String>,

    /// The PEM certificates to trust, in place of the system's
    #[arg(long, env = "SHOAL_FROM_CA", value_name = "FILE", help_heading = "Source")]
    pub(crate) ca: Option<PathBuf>,

    /// Accept any certificate
    #[arg(long, env = "SHOAL_FROM_INSECURE", conflicts_with = "ca", help_heading = "Source")]
    pub(crate) insecure: bool,
}
