#!/usr/bin/env python3
"""Sends random searches to an OpenSearch, and prints them with its answers for src/tests/recorded.rs.

usage: record-answers.py URL INDEX SEED COUNT > answers.jsonl
The index is created, and deleted at the end.
"""

import json
import random
import sys
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from typing import Any

Json = Any
WORDS = ["fox", "box", "dog", "big", "new", "york", "ny", "quick", "fast", "the", "brown", "brawn", "frown", "foxes"]
TAGS = ["red", "Red", "reed", "green", "blue sky", "a1", "a07", "a12", "é"]
TEXT = {"type": "text"}
SETTINGS = {
    "number_of_replicas": 0,
    "similarity": {"flat": {"type": "BM25", "k1": 2, "b": 0.2}},
    "analysis": {
        "filter": {"same": {"type": "synonym_graph", "synonyms": ["ny, new york", "quick, fast"]}},
        "analyzer": {"synonyms": {"tokenizer": "standard", "filter": ["lowercase", "same"]}},
    },
}
PROPERTIES = {
    "a": TEXT,
    "b": TEXT,
    "stop": {**TEXT, "analyzer": "stop"},
    "syn": {**TEXT, "analyzer": "standard", "search_analyzer": "synonyms"},
    "flat": {**TEXT, "similarity": "flat"},
    "plain": {**TEXT, "similarity": "boolean"},
    "fast": {**TEXT, "index_prefixes": {}, "index_phrases": True},
    "typed": {"type": "search_as_you_type"},
    "tag": {"type": "keyword"},
    "n": {"type": "integer"},
    "day": {"type": "date"},
    "on": {"type": "boolean"},
    "at": {"type": "geo_point"},
    "rank": {"type": "rank_feature"},
    "span": {"type": "integer_range"},
    "kin": {"type": "join", "relations": {"parent": "child"}},
    "o": {
        "type": "nested",
        "properties": {
            "t": TEXT,
            "n": {"type": "long"},
            "i": {"type": "nested", "properties": {"n": {"type": "long"}}},
        },
    },
}
TEXTS = ["a", "a", "b", "stop", "syn", "flat", "plain", "fast", "typed"]
between = random.randint


def pick(options: Sequence[Json]) -> Json:
    return random.choice(options)


def several(make: Callable[[], Json], least: int, most: int) -> list[Json]:
    return [make() for _ in range(between(least, most))]


def word() -> str:
    return random.choice(WORDS)


def words(least: int = 1, most: int = 3) -> str:
    return " ".join(several(lambda: pick([*WORDS, "new york"]), least, most))


def point() -> list[float]:
    return [round(random.uniform(-180, 180), 3), round(random.uniform(-88, 88), 3)]


def day() -> str:
    return f"2024-0{between(1, 3)}-{between(10, 28)}"


def some(**options: list[Json]) -> Json:
    return {key: pick(values) for key, values in options.items() if random.random() < 0.4}


def document(number: int) -> Json:
    def inner() -> Json:
        return {"t": words(), "n": between(0, 9), "i": several(lambda: {"n": between(0, 9)}, 0, 2)}

    fields = {name: words(1, 12) for name in TEXTS} | {
        "tag": several(lambda: pick(TAGS), 1, 2),
        "n": several(lambda: between(0, 9), 1, 3),
        "day": day(),
        "on": pick([True, False]),
        "at": several(point, 1, 2),
        "rank": between(1, 200),
        "span": {"gte": between(0, 4), "lte": between(4, 9)},
        "o": several(inner, 0, 3),
    }
    kin = "parent" if number < 8 else {"name": "child", "parent": str(between(0, 8))}
    return {key: value for key, value in fields.items() if random.random() < 0.85} | {"kin": kin}


def fields() -> list[str]:
    return [name + pick(["", "^2"]) for name in random.sample(["a", "b", "stop", "syn", "tag"], between(1, 3))]


