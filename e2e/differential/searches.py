"""Whole search requests."""

from aggregations import aggregations
from client import Json
from corpus import DOCUMENTS, TEXTS, Dice
from queries import crew_query, full_text, query, term_level


def sort(dice: Dice) -> Json:
    order = {"order": dice.pick("asc", "desc")}
    missing = dice.options(missing=["_first", "_last"])
    script = {"source": "doc['serial'].value % params.n", "params": {"n": dice.randint(2, 9)}}
    made: Json = dice.pick(
        {dice.pick("count", "price", "at"): order | missing | dice.options(mode=["min", "max", "avg", "median"])},
        {dice.pick("tag", "label", "address", "sold", "title.raw"): order | missing},
        {"count": order | {"missing": 7, **dice.options(mode=["sum"], numeric_type=["double"])}},
        {"_score": order},
        {
            "_geo_distance": order
            | {"place": dice.point(), **dice.options(unit=["km"], mode=["avg"], distance_type=["plane"])}
        },
        {"crew.age": order | {"nested": {"path": "crew", **dice.options(filter=[crew_query(dice)])}}},
        {"_script": order | {"type": "number", "script": script}},
        {"nope": {"unmapped_type": "long"}},
    )
    return made


def fetch(dice: Dice) -> Json:
    source = "doc['at'].empty ? doc['tag'] : [doc['at'].value.plusDays(params.n), params._source.kind]"
    highlight = {
        "fields": {dice.choice(TEXTS): dice.options(type=["plain"], number_of_fragments=[0, 2], fragment_size=[30])}
    }
    made: Json = dice.pick(
        {"_source": dice.pick(True, ["t*", "crew.age"], {"excludes": ["crew", "b*"]})},
        {
            "fields": dice.sample(
                ["title", "tag", "label", "count", "price", "at", "address", "place", "span", "sold"], 3
            )
        },
        {
            "docvalue_fields": [
                *dice.sample(["tag", "count", "price", "at", "address", "sold"], 2),
                {"field": "serial", "format": "000.0"},
            ]
        },
        {"script_fields": {"made": {"script": {"source": source, "params": {"n": dice.whole()}}}}},
        {"highlight": highlight, "query": full_text(dice)},
        {"query": {"nested": {"path": "crew", "query": crew_query(dice), "inner_hits": {}}}},
    )
    return made


def suggester(dice: Dice) -> Json:
    misspelt = " ".join(word[:-1] + "x" for word in dice.some(dice.word, 2))
    made: Json = dice.pick(
        {
            "text": misspelt,
            "term": {"field": "body", **dice.options(suggest_mode=["always", "popular"], sort=["frequency"])},
        },
        {"text": misspelt, "phrase": {"field": "body", **dice.options(max_errors=[2], confidence=[0])}},
        {"prefix": dice.word()[:3], "completion": {"field": "name", **dice.options(size=[2], fuzzy=[{}])}},
    )
    return made


def search(dice: Dice) -> Json:
    body: Json = {"query": query(dice), "size": dice.pick(DOCUMENTS, 10), "_source": False}
    kind = dice.pick("query", "query", "query", "sort", "aggs", "aggs", "fetch", "other")
    # Where ties would decide what is returned, and not only its order, the last sort breaks them.
    total = [*dice.some(lambda: sort(dice), 2), {"serial": "asc"}]
    if kind == "sort":
        body |= {"sort": dice.pick(total, total[:-1]), **dice.options(track_scores=[True], **{"from": [4]})}
    elif kind == "aggs":
        body |= {"size": 0, "query": dice.pick({"match_all": {}}, body["query"]), "aggs": aggregations(dice)}
    elif kind == "fetch":
        body |= fetch(dice)
    elif kind == "other":
        rescore = {
            "rescore_query": query(dice, 0),
            **dice.options(query_weight=[0.5], score_mode=["multiply", "max", "avg"]),
        }
        groups = {"name": "group", "size": 2, "sort": ["serial"], "_source": False}
        body |= dice.pick(
            {"post_filter": term_level(dice), "aggs": aggregations(dice, 0)},
            {"min_score": dice.pick(0.731, 1.913)},
            {"sort": total, "collapse": {"field": dice.pick("kind", "serial"), **dice.options(inner_hits=[groups])}},
            {"sort": [{"kind": dice.pick("asc", "desc")}, "serial"], "search_after": [dice.tag(), dice.whole()]},
            {"rescore": {"window_size": DOCUMENTS, "query": rescore}},
            {"size": 0, "suggest": {"made": suggester(dice)}},
        )
    return body
