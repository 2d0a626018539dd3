"""One real node with 100,000 shards, beside an empty one."""

import contextlib
import json
import math
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import processes
from client import Connection, Refused, closed_loop, encode
from measure import progress
from processes import Cluster, wait_for
from server import Server

Checks = dict[str, bool]
# Starts the servers, and returns the one that answers REST and the one that holds the shards.
Start = Callable[[Cluster], tuple[Server, Server]]

INDICES = 20_000
SHARDS = 5
PROBES = 200
STORM = 1000
STORM_CLIENTS = 100
# Three of them fall on each of five shards.
IDS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 29, 31)
NO_WATERMARK = "cluster.routing.allocation.disk.threshold_enabled=false"
INDEX = {
    "settings": {"number_of_shards": SHARDS, "number_of_replicas": 0},
    "mappings": {"properties": {"tenant": {"type": "keyword"}, "message": {"type": "text"}}},
}


def start_holder(cluster: Cluster) -> Server:
    return cluster.start("data", "holder", open_files=processes.DEFAULT_OPEN_FILES)


def data_node(binary: Path, scale: float) -> Checks:
    def start(cluster: Cluster) -> tuple[Server, Server]:
        if cluster.etcd_url:
            return entrances[cluster.etcd_url], start_holder(cluster)
        cluster.start_etcd()
        cluster.start("master", "master", NO_WATERMARK)
        entrances[cluster.etcd_url] = cluster.start("coordinator", "coordinator")
        return start(cluster)

    entrances: dict[str, Server] = {}
    return run(binary, start, round(INDICES * scale))


def lone_server(binary: Path, scale: float) -> Checks:
    def start(cluster: Cluster) -> tuple[Server, Server]:
        server = cluster.start("serve", "holder", NO_WATERMARK, open_files=processes.DEFAULT_OPEN_FILES)
        return server, server

    return run(binary, start, round(INDICES * scale))


def run(binary: Path, start: Start, indices: int) -> Checks:
    with processes.cluster(binary) as full, processes.cluster(binary) as empty:
        (rest, holder), (small, _) = start(full), start(empty)
        fill(small, 1)
        fill(rest, indices)
        checks = at_rest(holder, indices) | changes(rest, small) | storm(rest)
        for kill in (False, True):
            expected = summary(rest)
            full.stop("holder", kill=kill)
            if rest != holder:
                wait_for_health(rest, "number_of_data_nodes", 0)
            began = time.perf_counter()
            rest, holder = start(full)
            wait_for_health(rest, "status", "green")
            took = time.perf_counter() - began
            what = f"after {'SIGKILL' if kill else 'SIGTERM'} it is green in {took:.1f} s"
            checks[f"{what}, with {holder.memory().total:.0f} MiB"] = took < 30 and summary(rest) == expected
        return checks


def wait_for_health(server: Server, field: str, value: object) -> None:
    wait_for(lambda: call(server, "GET", "/_cluster/health")[field] == value, 300, 0.1)


def call(server: Server, method: str, path: str, body: object = None) -> dict[str, object]:
    with contextlib.closing(Connection(server.address)) as connection:
        return dict(connection.call(method, path, body))


def summary(server: Server) -> tuple[object, object]:
    return call(server, "GET", "/_cluster/health")["active_shards"], call(server, "GET", "/tenant-*/_count")["count"]


def fill(server: Server, indices: int) -> None:
    def bulk(numbers: range) -> bytes:
        lines = (
            f'{{"index":{{"_index":"tenant-{n}","_id":"{doc}"}}}}\n{{"tenant":"t{n}","message":"page {doc} of {n}"}}\n'
            for n in numbers
            for doc in IDS
        )
        return encode("POST", "/_bulk?filter_path=errors", "".join(lines).encode())

    wait_for(lambda: call(server, "GET", "/_cluster/health")["number_of_data_nodes"], 30)
    progress(server, f"creating {indices:,} indices")
    creations = (encode("PUT", f"/tenant-{n}", INDEX) for n in range(indices))
    if not all(json.loads(it)["shards_acknowledged"] for _, it in closed_loop(server.address, creations, 64)):
        raise Refused("an index did not start")
    progress(server, "filling them")
    groups = [range(first, min(first + 100, indices)) for first in range(0, indices, 100)]
    if any(json.loads(it)["errors"] for _, it in closed_loop(server.address, map(bulk, groups), 2)):
        raise Refused("a document was refused")
    progress(server, "flushing them")
    wait_for(lambda: summary(server) == (indices * SHARDS, indices * len(IDS)), 120, 2)
    for group in groups:
        call(server, "POST", f"/{','.join(f'tenant-{n}' for n in group)}/_flush")


