//! What the nodes of a cluster say about themselves, and tasks seen from another coordinator.

use serde_json::json;

use super::rig::{Cluster, Shape};

#[test]
fn every_role_reports_and_any_coordinator_manages_anothers_job() {
    let mut cluster = Cluster::start(Shape { etcd: 1, masters: 1, data: 2, coordinators: 2 }, &[]);
    cluster.create("a", 2, 1);
    cluster.fill("a", (0..6).map(|n| json!({"n": n})));

    let stats = cluster.call("GET /_nodes/stats").ok(json!({"_nodes": {"total": 5, "successful": 5}}));
    for node in stats["nodes"].as_object().unwrap().values() {
        let name = node["name"].as_str().unwrap();
        assert_eq!(node["indices"]["docs"]["count"], if name.starts_with("data") { 6 } else { 0 }, "{name}");
        assert_eq!(node["fs"]["data"].as_array().unwrap().len(), if name.starts_with("data") { 2 } else { 0 });
        assert_eq!(node["http"].is_object(), name.starts_with("coordinator"));
        let transport = &node["transport"];
        assert!(transport["rx_size_in_bytes"].as_u64() > Some(0) && transport["tx_count"].as_u64() > Some(0));
        assert!(name == "coordinator-0" || transport["server_open"].as_u64() > Some(0), "{name}: {transport}");
    }
    let counts = json!({"count": {"total": 5, "data": 2, "cluster_manager": 1}});
    cluster.call("GET /_cluster/stats").ok(json!({"indices": {"docs": {"count": 6}}, "nodes": counts}));

    let start = |cluster: &Cluster| {
        let line = "POST /a/_update_by_query?wait_for_completion=false&scroll_size=1&requests_per_second=0.0001";
        cluster.coordinators[1].call(line)["task"].as_str().unwrap().to_owned()
    };
    let task = start(&cluster);
    cluster.call("GET /_cat/tasks?actions=*byquery&h=task_id,node").mentions(&format!("{task} coordinator-1"));
    cluster.call(&format!("POST /_update_by_query/{task}/_rethrottle?requests_per_second=-1")).mentions(&task);
    cluster.call(&format!("GET /_tasks/{task}?wait_for_completion")).ok(json!({"response": {"updated": 6}}));

    cluster.call("POST /a/_refresh").has_status(200);
    let task = start(&cluster);
    cluster.coordinators[1].stop();
    let stopped = json!({"completed": true, "response": {"canceled": "the node is shutting down"}});
    cluster.call(&format!("GET /_tasks/{task}")).ok(stopped);
}
