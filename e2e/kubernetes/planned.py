"""Operations that somebody asks for. None may fail a request."""

import re
import time
from functools import partial
from pathlib import Path
from typing import Any

import images
from cluster import (
    DEMO,
    RESYNC_SECONDS,
    Demo,
    await_replaced,
    changed_since,
    install_operator,
    operator_pods,
    pods,
    uids,
)
from kube import NAMESPACE, OPERATOR_NAMESPACE, apply, await_reason, eventually, get, kubectl, patch, refusal


def bad_specs_are_refused(_: Demo) -> None:
    changes: list[tuple[dict[str, Any], str]] = [
        ({"data": {"replicas": 0}}, "greater than or equal to 1"),
        ({"data": {"storage": {"size": "1Gi"}}}, "cannot shrink"),
        ({"data": {"storage": {"size": "20GB"}}}, "should match"),
        ({"data": {"storage": {"storageClassName": "other"}}}, "cannot change"),
        ({"data": {"resources": {"limits": {"memory": "lots"}}}}, "should match"),
        ({"etcd": {"replicas": 2}}, "Unsupported value"),
        ({"etcd": {"replicas": 5}}, "cannot change"),
        ({"etcd": {"endpoints": ["http://etcd:2379"]}}, "its own etcd and an external one"),
        ({"pools": [{"name": "warm"}, {"name": "warm"}]}, "Duplicate"),
        ({"pools": [{"name": "Warm"}]}, "should match"),
        ({"security": {"enabled": False}}, "cannot be turned on or off"),
        ({"etcd": {"tlsSecretName": "etcd"}}, "go together"),
    ]
    for spec, words in changes:
        assert words in (said := refusal(partial(patch, DEMO, spec, "--dry-run=server"))), said
    assert "at most 30" in refusal(lambda: apply("SearchCluster", "a.b", {}, "--dry-run=server"))
    assert "should match" in refusal(
        lambda: apply("SearchIndex", "a", {"cluster": "demo", "name": "*"}, "--dry-run=server")
    )
    for example in Path("deploy/examples").glob("*.yaml"):
        kubectl("apply", "--filename", str(example), "--dry-run=server")

    before = uids()
    patch(DEMO, {"podTemplate": {"spec": {"nodeSelectr": {"a": "b"}}}})
    assert "nodeSelectr" in await_reason(DEMO, "InvalidSpec")
    patch(DEMO, {"podTemplate": None})
    await_reason(DEMO, "Ready")
    assert not changed_since(before)


def declared_indices_follow_their_specs(demo: Demo) -> None:
    books, template = "searchindex/books", "searchindextemplate/logs"

    def setting(index: str, name: str) -> Any:
        status, answer = demo.send(f"GET /{index}/_settings?flat_settings=true")
        return status == 200 and answer[index]["settings"].get(f"index.{name}")

    kubectl("apply", "--filename", "deploy/examples/indices.yaml")
    await_reason(books, "Ready")
    await_reason(template, "Ready")
    assert demo.send("PUT /library/_doc/1", {"title": "Running"})[0] == 201
    assert demo.send("POST /logs-1/_doc", {"level": "warn"})[0] == 201
    assert (setting("books", "number_of_shards"), setting("logs-1", "number_of_shards")) == ("2", "3")

    demo.call("PUT /books/_settings", {"refresh_interval": "9s"})
    demo.call("DELETE /books/_alias/library")
    demo.call("PUT /_index_template/logs", {"index_patterns": ["other-*"]})
    eventually("the setting is back", lambda: setting("books", "refresh_interval") == "5s")
    eventually("the alias is back", lambda: demo.send("GET /_alias/library")[0] == 200)
    eventually("the template is back", lambda: demo.call("POST /_index_template/_simulate_index/logs-2"))

    patch(books, {"settings": {"number_of_shards": 3}})
    eventually("the index is resharded", lambda: setting("books", "number_of_shards") == "3")
    await_reason(books, "Ready")

    patch(books, {"mappings": {"properties": {"year": {"type": "keyword"}}}, "settings": {"refresh_interval": None}})
    assert "[year]" in await_reason(books, "Rejected")
    assert setting("books", "refresh_interval") is None
    apply("SearchIndex", "rival", {"cluster": "demo", "name": "books", "deletionPolicy": "Delete"})
    await_reason("searchindex/rival", "Conflict")
    kubectl("delete", "searchindex/rival")
    kubectl("delete", "--filename", "deploy/examples/indices.yaml")
    assert demo.call("GET /books/_doc/1")["found"]
    assert demo.send("GET /_index_template/logs")[0] == 404

    # The cluster spells this mapping in its own way, which must not look like drift.
    mapping = {"properties": {"a.b": {"type": "long", "index": True}}}
    apply("SearchIndex", "books", {"cluster": "demo", "mappings": mapping, "deletionPolicy": "Delete"})
    await_reason(books, "Ready")
    _check_nothing_is_written()
    kubectl("delete", books)
    assert demo.send("GET /books")[0] == 404
    demo.call("DELETE /logs-1")


