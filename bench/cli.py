"""Runs the same work on a real OpenSearch (the peer) and on Shoal, checks the answers and prints the ratios."""

import argparse
import contextlib
import dataclasses
import gc
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import corpora
import measure
import metadata
import report
from client import Connection, Refused
from measure import Outcome, Plan
from server import Server
from workloads import WORKLOADS

NAMES = (*WORKLOADS, "relevance", "metadata")
SHARD_STEPS = (100, 1000, 3000, 10_000, 30_000, 100_000)


def _server(spec: str) -> Server:
    try:
        return Server.parse(spec)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _scale(text: str) -> float:
    if not 0.01 <= float(text) <= 20:
        raise argparse.ArgumentTypeError("must be between 0.01 and 20")
    return float(text)


def _requirement(text: str) -> tuple[str, float]:
    group, _, ratio = text.partition("=")
    if group not in report.GROUPS or not float(ratio) > 0:
        raise argparse.ArgumentTypeError(f"must be NAME=RATIO, with one of: {', '.join(report.GROUPS)}")
    return group, float(ratio)


def _shards(text: str) -> list[int]:
    steps = sorted({int(step) for step in text.split(",")})
    if any(step <= 0 or step % metadata.SHARDS_PER_INDEX for step in steps):
        raise argparse.ArgumentTypeError(f"must be positive multiples of {metadata.SHARDS_PER_INDEX}")
    return steps


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="race", description=__doc__, epilog="See also: race corpus --help")
    add = parser.add_argument
    add("--peer", type=_server, metavar="URL,PID,DATA_DIR")
    add("--shoal", type=_server, metavar="URL,PID,DATA_DIR")
    add("--workload", nargs="+", action="extend", choices=(*NAMES, "all"), help="default: logs")
    add("--scale", type=_scale, default=0.2, help="1 is up to 1M documents and 3,000 shards (default: 0.2)")
    add(
        "--warmup",
        type=float,
        metavar="SECONDS",
        help="the least warm-up; a JVM gets up to 8 times as much (default: 50 x scale)",
    )
    add("--only", nargs="+", default=[], metavar="OPERATION", help="leave out the other operations")
    add("--shards", type=_shards, metavar="N,N,...", help="the steps of the metadata workload")
    add(
        "--require",
        type=_requirement,
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=RATIO",
        help="exit 1 if short",
    )
    add("--json", type=Path, metavar="FILE")
    corpora.add_data_option(parser)
    arguments = parser.parse_args()
    if not (arguments.peer or arguments.shoal):
        parser.error("give --peer, --shoal or both")
    if arguments.require and not (arguments.peer and arguments.shoal):
        parser.error("--require needs both servers")
    chosen = arguments.workload or ["logs"]
    arguments.workload = list(NAMES if "all" in chosen else dict.fromkeys(chosen))
    known = {operation for name in arguments.workload if name in WORKLOADS for operation in WORKLOADS[name].operations}
    if unknown := set(arguments.only) - known:
        parser.error(f"no operation {', '.join(sorted(unknown))}; there are: {', '.join(sorted(known))}")
    return arguments


def _write_corpus() -> int:
    parser = argparse.ArgumentParser(
        prog="race corpus", description="Writes bulk NDJSON, for POST /INDEX/_bulk, to stdout."
    )
    parser.add_argument("name", choices=corpora.SOURCES)
    parser.add_argument("--scale", type=_scale, default=0.2, help="at most this many million documents (default: 0.2)")
    parser.add_argument("--mapping", action="store_true", help="write the body for PUT /INDEX instead")
    corpora.add_data_option(parser)
    arguments = parser.parse_args(sys.argv[2:])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if arguments.mapping:
        print(json.dumps(WORKLOADS.get(arguments.name, WORKLOADS["text"]).index_body()))
    else:
        with corpora.prepare(arguments.name, round(1_000_000 * arguments.scale)).path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
    return 0


def _run(name: str, server: Server, plan: Plan) -> Outcome:
    outcome = Outcome()
    corpus = None if name == "metadata" else corpora.prepare(name if name in WORKLOADS else "cranfield", plan.docs)
    start = time.monotonic()
    with contextlib.closing(Connection(server.address)) as connection:
        try:
            if corpus is None:
                metadata.race(server, connection, outcome, plan)
            elif name == "relevance":
                measure.relevance(server, connection, outcome, corpus)
            else:
                measure.race(server, connection, outcome, WORKLOADS[name], corpus, plan)
            server.settle(10)  # so that its clean-up does not slow the next run
        except (Refused, OSError) as error:  # OSError: the process is gone
            outcome.failure = str(error)
    outcome.notes.append(f"took {time.monotonic() - start:.0f} s, ending at load average {os.getloadavg()[0]:.1f}")
    return outcome


def main() -> int:
    if sys.argv[1:2] == ["corpus"]:
        return _write_corpus()
    arguments = _arguments()
    gc.disable()  # a collection in the client would show up in the server's p99
    scale = arguments.scale
    plan = Plan(
        scale=scale,
        warmup_s=50 * scale if arguments.warmup is None else arguments.warmup,
        operations=tuple(arguments.only),
        shards=tuple(arguments.shards or [step for step in SHARD_STEPS if step <= max(100, 5000 * scale)]),
    )
    servers = {name: server for name in ("peer", "shoal") if (server := getattr(arguments, name))}
    required = dict(arguments.require)
    judged: list[report.Row] = []
    workloads = {}
    cold = False
    for name in arguments.workload:
        outcomes = {label: _run(name, server, plan) for label, server in servers.items()}
        rows = report.rows(outcomes)
        print(report.table(name, outcomes, rows), flush=True)
        judged += rows
        cold |= any(outcome.cold for outcome in outcomes.values())
        workloads[name] = {
            "ratios": report.ratios(rows),
            "rows": [dataclasses.asdict(row) for row in rows],
            "servers": {label: {"notes": one.notes, "failure": one.failure} for label, one in outcomes.items()},
        }
    short = report.shortfalls(judged, required)
    if arguments.json:
        whole = {
            "plan": dataclasses.asdict(plan),
            "ratios": report.ratios(judged),
            "short": short,
            "cold": cold,
            "workloads": workloads,
        }
        arguments.json.write_text(json.dumps(whole, indent=1) + "\n")
    print(report.summary(judged, required) + (" (COLD JVM: rerun)" if cold else ""))
    return 1 if short else 0
