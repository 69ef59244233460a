import json
import random
from decimal import Decimal

import pytest

from loadbay import DataError
from tests.formats.contract import SCHEMA, ReaderContract
from tests.support.loading import read, write


def objects(rows):
    return [json.dumps(dict(zip((f["name"] for f in SCHEMA), row, strict=True))) for row in rows]


class TestJsonContract(ReaderContract):
    name = "a.json"
    file_format = {"kind": "json", "record": "data.rows"}

    def content(self, rows):
        return '{"data": {"rows": [\n' + ",\n".join(objects(rows)) + '\n]}, "end": true}'

    def line(self, index):
        return index + 2


class TestJsonlContract(ReaderContract):
    name = "a.jsonl"
    file_format = {"kind": "jsonl"}

    def content(self, rows):
        return "\r\n".join(objects(rows))

    def line(self, index):
        return index + 1


@pytest.fixture
def document(tmp_path):
    def run(content, schema=None, limits=None, kind="json", **options):
        path = write(tmp_path / f"a.{kind}", content)
        return read(path, tmp_path, {"kind": kind} | options, schema=schema, limits=limits or {})

    return run


@pytest.fixture(params=["json", "jsonl"])
def records(request, document):
    """Reads these records from a list, and from lines."""

    def run(*lines, **options):
        lines = [line.encode() if isinstance(line, str) else line for line in lines]
        content = b"\n".join(lines) if request.param == "jsonl" else b"[" + b",\n".join(lines) + b"\n]"
        return document(content, kind=request.param, **options)

    return run


def test_numbers_keep_their_digits(records):
    line = f'{{"a": {"9" * 5000}, "b": 0.1234567890123456789012, "c": 1E2, "d": [1.10, {{"e": 1e400}}]}}'

    assert records(line).values == [("9" * 5000, "0.1234567890123456789012", "1E2", '[1.10, {"e": 1e400}]')]


def test_notation_applies_to_strings_and_not_to_numbers(records):
    schema = [{"name": "n", "type": "decimal(9,3)"}]

    result = records('{"n": 1.234}', '{"n": "1.234"}', schema=schema, decimal=",", thousands=".")

    assert result.values == [(Decimal("1.234"),), (Decimal(1234),)]


def test_keys_flatten_and_never_collide(records):
    assert records('{"fee$":1,"fee#":2,"a":3,"A":4,"x.y":5,"x":{"y":6,"z":{"w":true}},"":7}', '{"A":8}').rows == [
        {"fee$": "1", "fee#": "2", "a": "3", "A": "4", '"x.y"': "5", "x/y": "6", "x.z.w": "true", '""': "7"},
        dict.fromkeys(["fee$", "fee#", "a", '"x.y"', "x/y", "x.z.w", '""']) | {"A": "8"},
    ]


def test_names_match_in_any_case_record_by_record(records):
    assert records('{"id":1}', '{"ID":2}', '{"id":3,"ID":4}', schema=["id"]).values == [("1",), ("2",), ("3",)]


def test_a_key_that_only_the_last_record_has_is_read_or_reported(records, monkeypatch):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", 1 << 16)
    lines = [*['{"id": 1234567890123456}'] * 20_000, '{"id": 2, "refund": 5}']

    assert records(*lines).rows[-1] == {"id": "2", "refund": "5"}
    assert "refund" in "".join(records(*lines, schema=["id"]).report.details())


def test_inference_keeps_values_of_mixed_kinds(records):
    lines = ['{"l":[1],"m":"a","o":1}', '{"l":[],"m":[2],"o":{"p":2}}']

    assert records(*lines, schema="infer").rows == [
        {"l": "[1]", "m": '"a"', "o": 1, "o.p": None},
        {"l": "[]", "m": "[2]", "o": None, "o.p": 2},
    ]


