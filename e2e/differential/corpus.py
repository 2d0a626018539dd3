"""Mappings and documents. The names of the fields are fixed; their types and options are drawn."""

import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from client import Json

T = TypeVar("T")

VOCABULARY = (
    "the sea cold grey north wind boat boats net nets cod herring storm stormy calm harbour harbor tide and of "
    "sail sailing sailed light night dawn Ångström café 42 x-ray"
)
WORDS = VOCABULARY.split()
TAGS = ["red", "green", "blue", "Blue", "black", "amber", "teal", "grey", "a b", "é"]
TEXTS = ["title", "body"]
NUMBERS = ["count", "price", "serial"]
DOCUMENTS = 120


class Dice(random.Random):
    def chance(self, odds: float) -> bool:
        return self.random() < odds

    def pick(self, *choices: Any) -> Any:
        return self.choice(choices)

    def some(self, make: Callable[[], T], most: int, least: int = 1) -> list[T]:
        return [make() for _ in range(self.randint(least, most))]

    def options(self, **choices: list[Any]) -> Json:
        """Each option one time in three, with one of its values."""
        return {name: self.choice(values) for name, values in choices.items() if self.chance(1 / 3)}

    def word(self) -> str:
        return WORDS[int(len(WORDS) * self.random() ** 2)]

    def words(self, most: int) -> str:
        return " ".join(self.some(self.word, most))

    def tag(self) -> str:
        return TAGS[int(len(TAGS) * self.random() ** 1.5)]

    def whole(self) -> int:
        return self.randint(-10, 40)

    def real(self) -> float:
        return round(self.uniform(0.5, 100), self.randint(0, 2))

    def date(self) -> str:
        """Around the spring changes of the clocks in America and Europe."""
        at = datetime(2024, 2, 20, tzinfo=UTC) + timedelta(minutes=self.randrange(60 * 24 * 50))
        return at.strftime(self.pick("%Y-%m-%d", "%Y-%m-%dT%H:%M:00Z", "%Y-%m-%dT%H:%M:07.250+02:00"))

    def address(self) -> str:
        return (
            f"10.0.{self.randrange(3)}.{self.randrange(8)}" if self.chance(0.85) else f"2001:db8::{self.randrange(9)}"
        )

    def point(self) -> Json:
        lat, lon = self.pick((52, 4), (52, 4), (-17, 180), (84, 0))
        return {
            "lat": round(lat + self.uniform(-5, 5), 4),
            "lon": round((lon + self.uniform(-6, 6) + 180) % 360 - 180, 4),
        }

    def box(self) -> list[list[float]]:
        """The north-west and south-east corners, as longitude and latitude."""
        west, south = round(self.uniform(-3, 8), 3), round(self.uniform(46, 55), 3)
        return [[west, south + self.randint(1, 5)], [west + self.randint(1, 6), south]]

    def shape(self) -> Json:
        (west, north), (east, south) = corners = self.box()
        triangle = [[west, south], [east, south], [west, north], [west, south]]
        kind, coordinates = self.pick(
            ("point", corners[0]), ("linestring", corners), ("polygon", [triangle]), ("envelope", corners)
        )
        return {"type": kind, "coordinates": coordinates}


def settings(dice: Dice) -> Json:
    index_sort = {"sort.field": [dice.pick("kind", "count"), "day"], "sort.order": [dice.pick("asc", "desc"), "desc"]}
    return index_sort if dice.chance(0.25) else {}


def mapping(dice: Dice) -> Json:
    def text() -> Json:
        analyzers = ["standard", "english", "simple", "whitespace", "stop"]
        return {
            "type": "text",
            **dice.options(analyzer=analyzers, norms=[True, False], similarity=["BM25", "BM25", "boolean"]),
        }

    price = dice.pick(
        {"type": "double"}, {"type": "float"}, {"type": "half_float"}, {"type": "scaled_float", "scaling_factor": 10}
    )
    properties = {
        "title": {**text(), "fields": {"raw": {"type": "keyword", **dice.options(ignore_above=[12])}}},
        "body": text(),
        "typed": {"type": "search_as_you_type"},
        "tag": {"type": "keyword", **dice.options(normalizer=["lowercase"], null_value=["none"])},
        "kind": {"type": "keyword"},
        "label": {"type": "alias", "path": "kind"},
        "serial": {"type": "long"},
        "count": {"type": dice.pick("long", "integer", "short", "byte")},
        "price": price,
        "at": {"type": dice.pick("date", "date", "date_nanos")},
        # Never date_nanos, which OpenSearch's decays take for milliseconds. Never several values: in composite and
        # auto_date_histogram, OpenSearch counts a document once for each of its values in a bucket.
        "day": {"type": "date"},
        "sold": {"type": "boolean"},
        "address": {"type": "ip"},
        "place": {"type": "geo_point"},
        "area": {"type": "geo_shape"},
        "span": {"type": "integer_range"},
        "rank": {"type": "rank_feature"},
        "name": {"type": "completion"},
        "crew": {
            "type": "nested",
            "properties": {"role": {"type": "keyword"}, "age": {"type": "integer"}, "note": {"type": "text"}},
        },
    }
    return {"properties": properties}


def document(dice: Dice, serial: int) -> Json:
    def one_or_more(make: Callable[[], Any]) -> Any:
        return dice.some(make, 3) if dice.chance(0.25) else make()

    low = dice.whole()
    optional = {
        "title": dice.words(4),
        "body": one_or_more(lambda: dice.words(dice.pick(6, 20, 60))),
        "typed": dice.words(4),
        "tag": one_or_more(dice.tag) if dice.chance(0.9) else None,
        "count": one_or_more(dice.whole),
        "price": dice.real(),
        "at": one_or_more(dice.date),
        "day": dice.date(),
        "sold": dice.chance(0.4),
        "address": one_or_more(dice.address),
        "place": one_or_more(dice.point),
        "area": dice.shape(),
        "span": {"gte": low, "lte": low + dice.randrange(12)},
        "rank": dice.real(),
        "name": {"input": f"{dice.word()} {serial}", "weight": serial + 1},
        "crew": dice.some(lambda: {"role": dice.tag(), "age": dice.whole(), "note": dice.words(5)}, 3),
    }
    return {
        "serial": serial,
        "kind": dice.tag(),
        **{name: value for name, value in optional.items() if dice.chance(0.85)},
    }
