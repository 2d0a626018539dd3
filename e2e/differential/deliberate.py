"""The differences that are meant. Every other one fails the run."""

import json
import re
from dataclasses import dataclass

from client import Json
from compare import Difference


@dataclass(frozen=True)
class Rule:
    why: str
    request: str
    """A pattern that the request's JSON holds."""
    place: str = ""
    """A pattern that the place of the difference holds."""
    expected: str = ""
    """A pattern that the expected value holds."""

    def explains(self, body: Json, difference: Difference) -> bool:
        pairs = (
            (self.request, json.dumps(body)),
            (self.place, difference.place),
            (self.expected, str(difference.expected)),
        )
        return all(re.search(pattern, text) for pattern, text in pairs)


FROM_OPENSEARCH = [
    Rule("OpenSearch refuses a decay on a scaled_float", "function_score", "^status$", "^400 .*ScaledFloatFieldType"),
    Rule("OpenSearch gives an inner rare_terms the wrong documents", "", r"buckets.*rare_terms\.buckets\.\w+\."),
    Rule(
        "OpenSearch gives an inner adjacency_matrix the wrong documents",
        "",
        r"buckets.*adjacency_matrix\.buckets\.\w+\.",
    ),
    Rule(
        "OpenSearch cuts or fills the buckets within an auto_date_histogram before it joins them",
        "",
        r"auto_date_histogram\.buckets\.(.*\.)?(multi_terms|terms|date_histogram)\.",
    ),
    Rule(
        "OpenSearch resets [max_doc_count] when it rewrites a filter within rare_terms",
        r'"max_doc_count": 3}, "aggs": .*"filters?"',
        r"rare_terms\.buckets$",
    ),
    Rule(
        "OpenSearch never answers some sorts of several shards by date_nanos", r'"sort": \[{"at"', "^status$", "^504 "
    ),
    Rule("OpenSearch does not highlight more_like_this", "more_like_this", r"\.highlight$", r"^\(absent\)$"),
    Rule("OpenSearch says [terminated_early] of a search that it counted in full", "", "^.terminated_early$"),
    Rule("OpenSearch adds an empty [meta] when it rewrites a filter", "", "^.aggregations.*meta$", "^{}$"),
    Rule("OpenSearch's background leaves out shards that lack the bucket", "", "buckets.*significant_terms"),
    Rule("OpenSearch fails with a Java exception", "", "^status$", "^500 |ConjunctionDISI|array_index_out_of_bounds"),
    Rule(
        "OpenSearch ignores [plane] in an ascending sort by metres",
        r'"_geo_distance": {"order": "asc"[^]]*"plane"',
        "^.hits",
    ),
    Rule("a [plane] distance takes the short way over the dateline", '"plane"', "^.hits"),
]

BETWEEN_SHARD_COUNTS = [
    Rule("each shard chooses terms from its own dictionary", "fuzz|~1|phrase_prefix|more_like_this|suggest", r"^\."),
    Rule("only the shards that have a bucket list its empty terms", '"min_doc_count": 0', r"buckets.*\.terms\.buckets"),
    Rule("each shard counts the background of only the terms that it found", "significant_terms", "significant_terms"),
]
