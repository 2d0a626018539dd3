#!/usr/bin/env python3
"""Asks an OpenSearch on loopback again for each answer in src/tests/answers.jsonl: `record-pipelines.py PORT`.

A line is `[processors, source, answer]`. To add a case, add a line without its answer.
"""

import json
import sys
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

ANSWERS = Path(__file__).parent / "src/tests/answers.jsonl"


def ask(server: HTTPConnection, processors: Any, source: Any) -> Any:
    body = {"pipeline": {"processors": processors}, "docs": [{"_source": source}]}
    server.request("POST", "/_ingest/pipeline/_simulate", json.dumps(body), {"content-type": "application/json"})
    reply = json.load(server.getresponse())
    if "error" in reply:
        return {"refused": [reply["error"]["type"], reply["error"]["reason"]]}
    result = reply["docs"][0]
    if result is None:
        return None
    if "error" in result:
        return {"failed": [result["error"]["type"], result["error"]["reason"]]}
    document = result["doc"]
    metadata = {key: value for key, value in document.items() if key not in ("_source", "_ingest") and value != key}
    return {"source": document["_source"], **metadata}


def main() -> None:
    server = HTTPConnection("127.0.0.1", int(sys.argv[1]))
    cases = [json.loads(line)[:2] for line in ANSWERS.read_text().splitlines()]
    lines = [json.dumps([*case, ask(server, *case)], ensure_ascii=False, separators=(",", ":")) for case in cases]
    ANSWERS.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
