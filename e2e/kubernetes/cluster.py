"""The cluster `demo`, and a client that writes and searches throughout."""

import base64
import contextlib
import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import images
from kube import OPERATOR_NAMESPACE, await_reason, eventually, get, helm, kubectl

DEMO = "searchcluster/demo"
RESYNC_SECONDS = 2
MOST_ROUNDS = 100_000
PAUSE_SECONDS = 0.1
BATCH = 5


def install_operator(*settings: str) -> None:
    repository, tag = images.SHOAL.split(":")
    defaults = [f"image.repository={repository}", f"image.tag={tag}", f"etcd.image={images.ETCD}"]
    values = [f"--set={setting}" for setting in [*defaults, f"resyncSeconds={RESYNC_SECONDS}", *settings]]
    helm("upgrade", "--install", "--wait", "shoal-operator", "charts/shoal-operator", *values)


def operator_pods() -> list[str]:
    pods = get("pods", namespace=OPERATOR_NAMESPACE)["items"]
    return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def pods(role: str = "", cluster: str = "demo") -> dict[str, Any]:
    selector = f"shoal.dev/cluster={cluster}" + (f",shoal.dev/role={role}" if role else "")
    return {pod["metadata"]["name"]: pod for pod in get("pods", "--selector", selector)["items"]}


def uids() -> dict[str, str]:
    return {name: pod["metadata"]["uid"] for name, pod in pods().items()}


def changed_since(before: dict[str, str]) -> set[str]:
    return {name for name, uid in uids().items() if before.get(name) != uid}


def is_ready(pod: Any) -> bool:
    return any(it["type"] == "Ready" and it["status"] == "True" for it in pod["status"].get("conditions", []))


def await_replaced(before: dict[str, str], *names: str) -> None:
    def are_back() -> bool:
        now = pods()
        return all(
            name in now and now[name]["metadata"]["uid"] != before[name] and is_ready(now[name]) for name in names
        )

    eventually(f"{names} are back", are_back)


def lose_volume(pod: str) -> None:
    before = uids()
    kubectl("delete", f"pvc/data-{pod}", "--wait=false")
    kubectl("delete", f"pod/{pod}", "--grace-period=1")
    await_replaced(before, pod)


def secret(name: str, key: str) -> str:
    return base64.b64decode(get(f"secret/{name}")["data"][key]).decode()


class Rest:
    """One connection, kept alive, that never sends a request twice."""

    def __init__(self, gateway: "Gateway", login: str = "") -> None:
        self.headers = {"Content-Type": "application/json"}
        host, port = gateway.address
        self.connection = http.client.HTTPConnection(host, port, timeout=30)
        if gateway.tls:
            self.connection = http.client.HTTPSConnection(host, port, timeout=30, context=gateway.tls)
            self.headers["Authorization"] = "Basic " + base64.b64encode((login or gateway.login).encode()).decode()

    def send(self, line: str, body: Any = None) -> tuple[int, Any]:
        method, path = line.split()
        text = body if isinstance(body, str | None) else json.dumps(body)
        try:
            self.connection.request(method, path, text, self.headers)
            response = self.connection.getresponse()
            return response.status, json.loads(response.read())
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            return 0, repr(error)


class Gateway:
    """The way to a cluster's Service, by a port on one node. The tests leave that node running."""

    def __init__(self, cluster: str) -> None:
        workers = get("nodes", "--selector", "!node-role.kubernetes.io/control-plane")["items"]
        self.gateway: str = workers[0]["metadata"]["name"]
        host = next(it["address"] for it in workers[0]["status"]["addresses"] if it["type"] == "InternalIP")
        ports = [{"port": 9200}]
        spec = {"type": "NodePort", "selector": get(f"service/{cluster}-http")["spec"]["selector"], "ports": ports}
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": f"to-{cluster}"}, "spec": spec}
        kubectl("apply", "--filename", "-", given=json.dumps(service))
        self.address = (host, get(f"service/to-{cluster}")["spec"]["ports"][0]["nodePort"])
        self.tls: ssl.SSLContext | None = None
        if get(f"searchcluster/{cluster}")["spec"]["security"]["enabled"]:
            self.tls = ssl.create_default_context(cadata=secret(f"{cluster}-http-tls", "ca.crt"))
            # It is reached by a node's address, which its certificate does not name.
            self.tls.check_hostname = False
            self.tls.verify_flags |= ssl.VERIFY_X509_STRICT
            self.login = "admin:" + secret(f"{cluster}-admin", "password")
        eventually("the Service answers", lambda: self.send("GET /")[0] == 200)

    def send(self, line: str, body: Any = None, login: str = "") -> tuple[int, Any]:
        rest = Rest(self, login)
        with contextlib.closing(rest.connection):
            return rest.send(line, body)

    def call(self, line: str, body: Any = None) -> Any:
        status, answer = self.send(line, body)
        assert status == 200, f"{line}: {status} {answer}"
        return answer


