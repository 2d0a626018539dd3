"""Starting a Shoal of the benchmark's own, on loopback."""

import argparse
import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import corpora
import measure
from client import Connection
from server import Server
from workloads import INDEX, LOGS

ROOT = Path(__file__).resolve().parents[1]
CLUSTER_PORT = 19200


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/shoal", help="default: a release build")
    corpora.add_data_option(parser)
    return parser


@contextlib.contextmanager
def directory() -> Iterator[Path]:
    corpora.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=corpora.CACHE) as path:
        yield Path(path)


@contextlib.contextmanager
def shoal(command: Sequence[str | Path], data: Path, *settings: str) -> Iterator[Server]:
    """`command` ends with the binary or its role. The server is stopped by SIGTERM, unless it has ended."""
    options = [f"-E{it}" for it in ("cluster.routing.allocation.disk.threshold_enabled=false", *settings)]
    whole = [*command, "--http=127.0.0.1:0", f"-Epath.data={data}", *options]
    with subprocess.Popen(whole, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"://127.0.0.1:(\d+)", process.stdout.readline() if process.stdout else "")
            if not port:
                raise SystemExit("the server did not start")
            yield Server(("127.0.0.1", int(port[1])), process.pid, data)
        finally:
            process.terminate()


@contextlib.contextmanager
def local_cluster(binary: Path) -> Iterator[Server]:
    settings = {"SHOAL": str(binary), "DATA_NODES": "2", "PORT": str(CLUSTER_PORT)}
    with directory() as data:
        command = [ROOT / "deploy/local-cluster", data]
        with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as process:
            try:
                if not (process.stdout and process.stdout.readline()):
                    raise SystemExit("the cluster did not start")
                yield Server(("127.0.0.1", CLUSTER_PORT), process.pid, data)
            finally:
                process.terminate()


def load_logs(server: Server, corpus: corpora.Corpus, shards: int = 1, clients: int = measure.CLIENTS) -> float:
    """Makes anew the index that the race's operations search. Returns documents a second, until all are searchable."""
    measure.drop(server, INDEX)
    with contextlib.closing(Connection(server.address)) as connection:
        create_logs(connection, INDEX, shards)
        server.settle()
        began = time.perf_counter()
        measure.bulk(server, INDEX, corpus.bodies(), clients)
        measure.expect_searchable(connection, INDEX, corpus.docs)
        return corpus.docs / (time.perf_counter() - began)


def create_logs(connection: Connection, index: str, shards: int = 1, replicas: int = 0) -> None:
    settings = {"number_of_shards": shards, "number_of_replicas": replicas}
    connection.call("PUT", f"/{index}", LOGS.index_body() | {"settings": settings})
    connection.call("GET", f"/_cluster/health/{index}?wait_for_status=green")


def verdict(checks: dict[str, bool]) -> int:
    """Prints what holds and what does not, and returns the exit code."""
    for what, holds in checks.items():
        print(f"{'ok   ' if holds else 'SHORT'} {what}")
    return 0 if all(checks.values()) else 1