def at_rest(holder: Server, indices: int) -> Checks:
    progress(holder, "letting it rest")
    time.sleep(10)  # until it has told the master the new sizes
    before = holder.cpu()
    time.sleep(15)
    cpu, mib, process = (holder.cpu() - before) / 15, holder.memory().total, Path(f"/proc/{holder.pid}")
    files, mappings = len(list((process / "fd").iterdir())), len((process / "maps").read_text().splitlines())
    return {
        f"{indices * SHARDS:,} shards take {mib:.0f} MiB resident, and {holder.disk():.0f} MiB of disk": mib * 2**20
        < 2e9,
        f"idle, they take {cpu:.2%} of a core": cpu < 0.02,
        f"it has {files} open files and {mappings} mappings": files < processes.DEFAULT_OPEN_FILES
        and mappings < 65_530,
    }


def changes(full: Server, empty: Server) -> Checks:
    def swap(n: int) -> bytes:
        remove = [{"remove": {"index": f"probe-{n - 1}", "alias": "current"}}] if n else []
        return encode("POST", "/_aliases", {"actions": [*remove, {"add": {"index": f"probe-{n}", "alias": "current"}}]})

    requests: dict[str, Callable[[int], bytes]] = {
        "creating an index": lambda n: encode("PUT", f"/probe-{n}", INDEX),
        "adding a field": lambda n: encode("PUT", f"/probe-{n}/_mapping", {"properties": {"added": {"type": "long"}}}),
        "swapping an alias": swap,
        "a search": lambda n: encode("POST", "/tenant-0/_search", {"query": {"match": {"message": f"page {n}"}}}),
    }
    checks = {}
    with contextlib.closing(Connection(full.address)) as large, contextlib.closing(Connection(empty.address)) as small:
        for what, request in requests.items():
            turns = [(large.exchange(request(n))[0], small.exchange(request(n))[0]) for n in range(PROBES)]
            here, there = map(statistics.median, zip(*turns, strict=True))
            limit = 1.1 * there if what == "a search" else min(20, 2 * there)
            checks[f"{what} takes {here:.2f} ms, and {there:.2f} in an empty cluster"] = here < limit
    return checks


def send_storm(server: Server, round_: int) -> None:
    writes = (encode("POST", f"/storm-{round_}-{n}/_doc", {"message": "hello"}) for n in range(STORM))
    if any(json.loads(it)["result"] != "created" for _, it in closed_loop(server.address, writes, STORM_CLIENTS)):
        raise Refused("a write of the storm was not applied")


def write_times(connection: Connection, goes_on: Callable[[], bool]) -> Iterator[float]:
    while goes_on():
        yield connection.exchange(encode("POST", "/probe-0/_doc", {"message": "steady"}))[0]
        time.sleep(0.002)


def for_seconds(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


def beside_storm(server: Server, connection: Connection, round_: int) -> tuple[list[float], float, bool]:
    """The times of a steady client's writes, the seconds that the storm took, and whether it had a refusal."""
    sender = multiprocessing.get_context("fork").Process(target=send_storm, args=(server, round_))
    began = time.perf_counter()
    sender.start()
    outcome = list(write_times(connection, sender.is_alive)), time.perf_counter() - began, sender.exitcode != 0
    time.sleep(1)  # for its refreshes
    return outcome


def storm(server: Server) -> Checks:
    """Five rounds, since one storm is over before the steady client has written enough for a percentile.

    Each is sent again once its indices exist, which shows what so many clients cost by themselves.
    """
    calm: list[float] = []
    storms, repeats = [], []
    template = {"index_patterns": ["storm-*"], "template": {"settings": {"number_of_replicas": 0}}}
    with contextlib.closing(Connection(server.address)) as connection:
        connection.call("PUT", "/_index_template/storm", template)
        for round_ in range(5):
            calm.extend(write_times(connection, for_seconds(2)))
            storms.append(beside_storm(server, connection, round_))
            repeats.append(beside_storm(server, connection, round_))
    stormy, repeated = ([took for times, _, _ in rounds for took in times] for rounds in (storms, repeats))
    before, during, again = (sorted(times)[math.ceil(0.99 * len(times)) - 1] for times in (calm, stormy, repeated))
    seconds, failures = statistics.median(it[1] for it in storms), sum(it[2] for it in storms)
    others = f"meanwhile the p99 of {len(stormy):,} other writes is {during:.2f} ms"
    return {
        f"a storm of {STORM:,} new indices takes {seconds:.2f} s; {failures} of 5 had a refusal": not failures,
        f"{others}; {again:.2f} if the indices exist, and {before:.2f} with no storm": during < 2 * before,
    }
