"""Makes a request smaller for as long as it still shows its difference."""

from collections.abc import Callable, Iterator
from typing import Any

from client import Json

MAX_TRIES = 150
# Without these a request would show differences that are only ties or estimates.
KEPT = {"size", "shard_size", "window_size", "_source", "serial", "hdr", "order", "script"}
HOLD_QUERIES = {"query", "queries", "must", "should", "filter", "must_not", "positive", "negative"}


def inner_queries(query: Any) -> Iterator[Json]:
    for body in query.values() if isinstance(query, dict) else []:
        for key, held in body.items() if isinstance(body, dict) else []:
            if key in HOLD_QUERIES:
                yield from (item for item in (held if isinstance(held, list) else [held]) if isinstance(item, dict))


def smaller(value: Any) -> Iterator[Any]:
    """The value with one part left out, or with a query replaced by one within it. The largest cuts come first."""
    if isinstance(value, list):
        parts = [index for index, item in enumerate(value) if isinstance(item, dict) and "serial" not in item]
        yield from (value[:index] + value[index + 1 :] for index in parts if len(value) > 1)
        yield from ([*value[:index], less, *value[index + 1 :]] for index in parts for less in smaller(value[index]))
    elif isinstance(value, dict):
        keys = [
            key
            for key in value
            if key not in KEPT and not (key == "sort" and ("collapse" in value or value.get("size") == 2))
        ]
        yield from inner_queries(value)
        yield from ({other: item for other, item in value.items() if other != key} for key in keys if len(value) > 1)
        yield from ({**value, key: less} for key in keys for less in smaller(value[key]))


def shrink(body: Json, still_differs: Callable[[Json], bool]) -> Json:
    tries = 0
    while True:
        for candidate in smaller(body):
            tries += 1
            if tries > MAX_TRIES:
                return body
            if still_differs(candidate):
                body = candidate
                break
        else:
            return body
