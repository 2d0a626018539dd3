//! Calls to etcd that move on to another of its members when one fails.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use etcd_client::{Channel, Client, ConnectOptions, GetOptions, KeyValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use shoal_model::{Error, ErrorKind, Node, Result};
use shoal_tls::Tls;
use tokio::time::{Instant, sleep, timeout};
use tonic::transport::Endpoint;

/// What an attempt is given at first. It grows, so that a slow etcd still gets its work done.
const ATTEMPT: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(50);
/// Outlasts an election within etcd.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);
const PAGE_KEYS: i64 = 2000;

pub struct Etcd {
    /// One client for each, since a balanced one keeps sending to a member that is frozen.
    members: Vec<(String, Client)>,
    current: AtomicUsize,
    root: String,
}

/// Moves on from a member unless it answers, also when the caller gives up first.
struct Suspicion<'a>(&'a Etcd, usize);

impl Drop for Suspicion<'_> {
    fn drop(&mut self) {
        let _ = self.0.current.compare_exchange(self.1, (self.1 + 1) % self.0.members.len(), Relaxed, Relaxed);
    }
}

/// A client of one member, which connects when it is first used.
pub async fn connect(url: &str, tls: Option<&Arc<Tls>>) -> Result<Client> {
    let refuse = |why: &dyn Display| Error::new(ErrorKind::Settings, format!("[{url}] is no URL for etcd: {why}"));
    let (scheme, address) = url.split_once("://").unwrap_or(("http", url));
    match (scheme, tls) {
        ("http", None) | ("https", Some(_)) => {}
        ("https", None) => return Err(refuse(&"https needs the setting [discovery.etcd.tls.authorities]")),
        (_, Some(_)) => return Err(refuse(&"with [discovery.etcd.tls.authorities] it must start with https://")),
        _ => return Err(refuse(&"it must start with http:// or https://")),
    }
    // The connector does the TLS, and tonic would refuse the scheme for lack of its own.
    let endpoint = Endpoint::from_shared(format!("http://{address}")).map_err(|why| refuse(&why))?;
    let endpoint =
        endpoint.connect_timeout(ATTEMPT).http2_keep_alive_interval(2 * ATTEMPT).keep_alive_timeout(5 * ATTEMPT);
    let channel =
        tls.map_or_else(|| endpoint.connect_lazy(), |tls| endpoint.connect_with_connector_lazy(tls.connector()));
    let options = ConnectOptions::new().with_require_leader(true);
    Client::from_channel(Channel::Tonic(channel), Some(options)).await.map_err(|why| refuse(&why))
}

impl Etcd {
    /// Only checks the URLs: each call connects as it needs to.
    pub async fn new(urls: &[String], cluster_name: &str, tls: Option<&Arc<Tls>>) -> Result<Self> {
        const IN_NAME: &AsciiSet = &CONTROLS.add(b'/').add(b'%');
        let mut members = Vec::new();
        for url in urls {
            members.push((url.clone(), connect(url, tls).await?));
        }
        if members.is_empty() {
            return Err(Error::new(ErrorKind::Settings, "no URL for etcd is given"));
        }
        let root = format!("/shoal/{}/", utf8_percent_encode(cluster_name, IN_NAME));
        Ok(Self { members, current: AtomicUsize::new(0), root })
    }

    /// The elected master, and a number that differs from one election to the next.
    pub async fn find_master(&self) -> Result<(u64, Node)> {
        let held = self.get("master", ATTEMPT).await?;
        let held = held.ok_or_else(|| Error::new(ErrorKind::NoMaster, "no master is elected"))?;
        let node = serde_json::from_slice(held.value())
            .map_err(|error| Error::corrupt(format!("the master's key in etcd cannot be read: {error}")))?;
        Ok((held.lease() as u64, node))
    }

    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}{name}", self.root)
    }

    pub(crate) async fn get(&self, name: &str, patience: Duration) -> Result<Option<KeyValue>> {
        let get = |mut client: Client| async move { client.get(self.key(name), None).await };
        Ok(self.call(patience, get).await?.take_kvs().pop())
    }

    /// The keys from `start` up to `end`, without the root. Only the master scans, and nobody else writes.
    pub(crate) async fn scan(&self, start: &str, end: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let (mut from, mut found) = (self.key(start).into_bytes(), Vec::new());
        let options = GetOptions::new().with_range(self.key(end)).with_limit(PAGE_KEYS);
        loop {
            let get = |client: Client| {
                let (from, options) = (from.clone(), options.clone());
                async move { client.kv_client().max_decoding_message_size(usize::MAX).get(from, Some(options)).await }
            };
            let mut page = self.call(6 * PATIENCE, get).await?;
            for (key, value) in page.take_kvs().into_iter().map(KeyValue::into_key_value) {
                found.push((String::from_utf8_lossy(&key[self.root.len()..]).into_owned(), value));
                from = key;
            }
            if !page.more() {
                return Ok(found);
            }
            from.push(0);
        }
    }

    /// Repeats `call` until it succeeds, or every member has been tried and `patience` has passed.
    pub(crate) async fn call<T, F>(&self, patience: Duration, call: impl Fn(Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let (began, mut attempts) = (Instant::now(), 0);
        loop {
            let suspicion = Suspicion(self, self.current.load(Relaxed));
            let (url, client) = &self.members[suspicion.1];
            let why = match timeout(ATTEMPT.max(began.elapsed()), call(client.clone())).await {
                Ok(Ok(answer)) => {
                    std::mem::forget(suspicion);
                    return Ok(answer);
                }
                Ok(Err(etcd_client::Error::GRpcStatus(status))) => status.message().to_owned(),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "no answer".to_owned(),
            };
            drop(suspicion);
            tracing::debug!("etcd at [{url}] failed: {why}");
            attempts += 1;
            if attempts >= self.members.len() && began.elapsed() >= patience {
                let urls = self.members.iter().map(|(url, _)| url.as_str()).collect::<Vec<_>>().join(", ");
                return Err(Error::new(ErrorKind::NoMaster, format!("etcd at [{urls}] is unavailable: {why}")));
            }
            sleep(RETRY_AFTER).await;
        }
    }
}
