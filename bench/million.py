"""A real master, coordinator and etcd, with a million shards on simulated data nodes."""

import contextlib
import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import processes
from client import Connection, encode
from measure import progress
from processes import Cluster, wait_for
from server import MIB, Server

Checks = dict[str, bool]

NODES = 1000
INDICES = 100_000
SHARDS = 5  # each with a replica
CREATIONS = 128  # long enough for several folds
ETCD_QUOTA_MIB = 2048
SETTINGS = (
    "cluster.routing.allocation.awareness.attributes=zone",
    "cluster.routing.allocation.cluster_concurrent_rebalance=200",
)
INDEX = {
    "settings": {"number_of_shards": SHARDS},
    "mappings": {"properties": {"tenant": {"type": "keyword"}, "message": {"type": "text"}}},
}


@dataclass
class Rig:
    cluster: Cluster
    etcd: Server
    master: Server
    rest: Connection
    fleet: subprocess.Popen[str]
    created: int = 0

    def tell(self, command: str) -> dict[str, int]:
        assert self.fleet.stdin and self.fleet.stdout
        print(command, file=self.fleet.stdin, flush=True)
        return dict(json.loads(self.fleet.stdout.readline()))

    def health(self) -> Any:
        return self.rest.call("GET", "/_cluster/health?local=true")

    def create(self) -> float:
        self.created += 1
        took, answer = self.rest.exchange(encode("PUT", f"/probe-{self.created}", INDEX))
        if not json.loads(answer)["shards_acknowledged"]:
            raise SystemExit(f"an index did not start: {answer!r}")
        return took

    def copies(self) -> dict[int, int]:
        """By the number of the node."""
        rows = self.rest.call("GET", "/_cat/allocation?format=json&h=node,shards")
        return {int(row["node"].split("-")[1]): int(row["shards"]) for row in rows if row["node"] != "UNASSIGNED"}

    def settle(self, nodes: int, limit_s: float) -> None:
        """Until every copy has started, and none has been moved for a while."""
        seen = (-1, 0.0)

        def is_still() -> bool:
            nonlocal seen
            health, recoveries = self.health(), self.tell("count")["recoveries"]
            is_whole = (health["status"], health["relocating_shards"], health["number_of_data_nodes"]) == (
                "green",
                0,
                nodes,
            )
            if not is_whole or recoveries != seen[0]:
                seen = (recoveries, time.monotonic())
            return time.monotonic() - seen[1] > 3

        wait_for(is_still, limit_s, 0.25)

    @contextlib.contextmanager
    def accounted(self, what: str) -> Iterator[None]:
        """Prints what the simulated nodes have cost, apart from the master."""
        fleet = Server(self.master.address, self.fleet.pid, self.master.data)

        def totals() -> tuple[float, ...]:
            told = self.tell("count")
            cpu = (it.total_cpu() for it in (self.master, self.etcd, fleet))
            return time.monotonic(), *cpu, told["received_bytes"] / MIB, told["snapshots"], told["sessions"]

        progress(self.master, what)
        before = totals()
        yield
        seconds, master, etcd, nodes, mib, snapshots, sessions = (b - a for a, b in zip(before, totals(), strict=True))
        print(
            f"{what}: {seconds:.1f} s; CPU of the master {master:.1f} s, of etcd {etcd:.1f} s, of the simulated nodes "
            f"{nodes:.1f} s; {mib:,.0f} MiB, {snapshots:.0f} snapshots and {sessions:.0f} new sessions for the nodes",
            flush=True,
        )


