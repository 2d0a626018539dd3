//! The allow-list, privileges, and credentials that are never shown.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::database::Database;
use super::{ALLOW_LOOPBACK, PASSWORD, backs_off, documents, follows, steer};
use crate::harness::{Client, NO_WATERMARKS, Process, Server, files_under, shoal};

const API: &str = "/_plugins/_security/api";
const LOGIN: &str = "a password of Shoal's";

#[test]
fn only_a_host_on_the_allow_list_is_ever_connected_to() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let river = |kind: &str, more: Value| {
        let source =
            json!({"host": "127.0.0.1", "port": address.port(), "tls": false, "username": "u", "password": "p"});
        json!({"index": kind, kind: super::merged(source, more)})
    };
    let rivers = [
        ("postgresql", river("postgresql", json!({"database": "d", "table": "t"}))),
        ("rabbitmq", river("rabbitmq", json!({"queue": "q"}))),
        ("shoal", river("shoal", json!({"index": "i"}))),
    ];
    let server = Server::start();
    for (name, river) in &rivers {
        for line in [format!("PUT /_river/{name}"), format!("PUT /_river/{name}?verify=false")] {
            server.send(&line, river).has_status(400).mentions("not allowlisted in rivers.allowlist");
        }
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    let server = server.kill().start_with(&[&format!("rivers.allowlist={address}")]);
    server.send("PUT /_river/Bad.name", &rivers[0].1).has_status(400).mentions("the name of a river");
    for (name, river) in &rivers {
        server.send(&format!("PUT /_river/{name}?verify=false"), river).has_status(200);
    }
    let stopped = server.kill();
    while listener.accept().is_ok() {}
    let server = stopped.start();
    for (name, _) in &rivers {
        backs_off(&server, name, "not allowlisted");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_river_may_do_what_its_owner_may_and_shows_nobody_its_password() {
    let (database, dir) = (Database::start(&[]), tempfile::tempdir().unwrap());
    database.run("CREATE TABLE own (id int PRIMARY KEY); INSERT INTO own VALUES (1)");
    let (mut command, repository) = (shoal(), dir.path().join("repository"));
    let settings = [
        NO_WATERMARKS,
        ALLOW_LOOPBACK,
        "http.port=0",
        "logger.level=trace",
        &format!("path.repo={}", repository.display()),
    ];
    command.args(settings.iter().flat_map(|setting| ["-E", setting])).arg("--data").arg(dir.path().join("data"));
    let process = Process::spawn("shoal", command.env("SHOAL_ADMIN_PASSWORD", LOGIN));
    let admin = Client::new(process.url()).login("admin", LOGIN);
    let grant = |name: &str, cluster: &[&str], index: &str, actions: &[&str]| {
        let role = json!({"cluster_permissions": cluster,
            "index_permissions": [{"index_patterns": [index], "allowed_actions": actions}]});
        assert!(admin.send(&format!("PUT {API}/roles/{name}"), role).status < 300);
    };
    let user = |name: &str, cluster: &[&str], index: &str, actions: &[&str]| {
        grant(name, cluster, index, actions);
        let user = json!({"password": LOGIN, "opendistro_security_roles": [name]});
        admin.send(&format!("PUT {API}/internalusers/{name}"), user).has_status(201);
        admin.login(name, LOGIN)
    };
    let ann = user("ann", &["manage_rivers"], "own", &["write", "create_index"]);
    let bob = user("bob", &["manage_rivers"], "other", &["*"]);
    let writer = user("writer", &["cluster_monitor"], "own", &["*"]);

    let river = database.river("own", json!({}));
    bob.send("PUT /_river/r", &river).fails(403, "security_exception");
    writer.send("PUT /_river/r", &river).fails(403, "security_exception").mentions("cluster:admin/river/put");
    let queue = json!({"host": "127.0.0.1", "port": database.port, "username": "u", "password": "p", "queue": "q",
        "other_indices": ["o*"]});
    ann.send("PUT /_river/r?verify=false", json!({"index": "own", "rabbitmq": queue})).fails(403, "security_exception");
    ann.send("PUT /_river/r", &river).has_status(200);
    database.is_mirrored(&admin, "own");
    for line in ["POST /_river/r/_pause", "POST /_river/r/_resync", "DELETE /_river/r", "GET /_river/r/_rejected"] {
        bob.call(line).fails(403, "security_exception");
    }
    ann.call("GET /_river/r/_rejected").fails(403, "security_exception");
    writer.call("GET /_river/r/_rejected").ok(json!({"total": 0}));
    ann.call("GET /_tasks?actions=*river&detailed").mentions("river [r]");
    assert!(!bob.call("GET /_tasks?actions=*river&detailed").text().contains("river [r]"));

    // What the owner loses, the river loses, and it waits.
    follows(&admin, "r");
    grant("ann", &["manage_rivers"], "own", &["index"]);
    database.run("INSERT INTO own VALUES (2)");
    backs_off(&admin, "r", "no permissions for [indices:data/write/delete]");
    assert_eq!(documents(&admin, "own").len(), 1);
    grant("ann", &["manage_rivers"], "own", &["write"]);
    database.is_mirrored(&admin, "own");

    let key = ann.send(&format!("POST {API}/apitokens"), json!({"name": "rivers"}));
    ann.authorized(format!("ApiKey {}", key["token"].as_str().unwrap())).send("PUT /_river/r", &river).has_status(200);
    ann.call(&format!("DELETE {API}/apitokens/{}", key["id"].as_str().unwrap())).has_status(200);
    database.run("INSERT INTO own VALUES (3)");
    backs_off(&admin, "r", "the API key of [ann] no longer exists");
    admin.send("PUT /_river/r", &river).has_status(200);
    database.is_mirrored(&admin, "own");
    assert_eq!(follows(&admin, "r")["rejected"], 0);

    database.admin("ALTER ROLE river PASSWORD 'changed'");
    steer(&admin, "r", "_resume");
    backs_off(&admin, "r", "password authentication failed");
    admin.send("PUT /_snapshot/backups", json!({"type": "fs", "settings": {"location": repository}})).has_status(200);
    admin
        .call("PUT /_snapshot/backups/all?wait_for_completion")
        .ok(json!({"snapshot": {"include_global_state": true}}));
    admin.call("GET /_river/r").ok(json!({"owner": "admin", "definition": {"postgresql": {"username": "river"}}}));
    let pages = ["_river", "_river/r", "_cluster/state", "_tasks?detailed", "_cat/tasks?detailed", "_nodes", "metrics"];
    let mut shown = pages.map(|page| admin.call(&format!("GET /{page}")).has_status(200).text()).concat();
    shown += &admin.send("PUT /_river/r", &river).has_status(400).text();
    shown.extend(
        files_under(&repository).iter().map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()),
    );
    admin.call("PUT /the-end-of-the-log").has_status(200);
    process
        .said(|line| {
            shown += &line;
            (line.contains("granted") && line.contains("the-end-of-the-log")).then_some(())
        })
        .unwrap();
    assert!(shown.contains("the river [r] backs off") && shown.contains("cluster:admin/river/put"));
    assert!(!shown.contains(PASSWORD));
}
