"""Each client against a Shoal of its own. Start it with ./run."""

import json
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from stage import URL, Command, Stage, call, eventually, fetch, fill

HERE = Path(__file__).parent


def python_client(environment: str, module: str, stage: Stage) -> None:
    stage.run([stage.clients / environment / "bin/python", "-B", HERE / "python_client.py", module, URL])


def node_client(stage: Stage) -> None:
    stage.run(["node", HERE / "node_client.cjs", URL])


def elasticdump(stage: Stage) -> None:
    analysis = {"analyzer": {"folded": {"tokenizer": "standard", "filter": ["lowercase", "asciifolding"]}}}
    mappings = {"properties": {"n": {"type": "short"}, "note": {"type": "text", "analyzer": "folded"}}}
    call("PUT", "/out", {"settings": {"number_of_shards": 2, "analysis": analysis}, "mappings": mappings})
    fill("out", 450)
    program = stage.clients / "node/node_modules/.bin/elasticdump"
    for kind in ["settings", "mapping", "data"]:
        stage.run([program, f"--type={kind}", f"--input={URL}/out", f"--output={kind}.json"])
        stage.run([program, f"--type={kind}", f"--input={kind}.json", f"--output={URL}/back"])
    assert call("GET", "/back/_mapping")["back"]["mappings"] == mappings
    assert call("GET", "/back/_settings")["back"]["settings"]["index"]["number_of_shards"] == "2"
    search = "_search?q=note:fangst&sort=n&size=1000&filter_path=hits.hits._id,hits.hits._source"
    copied = call("GET", f"/back/{search}")
    assert len(copied["hits"]["hits"]) == 450
    assert copied == call("GET", f"/out/{search}")


def rsyslog(stage: Stage) -> None:
    """With its defaults it sends a mapping type: in the path, or in bulk mode in each action line."""
    (stage.work / "input.log").write_text("".join(f'catch "{n}" is ashore\n' for n in range(200)))
    (stage.work / "rsyslog.conf").write_text(f"""
        global(workDirectory="{stage.work}")
        module(load="imfile")
        module(load="omelasticsearch")
        input(type="imfile" file="{stage.work}/input.log" tag="harbour")
        if $syslogtag == "harbour" then {{
            action(type="omelasticsearch")
            action(type="omelasticsearch" bulkmode="on" searchIndex="bulked")
        }}
    """)
    modules = next(stage.clients.glob("debian/usr/lib/*/rsyslog"))
    command: Command = [stage.clients / "debian/usr/sbin/rsyslogd", "-n", "-iNONE", f"-M{modules}", "-frsyslog.conf"]
    with stage.serving("rsyslog", command):
        paths = [f"/{index}/_count?q=message:ashore" for index in ["system", "bulked"]]
        eventually("every line is in both indices", lambda: all(call("GET", path)["count"] == 200 for path in paths))
    assert call("GET", "/system/_search?q=message:117")["hits"]["hits"][0]["_source"]["message"].endswith("is ashore")


def exporter(stage: Stage) -> None:
    call("PUT", "/fish", {"settings": {"number_of_replicas": 0}, "aliases": {"catch": {}}})
    fill("fish", 25)
    parts = ["all", "shards", "indices_settings", "indices_mappings", "aliases", "cluster_settings", "snapshots"]
    program = stage.clients / "debian/usr/bin/prometheus-elasticsearch-exporter"
    command: Command = [program, "--web.listen-address=127.0.0.1:9114", f"--es.uri={URL}", "--es.timeout=60s"]
    with stage.serving("exporter", [*command, *(f"--es.{part}" for part in parts)]) as log:
        eventually("the exporter answers", lambda: fetch("GET", "/healthz", port=9114))
        lines = [line.rsplit(" ", 1) for line in fetch("GET", "/metrics", port=9114).splitlines() if line[0] != "#"]

        def values(name: str, label: str = "") -> list[float]:
            named = (line for line in lines if line[0].split("{")[0] == f"elasticsearch_{name}")
            return [float(value) for series, value in named if label in series]

        assert values("cluster_health_status", 'color="green"') == [1]
        assert values("indices_docs") == values("indices_docs_primary", 'index="fish"') == [25]
        assert values("indices_shards_docs") == values("indices_indexing_index_total") == [25]
        assert values("indices_aliases", 'alias="catch"') == [1]
        assert values("indices_mappings_stats_fields") == [3]
        assert values("process_open_files_count")[0] > 0 and values("filesystem_data_size_bytes")[0] > 0
        assert values("thread_pool_completed_count", 'type="refresh"')[0] > 0
        down = [series for series, value in lines if series.split("{")[0].endswith("_up") and value != "1"]
        assert not down and "level=warn" not in log.read_text() and "level=error" not in log.read_text(), down


