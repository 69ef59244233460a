import json
import shlex

import pytest

from loadbay import DataError, KeyValue, OptionError
from tests.formats.contract import ReaderContract
from tests.support.loading import read, write

KEYS = ("id", "zip", "amount", "day")


class TestContract(ReaderContract):
    name, file_format = "a.kv", {"kind": "keyvalue"}

    def content(self, rows):
        return "\n".join("".join(f"{k} = {v or ''}\n" for k, v in zip(KEYS, row, strict=True)) for row in rows)

    def line(self, index):
        return 5 * index + 1


class TestContractOnOneLine(ReaderContract):
    name = "a.kv"
    file_format = {"kind": "keyvalue", "record_separator": "\r\n", "header": "from", "footer": "end"}

    def content(self, rows):
        lines = [" ".join(f'{k}="{v}"' for k, v in zip(KEYS, row, strict=True) if v) for row in rows]
        return "\r\n".join(["from=acme", *lines, "end=yes"])

    def line(self, index):
        return index + 2


@pytest.fixture(params=[16, 1 << 20])
def parsed(tmp_path, request, monkeypatch):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", request.param)

    def parsed(content, outer=None, **options):
        return read(write(tmp_path / "a.kv", content), tmp_path, KeyValue(**options), **outer or {})

    return parsed


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\n\na=1\nb: x=y\n \t\n\nb = 12:30\nc=3", {}),
        ("a=1\r\nb: x=y\r\n\r\nB=12:30\r\nc=3\r\n\r\n", {"record_separator": "\\r\\n\\r\\n"}),
        ("---\na=1\n\n# note\nb=x=y\n--- \nb=12:30\nc=3\n---\n", {"record_separator": "---", "comment": "#"}),
        ('a=1  b="x=y"\n\nb=12:30\tc=3\n', {"record_separator": "newline"}),
        ('a=1; b= "x=y" ;\nb=12:30;;c=3\n', {"record_separator": "newline", "pair_separator": ";"}),
        ("a->1\nb->x=y\n\nb->12:30\nc->3\n", {"separator": "->"}),
    ],
)
def test_layouts(parsed, content, options):
    assert parsed(content, **options).rows == [{"a": "1", "b": "x=y", "c": None}, {"a": None, "b": "12:30", "c": "3"}]


@pytest.mark.parametrize(
    ("written", "options", "value"),
    [
        ('" a ""b"" "', {}, ' a "b" '),
        ('""', {}, None),
        ('"a" and "b"', {}, '"a" and "b"'),
        ('5" pipe', {}, '5" pipe'),
        (r'"C:\new\"', {}, "C:\\new\\"),
        (r'"a\"b\\n\n"', {"escape": "\\"}, 'a"b\\n\n'),
        ('"a"', {"quote": None}, '"a"'),
        (" 007 ", {"trim": "none"}, " 007 "),
        ("NULL", {}, "NULL"),
    ],
)
def test_values(parsed, written, options, value):
    assert parsed(f"k={written}\n", **options).values == [(value,)]


@pytest.mark.parametrize("bad", ["a=2\nno separator\n", "a=2\nb=1\na=3\n", "a=2\nA=3\n", "a=2\n=3\n", 'a="open\nb=1\n'])
def test_a_bad_pair_costs_its_whole_record(parsed, bad):
    result = parsed(f"a=1\n\n{bad}\na=4\n\n{bad}")

    assert result.rows == [{"a": "1"}, {"a": "4"}]
    assert result.faults == [(3, "malformed"), (6 + bad.count("\n"), "malformed")]
    assert result.rejected.decode() == f"{bad}\n{bad}"


def test_a_stray_quote_swallows_no_pair(parsed):
    result = parsed('a=5";b=6"\na="x;b="y"\n', record_separator="newline", pair_separator=";")

    assert (result.values, result.faults) == ([('5"', '6"')], [(2, "malformed")])


def test_case_sensitive(parsed):
    assert parsed("a=1\nA=2\n", case_sensitive=True).rows == [{"a": "1", "A": "2"}]