@contextlib.contextmanager
def rig(binary: Path, nodes: int, indices: int) -> Iterator[Rig]:
    with processes.cluster(binary) as cluster:
        etcd = cluster.start_etcd()
        command = [str(it) for it in (binary.with_name("shoal-fleet"), cluster.etcd_url, nodes, indices, SHARDS)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as fleet:
            started = Rig(cluster, etcd, etcd, Connection(etcd.address), fleet)
            started.tell("count")
            started.master = cluster.start("master", "first", *SETTINGS)
            started.rest = Connection(cluster.start("coordinator", "coordinator").address)
            try:
                started.settle(nodes, 300)
                time.sleep(5)  # until every node has told the master its sizes
                yield started
            finally:
                started.rest.close()


def own_cpu(master: Server) -> float:
    """Of the threads that plan, pack and encode. The others send to the nodes, and answer their pings."""
    threads = Path(f"/proc/{master.pid}/task").iterdir()
    own = (it for it in threads if (it / "comm").read_text().startswith(("master", "metastore")))
    return sum(int((it / "schedstat").read_text().split()[0]) for it in own) / 1e9


def creations(rig: Rig) -> tuple[float, float]:
    """The median milliseconds of a creation, and those of the master's own work for each, less that of an idle master."""
    marks = [(time.monotonic(), own_cpu(rig.master))]
    time.sleep(5)
    marks.append((time.monotonic(), own_cpu(rig.master)))
    median = statistics.median(rig.create() for _ in range(CREATIONS))
    wait_for(lambda: rig.health()["status"] == "green", 30)
    (t0, cpu0), (t1, cpu1), (t2, cpu2) = *marks, (time.monotonic(), own_cpu(rig.master))
    return median, (cpu2 - cpu1 - (cpu1 - cpu0) / (t1 - t0) * (t2 - t1)) * 1000 / CREATIONS


def frozen(rig: Rig) -> Checks:
    """They thaw before the master would remove them, after which nothing would be frozen."""
    rig.tell("freeze 0 10")
    end, times = time.monotonic() + 5, []
    while time.monotonic() < end:
        times.append(rig.create())
    rig.tell("thaw")
    median = statistics.median(times)
    return {f"with a tenth frozen, {len(times)} take {median:.0f} ms, and the worst {max(times):.0f}": median < 100}


def reads(rig: Rig) -> Checks:
    def median(connection: Connection, path: str) -> float:
        return statistics.median(connection.exchange(encode("GET", path))[0] for _ in range(30))

    paths = ("/_cluster/health", "/metrics", "/_cat/shards/tenant-000001", "/_cat/indices/tenant-000001")
    times = {path: median(rig.rest, path) for path in paths}
    with contextlib.closing(Connection(rig.master.address)) as master:
        times["the master's /metrics"] = median(master, "/metrics")
    began, rows, token = time.perf_counter(), 0, ""
    while token is not None:
        page = rig.rest.call("GET", f"/_list/shards?format=json&h=i,s,n&size=20000{token and f'&next_token={token}'}")
        rows, token = rows + len(page["shards"]), page["next_token"]
    listed = f"paging through {rows:,} copies takes {time.perf_counter() - began:.1f} s"
    checks = {f"{path} takes {took:.1f} ms": took < 20 for path, took in times.items()}
    return checks | {listed: rows == rig.health()["active_shards"]}


def lose_master(rig: Rig) -> Checks:
    standby, peak = rig.cluster.start("master", "second", *SETTINGS), peak_mib(rig.master)
    wait_for(lambda: rig.health()["number_of_nodes"] == rig.health()["number_of_data_nodes"] + 3, 60)
    standby.settle()
    rig.cluster.stop("first", kill=True)
    rig.master = standby
    with rig.accounted("a new master"):
        took = wait_for(rig.create, 120)
    return {f"after SIGKILL of a master with {peak:,.0f} MiB, an index is created in {took:.1f} s": took < 15}


def lose_nodes(rig: Rig, first: int, step: int, what: str) -> tuple[float, Checks]:
    """Also returns the seconds until every shard has a primary again."""
    copies, primaries = rig.copies(), rig.health()["active_primary_shards"]
    lost = [count for node, count in copies.items() if node >= first and (node - first) % step == 0]
    left = len(copies) - len(lost)

    def has_promoted() -> bool:
        health = rig.health()
        return bool((health["number_of_data_nodes"], health["active_primary_shards"]) == (left, primaries))

    with rig.accounted(f"losing {what}"):
        before = rig.tell(f"kill {first} {step}")["recoveries"]
        took = wait_for(has_promoted, 300, 0.01)
        rig.settle(left, 1800)
    moves = rig.tell("count")["recoveries"] - before
    said = f"losing {what} promotes in {took:.2f} s, and takes {moves:,} recoveries for {sum(lost):,} copies"
    return took, {said: moves <= 1.2 * sum(lost)}


def add_nodes(rig: Rig, count: int) -> Checks:
    old = rig.copies()
    with rig.accounted(f"adding {count} nodes"):
        before = rig.tell(f"join {count}")["recoveries"]
        rig.settle(len(old) + count, 1800)
    moves, now = rig.tell("count")["recoveries"] - before, rig.copies().values()
    least = sum(now) * count // len(now)
    said = f"adding {count} nodes takes {moves:,} moves for {least:,}, and leaves {min(now)} to {max(now)} on each"
    return {said: moves <= 1.2 * least and min(now) >= 0.95 * max(now)}


def peak_mib(server: Server) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]) / 1024


def run(binary: Path, scale: float) -> Checks:
    nodes, indices, checks = round(NODES * scale), round(INDICES * scale), {}

    def note(more: Checks) -> None:
        checks.update(more)
        print(*more, sep="\n", flush=True)

    with rig(binary, 12, 0) as empty:
        _, own_when_empty = creations(empty)
    with rig(binary, nodes, indices) as large:
        print(f"{large.health()['active_shards']:,} copies of shards on {nodes:,} simulated nodes", flush=True)
        print(
            f"at rest the master has {large.master.memory().total:,.0f} MiB, and etcd {large.etcd.disk():,.0f} of disk"
        )
        with large.accounted("creating indices"):
            median, own = creations(large)
        note({f"creating an index takes {median:.0f} ms": median < 100})
        is_alike = own < 2 * own_when_empty
        note({f"the master's own work for it is {own:.2f} ms, and {own_when_empty:.2f} when empty": is_alike})
        note(frozen(large))
        large.settle(nodes, 120)
        note(reads(large))
        note(lose_master(large))
        large.settle(nodes, 120)
        promoted, moves = lose_nodes(large, 1, 2 * nodes, "a node")
        note({what: holds and promoted < 2 for what, holds in moves.items()})
        note(add_nodes(large, nodes // 10))
        note(lose_nodes(large, 0, 3, "a zone")[1])
        peak, stored = peak_mib(large.master), (large.etcd.data / "member/snap/db").stat().st_size / MIB
        note({f"the master's memory has peaked at {peak:,.0f} MiB": peak * MIB < 4e9})
        note({f"etcd's file has grown to {stored:,.0f} MiB": stored < ETCD_QUOTA_MIB})
    return checks
