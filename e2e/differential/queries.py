"""Queries over the corpus.

Scripts vary only in their parameters, since OpenSearch compiles no more than 75 in five minutes.
"""

from typing import Any

from client import Json
from corpus import DOCUMENTS, NUMBERS, TEXTS, Dice

SHOULD_MATCH = [1, 2, -1, "50%", "2<75%"]


def query(dice: Dice, depth: int = 2) -> Json:
    if depth > 0 and dice.chance(0.45):
        return compound(dice, depth - 1)
    made: Json = dice.pick(term_level, term_level, full_text, full_text, full_text, positional, geo, special)(dice)
    return made


def value_of(dice: Dice, field: str) -> Any:
    makers = {
        "count": dice.whole,
        "serial": dice.whole,
        "price": dice.real,
        "at": dice.date,
        "day": dice.date,
        "address": dice.address,
        "span": dice.whole,
    }
    return dice.chance(0.5) if field == "sold" else makers.get(field, dice.word if field in TEXTS else dice.tag)()


def boost(dice: Dice) -> Json:
    return dice.options(boost=[0.5, 2, 3.3])


def term_level(dice: Dice) -> Json:
    field = dice.pick(*TEXTS, *NUMBERS, "tag", "kind", "label", "at", "address", "sold")
    text, ordered = dice.pick(*TEXTS, "tag", "kind", "title.raw"), dice.pick(*NUMBERS, "at", "address", "kind", "span")
    word = value_of(dice, text)
    bounds = {
        bound: value_of(dice, ordered) for bound in (dice.pick("gt", "gte"), dice.pick("lt", "lte")) if dice.chance(0.7)
    }
    if ordered == "at":
        bounds = {bound: date + dice.pick("", "||/d", "||-1w/M") for bound, date in bounds.items()}
        bounds |= dice.options(time_zone=["-05:00", "Europe/Paris"])
    elif ordered == "span":
        bounds = {"gte": (low := dice.whole()), "lt": low + 9, **dice.options(relation=["within", "contains"])}
    loose = boost(dice) | dice.options(case_insensitive=[True])
    fuzzy = dice.options(fuzziness=[1, 2, "AUTO"], prefix_length=[1], transpositions=[False])
    enough = {
        "minimum_should_match_script": {
            "source": "Math.min(params.num_terms, params.n)",
            "params": {"n": dice.randint(1, 2)},
        }
    }
    made: Json = dice.pick(
        {"term": {field: {"value": value_of(dice, field), **boost(dice), **dice.options(_name=["named"])}}},
        {"terms": {field: dice.some(lambda: value_of(dice, field), 4), **boost(dice)}},
        {"terms_set": {"tag": {"terms": sorted(set(dice.some(dice.tag, 4))), **enough}}},
        {"range": {ordered: bounds | boost(dice)}},
        {"range": {ordered: bounds}},
        {"exists": {"field": dice.pick(field, "place", "area", "crew", "nope")}},
        {"ids": {"values": dice.some(lambda: str(dice.randrange(DOCUMENTS)), 5)}},
        {"prefix": {text: {"value": word[:2], **loose}}},
        {"wildcard": {text: {"value": dice.pick("*", "?") + word[1:3] + "*", **loose}}},
        {"regexp": {text: {"value": dice.pick("s.*", "[a-c].+[de]", "(sea|red)s?", ".{3}", "b.*&.*e"), **loose}}},
        {"fuzzy": {text: {"value": word[:-1] + "e", **fuzzy}}},
        {"match_all": boost(dice)},
    )
    return made


def query_text(dice: Dice) -> str:
    def clause() -> str:
        word = dice.word()
        return str(
            dice.pick(
                word,
                word,
                f"+{word}",
                f"-{word}",
                f'"{dice.words(2)}"',
                f'"{dice.words(3)}"~2',
                f"{word[:3]}*",
                f"({dice.words(2)})",
            )
        )

    return " ".join(dice.some(clause, 3))


