"""The mappings and operations of each workload. An operation draws a request from a sampled document."""

import functools
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from random import Random
from typing import Any

from answers import Request
from client import encode
from corpora import HOUR_MS, SPAN_MS, START_MS, Corpus, Doc, stored

INDEX = "race-data"
Operation = Callable[[Random, Any, Doc], Request]  # from a random source, a document's id and the document


@dataclass(frozen=True)
class Workload:
    fields: dict[str, str | Doc]
    operations: dict[str, Operation]
    mix: tuple[str, ...]  # the operations of the throughput test
    shards: int = 1

    def index_body(self) -> Doc:
        properties = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in self.fields.items()}
        return {
            "settings": {"number_of_shards": self.shards, "number_of_replicas": 0},
            "mappings": {"properties": properties},
        }


def search(query: Doc, extra: Doc | None = None, **checks: Any) -> Request:
    body = {"query": query, **(extra or {})}
    wire = encode("POST", f"/{INDEX}/_search?request_cache=false", body)
    return Request(wire, exact_total="track_total_hits" in body, **checks)


def aggregate(query: Doc, aggregation: Doc, **checks: Any) -> Request:
    return search(query, {"size": 0, "aggs": {"result": aggregation}}, **checks)


def scroll(query: Doc) -> Request:
    body = {"query": query, "size": 500, "sort": ["_doc"]}
    return Request(encode("POST", f"/{INDEX}/_search?scroll=1m", body), "scroll")


def get(rng: Random, key: str, doc: Doc) -> Request:
    return Request(encode("GET", f"/{INDEX}/_doc/{key}"), "get")


def update(rng: Random, key: str, doc: Doc) -> Request:
    body = {"doc": {"views": rng.getrandbits(48)}, "_source": True}
    return Request(encode("POST", f"/{INDEX}/_update/{key}", body), "update")


def term(name: str) -> Operation:
    return lambda rng, key, doc: search({"term": {name: doc[name]}}, accepts=lambda hit: hit[name] == doc[name])


def between(name: str, low: float, high: float) -> Doc:
    return {"range": {name: {"gte": low, "lt": high}}}


def number_range(name: str) -> Operation:
    def draw(rng: Random, key: Any, doc: Doc) -> Request:
        low = doc.get(name, 0) + rng.randrange(100)
        return search(between(name, low, 2 * low + 10), accepts=lambda hit: low <= hit[name] < 2 * low + 10)

    return draw


def filtered(must: Doc | list[Doc], *filters: Doc) -> Doc:
    return {"bool": {"must": must, "filter": list(filters)}}


def words(rng: Random, prose: str, count: int) -> str:
    """Words picked from anywhere in `prose`."""
    found = re.findall(r"\b[A-Za-z]{3,}\b", prose) or ["the"]
    return " ".join(rng.sample(found, min(count, len(found))))


def phrase(rng: Random, prose: str) -> str:
    """Two or three neighbouring words of `prose`."""
    return str(rng.choice(re.findall(r"\b[A-Za-z]+(?: [A-Za-z]+){1,2}\b", prose) or ["of the"]))


def all_of(name: str, query: str) -> Doc:
    return {"match": {name: {"query": query, "operator": "and"}}}


@functools.cache
def public_queries(tag: str = "") -> list[str]:
    rows = map(json.loads, stored("queries/search-benchmark-game.jsonl.xz").splitlines())
    return [row["query"] for row in rows if not tag or tag in row["tags"]]


def public_or(rng: Random) -> Doc:
    return {"match": {"body": rng.choice(public_queries("union"))}}


TEXT = Workload(
    {"title": "text", "body": "text", "part": "keyword", "subjects": "keyword", "length": "integer", "views": "long"},
    {
        "term": lambda rng, key, doc: search({"term": {"body": words(rng, doc["body"], 1).lower()}}),
        "match_or": lambda rng, key, doc: search(public_or(rng)),
        "match_or_common": lambda rng, key, doc: search({"match": {"body": words(rng, doc["body"], 5)}}),
        "match_and": lambda rng, key, doc: search(all_of("body", words(rng, doc["body"], 2))),
        "phrase": lambda rng, key, doc: search({"match_phrase": {"body": phrase(rng, doc["body"])}}),
        "query_string": lambda rng, key, doc: search(
            {"query_string": {"query": rng.choice(public_queries()), "default_field": "body"}}
        ),
        "multi_match": lambda rng, key, doc: search(
            {"multi_match": {"query": words(rng, doc["body"], 3), "fields": ["title^3", "body"]}}
        ),
        "bool_filter": lambda rng, key, doc: search(
            filtered(public_or(rng), {"term": {"part": doc["part"]}}, between("length", 0, doc["length"] + 200))
        ),
        "count_or": lambda rng, key, doc: search(
            {"match": {"body": words(rng, doc["body"], 3)}}, {"size": 0, "track_total_hits": True}
        ),
        "match_facets": lambda rng, key, doc: search(
            {"match": {"body": words(rng, doc["body"], 2)}},
            {"aggs": {name: {"terms": {"field": name}} for name in ("part", "subjects")}},
        ),
        "get": get,
        "update": update,
    },
    mix=("term", "match_or", "match_and", "phrase", "bool_filter"),
)


