"""An application's work through opensearch-py or elasticsearch-py: python_client.py MODULE URL."""

import importlib
import sys
from typing import Any

COUNT = 1200
name, url = sys.argv[1:]
package = importlib.import_module(name)
helpers = importlib.import_module(f"{name}.helpers")
client = (package.OpenSearch if name == "opensearchpy" else package.Elasticsearch)(url, http_compress=True)


def refuses(error: type[Exception], method: Any, **arguments: Any) -> bool:
    try:
        method(**arguments)
    except error:
        return True
    return False


def write() -> None:
    mappings = {"properties": {"n": {"type": "integer"}, "fish": {"type": "keyword"}, "note": {"type": "text"}}}
    client.indices.create(index="catches", body={"settings": {"number_of_shards": 2}, "mappings": mappings})
    assert client.indices.exists(index="catches") and not client.indices.exists(index="absent")
    assert client.indices.get_mapping(index="catches")["catches"]["mappings"] == mappings
    documents = ({"_index": "catches", "_id": n, "n": n, "fish": f"kind {n % 3}"} for n in range(COUNT))
    assert helpers.bulk(client, documents, refresh=True) == (COUNT, [])

    one = {"index": "catches", "id": "å/b ?#"}
    written = client.index(**one, body={"note": "cold grey sea"})
    guard = {"if_seq_no": written["_seq_no"], "if_primary_term": written["_primary_term"]}
    assert client.update(**one, **guard, body={"doc": {"n": -1}})["result"] == "updated"
    assert refuses(package.ConflictError, client.update, **one, **guard, body={"doc": {"n": -2}})
    assert client.get(**one)["_source"] == {"note": "cold grey sea", "n": -1}
    client.delete(**one, refresh=True)
    assert refuses(package.NotFoundError, client.get, **one)


def read() -> None:
    search = {"query": {"range": {"n": {"lt": 30}}}, "sort": "n", "aggs": {"kinds": {"terms": {"field": "fish"}}}}
    found = client.search(index="catches", body=search)
    assert [hit["_id"] for hit in found["hits"]["hits"]] == [str(n) for n in range(10)]
    assert [bucket["doc_count"] for bucket in found["aggregations"]["kinds"]["buckets"]] == [10, 10, 10]
    assert sorted(hit["_source"]["n"] for hit in helpers.scan(client, index="catches", size=500)) == list(range(COUNT))
    assert client.cat.indices(index="catches", format="json")[0]["docs.count"] == str(COUNT)


def page_through(point: str, sort: list[str]) -> None:
    search: dict[str, object] = {"pit": {"id": point}, "sort": sort, "size": 250}
    seen: list[str] = []
    while hits := client.search(body=search)["hits"]["hits"]:
        seen += [hit["_id"] for hit in hits]
        search["search_after"] = hits[-1]["sort"]
    assert len(seen) == len(set(seen)) == COUNT, len(seen)


def use_a_point_in_time() -> None:
    if name == "opensearchpy":
        point = client.create_pit(index="catches", keep_alive="1m")["pit_id"]
        page_through(point, ["fish", "n"])
        assert client.delete_pit(body={"pit_id": [point]})["pits"][0]["successful"]
    elif package.VERSION >= (8,):
        point = client.open_point_in_time(index="catches", keep_alive="1m")["id"]
        # Elasticsearch breaks the ties of a point in time by itself.
        page_through(point, ["fish"])
        assert client.close_point_in_time(id=point)["succeeded"]


def run_jobs() -> None:
    body = {"source": {"index": "catches"}, "dest": {"index": "copy"}}
    task = client.reindex(body=body, wait_for_completion=False, refresh=True)["task"]
    assert client.tasks.get(task_id=task, wait_for_completion=True)["response"]["created"] == COUNT
    query = {"query": {"term": {"fish.keyword": "kind 0"}}}
    assert client.delete_by_query(index="copy", body=query, refresh=True)["deleted"] == COUNT // 3
    assert client.count(index="copy")["count"] == COUNT * 2 // 3


assert client.ping() and "shoal" in client.info()
write()
read()
use_a_point_in_time()
run_jobs()
