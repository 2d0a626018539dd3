#!/usr/bin/env python3
"""Writes the Grafana dashboards beside this file. deploy/generate runs it."""

import json
from pathlib import Path

# A title, a unit, and queries by their legends. `@` stands for the dashboard's label matchers.
Panel = tuple[str, str, dict[str, str]]


def rate(metric: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({metric}{{@}}[$__rate_interval]))"


def quantile(share: float, metric: str, by: str = "") -> str:
    return f"histogram_quantile({share}, {rate(metric + '_bucket', ', '.join(filter(None, ['le', by])))})"


def latency(metric: str) -> dict[str, str]:
    return {"median": quantile(0.5, metric), "99th percentile": quantile(0.99, metric)}


def process(by: str) -> list[Panel]:
    legend = "{{" + by + "}}"
    return [
        ("CPU", "short", {legend: rate("process_cpu_seconds_total", by)}),
        ("Resident memory", "bytes", {legend: f"sum by ({by}) (process_resident_memory_bytes{{@}})"}),
    ]


CLUSTER: list[Panel] = [
    ("Nodes that are up", "short", {"{{role}}": "sum by (role) (up{@})"}),
    (
        "Shard copies",
        "short",
        {
            "{{state}}": "max by (state) (shoal_shards{@} and on (pod) shoal_master_elected{@} == 1)",
            "no primary": "max(shoal_shards_without_primary{@} and on (pod) shoal_master_elected{@} == 1)",
        },
    ),
    ("Requests", "reqps", {"{{route}}": rate("shoal_http_request_seconds_count", "route")}),
    ("Latency, 99th percentile", "s", {"{{route}}": quantile(0.99, "shoal_http_request_seconds", "route")}),
    ("Responses", "reqps", {"{{status}}": rate("shoal_http_responses_total", "status")}),
    ("Document writes", "wps", {"{{outcome}}": rate("shoal_document_writes_total", "outcome")}),
    ("Rejections", "ops", {"{{by}}": rate("shoal_rejections_total", "by")}),
    ("Wait for replicas", "s", latency("shoal_replication_wait_seconds")),
    ("Replication lag", "short", {"{{pod}}": "shoal_replication_lag_operations{@}"}),
    ("Recoveries", "ops", {"{{outcome}}": rate("shoal_recoveries_total", "outcome")}),
    ("Recovery traffic", "Bps", {"{{pod}}": rate("shoal_recovered_bytes_total", "pod")}),
    ("Shard copies by node", "short", {"{{pod}}": "shoal_local_shards{@}"}),
    ("Metadata commit time", "s", latency("shoal_metadata_commit_seconds")),
    (
        "Master's work",
        "ops",
        {"tasks": rate("shoal_master_tasks_total"), "failed commits": rate("shoal_metadata_commit_failures_total")},
    ),
    *process("role"),
]

BUCKETS: list[Panel] = [
    ("Uploads of segments", "ops", {"{{outcome}}": rate("shoal_cold_uploads_total", "outcome")}),
    ("Bucket traffic", "Bps", {"{{direction}}": rate("shoal_bucket_bytes_total", "direction")}),
    ("Cold cache lookups", "ops", {"{{outcome}}": rate("shoal_cold_cache_lookups_total", "outcome")}),
    ("Cold cache size", "bytes", {"{{pod}}": "shoal_cold_cache_bytes{@}"}),
    (
        "Bucket requests",
        "reqps",
        {
            "{{operation}}": rate("shoal_bucket_requests_total", "operation"),
            "failed": rate("shoal_bucket_failures_total"),
        },
    ),
    ("Bucket request time", "s", latency("shoal_bucket_request_seconds")),
]