def full_text(dice: Dice) -> Json:
    field, words = dice.pick(*TEXTS), dice.words(3)
    fields = dice.pick(TEXTS, ["title^2", "body"], ["title", "body^0.5", "kind"], ["t*le"])
    logic = dice.options(operator=["and"], minimum_should_match=SHOULD_MATCH)
    kind = dice.pick("best_fields", "most_fields", "cross_fields", "phrase", "phrase_prefix", "bool_prefix")
    parsed = {"fields": fields, **dice.options(default_operator=["and"]), **boost(dice)}
    extra = dice.pick(
        "",
        f" AND title:{dice.word()}",
        " OR count:[0 TO 9]",
        " NOT kind:red",
        f" {dice.word()}^3",
        " price:>50",
        " stormi~1",
    )
    made: Json = dice.pick(
        {"match": {field: words}},
        {"match": {field: {"query": words, **logic, **boost(dice), **dice.options(zero_terms_query=["all"])}}},
        {"match": {field: {"query": words, "fuzziness": dice.pick(1, "AUTO")}}},
        {"match_phrase": {field: {"query": words, **dice.options(slop=[1, 2, 5])}}},
        {"match_phrase_prefix": {field: {"query": words[:-1], **dice.options(slop=[1])}}},
        {"match_bool_prefix": {field: {"query": words[:-1], **logic}}},
        {"multi_match": {"query": dice.pick(words[:-1], words + " "), "type": "bool_prefix", "fields": ["typed*"]}},
        {
            "multi_match": {
                "query": words,
                "fields": TEXTS if "prefix" in kind else fields,
                "type": kind,
                **logic,
                **dice.options(tie_breaker=[0.3]),
            }
        },
        {"query_string": {"query": query_text(dice) + extra, **parsed}},
        {"simple_query_string": {"query": query_text(dice) + dice.pick("", f" | {dice.word()}"), **parsed}},
        {
            "more_like_this": {
                "fields": TEXTS,
                "like": dice.pick(dice.words(9), [{"_id": "7"}]),
                "min_term_freq": 1,
                "min_doc_freq": 2,
            }
        },
    )
    return made


def positional(dice: Dice) -> Json:
    def term() -> Json:
        return {"span_term": {"body": dice.word()}}

    def near() -> Json:
        return {
            "span_near": {"clauses": dice.some(term, 3, 2), "slop": dice.randrange(6), "in_order": dice.chance(0.5)}
        }

    def rule() -> Json:
        return {"match": {"query": dice.words(2), **dice.options(max_gaps=[0, 3], ordered=[True])}}

    relation = dice.pick("containing", "not_containing", "contained_by", "overlapping", "before", "after")
    intervals = dice.pick(
        rule(),
        {"any_of": {"intervals": dice.some(rule, 3)}},
        {
            "all_of": {
                "intervals": [rule(), {"prefix": {"prefix": "s"}}],
                **dice.options(max_gaps=[4], ordered=[True], filter=[{relation: rule()}]),
            }
        },
    )
    made: Json = dice.pick(
        near(),
        {"span_or": {"clauses": [term(), near()]}},
        {"span_first": {"match": term(), "end": dice.randint(1, 5)}},
        {"span_not": {"include": term(), "exclude": term(), "dist": dice.randrange(3)}},
        {dice.pick("span_containing", "span_within"): {"big": near(), "little": term()}},
        {"intervals": {"body": intervals}},
        {"intervals": {"body": intervals}},
    )
    return made


def geo(dice: Dice) -> Json:
    top_left, bottom_right = dice.pick(dice.box(), [[176, -13], [-177, -20]])
    relation = dice.pick("intersects", "within", "disjoint", "contains")
    made: Json = dice.pick(
        {"geo_bounding_box": {"place": {"top_left": top_left, "bottom_right": bottom_right}}},
        {"geo_distance": {"place": dice.point(), "distance": dice.pick("150km", "300mi", "900km")}},
        {"geo_polygon": {"place": {"points": [dice.box()[0], dice.box()[1], dice.box()[0]]}}},
        {"geo_shape": {"area": {"shape": {"type": "envelope", "coordinates": dice.box()}, "relation": relation}}},
        {"geo_shape": {"area": {"shape": dice.shape()}, **boost(dice)}},
        {"geo_shape": {"place": {"shape": {"type": "envelope", "coordinates": dice.box()}}, **boost(dice)}},
    )
    return made


