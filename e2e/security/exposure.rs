//! A server without authentication.

use serde_json::json;

use super::{API, Guarded, lone};
use crate::cluster::hosts::in_namespace;
use crate::harness::{Client, Process, Server, shoal};

#[test]
fn it_listens_beyond_loopback_only_on_purpose() {
    in_namespace(|| {
        let dir = tempfile::tempdir().unwrap();
        let everywhere = |more: &[&str]| lone(dir.path(), &[&["network.host=0.0.0.0"], more].concat());
        let said = Process::spawn("shoal", &mut everywhere(&[])).refusal();
        assert!(said.contains("SHOAL_ADMIN_PASSWORD") && said.contains("plugins.security.disabled=true"), "{said}");
        let said = Process::spawn("shoal", everywhere(&[]).env("SHOAL_ADMIN_PASSWORD", "admin")).refusal();
        assert!(said.contains("from 8 to 256 characters"), "{said}");
        let master = ["master", "--etcd", "http://127.0.0.1:1", "--grpc", "0.0.0.0:0", "--http", "0.0.0.0:0"];
        assert!(Process::spawn("shoal", shoal().args(master)).refusal().contains("[transport.tls.certificate]"));

        Process::spawn("shoal", &mut everywhere(&["plugins.security.disabled=true"])).url();
        Process::spawn("shoal", everywhere(&[]).env("SHOAL_ADMIN_PASSWORD", "long enough")).url();
    });
}

#[test]
fn no_web_page_can_use_it() {
    let server = Server::start();
    let host = server.url.trim_start_matches("http://");
    let status = |line, headers: &[(&str, &str)]| server.exchange(line, headers, b"").unwrap().status;
    for headers in [
        &[("origin", "https://example.com")][..],
        &[("origin", "null")],
        &[("origin", "http://127.0.0.1:1")],
        &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "image")],
        &[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "empty")],
        &[("host", "rebound.example.com:9200"), ("sec-fetch-site", "same-origin")],
        &[("host", "localhost.example.com")],
    ] {
        assert_eq!([status("GET /_cat/indices", headers), status("POST /_flush", headers)], [403; 2], "{headers:?}");
    }
    let link = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
    assert_eq!([status("GET /_cat/indices", &link), status("POST /_flush", &link)], [200, 403]);
    for headers in [[("origin", &*server.url)], [("host", "LOCALHOST:9200")], [("host", "[::1]")], [("host", host)]] {
        assert_eq!(status("POST /_flush", &headers), 200, "{headers:?}");
    }
    for form in ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"] {
        server.exchange("POST /forms/_doc", &[("content-type", form)], b"{}").unwrap().has_status(406);
    }
    let planted = json!({"password": "for later use"});
    server.send(&format!("PUT {API}/internalusers/x"), planted).has_status(400).mentions("authentication is off");
}

#[test]
fn a_restart_without_the_password_does_not_open_it() {
    let guarded = Guarded::start(&[]);
    guarded.user("ann", json!({"cluster_permissions": ["cluster_monitor"]}));
    let Guarded { process, dir, .. } = guarded;
    process.stop();
    let process = Process::spawn("shoal", &mut lone(dir.path(), &[]));
    let client = Client::new(process.url());
    client.call("GET /").has_status(401);
    client.login("admin", "").call("GET /").has_status(401);
    client.login("ann", &super::password_of("ann")).call("GET /").has_status(200);
    process.stop();
    let process = Process::spawn("shoal", &mut lone(dir.path(), &["plugins.security.disabled=true"]));
    Client::new(process.url()).call("GET /").has_status(200);
}

/// Only the cluster's state says whether a login is needed, and `/metrics` may be an index as well as a probe.
#[test]
fn a_coordinator_that_has_not_joined_answers_only_probes() {
    let nowhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let etcd = format!("http://{}", nowhere.local_addr().unwrap());
    let flags = ["coordinator", "--etcd", &etcd, "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"];
    let process = Process::spawn("shoal", shoal().args(flags));
    let client = Client::new(process.url());
    client.call("GET /metrics").has_status(200);
    for line in ["PUT /metrics", "DELETE /metrics", "GET /metrics/_search"] {
        client.call(&format!("{line}?master_timeout=10ms")).has_status(503).mentions("state not recovered");
    }
}
