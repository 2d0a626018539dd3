"""A cluster with a bucket: cold indices, scheduled backups, and a new cluster from one of those."""

import json
import os
from pathlib import Path
from typing import Any

import images
import monitoring
from cluster import Demo, Gateway
from kube import apply, await_reason, eventually, get, kubectl, patch, refusal

KEY = "key-of-the-tests"
ONE = {"replicas": 1}


def a_backup_fills_a_new_cluster(_: Demo) -> None:
    _start_s3()
    first = _start("first", {})
    apply("SearchIndexTemplate", "events", {"cluster": "first", "indexPatterns": ["events"], "dataStream": {}})
    apply("SearchLifecyclePolicy", "events", {"cluster": "first", "policy": _policy(documents=100)})
    apply("SearchRepository", "backups", {"cluster": "first", "url": "s3://history/backups"})
    for resource in ("searchindextemplate/events", "searchlifecyclepolicy/events", "searchrepository/backups"):
        await_reason(resource, "Ready")
    for at in range(3):
        assert first.send("POST /events/_doc?refresh", {"@timestamp": at})[0] == 201

    patch("searchlifecyclepolicy/events", {"policy": _policy(documents=3)})
    old = ".ds-events-000001"
    eventually(
        "the changed policy has sent the index cold",
        lambda: first.call(f"GET /{old}/_settings")[old]["settings"]["index"].get("tier") == "cold",
    )
    assert first.send("POST /events/_doc?refresh", {"@timestamp": 3})[0] == 201

    schedule = {"cluster": "first", "repository": "backups", "schedule": "* * * * *", "retention": {"maxCount": 2}}
    apply("SearchBackupSchedule", "often", schedule)
    await_reason("searchbackupschedule/often", "Ready")
    eventually(
        "a backup is taken",
        lambda: any(it["state"] == "SUCCESS" for it in first.call("GET /_snapshot/backups/_all")["snapshots"]),
    )
    monitoring.await_data_about_buckets("first", lambda: first.call("POST /_snapshot/backups/_verify"))
    assert "only a new cluster" in refusal(lambda: patch("searchcluster/first", {"restore": {"url": "s3://history"}}))
    assert "cannot be taken away" in refusal(lambda: patch("searchcluster/first", {"bucket": None}))
    kubectl("delete", "searchcluster/first")

    apply("SearchIndex", "declared", {"cluster": "second"})
    second = _start("second", {"restore": {"url": "s3://history/backups"}})
    assert get("searchcluster/second")["status"]["restoredSnapshot"].startswith("often-")
    assert second.call("GET /events/_count")["count"] == 4
    assert second.send("POST /events/_doc", {"@timestamp": 4})[1]["_index"] == ".ds-events-000002"
    second.call("GET /_plugins/_ism/policies/events")
    await_reason("searchindex/declared", "Ready")
    kubectl("delete", "searchcluster/second", "pod/s3", "service/s3", "secret/bucket")
    kubectl("delete", "searchindices,searchindextemplates,searchlifecyclepolicies", "--all")
    kubectl("delete", "searchrepositories,searchbackupschedules", "--all")


def _policy(documents: int) -> dict[str, Any]:
    actions = [{"rollover": {"min_doc_count": documents}}, {"cold": {}}]
    template = {"index_patterns": ["events"]}
    return {"ism_template": template, "default_state": "only", "states": [{"name": "only", "actions": actions}]}


def _start(name: str, more: dict[str, Any]) -> Gateway:
    masters = ONE | {"settings": {"plugins.index_state_management.job_interval": "1s"}}
    bucket = {"url": f"s3://history/{name}", "secretName": "bucket", "cacheSize": "100mb"}
    spec = {"etcd": ONE, "data": ONE, "masters": masters, "coordinators": ONE, "volumeRetention": "Delete"}
    apply("SearchCluster", name, spec | {"bucket": bucket} | more)
    await_reason(f"searchcluster/{name}", "Ready")
    return Gateway(name)


def _start_s3() -> None:
    images.load([images.MINIO], "minio", Path(os.environ["MINIO"]))
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": KEY, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    settings |= {"MINIO_CALLHOME_ENABLE": "off", "MINIO_CI_CD": "on", "HOME": "/home"}
    container = {
        "name": "s3",
        "image": images.MINIO,
        "command": ["/usr/local/bin/minio", "server", "/data", "--quiet"],
        "env": [{"name": name, "value": value} for name, value in settings.items()],
        "volumeMounts": [
            {"name": "data", "mountPath": "/data"},
            # The kubelet makes this directory, which is the bucket.
            {"name": "data", "mountPath": "/bucket", "subPath": "history"},
            {"name": "home", "mountPath": "/home"},
        ],
        "readinessProbe": {"httpGet": {"path": "/minio/health/cluster", "port": 9000}, "periodSeconds": 1},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": name, "emptyDir": {}} for name in ("data", "home")],
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": KEY, "AWS_ENDPOINT": "http://s3:9000"}
    resources: list[tuple[str, str, dict[str, Any]]] = [
        ("Pod", "s3", {"spec": pod}),
        ("Service", "s3", {"spec": {"selector": {"app": "s3"}, "ports": [{"port": 9000}]}}),
        ("Secret", "bucket", {"stringData": keys}),
    ]
    for kind, name, body in resources:
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": "s3"}}, **body}
        kubectl("apply", "--filename", "-", given=json.dumps(manifest))
    kubectl("wait", "--for=condition=Ready", "pod/s3", "--timeout=120s")
