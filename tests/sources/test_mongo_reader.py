import json
import random
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import bson
import pytest
from airflow.sdk.exceptions import AirflowFailException
from bson import Binary, Code, DatetimeMS, Decimal128, Int64, MaxKey, ObjectId, Regex, Timestamp

from loadbay import MongoReaderOperator, to_arrow
from loadbay.sources.mongo.documents import CODEC, Columns
from loadbay.sources.mongo.scan import Block
from tests.support.loading import reasons_in
from tests.support.sources import orders, rows, run, types

ID = ObjectId("65a000000000000000000001")


def read(**options):
    return run(MongoReaderOperator, **{"conn_id": "mongo", "collection": "c"} | options)


@pytest.fixture
def people(mongo):
    names = ["Ada", "Bo", "$name", "a.a"]
    mongo.c.insert_many({"_id": n, "name": name, "tags": ["x", f"t{n % 2}"]} for n, name in enumerate(names, 1))


def test_values_are_exact(mongo):
    instant, key = datetime(1887, 6, 9, 1, 2, 3, 4000, UTC), uuid.uuid4()
    long = "1234567890123456789012345678.901234"
    first = {"_id": ID, "long": Int64(2**53 + 1), "at": instant, "a": Decimal128("-0.050"), "b": Decimal128(long)}
    mongo.c.insert_one(first | {"zip": "0071", "empty": "", "key": Binary.from_uuid(key), "bytes": b"\0\xff"})
    output = read()
    assert rows(output) == [
        (str(ID), 2**53 + 1, instant, Decimal("-0.05"), Decimal(long), "0071", "", str(key), b"\0\xff")
    ]
    assert [*types(output).values()] == [
        "text", "integer", "timestamptz", "decimal", "decimal", "text", "text", "uuid", "binary",
    ]  # fmt: skip


def test_a_field_of_only_the_last_document_is_read_or_reported(mongo):
    mongo.c.insert_many([*({"_id": n, "n": n} for n in range(40_000)), {"_id": 40_000, "n": 0.5, "refund": 3}])
    output = read()
    assert types(output) == {"_id": "integer", "n": "float", "refund": "integer"}
    assert rows(output)[-2:] == [(39_999, 39_999.0, None), (40_000, 0.5, 3)]
    assert read(schema=["_id", "n"])["files"][0]["left_out"] == ["refund"]


def test_an_inferred_nested_schema_reads_the_same_again(mongo):
    lines = [{"sku": "K7", "price": Decimal128("0.10000000000000000000001")}]
    mongo.c.insert_one({"_id": 1, "to": {"city": "Ayr", "id": ID}, "tags": ["a", None], "lines": lines})
    output = read()
    line = {
        "name": "item",
        "type": "record",
        "fields": [{"name": "sku", "type": "text"}, {"name": "price", "type": "decimal"}],
    }
    assert output["schema"][1:] == [
        {"name": "to", "type": "record", "fields": [{"name": "city", "type": "text"}, {"name": "id", "type": "text"}]},
        {"name": "tags", "type": "list", "fields": [{"name": "item", "type": "text"}]},
        {"name": "lines", "type": "list", "fields": [line]},
    ]
    for result in (output, read(schema=output["schema"])):
        to, tags, lines = (json.loads(text, parse_float=Decimal) for text in rows(result)[0][1:])
        assert (to, tags) == ({"city": "Ayr", "id": str(ID)}, [{"item": "a"}, {"item": None}])
        assert Decimal(lines[0]["item"]["price"]) == Decimal("0.10000000000000000000001")


def test_a_declared_schema_ignores_the_rest_and_rejects_what_is_missing(mongo, tmp_path):
    mongo.c.insert_many([
        {"_id": 1, "name": "Ada", "to": {"city": "Ayr", "zip": "1"}, "other": 1},
        {"_id": 2, "to": {"city": "Ely"}},
        {"_id": 3, "name": "Bo", "to": {"zip": "2"}},
    ])  # fmt: skip
    to = {"name": "to", "type": "record", "fields": [{"name": "city", "type": "text", "required": True}]}
    schema = [{"name": "name", "required": True}, {"name": "zip", "source": "to.zip"}, to]
    output = read(schema=schema, rejects={"path": str(tmp_path)})
    assert rows(output) == [("Ada", "1", '{"city":"Ayr"}')]
    assert [(row["line"], row["code"]) for row in reasons_in(tmp_path)] == [("2", "missing"), ("3", "missing")]
    assert json.loads(next(tmp_path.glob("*.rejected")).read_text().splitlines()[0]) == {
        "_id": 2,
        "to": {"city": "Ely"},
    }


def test_a_list_can_name_its_documents_fields_directly(mongo):
    mongo.c.insert_one({"lines": [{"sku": "K7", "n": 1}, {"sku": "K8"}]})
    schema = [{"name": "lines", "type": "list", "fields": [{"name": "sku"}]}]
    assert rows(read(schema=schema)) == [('[{"sku":"K7"},{"sku":"K8"}]',)]


def test_an_empty_answer_makes_no_table_that_later_ones_do_not_fit(people, sqlite_bay):
    assert "Give a schema" in sqlite_bay.load(records=read(query={"_id": 0})).summary()
    assert not sqlite_bay.db.has_table("t")


def test_mixed_and_odd_values(mongo, tmp_path):
    mongo.c.insert_many([
        {"_id": 1, "a": "x", "b": ["x", {"k": 1}], "n": Decimal128("1E+3")},
        {"_id": 2, "a": {"k": 1}, "b": [], "n": 2**60},
        {"_id": 3, "n": Decimal128("NaN")},
    ])  # fmt: skip
    output = read(rejects={"path": str(tmp_path)})
    expected = [(1, "x", '[{"item":"x"},{"item":{"k":1}}]', 1000), (2, '{"k":1}', "[]", 2**60)]
    assert (rows(output), output["rejected"]) == (expected, 1)
    assert rows(read(schema=output["schema"], rejects={"path": str(tmp_path)})) == expected


