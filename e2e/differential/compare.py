"""Finds where two answers differ, other than in rounding and in the order of ties."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from client import Json

TOLERANCE = 1e-5
IGNORED = {"took", "_shards", "_index"}


@dataclass(frozen=True)
class Difference:
    path: str
    expected: Any
    found: Any

    @property
    def place(self) -> str:
        """The path without the positions in lists."""
        return re.sub(r"\[.*?\]", "", self.path)


def status_of(status: int, answer: Json) -> int:
    """An answer that lacks a shard counts as a refusal."""
    return 400 if status == 200 and answer["_shards"]["failed"] else status


def compare(expected: tuple[int, Json], found: tuple[int, Json]) -> Iterator[Difference]:
    statuses = status_of(*expected), status_of(*found)
    if statuses == (200, 200):
        yield from values("", expected[1], found[1])
    elif statuses[0] != statuses[1] or statuses[1] >= 500:
        yield Difference(
            "status", *(f"{status} {reason(answer)}" for status, (_, answer) in zip(statuses, (expected, found)))
        )


def reason(answer: Json) -> str:
    causes = answer["error"]["root_cause"] if "error" in answer else answer["_shards"].get("failures", [])
    return str(causes[0]["reason"]) if causes else ""


def values(path: str, expected: Any, found: Any) -> Iterator[Difference]:
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in sorted((expected.keys() | found.keys()) - IGNORED):
            pair = expected.get(key, "(absent)"), found.get(key, "(absent)")
            if key == "hits" and all(isinstance(side, list) for side in pair):
                yield from hits(f"{path}.hits", *pair, is_whole=len(pair[0]) == expected.get("total", {}).get("value"))
            elif key == "buckets" and path.endswith(("significant_terms", "rare_terms")) and "(absent)" not in pair:
                # OpenSearch leaves the order of their ties to chance.
                yield from values(f"{path}.{key}", *(sorted(side, key=lambda it: it["key"]) for side in pair))
            else:
                yield from values(
                    f"{path}.{key}", *(sorted(side) if key == "matched_queries" else side for side in pair)
                )
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for index, items in enumerate(zip(expected, found)):
            yield from values(f"{path}[{index}]", *items)
    elif isinstance(expected, float) and isinstance(found, float):
        if not math.isclose(expected, found, rel_tol=TOLERANCE, abs_tol=1e-9):
            yield Difference(path, expected, found)
    elif expected != found or type(expected) is not type(found):
        yield Difference(path, expected, found)


def hits(path: str, expected: list[Json], found: list[Json], is_whole: bool) -> Iterator[Difference]:
    def rank(hit: Json) -> Any:
        return hit.get("sort", hit.get("_score"))

    def by_id(side: list[Json]) -> dict[str, Json]:
        return {hit["_id"] + str(hit.get("_nested", "")): hit for hit in side}

    left, right = by_id(expected), by_id(found)
    for name in sorted(left.keys() & right.keys()):
        yield from values(f"{path}[_id {name}]", left[name], right[name])
    # A tie at either end of a page may fall on either side of it.
    edges = [] if is_whole else [rank(hit) for hit in expected[:1] + expected[-1:]]
    for name in sorted(left.keys() ^ right.keys()):
        if all(any(values("", edge, rank((left | right)[name]))) for edge in edges):
            yield Difference(f"{path}[_id {name}]", left.get(name, "(absent)"), right.get(name, "(absent)"))
    yield from values(f"{path}.order", [rank(hit) for hit in expected], [rank(hit) for hit in found])