def test_keep_sees_the_whole_record(parsed):
    result = parsed("a=1\nkind=x\n\na=2\nkind=y\n\nnoise\n", keep="kind=y")

    assert (result.values, result.report.filtered) == ([("2", "y")], 2)


def test_encodings(parsed):
    assert parsed(b"a=1\n\na=\xe9\n").faults == [(3, "encoding")]
    assert parsed("a=é\n\na=2\nx\n\nx\n".encode("utf-16"), encoding="utf-16").rejected == "a=2\nx\n\nx\n".encode(
        "utf-16"
    )
    with pytest.raises(DataError, match="encoding"):
        parsed("a=1\nb=2".encode("utf-16-le"))


def test_header_and_footer(parsed):
    content = "Sender=acme\nDay=2026-01-05\n\na=1\n\na=2\n\nCount=2\n"
    options = {"header": "sender", "footer": "count", "values": {"day": "Day", "count": "Count"}}
    result = parsed(content, {"extra_columns": {"day": "{day}", "of": "{count}"}}, **options)

    assert result.values == [("1", "2026-01-05", "2"), ("2", "2026-01-05", "2")]
    assert result.report.values == {"day": "2026-01-05", "count": "2"}
    assert parsed("Sender=acme\nDay=2026-01-05\n\nCount=0\n", **options).rows == []
    for damaged, message in [
        (content.removesuffix("Count=2\n"), "line 6: the footer record has no key 'count'"),
        (content[content.index("a=1") :], "line 1: the header record has no key 'sender'"),
        (content.replace("Day", "Date"), "has the key 'Day'"),
        ("Sender=acme\n", "no footer record"),
    ]:
        with pytest.raises(DataError, match=message):
            parsed(damaged, **options)


def test_a_late_key_is_inferred(parsed):
    result = parsed("id=1\n\n" * 20 + "id=2\nzip=00420\n", {"schema": "infer"})

    assert (result.rows[0], result.rows[-1]) == ({"id": 1, "zip": None}, {"id": 2, "zip": "00420"})


def test_keys_that_never_repeat(tmp_path, monkeypatch):
    monkeypatch.setattr("loadbay.formats.keyvalue.reader._MOST_CELLS", 500)
    path = write(tmp_path / "a.kv", "".join(f"k{n}={n}\n\n" for n in range(60)))

    assert [row[f"k{n}"] for n, row in enumerate(read(path, tmp_path, "keyvalue").rows)] == list(map(str, range(60)))
    with pytest.raises(DataError, match=r"limits\.columns"):
        read(path, tmp_path, "keyvalue", limits={"columns": 50})


def test_options_that_clash():
    for options in ({"pair_separator": ";"}, {"values": {"a": "b"}}, {"separator": []}):
        with pytest.raises(OptionError):
            KeyValue(**options)


@pytest.mark.parametrize("name", ["os-release-centos", "keyvalue.txt", "keyvalue-ifcfg.txt"])
def test_public_files_agree_with_jc(public_files, tmp_path, name):
    path = public_files / "keyvalue/jc" / name
    expected = {key: value or None for key, value in json.loads(path.with_suffix(".json").read_text()).items()}

    assert read(path, tmp_path, KeyValue(record_separator="none", bare_keys=True)).rows == [expected]


@pytest.mark.parametrize("name", ["ini-test.ini", "ini-double-quote.ini"])
def test_public_ini_files_agree_with_jc(public_files, tmp_path, name):
    path = public_files / "keyvalue/jc" / name
    rows = read(path, tmp_path, KeyValue(record_separator="section")).rows

    found = {row.pop("section"): {key: value for key, value in row.items() if value} for row in rows}
    assert found == json.loads(path.with_suffix(".json").read_text())


def test_public_logfmt_agrees_with_shlex(public_files, tmp_path):
    path = public_files / "keyvalue/lnav/logfile_logfmt.0"
    expected = [dict(pair.split("=", 1) for pair in shlex.split(line)) for line in path.read_text().splitlines()]
    rows = read(path, tmp_path, KeyValue(record_separator="newline", escape="\\")).rows

    assert len(rows) == 5
    assert rows == [{key: record.get(key) or None for key in rows[0]} for record in expected]
    assert set(rows[0]) == set().union(*expected)
