//! From a URL to a store.
//!
//! Without credentials, each of `object_store`'s builders would ask the cloud's metadata service for some. So none is
//! built until it is known to have its own, unless the user has opted in.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3};
use object_store::azure::{AzureConfigKey as Azure, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Google};
use object_store::memory::InMemory;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use percent_encoding::percent_decode_str;
use shoal_model::{Error, Result};

use crate::access::{CLOUD_IDENTITY, is_plain_name};
use crate::bucket::Backend;
use crate::directory::Directory;
use crate::{Access, Bucket};

impl Bucket {
    /// Opens `s3://bucket/prefix`, `gs://bucket/prefix`, `az://container/prefix` or `file:///directory`. It sends no
    /// request. A directory that is missing is made.
    pub fn open(url: &str, access: &Access) -> Result<Self> {
        open(url, access).map_err(|why| Error::illegal_argument(format!("cannot open the bucket [{url}]: {why}")))
    }

    pub fn open_directory(path: &std::path::Path) -> Result<Self> {
        let (directory, store) = Directory::open(path)?;
        Ok(Self::new(format!("file://{}", path.display()), store, Backend::Directory(directory), Path::default()))
    }

    /// An empty bucket that lasts as long as its clones.
    pub fn in_memory() -> Self {
        service("memory://", InMemory::new(), Path::default())
    }
}

fn open(url: &str, access: &Access) -> Result<Bucket> {
    let unknown = || Error::illegal_argument("it must start with s3://, gs://, az:// or file:///");
    let (scheme, rest) = url.split_once("://").ok_or_else(unknown)?;
    if scheme == "file" {
        let path = percent_decode_str(rest).decode_utf8().map_err(refused)?;
        return if path.starts_with('/') { Bucket::open_directory(path.as_ref().as_ref()) } else { Err(unknown()) };
    }
    let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    let root = Path::parse(prefix).map_err(refused)?;
    if !is_plain_name(name) {
        return Err(Error::illegal_argument("a bucket's name is letters, digits, dots, dashes and underscores"));
    }
    // It fails only if the process has a provider already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the only provider in the binary")]
    drop(rustls::crypto::ring::default_provider().install_default());
    match scheme {
        "s3" => Ok(service(url, s3(name, access)?.build().map_err(refused)?, root)),
        "gs" => Ok(service(url, google(name, access)?.build().map_err(refused)?, root)),
        "az" => Ok(service(url, azure(name, access)?.build().map_err(refused)?, root)),
        _ => Err(unknown()),
    }
}

fn service(url: &str, store: impl ObjectStore + MultipartStore, root: Path) -> Bucket {
    let store = Arc::new(store);
    Bucket::new(url.trim_end_matches('/').to_owned(), store.clone(), Backend::Service(store), root)
}

fn s3(name: &str, access: &Access) -> Result<AmazonS3Builder> {
    let settings = access.settings::<S3>("AWS_")?;
    let has_keys = last(&settings, S3::AccessKeyId).is_some() && last(&settings, S3::SecretAccessKey).is_some();
    require(has_keys, access, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")?;
    let endpoint = last(&settings, S3::S3Endpoint).or_else(|| last(&settings, S3::Endpoint));
    let client = client(endpoint).with_no_system_certificates(has_keys && is_plain_http(endpoint));
    let builder = AmazonS3Builder::new().with_client_options(client).with_retry(no_retries());
    Ok(settings.into_iter().fold(builder, |it, (key, value)| it.with_config(key, value)).with_bucket_name(name))
}

fn google(name: &str, access: &Access) -> Result<GoogleCloudStorageBuilder> {
    let settings = access.settings::<Google>("GOOGLE_")?;
    let keys = [Google::ApplicationCredentials, Google::ServiceAccount, Google::ServiceAccountKey, Google::BearerToken];
    let has_keys = keys.into_iter().any(|key| last(&settings, key).is_some());
    require(has_keys, access, "GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_SERVICE_ACCOUNT_KEY")?;
    let client = client(last(&settings, Google::BaseUrl));
    let builder = GoogleCloudStorageBuilder::new().with_client_options(client).with_retry(no_retries());
    Ok(settings.into_iter().fold(builder, |it, (key, value)| it.with_config(key, value)).with_bucket_name(name))
}

fn azure(name: &str, access: &Access) -> Result<MicrosoftAzureBuilder> {
    let mut settings = access.settings::<Azure>("AZURE_")?;
    let kinds = [
        (Azure::AccessKey, "access_key"),
        (Azure::SasKey, "sas_token"),
        (Azure::ClientSecret, "client_secret"),
        (Azure::Token, "bearer_token"),
    ];
    let kind = kinds.into_iter().find(|(key, _)| last(&settings, *key).is_some());
    require(kind.is_some(), access, "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_CLIENT_SECRET")?;
    // Left to choose, the builder would take the machine's identity over keys that are incomplete.
    settings.extend(kind.map(|(_, kind)| (Azure::CredentialType, kind)));
    let client = client(last(&settings, Azure::Endpoint));
    let builder = MicrosoftAzureBuilder::new().with_client_options(client).with_retry(no_retries());
    Ok(settings.into_iter().fold(builder, |it, (key, value)| it.with_config(key, value)).with_container_name(name))
}

fn require(has_keys: bool, access: &Access, variables: &str) -> Result<()> {
    if has_keys || access.may_use_identity {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "there are no credentials. Set {variables}, or set {CLOUD_IDENTITY}=true to use the identity of the pod or the \
         machine"
    )))
}

fn last<'a, K: PartialEq>(settings: &[(K, &'a str)], wanted: K) -> Option<&'a str> {
    settings.iter().rfind(|(key, _)| *key == wanted).map(|(_, value)| *value)
}

fn is_plain_http(endpoint: Option<&str>) -> bool {
    endpoint.is_some_and(|endpoint| endpoint.starts_with("http://"))
}

/// Timeouts and retries are the [`Bucket`]'s.
fn client(endpoint: Option<&str>) -> ClientOptions {
    ClientOptions::new().with_allow_http(is_plain_http(endpoint)).with_timeout_disabled()
}

fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

fn refused(why: impl ToString) -> Error {
    Error::illegal_argument(why.to_string())
}