def _han(rng: Random, doc: Doc) -> str:
    return str(rng.choice(re.findall("[\u4e00-\u9fff]{2,4}", doc["body"]) or ["文件"]))


CHINESE = Workload(
    {"source": "keyword", "body": {"type": "text", "fields": {"cjk": {"type": "text", "analyzer": "cjk"}}}},
    {
        "match_or": lambda rng, key, doc: search({"match": {"body": _han(rng, doc)}}),
        "phrase": lambda rng, key, doc: search({"match_phrase": {"body": _han(rng, doc)}}),
        "bigram_and": lambda rng, key, doc: search(all_of("body.cjk", _han(rng, doc))),
    },
    mix=("match_or", "phrase", "bigram_and"),
)


def _near(rng: Random, doc: Doc) -> Doc:
    return {axis: round(0.999 * degrees + rng.uniform(-0.05, 0.05), 5) for axis, degrees in doc["location"].items()}


def _box(rng: Random, doc: Doc, degrees: float) -> Doc:
    # The sixth decimal keeps every edge off the places, whose coordinates have five.
    lat, lon = (value + 5e-6 for value in _near(rng, doc).values())
    half = round(rng.uniform(0.1, 1) * degrees, 3)
    corners = {
        "top_left": {"lat": min(90, lat + half), "lon": max(-180, lon - half)},
        "bottom_right": {"lat": max(-90, lat - half), "lon": min(180, lon + half)},
    }
    return {"geo_bounding_box": {"location": corners}}


def _circle(rng: Random, doc: Doc) -> Doc:
    return {"geo_distance": {"distance": f"{rng.randint(10, 300)}km", "location": _near(rng, doc)}}


def _decay(rng: Random, key: str, doc: Doc) -> Request:
    gauss = {"location": {"origin": _near(rng, doc), "scale": f"{rng.randint(20, 100)}km"}}
    return search({"function_score": {"query": {"term": {"country": doc["country"]}}, "gauss": gauss}})


