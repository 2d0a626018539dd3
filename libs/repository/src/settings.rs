//! What a repository's settings say.

use std::collections::BTreeMap;
use std::num::NonZero;

use shoal_model::restore::RepositorySpec;
use shoal_model::units::parse_bytes;
use shoal_model::{Error, Result};

use crate::fault;

/// A part is held in memory, and sent again whole if that fails.
pub const MOST_PART_BYTES: NonZero<u64> = NonZero::new(16 << 20).expect("it is not zero");
const LEAST_PART_BYTES: u64 = 1 << 10;
const DEFAULT_SNAPSHOT_RATE: u64 = 40 << 20;
const SECRETS: &[&str] = &["access_key", "secret_key", "session_token", "key", "sas_token", "credentials_file"];

pub enum Location {
    Directory(String),
    Service {
        url: String,
        /// Chooses the variables that hold the credentials.
        client: String,
        /// By their names in `object_store`.
        options: Vec<(&'static str, String)>,
    },
}

pub struct Tuning {
    pub is_read_only: bool,
    pub part_bytes: NonZero<u64>,
    /// Bytes a second, for each node.
    pub snapshot_rate: Option<u64>,
    pub restore_rate: Option<u64>,
}

pub fn parse(spec: &RepositorySpec) -> Result<(Location, Tuning)> {
    if let Some(secret) = SECRETS.iter().find(|secret| spec.settings.contains_key(**secret)) {
        return Err(Error::illegal_argument(format!(
            "the repository setting [{secret}] is a secret, which the cluster state must not hold. Give credentials \
             to the nodes in their environment"
        )));
    }
    let left = spec.settings.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let mut settings = Settings { repository: &spec.name, left };
    let location = match spec.kind.as_str() {
        "fs" => Location::Directory(settings.required("location")?.to_owned()),
        "s3" => settings.s3_options().and_then(|options| settings.service("s3", "bucket", options))?,
        "gcs" => settings.service("gs", "bucket", Vec::new())?,
        "azure" => settings.service("az", "container", Vec::new())?,
        "url" | "hdfs" => return Err(Error::unsupported(format_args!("the repository type [{}]", spec.kind))),
        other => return Err(fault(&spec.name, format!("repository type [{other}] does not exist"))),
    };
    let tuning = settings.tuning()?;
    match settings.left.keys().next() {
        Some(name) => Err(Error::unsupported(format_args!("the setting [{name}] of a [{}] repository", spec.kind))),
        None => Ok((location, tuning)),
    }
}

struct Settings<'a> {
    repository: &'a str,
    left: BTreeMap<&'a str, &'a str>,
}

impl<'a> Settings<'a> {
    fn text(&mut self, name: &str) -> Option<&'a str> {
        self.left.remove(name).filter(|value| !value.is_empty())
    }

    fn required(&mut self, name: &str) -> Result<&'a str> {
        self.text(name).ok_or_else(|| fault(self.repository, format!("missing {name}")))
    }

    fn one_of(&mut self, name: &str, allowed: &[&str]) -> Result<Option<&'a str>> {
        match self.text(name) {
            Some(value) if !allowed.iter().any(|it| it.eq_ignore_ascii_case(value)) => {
                let allowed = allowed.join("] or [");
                Err(Error::illegal_argument(format!("the repository setting [{name}] must be [{allowed}]")))
            }
            value => Ok(value),
        }
    }

    fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        Ok(self.one_of(name, &["true", "false"])?.map(|value| value.eq_ignore_ascii_case("true")))
    }

    /// Zero and -1 mean no limit.
    fn limit(&mut self, name: &str, default: Option<u64>) -> Result<Option<u64>> {
        Ok(self.text(name).map_or(Ok(default), |text| parse_bytes(text, name))?.filter(|bytes| *bytes > 0))
    }

    fn tuning(&mut self) -> Result<Tuning> {
        // Segments are compressed already, and no buffer is held besides a part.
        self.flag("compress")?;
        self.limit("io_buffer_size", None)?;
        self.limit("buffer_size", None)?;
        self.one_of("remote_store_index_shallow_copy", &["false"])?;
        let chunk_size = self.limit("chunk_size", None)?;
        if chunk_size.is_some_and(|bytes| bytes < LEAST_PART_BYTES) {
            return Err(Error::illegal_argument("the repository setting [chunk_size] must be at least [1kb]"));
        }
        Ok(Tuning {
            is_read_only: self.flag("readonly")?.unwrap_or(false),
            part_bytes: chunk_size.and_then(NonZero::new).map_or(MOST_PART_BYTES, |it| it.min(MOST_PART_BYTES)),
            snapshot_rate: self.limit("max_snapshot_bytes_per_sec", Some(DEFAULT_SNAPSHOT_RATE))?,
            restore_rate: self.limit("max_restore_bytes_per_sec", None)?,
        })
    }

    fn service(&mut self, scheme: &str, bucket: &str, options: Vec<(&'static str, String)>) -> Result<Location> {
        let (name, base_path) = (self.required(bucket)?, self.text("base_path").unwrap_or_default().trim_matches('/'));
        let client = self.text("client").unwrap_or("default").to_owned();
        if name.contains('/') {
            return Err(Error::illegal_argument(format!("the repository setting [{bucket}] must not contain '/'")));
        }
        if !client.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(Error::illegal_argument("a [client] is named with letters, digits, dashes and underscores"));
        }
        Ok(Location::Service { url: format!("{scheme}://{name}/{base_path}"), client, options })
    }

    fn s3_options(&mut self) -> Result<Vec<(&'static str, String)>> {
        self.one_of("storage_class", &["standard"])?;
        self.one_of("canned_acl", &["private"])?;
        let protocol = self.one_of("protocol", &["https", "http"])?.unwrap_or("https").to_lowercase();
        let endpoint = self.text("endpoint");
        if endpoint.is_some_and(|endpoint| endpoint.contains(['@', '?'])) {
            return Err(Error::illegal_argument("an [endpoint] must not hold credentials or a query"));
        }
        let endpoint = endpoint.map(|it| if it.contains("://") { it.to_owned() } else { format!("{protocol}://{it}") });
        // A bucket is always named in the path, which every S3 service accepts.
        self.flag("path_style_access")?;
        let is_encrypted = self.flag("server_side_encryption")? == Some(true);
        let encryption = self.one_of("server_side_encryption_type", &["AES256", "aws:kms", "bucket_default"])?;
        let encryption = encryption.or(is_encrypted.then_some("AES256")).filter(|kind| *kind != "bucket_default");
        let options = [
            ("aws_endpoint", endpoint),
            ("aws_region", self.text("region").map(str::to_owned)),
            ("aws_server_side_encryption", encryption.map(str::to_owned)),
            ("aws_sse_kms_key_id", self.text("server_side_encryption_kms_key_id").map(str::to_owned)),
        ];
        Ok(options.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }
}
