//! Deciding how a member of etcd starts.
//!
//! A member that lost its log must not come back under its old id: it would break the promises that it made in Raft.
//! So a blank member founds a cluster only if every other says that none has run yet, and otherwise replaces itself.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::json;
use shoal_tls::{Options, Protocol, Tls};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

use super::LOOK_EVERY;
use crate::rest::Rest;

const CLIENT_PORT: u16 = 2379;
const PEER_PORT: u16 = 2380;
/// Has `/health` and `/metrics`, which need no certificate.
const PROBE_PORT: u16 = 2381;
const FILES: [&str; 3] = ["tls.crt", "tls.key", "ca.crt"];
const JOIN_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Member {
    /// The first label of this member's host
    #[arg(long)]
    name: String,
    /// The hosts of all members
    #[arg(long, value_delimiter = ',', required = true)]
    hosts: Vec<String>,
    /// Gets `etcd.yaml` and `etcd/`
    #[arg(long)]
    volume: PathBuf,
    /// Has `tls.crt`, `tls.key` and `ca.crt`, for mutual TLS with clients and with the other members
    #[arg(long, value_name = "DIR")]
    tls: Option<PathBuf>,
}

/// An entry of `/members` on the peer port, which answers without a quorum too.
#[derive(Deserialize)]
struct Listed {
    /// A member has these once it has been part of a quorum.
    #[serde(rename = "clientURLs")]
    client_urls: Option<Vec<String>>,
}

impl Member {
    pub async fn prepare(self) -> Result<()> {
        let own = self.hosts.iter().find(|host| name_of(host) == self.name).context("--name is not among --hosts")?;
        let data = self.volume.join("etcd");
        let (state, hosts) = if data.join("member/wal").exists() {
            ("existing", self.hosts.clone())
        } else {
            let listener = TcpListener::bind(("0.0.0.0", PEER_PORT)).await?;
            tokio::select! {
                error = say_blank(listener, self.tls(Protocol::Http1)?) => return Err(error.into()),
                start = self.find_cluster(own) => start?,
            }
        };
        let members: Vec<_> =
            hosts.iter().map(|host| format!("{}={}", name_of(host), self.url(host, PEER_PORT))).collect();
        let mut config = json!({
            "name": self.name,
            "data-dir": data,
            "listen-client-urls": self.url("0.0.0.0", CLIENT_PORT),
            "listen-peer-urls": self.url("0.0.0.0", PEER_PORT),
            "listen-metrics-urls": format!("http://0.0.0.0:{PROBE_PORT}"),
            "advertise-client-urls": self.url(own, CLIENT_PORT),
            "initial-advertise-peer-urls": self.url(own, PEER_PORT),
            "initial-cluster": members.join(","),
            "initial-cluster-state": state,
            "pre-vote": true,
            "snapshot-count": 10_000,
            "logger": "zap",
        });
        if let Some(dir) = &self.tls {
            let [certificate, key, authorities] = FILES.map(|file| dir.join(file));
            let security = json!({"cert-file": certificate, "key-file": key, "trusted-ca-file": authorities, "client-cert-auth": true});
            (config["client-transport-security"], config["peer-transport-security"]) = (security.clone(), security);
        }
        // It is on the volume so that a wipe takes it too. etcd then cannot start until this has run again.
        Ok(std::fs::write(self.volume.join("etcd.yaml"), format!("{config:#}\n"))?)
    }

    /// Waits until it can give the state to start in, and the members to start with.
    async fn find_cluster(&self, own: &str) -> Result<(&'static str, Vec<String>)> {
        let tls = self.tls(Protocol::Http1)?;
        let peers: Vec<_> = self.hosts.iter().filter(|host| *host != own).collect();
        let mut last_said = String::new();
        loop {
            let answers = join_all(peers.iter().map(|peer| has_run(peer, tls.clone()))).await;
            if answers.iter().all(|has_run| *has_run == Some(false)) {
                return Ok(("new", self.hosts.clone()));
            }
            let mut why = "some members do not answer, and may have the data".to_owned();
            for (peer, _) in peers.iter().zip(&answers).filter(|(_, has_run)| **has_run == Some(true)) {
                match tokio::time::timeout(JOIN_TIMEOUT, self.join(peer, own))
                    .await
                    .context("it has no quorum")
                    .flatten()
                {
                    Ok(hosts) => return Ok(("existing", hosts)),
                    Err(error) => why = format!("cannot join through {peer}: {error:#}"),
                }
            }
            if why != last_said {
                tracing::warn!("this member's volume is blank, and it waits: {why}");
                last_said = why;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Each step is safe to repeat. Returns the hosts of the members.
    async fn join(&self, peer: &str, own: &str) -> Result<Vec<String>> {
        let mut etcd = shoal_etcd::connect(&self.url(peer, CLIENT_PORT), self.tls(Protocol::Grpc)?.as_ref()).await?;
        // A list of members is read from one of them, so first make sure that this one is up to date.
        etcd.get("health", None).await?;
        let own = self.url(own, PEER_PORT);
        let mut members = etcd.member_list().await?.members().to_vec();
        let listed = members.iter().find(|member| member.peer_urls().contains(&own));
        if listed.is_none_or(|member| !member.client_urls().is_empty()) {
            if let Some(lost) = listed {
                tracing::warn!("this member's volume is blank, so it replaces member {:x}", lost.id());
                etcd.member_remove(lost.id()).await?;
            }
            members = etcd.member_add([own], None).await?.member_list().to_vec();
        }
        let host = |url: &String| Some(url.split_once("://")?.1.rsplit_once(':')?.0.to_owned());
        Ok(members.iter().filter_map(|member| host(member.peer_urls().first()?)).collect())
    }

    fn url(&self, host: &str, port: u16) -> String {
        format!("{}://{host}:{port}", if self.tls.is_some() { "https" } else { "http" })
    }

    fn tls(&self, protocol: Protocol) -> Result<Option<Arc<Tls>>> {
        let Some(dir) = &self.tls else { return Ok(None) };
        let [certificate, key, authorities] = FILES.map(|file| Some(dir.join(file)));
        Ok(Some(Tls::load(Options { certificate, key, authorities, peer_name: None }, protocol)?))
    }
}

/// Whether the peer knows of a cluster that has had a quorum.
async fn has_run(peer: &str, tls: Option<Arc<Tls>>) -> Option<bool> {
    let members: Vec<Listed> = Rest::new(format!("{peer}:{PEER_PORT}"), tls).get("/members").await.ok()?;
    Some(members.iter().any(|member| member.client_urls.as_ref().is_some_and(|urls| !urls.is_empty())))
}

/// Stands in for etcd on the peer port, so that other blank members can tell this one from one that is down.
async fn say_blank(listener: TcpListener, tls: Option<Arc<Tls>>) -> std::io::Error {
    loop {
        let (stream, tls) = match listener.accept().await {
            Ok((stream, _)) => (stream, tls.clone()),
            Err(error) => return error,
        };
        tokio::spawn(async move {
            match tls {
                Some(tls) => answer_blank(tls.accept(stream).await?).await,
                None => answer_blank(stream).await,
            }
        });
    }
}

async fn answer_blank(stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
    let answer = service_fn(|request: hyper::Request<_>| async move {
        let mut response = hyper::Response::new("[]".to_owned());
        if request.uri().path() != "/members" {
            *response.status_mut() = hyper::StatusCode::SERVICE_UNAVAILABLE;
        }
        Ok::<_, Infallible>(response)
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), answer).await?)
}

fn name_of(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}
