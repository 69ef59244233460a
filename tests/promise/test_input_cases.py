"""Inputs that break other loaders, through a whole load. A format's own cases are in its test module."""

import os
from datetime import date, datetime
from decimal import Decimal

import pytest

from loadbay.options.errors import LoadbayError
from tests.support.loading import cli, counts


@pytest.mark.parametrize(
    ("lines", "long", "short"), [("1|Ayr|5\n2|Rye|East|7\n3|Ely\n", 3, 4), ("2|Rye|East|7\n1|Ayr|5\n3|Ely\n", 2, 4)]
)
def test_long_and_short_rows_are_rejects_wherever_they_stand(sqlite_bay, lines, long, short):
    sqlite_bay.put("a.csv", "id|town|qty\n" + lines)

    assert counts(sqlite_bay.load()) == (3, 1, 2)
    assert sqlite_bay.rows() == [(1, "Ayr", 5)]
    assert sqlite_bay.reasons() == [(long, "too_many_fields"), (short, "too_few_fields")]


def test_a_byte_order_mark_before_a_quoted_name(sqlite_bay):
    sqlite_bay.put("a.csv", b'\xef\xbb\xbf"sku",qty\nK7,2\n')
    sqlite_bay.load()

    assert sqlite_bay.rows("sku, qty") == [("K7", 2)]


def test_only_an_empty_value_is_null(sqlite_bay):
    sqlite_bay.put("a.csv", "cc,n\nNA,1\nNULL,2\n,3\n")
    sqlite_bay.load()

    assert sqlite_bay.rows("n, cc") == [(1, "NA"), (2, "NULL"), (3, None)]


def test_a_short_row_leaves_the_row_of_its_key_alone(sqlite_bay):
    bay = sqlite_bay
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, town text, qty integer); INSERT INTO t VALUES (1, 'Ayr', 5)")
    bay.put("a.csv", "id,town,qty\n1,Ely\n2,Rye,7\n")
    bay.load("upsert")

    assert bay.rows() == [(1, "Ayr", 5), (2, "Rye", 7)]
    assert bay.reasons() == [(2, "too_few_fields")]


def test_grouped_numbers_beside_dotted_dates(postgres_bay):
    bay = postgres_bay
    bay.db.sql("CREATE TABLE t (amt numeric(12,2), day date, as_sent text)")
    bay.put("a.csv", "amt;day;as_sent\n4.210,75;08.02.1961;08.02.1961\n4.21,75;;\n3,999;;\nNaN;;\n")
    bay.load(file_format={"kind": "csv", "thousands": ".", "decimal": ",", "date_format": "%d.%m.%Y"})

    assert bay.rows() == [(Decimal("4210.75"), date(1961, 2, 8), "08.02.1961")]
    assert bay.reasons() == [(3, "conversion"), (4, "conversion"), (5, "conversion")]


@pytest.mark.parametrize(
    ("name", "content", "options", "values"),
    [
        ("a.csv", 'v\n"4,210.75"\n', {"kind": "csv", "thousands": ","}, ["4210.75"]),
        ("a.xml", "<!-- nightly --><o><v>12<!--c-->34</v></o>", {"kind": "xml", "record": "/o"}, ["1234"]),
        ("a.xml", "<o><v>a</v><v>b</v></o>", {"kind": "xml", "record": "/o"}, ['["a","b"]']),
    ],
)
def test_a_file_of_one_value(sqlite_bay, name, content, options, values):
    sqlite_bay.put(name, content)
    sqlite_bay.load(file_format=options)

    assert [str(value) for (value,) in sqlite_bay.rows("v")] == values


def test_keys_that_differ_in_their_padding_stay_apart_in_an_upsert(sqlite_bay):
    bay = sqlite_bay
    bay.db.sql("CREATE TABLE t (k text PRIMARY KEY, n integer)")
    bay.put("a.fwf", "  AB10\nAB  20\n")
    bay.load("upsert", file_format={"kind": "fixed", "trim": "right"}, schema="k;4|n;2")

    assert bay.rows() == [("  AB", 10), ("AB", 20)]


def test_keys_that_differ_in_a_sign_are_two_columns(sqlite_bay):
    sqlite_bay.put("a.json", '{"fee$":1,"fee#":2}')
    sqlite_bay.load()

    assert sqlite_bay.rows('"fee$", "fee#"') == [(1, 2)]


@pytest.mark.parametrize(
    ("name", "row", "advice"),
    [
        ("a.csv", b"%d;x;1;01.02.2024", "set date_format"),
        ("a.csv", b"%d;x;1,5;", "set decimal=','"),
        ("a.csv", b"%d;caf\xe9;1;", "set encoding"),
        ("a.jsonl", b'{"id": %d, "day": "01/02/2024"}', "set date_format"),
    ],
)
def test_a_cause_that_most_rows_share_is_said_once_with_its_option(sqlite_bay, name, row, advice):
    bay = sqlite_bay
    bay.db.sql("CREATE TABLE t (id integer, name text, amount decimal(9,2), day date)")
    bay.put(name, b"id;name;amount;day\n" * name.endswith("csv") + b"".join(row % n + b"\n" for n in range(50)))
    summary = bay.load().summary()

    assert summary.count(advice) == 1, summary
    assert "50 x" in summary


def test_a_wall_clock_time_that_the_workers_zone_skips(postgres_bay):
    bay = postgres_bay
    bay.db.sql("CREATE TABLE t (at timestamp)")
    path = bay.put("a.csv", "at\n2025-03-30 02:30:00\n")
    berlin = os.environ | {"TZ": "Europe/Berlin", "PGTZ": "Europe/Berlin"}
    cli("load", path, "--to", bay.db.url, "--table", "t", "--mode", "append", env=berlin, check=True)

    assert bay.rows() == [(datetime(2025, 3, 30, 2, 30),)]


def test_names_that_differ_in_case_are_never_one_column(sqlite_bay):
    sqlite_bay.put("a.csv", "a,A\n1,2\n")

    with pytest.raises(LoadbayError, match="'a' and 'A'"):
        sqlite_bay.load()
