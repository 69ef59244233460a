import json
import re

import pytest

from loadbay import DataError, OptionError, Regex
from tests.formats.contract import ReaderContract
from tests.support.loading import read, write

LOG = r"(?P<at>\d\d:\d\d) (?P<level>[A-Z]+) (?P<text>.*)"
ACCESS = (
    r'(?P<host>\S+) (?P<ident>\S+) (?P<authuser>\S+) \[(?P<date>[^\]]+)\] "(?P<request>[^"]*)" (?P<status>\d+) '
    r'(?P<bytes>\S+)(?: "(?P<referer>[^"]*)" "(?P<user_agent>[^"]*)")?(?: (?P<extra>.*))?'
)
SYSLOG = (
    r"(?:<(?P<priority>\d{1,3})>)?(?P<date>\w{3} +\d+ [\d:]{8}) "
    r"(?P<hostname>\S+?)(?:: | (?P<tag>\w+):?)(?P<content>.*)"
)


class TestContract(ReaderContract):
    name = "a.log"
    file_format = {"kind": "regex", "pattern": r"#(?P<id>\d+) \[(?P<zip>.*)\] (?P<amount>\S+) on(?P<day>.*)"}

    def content(self, rows):
        return "".join("#{} [{}] {} on {}\n".format(*(value or "" for value in row)) for row in rows)

    def line(self, index):
        return index + 1


@pytest.fixture
def parsed(tmp_path):
    def parsed(content, pattern=LOG, outer=None, **options):
        return read(write(tmp_path / "a.log", content), tmp_path, Regex(pattern=pattern, **options), **outer or {})

    return parsed


def test_a_partial_match_never_cuts_a_value(parsed):
    result = parsed("pay 12\n  pay 13 \n\npay 14.5\nrepay 15", r"pay (?P<amount>\d+)")

    assert result.values == [("12",), ("13",)]
    assert (result.faults, result.rejected) == ([(4, "malformed"), (5, "malformed")], b"pay 14.5\nrepay 15\n")


def test_skipped_and_unkept_records_are_filtered(parsed):
    result = parsed("banner\n10:00 INFO a\n\n10:01 WARN b\nWARN\n", unmatched="skip", keep="WARN")

    assert result.values == [("10:01", "WARN", "b")]
    assert (result.report.read, result.report.filtered, result.report.rejected) == (4, 3, 0)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block", [16, 1 << 20])
def test_entries_of_several_lines(parsed, monkeypatch, end, block):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", block)
    content = "stray\n10:00 ERROR boom\n  at a\n\n  at b\n \n10:01 oops\n  at c\n10:02 INFO\tx\n10:03 INFO ok\n"
    result = parsed(content.replace("\n", end), entry_start=r"\d\d:")

    assert result.values == [("10:00", "ERROR", "boom\n  at a\n\n  at b"), ("10:03", "INFO", "ok")]
    assert result.faults == [(1, "malformed"), (7, "malformed"), (9, "malformed")]
    assert result.rejected.decode() == "stray\n10:01 oops\n  at c\n10:02 INFO\tx\n".replace("\n", end)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern",
    [
        r"\<(?P<a>\d+)\>.*",
        r"(?P<a>[[<]+)(?P<b>.*)",
        r"(?P<a>[a-z&&b]+)",
        r"(?P<a>\w)(?P=a).*",
        r"(?P<a>.+?)(?<!b)b?",
        r"(?P<a>a*+)(?P<b>a?.*)",
        r"(?i)(?P<a>AB)|(x)(?P<b>.{,2})",
        r"(?a)(?P<a>\w+)",
        r"(?x) (?P<a>[a b]+) # letters",
        r"^(?P<a>a|ab)(?P<b>b*)$",
    ],
)
def test_a_pattern_means_what_it_does_in_python(parsed, pattern):
    lines = ["<34>su", "[<x]", "ab", "a&b", "aab", "é", "a b", "xyz"]
    expected = [match.groupdict() for line in lines if (match := re.fullmatch(pattern, line))]

    assert expected
    assert parsed("\n".join(lines), pattern, unmatched="skip", trim="none").rows == [
        {name: value or None for name, value in row.items()} for row in expected
    ]


def test_a_wrong_encoding_is_not_skipped(parsed):
    assert parsed(b"10:00 INFO a\n10:01 INFO \xe9\n", unmatched="skip").faults == [(2, "encoding")]
    with pytest.raises(DataError, match="encoding"):
        parsed("10:00 INFO a\n".encode("utf-16-le"), unmatched="skip")


def test_limits_and_options(parsed):
    with pytest.raises(DataError, match="record in line 1 is longer"):
        parsed("10:00 INFO a\n" + "more\n" * 500, outer={"limits": {"record_size": 1000}}, entry_start=r"\d")
    with pytest.raises(OptionError, match="no named group"):
        Regex(pattern=r"(\d+)")
    assert parsed("10:00 INFO a\n\n", outer={"on_error": {"empty_line": "reject"}}).faults == [(2, "empty_line")]


@pytest.mark.parametrize(("name", "pattern"), [("common-log-format.log", ACCESS), ("syslog-3164.out", SYSLOG)])
def test_public_logs_agree_with_jc(public_files, tmp_path, name, pattern):
    path = public_files / "regex/jc" / name
    expected = json.loads(path.with_suffix(".json").read_text())
    result = read(path, tmp_path, Regex(pattern=pattern, null_values="-"))

    assert result.rejected.decode().splitlines() == [row["unparsable"] for row in expected if "unparsable" in row]
    assert result.rows == [
        {name: str(row[name]) if row[name] else None for name in result.rows[0]}
        for row in expected
        if "unparsable" not in row
    ]


@pytest.mark.parametrize(
    ("name", "pattern", "rows", "rejected"),
    [
        ("readr/example.log", ACCESS, 2, 0),
        ("lnav/logfile_bad_access_log.0", ACCESS, 2, 1),
        ("lnav/logfile_syslog.0", SYSLOG, 4, 0),
        ("lnav/logfile_crlf.0", r"(?P<at>.{23}):(?P<level>\w+):(?P<text>.*)", 2, 0),
        ("lnav/logfile_multiline.0", r"(?P<at>.{23}):(?P<level>\w+):(?P<text>.*)", 2, 0),
        ("lnav/logfile_java.0", r"(?P<at>\S+) (?P<level>\w+) \[(?P<thread>.*?)\] (?P<by>\w+) *: (?P<text>.*)", 20, 0),
        ("lnav/logfile_postgres.0", r"(?P<at>.*?) \[(?P<pid>\d+)\] (?P<level>\w+):(?P<text>.*)", 21, 0),
    ],
)
def test_public_logs_agree_with_python(public_files, tmp_path, name, pattern, rows, rejected):
    path = public_files / "regex" / name
    matches = [re.fullmatch(pattern, entry.strip(), re.DOTALL) for entry in re.split(r"\n(?=\S)", path.read_text())]
    result = read(path, tmp_path, Regex(pattern=pattern, entry_start=r"\S"))

    assert (len(result.rows), result.report.rejected) == (rows, rejected)
    assert result.rows == [{k: v and v.strip() for k, v in match.groupdict().items()} for match in matches if match]