def crew_query(dice: Dice) -> Json:
    made: Json = dice.pick(
        {"term": {"crew.role": dice.tag()}},
        {"match": {"crew.note": dice.words(2)}},
        {"range": {"crew.age": {"gte": dice.whole()}}},
    )
    return made


def special(dice: Dice) -> Json:
    nested = {"path": "crew", "query": crew_query(dice), **dice.options(score_mode=["sum", "min", "max", "none"])}
    curve = dice.pick(
        {"saturation": {"pivot": 20}}, {"log": {"scaling_factor": 2}}, {"sigmoid": {"pivot": 30, "exponent": 0.7}}
    )
    script = {
        "source": "doc['count'].size() > 0 && doc['count'].value % params.n == 0",
        "params": {"n": dice.randint(2, 5)},
    }
    made: Json = dice.pick(
        {"nested": nested},
        {"nested": nested},
        {"rank_feature": {"field": "rank", **curve, **boost(dice)}},
        {"distance_feature": {"field": "at", "origin": dice.date(), "pivot": "5d"}},
        {"distance_feature": {"field": "place", "origin": dice.point(), "pivot": "200km"}},
        {"script": {"script": script}},
    )
    return made


def function(dice: Dice) -> Json:
    field, scale = dice.pick(("count", 10), ("price", 25), ("day", "10d"), ("place", "3000km"))
    decay = {
        "origin": dice.point() if field == "place" else value_of(dice, field),
        "scale": scale,
        **dice.options(decay=[0.2]),
    }
    factor = {
        "field": "price",
        "missing": 2,
        **dice.options(factor=[1.5], modifier=["log1p", "sqrt", "square", "reciprocal", "ln2p"]),
    }
    made: Json = dice.pick(
        {"weight": dice.real()},
        {"field_value_factor": factor},
        {dice.pick("gauss", "exp", "linear"): {field: decay, **dice.options(multi_value_mode=["max", "avg", "sum"])}},
        {
            "script_score": {
                "script": {"source": "_score + doc['serial'].value / params.n", "params": {"n": dice.real()}}
            }
        },
    )
    return made | dice.options(filter=[term_level(dice)], weight=[2])


def compound(dice: Dice, depth: int) -> Json:
    def inner() -> Json:
        return query(dice, depth)

    kind = dice.pick("bool", "bool", "bool", "dis_max", "boosting", "constant_score", "function_score", "script_score")
    body: Json
    if kind == "bool":
        body = {
            occur: dice.some(inner, 3 if occur == "should" else 1)
            for occur in ("must", "should", "filter", "must_not")
            if dice.chance(0.45)
        }
        body |= dice.options(minimum_should_match=SHOULD_MATCH) if "should" in body else {}
    elif kind == "dis_max":
        body = {"queries": dice.some(inner, 3), **dice.options(tie_breaker=[0.4])}
    elif kind == "boosting":
        body = {"positive": inner(), "negative": inner(), "negative_boost": 0.3}
    elif kind == "constant_score":
        body = {"filter": inner()}
    elif kind == "function_score":
        modes = dice.options(
            score_mode=["sum", "avg", "first", "max", "min"],
            boost_mode=["replace", "sum", "avg", "max", "min"],
            max_boost=[5],
        )
        body = {"query": inner(), "functions": dice.some(lambda: function(dice), 3), **modes}
    else:
        source = "doc['price'].empty ? _score : _score * saturation(doc['price'].value, params.k)"
        body = {"query": inner(), "script": {"source": source, "params": {"k": dice.real()}}}
    return {kind: body | boost(dice)}
