"""Runs a workload on one server: ingest, then latency, throughput and updates."""

import contextlib
import itertools
import json
import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from random import Random

import answers
import corpora
from answers import Answer, Request
from client import Connection, Refused, closed_loop, encode
from corpora import Corpus, Doc
from server import Memory, Server
from workloads import INDEX, Workload, search

CLIENTS = 4
ROUNDS = 5  # operations take turns, so that a noisy moment does not fall on just one
WARM_SHARE = 0.15  # a JVM is warm once compiling takes less than this share of its CPU
OVERTIME = 8  # how many times the planned warm-up a JVM may take to get there
_NO_ERRORS = re.compile(rb'"errors"\s*:\s*false')


@dataclass(frozen=True)
class Plan:
    """How much work there is. Every phase is bounded both in requests and in time."""

    scale: float
    warmup_s: float
    operations: tuple[str, ...]  # empty for all
    shards: tuple[int, ...]

    @property
    def docs(self) -> int:
        return round(1_000_000 * self.scale)

    @property
    def requests(self) -> int:
        return max(50, round(1000 * self.scale))


@dataclass
class Result:
    """One measurement on one server: a single value, or the latencies of an operation."""

    group: str  # the summary ratio that it feeds
    unit: str = "ms"
    value: float | None = None
    latencies: list[float] = field(default_factory=list)
    cpu_s: float = 0
    answers: list[Answer] = field(default_factory=list)
    failure: str = ""


@dataclass
class Outcome:
    results: dict[str, Result] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failure: str = ""  # why the workload ended early
    cold: bool = False  # a JVM was timed while still compiling, which flatters its rival

    def add_memory(self, when: str, memory: Memory, group: str = "rss") -> None:
        self.results[f"anon RSS {when}"] = Result(group, "MiB", memory.anon)
        self.results[f"total RSS {when}"] = Result(f"{group}_total", "MiB", memory.total)


def progress(server: Server, message: str) -> None:
    print(f"{time.strftime('%T')} port {server.address[1]}: {message}", file=sys.stderr)


def until(seconds: float, at_least: int = 1) -> Iterator[None]:
    """Yields `at_least` times, and again for as long as time remains."""
    deadline = time.monotonic() + seconds
    yield from itertools.repeat(None, at_least)
    while time.monotonic() < deadline:
        yield


def jit_meter(server: Server) -> Callable[[], float]:
    """A function that tells what share of the server's CPU has gone to compiling since now."""
    jit, total = server.jit_cpu(), server.total_cpu()
    return lambda: (server.jit_cpu() - jit) / max(1e-9, server.total_cpu() - total)


def warm_up_rounds(server: Server, planned: int) -> Iterator[None]:
    """Yields `planned` times, and then some more while a JIT compiler is busy."""
    for done in range(1, planned * OVERTIME + 1):
        share = jit_meter(server)
        yield
        if done >= planned and share() < WARM_SHARE:
            return


def drop(server: Server, index: str) -> None:
    with contextlib.closing(Connection(server.address)) as connection, contextlib.suppress(Refused):
        connection.call("DELETE", f"/{index}")
        connection.call("DELETE", "/_recycle_bin")  # or the next disk figure counts it; the peer just refuses


def bulk(server: Server, index: str, bodies: Iterable[bytes], clients: int = CLIENTS) -> None:
    requests = (encode("POST", f"/{index}/_bulk", body) for body in bodies)
    for _, response in closed_loop(server.address, requests, clients):
        if not _NO_ERRORS.search(response):
            at = max(0, response.find(b'"error"'))
            raise Refused(f"bulk: {response[at : at + 240].decode(errors='replace')}")


def expect_searchable(connection: Connection, index: str, docs: int) -> None:
    connection.call("POST", f"/{index}/_refresh")
    found = connection.call("POST", f"/{index}/_search", {"size": 0, "track_total_hits": True})
    if (total := found.get("hits", {}).get("total", {}).get("value")) != docs:
        raise Refused(f"{total} documents are searchable in {index}, not {docs}")