_BY_POPULATION = {"sort": [{"population": "desc"}]}
GEO = Workload(
    {
        "name": "text",
        "alternate_names": "text",
        "country": "keyword",
        "admin1": "keyword",
        "timezone": "keyword",
        "population": "long",
        "location": "geo_point",
        "views": "long",
    },
    {
        "term": term("timezone"),
        "match_name": lambda rng, key, doc: search({"match": {"name": doc["name"]}}),
        "match_any_script": lambda rng, key, doc: search(
            all_of("alternate_names", rng.choice(doc["alternate_names"] or [doc["name"]]))
        ),
        "range": number_range("population"),
        "sort_population": lambda rng, key, doc: search({"term": {"country": doc["country"]}}, _BY_POPULATION),
        "geo_distance": lambda rng, key, doc: search(_circle(rng, doc), _BY_POPULATION, slack=1),
        "bounding_box": lambda rng, key, doc: search(_box(rng, doc, 3), _BY_POPULATION),
        "sort_distance": lambda rng, key, doc: search(
            _box(rng, doc, 3), {"sort": [{"_geo_distance": {"location": _near(rng, doc), "unit": "km"}}]}
        ),
        "decay": _decay,
        "terms_sum": lambda rng, key, doc: aggregate(
            between("population", rng.randrange(2000), 10**9),
            {"terms": {"field": "country"}, "aggs": {"people": {"sum": {"field": "population"}}}},
        ),
        "scroll": lambda rng, key, doc: scroll(between("population", low := rng.randint(2000, 9000), low + low // 20)),
        "get": get,
        "update": update,
    },
    mix=("term", "match_name", "geo_distance", "bounding_box", "sort_distance"),
)


def _moment(rng: Random, hours: int) -> int:
    """A time that leaves `hours` of data after it."""
    return START_MS + rng.randrange(SPAN_MS - hours * HOUR_MS)


def _window(rng: Random, hours: int) -> Doc:
    start = _moment(rng, hours)
    return between("@timestamp", start, start + hours * HOUR_MS)


def _time_range(rng: Random, key: None, doc: Doc) -> Request:
    start = _moment(rng, 4)
    end = start + 4 * HOUR_MS
    return search(
        between("@timestamp", start, end),
        accepts=lambda hit: start <= round(datetime.fromisoformat(hit["@timestamp"]).timestamp() * 1000) < end,
    )


def _histogram(interval: str, **inner: Doc) -> Doc:
    return {"date_histogram": {"field": "@timestamp", "fixed_interval": interval}, **({"aggs": inner} if inner else {})}


def _hourly(rng: Random, hours: int, also: Doc | None, **inner: Doc) -> Request:
    start = _moment(rng, hours)
    end = start + hours * HOUR_MS
    query = between("@timestamp", start, end)
    window = (start - start % HOUR_MS, end)
    return aggregate(filtered([], also, query) if also else query, _histogram("1h", **inner), window=window)


def _percentiles(name: str) -> Operation:
    percentiles = {"percentiles": {"field": name, "percents": [50, 90, 95]}}
    return lambda rng, key, doc: aggregate(_window(rng, 24), percentiles, tolerance=0.05)


_NEWEST = {"sort": [{"@timestamp": "desc"}]}
LOGS = Workload(
    {
        "@timestamp": "date",
        "trace_id": "keyword",
        "service": "keyword",
        "host": "keyword",
        "level": "keyword",
        "message": "text",
        "client_ip": "ip",
        "method": "keyword",
        "path": "keyword",
        "status": "short",
        "bytes": "long",
        "duration_ms": "float",
    },
    {
        "term": term("host"),
        "term_unique": term("trace_id"),
        "match_or": lambda rng, key, doc: search({"match": {"message": words(rng, doc["message"], 3)}}),
        "match_and": lambda rng, key, doc: search(all_of("message", words(rng, doc["message"], 3))),
        "phrase": lambda rng, key, doc: search({"match_phrase": {"message": phrase(rng, doc["message"])}}),
        "bool_filter": lambda rng, key, doc: search(
            filtered(
                {"match": {"message": words(rng, doc["message"], 1)}},
                {"term": {"level": doc["level"]}},
                _window(rng, 24),
            ),
            _NEWEST,
        ),
        "range_time": _time_range,
        "range_number": number_range("bytes"),
        "sort_newest": lambda rng, key, doc: search({"term": {"host": doc["host"]}}, _NEWEST),
        "sort_oldest": lambda rng, key, doc: search(_window(rng, 48), {"sort": [{"@timestamp": "asc"}]}),
        "search_after": lambda rng, key, doc: search({"match_all": {}}, {**_NEWEST, "search_after": [_moment(rng, 0)]}),
        "terms": lambda rng, key, doc: aggregate(_window(rng, 48), {"terms": {"field": "path"}}),
        "date_histogram": lambda rng, key, doc: _hourly(rng, 48, None),
        # Under a bare time range the peer fails this now and then (OpenSearch issue 22468), hence the term.
        "histogram_subagg": lambda rng, key, doc: _hourly(
            rng,
            24,
            {"term": {"service": "web"}},
            levels={"terms": {"field": "level"}},
            sent={"sum": {"field": "bytes"}},
        ),
        "cardinality": lambda rng, key, doc: aggregate(
            _window(rng, 24), {"cardinality": {"field": "client_ip"}}, tolerance=0.05
        ),
        "percentiles": _percentiles("duration_ms"),
        "scroll": lambda rng, key, doc: scroll(_window(rng, 1)),
    },
    mix=("term", "match_and", "bool_filter", "range_time", "sort_newest", "date_histogram"),
)

METRICS = Workload(
    {
        "@timestamp": "date",
        "host": "keyword",
        "region": "keyword",
        "cpu": "float",
        "memory_bytes": "long",
        "received_bytes": "long",
    },
    {
        "last_point": lambda rng, key, doc: search({"term": {"host": doc["host"]}}, {**_NEWEST, "size": 1}),
        "one_series": lambda rng, key, doc: _hourly(
            rng, 24, {"term": {"host": doc["host"]}}, cpu={"max": {"field": "cpu"}}
        ),
        "by_region": lambda rng, key, doc: aggregate(
            _window(rng, 12),
            {"terms": {"field": "region"}, "aggs": {"hours": _histogram("1h", cpu={"avg": {"field": "cpu"}})}},
        ),
        "percentiles": _percentiles("cpu"),
    },
    mix=("last_point", "one_series", "by_region"),
)

WORKLOADS = {"text": TEXT, "geo": GEO, "logs": LOGS, "chinese": CHINESE, "metrics": METRICS}


def drawn(workload: Workload, corpus: Corpus, names: Sequence[str], count: int) -> list[bytes]:
    """So many requests, of each of these operations in turn."""
    rng = Random(" ".join(names))
    return [workload.operations[names[n % len(names)]](rng, *rng.choice(corpus.sample)).wire for n in range(count)]