NODE: list[Panel] = [
    *process("pod"),
    (
        "Memory budget",
        "bytes",
        {
            "{{pod}} limit": "shoal_memory_budget_bytes{@}",
            "{{pod}} reserved": "shoal_memory_reserved_bytes{@}",
            "{{pod}} write buffers": "shoal_write_buffer_bytes{@}",
        },
    ),
    ("Volumes", "bytes", {"{{pod}} {{space}}": "shoal_volume_bytes{@}"}),
    ("Documents indexed", "wps", {"{{copy}}": rate("shoal_indexed_documents_total", "copy")}),
    ("Jobs that wait for a thread", "short", {"{{pool}}": "sum by (pool) (shoal_pool_queued_jobs{@})"}),
    ("Query time on a shard", "s", latency("shoal_shard_query_seconds")),
    ("Fetch time on a shard", "s", latency("shoal_shard_fetch_seconds")),
    ("Translog size", "bytes", {"{{pod}}": "shoal_translog_bytes{@}"}),
    ("Translog sync time", "s", latency("shoal_translog_sync_seconds")),
    (
        "Threads busy with upkeep",
        "short",
        {work: rate(f"shoal_{work}_seconds_sum") for work in ("refresh", "flush", "merge")},
    ),
    ("Merged", "Bps", {"{{pod}}": rate("shoal_merged_bytes_total", "pod")}),
    ("Cache size", "bytes", {"{{cache}}": "sum by (cache) (shoal_cache_bytes{@})"}),
    ("Cache lookups", "ops", {"{{cache}} {{outcome}}": rate("shoal_cache_lookups_total", "cache, outcome")}),
    ("Open files", "short", {"{{pod}}": "process_open_fds{@}"}),
    ("HTTP connections", "short", {"{{pod}}": "shoal_http_connections{@}"}),
]

OPERATOR: list[Panel] = [
    ("Leader", "short", {"{{pod}}": "shoal_operator_leader{@}"}),
    ("Resources", "short", {"{{kind}}, ready {{ready}}": "sum by (kind, ready) (shoal_operator_resources{@})"}),
    ("Reconciles", "ops", {"{{kind}} {{outcome}}": rate("shoal_operator_reconciles_total", "kind, outcome")}),
    ("Reconcile time, 99th percentile", "s", {"{{kind}}": quantile(0.99, "shoal_operator_reconcile_seconds", "kind")}),
    ("Changes to clusters", "ops", {"{{step}}": rate("shoal_operator_steps_total", "step")}),
    *process("pod"),
]

SOURCE = {"type": "prometheus", "uid": "${source}"}


def write(name: str, rows: dict[str, list[Panel]], labels: list[str], fixed: list[str]) -> None:
    """Each label becomes a variable, whose choices depend on those before it."""
    matchers = [f'{label}=~"${label}"' for label in labels]
    listed = "shoal_operator_leader" if name == "operator" else "shoal_has_master"
    variables: list[dict[str, object]] = [{"name": "source", "type": "datasource", "query": "prometheus"}]
    for place, label in enumerate(labels):
        query = f"label_values({listed}{{{', '.join(matchers[:place])}}}, {label})"
        many = {"multi": True, "includeAll": True} if label == "pod" else {}
        variables.append({"name": label, "type": "query", "datasource": SOURCE, "query": query, "refresh": 2, **many})

    def graph(panel: Panel, x: int, y: int) -> dict[str, object]:
        title, unit, queries = panel
        return {
            "title": title,
            "type": "timeseries",
            "datasource": SOURCE,
            "gridPos": {"x": x, "y": y, "w": 12, "h": 8},
            "fieldConfig": {"defaults": {"unit": unit, "min": 0}, "overrides": []},
            "targets": [
                {"refId": ref, "legendFormat": legend, "expr": query.replace("@", ", ".join(matchers + fixed))}
                for ref, (legend, query) in zip("ABCD", queries.items(), strict=False)
            ],
        }

    parts: list[dict[str, object]] = []
    top = 0
    for title, panels in rows.items():
        parts.append({"title": title, "type": "row", "gridPos": {"x": 0, "y": top, "w": 24, "h": 1}})
        parts += [graph(panel, place % 2 * 12, top + 1 + place // 2 * 8) for place, panel in enumerate(panels)]
        top += 1 + (len(panels) + 1) // 2 * 8
    dashboard = {
        "uid": f"shoal-{name}",
        "title": f"Shoal {name}",
        "tags": ["shoal"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-1h", "to": "now"},
        "templating": {"list": variables},
        "panels": [{"id": place + 1, **part} for place, part in enumerate(parts)],
    }
    Path(__file__).with_name(f"shoal-{name}.json").write_text(json.dumps(dashboard, indent=1) + "\n")


if __name__ == "__main__":
    write("cluster", {"Cluster": CLUSTER, "Cold tier and buckets": BUCKETS}, ["namespace", "search_cluster"], [])
    write("node", {"Node": NODE}, ["namespace", "search_cluster", "pod"], [])
    write("operator", {"Operator": OPERATOR}, ["namespace"], ['role="operator"'])