def _check_nothing_is_written() -> None:
    def written() -> object:
        kinds = "shoal,statefulsets,services,configmaps,secrets,poddisruptionbudgets,events.events.k8s.io"
        (operator,) = operator_pods()
        page = kubectl("get", "--raw", f"/api/v1/namespaces/{OPERATOR_NAMESPACE}/pods/{operator}:9200/proxy/metrics")
        versions = {it["metadata"]["uid"]: it["metadata"]["resourceVersion"] for it in get(kinds)["items"]}
        return versions, re.findall(r"shoal_operator_steps_total.*", page)

    def is_quiet() -> bool:
        before = written()
        time.sleep(2.5 * RESYNC_SECONDS)
        return written() == before

    eventually("reconciles write nothing", is_quiet)


def scale_out_and_in(demo: Demo) -> None:
    before = uids()
    kubectl("scale", DEMO, "--replicas=4")
    await_reason(DEMO, "Ready")
    eventually("the new node has shards", lambda: "demo-data-3" in demo.holders())
    assert 'replicas": 4' in kubectl("get", DEMO, "--subresource=scale", "--output=json")

    demo.call(
        "PUT /single-pinned", {"settings": {"number_of_replicas": 0, "routing.allocation.require._name": "demo-data-3"}}
    )
    kubectl("scale", DEMO, "--replicas=3")
    assert "[single-pinned][0]" in await_reason(DEMO, "DrainStalled")
    assert "demo-data-3" in pods()
    demo.call("PUT /single-pinned/_settings", {"routing.allocation.require._name": None})
    await_reason(DEMO, "Ready")
    assert uids() == before
    eventually("the node is forgotten", lambda: not demo.call("GET /_nodes/shutdown")["nodes"])
    assert get("pvc/data-demo-data-3")


def rolling_upgrade_across_an_operator_restart(demo: Demo) -> None:
    # The clients search this too, and it has no replica.
    demo.call("PUT /single", {"settings": {"number_of_shards": 3, "number_of_replicas": 0}})
    demo.await_green()
    before = uids()
    patch(DEMO, {"image": images.NEXT_SHOAL})
    eventually("a data pod restarts", lambda: "demo-data-0" in changed_since(before))
    kubectl("delete", "pod", *operator_pods(), "--grace-period=1", namespace=OPERATOR_NAMESPACE)
    await_reason(DEMO, "Ready")
    assert changed_since(before) == before.keys() - pods("etcd").keys()
    assert {pod["spec"]["containers"][0]["image"] for pod in pods().values()} == {images.NEXT_SHOAL, images.ETCD}
    assert get(DEMO)["status"]["image"] == images.NEXT_SHOAL
    demo.delete_singles()


def bad_image_and_its_rollback(_: Demo) -> None:
    before = uids()
    patch(DEMO, {"image": images.BAD_SHOAL})
    assert "demo-master-0 has ended with code 1" in await_reason(DEMO, "PodFailing")
    patch(DEMO, {"image": None})
    await_reason(DEMO, "Ready")
    assert changed_since(before) == {"demo-master-0"}


def bad_setting_and_its_rollback(_: Demo) -> None:
    before = uids()
    patch(DEMO, {"data": {"settings": {"http.prot": 1}}})
    assert "unknown setting [http.prot]" in await_reason(DEMO, "PodFailing")
    patch(DEMO, {"data": {"settings": None}})
    await_reason(DEMO, "Ready")
    assert changed_since(before) == {"demo-data-0"}
    eventually("the old settings go", lambda: len(get("configmaps", "--selector=shoal.dev/cluster")["items"]) == 3)


def new_operator_restarts_nothing(_: Demo) -> None:
    before = uids()
    install_operator("image.tag=2", f"etcd.image={images.BAD_SHOAL}", f"namespaces={{{NAMESPACE}}}")
    eventually("the old operator is gone", lambda: len(get("pods", namespace=OPERATOR_NAMESPACE)["items"]) == 1)
    # With the Role of one namespace, it still mends what has drifted.
    kubectl("delete", "poddisruptionbudget/demo-master")
    eventually("the budget is back", lambda: kubectl("get", "poddisruptionbudget/demo-master", "--ignore-not-found"))
    await_reason(DEMO, "Ready")
    _check_nothing_is_written()
    assert not changed_since(before)
    install_operator()


