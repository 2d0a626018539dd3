//! Passwords, API keys and the audit log.

use std::io::Write;
use std::net::TcpStream;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{API, Guarded, PASSWORD, on, password_of};
use crate::harness::{eventually, files_under, shoal};

#[test]
fn a_change_to_a_user_holds_from_the_next_request() {
    let server = Guarded::start(&[]);
    let challenge = server.anonymous.call("GET /").fails(401, "security_exception");
    assert!(challenge.headers["www-authenticate"].to_str().unwrap().starts_with("Basic"));
    let ann = server.user("ann", json!({}));
    ann.call("GET /").has_status(403).mentions("no permissions for [cluster:monitor/main]");

    let mapping = json!({"backend_roles": ["ops"]});
    server.admin.send(&format!("PUT {API}/rolesmapping/readall_and_monitor"), mapping).has_status(201);
    server.admin.send(&format!("PUT {API}/internalusers/ann"), json!({"backend_roles": ["ops"]})).has_status(200);
    ann.call("GET /_plugins/_security/authinfo").ok(json!({"user_name": "ann", "roles": ["readall_and_monitor"]}));
    ann.call("GET /").has_status(200);

    let change = |current: &str| json!({"current_password": current, "password": "a new password"});
    ann.send(&format!("PUT {API}/account"), change("a guess")).has_status(400);
    ann.send(&format!("PUT {API}/account"), change(&password_of("ann"))).has_status(200);
    ann.call("GET /").has_status(401);
    let ann = ann.login("ann", "a new password");
    ann.call("GET /").has_status(200);
    server.admin.call(&format!("DELETE {API}/internalusers/ann")).has_status(200);
    ann.call("GET /").has_status(401);
    server.admin.call(&format!("DELETE {API}/internalusers/admin")).has_status(403).mentions("reserved");
}

#[test]
fn guessing_is_slowed_down_and_logged_and_no_secret_is_shown() {
    let server = Guarded::start(&["logger.level=trace"]);
    let ann = server.user("ann", json!({"cluster_permissions": ["cluster_monitor"]}));
    ann.call("GET /").has_status(200);
    let guess = |n: u32| server.anonymous.login("ann", &format!("guess number {n}")).call("GET /");
    let statuses: Vec<u16> = (0..25).map(|n| guess(n).status).collect();
    assert!(statuses[..10] == [401; 10] && statuses.contains(&429), "{statuses:?}");
    ann.call("GET /").has_status(200);
    ann.call("DELETE /books").has_status(403);

    let key = server.admin.send(&format!("POST {API}/apitokens"), json!({"name": "k"})).json;
    let secrets = [PASSWORD, &password_of("ann"), "guess number", key["token"].as_str().unwrap()];
    let pages = ["/_cluster/state", "/_cluster/settings?include_defaults=true", "/_nodes", "/_tasks?detailed=true"];
    for page in
        pages.map(String::from).into_iter().chain(["internalusers", "apitokens"].map(|it| format!("{API}/{it}")))
    {
        let text = server.admin.call(&format!("GET {page}")).has_status(200).text();
        assert!(secrets.iter().chain(&["argon2"]).all(|secret| !text.contains(secret)), "{page}: {text}");
    }
    server.admin.call("PUT /last").has_status(200);
    let mut log = String::new();
    server.process.said(|line| {
        log += &format!("{line}\n");
        line.contains("/last").then_some(())
    });
    for event in [
        r#"event="granted" user="admin" address="127.0.0.1" action="restapi:admin/internalusers""#,
        r#"event="failed_login" user="ann" address="127.0.0.1""#,
        r#"event="missing_privileges" user="ann" address="127.0.0.1" action="indices:admin/delete""#,
    ] {
        assert!(log.contains(event), "{event} is not in {log}");
    }
    let files = files_under(server.dir.path()).into_iter().filter_map(|path| std::fs::read(path).ok());
    for text in files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([log]) {
        assert!(secrets.iter().all(|secret| !text.contains(secret)));
    }
}

#[test]
fn an_api_key_may_do_what_both_it_and_its_owner_may_until_it_ends() {
    let server = Guarded::start(&[]);
    let role = json!({"index_permissions": [on("logs-*", &["crud", "create_index", "indices:admin/refresh"])]});
    let (ann, bob) = (server.user("ann", role.clone()), server.user("bob", role));
    let mint = |body| {
        let key = ann.send(&format!("POST {API}/apitokens"), body).has_status(200).json;
        (ann.authorized(format!("ApiKey {}", key["token"].as_str().unwrap())), key)
    };
    let (shipper, key) = mint(json!({"name": "shipper", "index_permissions": [on("*", &["write", "create_index"])]}));
    shipper.send("POST /logs-1/_doc", json!({})).has_status(201);
    shipper.send("POST /other/_doc", json!({})).has_status(403);
    shipper.call("GET /logs-1/_search").has_status(403);
    shipper.send(&format!("POST {API}/apitokens"), json!({"name": "wider"})).has_status(403);

    let revoke = format!("DELETE {API}/apitokens/{}", key["id"].as_str().unwrap());
    assert_eq!(bob.call(&format!("GET {API}/apitokens")).json, json!([]));
    bob.call(&revoke).has_status(404);
    ann.call(&revoke).has_status(200);
    shipper.send("POST /logs-1/_doc", json!({})).has_status(401);

    let (brief, _) = mint(json!({"name": "brief", "expires_in": "300ms"}));
    eventually("the key expires", || (brief.call("GET /logs-1/_search").status == 401).then_some(()));
    let (whole, key) = mint(json!({"name": "whole"}));
    let file = server.dir.path().join("one.jsonl");
    std::fs::write(&file, "{\"a\": 1}\n").unwrap();
    let load = |url: &str| {
        let mut command = shoal();
        command.arg("load").arg(&file).args(["--index", "logs-1", "--url", url]);
        command
    };
    let refused = load(&ann.url.replace("//", "//ann:mistaken%20one@")).output().unwrap();
    let said = String::from_utf8_lossy(&refused.stderr);
    assert!(!refused.status.success() && said.contains("password is wrong") && !said.contains("mistaken"), "{said}");
    let loaded = load(&ann.url).env("SHOAL_API_KEY", key["token"].as_str().unwrap()).output().unwrap();
    assert!(loaded.status.success(), "{}", String::from_utf8_lossy(&loaded.stderr));
    assert_eq!(whole.count("logs-1"), 2);
    server.admin.call(&format!("DELETE {API}/internalusers/ann")).has_status(200);
    whole.call("GET /logs-1/_search").has_status(401);
}

#[test]
fn a_change_is_audited_even_if_its_client_leaves() {
    let server = Guarded::start(&[]);
    let mut connection = TcpStream::connect(server.admin.url.trim_start_matches("http://")).unwrap();
    let login = STANDARD.encode(format!("admin:{PASSWORD}"));
    // A lone server never has a second copy, so this waits.
    let line = "PUT /left?wait_for_active_shards=2&timeout=1h HTTP/1.1";
    write!(connection, "{line}\r\nHost: localhost\r\nAuthorization: Basic {login}\r\n\r\n").unwrap();
    eventually("the index exists", || (server.admin.call("HEAD /left").status == 200).then_some(()));
    drop(connection);
    let audited = server.process.said(|line| line.contains("/left").then_some(line)).unwrap();
    assert!(audited.contains(r#"event="granted" user="admin""#) && audited.contains("status=499"), "{audited}");
}
