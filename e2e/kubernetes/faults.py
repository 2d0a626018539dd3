"""What befalls a cluster. A request may fail, but no acknowledged write may be lost."""

import json

from cluster import DEMO, Demo, await_replaced, is_ready, lose_volume, pods, uids
from kube import await_reason, eventually, get, hook, kubectl, patch


def deleted_pod(_: Demo) -> None:
    before = uids()
    kubectl("delete", "pod/demo-data-1", "--grace-period=1")
    await_replaced(before, "demo-data-1")


def lost_volume(demo: Demo) -> None:
    old = get(DEMO)["status"]["nodeIds"]["demo-data-2"]
    lose_volume("demo-data-2")
    eventually("the new node is noted", lambda: get(DEMO)["status"]["nodeIds"]["demo-data-2"] != old)
    eventually("the old one is forgotten", lambda: not demo.call("GET /_nodes/shutdown")["nodes"])


def lost_volume_of_etcd(demo: Demo) -> None:
    # With the second one gone, the quorum rests on the first.
    for member in ("demo-etcd-0", "demo-etcd-1"):
        lose_volume(member)
    demo.call("PUT /after-etcd")
    demo.call("DELETE /after-etcd")


def crashed_node(demo: Demo) -> None:
    before = pods()
    node = next(pod["spec"]["nodeName"] for pod in pods("data").values() if pod["spec"]["nodeName"] != demo.gateway)
    hook("SHOAL_TEST_POWER_OFF", node)
    try:
        eventually("its data node is missed", lambda: get(DEMO)["status"]["dataNodes"] == 2)
        written = len(demo.acknowledged)
        eventually("writes go on without it", lambda: len(demo.acknowledged) > written + 50)
    finally:
        hook("SHOAL_TEST_POWER_ON", node)

    def is_back(name: str) -> bool:
        pod = pods()[name]
        return is_ready(pod) and pod["status"]["containerStatuses"] != before[name]["status"]["containerStatuses"]

    lost = [name for name, pod in before.items() if pod["spec"]["nodeName"] == node]
    eventually("its pods are back", lambda: all(map(is_back, lost)))


def all_pods_deleted_at_once(_: Demo) -> None:
    before = uids()
    kubectl("delete", "pods", "--selector=shoal.dev/cluster=demo", "--grace-period=1", "--wait=false")
    await_replaced(before, *before)


def deleted_cluster_keeps_its_volumes(_: Demo) -> None:
    cluster = get(DEMO)
    kubectl("delete", DEMO)
    eventually("its pods are gone", lambda: not pods())
    cluster["metadata"] = {"name": "demo"}
    kubectl("create", "--filename", "-", given=json.dumps(cluster))


def lost_etcd_is_rebuilt(demo: Demo) -> None:
    before, members = uids(), list(pods("etcd"))
    kubectl("delete", "pvc", "--selector=shoal.dev/role=etcd", "--wait=false")
    kubectl("delete", "pods", *members, "--grace-period=1")
    await_replaced(before, *members)
    eventually("the data nodes are out", lambda: get(DEMO)["status"]["dataNodes"] == 0)
    # No silence or emptiness may pass for a drained node.
    patch(DEMO, {"data": {"replicas": 2}})
    eventually("it is seen", lambda: get(DEMO)["status"]["observedGeneration"] == get(DEMO)["metadata"]["generation"])
    assert get("statefulset/demo-data")["spec"]["replicas"] == 3
    patch(DEMO, {"data": {"replicas": 3}})
    nodes = ",".join(f"{name}.demo-data:9300" for name in pods("data"))
    rebuild = ["/usr/local/bin/shoal", "rebuild", "--config=/etc/shoal/shoal.yml", f"--from={nodes}"]
    kubectl("exec", "demo-master-0", "--", *rebuild)
    await_reason(DEMO, "Ready")
    assert demo.holders() == pods("data").keys()
