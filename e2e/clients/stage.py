"""A fresh Shoal on its default address, and the means to run clients against it."""

import http.client
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

URL = "http://127.0.0.1:9200"
PATIENCE_SECONDS = 300
Command = Sequence[str | Path]


def fetch(method: str, path: str, body: str | None = None, port: int = 9200) -> str:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    connection.request(method, path, body and body.encode(), {"content-type": "application/json"})
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    if response.status >= 300:
        raise ConnectionError(f"{method} {path} answered {response.status}: {text}")
    return text


def call(method: str, path: str, body: object = None) -> Any:
    return json.loads(fetch(method, path, None if body is None else json.dumps(body)))


def fill(index: str, count: int) -> None:
    lines = [line for n in range(count) for line in ({"index": {"_id": n}}, {"n": n, "note": f"Fångst {n}"})]
    answer = fetch("POST", f"/{index}/_bulk?refresh=true", "".join(json.dumps(line) + "\n" for line in lines))
    assert '"errors":false,"items":[' in answer, answer


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(ConnectionError):
            if holds():
                return
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting until {what}")


@dataclass
class Stage:
    clients: Path
    work: Path

    def environment(self) -> dict[str, str]:
        """Nothing of the user's: no proxy, no credentials and no configuration."""
        libraries = ":".join(map(str, self.clients.glob("debian/**/*-linux-gnu*")))
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.work),
            "LANG": "C.UTF-8",
            "LD_LIBRARY_PATH": libraries,
            "NODE_PATH": str(self.clients / "node/node_modules"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "DO_NOT_TRACK": "1",
            "NO_UPDATE_NOTIFIER": "1",
        }

    def run(self, command: Command) -> str:
        """Returns all that the command printed, unless it fails."""
        done = subprocess.run(
            command,
            env=self.environment(),
            cwd=self.work,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    @contextmanager
    def serving(self, name: str, command: Command) -> Iterator[Path]:
        """Runs a program for the length of a block, and gives the file of its output."""
        log = self.work / f"{name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(command, env=self.environment(), cwd=self.work, stdout=output, stderr=output)
        try:
            yield log
            assert process.poll() is None, f"{name} has ended by itself"
        except BaseException:
            print(f"-- {name} said:\n{log.read_text()[-4000:]}")
            raise
        finally:
            process.terminate()
            process.wait(PATIENCE_SECONDS)
