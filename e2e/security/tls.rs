//! TLS to clients, between nodes and to etcd.

use std::path::{Path, PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use ureq::tls::Certificate;

use super::{PASSWORD, lone};
use crate::cluster::hosts::{Host, program};
use crate::harness::{Client, NO_WATERMARKS, Process, eventually, shoal};

const NODE: &str = "shoal-node";

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// Writes `certificate`, `key` and `authorities` into a directory.
    pub fn issue(&self, dir: &Path, names: &[&str]) -> PathBuf {
        let (key, names) = (KeyPair::generate().unwrap(), Vec::from_iter(names.iter().map(ToString::to_string)));
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &self.0).unwrap();
        std::fs::create_dir_all(dir).unwrap();
        for (file, text) in
            [("certificate", certificate.pem()), ("key", key.serialize_pem()), ("authorities", self.0.pem())]
        {
            std::fs::write(dir.join(file), text).unwrap();
        }
        dir.to_owned()
    }

    fn admin(&self, url: &str) -> Client {
        Client::trusting(url.to_owned(), &[Certificate::from_der(self.0.der()).to_owned()]).login("admin", PASSWORD)
    }
}

fn settings(group: &str, dir: &Path, files: &[&str]) -> Vec<String> {
    files.iter().map(|file| format!("-E{group}.tls.{file}={}", dir.join(file).display())).collect()
}

#[test]
fn a_new_certificate_is_served_without_a_restart() {
    let (dir, old, new) = (tempfile::tempdir().unwrap(), Authority::new("old"), Authority::new("new"));
    let files = old.issue(&dir.path().join("tls"), &["127.0.0.1"]);
    let command = || {
        let mut command = lone(dir.path(), &[]);
        command.args(settings("http", &files, &["certificate", "key"])).env("SHOAL_ADMIN_PASSWORD", PASSWORD);
        command
    };
    let process = Process::spawn("shoal", &mut command());
    let url = process.url();
    let kept_alive = old.admin(&url);
    kept_alive.call("PUT /books").has_status(200);
    assert!(new.admin(&url).try_send("GET /", "").is_err());
    assert!(Client::new(url.replace("https", "http")).try_send("GET /", "").is_err());

    // Half of a new pair changes nothing.
    std::fs::write(files.join("key"), KeyPair::generate().unwrap().serialize_pem()).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(1100));
    old.admin(&url).call("GET /books").has_status(200);
    new.issue(&files, &["127.0.0.1"]);
    eventually("the new one is served", || new.admin(&url).try_send("GET /books", "").ok()).has_status(200);
    kept_alive.call("GET /books").has_status(200);

    let input = dir.path().join("one.jsonl");
    std::fs::write(&input, "{\"a\": 1}\n").unwrap();
    let login = url.replace("//", &format!("//admin:{}@", PASSWORD.replace(' ', "%20")));
    let mut load = shoal();
    load.arg("load").arg(input).args(["--index", "books", "--url", &login, "--ca"]).arg(files.join("authorities"));
    assert!(load.status().unwrap().success());
    assert_eq!(kept_alive.count("books"), 1);

    process.stop();
    std::fs::write(files.join("key"), "not a key").unwrap();
    assert!(Process::spawn("shoal", &mut command()).refusal().contains("holds no unencrypted private key"));
}

#[test]
fn a_cluster_takes_only_nodes_with_its_certificates() {
    let (dir, ours, theirs) = (tempfile::tempdir().unwrap(), Authority::new("ours"), Authority::new("theirs"));
    let good = ours.issue(&dir.path().join("good"), &["127.0.0.1", NODE]);
    let (host, all) = (Host::new(), ["certificate", "key", "authorities"]);
    let (url, peer) = (format!("https://{}", host.address()), format!("http://{}", host.address()));
    let mut etcd = host.command(program("etcd"));
    etcd.args(["--logger", "zap", "--log-level", "error", "--client-cert-auth", "--data-dir"])
        .arg(dir.path().join("etcd"));
    etcd.args(["--listen-client-urls", &url, "--advertise-client-urls", &url, "--listen-peer-urls", &peer]);
    for (flag, file) in ["--cert-file", "--key-file", "--trusted-ca-file"].into_iter().zip(all) {
        etcd.arg(flag).arg(good.join(file));
    }
    let _etcd = Process::spawn("etcd", &mut etcd);

    let start = |role: &str, name: &str, transport: Option<&Path>| {
        let mut command = shoal();
        command.args([role, "--name", name, "--etcd", &url, "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        command.args(["-E", NO_WATERMARKS]).args(settings("discovery.etcd", &good, &all));
        command.args(settings("http", &good, &all[..2])).env("SHOAL_ADMIN_PASSWORD", PASSWORD);
        if let Some(files) = transport {
            command.args(settings("transport", files, &all)).arg(format!("-Etransport.tls.peer_name={NODE}"));
        }
        if role == "data" {
            command.arg("--data").arg(dir.path().join(name));
        }
        let process = Process::spawn(name, &mut command);
        (process.url(), process)
    };
    let (_, master) = start("master", "master", Some(&good));
    let _data = ["data-1", "data-2"].map(|name| start("data", name, Some(&good)));
    let (front, _coordinator) = start("coordinator", "coordinator", Some(&good));
    let admin = ours.admin(&front);
    admin.call("GET /_cluster/health?wait_for_nodes=4").ok(json!({"number_of_data_nodes": 2}));
    admin.call("PUT /books?wait_for_active_shards=all").ok(json!({"shards_acknowledged": true}));
    admin.send("PUT /books/_doc/1", json!({})).is(201, json!({"_shards": {"successful": 2}}));

    let foreign = theirs.issue(&dir.path().join("foreign"), &[NODE]);
    std::fs::copy(good.join("authorities"), foreign.join("authorities")).unwrap();
    let misnamed = ours.issue(&dir.path().join("misnamed"), &["a-web-server"]);
    for (files, why) in
        [(Some(&*foreign), "UnknownIssuer"), (Some(&*misnamed), "not valid for name"), (None, "corrupt")]
    {
        let (probes, _stranger) = start("data", "stranger", files);
        let said =
            master.said(|line| (line.contains("not from a node of this cluster") && line.contains(why)).then_some(()));
        assert!(said.is_some(), "{why}");
        Client::new(probes).call("GET /readyz").has_status(503);
    }
    admin.call("GET /_cluster/health").ok(json!({"number_of_nodes": 4}));
}
