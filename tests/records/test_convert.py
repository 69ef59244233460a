import random
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

from loadbay.options.notation import Notation
from loadbay.options.types import Type
from loadbay.records.convert import convert_values
from loadbay.records.convert.explain import explain
from tests.support.loading import read, write

GERMAN = {"decimal": ",", "thousands": "."}
BERLIN = {"timezone": "Europe/Berlin"}


def convert(values, type_, format_=None, **notation):
    return convert_values(pl.Series(values), Type.parse(type_), Notation(**notation), format_).to_list()


@pytest.mark.parametrize(
    ("text", "type_", "notation", "value"),
    [
        *((text, "integer", {}, 1200) for text in ("+1200", "1200.0", "1.2e3", "001200", " 1 200 ", "1'200")),
        *((text, "integer", {}, -12) for text in ("12-", "(12)", "−12")),
        ("2.000", "integer", GERMAN, 2000),
        ("2.000", "integer", {"decimal": "."}, 2),
        ("4,210.75", "decimal(12,2)", {"thousands": ","}, Decimal("4210.75")),
        ("4,210.75", "decimal(12,2)", {}, Decimal("4210.75")),
        ("12,34,567.8", "decimal(12,2)", {"thousands": ","}, Decimal("1234567.8")),
        ("4.210,75", "decimal(12,2)", GERMAN, Decimal("4210.75")),
        ("1.500", "decimal(12,2)", {}, Decimal("1.5")),
        (".5", "decimal(2,2)", {}, Decimal("0.5")),
        ("1" * 50 + ".50", "decimal", {}, "1" * 50 + ".50"),
        ("1E-3", "decimal", {}, "0.001"),
        ("0.10000000000000001", "float", {}, 0.1),
        ("1,5e300", "float", GERMAN, 1.5e300),
        ("-Infinity", "float", {}, float("-inf")),
        ("TRUE", "boolean", {}, True),
        ("nein", "boolean", {"true_values": "Ja", "false_values": "Nein"}, False),
        *(
            (text, "date", {}, date(2024, 1, 31))
            for text in ("2024/01/31", "31 Jan 2024", "31-JAN-2024", "January 31, 2024", "20240131", "2024-1-31 00:00")
        ),
        ("0001-01-01", "date", {}, date(1, 1, 1)),
        ("8.2.1961", "date", GERMAN | {"date_format": "%d.%m.%Y"}, date(1961, 2, 8)),
        ("01/02/69", "date", {"date_format": "%m/%d/%y"}, date(1969, 1, 2)),
        ("2024060", "date", {"date_format": "%Y%j"}, date(2024, 2, 29)),
        ("1:02 pm", "time", {}, time(13, 2)),
        ("31.01.2024 1:02:03,5", "timestamp", {"date_format": "%d.%m.%Y"}, datetime(2024, 1, 31, 1, 2, 3, 500000)),
        ("2024-01-31", "timestamp", {}, datetime(2024, 1, 31)),
        ("9999-12-31T23:59:59.999999000", "timestamp", {}, datetime.max),
        ("2025-03-30 02:30:00", "timestamp", BERLIN, datetime(2025, 3, 30, 2, 30)),
        ("2024-07-01T10:00:00Z", "timestamp", BERLIN, datetime(2024, 7, 1, 12)),
        ("2024-07-01 12:00:00", "timestamptz", BERLIN, datetime(2024, 7, 1, 10, tzinfo=UTC)),
        ("2200-07-01 12:00:00", "timestamptz", BERLIN, datetime(2200, 7, 1, 10, tzinfo=UTC)),
        ("Mon, 01 Jul 2024 04:30:00 -0530", "timestamptz", {}, datetime(2024, 7, 1, 10, tzinfo=UTC)),
        ("{A0EEBC999C0B4EF8BB6D6BB9BD380A11}", "uuid", {}, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ('{"a": 1.10}', "json", {}, '{"a": 1.10}'),
        ("\\x00FF", "binary", {}, b"\0\xff"),
    ],
)
def test_spellings_with_one_meaning(text, type_, notation, value):
    assert convert([text, None], type_, **notation) == [value, None]


@pytest.mark.parametrize(
    ("text", "type_", "notation", "advice"),
    [
        ("1.5", "integer", {}, "rounded"),
        ("9223372036854775808", "integer", {}, "rounded or cut"),
        ("0x1F", "integer", {}, "not an integer"),
        ("2.000", "integer", {}, "thousands='.'"),
        ("1,234", "integer", {}, "ambiguous"),
        ("N/A", "integer", {}, "null_values"),
        ("3.999", "decimal(12,2)", {"decimal": "."}, "rounded"),
        ("123456789.1", "decimal(10,2)", {}, "rounded or cut"),
        ("4" + "0" * 36, "decimal(38,2)", {}, "rounded or cut"),
        ("NaN", "decimal", {}, "not a decimal"),
        ("12,5", "decimal", {}, "decimal=','"),
        ("12.5", "decimal", {"decimal": ","}, "decimal='.'"),
        ("4.21,75", "decimal", GERMAN, "wrongly grouped"),
        ("$5", "decimal", {}, "currency"),
        *((text, "float", {}, "rounded") for text in ("9007199254740993", "1e999", "1e-999")),
        ("2024-02-31", "date", {}, "exists"),
        ("0000-01-01", "date", {}, "exists"),
        ("01/02/2024", "date", {}, "'%d/%m/%Y' or '%m/%d/%Y'"),
        ("2024-01-01 10:00", "date", {}, "time of day"),
        ("2024111", "date", {"date_format": "%Y%m%d"}, "format"),
        ("1.1.24", "date", {"date_format": "%d.%m.%Y"}, "format"),
        ("2024-01-01 23:59:60", "timestamp", {}, "exists"),
        ("2024-01-01 10:00:00.1234567", "timestamp", {}, "microsecond"),
        ("2024-01-01 10:00:00+02:00", "timestamp", {}, "timezone"),
        ("2024-01-01 10:00:00+25:00", "timestamptz", {}, "exists"),
        ("2024-01-01 10:00:00", "timestamptz", {}, "timezone"),
        ("2025-03-30 02:30:00", "timestamptz", BERLIN, "skips or repeats"),
        ("2025-10-26 02:30:00", "timestamptz", BERLIN, "skips or repeats"),
        ("24:00", "time", {}, "not a time"),
        ("maybe", "boolean", {}, "true_values"),
        ("abcd", "text(3)", {}, "too long"),
        ("{", "json", {}, "not JSON"),
    ],
)
def test_values_that_would_change_are_refused_with_advice(text, type_, notation, advice):
    assert convert([text], type_, **notation) == [None]
    assert advice in explain(pl.Series([text]), Type.parse(type_), Notation(**notation), None)["message"][0]


@pytest.mark.parametrize(
    ("values", "type_", "expected"),
    [
        ([0.1, 0.125, 1e20], "decimal(5,2)", [Decimal("0.1"), None, None]),
        ([2.0, 2.5], "integer", [2, None]),
        ([Decimal("2.000")], "integer", [2]),
        ([2**53 + 1], "float", [None]),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, 1)], "date", [date(2024, 1, 1), None]),
        ([{"a": [Decimal("1.10")]}], "json", ['{"a":["1.10"]}']),
    ],
)
def test_typed_values_follow_the_same_rules_in_any_notation(values, type_, expected):
    assert convert(values, type_, **GERMAN) == expected


