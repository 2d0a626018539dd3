"""A real Prometheus, which scrapes the pods through the API server and gives them the labels of the PodMonitors."""

import contextlib
import json
import os
import re
import socket
import subprocess
import tempfile
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cluster import Demo, operator_pods, pods
from kube import NAMESPACE, OPERATOR_NAMESPACE, eventually

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# Only a cluster that has a bucket has these.
OF_BUCKETS = re.compile("shoal_(cold|bucket)_")


def every_dashboard_query_has_data(demo: Demo) -> None:
    def give_the_master_work() -> None:
        demo.call("PUT /scraped")
        demo.call("DELETE /scraped")

    queries = {query: title for query, title in _queries("demo") if not OF_BUCKETS.search(query)}
    assert len(queries) > 40
    # The alerts' own tests make up their series, so their names are checked here.
    alerts = Path("deploy/monitoring/alerts.yaml").read_text()
    _await_data("demo", queries | dict.fromkeys(re.findall(r"shoal_\w+", alerts), "an alert"), give_the_master_work)


def await_data_about_buckets(cluster: str, work: Callable[[], object]) -> None:
    queries = {query: title for query, title in _queries(cluster) if OF_BUCKETS.search(query)}
    assert len(queries) > 5
    _await_data(cluster, queries, work)


def _await_data(cluster: str, pending: dict[str, str], work: Callable[[], object]) -> None:
    """A quantile of no events is not a number, so `work` makes some."""
    targets = [(OPERATOR_NAMESPACE, pod, {"role": "operator"}) for pod in operator_pods()]
    for role in ("master", "data", "coordinator"):
        targets += [(NAMESPACE, pod, {"role": role, "search_cluster": cluster}) for pod in pods(role, cluster)]
    targets = [(space, f"https:{pod}" if "-coordinator-" in pod else pod, labels) for space, pod, labels in targets]
    with _prometheus(targets) as url:
        eventually("every pod is scraped", lambda: len(_ask(url, "up == 1")) == len(targets))

        def have_data() -> bool:
            work()
            for query in [query for query in pending if any(it["value"][1] != "NaN" for it in _ask(url, query))]:
                del pending[query]
            return not pending

        try:
            eventually("every query has data", have_data)
        finally:
            for query, title in pending.items():
                print(f"  no data for {title}: {query}")


def _queries(cluster: str) -> Iterator[tuple[str, str]]:
    for path in Path("deploy/monitoring").glob("*.json"):
        dashboard = json.loads(path.read_text())
        namespace = OPERATOR_NAMESPACE if dashboard["uid"] == "shoal-operator" else NAMESPACE
        values = {"namespace": namespace, "search_cluster": cluster, "pod": ".+", "__rate_interval": "1m"}
        variables = [it["query"] for it in dashboard["templating"]["list"] if it["type"] == "query"]
        found = [(re.sub(r"label_values\((.*), (\w+)\)", r"count by (\2) (\1)", it), "a variable") for it in variables]
        found += [(target["expr"], it["title"]) for it in dashboard["panels"] for target in it.get("targets", [])]
        for query, title in found:
            for name, value in values.items():
                query = query.replace(f"${name}", value)
            yield query, title


def _ask(url: str, query: str) -> Any:
    with DIRECT.open(f"{url}/api/v1/query?{urllib.parse.urlencode({'query': query})}", timeout=30) as answer:
        return json.load(answer)["data"]["result"]


@contextlib.contextmanager
def _prometheus(targets: list[tuple[str, str, dict[str, str]]]) -> Iterator[str]:
    proxy, web = _free_port(), _free_port()
    configs = [
        {
            "targets": [f"127.0.0.1:{proxy}"],
            "labels": {
                "__metrics_path__": f"/api/v1/namespaces/{namespace}/pods/{pod}:9200/proxy/metrics",
                "namespace": namespace,
                "pod": pod.removeprefix("https:"),
                **labels,
            },
        }
        for namespace, pod, labels in targets
    ]
    with tempfile.TemporaryDirectory() as work, contextlib.ExitStack() as stack:
        config = Path(work, "prometheus.yml")
        job = {"job_name": "shoal", "scrape_interval": "2s", "static_configs": configs}
        config.write_text(json.dumps({"scrape_configs": [job]}))
        options = [f"--config.file={config}", f"--storage.tsdb.path={work}/data", "--log.level=error"]
        commands = [
            ["kubectl", "proxy", f"--port={proxy}", "--accept-paths=/proxy/metrics$"],
            [os.environ["PROMETHEUS"], f"--web.listen-address=127.0.0.1:{web}", *options],
        ]
        for command in commands:
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate)
        url = f"http://127.0.0.1:{web}"
        eventually("Prometheus is ready", lambda: _answers(f"{url}/-/ready"))
        yield url


def _answers(url: str) -> bool:
    with contextlib.suppress(OSError), DIRECT.open(url, timeout=5):
        return True
    return False


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])