def classic(depth: int = 1) -> str:
    def clause() -> Json:
        if depth and random.random() < 0.2:
            return f"{pick(['', 'b:', '-'])}({classic(depth - 1)}){pick(['', '^2'])}"
        marked = [f'"{words(2)}"', f'"{words(2)}"~2', "Fo*", "?ox", "brwn~", "fax~1", "/f.*x/", "[big TO fox}", "*"]
        typed = ["n:>4", "n:[2 TO 5]", "tag:red", "_exists_:day", "on:true", "day:<=2024-02-15", f"b:{word()}^3"]
        return pick(["", "", "", "+", "-", "NOT "]) + pick([word(), word(), words(), pick(marked), pick(typed)])

    return str(clause() + "".join(several(lambda: pick([" ", " ", " AND ", " OR "]) + clause(), 0, 3)))


def simple() -> str:
    marks = ["+", "|", "-", "(", ")", '"', "*", "~1 ", "~ ", "\\", " ", " ", " ", " "]
    return "".join(several(lambda: word() + pick(marks) + pick(["", " ", pick(marks)]), 1, 5))


def full_text() -> Json:
    terms = some(operator=["and"], minimum_should_match=[2, "60%"], auto_generate_synonyms_phrase_query=[False])
    strings = some(default_operator=["and"], minimum_should_match=[2], analyze_wildcard=[True])
    kinds = ["best_fields", "most_fields", "cross_fields", "phrase", "phrase_prefix", "bool_prefix"]
    field, typed = pick(TEXTS), f"{words(0, 2)} {word()[: between(1, 4)]}"
    like = {"like": words(3, 6), "min_term_freq": 1, "min_doc_freq": 1, **some(boost_terms=[2], unlike=["fox"])}
    return pick(
        [
            {"match": {field: {"query": words(), **terms, **some(fuzziness=["AUTO", 1], prefix_length=[1])}}},
            {"match_phrase": {field: {"query": words(), **some(slop=[1, 3])}}},
            {"match_phrase_prefix": {field: {"query": typed, **some(slop=[2])}}},
            {"match_bool_prefix": {field: {"query": typed, **some(operator=["and"], minimum_should_match=[2])}}},
            {
                "multi_match": {
                    "query": words(),
                    "fields": fields(),
                    "type": pick(kinds),
                    **terms,
                    **some(tie_breaker=[0.3]),
                }
            },
            {"combined_fields": {"query": words(), "fields": ["a", pick(["b", "b^2"])], **some(operator=["and"])}},
            {"common": {"a": {"query": words(2, 4), "cutoff_frequency": 12}}},
            {"query_string": {"query": classic(), "default_field": field, **strings}},
            {"query_string": {"query": classic(), "fields": fields(), **strings, **some(type=kinds[:3])}},
            {"simple_query_string": {"query": simple(), "fields": fields(), **strings}},
            {"more_like_this": {"fields": random.sample(["a", "b"], between(1, 2)), **like}},
        ]
    )


def regexp(depth: int = 2) -> Json:
    if depth == 0:
        return pick(
            [".", ".*", "@", "e", "re", "d", "[a-f]", "[^r]", "a<1-12>", "a<01-10>", "\\d", "\\w+", '"e s"', "#"]
        )
    one, other = regexp(depth - 1), regexp(depth - 1)
    return pick(
        [one + other, one + ".*", f"({one}|{other})", f"({one}&{other})", f"~({one})", f"({one}){{1,2}}", f"({one})?"]
    )


