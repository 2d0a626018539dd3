"""Aggregations over the corpus. Each is named after its type, so that a difference says where it is."""

from client import Json
from corpus import NUMBERS, Dice
from queries import term_level

ZONES = ["America/New_York", "Europe/Paris", "+05:30"]


def aggregations(dice: Dice, depth: int = 2, is_top: bool = True) -> Json:
    made = dice.some(lambda: bucket(dice, depth - 1, is_top) if depth > 0 and dice.chance(0.65) else metric(dice), 2)
    return {next(iter(aggregation)): aggregation for aggregation in made}


def numbers(dice: Dice) -> Json:
    doubled = {"field": "count", "script": {"source": "_value * params.n", "params": {"n": dice.randint(2, 4)}}}
    return doubled if dice.chance(0.1) else {"field": dice.choice(NUMBERS), **dice.options(missing=[3])}


def metric(dice: Dice) -> Json:
    scripted = {
        "init_script": "state.sum = 0L",
        "map_script": "for (n in doc['count']) { state.sum += n }",
        "combine_script": "state.sum",
        "reduce_script": "long sum = 0; for (part in states) { sum += part ?: 0 } sum",
    }
    made: Json = dice.pick(
        {dice.pick("min", "max", "sum", "avg"): numbers(dice)},
        {dice.pick("stats", "extended_stats"): numbers(dice)},
        {dice.pick("min", "max"): {"field": "at", **dice.options(format=["yyyy-MM-dd"])}},
        {
            dice.pick("value_count", "cardinality"): {
                "field": dice.pick("tag", "count", "price", "address", "at", "sold")
            }
        },
        {"weighted_avg": {"value": {"field": "count"}, "weight": {"field": "price", **dice.options(missing=[1])}}},
        {"top_hits": {"size": 2, "sort": [{"serial": dice.pick("asc", "desc")}], "_source": ["kind"]}},
        {dice.pick("geo_bounds", "geo_centroid"): {"field": "place"}},
        {"percentiles": {"field": "serial", "percents": [10, 50, 99], "hdr": {}}},
        {"scripted_metric": scripted},
    )
    return made


def pipeline(dice: Dice) -> Json:
    """For the buckets of a histogram that has a metric named `sum`."""
    path = {"buckets_path": dice.pick("sum", "_count")}
    gaps = dice.options(gap_policy=["insert_zeros"])
    both = {"buckets_path": {"a": "sum", "n": "_count"}}
    made: Json = dice.pick(
        {"derivative": path | gaps},
        {"cumulative_sum": path},
        {"serial_diff": path | gaps | {"lag": 2}},
        {
            "moving_fn": path
            | gaps
            | {"window": 3, "script": "MovingFunctions.linearWeightedAvg(values)", **dice.options(shift=[1])}
        },
        {"moving_avg": path | {"window": 3, "model": dice.pick("simple", "linear", "ewma", "holt")}},
        {"bucket_script": both | gaps | {"script": "params.a / (params.n + 1)"}},
        {"bucket_selector": both | {"script": "params.n > 2"}},
        {"bucket_sort": {"sort": [{"_count": "desc"}, {"_key": "asc"}], "size": 3}},
    )
    return made


