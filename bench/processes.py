"""A cluster of the benchmark's own, one process at a time, on loopback."""

import contextlib
import re
import resource
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import launch
from client import Connection, Refused
from server import Server

# What a service gets unless somebody raises it.
DEFAULT_OPEN_FILES = 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(condition: Callable[[], object], limit_s: float, pause_s: float = 0.02) -> float:
    """The seconds until the condition holds. A refusal counts as not yet."""
    began = time.perf_counter()
    while time.perf_counter() - began < limit_s:
        with contextlib.suppress(Refused):
            if condition():
                return time.perf_counter() - began
        time.sleep(pause_s)
    raise SystemExit(f"a condition did not come to hold within {limit_s:.0f} s")


@dataclass
class Cluster:
    binary: Path
    directory: Path
    etcd_url: str = ""
    running: dict[str, subprocess.Popen[str]] = field(default_factory=dict)

    def start_etcd(self) -> Server:
        program = subprocess.check_output([launch.ROOT / "deploy/find-program", "etcd"], text=True).strip()
        port, peers, data = free_port(), f"http://127.0.0.1:{free_port()}", self.directory / "etcd"
        self.etcd_url = f"http://127.0.0.1:{port}"
        clients = [f"--{flag}-client-urls={self.etcd_url}" for flag in ("listen", "advertise")]
        members = [f"--{flag}-peer-urls={peers}" for flag in ("listen", "initial-advertise")]
        process = self._run(
            "etcd", [program, f"--data-dir={data}", *clients, *members, f"--initial-cluster=default={peers}"]
        )
        with contextlib.closing(Connection(("127.0.0.1", port))) as connection:
            wait_for(lambda: connection.call("GET", "/health")["health"] == "true", 30)
        return Server(("127.0.0.1", port), process.pid, data)

    def start(self, role: str, name: str, *settings: str, open_files: int | None = None) -> Server:
        """The role `serve` is a lone server."""
        options = [f"--name={name}", "--http=127.0.0.1:0", *(f"-E{it}" for it in settings)]
        options += [] if role == "serve" else [f"--etcd={self.etcd_url}", "--grpc=127.0.0.1:0"]
        options += [f"--data={self.directory / name}"] if role in ("serve", "data") else []
        process = self._run(name, [str(self.binary), role, *options], open_files)
        port = re.search(r"://127.0.0.1:(\d+)", process.stdout.readline() if process.stdout else "")
        if not port:
            raise SystemExit(f"{name} did not start")
        return Server(("127.0.0.1", int(port[1])), process.pid, self.directory / name)

    def stop(self, name: str, *, kill: bool = False) -> None:
        with self.running.pop(name) as process:
            process.kill() if kill else process.terminate()

    def _run(self, name: str, command: list[str], open_files: int | None = None) -> subprocess.Popen[str]:
        limit = ["prlimit", f"--nofile={open_files}"] if open_files else []
        with (self.directory / f"{name}.log").open("a") as log:
            self.running[name] = subprocess.Popen([*limit, *command], stdout=subprocess.PIPE, stderr=log, text=True)
        return self.running[name]


@contextlib.contextmanager
def cluster(binary: Path) -> Iterator[Cluster]:
    """Also lets this process, and those that it starts, have a connection for each of a thousand nodes or clients."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with launch.directory() as directory:
        started = Cluster(binary, directory)
        try:
            yield started
        finally:
            for name in reversed(list(started.running)):
                started.stop(name, kill=True)