def race(
    server: Server, connection: Connection, outcome: Outcome, workload: Workload, corpus: Corpus, plan: Plan
) -> None:
    def draw(name: str, purpose: str, count: int) -> list[Request]:
        rng = Random(f"{name} {purpose}")
        return [workload.operations[name](rng, *rng.choice(corpus.sample)) for _ in range(count)]

    def time_operations(names: list[str], warmup_s: float) -> None:
        results = {name: Result(name if name in ("get", "update") else "search") for name in names}
        outcome.results.update(results)
        rehearsal = {name: draw(name, "warm-up", 10 * plan.requests) for name in names}
        timed = {name: draw(name, "timed", plan.requests) for name in names}
        _warm_up(server, connection, results, rehearsal, warmup_s)
        progress(server, f"timing {len(names)} of its operations")
        jit_share = jit_meter(server)
        _time(server, connection, results, timed, 5 * plan.scale)
        if (share := jit_share()) > 2 * WARM_SHARE and "update" not in names:
            outcome.cold = True
            outcome.notes.append(f"cold: compiling took {share:.0%} of its CPU while timed; rerun, or raise --warmup")

    chosen = [name for name in workload.operations if not plan.operations or name in plan.operations]
    try:
        progress(server, f"ingesting {corpus.docs:,} documents")
        _ingest(server, connection, outcome, workload.index_body(), corpus, plan)
        progress(server, "warming up")
        with server.peak_memory() as peak:
            time_operations([name for name in chosen if name != "update"], plan.warmup_s)
            if mix := [draw(name, "load", 10 * plan.requests) for name in workload.mix if name in chosen]:
                requests = list(itertools.chain.from_iterable(zip(*mix, strict=True)))
                _throughput(server, outcome, requests, plan)
        outcome.add_memory("peak in search", peak)
        if "update" in chosen:  # last, because replaced documents change the scores
            time_operations(["update"], plan.warmup_s / 10)
    finally:
        drop(server, INDEX)


def _ingest(server: Server, connection: Connection, outcome: Outcome, body: Doc, corpus: Corpus, plan: Plan) -> None:
    def recreate() -> None:
        drop(server, INDEX)
        connection.call("PUT", f"/{INDEX}", body)

    for _ in warm_up_rounds(server, 1):
        recreate()
        bulk(server, INDEX, (batch for _, batch in zip(until(plan.warmup_s / 4), corpus.bodies(), strict=False)))
    recreate()
    server.settle()

    with server.peak_memory() as peak:
        cpu, start = server.cpu(), time.perf_counter()
        bulk(server, INDEX, corpus.bodies())
        expect_searchable(connection, INDEX, corpus.docs)
        elapsed = time.perf_counter() - start
        for _ in range(2):  # work put off until later still counts; the second pass commits the merges
            connection.call("POST", f"/{INDEX}/_flush")
            connection.call("POST", f"/{INDEX}/_refresh")
            server.settle()
    outcome.results["ingest"] = Result("ingest", "docs/s", corpus.docs / elapsed)
    outcome.results["ingest CPU"] = Result("ingest_cpu", "us/doc", (server.cpu() - cpu) * 1e6 / corpus.docs)
    outcome.results["disk"] = Result("disk", "MiB", server.disk())
    outcome.add_memory("peak in ingest", peak)
    outcome.add_memory("after ingest", server.memory())


def _perform(connection: Connection, request: Request) -> tuple[float, list[bytes]]:
    """Milliseconds spent waiting for the server, and the response bodies."""
    elapsed, body = connection.exchange(request.wire)
    bodies = [body]
    if request.kind == "scroll":
        try:
            while (page := json.loads(bodies[-1]))["hits"]["hits"]:
                if len(bodies) > 1000:
                    raise Refused("the scroll does not end")
                more = encode("POST", "/_search/scroll", {"scroll": "1m", "scroll_id": page["_scroll_id"]})
                waited, body = connection.exchange(more)
                elapsed += waited
                bodies.append(body)
            with contextlib.suppress(Refused):  # a finished scroll may be gone already
                connection.call("DELETE", "/_search/scroll", {"scroll_id": page["_scroll_id"]})
        except (ValueError, LookupError, TypeError) as error:
            raise Refused(f"malformed scroll page: {error!r}") from error
    return elapsed, bodies


def _turns(results: dict[str, Result], rounds: Iterable[object]) -> Iterator[tuple[str, Result]]:
    return (turn for _ in rounds for turn in results.items() if not turn[1].failure)


