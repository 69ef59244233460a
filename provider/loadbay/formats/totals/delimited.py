"""Reads a CSV file and checks its control totals."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from loadbay.formats import csv
from loadbay.formats.csv.file import STAND_IN
from loadbay.formats.csv.grammar import Grammar
from loadbay.formats.reading import Reading
from loadbay.formats.text import TextFile
from loadbay.formats.totals.tally import WAIVER, WAIVER_REACH, Tally
from loadbay.options.errors import DataError
from loadbay.options.formats.csv import Csv
from loadbay.options.formats.totals import ControlTotal
from loadbay.records.batch import Batch
from loadbay.records.codes import Code
from loadbay.records.names import Names


def read(path: Path, options: Csv, reading: Reading) -> Iterator[Batch]:
    places = {total.record for total in options.control_totals}
    is_waived = _ends_in_waiver(path, options.encoding)
    top, footer = options.skip_rows or int("header" in places), options.skip_footer or int("footer" in places)
    options = options.replace(skip_footer=footer + is_waived, **{"skip_rows": top} if top else {})
    lines, tally = _Lines(path, options, reading), Tally(options.control_totals, options, reading)
    for batch in csv.read(path, options, reading):
        lines.columns = batch.frame.columns
        tally.add(batch, reading.table().fields)
        if not batch.rejects.is_empty():
            tally.add(lines.salvage(batch), reading.table().fields)
        yield batch
    if is_waived:
        tally.waive()
        return
    reading.envelope.tail += f"{WAIVER}\n".encode(lines.codec)
    tally.check(reading.top, reading.footer, lines.locate)


def _ends_in_waiver(path: Path, encoding: str) -> bool:
    with path.open("rb") as file:
        file.seek(-min(WAIVER_REACH, path.stat().st_size), os.SEEK_END)
        end = file.read().replace(b"\0", b"")
    # Without its zero bytes, the waiver in UTF-16 is the same as in ASCII.
    return any(
        mark in end.rstrip(b" \t\r\n,;|").rpartition(b"\n")[2] for mark in (WAIVER.encode(), WAIVER.encode(encoding))
    )


class _Lines(TextFile):
    """Splits the few lines that did not become rows."""

    def __init__(self, path: Path, options: Csv, reading: Reading) -> None:
        super().__init__(path, options, reading)
        with path.open("rb") as file:
            self._skip_bom(file.read(4))
        self.codec = self._codec
        self.columns: list[str] = []
        escape = None if options.escape == options.quote else options.escape
        self._grammar = Grammar(STAND_IN, options.quote, escape)

    def locate(self, total: ControlTotal, line: str) -> str | None:
        if total.start and total.length:
            return line[total.start - 1 :][: total.length].strip()
        column = total.column or 1
        if isinstance(column, str):
            name = Names(self.columns).find(column)
            if name is None:
                raise DataError(f"control_totals names the column {column!r}, but the file lacks it.")
            column = self.columns.index(name) + 1
        return next(iter(self._split(line)[column - 1 :]), None)

    def salvage(self, batch: Batch) -> Batch:
        """The records that could not be split, as far as they go. If a total then holds, its values were in place."""
        rejects = batch.rejects.filter(pl.col("code") != Code.EMPTY_LINE.value).unique("number", maintain_order=True)
        width = batch.frame.width
        rows = [(self._split(raw.decode(self.codec, "replace")) + ["?"] * width)[:width] for raw in rejects["raw"]]
        return Batch(pl.DataFrame(rows, schema=batch.frame.schema, orient="row"), rejects["number"])

    def _split(self, line: str) -> list[str | None]:
        delimiter = self.reading.settled.get("delimiter", ",")
        line = line.replace(delimiter, STAND_IN)
        values = self._grammar.split(line) or line.rstrip("\r\n").split(STAND_IN)
        return [value and value.replace(STAND_IN, delimiter) for value in values]