def test_operations(people, sqlite_bay):
    found = read(
        query='{"_id": {"$gt": #(n)#}}', parameters={"n": 1}, projection={"_id": 1}, sort={"_id": -1}, skip=1, limit=1
    )
    assert rows(found) == [(3,)] and sqlite_bay.load(records=found).total("loaded") == 1
    assert rows(read(operation="distinct", field="tags")) == [("t0",), ("t1",), ("x",)]
    assert [rows(read(operation="size", query={"tags": tag})) for tag in ("t1", "none")] == [[(2,)], [(0,)]]
    pipeline = [{"$unwind": "$tags"}, {"$group": {"_id": "$tags", "n": {"$sum": 1}}}]
    assert rows(read(operation="aggregate", pipeline=pipeline, sort={"n": -1}, limit=1)) == [("x", 4)]
    nothing = read(query={"_id": 0})
    assert nothing["rows"] == 0 and not sqlite_bay.load(records=nothing, mode="upsert", conflict_fields=["_id"]).failed


def test_a_parameter_is_only_ever_a_value(people):
    def ids(value, **options):
        return to_arrow(read(parameters={"p": value}, **options))["_id"].to_pylist()

    assert ids("$name", query={"$expr": {"$eq": ["$name", "#(p)#"]}}) == [3]
    assert ids("$name", operation="aggregate", pipeline=[{"$match": {"name": "#(p)#"}}]) == [3]
    assert ids("$name", operation="aggregate", pipeline=[{"$group": {"_id": "#(p)#"}}]) == ["$name"]
    assert ids("a.a", query={"name": {"$regex": "^#(p)#$", "$options": "i"}}) == [4]
    assert ids(["Bo", '"}, {"$ne": 1'], query='{"name": {"$in": #(p)#}}') == [2]
    for value, options, message in [
        ({"$ne": None}, {"query": {"name": "#(p)#"}}, "could hold operators"),
        ("name", {"query": {"#(p)#": 1}}, "not a field's name"),
        ("true", {"query": {"$where": "#(p)#"}}, "JavaScript"),
        ("x", {"query": {"name": "Mr #(p)#"}}, "whole value"),
        ("x", {"query": {"name": "#(p)#"}, "collection": "d"}, "no collection 'd'"),
        ("x", {"operation": "aggregate", "pipeline": [{"$out": "#(p)#"}]}, "writes"),
        ("x", {"query": {"name": {"$nothing": "#(p)#"}}}, "BadValue"),
    ]:
        with pytest.raises(AirflowFailException, match=message):
            ids(value, **options)


def test_mongodb_answers_a_lookup(mongo, tmp_path):
    mongo.c.insert_many([{"_id": ID, "name": "Ada"}, {"_id": ObjectId("0" * 24), "name": "Bo", "vip": True}])
    records = orders(tmp_path, f"id,customer\n1,{ID}\n2,{'f' * 24}\n3,bad\n4,{'0' * 24}\n5,{ID}\n")
    query = {"_id": {"$oid": "#(customer)#"}}
    output = read(
        records=records, query=query, projection={"_id": 0}, async_limit=2, rejects={"path": str(tmp_path / "r")}
    )
    assert [(row[0], *row[2:]) for row in rows(output)] == [
        ("1", "Ada", None),
        ("2", None, None),
        ("4", "Bo", True),
        ("5", "Ada", None),
    ]
    assert output["rejected"] == 1


def test_the_scan_finds_what_the_driver_finds():
    values = [
        1, Int64(2**60), 1.5, "", "é\0", True, None, ID, b"x", [1, {"a": 2}], {"a": {}}, Regex("a", "i"), Code("f"),
        Code("f", {"a": 1}), Timestamp(1, 2), MaxKey(), DatetimeMS(2**62), Decimal128("1.5"), datetime(2024, 1, 1),
    ]  # fmt: skip
    draw, names = random.Random(1), ["", "a", "ab", "b", "é", "a_long_name_that_passes_the_end"]
    for size in (1, 2, 3, 500):
        documents = [
            {name: draw.choice(values) for name in draw.sample(names, draw.randint(0, 6))} for _ in range(size)
        ]
        block, found = Block(b"".join(map(bson.encode, documents))), [{} for _ in documents]
        for name, cells in block.fields(10).items():
            for row, alone in zip(cells[0], block.alone(cells), strict=True):
                found[row][name] = bson.decode(alone, CODEC)[""]
        assert found == bson.decode_all(block.data, CODEC)


def test_decimals_read_by_column_equal_the_drivers():
    draw = random.Random(1)
    numbers = [
        Decimal(draw.randint(1 - 2**64, 2**64 - 1) >> draw.randint(0, 64)).scaleb(-draw.randint(0, 38))
        for _ in range(2000)
    ]
    frame, _ = Columns(10).frame(Block(b"".join(bson.encode({"n": Decimal128(number)}) for number in numbers)))
    assert frame["n"].to_list() == [format(number, "f") for number in numbers]


def test_broken_values_are_faults_of_their_own_documents():
    sound = bson.encode({"a": "xx", "b": 1})
    frame, faults = Columns(10).frame(Block(sound + sound.replace(b"xx", b"\xff\xff") + sound.replace(b"b\0", b"a\0")))
    assert frame["a"][0] == "xx" and sorted((fault.number, fault.code) for fault in faults) == [
        (1, "encoding"),
        (2, "malformed"),
    ]
