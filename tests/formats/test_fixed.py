"""Fixed-width files with one record type."""

from decimal import Decimal

import pytest
import yaml

from loadbay import DataError, OptionError
from tests.formats.contract import SCHEMA, ReaderContract
from tests.support.loading import cli, read, write

WIDTHS = (6, 6, 14, 10)
PAYMENT = "id;2;integer|name;5;text|amount;6;decimal(8,2)"


class TestContract(ReaderContract):
    name = "a.fwf"
    file_format = {"kind": "fixed"}
    schema = [field | {"length": width} for field, width in zip(SCHEMA, WIDTHS, strict=True)]
    end = "\n"

    def content(self, rows):
        return "".join("".join(map(lambda v, w: (v or "").ljust(w), row, WIDTHS)) + self.end for row in rows)

    def line(self, index):
        return index + 1


class TestContractByLength(TestContract):
    file_format = {"kind": "fixed", "line_break": "length"}
    end = ""


@pytest.fixture
def fixed(tmp_path):
    def run(content, schema, on_error=None, **options):
        path = write(tmp_path / "a.fwf", content)
        return read(path, tmp_path, {"kind": "fixed"} | options, schema=schema, on_error=on_error or {})

    return run


def test_gaps_and_overlaps(fixed):
    schema = [
        {"name": "zip9", "start": 3, "length": 9},
        {"name": "centre", "start": 3, "length": 3},
        {"name": "rest", "length": 2},
    ]
    result = fixed("xx021341234 unused\n", schema)

    assert result.rows == [{"zip9": "021341234", "centre": "021", "rest": "34"}]
    assert result.report.notes == ["what stands after position 11 was left out"]


@pytest.mark.parametrize(
    ("trim", "keys"), [("right", ["  AB", "AB"]), ("left", ["AB", "AB  "]), ("none", ["  AB", "AB  "])]
)
def test_trim(fixed, trim, keys):
    assert [key for key, _ in fixed("  AB10\nAB  20\n", "key;4|n;2", trim=trim).values] == keys


@pytest.mark.parametrize("options", [{}, {"line_break": "length"}, {"record_length": 5}])
def test_no_line_ends(fixed, options):
    assert fixed("01ab 02cd ", "id;2|name;3", **options).values == [("01", "ab"), ("02", "cd")]


@pytest.mark.parametrize("content", ["01ab 02cd \n", "01ab 02cd 03"])
def test_one_long_line_is_never_read_as_its_first_record(fixed, content):
    with pytest.raises(DataError, match="line_break='length'"):
        fixed(content, "id;2|name;3")


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
@pytest.mark.parametrize("schema", [PAYMENT, "id;2|name;5|amount;6"])
@pytest.mark.parametrize("cut", ["0001", "  12"])
@pytest.mark.parametrize("ragged", [False, True])
def test_a_cut_amount_is_never_a_smaller_one(fixed, end, schema, cut, ragged):
    result = fixed(f"01Ada  001234\n02Bo   {cut}{end}", schema, ragged=ragged)

    assert (len(result.rows), result.faults) == (1, [(2, "malformed")])


def test_no_line_ends_in_more_than_one_block(fixed, monkeypatch):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", 16)

    assert len(fixed("01ab " * 7, "id;2|name;3").rows) == 7
    with pytest.raises(DataError, match="set line_break"):
        fixed("01ab " * 7, "id;2|name;2")


def test_a_file_without_line_ends_that_is_cut(fixed):
    result = fixed("01ab 02c", "id;2|name;3", line_break="length")

    assert (result.values, result.faults) == ([("01", "ab")], [(2, "malformed")])


def test_trailing_spaces_may_be_lost_from_text_and_with_ragged_from_numbers(fixed):
    assert fixed("1 Ada\n2\n", "id;1;integer|a;5;text|b;3;text").values == [(1, "Ada", None), (2, None, None)]
    content = "01Ada  12.5\n02Bo\n03Cy   123.45\n"
    assert fixed(content, PAYMENT).faults == [(1, "malformed"), (2, "too_few_fields")]
    assert [row["amount"] for row in fixed(content, PAYMENT, ragged=True).rows] == [12.5, None, Decimal("123.45")]


def test_a_shifted_record_is_rejected(fixed):
    content = "01Ada  001234\n02Bertha001234\n03Cy   000001\n04Di   000002\n"

    assert fixed(content, PAYMENT).faults == [(2, "too_many_fields")]
    assert fixed(content, PAYMENT, record_length=13).faults == [(2, "too_many_fields")]
    assert fixed(content, PAYMENT, {"too_many_fields": "warn"}).report.adjusted == {"too_many_fields": 1}