def term_level() -> Json:
    rewrite = some(rewrite=["scoring_boolean", "top_terms_2", "top_terms_boost_2", "top_terms_blended_freqs_3"])
    left, top = point()
    corners = {"top_left": [left, top], "bottom_right": [point()[0], max(-90, top - 70)]}
    return pick(
        [
            {
                "fuzzy": {
                    "a": {
                        "value": pick(["fxo", "brwn", "ne"]),
                        **some(fuzziness=[1, 2], transpositions=[False]),
                        **rewrite,
                    }
                }
            },
            {"prefix": {pick(["a", "tag"]): {"value": pick(["f", "br", "re"]), **rewrite}}},
            {"prefix": {"fast": pick(["f", "br"])}},
            {"script": {"script": "doc['n'].size() > 1 && doc['n'][1] > 4"}},
            {
                "regexp": {
                    "tag": {
                        "value": regexp(),
                        **some(
                            case_insensitive=[True],
                            flags=["ALL|COMPLEMENT", "COMPLEMENT|INTERSECTION|INTERVAL", "NONE"],
                        ),
                    }
                }
            },
            {"terms_set": {"a": {"terms": random.sample(WORDS, 6), "minimum_should_match_field": "n"}}},
            {"range": {"span": {"gte": between(0, 4), "lt": between(5, 9), **some(relation=["within", "contains"])}}},
            {"term": pick([{"on": True}, {"span": 3}, {"kin": "child"}, {"tag": "red"}])},
            {"geo_distance": {"at": point(), "distance": f"{between(1, 9)}000km"}},
            {"geo_bounding_box": {"at": corners}},
            {"geo_polygon": {"at": {"points": several(point, 3, 4)}}},
            {
                "distance_feature": pick(
                    [
                        {"field": "day", "origin": day(), "pivot": "7d"},
                        {"field": "at", "origin": point(), "pivot": "900km"},
                    ]
                )
            },
            {
                "rank_feature": {
                    "field": "rank",
                    **pick([{}, {"log": {"scaling_factor": 2}}, {"sigmoid": {"pivot": 9, "exponent": 0.6}}]),
                }
            },
            {"parent_id": {"type": "child", "id": str(between(0, 7))}},
        ]
    )


def span(depth: int = 2) -> Json:
    if depth == 0:
        return pick([{"span_term": {"a": word()}}, {"span_multi": {"match": {"prefix": {"a": pick("fb")}}}}])

    def inner() -> Json:
        return span(between(0, depth - 1))

    return pick(
        [
            {"span_near": {"clauses": several(inner, 2, 3), "slop": between(0, 4), "in_order": pick([True, False])}},
            {"span_near": {"clauses": [inner(), {"span_gap": {"a": 1}}, inner()], "slop": between(0, 2)}},
            {"span_or": {"clauses": several(inner, 1, 3)}},
            {"span_first": {"match": inner(), "end": between(1, 5)}},
            {"span_not": {"include": inner(), "exclude": inner(), **some(pre=[1], post=[2])}},
            {pick(["span_containing", "span_within"]): {"big": inner(), "little": span(0)}},
        ]
    )


def interval(depth: int = 2) -> Json:
    arrangement = some(mode=["ordered", "ordered", "unordered_no_overlap"], max_gaps=[0, 1, 3])
    if depth == 0:
        return pick([{"match": {"query": words(1, 2), **arrangement}}, {"prefix": {"prefix": pick("fb")}}])
    relations = "containing not_containing contained_by not_contained_by overlapping not_overlapping before after"
    body = {"intervals": several(lambda: interval(between(0, depth - 1)), 1, 2)}
    body |= some(
        filter=[
            {pick(relations.split()): interval(0)},
            {"script": {"source": "interval.start > 1 && interval.gaps < 2"}},
        ]
    )
    return pick([{"all_of": body | arrangement}, {"any_of": body}])


def function() -> Json:
    curve, mode = pick(["gauss", "exp", "linear"]), some(multi_value_mode=["max", "avg", "sum"])
    return some(filter=[term_level()], weight=[0.5, 3]) | pick(
        [
            {"weight": 2},
            {"script_score": {"script": "_score + doc['tag'].size()"}},
            {
                "field_value_factor": {
                    "field": "n",
                    "missing": 2,
                    **some(factor=[1.5], modifier=["log1p", "ln2p", "sqrt"]),
                }
            },
            {curve: {"n": {"origin": 3, "scale": 4, **some(offset=[1], decay=[0.2])}, **mode}},
            {curve: {"day": {"origin": day(), "scale": "20d"}}},
            {curve: {"at": {"origin": point(), "scale": "9000km", **some(offset=["100km"])}, **mode}},
        ]
    )


