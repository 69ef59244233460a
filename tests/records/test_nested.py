import json

import pytest

from tests.support.loading import read, write

LINE = [
    {"name": "sku", "source": "item.code", "required": True},
    {"name": "qty", "type": "integer", "min": 1},
    {"name": "day", "type": "date"},
    {"name": "sizes", "type": "list", "fields": [{"name": "item", "type": "decimal(30,2)"}]},
]


@pytest.fixture
def convert(tmp_path):
    def run(type_, fields, *values, **options):
        path = write(tmp_path / "a.jsonl", "".join(f'{{"v": {value}}}\n' for value in values))
        schema = [{"name": "v", "type": type_, "fields": fields}]
        return read(path, tmp_path, {"kind": "jsonl", "date_format": "%d.%m.%Y"}, schema=schema, **options)

    return run


def parsed(result):
    return [json.loads(value or "null") for (value,) in result.values]


def test_fields_are_picked_renamed_and_typed(convert):
    line = '{"item": {"code": 7}, "QTY": "2", "day": "31.01.2024", "sizes": [12345678901234567890.5, null], "x": 1}'
    sizes = [{"item": "12345678901234567890.50"}, None]
    expected = {"sku": 7, "qty": 2, "day": "2024-01-31", "sizes": sizes}

    assert parsed(convert("record", LINE, line, "null")) == [expected, None]
    assert parsed(convert("list", LINE, "[ ]", f"[{line}, null]", "null")) == [[], [expected, None], None]


@pytest.mark.parametrize(
    ("item", "column", "code"),
    [
        ('{"item": {"code": "A"}, "qty": 1.5}', "v.qty", "conversion"),
        ('{"item": {"code": "A"}, "qty": [1, 2]}', "v.qty", "conversion"),
        ('{"item": {"code": "A"}, "qty": 0}', "v.qty", "out_of_range"),
        ('{"item": {"code": "A"}, "sizes": [1, 0.001]}', "v.sizes.item", "conversion"),
        ('{"item": {"code": "A"}, "sizes": 1}', "v.sizes", "conversion"),
        ('{"qty": 1}', "v.sku", "missing"),
    ],
)
def test_a_bad_leaf_rejects_its_record(convert, item, column, code):
    good = '{"item": {"code": "A"}}'

    result = convert("list", LINE, "null", f"[{good}]", f"[{good}, {item}]", f"[{good}, {good}]")

    assert [len(lines or ()) for lines in parsed(result)] == [0, 1, 2]
    assert [(r["line"], r["column"], r["code"]) for r in result.reasons] == [("3", column, code)]


def test_item_can_be_a_record(convert):
    fields = [{"name": "item", "type": "record", "fields": [{"name": "n", "type": "integer"}]}]

    assert parsed(convert("list", fields, '[{"n": "1"}]')) == [[{"item": {"n": 1}}]]


def test_a_plain_item_that_no_field_takes_is_not_lost(convert):
    assert convert("list", [{"name": "n"}], '[{"n": 1}]', '[{"n": 1}, 2]').faults == [(2, "conversion")]


def test_a_policy_applies_to_leaves(convert):
    result = convert("record", [{"name": "n", "type": "integer"}], '{"n": "x"}', on_error={"conversion": "null"})

    assert parsed(result) == [{"n": None}]