def bucket(dice: Dice, depth: int, is_top: bool) -> Json:
    field = dice.pick("tag", "kind", "label", "count", "price", "sold", "address", "at")
    # No shard has more terms than this, so the counts are exact however the documents are spread.
    exact = {"size": dice.pick(3, 20), "shard_size": 500}
    order = dice.options(order=[{"_key": "desc"}, {"_count": "asc"}])
    filtered = (
        dice.options(include=["b.*", ["red", "teal"]], exclude=[".*e"], missing=["?"], min_doc_count=[0, 3])
        if field in ("tag", "kind")
        else {}
    )
    if isinstance(filtered.get("include"), list):
        filtered.pop("exclude", None)
    interval = dice.pick(
        {"calendar_interval": dice.pick("day", "week", "month", "quarter")}, {"fixed_interval": dice.pick("36h", "7d")}
    )
    dates = {"field": "at", **interval, **dice.options(time_zone=ZONES, format=["yyyy-MM-dd HH:mm"])}
    histogram = {"field": dice.choice(NUMBERS), "interval": dice.pick(7, 12.5, 30)}
    ranges = [{"to": (low := dice.whole())}, {"from": low, "to": low + 20.5}, {"from": dice.whole(), "key": "rest"}]
    keyed = dice.options(keyed=[True])
    choices: list[Json] = [
        {"terms": {"field": field, **exact, **order, **filtered}},
        {
            "terms": {"field": field, **exact, "order": [{"max": "desc"}, {"_key": "asc"}]},
            "aggs": {"max": {"max": {"field": "serial"}}},
        },
        {"multi_terms": {"terms": [{"field": "kind"}, {"field": dice.pick("sold", "count")}], **exact}},
        # Not `count`: here OpenSearch counts a document twice if it has the same number twice.
        {"rare_terms": {"field": dice.pick("price", "tag"), "max_doc_count": 3}},
        {
            "significant_terms": {
                "field": "tag",
                "size": 20,
                "shard_size": 500,
                "min_doc_count": 2,
                **dice.pick({}, {"chi_square": {}}, {"gnd": {}}),
            }
        },
        {
            "histogram": histogram
            | order
            | keyed
            | dice.options(offset=[2], min_doc_count=[1], extended_bounds=[{"min": -30, "max": 60}])
        },
        {"date_histogram": dates | dice.options(offset=["+6h"], min_doc_count=[1])},
        {"auto_date_histogram": {"field": "day", "buckets": dice.pick(3, 10), **dice.options(time_zone=ZONES)}},
        {"range": {**numbers(dice), "ranges": ranges, **keyed}},
        {
            "date_range": {
                "field": "at",
                "ranges": [{"to": dice.date()}, {"from": dice.date() + "||/w"}],
                **keyed,
                **dice.options(time_zone=ZONES),
            }
        },
        {"ip_range": {"field": "address", "ranges": [{"mask": "10.0.1.0/24"}, {"from": dice.address()}]}},
        {
            "geo_distance": {
                "field": "place",
                "origin": dice.point(),
                "unit": "km",
                "ranges": [{"to": 400}, {"from": 400}],
            }
        },
        {dice.pick("geohash_grid", "geotile_grid"): {"field": "place", "precision": dice.randint(1, 3)}},
        {"filter": term_level(dice)},
        {"filters": {"filters": {"a": term_level(dice), "b": term_level(dice)}, **dice.options(other_bucket=[True])}},
        {"adjacency_matrix": {"filters": {"a": term_level(dice), "b": term_level(dice)}}},
        {"missing": {"field": field}},
    ]
    if is_top:
        sources = [
            {"terms": {"field": field, **dice.options(missing_bucket=[True], order=["desc"])}},
            dice.pick({"histogram": histogram | {"field": "price"}}, {"date_histogram": dates | {"field": "day"}}),
        ]
        choices += [
            {"global": {}},
            {"composite": {"size": 7, "sources": [{f"s{n}": source} for n, source in enumerate(sources)]}},
        ]
    if dice.chance(0.06):
        roots = {"reverse_nested": {"reverse_nested": {}, "aggs": aggregations(dice, 0)}}
        return {
            "nested": {"path": "crew"},
            "aggs": {"terms": {"terms": {"field": "crew.role", **exact}, "aggs": roots}},
        }
    if dice.chance(0.15):
        step = pipeline(dice)
        series = dice.pick({"histogram": histogram}, {"date_histogram": dates}) | {
            "aggs": {"sum": {"sum": {"field": "count"}}, next(iter(step)): step}
        }
        sibling = dice.pick("avg", "sum", "min", "max", "stats", "extended_stats", "percentiles") + "_bucket"
        return {
            "filter": {"match_all": {}},
            "aggs": {"series": series, sibling: {sibling: {"buckets_path": "series>sum"}}},
        }
    made = dice.choice(choices)
    return {**made, "aggs": aggregations(dice, depth, False)} if "aggs" not in made and dice.chance(0.5) else made
