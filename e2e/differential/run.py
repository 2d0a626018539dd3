"""Sends the same generated searches to Shoal and to OpenSearch, and reports where the answers differ.

Each search also goes to Shoal indices of one shard and of five, under dfs_query_then_fetch. The run creates indices
whose names start with --prefix on both servers, and deletes them. It exits with 1 if a difference is not deliberate.
"""

import argparse
import json
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import corpus
from client import Client, Json
from compare import Difference, compare, status_of
from deliberate import BETWEEN_SHARD_COUNTS, FROM_OPENSEARCH, Rule
from searches import search
from shrink import shrink

REQUESTS_PER_CORPUS = 250


@dataclass(frozen=True)
class Index:
    client: Client
    name: str
    shards: int

    def create(self, settings: Json, mapping: Json, documents: list[Json]) -> None:
        settings = settings | {"number_of_shards": self.shards, "number_of_replicas": 0}
        self.client.require("PUT", f"/{self.name}", {"settings": settings, "mappings": mapping})
        lines = [f"{json.dumps({'index': {'_id': str(each['serial'])}})}\n{json.dumps(each)}\n" for each in documents]
        # Several segments, and no deletions: those count in scores until a merge, which each server times its own way.
        for start in range(0, len(lines), 50):
            self.client.require("POST", f"/{self.name}/_bulk?refresh=true", "".join(lines[start : start + 50]))

    def delete(self) -> None:
        self.client.connection.close()  # An interrupt may have left it within a request.
        self.client.send("DELETE", f"/{self.name}")


@dataclass(frozen=True)
class Pair:
    title: str
    reference: Index
    subject: Index
    search_type: str
    rules: list[Rule]

    def differences(self, body: Json, tally: Counter[str]) -> list[Difference]:
        """Those that no rule explains."""
        path = f"_search?search_type={self.search_type}"
        expected, found = (
            side.client.send("POST", f"/{side.name}/{path}", body) for side in (self.reference, self.subject)
        )
        unexplained, reasons = [], set()
        for difference in compare(expected, found):
            rule = next((rule for rule in self.rules if rule.explains(body, difference)), None)
            if rule:
                reasons.add(f"deliberate: {rule.why}")
            else:
                unexplained.append(difference)
        same = "same" if status_of(*expected) == 200 else "both refuse"
        tally.update(f"{self.title}: {outcome}" for outcome in (["DIFFERENT"] if unexplained else reasons or [same]))
        return unexplained


def report(pair: Pair, body: Json, first: Difference) -> Iterator[str]:
    def like_first(candidate: Json) -> list[Difference]:
        found = pair.differences(candidate, Counter())
        return [each for each in found if each.place == first.place and (each.path != "status" or each == first)]

    small = shrink(body, lambda candidate: bool(like_first(candidate)))
    difference = (like_first(small) or [first])[0]
    yield f"  request  {json.dumps(small, ensure_ascii=False)}"
    yield f"  at       {difference.path}"
    yield f"  expected {json.dumps(difference.expected, ensure_ascii=False)[:400]}"
    yield f"  found    {json.dumps(difference.found, ensure_ascii=False)[:400]}"


def run_corpus(options: argparse.Namespace, seed: int, requests: int, tally: Counter[str]) -> None:
    dice, shoal, name = corpus.Dice(seed), Client(options.shoal), f"{options.prefix}-{seed}"
    settings, mapping, shards = corpus.settings(dice), corpus.mapping(dice), dice.pick(1, 1, 3)
    documents = [corpus.document(dice, serial) for serial in range(corpus.DOCUMENTS)]
    indices = (
        Index(Client(options.peer), name, shards),
        Index(shoal, name, shards),
        Index(shoal, f"{name}-one", 1),
        Index(shoal, f"{name}-five", 5),
    )
    pairs = [
        Pair("against OpenSearch", indices[0], indices[1], "query_then_fetch", FROM_OPENSEARCH),
        Pair("five shards against one", indices[2], indices[3], "dfs_query_then_fetch", BETWEEN_SHARD_COUNTS),
    ]
    with ExitStack() as cleanup:
        for index in indices:
            if not options.keep:
                cleanup.callback(index.delete)
            index.create(settings, mapping, documents)
        for number in range(requests):
            body = search(dice)
            for pair in pairs:
                differences = pair.differences(body, tally)
                if differences and options.reports > 0:
                    options.reports -= 1
                    print(
                        f"{pair.title}, seed {seed}, request {number}",
                        *report(pair, body, differences[0]),
                        sep="\n",
                        flush=True,
                    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shoal", required=True, metavar="URL")
    parser.add_argument("--peer", required=True, metavar="URL", help="an OpenSearch 3.5")
    parser.add_argument("--seed", type=int, default=1, help=f"each {REQUESTS_PER_CORPUS} requests take the next")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--reports", type=int, default=20, help="how many differences to shrink and print")
    parser.add_argument("--prefix", default="differential")
    parser.add_argument("--keep", action="store_true", help="leave the indices, to try a reported request on them")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the indices are still deleted.
    tally: Counter[str] = Counter()
    for seed, done in enumerate(range(0, options.requests, REQUESTS_PER_CORPUS), options.seed):
        run_corpus(options, seed, min(REQUESTS_PER_CORPUS, options.requests - done), tally)
    print(*(f"{count:6} {outcome}" for outcome, count in sorted(tally.items())), sep="\n")
    return int(not tally or any(outcome.endswith("DIFFERENT") for outcome in tally))


if __name__ == "__main__":
    sys.exit(main())