def test_two_halves_of_json_are_not_json():
    assert convert(["[1", "2]", "3,4", "{}"], "json") == [None, None, None, "{}"]


def mutated(rng, text, alphabet):
    characters = list(text)
    for _ in range(rng.choice([0, 0, 1, 2])):
        at = rng.randrange(len(characters))
        characters[at : at + rng.randint(0, 1)] = rng.choice(alphabet)
    return "".join(characters)


def attempt(parse, text):
    try:
        return parse(text)
    except (ValueError, ArithmeticError):
        return None


@pytest.mark.parametrize(
    ("type_", "digits", "scale"), [("integer", 19, 0), ("decimal(12,2)", 10, 2), ("decimal(38,9)", 29, 9)]
)
def test_numbers_agree_with_python(type_, digits, scale):
    rng = random.Random(digits)
    numbers = (f"{rng.randrange(10 ** rng.randint(1, digits + 1))}.{rng.randrange(10**scale)}" for _ in range(20_000))
    texts = [mutated(rng, rng.choice(["", "-"]) + text, "0123456789.e") for text in numbers]

    def expected(text):
        value = attempt(Decimal, text)
        if value is None or re.search(r"e\d{4}", text):
            return None
        _, written, exponent = value.as_tuple()
        places = -exponent - (len(written) - len("".join(map(str, written)).rstrip("0")))
        fits = -(2**63) <= value < 2**63 if type_ == "integer" else value.copy_abs() < 10**digits
        return value if fits and (places <= scale or not value) else None

    assert convert(texts, type_, decimal=".") == [expected(text) for text in texts]


