"""Control totals, in CSV and fixed-width files."""

from dataclasses import dataclass

import pytest

from loadbay import DataError, OptionError
from tests.support.loading import counts, read, statuses, write


@dataclass
class Kind:
    file_format: dict
    schema: object
    lines: list[str]
    """The last is the trailer; the one before holds the day 2025-01-02 and the amount 0.20."""

    def content(self, *changes):
        text = "".join(f"{line}\n" for line in self.lines)
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        return text.encode(self.file_format.get("encoding", "utf-8"))

    @property
    def options(self):
        return {"file_format": self.file_format, "schema": self.schema}


TYPES = [{"name": "day", "type": "date", "length": 10}, {"name": "amount", "type": "decimal(9,2)", "length": 5}]
CSV = {"kind": "csv", "control_totals": [{"column": 2}, {"column": 3, "sum": "amount"}]}
CSV_LINES = ["day,amount", "2025-01-01,0.10", "2025-01-02,0.20", "T,2,0.30"]
FIXED = {"kind": "fixed", "control_totals": [{"start": 2, "length": 2}, {"start": 4, "length": 6, "sum": "amount"}]}
FIXED_LINES = ["2025-01-01 0.10", "2025-01-02 0.20", "T 2  0.30      "]


class Unbroken(Kind):
    def content(self, *changes):
        return super().content(*changes).replace("\n".encode("cp037"), b"")


KINDS = {
    "csv": Kind(CSV, TYPES, CSV_LINES),
    "csv in UTF-16": Kind(CSV | {"encoding": "utf-16"}, TYPES, CSV_LINES),
    "fixed": Kind(FIXED, TYPES, FIXED_LINES),
    "fixed in UTF-16": Kind(FIXED | {"encoding": "utf-16"}, TYPES, FIXED_LINES),
    "EBCDIC": Unbroken(FIXED | {"encoding": "cp037", "line_break": "length"}, TYPES, FIXED_LINES),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def test_totals_that_hold_are_reported(sqlite_bay, kind):
    sqlite_bay.put("a.dat", kind.content())
    result = sqlite_bay.load(**kind.options)

    assert (counts(result), result.files[0].checks) == ((2, 2, 0), ["control totals"])


@pytest.mark.parametrize(("fault", "message"), [
    ("lost", "the record count is 1, less than"),
    ("altered", "the sum of 'amount' is more than"),
    ("cut", "control"),
    ("unreadable", "has no number there"),
])  # fmt: skip
def test_totals_that_do_not_hold_commit_nothing(sqlite_bay, kind, fault, message):
    sqlite_bay.db.sql("CREATE TABLE t (day date, amount decimal(9,2))")
    changes = {"lost": (f"{kind.lines[-2]}\n", ""), "cut": (f"{kind.lines[-1]}\n", "")}
    changes |= {"altered": ("0.20", "0.21"), "unreadable": ("0.20", "0.2x")}
    sqlite_bay.put("a.dat", kind.content(changes[fault]))
    result = sqlite_bay.load(**kind.options)

    assert (statuses(result), sqlite_bay.rows()) == ({"a.dat": "failed"}, [])
    assert message in result.files[0].message
    assert "0.2" not in result.files[0].message


def test_rejects_count_and_their_corrected_file_loads(sqlite_bay, kind):
    bay, encoding = sqlite_bay, kind.file_format.get("encoding", "utf-8")
    bay.put("a.dat", kind.content(("01-02", "13-02")))

    assert counts(bay.load(**kind.options)) == (2, 1, 1)

    bay.put("b.dat", bay.rejected().decode(encoding).replace("13-02", "01-02").encode(encoding))
    result = bay.load(**kind.options)

    (corrected,) = [file for file in result.files if file.name == "b.dat"]
    assert (corrected.checks, corrected.notes) == ([], ["it is a reject file, so its control totals were not checked"])
    assert bay.rows("day") == [("2025-01-01",), ("2025-01-02",)]


def check(tmp_path, content, totals, **options):
    result = read(write(tmp_path / "a.csv", content), tmp_path, {"kind": "csv", "control_totals": totals} | options)
    assert result.report.checks == ["control totals"]
    return result


def test_records_that_cannot_be_split_still_count(tmp_path):
    totals = [{"column": 2}, {"column": 3, "sum": "n"}]

    assert check(tmp_path, b"n,name\n1,a\n2,b,c\n4,\xe9\n8\nT,4,15\n", totals).report.rejected == 3


def test_patterns_notation_and_totals_above_the_data(tmp_path):
    totals = [
        {"record": "header", "pattern": r"Rows: (\d+)", "plus": 2},
        {"pattern": "Sum (.*) EUR", "sum": "n"},
        {"pattern": r"Cents (\d+)", "sum": "n", "where": {"side": "D"}, "implied_decimals": 2},
    ]
    content = "Rows: 4\nn;side\n1.000,5;D\n-0,25;C\nSum 1.000,25 EUR\nCents 100050\n"

    assert len(check(tmp_path, content, totals, decimal=",", thousands=".", skip_footer=2).rows) == 2


def test_sums_are_exact_at_any_size_and_hash_totals_wrap(tmp_path):
    big = 10**37 * 9 + 1
    totals = [{"column": 2, "sum": "n"}, {"column": 3, "sum": "n", "digits": 3}]

    assert len(check(tmp_path, f"n,m\n{big},\n{big},\nT,{2 * big},002\n", totals).rows) == 2
    with pytest.raises(DataError, match="does not hold"):
        check(tmp_path, f"n,m\n{big},\n{big},\nT,{2 * big + 1},002\n", totals)


@pytest.mark.parametrize("content", ["name,N\na,2\nb,3\nTotal,5\n", "N,name\n2,a\n3,b\n5,Total\n,\n,\n"])
def test_a_total_under_its_column_in_any_order(tmp_path, content):
    assert len(check(tmp_path, content, [{"column": "n", "sum": "n"}]).rows) == 2


def test_a_file_with_no_records(tmp_path):
    assert check(tmp_path, "n,m\nT,0,0\n", [{"column": 2}, {"column": 3, "sum": "n"}]).rows == []


def test_an_empty_file_has_no_totals(tmp_path):
    with pytest.raises(DataError, match="does not state the record count"):
        check(tmp_path, "\n", [{"column": 2}])


def test_a_packed_total_takes_the_decimals_of_its_field(tmp_path):
    packed = {"start": 2, "length": 2, "storage": "packed"}
    file_format = {"kind": "fixed", "encoding": "cp037", "control_totals": [packed | {"sum": "n"}]}
    schema = [packed | {"name": "n", "implied_decimals": 2}]
    result = read(write(tmp_path / "a", b"\xc4\x10\x0c\xc4\x25\x0d\xe3\x15\x0d"), tmp_path, file_format, schema=schema)

    assert (result.values, result.report.checks) == ([("1.00",), ("-2.50",)], ["control totals"])


@pytest.mark.parametrize("total", [{}, {"column": 1, "pattern": "(a)"}, {"start": 1}, {"pattern": "a"}])
def test_a_total_needs_one_place(tmp_path, total):
    with pytest.raises(OptionError, match="total"):
        check(tmp_path, "n\n", [total])