def test_a_shift_that_pushes_only_spaces_past_the_end_gives_no_smaller_amount(fixed):
    schema, good = f"{PAYMENT}|note;4;text", "01Ada    1234x   \n"

    assert fixed(2 * good + "02Bertha  1234x   \n", schema).faults == [(3, "too_many_fields")]
    assert fixed(good + "02Zoe\u0308    1234x   \n", schema, ragged=True).faults == [(2, "malformed")]
    assert len(fixed(2 * good + good.replace("\n", " \n"), schema, ragged=True).rows) == 3
    assert len(fixed(3 * good.replace("\n", " \n"), schema).rows) == 3


def test_no_break_spaces_pad_like_others(fixed):
    assert fixed("à\xa0b\xa0\xa0\xa01\n", "a;4|n;3").values == [("à\xa0b", "1")]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_no_mark_is_not_read_as_padded_text(fixed, encoding):
    with pytest.raises(DataError, match="Set encoding='utf-16") as error:
        fixed(content := "01Ada  001234\n".encode(encoding), "id;2|name;5|n;6")
    assert fixed(content, "id;2|name;5|n;6", **error.value.suggestion).values == [("01", "Ada", "001234")]


def test_a_shifted_record_is_also_known_under_a_layout_that_takes_only_some_fields(fixed):
    assert fixed("01Ada  12xx\n" * 10 + "02Bertha34xx\n", "id;2|name;5|n;2").faults == [(11, "too_many_fields")]


def test_length_or_newline_splits_long_lines(fixed):
    result = fixed("01ab 02cd \r\n03e\n\n04fg ", "id;2|name;3;text", line_break="length_or_newline")

    assert result.values == [("01", "ab"), ("02", "cd"), ("03", "e"), ("04", "fg")]


def test_length_keeps_a_line_end_inside_a_record_and_refuses_one_between_records(fixed):
    assert fixed("01a\nb02cd \n", "id;2|name;3", line_break="length").values == [("01", "a\nb"), ("02", "cd")]
    with pytest.raises(DataError, match="length_or_newline"):
        fixed("01ab \n02cd \n", "id;2|name;3", line_break="length")


@pytest.mark.parametrize("line_break", ["newline", "length", "length_or_newline"])
@pytest.mark.parametrize("size", [1, 2, 7, 13])
def test_block_edges_change_nothing(fixed, monkeypatch, line_break, size):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", size)
    end = "" if line_break == "length" else "\r\n"
    content = "".join(f"{n:02}é€x{end}" for n in range(9))
    result = fixed(content, "id;2;integer|name;3", line_break=line_break, skip_rows=1, skip_footer=2)

    assert (result.values, result.report.adjusted) == ([(n, "é€x") for n in range(1, 7)], {})


def test_offset_counts_bytes_and_stays_in_the_reject_file(fixed):
    result = fixed(b"\xff\x00\x0101ab xxcd ", "id;2;integer|name;3", offset=3, line_break="length")

    assert (result.values, result.rejected) == ([(1, "ab")], b"\xff\x00\x01xxcd ")


@pytest.mark.parametrize("encoding", ["utf-8", "shift_jis"])
def test_byte_positions(fixed, encoding):
    names = ["東京", "Rye"]
    content = b"".join(name.encode(encoding).ljust(6) + b"12\n" for name in names)

    assert fixed(content, "name;6|n;2", positions="bytes", encoding=encoding).values == [(n, "12") for n in names]


def test_bytes_read_as_characters_name_the_option(fixed):
    result = fixed("Zoé ab\nAda cd\nZoéab\n", "name;4;text|code;2;text")

    assert result.values == [("Zoé", "ab"), ("Ada", "cd")]
    assert "positions='bytes'" in result.reasons[0]["message"]


def test_a_character_across_a_field_edge(fixed):
    assert set(fixed("abéc\nabcde\n", "a;3|b;2", positions="bytes").faults) == {(1, "encoding")}


def test_the_wrong_encoding_keeps_the_bytes(fixed):
    result = fixed(b"01Zo\xe9\n02Ada\n", "id;2|name;3")

    assert (result.faults, result.rejected) == ([(1, "encoding")], b"01Zo\xe9\n")


