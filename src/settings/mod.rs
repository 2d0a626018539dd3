//! Node settings, under OpenSearch's names. Flags override `-E`, which overrides the environment and then the file.

mod table;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use shoal_bucket::{Access, Bucket};
use shoal_cold::{Cold, ColdConfig};
use shoal_model::settings::SettingsLayers;
use shoal_model::{ClusterSettings, ClusterSettingsUpdate, Error, ErrorKind, Result};
use shoal_resources::PoolSettings;
use shoal_rpc::sessions::Checks;
use tracing::level_filters::LevelFilter;

pub use self::table::TABLE;
use crate::cli::{ClusterArgs, DataArgs, ServerArgs};
use crate::process::LogFormat;
use crate::security::Security;

const ATTRIBUTE_PREFIX: &str = "node.attr.";

#[derive(Debug)]
pub struct Settings {
    pub node_name: String,
    pub cluster_name: String,
    pub rest: shoal_coordinator::RestOptions,
    pub attributes: BTreeMap<String, String>,
    pub data: Vec<PathBuf>,
    pub config_dir: PathBuf,
    pub repository_dirs: Vec<PathBuf>,
    pub etcd: Vec<String>,
    pub security: Security,
    pub max_content_length: usize,
    /// `None` takes it from the machine.
    pub memory_budget: Option<usize>,
    pub pools: PoolSettings,
    pub log_level: LevelFilter,
    pub log_format: LogFormat,
    /// How long a coordinator goes on answering after SIGTERM.
    pub shutdown_delay: Duration,
    /// How a master watches the nodes, and how a node watches its master.
    pub follower_checks: Checks,
    pub leader_checks: Checks,
    pub cold: ColdSettings,
    /// Values for cluster settings, beneath those that are set through REST.
    cluster_defaults: Map<String, Value>,
    is_lone: bool,
    network_host: String,
    http: (Option<String>, u16),
    grpc: (Option<String>, u16),
    /// A host, and perhaps a port.
    advertise: Option<(String, Option<u16>)>,
}

#[derive(Debug)]
pub struct ColdSettings {
    pub url: Option<String>,
    cache_size: u64,
    timeout: Duration,
    upload_interval: Duration,
}

impl Default for ColdSettings {
    fn default() -> Self {
        let [timeout, upload_interval] = [30, 10].map(Duration::from_secs);
        Self { url: None, cache_size: 10 << 30, timeout, upload_interval }
    }
}

impl ColdSettings {
    pub fn bucket(&self) -> Result<Option<Bucket>> {
        let open = |url| Bucket::open(url, &Access::from_environment());
        self.url.as_deref().map(open).transpose().map_err(|cause| refuse("in the setting [cold.url]").caused_by(cause))
    }

    /// For a data node.
    pub fn open(&self, cache_dir: PathBuf) -> Result<Option<Arc<Cold>>> {
        let Self { cache_size: cache_bytes, timeout, upload_interval, .. } = *self;
        let config = ColdConfig { cache_dir, cache_bytes, timeout, upload_interval };
        self.bucket()?.map(|bucket| Cold::open(bucket, config)).transpose()
    }
}

impl Settings {
    /// `cluster` is `None` for a lone server. `from_environment` holds `key=value` pairs separated by `;`.
    pub fn load(
        args: ServerArgs,
        data: DataArgs,
        cluster: Option<ClusterArgs>,
        from_environment: &str,
    ) -> Result<Self> {
        let mut settings = Self::new(cluster.is_none());
        if let Some(file) = &args.settings.config {
            settings.read_file(file).map_err(|cause| refuse(format!("in {}", file.display())).caused_by(cause))?;
        }
        let inherited = from_environment.split(';').map(str::trim).filter(|pair| !pair.is_empty());
        for pair in inherited.chain(args.settings.pairs.iter().map(String::as_str)) {
            let (name, value) = pair.split_once('=').ok_or_else(|| refuse(format!("[{pair}] is not KEY=VALUE")))?;
            settings.set(name, value)?;
        }
        let ClusterArgs { etcd, grpc } = cluster.unwrap_or_default();
        let flags = [
            ("node.name", args.name),
            ("cluster.name", args.cluster),
            ("network.publish_host", args.advertise),
            ("discovery.etcd.urls", etcd),
        ];
        for (name, value) in flags {
            value.map(|value| settings.set(name, &value)).transpose()?;
        }
        for (flag, address, place) in [("--http", args.http, &mut settings.http), ("--grpc", grpc, &mut settings.grpc)]
        {
            let Some(address) = address else { continue };
            let Ok((host, Some(port))) = host_and_port(&address) else {
                return Err(refuse(format!("{flag} takes HOST:PORT, such as 127.0.0.1:9200, not [{address}]")));
            };
            *place = (Some(host), port);
        }
        if !data.data.is_empty() {
            settings.data = data.data;
        }
        settings.check().map(|()| settings)
    }

