"""Several tables from one XML or JSON file, and nested values in a database."""

import json

import pytest

from loadbay import JsonReaderOperator, OptionError, XmlReaderOperator
from tests.support.loading import counts, read, reasons_in
from tests.support.sources import run

ID, QUANTITY = {"name": "id", "type": "integer"}, {"name": "qty", "type": "integer"}
SCHEMA = {"orders": [ID], "lines": [ID | {"name": "order_id", "source": "../id"}, QUANTITY]}
TABLES = {"orders": "orders", "lines": "lines"}


def as_xml(orders):
    def element(order):
        return f"<o><id>{order[0]}</id>" + "".join(f"<l><qty>{qty}</qty></l>" for qty in order[1:]) + "</o>\n"

    return "<r>\n" + "".join(map(element, orders)) + "</r>"


def as_lines(orders):
    return "\n" + "\n".join(json.dumps({"id": id_, "l": [{"qty": qty} for qty in lines]}) for id_, *lines in orders)


def as_json(orders):
    return '{"o": [\n' + as_lines(orders).strip().replace("\n", ",\n") + "]}"


FORMATS = {
    "xml": (as_xml, {"orders": "/r/o", "lines": "/r/o/l"}),
    "json": (as_json, {"orders": "o", "lines": "o.l"}),
    "jsonl": (as_lines, {"orders": ".", "lines": "l"}),
}
every_format = pytest.mark.parametrize("kind", FORMATS)
two_engines = pytest.mark.parametrize("db", ["sqlite", "postgres"], indirect=True)


def feed(kind):
    return {"file_format": {"kind": kind, "tables": FORMATS[kind][1]}, "schema": SCHEMA, "destination_table": TABLES}


def faults(bay):
    return sorted((int(r["line"]), r["message"].split()[0], r["code"]) for r in reasons_in(bay.rejects))


@two_engines
@every_format
def test_a_family_is_loaded_or_rejected_whole_and_can_be_sent_again(bay, kind):
    bay.db.sql("CREATE TABLE orders (id integer PRIMARY KEY)")
    bay.db.sql("CREATE TABLE lines (order_id integer REFERENCES orders, qty integer CHECK (qty < 90))")
    bay.put("a", FORMATS[kind][0]([(1, 10, 11), (2, 20, "x"), ("x", 30), (4, 99, 41), (5,)]))

    assert counts(bay.load(**feed(kind))) == (12, 4, 8)
    assert (bay.rows(table="orders"), sorted(bay.rows(table="lines"))) == ([(1,), (5,)], [(1, 10), (1, 11)])
    assert faults(bay) == [
        (3, "lines", "conversion"), (3, "lines", "family"), (3, "orders", "family"),
        (4, "lines", "conversion"), (4, "orders", "conversion"),
        (5, "lines", "check"), (5, "lines", "family"), (5, "orders", "family"),
    ]  # fmt: skip

    bay.put("b", bay.rejected().replace(b'"x"', b"3").replace(b">x<", b">3<").replace(b"99", b"40"))
    assert counts(bay.load(**feed(kind))) == (8, 8, 0)
    assert sorted(bay.rows(table="lines"))[2:] == [(2, 3), (2, 20), (3, 30), (4, 40), (4, 41)]


@every_format
def test_families_span_many_batches(sqlite_bay, monkeypatch, kind):
    for name in ("trees.xml_file.BLOCK_SIZE", "text.BLOCK_SIZE", "trees.json_cursor._LARGEST_WINDOW"):
        monkeypatch.setattr(f"loadbay.formats.{name}", 4096)
    monkeypatch.setattr("loadbay.formats.trees.json_cursor._WINDOW", 16)
    sqlite_bay.put("a", FORMATS[kind][0]([(n, n, "x" if n == 400 else -n) for n in range(500)]))

    assert counts(sqlite_bay.load(**feed(kind))) == (1500, 1497, 3)
    assert sqlite_bay.rows("count(*), sum(abs(qty) = order_id), sum(order_id = 400)", "lines") == [(998, 998, 0)]


@every_format
def test_children_that_are_loaded_alone_carry_their_own_bytes(sqlite_bay, kind):
    options = feed(kind) | {"destination_table": {"lines": "lines"}}
    sqlite_bay.put("a", FORMATS[kind][0]([(1, 10, "x")]))
    sqlite_bay.load(**options)

    sqlite_bay.put("b", sqlite_bay.rejected().replace(b'"x"', b"3").replace(b">x<", b">3<"))
    sqlite_bay.load(**options)

    assert sorted(sqlite_bay.rows(table="lines")) == [(1, 3), (1, 10)]


@every_format
def test_a_read_keeps_the_bytes_of_a_bad_child(sqlite_bay, kind):
    path = sqlite_bay.put("a", FORMATS[kind][0]([(1, 10), (2, 20, "bad")]))

    result = read(path, sqlite_bay.folder, feed(kind)["file_format"], schema=SCHEMA)

    assert b"bad" in result.rejected