def pause_holds_changes_back(_: Demo) -> None:
    patch(DEMO, {"paused": True, "coordinators": {"replicas": 3}})
    await_reason(DEMO, "Paused")
    assert get("statefulset/demo-coordinator")["spec"]["replicas"] == 2
    patch(DEMO, {"paused": False})
    await_reason(DEMO, "Ready")
    assert len(pods("coordinator")) == 3
    patch(DEMO, {"coordinators": {"replicas": 2}})
    await_reason(DEMO, "Ready")
    assert len(pods("coordinator")) == 2


def pool_comes_and_goes(demo: Demo) -> None:
    warm = {"name": "warm", "replicas": 2, "attributes": {"tier": "warm"}}
    patch(DEMO, {"pools": [warm], "volumeRetention": "Delete"})
    await_reason(DEMO, "Ready")
    demo.call("PUT /ledger/_settings", {"routing.allocation.require.tier": "warm"})
    eventually("the index has moved", lambda: demo.holders() == {"demo-data-warm-0", "demo-data-warm-1"})
    patch(DEMO, {"pools": None})
    await_reason(DEMO, "DrainStalled")
    demo.call("PUT /ledger/_settings", {"routing.allocation.require.tier": None})
    await_reason(DEMO, "Ready")
    eventually("its volumes go", lambda: not get("pvc", "--selector=shoal.dev/group=demo-data-warm")["items"])
    assert not kubectl("get", "statefulset/demo-data-warm", "--ignore-not-found")
    patch(DEMO, {"volumeRetention": "Retain"})


def zones_become_awareness(demo: Demo) -> None:
    def awareness() -> Any:
        settings = demo.call("GET /_cluster/settings?flat_settings=true")["persistent"]
        return settings.get("cluster.routing.allocation.awareness.attributes")

    patch(DEMO, {"zones": {}, "data": {"replicas": 4}})
    demo.await_green()
    zones = {node["name"]: node["attributes"].get("zone") for node in demo.call("GET /_nodes")["nodes"].values()}
    for name, pod in pods("data").items():
        assert (
            zones[name] == get(f"node/{pod['spec']['nodeName']}")["metadata"]["labels"]["topology.kubernetes.io/zone"]
        )
    assert awareness() == "zone"
    copies = [(row["shard"], zones[row["node"]]) for row in demo.call("GET /_cat/shards/ledger?format=json")]
    assert len(set(copies)) == len(copies)
    patch(DEMO, {"zones": None, "data": {"replicas": 3}})
    await_reason(DEMO, "Ready")
    assert awareness() is None


def node_is_drained(demo: Demo) -> None:
    before = uids()
    node = next(pod["spec"]["nodeName"] for pod in pods("data").values() if pod["spec"]["nodeName"] != demo.gateway)
    evicted = [name for name, pod in pods().items() if pod["spec"]["nodeName"] == node]
    try:
        kubectl("drain", node, "--ignore-daemonsets", "--pod-selector=shoal.dev/cluster=demo")
        # A volume may be bound to that node. Until its pod is back, no other data pod may go.
        eventually("the budget is spent", lambda: get("pdb/demo-data")["status"]["disruptionsAllowed"] == 0)
    finally:
        kubectl("uncordon", node)
    await_replaced(before, *evicted)


def volumes_are_asked_to_grow(_: Demo) -> None:
    """The test clusters' volumes cannot grow, so this goes as far as the request and its refusal."""
    before = uids()
    patch(DEMO, {"data": {"storage": {"size": "20Gi"}}})
    assert "resize" in await_reason(DEMO, "GrowthRefused", "VolumesSized")
    storage_class = "storageclass/" + get("pvc/data-demo-data-0")["spec"]["storageClassName"]
    kubectl("patch", storage_class, "--patch", '{"allowVolumeExpansion": true}')
    try:
        assert "10Gi of 20Gi" in await_reason(DEMO, "Growing", "VolumesSized")
    finally:
        kubectl("patch", storage_class, "--patch", '{"allowVolumeExpansion": false}')
    assert get("pvc/data-demo-data-0")["spec"]["resources"]["requests"]["storage"] == "20Gi"
    assert not changed_since(before)


def external_etcd_is_used(_: Demo) -> None:
    endpoints = [f"https://demo-etcd-{n}.demo-etcd:2379" for n in range(3)]
    one = {"replicas": 1}
    spec = {
        "etcd": {"endpoints": endpoints, "tlsSecretName": "demo-node-tls"},
        "data": one,
        "masters": one,
        "coordinators": one,
    }
    apply("SearchCluster", "guest", spec | {"volumeRetention": "Delete"})
    await_reason("searchcluster/guest", "Ready")
    assert len(get("pods", "--selector=shoal.dev/cluster=guest")["items"]) == 3
    kubectl("delete", "searchcluster/guest")
    eventually("its volume goes", lambda: not get("pvc", "--selector=shoal.dev/cluster=guest")["items"])
