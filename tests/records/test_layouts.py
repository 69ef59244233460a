"""Layout files and named schemas."""

import json
from decimal import Decimal

import pytest

from loadbay import Field, OptionError
from loadbay.outputs.layouts import layout_text
from loadbay.records.layouts import parse_layout
from tests.support.loading import read, write

PLAIN = [{"name": "ID", "length": 10}, {"name": "NAME", "length": 50}]
TYPED = [PLAIN[0] | {"type": "decimal(9,2)"}, PLAIN[1] | {"type": "text"}]
RICH = [
    {"name": '=a, "b" <é>', "type": "text(5)", "source": "A;B", "required": True, "allowed": ["x", "y,z"]},
    {
        "name": "n",
        "type": "decimal(9,2)",
        "start": 7,
        "length": 9,
        "implied_decimals": 2,
        "sign": "overpunch",
        "min": "0",
    },
    {"name": "day", "type": "date", "format": "%d.%m.%Y"},
    {"name": "r", "type": "record", "fields": [{"name": "inner"}]},
    {"name": "no"},
]


def given(tables):
    return {table: [field.given() for field in fields] for table, fields in tables.items()}


def fields(listed):
    return [Field(**field) for field in listed]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ID;10|NAME;50", PLAIN),
        ("\ufeffID; 10\r\nNAME ;50\r\n\r\n", PLAIN),
        ("ID;10;decimal(9,2)\nNAME;50;String\n", TYPED),
        ('name,type,length\nID,"decimal(9,2)",10\nNAME,text,50\n,,\n', TYPED),
        ("Field;Width;Type\r\nID;10;decimal(9,2)\r\nNAME;50;String\r\n", TYPED),
        ('<?xml version="1.0"?><layout><field name="ID" length="10"/><field name="NAME" length="50"/></layout>', PLAIN),
        (json.dumps(TYPED, indent="\t"), TYPED),
        ("path: /in\nschema:\n- {name: ID, length: 10}\n- {name: NAME, length: 50}\n", PLAIN),
    ],
)
def test_each_notation(text, expected):
    assert given(parse_layout(text.encode(), "a")) == {"": expected}


@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.xml", "a.csv", "a.tableschema.json"])
def test_a_written_layout_reads_back_whole(name):
    assert given(parse_layout(layout_text({"": fields(RICH)}, name).encode(), name)) == {"": RICH}


@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.xml", "a.csv"])
def test_several_tables(name):
    text = layout_text({"schema": fields(PLAIN), "b": fields(TYPED)}, name)

    assert given(parse_layout(text.encode(), name)) == {"schema": PLAIN, "b": TYPED}


def test_text_layouts_are_written_or_refused():
    assert layout_text({"": fields(TYPED)}, "a.layout") == "ID;10|NAME;50\n"
    assert layout_text({"": fields(TYPED)}, "a.txt") == "ID;10;decimal(9,2)\nNAME;50;text\n"
    for change in ({"start": 3}, {"implied_decimals": 2}, {"name": "a;1|b"}):
        with pytest.raises(OptionError, match="cannot hold this schema"):
            layout_text({"": fields([TYPED[0] | change])}, "a.txt")


@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.xml"])
def test_a_newer_version_is_refused(name):
    text = layout_text({"": fields(PLAIN)}, name).replace("1", "2", 1)

    with pytest.raises(OptionError, match="newer Loadbay"):
        parse_layout(text.encode(), name)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe",
        b"<layout>",
        b"<a/>",
        b'{"a"',
        b"a: [",
        b"ID;10;money",
        b"x,y\n1,2",
        b"name,type\na,decimal(9,2)",
    ],
)
def test_a_broken_layout_gets_a_message(content):
    with pytest.raises(OptionError, match=r"layout a\.txt"):
        parse_layout(content, "a.txt")


def test_table_schema(tmp_path):
    table_schema = {
        "fields": [
            {"name": "id", "type": "integer", "constraints": {"minimum": 1}},
            {"name": "code", "type": "string", "constraints": {"maxLength": 2, "enum": ["NA", "DE"]}},
            {"name": "amount", "type": "number", "decimalChar": ",", "title": "Amount"},
            {"name": "day", "type": "date", "format": "%d/%m/%Y"},
        ],
        "primaryKey": "id",
        "missingValues": ["", "-"],
    }
    schema = str(write(tmp_path / "s.json", json.dumps(table_schema)))
    path = write(tmp_path / "a.csv", "id;code;amount;day\n1;NA;1,5;01/02/2024\n0;DE;-;-\n-;DE;1;-\n2;FR;1;-\n")
    result = read(path, tmp_path, {"kind": "csv", "decimal": ",", "null_values": "-"}, schema=schema)

    assert [(*row[:2], Decimal(row[2]), str(row[3])) for row in result.values] == [(1, "NA", 1.5, "2024-02-01")]
    assert result.faults == [(3, "out_of_range"), (4, "missing"), (5, "not_allowed")]
    with pytest.raises(OptionError, match="Set decimal=','"):
        read(path, tmp_path, {"kind": "csv", "null_values": "-"}, schema=schema)


def test_named_schemas(tmp_path, connect):
    connect("layouts", {"conn_type": "repository", "extra": {"root": str(tmp_path / "repository")}})
    write(tmp_path / "repository/customers.txt", "id;2;integer\nname;3\n")
    path = write(tmp_path / "a.fwf", "01Ada\n")

    assert read(path, tmp_path, schema="customers", schema_conn_id="layouts").rows == [{"id": 1, "name": "Ada"}]
    assert read(path, tmp_path, schema=str(tmp_path / "repository/customers")).values == [(1, "Ada")]
    with pytest.raises(OptionError, match="Did you mean 'customers'"):
        read(path, tmp_path, schema="custmers", schema_conn_id="layouts")
    write(tmp_path / "repository/customers.json", "[]")
    with pytest.raises(OptionError, match=r"Both customers\.json and customers\.txt"):
        read(path, tmp_path, schema="customers", schema_conn_id="layouts")
