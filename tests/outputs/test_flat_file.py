"""`FlatFileOutputOperator`."""

import json
from decimal import Decimal

import pytest
from airflow.sdk.exceptions import AirflowFailException

from loadbay import CsvReaderOperator, FixedReaderOperator, FlatFileOutputOperator, TransientError
from loadbay.files.local import LocalDisk
from tests.support.airflow import execute
from tests.support.loading import read, write

SCHEMA = [
    {"name": "id", "type": "integer"},
    {"name": "name", "type": "text"},
    {"name": "amount", "type": "decimal(9,2)"},
    {"name": "day", "type": "date"},
    {"name": "at", "type": "timestamptz"},
    {"name": "ok", "type": "boolean"},
]
ROWS = (
    'id,name,amount,day,at,ok\n1,"Zoé ""Z"", Ltd",-1234.50,1887-06-09,2024-03-31 01:30:00.25+00:00,true\n'
    "2,,0.05,,,\n3,NA|\\,7,2024-02-29,,false\n"
)


class Flat:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"

    def records(self, content=ROWS, schema=SCHEMA):
        self.source = write(self.folder / "in.csv", content)
        return execute(CsvReaderOperator(task_id="read", path=str(self.source), schema=schema, settle_seconds=0))

    def write(self, records, name="a.csv", **options):
        return execute(FlatFileOutputOperator(task_id="write", records=records, path=str(self.out / name), **options))

    def files(self):
        return {path.name: path.read_bytes() for path in sorted(self.out.glob("*"))}


@pytest.fixture
def flat(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__LOADBAY__WORK_DIR", str(tmp_path / "work"))
    return Flat(tmp_path)


@pytest.mark.parametrize(
    "file_format",
    [
        {"kind": "csv"},
        {"kind": "csv", "delimiter": ";", "decimal": ",", "date_format": "%d.%m.%Y", "encoding": "cp1252"},
        {"kind": "csv", "delimiter": "||", "encoding": "utf-16", "null_values": "NULL", "timezone": "Asia/Tokyo"},
        {"kind": "csv", "escape": "\\", "header": False, "true_values": "J", "false_values": "N"},
        {"kind": "csv", "escape": "\\", "quote": None},
        {"kind": "fixed"},
        {"kind": "fixed", "positions": "bytes", "header": True, "ragged": True},
        {"kind": "fixed", "encoding": "cp037", "line_break": "length", "record_length": 100},
    ],
)
def test_a_file_reads_back_by_its_own_format_and_layout(flat, file_format):
    result = flat.write(flat.records(), "a.dat", file_format=file_format, layout="a.json", line_end="crlf")
    again = read(flat.out / "a.dat", flat.folder, file_format, schema=str(flat.out / "a.json"))

    assert again.rows == read(flat.source, flat.folder, schema=SCHEMA).rows
    assert (result["rows"], result["layout_uri"]) == (3, f"file://{flat.out}/a.json")


def test_exact_bytes(flat):
    records = flat.records('n,name\n-5," é"\n12,"a\nb"\n', [{"name": "n", "type": "integer"}, "name"])
    flat.write(records, "a.tsv", bom=True, line_end="cr")
    records = flat.records("n,name\n-5,é\n12,\n", [{"name": "n", "type": "integer"}, "name"])
    schema = [{"name": "n", "length": 3}, {"name": "name", "start": 5, "length": 3}]
    flat.write(records, "b.fwf", schema=schema)
    flat.write(records, "c.fwf", schema=schema, file_format={"kind": "fixed", "ragged": True, "encoding": "latin-1"})

    assert flat.files() == {
        "a.tsv": '\ufeffn\tname\r-5\t" é"\r12\t"a\nb"\r'.encode(),
        "b.fwf": " -5 é  \n 12    \n".encode(),
        "c.fwf": b" -5 \xe9\n 12\n",
    }


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({}, b"-1230" b"00005"),
        ({"sign": "leading"}, b"-1230" b"+0005"),
        ({"sign": "trailing"}, b"1230-" b"0005+"),
        ({"sign": "overpunch"}, b"0123}" b"0000E"),
        ({"sign": "leading_overpunch"}, b"}1230" b"{0005"),
        ({"sign": "trailing", "implied_decimals": None, "length": 6}, b"12.30-" b" 0.05+"),
        ({"storage": "packed", "length": 3}, b"\x01\x23\x0d" b"\x00\x00\x5c"),
        ({"storage": "binary", "length": 2}, b"\xfb\x32" b"\x00\x05"),
    ],
)  # fmt: skip
def test_coded_numbers(flat, field, expected):
    schema = [{"name": "n", "type": "decimal(9,2)", "length": 5, "implied_decimals": 2} | field]
    file_format = {"kind": "fixed", "line_break": "length"}
    flat.write(flat.records("n\n-12.3\n0.05\n", None), file_format=file_format, schema=schema)

    assert flat.files() == {"a.csv": expected}
    assert read(flat.out / "a.csv", flat.folder, file_format, schema=schema).values == [
        (Decimal("-12.3"),),
        (Decimal("0.05"),),
    ]