def query(depth: int = 1) -> Json:
    if depth == 0 or random.random() < 0.55:
        return pick(
            [
                full_text,
                full_text,
                full_text,
                term_level,
                span,
                lambda: {"intervals": {pick(["a", "b"]): interval()}},
            ]
        )()
    modes, boost = ["multiply", "sum", "avg", "max", "min"], some(boost=[2])
    scoring = some(score_mode=[*modes, "first"], boost_mode=[*modes, "replace"], max_boost=[1.5], min_score=[1.013])
    joining = some(score_mode=["none", "sum", "max", "min", "avg"]) | boost
    deep = {"nested": {"path": "o.i", "query": {"range": {"o.i.n": {"gte": between(0, 9)}}}, **joining}}
    inside = pick([{"match": {"o.t": words()}}, {"bool": {"should": [deep, {"match": {"o.t": word()}}]}}])
    return pick(
        [
            {"bool": {pick(["must", "should", "should", "filter", "must_not"]): query(0) for _ in range(3)} | boost},
            {"function_score": {"query": query(0), "functions": several(function, 0, 3), **scoring, **boost}},
            {"function_score": {"functions": several(function, 1, 2), **scoring}},
            {
                "script_score": {
                    "query": query(0),
                    "script": {"source": "_score * 2 + doc['n'].size()"},
                    **some(min_score=[2.013]),
                    **boost,
                }
            },
            {"boosting": {"positive": query(0), "negative": query(0), "negative_boost": 0.3, **boost}},
            pick([deep, {"nested": {"path": "o", "query": inside, **joining}}]),
            {"has_child": {"type": "child", "query": query(0), **joining, **some(min_children=[2], max_children=[3])}},
            {"has_parent": {"parent_type": "parent", "query": query(0), **some(score=[True]), **boost}},
        ]
    )


def sort() -> Json:
    order, mode = some(order=["asc", "desc"]), some(mode=["min", "max", "avg"])
    outer = {"path": "o", **some(filter=[{"match": {"o.t": words()}}])}
    return pick(
        [
            {"_geo_distance": {"at": several(point, 1, 2), **order, **mode, **some(unit=["km"])}},
            {"o.n": {"nested": outer, **order, **mode, **some(missing=["_first", 4])}},
            {"o.i.n": {"nested": outer | {"nested": {"path": "o.i"}}, **order, **mode}},
            {"day": {"numeric_type": "date_nanos", "missing": 0, **order}},
            {"_script": {"type": pick(["number", "string"]), "script": "doc['n'].size() * 5", **order}},
            {pick(["n", "tag"]): order},
        ]
    )


def main() -> None:
    url, index, seed, count = sys.argv[1:]
    random.seed(int(seed))

    def send(method: str, path: str, body: Json = None) -> Json:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"{url}/{index}{path}", data, {"content-type": "application/json"}, method=method
        )
        try:
            return json.load(urllib.request.urlopen(request))
        except urllib.error.HTTPError as refusal:
            return json.load(refusal)

    def show(line: Json) -> None:
        print(json.dumps(line, separators=(",", ":")))

    setup = {"settings": SETTINGS, "mappings": {"properties": PROPERTIES}}
    if not send("PUT", "", setup).get("acknowledged"):
        sys.exit(f"could not create {index}")
    try:
        documents = [document(number) for number in range(24)]
        for number, source in enumerate(documents):
            send("PUT", f"/_doc/{number}?routing=one", source)
        send("POST", "/_refresh")
        show(setup | {"documents": documents})
        for _ in range(int(count)):
            body = {"query": query()} if random.random() < 0.93 else {"sort": [sort()]}
            answer = send("POST", "/_search", body | {"size": len(documents), "_source": False})
            hits = answer.get("hits", {}).get("hits")
            shown = None if hits is None else {hit["_id"]: hit.get("sort", [hit["_score"]])[0] for hit in hits}
            # A 500 is a fault of OpenSearch's, and no answer.
            if answer.get("status", 200) < 500:
                show(body | {"hits": shown})
    finally:
        send("DELETE", "")


if __name__ == "__main__":
    main()
