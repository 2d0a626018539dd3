use serde_json::{Value, json};

use super::server_with_catches;
use crate::harness::{Reply, Server};

fn only_node(reply: &Reply) -> &Value {
    reply["nodes"].as_object().unwrap().values().next().unwrap()
}

#[test]
fn sizes_agree_wherever_they_are_shown_and_with_the_files() {
    let server = server_with_catches(2);
    server.call("POST /catches/_flush").has_status(200);
    let on_disk: u64 = server.files("seg").iter().map(|file| file.metadata().unwrap().len()).sum();
    let store = json!({"store": {"size_in_bytes": on_disk}, "docs": {"count": 5}});
    let stats = server.call("GET /_stats?include_segment_file_sizes=true").ok(json!({"_all": {"total": store}}));
    let parts = stats["_all"]["total"]["segments"]["file_sizes"].as_object().unwrap().values();
    assert_eq!(parts.map(|part| part["size_in_bytes"].as_u64().unwrap()).sum::<u64>(), on_disk);
    server.call("GET /_cluster/stats").ok(json!({"indices": store}));
    server.call("GET /_upgrade").ok(json!({"size_in_bytes": on_disk}));
    let nodes = server.call("GET /_nodes/stats/indices/store?level=indices");
    assert_eq!(only_node(&nodes)["indices"]["indices"]["catches"]["store"]["size_in_bytes"], on_disk);
    assert_eq!(server.call("GET /_cat/nodes?h=store.size&bytes=b").text(), format!("{on_disk}\n"));

    let committed = || server.call("GET /_cat/segments?h=committed,docs.count&s=committed").text();
    assert!(committed().lines().all(|line| line.starts_with("true")));
    server.send("PUT /catches/_doc/new?refresh", json!({})).has_status(201);
    assert!(committed().starts_with("false 1\n"), "{}", committed());
}

#[test]
fn field_data_is_counted_once_it_is_built() {
    let server = Server::start();
    let mapping = json!({"properties": {"note": {"type": "text", "fielddata": true}}});
    server.send("PUT /a", json!({"mappings": mapping})).has_status(200);
    server.fill("a", [json!({"note": "cold grey sea"})]);
    assert_eq!(server.call("GET /_cat/fielddata").text(), "");
    server.call("GET /a/_search?sort=note").has_status(200);
    let stats = server.call("GET /a/_stats/fielddata?fields=n*");
    let bytes = &stats["_all"]["total"]["fielddata"]["fields"]["note"]["memory_size_in_bytes"];
    assert!(bytes.as_u64() > Some(0));
    assert_eq!(server.call("GET /_cat/fielddata?h=field,size&bytes=b").text(), format!("note {bytes}\n"));
}

#[test]
fn a_node_describes_its_own_process() {
    let server = server_with_catches(1);
    assert_eq!(only_node(&server.call("GET /_nodes/process"))["process"]["id"], server.pid().as_raw_pid());
    assert_eq!(only_node(&server.call("GET /_nodes/usage"))["rest_actions"]["PUT /_bulk"], 1);
    let stats = server.call("GET /_nodes/stats");
    let node = only_node(&stats);
    assert!(node["thread_pool"]["refresh"]["completed"].as_u64() > Some(0), "{}", node["thread_pool"]);
    assert!(node["http"]["current_open"].as_u64() >= Some(1) && node["jvm"]["mem"]["heap_used_in_bytes"].is_null());
    if cfg!(target_os = "linux") {
        assert!(node["process"]["open_file_descriptors"].as_u64() > Some(3));
        assert!(node["os"]["mem"]["total_in_bytes"].as_u64() > node["process"]["mem"]["resident_in_bytes"].as_u64());
        server.call("GET /_nodes/hot_threads?interval=1ms&ignore_idle_threads=false").mentions("cpu usage by thread");
    }
}

#[test]
fn every_cat_table_takes_the_common_parameters() {
    let server = server_with_catches(1);
    let index = server.call("GET /_cat").text();
    let paths: Vec<&str> = index.lines().filter(|line| line.starts_with("/_cat/") && !line.contains('{')).collect();
    assert!(paths.len() >= 19, "{index}");
    for path in paths.into_iter().filter(|path| *path != "/_cat/snapshots") {
        let help = server.call(&format!("GET {path}?help")).has_status(200).text();
        let names: Vec<&str> = help.lines().map(|line| line.split(' ').next().unwrap()).collect();
        let text =
            server.call(&format!("GET {path}?v&h=*&s={}:desc&bytes=kb&time=ms", names[0])).has_status(200).text();
        assert_eq!(text.lines().next().unwrap().split_whitespace().collect::<Vec<_>>(), names, "{path}");
        assert!(server.call(&format!("GET {path}?format=json")).json.is_array(), "{path}");
    }
}

#[test]
fn what_shoal_lacks_is_refused_with_its_reason() {
    let server = Server::start();
    for (line, words) in [
        ("POST /_cluster/voting_config_exclusions?node_names=a", "etcd elects the master"),
        ("DELETE /_cluster/decommission/awareness/", "decommissioning"),
        ("GET /_dangling", "dangling indices"),
        ("GET /_nodes/stats/search_backpressure", "[search_backpressure] is not supported"),
        ("GET /_nodes/hot_threads?type=block", "[block]"),
        ("POST /a/_pit?keep_alive=1m", "compat.identity"),
    ] {
        server.call(line).has_status(400).mentions(words);
    }
    assert!(
        server
            .call("GET /_license")
            .ok(json!({"license": {"status": "active"}}))
            .headers
            .get("x-elastic-product")
            .is_none()
    );
}