@pytest.mark.parametrize(
    ("bad", "codes"),
    [
        ('{"a": NaN}', {"malformed"}),
        ('{"a": 1 "b": 2}', {"malformed"}),
        ("42", {"malformed"}),
        ("null", {"malformed"}),
        ('["x"]', {"malformed"}),
        ('{"a": 1, "\\u0061": 2}', {"conversion"}),
        ('{"a": [1, 2]}', {"conversion"}),
        ('{"a": {"b": 1}}', {"conversion"}),
        ('{"a": "\\ud800"}', {"malformed", "encoding"}),
        (b'{"a": "\xe9"}', {"encoding"}),
    ],
)
def test_a_bad_record_costs_only_itself(records, bad, codes):
    result = records('{"a": 1}', bad, '{"a": 3}', schema=["a"])

    assert result.values == [("1",), ("3",)]
    assert len(result.faults) == 1 and result.faults[0] in {(2, code) for code in codes}
    assert (bad if isinstance(bad, bytes) else bad.encode()) in result.rejected


def test_random_documents_agree_with_the_standard_library(records, monkeypatch):
    monkeypatch.setattr("loadbay.formats.trees.json_cursor._WINDOW", 16)
    monkeypatch.setattr("loadbay.formats.trees.json_cursor._LARGEST_WINDOW", 4096)
    draw = random.Random(1)

    def text():
        return "".join(draw.choices('\\\\""{}[],: \n\té😀u', k=draw.randint(1, 9)))

    def value(depth):
        more = [lambda: [value(depth - 1) for _ in range(draw.randint(0, 3))], lambda: {text(): value(depth - 1)}]
        return draw.choice([text, draw.random, *more * bool(depth)])()

    rows = [{"s": text(), "v": value(3), "o": {'k"\\': text()}} for _ in range(1000)]
    lines = [json.dumps(row, ensure_ascii=draw.random() < 0.5) for row in rows]
    found = records(*lines, schema=["s", {"name": "v", "type": "json"}, 'o.k"\\']).values

    assert [{"s": s, "v": json.loads(v), "o": {'k"\\': k}} for s, v, k in found] == rows


def test_plain_items_and_rows_of_lists(records):
    assert records("1", '"a"').rows == [{"value": "1"}, {"value": "a"}]
    assert records('[1, "a"]', "[2]").rows == [{"column_1": "1", "column_2": "a"}, {"column_1": "2", "column_2": None}]


def test_a_plain_item_does_not_fill_a_key_named_value(records):
    assert records('{"id": 1, "value": 2}', "3").faults == [(2, "malformed")]


def test_a_path_through_lists_with_ancestors_values(document):
    content = """{"other": [1, {"x": 2}], "shops": [
        {"id": "A", "sales": [{"n": 1},
                              {"n": "x"}]},
        {"sales": [], "id": "B"}, {"id": "C"},
        {"sales": {"n": 3}, "id": "D"}], "meta": {"day": 9}}"""
    options = {"record": "shops.sales", "schema": ["../../meta.day", "../id", {"name": "n", "type": "integer"}]}

    result = document(content, **options)

    assert (result.values, result.faults) == ([("9", "A", 1), ("9", "D", 3)], [(3, "conversion")])
    assert result.report.filtered == 1
    assert json.loads(result.rejected)
    assert document(result.rejected.replace(b'"x"', b"2"), **options).values == [("9", "A", 2)]


def test_on_one_line_the_place_is_the_position(document):
    assert document('[{"a":1},{"a":nul},{"a":[1]}]', ["a"]).faults == [(2, "malformed"), (3, "conversion")]


@pytest.mark.parametrize("record", [None, "rows", "data.row"])
def test_a_path_that_matches_nothing_lists_those_that_repeat(document, record):
    with pytest.raises(DataError, match=r"These paths repeat: 'data.rows', 'tags'"):
        document('{"tags": ["a"], "data": {"rows": [{"a": 1}]}}', record=record)


@pytest.mark.parametrize("content", ["[]", '{"n": 0, "rows": []}', '{"rows": null}', '[{"rows": []}]'])
def test_an_empty_list_is_no_records(document, content):
    assert document(content, ["a"], record="rows").report.read == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"r": [{"a": 1},\n{"a": 2}', "line 2: .*ends too early"),
        ('{"r": [{"a": 1},\n{"a": "secret', "line 2: .*not closed"),
        ('{"r": [{"a": 1},\n]}', "line 2: .*comma"),
        ('{"r": [{"a": 1}]', "ends too early"),
        ('{"r": [{"a": 1}}}', "] is expected"),
        ('{"x": secret, "r": []}', "not valid JSON"),
        ('{"r": []}\n{"r": []}', "line 2: .*jsonl"),
    ],
)
def test_a_broken_document_fails_without_showing_values(document, content, cause):
    with pytest.raises(DataError, match=cause) as error:
        document(content, ["a"], record="r")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("kind", ["json", "jsonl"])