@pytest.mark.parametrize(
    ("encoding", "end"), [("cp037", "\x85"), ("cp500", "\n"), ("cp1252", "\r"), ("utf-16", "\r\n"), ("utf-8-sig", "\n")]
)
def test_code_pages(fixed, encoding, end):
    result = fixed(f"01Zoé{end}xxAda{end}".encode(encoding), "id;2;integer|name;3", encoding=encoding)

    assert (result.values, result.rejected) == ([(1, "Zoé")], f"xxAda{end}".encode(encoding))


@pytest.mark.parametrize(
    ("field", "spelled", "expected"),
    [
        ({}, [b"01234", b"-0005", b"  12-", b"     "], ["12.34", "-0.05", "-0.12", None]),
        ({"sign": "leading"}, [b"+1234", b"-  12"], ["12.34", "-0.12"]),
        ({"sign": "trailing"}, [b"1234+", b"0000-", b"0012 "], ["12.34", "0.00", "0.12"]),
        ({"sign": "trailing", "implied_decimals": None}, [b"1.5 -"], ["-1.50"]),
        ({"sign": "overpunch"}, [b"0123{", b"0123}", b"0123I", b"0123J"], ["12.30", "-12.30", "12.39", "-12.31"]),
        ({"sign": "overpunch"}, [b"01234", b"0123t"], ["12.34", "-12.34"]),
        ({"sign": "leading_overpunch"}, [b"J1234", b"{1234"], ["-112.34", "12.34"]),
        ({"storage": "packed"}, [b"\x12\x34\x5c", b"\x00\x20\x0d", b"\x00\x00\x1f"], ["123.45", "-2.00", "0.01"]),
        ({"storage": "packed"}, [b"\x00\x00\x00", b"   "], [None, None]),
        ({"storage": "binary"}, [b"\xff\xfe", b"\x0a\x0d", b"  ", b"\x00\x00"], ["-0.02", "25.73", "82.24", "0.00"]),
        ({"storage": "binary"}, [b"\x80" + bytes(7)], ["-92233720368547758.08"]),
        ({"storage": "binary"}, [b"\xff" * 9], ["-0.01"]),
        ({"storage": "unsigned_binary"}, [b"\xff" * 8], ["184467440737095516.15"]),
    ],
)
def test_numbers(fixed, field, spelled, expected):
    field = {"name": "n", "type": "decimal(22,2)", "length": len(spelled[0]), "implied_decimals": 2} | field
    content = b"".join(b"k" + value for value in spelled)
    result = fixed(content, [{"name": "k", "length": 1}, field], line_break="length")

    assert [row["n"] for row in result.rows] == [value and Decimal(value) for value in expected]


@pytest.mark.parametrize(
    ("field", "bad"),
    [({}, b"1.5"), ({}, b"1 5"), ({"sign": "overpunch"}, b"12Z"), ({"storage": "packed"}, b"\x1a\x34\x5c")],
)
def test_a_misspelled_number_is_rejected(fixed, field, bad):
    schema = [{"name": "k", "length": 1}, {"name": "n", "length": 3, "implied_decimals": 2} | field]
    result = fixed(b"k   k" + bad, schema, line_break="length")

    assert (result.faults, result.rejected) == ([(2, "conversion")], b"k" + bad)


def test_implied_decimals_ignore_the_notation_and_national_zeros_are_known(fixed):
    schema = [{"name": "n", "type": "decimal(9,3)", "length": 4, "implied_decimals": 3, "sign": "overpunch"}]
    result = fixed(b"\xf1\xf2\xf3\xd0", schema, encoding="cp273", decimal=",", thousands=".")

    assert result.values == [(Decimal("-1.230"),)]


def test_header_and_footer_records_give_values(sqlite_bay):
    sqlite_bay.put("a.fwf", "H31012025\n01ab \n02cd \nT0042\n\n")
    file_format = {
        "kind": "fixed",
        "header_record": {
            "code": "H",
            "fields": [{"name": "day", "type": "date", "format": "%d%m%Y", "start": 2, "length": 8}],
        },
        "footer_record": [{"name": "run", "type": "integer", "start": 2, "length": 4}],
    }
    result = sqlite_bay.load(
        file_format=file_format, schema="id;2|name;3", extra_columns={"day": "{day}", "run": "{run}"}
    )

    assert result.files[0].values == {"day": "2025-01-31", "run": "42"}
    assert sqlite_bay.rows() == [("01", "ab", "2025-01-31", "42"), ("02", "cd", "2025-01-31", "42")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("01ab \nT12\n", "start with its header"),
        ("H\n01ab \n", "end with its footer"),
        ("H\n01ab \nT1\n", "middle of 'n'"),
        ("H\nTxx\n", "line 2, the footer record: 'n'"),
    ],
)
def test_a_missing_or_bad_edge_record_fails_the_file(fixed, content, message):
    footer = {"code": "T", "fields": [{"name": "n", "type": "integer", "start": 2, "length": 2}]}
    with pytest.raises(DataError, match=message):
        fixed(content, "id;2|name;3", header_record={"code": "H"}, footer_record=footer)