class Demo(Gateway):
    def __init__(self) -> None:
        super().__init__("demo")
        self.acknowledged: set[str] = set()
        self.failures: list[str] = []
        self.requests = 0
        self.stopping = threading.Event()
        self.searched, self.searching = "ledger,single*", threading.Lock()
        self.call("PUT /ledger", {"settings": {"number_of_shards": 6, "number_of_replicas": 1}})
        self.await_green()
        self.clients = [threading.Thread(target=self._repeat, args=[it]) for it in (self._write, self._search)]
        for client in self.clients:
            client.start()

    def stop(self) -> None:
        self.stopping.set()
        for client in self.clients:
            client.join()

    def delete_singles(self) -> None:
        """A search that is under way would report the shards of a deleted index as failed."""
        with self.searching:
            self.searched = "ledger"
        self.call("DELETE /single*")

    def await_green(self) -> None:
        await_reason(DEMO, "Ready")
        wait = "GET /_cluster/health?wait_for_status=green&wait_for_no_relocating_shards=true&timeout=2s"
        eventually("the cluster is green", lambda: self.send(wait)[0] == 200)
        await_reason(DEMO, "Ready")

    def holders(self, index: str = "ledger") -> set[str]:
        return {row["node"] for row in self.call(f"GET /_cat/shards/{index}?format=json")}

    @contextlib.contextmanager
    def checked(self, may_fail_requests: bool) -> Iterator[None]:
        self.failures.clear()
        written, requests = len(self.acknowledged), self.requests
        yield
        self.await_green()
        self._await_success()
        failures = list(self.failures)
        print(f"  {self.requests - requests} requests, of which {len(failures)} failed")
        assert len(self.acknowledged) > written
        assert may_fail_requests or not failures, failures[:5]
        self._check_nothing_is_lost()

    def _await_success(self) -> None:
        """So that the failures of one test are not laid to the next."""

        def is_quiet() -> bool:
            failures, requests = len(self.failures), self.requests
            eventually("the clients go on", lambda: self.requests > requests + 10)
            written = len(self.acknowledged)
            eventually("a write succeeds", lambda: len(self.acknowledged) > written)
            return len(self.failures) == failures

        eventually("requests succeed", is_quiet)

    def _check_nothing_is_lost(self) -> None:
        expected = self.acknowledged.copy()
        self.call("POST /ledger/_refresh")
        for copy in ("_primary", "_replica"):
            found: set[str] = set()
            page = self.call(f"POST /ledger/_search?scroll=1m&preference={copy}", {"size": 5000, "_source": False})
            while page["hits"]["hits"]:
                found.update(hit["_id"] for hit in page["hits"]["hits"])
                page = self.call("POST /_search/scroll", {"scroll": "1m", "scroll_id": page["_scroll_id"]})
            assert expected <= found, f"{copy} has lost {sorted(expected - found)[:10]}"

    def _repeat(self, request: Callable[[Rest, int], Any]) -> None:
        rest = Rest(self)
        for number in range(MOST_ROUNDS):
            if self.stopping.wait(PAUSE_SECONDS):
                return
            if fault := request(rest, number):
                self.failures.append(f"{time.strftime('%T')} {request.__name__}: {str(fault)[:500]}")
            self.requests += 1

    def _write(self, rest: Rest, number: int) -> Any:
        lines = (f'{{"create":{{"_id":"{number}-{n}"}}}}\n{{"round":{number}}}\n' for n in range(BATCH))
        status, answer = rest.send("POST /ledger/_bulk", "".join(lines))
        if status != 200:
            return status, answer
        items = [item["create"] for item in answer["items"]]
        self.acknowledged.update([item["_id"] for item in items if item["status"] == 201])
        return [item for item in items if item["status"] != 201]

    def _search(self, rest: Rest, number: int) -> Any:
        with self.searching:
            status, answer = rest.send(
                f"POST /{self.searched}/_search", {"query": {"range": {"round": {"lte": number}}}}
            )
        return (status, answer) if status != 200 else answer["_shards"].get("failures")