def benchmark(stage: Stage) -> None:
    count = 3000
    documents = "".join(json.dumps({"n": n, "fish": f"kind {n % 7}"}) + "\n" for n in range(count))
    aggregation = {"size": 0, "aggs": {"kinds": {"terms": {"field": "fish.keyword"}}}}
    schedule = [
        {"operation": {"operation-type": "delete-index"}},
        {"operation": {"operation-type": "create-index"}},
        {"operation": {"operation-type": "cluster-health", "request-params": {"wait_for_status": "yellow"}}},
        {"operation": {"name": "load", "operation-type": "bulk", "bulk-size": 500}},
        {"operation": {"operation-type": "refresh"}},
        {"operation": {"operation-type": "force-merge"}},
        {"operation": {"name": "kinds", "operation-type": "search", "body": aggregation}, "iterations": 20},
    ]
    corpus = {"name": "fish", "documents": [{"source-file": "documents.json", "document-count": count}]}
    workload = stage.work / "workload"
    workload.mkdir()
    (workload / "documents.json").write_text(documents)
    (workload / "workload.json").write_text(
        json.dumps({"version": 2, "indices": [{"name": "fish"}], "corpora": [corpus], "schedule": schedule})
    )
    # Its other actor system listens on every interface, and looks for a route to the internet.
    start = "from osbenchmark import actor, benchmark; actor.use_offline_actor_system(); benchmark.main()"
    flags = ["--offline", "--pipeline=benchmark-only", "--on-error=abort", "--target-hosts=127.0.0.1:9200"]
    results = ["--results-format=csv", "--results-file=results.csv", f"--workload-path={workload}"]
    said = stage.run([stage.clients / "benchmark/bin/python", "-c", start, "run", *flags, *results])
    report = (stage.work / "results.csv").read_text()
    assert "SUCCESS" in said and "error rate,load,0" in report and "error rate,kinds,0" in report, said + report
    assert "Segment count,," in report and "Store size,," in report, report
    assert call("GET", "/fish/_count")["count"] == count


# Each with the identity that it needs.
TESTS: dict[str, tuple[str, Callable[[Stage], None]]] = {
    "opensearch-py": ("opensearch", partial(python_client, "opensearch-py", "opensearchpy")),
    "elasticsearch-py-7": ("elasticsearch-7", partial(python_client, "elasticsearch-7", "elasticsearch")),
    "elasticsearch-py-9": ("elasticsearch-9", partial(python_client, "elasticsearch-9", "elasticsearch")),
    "opensearch-js": ("opensearch", node_client),
    "elasticdump": ("opensearch", elasticdump),
    "rsyslog": ("opensearch", rsyslog),
    "exporter": ("opensearch", exporter),
    "benchmark": ("opensearch", benchmark),
}


def passes(name: str, shoal: str, clients: Path) -> bool:
    identity, test = TESTS[name]
    settings = [f"compat.identity={identity}", "cluster.routing.allocation.disk.threshold_enabled=false"]
    with tempfile.TemporaryDirectory() as work:
        stage = Stage(clients, Path(work))
        try:
            with stage.serving("shoal", [shoal, *(f"-E{setting}" for setting in settings)]) as log:
                eventually("Shoal is ready", lambda: fetch("GET", "/readyz"))
                test(stage)
                assert "panicked" not in log.read_text()
        except (AssertionError, LookupError, OSError, subprocess.SubprocessError):
            traceback.print_exc()
            return False
    return True


def main() -> None:
    shoal, clients, *names = sys.argv[1:]
    if unknown := set(names) - set(TESTS):
        sys.exit(f"there is no test named {', '.join(unknown)}; there are {', '.join(TESTS)}")
    failed = []
    for name in names or TESTS:
        started = time.monotonic()
        if not passes(name, shoal, Path(clients)):
            failed.append(name)
        print(f"{name}: {'FAILED' if name in failed else 'ok'} ({time.monotonic() - started:.0f} s)", flush=True)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
