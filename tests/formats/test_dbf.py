import gzip
import io
import struct
import zipfile
from datetime import datetime
from decimal import Decimal

import pytest

from loadbay import DataError
from tests.formats.contract import ReaderContract
from tests.support.loading import counts, read, write
from tests.support.workbooks import dbf, fpt

NAMES = [("NAME", "C", 6, 0)]
NOTES = dbf([("ID", "N", 3, 0), ("NOTE", "M", 10, 0)], [[b"1", b"1"], [b"2", b""]], version=0xF5)


@pytest.fixture
def table(tmp_path):
    def run(content, schema=None, **file_format):
        return read(write(tmp_path / "t.dbf", content), tmp_path, {"kind": "dbf"} | file_format, schema=schema)

    return run


class TestContract(ReaderContract):
    name, file_format, rejects_load_again = "t.dbf", {"kind": "dbf"}, False

    def content(self, rows):
        fields = [("ID", "N", 9, 0), ("ZIP", "C", 8, 0), ("AMOUNT", "N", 14, 2), ("DAY", "D", 8, 0)]
        spelled = ([id_, zip_ or "", amount.rjust(14), (day or "").replace("-", "")] for id_, zip_, amount, day in rows)
        return dbf(fields, [[value.encode("cp1252") for value in row] for row in spelled])

    def line(self, index):
        return index + 1


def test_deleted_records_are_filtered_and_keep_their_numbers(table):
    result = table(dbf([("N", "N", 3, 0)], [b"*  1", b" ***", b"   3"]))

    assert (result.values, result.faults, result.report.filtered) == ([(3,)], [(2, "conversion")], 1)


def test_visual_foxpro_types_and_nulls(table):
    fields = [("I", "I", 4, 0, 2), ("Y", "Y", 8, 4), ("B", "B", 8, 0), ("T", "T", 8, 0), ("L", "L", 1, 0)]
    fields += [("V", "V", 4, 0, 2), ("_NullFlags", "0", 1, 0, 5)]
    numbers = struct.pack("<iqd", -7, -(2**63) + 1, 0.1 + 0.2)
    records = [
        b" " + numbers + struct.pack("<II", 2_460_341, 3_723_004) + b"Ta  \x02\x02",
        b" " + numbers + bytes(8) + b"?abcd\x05",
    ]
    money = Decimal("-922337203685477.5807")

    assert table(dbf(fields, records, version=0x32)).values == [
        (-7, money, 0.1 + 0.2, datetime(2024, 1, 31, 1, 2, 3, 4000), True, "a "),
        (None, money, 0.1 + 0.2, None, None, None),
    ]


def test_the_header_names_the_code_page_unless_the_option_does(table):
    records = [["Київ".encode("cp1251")], [b"Rome"]]

    assert table(dbf(NAMES, records, driver=0xC9)).values == [("Київ",), ("Rome",)]
    assert table(dbf(NAMES, records), encoding="cp1251").values == [("Київ",), ("Rome",)]
    assert table(dbf(NAMES, records, driver=0)).faults == [(1, "encoding")]


def test_an_empty_table_has_its_columns(table):
    assert table(dbf(NAMES, [])).report.schema == [{"name": "NAME", "type": "text"}]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (dbf(NAMES, [[b"a"], [b"b"]])[:-3], "counts 2 records, but the file holds 1"),
        (dbf(NAMES, [[b"a"]])[:-1] + b" b     \x1a", "counts 1 records, but the file holds 2"),
        (dbf(NAMES, [b"xabcdef"]), "Record 1 does not start like one"),
        (dbf([("X", "@", 8, 0)], []), "column 'X' has the type '@'"),
        (NOTES, r"no \.fpt file"),
    ],
    ids=["cut", "stale count", "shifted", "unknown type", "no memo"],
)
def test_a_table_that_cannot_be_read_whole_gets_a_message(table, content, words):
    with pytest.raises(DataError, match=words):
        table(content)


def test_a_schema_without_memo_fields_needs_no_memo_file(table):
    assert table(NOTES, ["id"]).values == [(1,), (2,)]


def test_a_memo_that_is_cut_off_is_a_reject(table, tmp_path):
    write(tmp_path / "t.fpt", fpt(b"long text")[:524])

    assert table(NOTES).faults == [(1, "malformed")]


def test_dbase_iv_memos_state_their_length(table, tmp_path):
    write(tmp_path / "t.DBT", (bytes(20) + b"\0\2").ljust(512, b"\0") + b"\xff\xff\x08\0\x0b\0\0\0a\x1abold")

    assert table(b"\x8b" + NOTES[1:]).values == [(1, "a\x1ab"), (2, None)]


def zipped(**files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for ending, content in files.items():
            archive.writestr(f"t.{ending}", content)
    return saved.getvalue()


@pytest.mark.parametrize(
    "files",
    [
        {"t.dbf": NOTES, "t.FPT": fpt(b"caf\xe9")},
        {"t.dbf.gz": gzip.compress(NOTES), "t.fpt.gz": gzip.compress(fpt(b"caf\xe9"))},
        {"t.zip": zipped(dbf=NOTES, fpt=fpt(b"caf\xe9"))},
    ],
    ids=["plain", "gzip", "zip"],
)
def test_a_memo_file_is_loaded_and_archived_with_its_table(sqlite_bay, tmp_path, files):
    for name, content in files.items():
        sqlite_bay.put(name, content)
    result = sqlite_bay.load(archive={"completed": str(tmp_path / "done"), "processing": str(tmp_path / "busy")})

    assert (counts(result), sqlite_bay.rows()) == ((2, 2, 0), [(1, "café"), (2, None)])
    assert {path.name for path in (tmp_path / "done").rglob("t.*")} == set(files)


def test_a_table_whose_memo_alone_changed_is_loaded_again(sqlite_bay):
    for note in (b"old", b"new"):
        sqlite_bay.put("t.dbf", NOTES)
        sqlite_bay.put("t.fpt", fpt(note))
        sqlite_bay.load("replace")

    assert sqlite_bay.rows() == [(1, "new"), (2, None)]
