import json
import re
from datetime import date
from decimal import Decimal

import pytest
from airflow.sdk.exceptions import AirflowFailException

from loadbay import RandomDataOperator, to_arrow
from tests.support.sources import run, types

TYPES = [
    "text", "text(3)", "integer", "decimal", "decimal(3,3)", "decimal(38,20)", "decimal(50,2)", "float", "boolean",
    "date", "time", "timestamp", "timestamptz", "binary", "json", "uuid", "record", "list",
]  # fmt: skip
EVERY = [{"name": type_, "type": type_} for type_ in TYPES]


def columns(schema, count=1000, **options):
    return to_arrow(run(RandomDataOperator, schema=schema, count=count, **options)).to_pydict()


def test_every_type_is_made_again_from_its_seed():
    first = columns(EVERY, seed=1)
    assert all(len(set(values)) > 1 and None not in values for values in first.values())
    assert first == columns(EVERY, seed=1) != columns(EVERY, seed=2)
    assert columns(EVERY[2:3], seed=1)["integer"] == first["integer"]
    assert [*types(run(RandomDataOperator, schema=EVERY, count=0)).values()] == TYPES


def test_ranges_and_constraints():
    schema = [
        {"name": "id", "type": "integer", "min": 5},
        {"name": "plain", "type": "integer"},
        {"name": "own", "type": "integer", "max": 21},
        {"name": "high", "type": "integer", "min": 10**15},
        {"name": "low", "type": "integer", "max": -100},
        {"name": "price", "type": "decimal(4,2)", "min": "0.005", "max": "0.03"},
        {"name": "day", "type": "date", "required": True},
        {"name": "state", "allowed": ["new", "paid"]},
        {"name": "sku", "type": "text(8)", "pattern": r"(AB|[X-Z])-\d{2,9}[^a-z]?"},
        {"name": "lines", "type": "list", "fields": [{"name": "n", "type": "integer", "required": True}]},
    ]
    ranges = {"integer": {"min": 1, "max": 3}, "own": {"min": 20, "max": 30}, "lines": {"min": 2, "max": 2}}
    ranges["date"] = {"min": "2024-02-28", "max": "2024-02-29"}
    made = columns(schema, 33_000, ranges=ranges, sequences="id", null_ratio=0.1)
    seen = {name: set(values) - {None} for name, values in made.items()}
    assert made["id"] == list(range(5, 33_005))
    assert (seen["plain"], seen["own"], seen["state"]) == ({1, 2, 3}, {20, 21}, {"new", "paid"})
    assert min(seen["high"]) >= 10**15 and max(seen["low"]) <= -100
    assert seen["price"] == {Decimal("0.01"), Decimal("0.02"), Decimal("0.03")}
    assert set(made["day"]) == {date(2024, 2, 28), date(2024, 2, 29)}
    assert len(seen["sku"]) > 1000 and all(re.fullmatch(schema[8]["pattern"], s) and len(s) <= 8 for s in seen["sku"])
    assert {tuple(item["n"] for item in json.loads(text)) for text in seen["lines"]} == {
        (a, b) for a in (1, 2, 3) for b in (1, 2, 3)
    }
    assert 3000 < made["plain"].count(None) < 3600


@pytest.mark.parametrize(
    ("field", "options", "message"),
    [
        ({"type": "integer", "min": 2, "max": 1}, {}, "No integer lies within"),
        ({"type": "text(2)", "pattern": "a{3}"}, {}, "No random value"),
        ({"type": "date"}, {"ranges": {"a": {"min": "soon"}}}, "not of its type"),
        ({}, {"ranges": {"intger": {"min": 1}}}, "Did you mean 'integer'"),
        ({"type": "integer", "max": 3}, {"sequences": "a"}, "too small"),
    ],
)
def test_what_cannot_be_made_is_refused(field, options, message):
    with pytest.raises(AirflowFailException, match=message):
        columns([{"name": "a"} | field], **options)
