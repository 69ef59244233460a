"""Finds the records of a key-value file, and sets its header and footer aside."""

from collections.abc import Iterator

import polars as pl

from loadbay.formats.entries import entries
from loadbay.formats.keyvalue.pairs import SECTION, Splitter
from loadbay.formats.text import TextFile
from loadbay.options.errors import DataError
from loadbay.options.formats.keyvalue import KeyValue
from loadbay.records.names import Names

_BLANK = r"\A\s*\z"
_BETWEEN = {"blank": "\n", "newline": "", "section": "", "none": ""}


class Records:
    """Its frames are those of `entries`, with only the lines that hold pairs."""

    def __init__(self, file: TextFile, options: KeyValue) -> None:
        self.file, self.options, self.splitter = file, options, Splitter(options)
        self.ends: dict[str, str | None] = {}
        """The pairs of the header and the footer, once they have been passed."""
        way = options.record_separator
        self._between = _BETWEEN.get(way, f"{way}\n")
        marker = _BLANK if way in _BETWEEN else rf"\A\s*{pl.escape_regex(way)}\s*\z"
        self._start = {"newline": None, "section": SECTION, "none": r"\z."}.get(way, marker)
        self._skipped = "|".join([_BLANK, marker, *(rf"\A[ \t]*{pl.escape_regex(mark)}" for mark in options.comment)])

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """One frame is held back, since the last has the footer."""
        envelope, held = self.file.reading.envelope, None
        for lines in self._all():
            if held is not None:
                yield held
            else:
                envelope.separator = self.file.encode(self._between)
                if self.options.header:
                    lines, text = self._take(lines, 0, "header", self.options.header)
                    self.file.set_header(text + self._between)
            held = lines
        if self.options.footer:
            held, text = self._take(held, -1, "footer", self.options.footer)
            envelope.tail = self.file.encode(self._between + text) + envelope.tail
        elif self.options.header and held is None:
            self._take(None, 0, "header", self.options.header)
        if held is not None:
            yield held

    def _all(self) -> Iterator[pl.DataFrame]:
        start = self._start
        for lines in entries(self.file, None if start is None else lambda text: text.str.contains(start)):
            lines = lines.filter(~pl.col("text").str.contains(self._skipped))
            if lines.height:
                is_first = pl.col("number").ne_missing(pl.col("number").shift())
                yield lines.with_columns(number=pl.when(is_first).then("line").forward_fill())

    def _take(self, lines: pl.DataFrame | None, at: int, role: str, key: str) -> tuple[pl.DataFrame, str]:
        """The lines without their first or last record, and that record's text."""
        if lines is None or lines.is_empty():
            raise DataError(f"The file has no {role} record. Ask for it again.")
        is_taken = lines["number"] == (number := lines["number"][at])
        record = lines.filter(is_taken)
        pairs = self.splitter.pairs(record)
        if self.file.undecodable(record["text"]).any():
            raise DataError(f"line {number}: {self.file.encoding_advice}.")
        if Names(pairs["key"], self.options.case_sensitive).find(key) is None:
            raise DataError(f"line {number}: the {role} record has no key {key!r}. Is the file cut off? Check {role}.")
        if pairs["fault"].is_not_null().any() or pairs["key"].is_duplicated().any():
            raise DataError(f"line {number}: the {role} record is malformed, or has a key twice. Check its pairs.")
        self.ends = dict(zip(pairs["key"], pairs["value"], strict=True)) | self.ends
        return lines.filter(~is_taken), "".join(record["text"])
