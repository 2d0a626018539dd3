//! Every node setting that has a fixed name: its default, what it sets, and what the manual says of it.

use std::fmt::Display;
use std::num::NonZeroU16;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use shoal_model::units::{parse_bytes, parse_time};
use shoal_model::{Result, described};
use shoal_security::BearerOptions;

use super::{Settings, host_and_port, refuse};
use crate::process::LogFormat;

/// A name, its default if it has one, and what sets it.
type Setting = (&'static str, &'static str, fn(&mut Settings, &str) -> Result<()>);

pub const TABLE: &[(Setting, &str)] = described! {
    /// As `--cluster`.
    ("cluster.name", "shoal", |all, text| parse(text).map(|value| all.cluster_name = value)),
    /// How often the master pings each node, from 10ms to 1h.
    ("cluster.fault_detection.follower_check.interval", "1s", |all, text| {
        check_time(text).map(|value| all.follower_checks.interval = value)
    }),
    /// How many such pings in a row may go unanswered.
    ("cluster.fault_detection.follower_check.retry_count", "3", |all, text| {
        retries(text).map(|value| all.follower_checks.retries = value)
    }),
    /// How long each is awaited.
    ("cluster.fault_detection.follower_check.timeout", "2s", |all, text| {
        check_time(text).map(|value| all.follower_checks.timeout = value)
    }),
    /// How often a node pings its master, from 10ms to 1h.
    ("cluster.fault_detection.leader_check.interval", "1s", |all, text| {
        check_time(text).map(|value| all.leader_checks.interval = value)
    }),
    /// How many such pings in a row may go unanswered.
    ("cluster.fault_detection.leader_check.retry_count", "3", |all, text| {
        retries(text).map(|value| all.leader_checks.retries = value)
    }),
    /// How long each is awaited.
    ("cluster.fault_detection.leader_check.timeout", "2s", |all, text| {
        check_time(text).map(|value| all.leader_checks.timeout = value)
    }),
    /// The disk cache of cold segments, in `cache/` of the first data directory.
    ("cold.cache_size", "10gb", |all, text| size(text).map(|value| all.cold.cache_size = value as u64)),
    /// How long a data node retries a request to the bucket.
    ("cold.timeout", "30s", |all, text| time(text, 100).map(|value| all.cold.timeout = value)),
    /// The least time between two manifests of a shard.
    ("cold.upload_interval", "10s", |all, text| time(text, 0).map(|value| all.cold.upload_interval = value)),
    /// Where cold segments go. Every master and data node needs the same.
    ("cold.url", "", |all, text| parse(text).map(|value| all.cold.url = Some(value))),
    /// Which product a coordinator says it is, for the clients that check.
    ("compat.identity", "opensearch", |all, text| parse(text).map(|value| all.rest.identity = value)),
    /// A PEM file of the authorities that etcd's certificate must come from.
    ("discovery.etcd.tls.authorities", "", |all, text| {
        parse(text).map(|value| all.security.etcd.authorities = Some(value))
    }),
    /// A PEM file of the certificate to show to etcd.
    ("discovery.etcd.tls.certificate", "", |all, text| {
        parse(text).map(|value| all.security.etcd.certificate = Some(value))
    }),
    /// A PEM file of its key.
    ("discovery.etcd.tls.key", "", |all, text| parse(text).map(|value| all.security.etcd.key = Some(value))),
    /// A name that etcd's certificate must have, in place of its host's.
    ("discovery.etcd.tls.peer_name", "", |all, text| {
        parse(text).map(|value| all.security.etcd.peer_name = Some(value))
    }),
    /// As `--etcd`.
    ("discovery.etcd.urls", "", |all, text| list(text).map(|value| all.etcd = value)),
    /// Only `single-node` on a lone server, and only `etcd` in a cluster.
    ("discovery.type", "", |all, text| only(if all.is_lone { "single-node" } else { "etcd" }, text)),
    /// An old name, which sets the `interval` of both checks.
    ("discovery.zen.fd.ping_interval", "", |all, text| set_both_checks(all, "interval", text)),
    /// The same for `retry_count`.
    ("discovery.zen.fd.ping_retries", "", |all, text| set_both_checks(all, "retry_count", text)),
    /// The same for `timeout`.
    ("discovery.zen.fd.ping_timeout", "", |all, text| set_both_checks(all, "timeout", text)),
    /// Patterns of more names that a request's `Host` may have, on a server without authentication.
    ("http.allowed_hosts", "", |all, text| {
        list(&text.to_lowercase()).map(|value| all.security.http.allowed_hosts = value)
    }),
    /// The address to answer HTTP on, in place of `network.host`.
    ("http.host", "", |all, text| parse(text).map(|value| all.http.0 = Some(value))),
    /// The most open connections. Without it, that follows the memory budget.
    ("http.max_connections", "", |all, text| parse(text).map(|value| all.rest.max_connections = Some(value))),
    /// The largest request body, before and after decompression.
    ("http.max_content_length", "100mb", |all, text| size(text).map(|value| all.max_content_length = value)),
    /// One port, not a range. 0 picks a free one.
    ("http.port", "9200", |all, text| parse(text).map(|value| all.http.1 = value)),
    /// After SIGTERM a coordinator goes on answering for this long, with `Connection: close` and a failing `/readyz`,
    /// so that a load balancer and its clients move away first.
    ("http.shutdown_delay", "0s", |all, text| time(text, 0).map(|value| all.shutdown_delay = value)),
    /// A PEM file of the certificate for the REST API.
    ("http.tls.certificate", "", |all, text| parse(text).map(|value| all.security.http.tls.certificate = Some(value))),
    /// A PEM file of its key.
    ("http.tls.key", "", |all, text| parse(text).map(|value| all.security.http.tls.key = Some(value))),
    /// The most bytes of writes under way at a coordinator. Without it, an eighth of the memory budget.
    ("indexing_pressure.memory.limit", "", |all, text| size(text).map(|value| all.rest.max_write_bytes = Some(value))),
    /// The memory budget. Without it, half of the cgroup's limit or of the machine's memory.
    ("indices.breaker.total.limit", "", |all, text| size(text).map(|value| all.memory_budget = Some(value))),
    /// Or `json`.
    ("logger.format", "text", |all, text| log_format(text).map(|value| all.log_format = value)),
    /// `off`, `error`, `warn`, `info`, `debug` or `trace`. `info` adds elections and joins.
    ("logger.level", "warn", |all, text| parse(text).map(|value| all.log_level = value)),
    /// The address to listen on. `_local_` is loopback.
    ("network.host", "127.0.0.1", |all, text| parse(text).map(|value| all.network_host = value)),
    /// As `--advertise`.
    ("network.publish_host", "", |all, text| host_and_port(text).map(|value| all.advertise = Some(value))),
    /// As `--name`.
    ("node.name", "", |all, text| parse(text).map(|value| all.node_name = value)),
    /// The directory of the word lists that analyzers name by path.
    ("path.conf", "config", |all, text| parse(text).map(|value| all.config_dir = value)),
    /// As `--data`.
    ("path.data", "./data", |all, text| list(text).map(|value| all.data = value)),
    /// The directories that an `fs` repository may be in.
    ("path.repo", "", |all, text| list(text).map(|value| all.repository_dirs = value)),
    /// Allows an address other than loopback with no authentication, or no TLS between nodes.
    ("plugins.security.disabled", "false", |all, text| {
        parse(text).map(|value| all.security.http.authentication.is_disabled = value)
    }),
    /// The `HOST:PORT` patterns that a reindex may read from.
    ("reindex.remote.allowlist", "", |all, text| parse(text).map(|value| all.rest.remote_allowlist = value)),
    /// Its old name.
    ("reindex.remote.whitelist", "", |all, text| parse(text).map(|value| all.rest.remote_allowlist = value)),
    /// The `HOST:PORT` patterns that a river may read from.
    ("rivers.allowlist", "", |all, text| parse(text).map(|value| all.rest.river_allowlist = value)),
    /// The `aud` that a bearer token must have.
    ("security.jwt.audience", "", |all, text| parse(text).map(|value| bearer(all).audience = value)),
    /// Its `iss`, where the keys are found by OpenID Connect discovery.
    ("security.jwt.issuer", "", |all, text| parse(text).map(|value| bearer(all).issuer = value)),
    /// A JSON Web Key Set, in place of discovery.
    ("security.jwt.keys_file", "", |all, text| parse(text).map(|value| bearer(all).keys_file = Some(value))),
    /// The claim with the backend roles, if not `roles`.
    ("security.jwt.roles_key", "", |all, text| parse(text).map(|value| bearer(all).roles_key = Some(value))),
    /// The claim with the user's name, if not `sub`.
    ("security.jwt.subject_key", "", |all, text| parse(text).map(|value| bearer(all).subject_key = Some(value))),
    /// The address to answer other nodes on, in place of `network.host`.
    ("transport.host", "", |all, text| parse(text).map(|value| all.grpc.0 = Some(value))),
    /// Its port.
    ("transport.port", "9300", |all, text| parse(text).map(|value| all.grpc.1 = value)),
    /// A PEM file of the authorities whose certificates make a node.
    ("transport.tls.authorities", "", |all, text| {
        parse(text).map(|value| all.security.transport.authorities = Some(value))
    }),
    /// A PEM file of this node's certificate.
    ("transport.tls.certificate", "", |all, text| {
        parse(text).map(|value| all.security.transport.certificate = Some(value))
    }),
    /// A PEM file of its key.
    ("transport.tls.key", "", |all, text| parse(text).map(|value| all.security.transport.key = Some(value))),
    /// A name that every node's certificate must have, in place of its host's.
    ("transport.tls.peer_name", "", |all, text| {
        parse(text).map(|value| all.security.transport.peer_name = Some(value))
    }),
};

fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T> {
    text.parse().map_err(refuse)
}

fn list<T: for<'a> From<&'a str>>(text: &str) -> Result<Vec<T>> {
    let items = text.split(',').map(str::trim);
    items.map(|item| if item.is_empty() { Err(refuse("an item is empty")) } else { Ok(item.into()) }).collect()
}

/// The old names are for the master's checks and the nodes' alike.
fn set_both_checks(all: &mut Settings, part: &str, text: &str) -> Result<()> {
    let set = |who| all.set(&format!("cluster.fault_detection.{who}_check.{part}"), text);
    ["follower", "leader"].into_iter().try_for_each(set)
}

fn check_time(text: &str) -> Result<Duration> {
    time(text, 10)
}

fn retries(text: &str) -> Result<u32> {
    parse::<NonZeroU16>(text).map(|count| count.get().into())
}

fn bearer(all: &mut Settings) -> &mut BearerOptions {
    all.security.http.authentication.bearer.get_or_insert_default()
}

fn log_format(text: &str) -> Result<LogFormat> {
    ValueEnum::from_str(text, true).map_err(|_| refuse("expected text or json"))
}

fn time(text: &str, least_millis: u64) -> Result<Duration> {
    let range = Duration::from_millis(least_millis)..=Duration::from_secs(3600);
    let time = parse_time(text, "").ok().flatten().filter(|time| range.contains(time));
    time.ok_or_else(|| refuse(format!("expected a time from {least_millis}ms to 1h")))
}

fn size(text: &str) -> Result<usize> {
    let bytes = parse_bytes(text, "").ok().flatten().and_then(|bytes| usize::try_from(bytes).ok());
    bytes.filter(|bytes| *bytes > 0).ok_or_else(|| refuse("expected a size such as 100mb"))
}

/// For a setting that describes what Shoal does anyway.
fn only(supported: &str, text: &str) -> Result<()> {
    if text == supported { Ok(()) } else { Err(refuse(format!("Shoal supports only [{supported}]"))) }
}
