"""JSON over HTTP, to a server on loopback."""

import http.client
import json
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]


class Client:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme != "http" or parts.hostname not in ("127.0.0.1", "localhost", "::1"):
            raise SystemExit(f"{url} is not an http URL on loopback")
        self.connection = http.client.HTTPConnection(parts.netloc, timeout=30)

    def send(self, method: str, path: str, body: Json | str | None = None) -> tuple[int, Json]:
        text = json.dumps(body) if isinstance(body, dict) else body
        self.connection.request(method, path, text and text.encode(), {"content-type": "application/json"})
        try:
            response = self.connection.getresponse()
        except TimeoutError:
            self.connection.close()
            return 504, {"error": {"root_cause": [{"reason": "no answer"}]}}
        return response.status, json.load(response)

    def require(self, method: str, path: str, body: Json | str | None = None) -> None:
        status, answer = self.send(method, path, body)
        if status != 200 or answer.get("errors"):
            faults = [item for item in answer.get("items", []) if "error" in item["index"]] or [answer]
            raise SystemExit(f"{method} {path} on port {self.connection.port} failed: {json.dumps(faults[0])}")