def test_floats_agree_with_python():
    rng = random.Random(1)
    values = [rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300) for _ in range(5000)]
    texts = [format(value, rng.choice(["", ".17g", ".15g", ".3e"])) for value in values]

    assert convert(texts, "float") == [float(text) for text in texts]


@pytest.mark.parametrize(
    "format_", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %H:%M:%S.%f"]
)
def test_timestamps_agree_with_python(format_):
    rng = random.Random(format_)
    moments = (
        datetime.fromordinal(rng.randint(365_000, 3_000_000)).replace(hour=rng.randrange(24)) for _ in range(10_000)
    )
    texts = [mutated(rng, moment.strftime(format_), "0123456789") for moment in moments]
    pairs = [
        (got, attempt(lambda t: datetime.strptime(t, format_), text), text)
        for got, text in zip(convert(texts, "timestamp", format_), texts, strict=True)
    ]

    assert [text for got, want, text in pairs if got != want and not (got and re.search(r"\.\d{7}", text))] == []


@pytest.mark.parametrize(
    ("field", "good", "bad", "code"),
    [
        ({"required": True}, "a", "", "missing"),
        ({"pattern": "[A-Z]{2}"}, "DE", "DEU", "pattern"),
        ({"pattern": "(?!X).+"}, "DE", "XX", "pattern"),
        ({"allowed": ["a", "b"]}, "a", "c", "not_allowed"),
        ({"type": "decimal(5,2)", "allowed": [1.5]}, "1.50", "1.51", "not_allowed"),
        ({"type": "integer", "min": 1}, "1", "0", "out_of_range"),
        ({"type": "decimal", "max": "0.1"}, "0.10", "0.100000000000000000001", "out_of_range"),
        ({"type": "date", "max": "2024-01-01"}, "2024-01-01", "2024-01-02", "out_of_range"),
    ],
)
def test_constraints(tmp_path, field, good, bad, code):
    result = read(
        write(tmp_path / "a.csv", f"id,v\n1,{good}\n2,{bad}\n"), tmp_path, schema=["id", {"name": "v"} | field]
    )

    assert ([row["id"] for row in result.rows], result.faults) == (["1"], [(3, code)])


@pytest.mark.parametrize(
    ("kind", "policy", "field", "value"),
    [
        ("conversion", "null", {"type": "integer"}, None),
        ("truncation", "null", {"type": "text(2)"}, None),
        ("truncation", "warn", {"type": "text(2)"}, "ab"),
    ],
)
def test_policies_count_what_they_change(tmp_path, kind, policy, field, value):
    path = write(tmp_path / "a.csv", "v\nabc\n1\n")
    result = read(path, tmp_path, schema=[{"name": "v"} | field], on_error={kind: policy})

    assert (result.values[0], result.report.adjusted) == ((value,), {kind: 1})


@pytest.mark.parametrize(
    ("values", "type_"),
    [
        (["1", "-2"], "integer"),
        (["71", "0071"], "text"),
        (["+4930123"], "text"),
        (["12E5", "7"], "text"),
        (["12345678901234567890"], "decimal(38,0)"),
        (["1", "2.50"], "decimal(38,2)"),
        (["true", "No"], "boolean"),
        (["Y", "N"], "text"),
        (["2024-01-31", "2024/02/01"], "date"),
        (["2024-01-31", "2024-01-31 10:00"], "timestamp"),
        (["2024-01-31T10:00Z"], "timestamptz"),
        (["2024-01-31T10:00Z", "2024-01-31 10:00"], "text"),
        (["01/02/2024"], "text"),
        (["1"] * 50_000 + ["x"], "text"),
    ],
)
def test_inference_loses_nothing(tmp_path, values, type_):
    result = read(write(tmp_path / "a.csv", "\n".join(["v", *values])), tmp_path, schema="infer")

    assert (result.report.schema, result.faults) == ([{"name": "v", "type": type_}], [])
