//! Snapshots on a schedule.

use serde_json::{Value, json};

use super::{Lone, TAKE, create, register, take};
use crate::harness::eventually;

const POLICY: &str = "/_plugins/_sm/policies/nightly";

/// It first runs in a second.
fn policy(repository: &str) -> Value {
    let soon = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 + 1000;
    json!({
        "creation": {"schedule": {"interval": {"start_time": soon, "period": 1, "unit": "Minutes"}}},
        "deletion": {"condition": {"max_count": 2}},
        "snapshot_config": {"repository": repository, "indices": "logs", "date_format": "yyyy", "partial": "true"},
    })
}

#[test]
fn a_policy_takes_snapshots_and_deletes_only_its_own_old_ones() {
    let dir = tempfile::tempdir().unwrap();
    let server = Lone::start(dir.path());
    register(&server, &[]);
    create(&server, "logs", 1, 5);
    take(&server, "manual");
    for name in ["oldest", "older"] {
        server
            .send(&format!("PUT /_snapshot/repo/{name}{TAKE}"), json!({"metadata": {"sm_policy": "nightly"}}))
            .has_status(200);
    }
    let latest = |workflow: &str, status: &str| {
        let explained = || server.call(&format!("GET {POLICY}*/_explain"))["policies"][0][workflow].clone();
        eventually(status, || Some(explained()).filter(|it| it["latest_execution"]["status"] == status))
    };

    let created = server.send(&format!("POST {POLICY}"), policy("absent")).is(201, json!({"_id": "nightly-sm-policy"}));
    let failed = latest("creation", "RETRYING");
    assert_eq!(
        (&failed["latest_execution"]["info"]["cause"], &failed["retry"]["count"]),
        (&json!("[absent] missing"), &json!(3))
    );
    server.send(&format!("POST {POLICY}"), policy("repo")).has_status(409);
    server.send(&format!("PUT {POLICY}"), policy("repo")).has_status(400);
    let update = &format!("PUT {POLICY}?if_seq_no={}&if_primary_term=1", created["_seq_no"]);
    server.send(update, policy("repo")).ok(json!({"_version": 2}));
    server.send(update, policy("repo")).has_status(409);
    latest("creation", "SUCCESS");
    latest("deletion", "SUCCESS");
    let names = server.call("GET /_cat/snapshots/repo?h=id").text();
    assert!(names.starts_with("manual\nolder\nnightly-2") && names.lines().count() == 3, "{names}");

    server.call(&format!("POST {POLICY}/_stop")).ok(json!({"acknowledged": true}));
    let server = server.crash(dir.path());
    let listed = json!({"total_policies": 1, "policies": [{"sm_policy": {"name": "nightly", "enabled": false}}]});
    server.call("GET /_plugins/_sm/policies?queryString=n*").ok(listed);
    server.call(&format!("DELETE {POLICY}")).ok(json!({"result": "deleted"}));
    server.call(&format!("GET {POLICY}")).has_status(404);

    let faults = [
        ("notification", json!({"channel": {"id": "x"}}), "not supported"),
        ("creation", json!({"schedule": {"cron": {"expression": "61 * * * *", "timezone": "UTC"}}}), "61 * * * *"),
        ("deletion", json!({"condition": {"min_count": 3, "max_count": 2}}), "max_count"),
        ("snapshot_config", json!({"repository": "repo", "date_format": "yyyy/MM"}), "must not contain"),
        ("snapshot_config", json!({}), "repository"),
        ("surprise", json!(1), "surprise"),
    ];
    for (key, value, words) in faults {
        let mut body = policy("repo");
        body[key] = value;
        server.send(&format!("POST {POLICY}"), body).has_status(400).mentions(words);
    }
}