@pytest.mark.parametrize(
    ("value", "field", "file_format", "message"),
    [
        ("secret", {"length": 5}, "fixed", "longer than 5 characters"),
        ("sécré", {"length": 5}, {"kind": "fixed", "positions": "bytes"}, "longer than 5 bytes"),
        ('"sec\nret"', {"length": 9}, "fixed", "line end"),
        ('" secret"', {"length": 9}, "fixed", "read as padding"),
        ('"secret\t"', {"length": 9}, "fixed", "read as padding"),
        ('"secret\r"', {}, {"kind": "csv", "quote": None, "escape": "\\"}, "carriage return"),
        ("12.345", {"length": 9, "implied_decimals": 2}, "fixed", "too many digits or decimals"),
        ("123456", {"length": 3, "storage": "packed"}, "fixed", "longer than 3 bytes"),
        ("-7", {"length": 3, "storage": "unsigned_binary"}, "fixed", "too many digits"),
        ("12.345", {"type": "decimal(5,2)"}, "csv", ""),
        ("secret", {"type": "text(3)"}, "csv", ""),
        ("secr€t", {}, {"kind": "csv", "encoding": "latin-1"}, "lacks"),
        ('"sec,ret"', {}, {"kind": "csv", "quote": None}, "needs a quote"),
        ("secret", {}, {"kind": "csv", "null_values": "secret"}, "null_values"),
        ("1887-06-09", {"type": "date", "format": "%y%m%d"}, "csv", "would lose"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error_and_leaves_no_file(flat, value, field, file_format, message):
    records = flat.records(f"k,v\n1,\n2,{value}\n", None)
    with pytest.raises(AirflowFailException, match=f"in.csv, line 3, field 'v': .*{message}") as failure:
        flat.write(records, file_format=file_format, schema=[{"name": "v"} | field], split={"count": 1})

    assert flat.files() == {}
    assert value.strip('"') not in str(failure.value)


@pytest.mark.parametrize(("split", "count"), [({"count": 7}, 15), ({"size": 40}, 17)])
def test_split_files_read_back_in_order_give_the_input(flat, monkeypatch, split, count):
    monkeypatch.setattr("loadbay.formats.csv.reader._HEADER_BYTES", 1)
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", 64)
    lines = [f"{n:03}é\n" for n in range(100)]
    records = flat.records("id\n" + "".join(lines), None)
    flat.write(records, split={"count": 3})
    result = flat.write(records, split=split)
    files = flat.files()

    assert "".join(data.decode().removeprefix("id\n") for data in files.values()) == "".join(lines)
    assert (len(files), result["file_count"], next(iter(files))) == (count, count, "a_00001.csv")
    assert max(map(len, files.values())) <= split.get("size", 99)


def test_split_by_field_makes_names_safe_and_keeps_them_from_xcom(flat):
    keys = ["DE", "../x", "de", "", "con", "DE", "é" * 200]
    records = flat.records("key,n\n" + "".join(f"{key},{n}\n" for n, key in enumerate(keys)), None)
    result = flat.write(records, "{value}.csv", split={"field": "key", "drop_field": True})

    assert {name.partition("~")[0]: data for name, data in flat.files().items()} == {
        "DE.csv": b"n\n0\n5\n",
        "%2E.%2Fx.csv": b"n\n1\n",
        "de": b"n\n2\n",
        "_empty.csv": b"n\n3\n",
        "%63on.csv": b"n\n4\n",
        "é" * 60: b"n\n6\n",
    }
    assert (result["file_count"], "DE" in json.dumps(result)) == (6, False)


def test_split_by_field_can_keep_the_field_and_the_name(flat):
    flat.write(flat.records("key,n\nDE,1\n", None), split={"field": "key"})

    assert flat.files() == {"a_DE.csv": b"key,n\nDE,1\n"}


@pytest.mark.parametrize("crash", ["before", "after"])
def test_append_adds_records_once_even_after_a_crash(flat, monkeypatch, crash):
    write(flat.out / "a.csv", "n\n1")
    records, upload = flat.records("n\n2\n", None), LocalDisk.upload

    def crashing(self, source, path):
        if crash == "after" or not path.endswith("a.csv"):
            upload(self, source, path)
        if path.endswith("a.csv"):
            raise TransientError("crash")

    with monkeypatch.context() as patch, pytest.raises(TransientError):
        patch.setattr(LocalDisk, "upload", crashing)
        flat.write(records, append=True)
    flat.write(records, append=True)
    flat.write(flat.records("n\n2\n3\n", None), append=True)

    assert flat.write(records, append=True)["already_appended"]
    assert flat.files() == {"a.csv": b"n\n1\n2\n2\n3\n"}


def test_append_refuses_another_header(flat):
    write(flat.out / "a.csv", "n,m\n1,2\n")
    with pytest.raises(AirflowFailException, match="another header"):
        flat.write(flat.records("n\n2\n", None), append=True)


def test_writes_and_appends_over_sftp(flat, sftp_server, connect):
    connect("partner", sftp_server.connection)
    flat.out = sftp_server.root / "new"
    for content in ("n\n1\n", "n\n2\n", "n\n2\n"):
        result = flat.write(flat.records(content, None), conn_id="partner", append=True, layout="layout.csv")

    assert flat.files() == {"a.csv": b"n\n1\n2\n", "layout.csv": b"name,type\nn,text\n"}
    assert result["files"][0]["uri"].startswith("sftp://")


def test_a_failed_upload_does_not_show_the_value_in_its_name(flat):
    write(flat.out, "a file where the folder should be")
    with pytest.raises(AirflowFailException, match=r"Cannot use .*\{value\}\.csv"):
        flat.write(flat.records("key\nsecret\n", None), "{value}.csv", split={"field": "key"})


def test_an_empty_file_or_none(flat):
    records = flat.records("a,b\n", None)
    flat.write(records, "none.csv", write_empty=False)
    flat.write(records, "a.csv")
    flat.write(records, "b.fwf")

    assert flat.files() == {"a.csv": b"a,b\n", "b.fwf": b""}


def test_for_spreadsheets(flat):
    flat.write(flat.records("=a,n\n=1+1,-1\n", ["=a", {"name": "n", "type": "integer"}]), for_spreadsheets=True)

    assert flat.files() == {"a.csv": b"'=a,n\n'=1+1,-1\n"}


def test_one_of_several_tables(flat):
    kinds, schema = {"a": {"code": "A"}, "b": {"code": "B"}}, {name: [{"name": name, "length": 2}] for name in "ab"}
    path = str(write(flat.folder / "in.fwf", "A1\nB2\n"))
    records = execute(FixedReaderOperator(task_id="r", path=path, record_types=kinds, schema=schema, settle_seconds=0))
    flat.write(records, table="b")

    assert flat.files() == {"a.csv": b"b\nB2\n"}
    with pytest.raises(AirflowFailException, match="Set table"):
        flat.write(records)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"append": True, "split": {"count": 1}}, "cannot be combined"),
        ({"file_format": {"kind": "csv", "skip_rows": 1}}, "only for reading"),
        ({"name": "a.dat"}, "names no flat file"),
        ({"schema": ["nme"]}, "Did you mean 'name'"),
        (
            {"file_format": "fixed", "schema": [{"name": n, "start": 1, "length": 30} for n in ("id", "name")]},
            "overlap",
        ),
        ({"layout": "a.csv"}, "same name"),
        ({"layout": "a.doc"}, "must end in"),
    ],
)
def test_wrong_calls_write_nothing(flat, options, message):
    with pytest.raises(AirflowFailException, match=message):
        flat.write(flat.records(), **options)

    assert flat.files() == {}


@pytest.mark.parametrize(
    ("value", "file_format"),
    [(" \xa0x", {"kind": "fixed", "trim": "right"}), ("x\r", {"kind": "csv", "quote": None, "escape": "\\"})],
)
def test_the_advice_for_a_blank_edge_lets_it_read_back(flat, value, file_format):
    flat.write(flat.records(f'v\n"{value}"\ny\n', None), file_format=file_format, layout="a.json", line_end="crlf")
    again = read(flat.out / "a.csv", flat.folder, file_format, schema=str(flat.out / "a.json"))

    assert again.values == [(value,), ("y",)]


@pytest.mark.parametrize("kind", ["csv", "fixed"])
def test_a_record_that_equals_the_header_is_refused(flat, kind):
    records = flat.records("x,y\n1,2\na,b\n", [{"name": "a", "source": "x"}, {"name": "b", "source": "y"}])
    with pytest.raises(AirflowFailException, match="line 3: the record equals the header"):
        flat.write(records, file_format={"kind": kind, "header": True})

    assert flat.write(records, file_format={"kind": kind, "header": False})["rows"] == 2
