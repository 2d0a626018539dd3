"""kubectl, helm, and waiting."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Callable
from typing import Any, TypeVar

# The tests make and delete these two, and touch no other.
NAMESPACE, OPERATOR_NAMESPACE = "shoal-test", "shoal-test-operator"
PATIENCE_SECONDS = 300

T = TypeVar("T")


class Failed(Exception):
    """A command has, with what it said."""


def run(*command: str, given: str | None = None) -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    if done.returncode:
        raise Failed(f"{shlex.join(command)}: {done.stderr}")
    return done.stdout


def hook(variable: str, argument: str) -> None:
    # Its output is not captured, since it may leave a node running that would hold the pipe open.
    subprocess.run([*shlex.split(os.environ[variable]), argument], check=True, timeout=PATIENCE_SECONDS)


def kubectl(*arguments: str, given: str | None = None, namespace: str = NAMESPACE) -> str:
    return run("kubectl", "--namespace", namespace, *arguments, given=given)


def helm(*arguments: str) -> str:
    return run(os.environ["HELM"], "--namespace", OPERATOR_NAMESPACE, *arguments)


def get(*what: str, namespace: str = NAMESPACE) -> Any:
    return json.loads(kubectl("get", *what, "--output", "json", namespace=namespace))


def patch(what: str, spec: dict[str, Any], *options: str) -> None:
    kubectl("patch", what, "--type", "merge", "--patch", json.dumps({"spec": spec}), *options)


def apply(kind: str, name: str, spec: dict[str, Any], *options: str) -> None:
    manifest = {"apiVersion": "shoal.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    kubectl("apply", "--filename", "-", *options, given=json.dumps(manifest))


def eventually(what: str, probe: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.5)
    return found


def condition(what: str, kind: str = "Ready") -> dict[str, Any]:
    """Empty until the operator has seen the latest spec."""
    found = get(what)
    conditions = found.get("status", {}).get("conditions", [])
    generation = found["metadata"]["generation"]
    return next((it for it in conditions if it["type"] == kind and it["observedGeneration"] == generation), {})


def await_reason(what: str, reason: str, kind: str = "Ready") -> str:
    """Returns the condition's message."""

    def message() -> str | None:
        found = condition(what, kind)
        return str(found["message"]) if found.get("reason") == reason else None

    return eventually(f"{what} is {reason}", message)


def refusal(attempt: Callable[[], object]) -> str:
    try:
        attempt()
    except Failed as failure:
        return str(failure)
    raise AssertionError("it was accepted")