@pytest.mark.parametrize(("encoding", "option"), [("utf-8-sig", "utf-8"), ("utf-16", "utf-16"), ("cp1252", "cp1252")])
def test_encodings_and_their_reject_files(document, kind, encoding, option):
    content = '[{"n":"é"},{"n":"ää"}]' if kind == "json" else '{"n":"é"}\n{"n":"ää"}\n'

    result = document(content.encode(encoding), [{"name": "n", "type": "text(1)"}], kind=kind, encoding=option)

    assert result.values == [("é",)]
    assert document(result.rejected, kind=kind, encoding=option).values == [("ää",)]


@pytest.mark.parametrize("content", ['[\n{"a": 1},\n{"a": 2}\n]', '[{"a": 1}]', '{\n"a": 1\n}'])
def test_a_document_is_not_read_as_lines(document, content):
    with pytest.raises(DataError, match="format 'json'"):
        document(content, kind="jsonl")


def test_nan_is_named(records):
    assert "no NaN" in records('{"a": 1}', '{"a": NaN}').reasons[0]["message"]


def test_lines_can_be_skipped_and_filtered(document):
    result = document('title\n{"a":1}\n\n# note\n{"a":2}\nend\n', kind="jsonl", skip_rows=1, skip_footer=1, keep=r"^\{")

    assert (result.values, result.report.filtered) == ([("1",), ("2",)], 1)


@pytest.mark.parametrize(
    ("value", "limit", "size"),
    [
        ("[" * 10 + "]" * 10, "depth", 10),
        (f'"{"x" * 5000}"', "record_size", 4096),
        ("[1,2,3]", "record_values", 3),
        ('{"b":1,"c":2}', "columns", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_limits(records, value, limit, size):
    assert records(f'{{"a": {value}}}').report.read == 1
    with pytest.raises(DataError, match=f"limits.{limit}"):
        records(f'{{"a": {value}}}', limits={limit: size})


def test_commas_in_a_string_are_no_values(records):
    assert records('{"a": "1,[2,\\",3", "b": 1}', limits={"record_values": 2}).rows == [{"a": '1,[2,",3', "b": "1"}]


def test_long_runs_of_space(records):
    assert records('{{{0}"a"{0}:{0}[{0}]{0},"b":{0}1{0}}}'.format(" " * 100_000), schema=["b"]).rows == [{"b": "1"}]


def test_a_block_that_is_split_keeps_its_rejects_in_place(records, monkeypatch):
    lines = ["{oops}" if at in (0, 3, 4, 10) else f'{{"a": {at if at != 7 else [7]}}}' for at in range(11)]
    schema = [{"name": "a", "type": "integer"}]
    whole = records(*lines, schema=schema)
    monkeypatch.setattr("loadbay.formats.sizes._BATCH_CELLS", 1)
    split = records(*lines, schema=schema)

    assert [row["a"] for row in split.rows] == [1, 2, 5, 6, 8, 9]
    assert (split.reasons, split.report.rejected) == (whole.reasons, 5)


def test_endless_nesting_gets_a_message(records):
    with pytest.raises(DataError, match=r"limits.depth"):
        records("[" * 100_000 + "]" * 100_000)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (r'{"a": "\ud83d"}', "half of a surrogate pair"),
        (r'{"a": "x\uDE00 and more"}', "half of a surrogate pair"),
        (r'{"a": "\ud83d\ude00 \\ud83d" 1}', "expected"),
        ('{"a": 1, "a": 2}', "appears twice"),
        ('{"l": [1], "l": [2]}', "appears twice"),
        ('{"a": [1, 2]}', "the type list"),
    ],
)
def test_a_reason_names_the_true_cause(document, record, words):
    (reason,) = document(f'{{"a": 0}}\n{record}', ["a", {"name": "l", "type": "list"}], kind="jsonl").reasons

    assert words in reason["message"]