    fn new(is_lone: bool) -> Self {
        Self {
            node_name: host_name(),
            cluster_name: "shoal".into(),
            rest: Default::default(),
            attributes: BTreeMap::new(),
            data: vec!["./data".into()],
            config_dir: "config".into(),
            repository_dirs: Vec::new(),
            etcd: Vec::new(),
            security: Security::default(),
            max_content_length: 100 << 20,
            memory_budget: None,
            pools: PoolSettings::default(),
            log_level: LevelFilter::WARN,
            log_format: LogFormat::Text,
            shutdown_delay: Duration::ZERO,
            follower_checks: Checks::default(),
            leader_checks: Checks::default(),
            cold: ColdSettings::default(),
            cluster_defaults: Map::new(),
            is_lone,
            network_host: "127.0.0.1".into(),
            http: (None, 9200),
            grpc: (None, 9300),
            advertise: None,
        }
    }

    fn check(&self) -> Result<()> {
        match (self.is_lone, self.etcd.is_empty()) {
            (true, false) => Err(refuse("a lone server uses no etcd. Run `shoal master`, `data` or `coordinator`")),
            (false, true) => Err(refuse("--etcd is required, as in --etcd http://127.0.0.1:2379")),
            _ if self.data.iter().any(|dir| dir.as_os_str().is_empty()) => Err(refuse("a data directory has no name")),
            _ if (1..self.data.len()).any(|place| self.data[..place].contains(&self.data[place])) => {
                Err(refuse("a data directory is given twice"))
            }
            _ => {
                let layers = SettingsLayers { configured: self.cluster_defaults()?.values(), ..Default::default() };
                ClusterSettings::new(layers).map(drop)
            }
        }
    }

    pub fn cluster_defaults(&self) -> Result<ClusterSettingsUpdate> {
        ClusterSettingsUpdate::from_json(&self.cluster_defaults.clone().into())
    }

    pub fn http_address(&self) -> (&str, u16) {
        self.address(&self.http)
    }

    pub fn grpc_address(&self) -> (&str, u16) {
        self.address(&self.grpc)
    }

    fn address<'a>(&'a self, (host, port): &'a (Option<String>, u16)) -> (&'a str, u16) {
        match host.as_deref().unwrap_or(&self.network_host) {
            "_local_" => ("127.0.0.1", *port),
            host => (host.trim_matches(['[', ']']), *port),
        }
    }

    /// Where others reach the socket that `--advertise` is about: gRPC, or a lone server's HTTP.
    pub fn advertised(&self, bound: SocketAddr) -> String {
        match &self.advertise {
            Some((host, port)) => format!("{host}:{}", port.unwrap_or(bound.port())),
            None => self.advertised_beside(bound),
        }
    }

    /// Where others reach any other socket.
    pub fn advertised_beside(&self, bound: SocketAddr) -> String {
        if !bound.ip().is_unspecified() {
            return bound.to_string();
        }
        format!("{}:{}", self.advertise.as_ref().map_or_else(host_name, |(host, _)| host.clone()), bound.port())
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if value.is_empty() {
            return Err(refuse(format!("the setting [{name}] must not be empty")));
        }
        if let Some(attribute) = name.strip_prefix(ATTRIBUTE_PREFIX).filter(|attribute| !attribute.is_empty()) {
            self.attributes.insert(attribute.to_owned(), value.to_owned());
            return Ok(());
        }
        let outcome = if let Some(((.., set), _)) = TABLE.iter().find(|((known, ..), _)| *known == name) {
            set(self, value)
        } else if let Some(part) = name.strip_prefix(PoolSettings::PREFIX) {
            self.pools.set(part, value)
        } else if ClusterSettings::is_known(name) {
            self.cluster_defaults.insert(name.to_owned(), value.into());
            self.cluster_defaults().map(drop)
        } else {
            let likeness = |known: &str| strsim::normalized_levenshtein(name, known);
            let names = TABLE.iter().map(|((known, ..), _)| *known).filter(|known| likeness(known) > 0.7);
            let nearest = names.max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
            let advice =
                nearest.map_or("`shoal reference settings` lists them".into(), |it| format!("did you mean [{it}]?"));
            return Err(refuse(format!("unknown setting [{name}]; {advice}")));
        };
        outcome.map_err(|cause| refuse(format!("the setting [{name}] cannot be [{value}]")).caused_by(cause))
    }

    fn read_file(&mut self, file: &Path) -> Result<()> {
        match serde_yaml_ng::from_slice(&std::fs::read(file)?).map_err(refuse)? {
            Value::Null => Ok(()),
            Value::Object(entries) => entries.iter().try_for_each(|(name, value)| self.set_tree(name, value)),
            _ => Err(refuse("expected lines such as `node.name: first`")),
        }
    }

    fn set_tree(&mut self, name: &str, value: &Value) -> Result<()> {
        match value {
            Value::Object(entries) => {
                entries.iter().try_for_each(|(key, it)| self.set_tree(&format!("{name}.{key}"), it))
            }
            _ => self.set(name, &text_of(value)),
        }
    }
}

pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// An IPv6 address comes back in brackets.
fn host_and_port(text: &str) -> Result<(String, Option<u16>)> {
    if text.trim_matches(['[', ']']).parse::<std::net::Ipv6Addr>().is_ok() {
        return Ok((format!("[{}]", text.trim_matches(['[', ']'])), None));
    }
    let (host, port) = text.rsplit_once(':').map_or((text, None), |(host, port)| (host, Some(port)));
    if host.is_empty() || !host.chars().all(|it| it.is_ascii_alphanumeric() || "-._:[]".contains(it)) {
        return Err(refuse("expected HOST or HOST:PORT"));
    }
    Ok((host.to_owned(), port.map(str::parse).transpose().map_err(|_| refuse("expected HOST or HOST:PORT"))?))
}

fn refuse(reason: impl Display) -> Error {
    Error::new(ErrorKind::Settings, reason.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::SettingArgs;

    fn member(settings: &[&str]) -> Result<Settings> {
        let pairs = settings.iter().map(ToString::to_string).collect();
        let args = ServerArgs { settings: SettingArgs { config: None, pairs }, ..Default::default() };
        Settings::load(args, DataArgs::default(), Some(ClusterArgs { etcd: Some("a, b".into()), grpc: None }), "")
    }

    fn refusal(setting: &str) -> String {
        member(&[setting]).unwrap_err().to_string()
    }

    #[test]
    fn the_old_names_of_the_checks_set_both() {
        let settings = member(&["discovery.zen.fd.ping_retries=5", "cluster.fault_detection.leader_check.timeout=9s"]);
        let Settings { follower_checks, leader_checks, etcd, .. } = settings.unwrap();
        assert_eq!(follower_checks, Checks { retries: 5, ..Checks::default() });
        assert_eq!(leader_checks, Checks { timeout: Duration::from_secs(9), ..follower_checks });
        assert_eq!(etcd, ["a", "b"]);
    }

    #[test]
    fn what_is_advertised_is_filled_in_from_what_is_bound() {
        let (everywhere, here) = ("0.0.0.0:1".parse().unwrap(), "10.0.0.1:1".parse().unwrap());
        assert_eq!(member(&[]).unwrap().advertised(everywhere), format!("{}:1", host_name()));
        assert_eq!(member(&["network.publish_host=::1"]).unwrap().advertised(here), "[::1]:1");
        let named = member(&["network.publish_host=pod.svc:2"]).unwrap();
        let found = [named.advertised(here), named.advertised_beside(everywhere), named.advertised_beside(here)];
        assert_eq!(found, ["pod.svc:2", "pod.svc:1", "10.0.0.1:1"]);
    }

    #[test]
    fn each_source_overrides_the_one_before() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let yaml = "node:\n  name: file\n  attr: {zone: a, rack: 7}\ncluster.name: file\nhttp.port: 1\n\
                    network.host: 0.0.0.0\npath.data: file\npath.repo: [/a, /b]\nhttp.max_content_length: 1kb\n";
        std::fs::write(&file, yaml).unwrap();
        let args = ServerArgs {
            settings: SettingArgs {
                config: Some(file.path().into()),
                pairs: vec!["node.name=option".into(), "http.port=2".into()],
            },
            http: Some("[::1]:3".into()),
            ..ServerArgs::default()
        };
        let settings =
            Settings::load(args, DataArgs::default(), None, "node.name=variable; cluster.name=variable;").unwrap();
        assert_eq!((&*settings.node_name, &*settings.cluster_name), ("option", "variable"));
        assert_eq!(settings.http_address(), ("::1", 3));
        assert_eq!((settings.data[0].to_str(), settings.max_content_length), (Some("file"), 1024));
        assert_eq!(settings.attributes, [("rack".into(), "7".into()), ("zone".into(), "a".into())].into());
    }

    #[test]
    fn each_default_in_the_manual_is_the_real_one() {
        let untouched = format!("{:?}", Settings::new(true));
        for ((name, default, _), _) in TABLE.iter().filter(|((_, default, _), _)| !default.is_empty()) {
            let mut settings = Settings::new(true);
            settings.set(name, default).unwrap();
            assert_eq!(format!("{settings:?}"), untouched, "{name}");
        }
    }

    #[test]
    fn a_bad_setting_is_refused_by_name() {
        assert_eq!(refusal("http.prot=1"), "unknown setting [http.prot]; did you mean [http.port]?");
        assert!(refusal("http.port=70000").starts_with("the setting [http.port] cannot be [70000]"));
        assert!(refusal("discovery.type=zen").ends_with("supports only [etcd]"));
        assert!(refusal("network.publish_host=http://a:1").ends_with("HOST or HOST:PORT"));
        assert!(refusal("cluster.no_master_block=some").starts_with("the setting [cluster.no_master_block] cannot"));
        assert!(refusal("discovery.zen.fd.ping_interval=0").ends_with("from 10ms to 1h"));
        assert!(refusal("http.max_content_length=5").ends_with("a size such as 100mb"));
        assert_eq!(refusal("path.data=a,b,a/"), "a data directory is given twice");
        assert_eq!(refusal("node.name"), "[node.name] is not KEY=VALUE");
    }
}