def _warm_up(
    server: Server,
    connection: Connection,
    results: dict[str, Result],
    requests: dict[str, list[Request]],
    seconds: float,
) -> None:
    pools = {name: itertools.chain.from_iterable(itertools.repeat(pool, 10)) for name, pool in requests.items()}
    for name, result in _turns(results, warm_up_rounds(server, ROUNDS)):
        try:
            for _, request in zip(until(seconds / ROUNDS / len(results)), pools[name], strict=False):
                _perform(connection, request)
        except Refused as error:
            result.failure = str(error)


def _time(
    server: Server,
    connection: Connection,
    results: dict[str, Result],
    requests: dict[str, list[Request]],
    seconds: float,
) -> None:
    """Times each operation's requests in order, for up to `seconds`, and keeps every answer."""
    for name, result in _turns(results, range(ROUNDS)):
        batch = requests[name][len(result.latencies) :][: len(requests[name]) // ROUNDS]
        responses = []
        jit, cpu = server.jit_cpu(), server.total_cpu()
        try:
            for _, request in zip(until(seconds / ROUNDS, at_least=6), batch, strict=False):
                responses.append(_perform(connection, request))
        except Refused as error:
            result.failure = str(error)
        result.cpu_s += server.total_cpu() - cpu - (server.jit_cpu() - jit)
        for request, (elapsed, bodies) in zip(batch, responses, strict=False):
            result.latencies.append(elapsed)
            result.answers.append(answers.read(request, bodies))


def _throughput(server: Server, outcome: Outcome, requests: list[Request], plan: Plan) -> None:
    result = outcome.results[f"throughput, {CLIENTS} clients"] = Result("throughput", "searches/s")
    pool = itertools.chain.from_iterable(itertools.repeat(requests, 100))
    kept: dict[int, bytes] = {}
    done = 0
    start, own_cpu = time.perf_counter(), time.process_time()
    try:
        wires = (request.wire for _, request in zip(until(25 * plan.scale), pool, strict=False))
        for position, body in closed_loop(server.address, wires, CLIENTS):
            done += 1
            if position < 5 * plan.requests:
                kept[position] = body
    except Refused as error:
        result.failure = str(error)
        return
    elapsed = time.perf_counter() - start
    if (share := (time.process_time() - own_cpu) / elapsed) > 0.5:
        outcome.notes.append(f"the client took {share:.0%} of a core, so throughput is understated")
    result.value = done / elapsed
    result.answers = [answers.read(requests[position], [kept[position]]) for position in sorted(kept)]


def relevance(server: Server, connection: Connection, outcome: Outcome, corpus: Corpus) -> None:
    """nDCG@10 of plain BM25 on Cranfield, with binary gains, without and with stemming."""
    queries = re.findall(r"(?s)<title>(.*?)</title>", corpora.stored("cranfield/cran.qry.xml.xz"))
    relevant: list[set[str]] = [set() for _ in queries]
    for number, _, key, grade in map(str.split, corpora.stored("cranfield/cranqrel.trec.txt.xz").splitlines()):
        if int(grade) > 0:
            relevant[int(number) - 1].add(key)
    discounts = [1 / math.log2(place + 2) for place in range(10)]
    for analyzer in ("standard", "english"):
        result = outcome.results[f"{analyzer} analyzer"] = Result("relevance", "nDCG@10")
        prose = {"type": "text", "analyzer": analyzer}
        drop(server, INDEX)
        try:
            connection.call("PUT", f"/{INDEX}", Workload({"title": prose, "body": prose}, {}, ()).index_body())
            bulk(server, INDEX, corpus.bodies())
            expect_searchable(connection, INDEX, corpus.docs)
            scores = []
            for query, wanted in zip(queries, relevant, strict=True):
                request = search({"match": {"body": " ".join(query.split())}})
                found = answers.read(request, _perform(connection, request)[1])
                keys = [identity.partition("#")[0] for identity, _ in found.hits]
                gain = sum(discount for discount, key in zip(discounts, keys, strict=False) if key in wanted)
                scores.append(gain / sum(discounts[: len(wanted)]))
            result.value = statistics.fmean(scores)
        except Refused as error:
            result.failure = str(error)
        finally:
            drop(server, INDEX)