REPORT = """\
ID  Full name      Amount Town
1   Mary Ann Lee     12.5 Ayr
22  Bo            1234567 St Ives
333                     7
"""
REPORTED = [("1", "Mary Ann Lee", "12.5", "Ayr"), ("22", "Bo", "1234567", "St Ives"), ("333", None, "7", None)]


def test_widths_from_a_header(fixed):
    result = fixed(REPORT, None, header=True)

    assert (list(result.rows[0]), result.values) == (["ID", "Full name", "Amount", "Town"], REPORTED)


def test_known_names_find_the_header_and_its_repeats(fixed):
    result = fixed(f"Monthly report\n\n{REPORT}{REPORT}", ["id", "full name", "amount", "town"])

    assert (result.values, result.report.filtered) == (2 * REPORTED, 1)


def test_infer_prints_the_widths_that_it_recognised(tmp_path):
    proposed = cli("infer", write(tmp_path / "a.fwf", REPORT), "--format", '{"kind": "fixed", "header": true}').stdout
    feed = yaml.safe_load(proposed)
    result = read(tmp_path / "a.fwf", tmp_path, feed["file_format"], schema=feed["schema"])

    assert [(field["start"], field["length"]) for field in feed["schema"]] == [(1, 4), (5, 14), (19, 7), (26, 8)]
    assert [tuple(value and str(value) for value in row) for row in result.values] == REPORTED


def test_an_underline_gives_the_widths(fixed):
    assert fixed("a b  c\n---- --\n1234 56\n", None, header=True).rows == [{"a b": "1234", "c": "56"}]


def test_a_header_over_stated_positions_is_left_out(fixed):
    assert fixed("IDNAME\n01Ada \n", "id;2|name;4").values == [("01", "Ada")]


def test_an_unclear_header_gets_a_message(fixed):
    with pytest.raises(DataError, match="whether a column starts at position 4"):
        fixed("ID NAME\n123Ada\n456Bo\n", None, header=True)


@pytest.mark.parametrize("header", ["id\tname", "\x1b[1mid  name"])
def test_a_header_whose_characters_are_not_its_positions(fixed, header):
    with pytest.raises(DataError, match="tabs or colour codes"):
        fixed(f"{header}\n1   Ada\n", None, header=True)


@pytest.mark.parametrize(("last", "faults"), [("Bo    12", [(3, "malformed")]), ("Bo    12.50", [])])
def test_a_cut_amount_under_recognised_widths(fixed, last, faults):
    assert fixed(f"name  price\nAda   10.25\n{last}", None, header=True).faults == faults


def test_a_late_value_across_a_recognised_edge_is_rejected(fixed):
    result = fixed("name       n\n" + "Ada        1\n" * 2000 + "Bo 123456789\n", None, header=True)

    assert result.faults == [(2002, "malformed")]


def test_with_no_header_and_no_schema_gutters_part_the_columns(fixed):
    assert fixed("ab  1\nc  22\n", None).rows == [
        {"column_1": "ab", "column_2": "1"},
        {"column_1": "c", "column_2": "22"},
    ]


@pytest.mark.parametrize(
    ("schema", "options", "message"),
    [
        ([{"name": "a", "length": 1}, "b"], {}, "'b' has no length"),
        ([{"name": name, "source": "x", "length": 1} for name in "ab"], {}, "same source"),
        ("a;5", {"record_length": 4}, "after record_length"),
        ("a;1", {"positions": "bytes", "encoding": "utf-16"}, "cannot count bytes"),
        (None, {"line_break": "length"}, "needs record_length"),
        ("a;1", {"record_types": {"x": {}}}, "the schema is a dict"),
    ],
)
def test_wrong_calls(fixed, schema, options, message):
    with pytest.raises(OptionError, match=message):
        fixed("ab\n", schema, **options)