@pytest.mark.parametrize(("kind", "operator"), [("xml", XmlReaderOperator), ("json", JsonReaderOperator)])
def test_a_family_holds_together_through_a_reader_task(sqlite_bay, monkeypatch, tmp_path, kind, operator):
    monkeypatch.setenv("AIRFLOW__LOADBAY__WORK_DIR", str(tmp_path / "work"))
    path = sqlite_bay.put("a", FORMATS[kind][0]([(1, 10), (2, 20, "x")]))
    options = {"tables": FORMATS[kind][1], "schema": SCHEMA, "rejects": {"path": str(tmp_path / "early")}}

    output = run(operator, path=str(path), settle_seconds=0, **options)

    assert counts(sqlite_bay.load(records=output, destination_table=TABLES)) == (5, 2, 3)
    assert (sqlite_bay.rows(table="orders"), sqlite_bay.rows(table="lines")) == ([(1,)], [(1, 10)])


@pytest.mark.parametrize(
    ("kind", "content", "paths"),
    [
        ("xml", "<r><a><id>1</id></a><b><id>x</id></b><a><id>x</id></a><b><id>2</id></b></r>", ("/r/a", "/r/b")),
        ("json", '{"a": [{"id": 1}, {"id": "x"}], "b": [{"id": "x"}, {"id": 2}]}', ("a", "b")),
    ],
)
def test_tables_side_by_side_share_one_reject_file(sqlite_bay, kind, content, paths):
    bay, file_format = sqlite_bay, {"kind": kind, "tables": dict(zip(TABLES, paths, strict=True))}
    options = {"file_format": file_format, "schema": {name: [ID] for name in TABLES}, "destination_table": TABLES}
    bay.put("a", content)

    assert counts(bay.load(**options)) == (4, 2, 2)
    bay.put("b", bay.rejected().replace(b'"x"', b"3").replace(b">x<", b">3<"))
    assert counts(bay.load(**options)) == (2, 2, 0)
    assert (bay.rows(table="orders"), bay.rows(table="lines")) == ([(1,), (3,)], [(2,), (3,)])


@every_format
def test_with_no_schema_a_parent_does_not_repeat_its_children(sqlite_bay, kind):
    path = sqlite_bay.put("a", FORMATS[kind][0]([(1, 10, 11)]))

    assert read(path, sqlite_bay.folder, feed(kind)["file_format"]).tables == {
        "orders": [{"id": "1"}],
        "lines": [{"qty": "10"}, {"qty": "11"}],
    }


def test_a_source_cannot_climb_out_of_the_document(sqlite_bay):
    with pytest.raises(OptionError, match="above the top"):
        read(sqlite_bay.put("a.xml", as_xml([(1,)])), sqlite_bay.folder, schema=["../../id"])


@two_engines
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", "<r><o><id>1</id><t>a</t><t>b</t><p><q>007</q></p></o><o><id>2</id><t>c</t></o></r>"),
        ("a.json", '[{"id": 1, "t": ["a", "b"], "p": {"q": "007"}}, {"id": 2, "t": ["c"]}]'),
    ],
)
def test_a_new_table_takes_lists_as_json(bay, name, content):
    bay.put(name, content)

    assert counts(bay.load()) == (2, 2, 0)
    found = [(id_, json.loads(t), q) for id_, t, q in bay.rows('id, CAST(t AS text), "p.q"')]
    assert found == [(1, ["a", "b"], "007"), (2, ["c"], None)]


def test_several_values_do_not_go_into_a_text_column(sqlite_bay):
    sqlite_bay.db.sql("CREATE TABLE t (id integer, t text)")
    sqlite_bay.put("a.xml", "<r><o><ID>1</ID><t>a</t><t>b</t></o><o><ID>2</ID><t>c</t><more/></o></r>")

    assert counts(sqlite_bay.load()) == (2, 1, 1)
    assert sqlite_bay.rows() == [(2, "c")]


@pytest.mark.parametrize(
    ("name", "content", "left_out"),
    [
        (
            "a.jsonl",
            '{"o": {"a": 1, "b": 2}, "j": {"k": 1}}\n{"o": "x"}\n{"O": [{"c": {"d": 1}}]}',
            ["o", "o.b", "O.c"],
        ),
        ("a.jsonl", '{"o": {"a": 1}}\n{"o": null}\n{"o": {}}', []),
        ("a.xml", '<r><i><o><a u="m">1</a><b/></o><j><k/></j></i><i>y<o>x</o></i></r>', ["i", "o", "o.a.@u", "o.b"]),
        ("a.xml", "<r><i> <o>\n<a>1<b>2</b></a> </o></i><i><o/></i></r>", []),
    ],
)
def test_what_no_column_takes_is_named_at_any_depth(sqlite_bay, name, content, left_out):
    sqlite_bay.db.sql('CREATE TABLE t ("o.a" text, j json)')
    sqlite_bay.put(name, content)

    assert sqlite_bay.load().files[0].left_out == left_out


def test_nested_keys_that_are_data_do_not_make_a_file_too_wide(sqlite_bay):
    path = sqlite_bay.put("a.json", json.dumps([{"o": dict.fromkeys(["a", *map(str, range(50))], 1)}]))

    assert read(path, sqlite_bay.folder, schema=["o.a"], limits={"columns": 5}).values == [("1",)]
