"""What every reader must do. A format's test module subclasses `ReaderContract` as `TestContract`."""

import gzip
from datetime import date
from decimal import Decimal

import pytest

from loadbay import DataError
from tests.support.loading import counts, read, write

SCHEMA = [
    {"name": "id", "type": "integer"},
    {"name": "zip", "type": "text"},
    {"name": "amount", "type": "decimal(12,2)"},
    {"name": "day", "type": "date"},
]
GOOD = [["1", "00420", "1234567890.10", "1887-06-09"], ["2", "NA é", "-0.50", None], ["3", None, "7.00", "2024-02-29"]]
TYPED = [
    (1, "00420", Decimal("1234567890.10"), date(1887, 6, 9)),
    (2, "NA é", Decimal("-0.50"), None),
    (3, None, Decimal("7.00"), date(2024, 2, 29)),
]
BAD = ["4", "x", "3.999", "2024-01-01"]


class ReaderContract:
    name: str
    """A file name."""
    file_format: dict
    schema = SCHEMA
    rejects_load_again = True
    """False for binary formats, whose reject files are text."""

    def content(self, rows):
        """A file of these rows, which hold text or None in the order of the schema."""
        raise NotImplementedError

    def line(self, index):
        """The place that is reported for the row at this index."""
        raise NotImplementedError

    def read(self, tmp_path, content, name=None, **options):
        path = write(tmp_path / (name or self.name), content)
        return read(path, tmp_path, self.file_format, **{"schema": self.schema} | options)

    def test_values_are_exact(self, tmp_path):
        result = self.read(tmp_path, self.content(GOOD))

        assert result.values == TYPED
        assert (result.report.read, result.report.rejected) == (3, 0)

    def test_a_bad_value_costs_one_record_and_names_its_place(self, tmp_path):
        result = self.read(tmp_path, self.content([GOOD[0], BAD, *GOOD[1:]]))

        assert result.values == TYPED
        assert [(int(r["line"]), r["column"], r["code"]) for r in result.reasons] == [
            (self.line(1), "amount", "conversion")
        ]
        assert b"3.999" in result.rejected
        assert "3.999" not in str(result.report)

    def test_corrected_rejects_are_read_by_the_same_options(self, tmp_path):
        if not self.rejects_load_again:
            pytest.skip("its reject files are not in its own format")
        rejected = self.read(tmp_path, self.content([GOOD[0], BAD, GOOD[1], BAD])).rejected

        assert self.read(tmp_path, rejected.replace(b"3.999", b"3.990")).values == 2 * [
            (4, "x", Decimal("3.99"), date(2024, 1, 1))
        ]

    def test_without_rejects_a_bad_record_fails_the_file(self, tmp_path):
        with pytest.raises(DataError, match=f"line {self.line(1)}"):
            self.read(tmp_path, self.content([GOOD[0], BAD]), rejects=None)

    def test_many_records_keep_their_order_and_places(self, tmp_path, monkeypatch):
        monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", 1 << 16)
        rows = [[str(n), "z", "1.00", None] for n in range(40_000)]
        result = self.read(tmp_path, self.content([*rows, BAD]))

        assert [row["id"] for row in result.rows] == list(range(40_000))
        assert result.faults == [(self.line(40_000), "conversion")]

    def test_limit(self, tmp_path):
        assert self.read(tmp_path, self.content(GOOD), limit=2).values == TYPED[:2]

    def test_compressed(self, tmp_path):
        content = self.content(GOOD)
        packed = gzip.compress(content.encode() if isinstance(content, str) else content)

        assert self.read(tmp_path, packed, f"{self.name}.gz").values == TYPED

    def test_noise_gets_a_message(self, tmp_path):
        with pytest.raises(DataError):
            self.read(tmp_path, bytes(range(255, -1, -1)) * 20)

    def test_loads_once(self, sqlite_bay):
        sqlite_bay.put(self.name, self.content([*GOOD, BAD]))
        options = {"file_format": self.file_format, "schema": self.schema}

        assert counts(sqlite_bay.load(**options)) == (4, 3, 1)
        assert counts(sqlite_bay.load(**options)) == (0, 0, 0)
        assert sqlite_bay.rows("id, zip, amount") == [
            (1, "00420", "1234567890.10"),
            (2, "NA é", "-0.50"),
            (3, None, "7.00"),
        ]
