"""A worksheet, held by column."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import polars as pl
from python_calamine import CalamineSheet

from loadbay.formats.excel.amendments import Amendments
from loadbay.formats.excel.cells import CELL, column_of
from loadbay.options.formats.excel import Box, column_letters
from loadbay.records.convert.patch import patch

_CHUNK_CELLS = 100_000
Runs = dict[int, list[tuple[int, pl.DataFrame]]]
"""By column, the stretches that hold values, each with its first row."""


@dataclass
class Sheet:
    """Rows and columns count from 0 at A1."""

    name: str
    height: int
    columns: dict[int, pl.DataFrame]
    """Those that hold values, each with the fields of `CELL`."""
    merged: list[Box]

    @classmethod
    def of(cls, name: str, values: Runs, amendments: Amendments) -> "Sheet":
        """`values` is emptied on the way, so that only one column is held twice."""
        amended = {column: cells for (column,), cells in amendments.cells.partition_by("column", as_dict=True).items()}
        ends = [start + cells.height for runs in values.values() for start, cells in runs]
        ends += [int(cells["row"].to_numpy().max()) + 1 for cells in amended.values()]
        sheet = cls(name, max(ends, default=0), {}, amendments.merged)
        nothing = CELL.to_frame().clear(sheet.height)
        for index in sorted({*values, *amended}):
            parts, end = [], 0
            for start, run in values.pop(index, ()):
                parts += [nothing.slice(end, start - end), run]
                end = start + run.height
            cells = pl.concat([*parts, nothing.slice(end)], rechunk=True)
            if index in amended:
                cells = _patched(cells, amended[index]["row"], amended[index].with_columns(plain=True))
            if cells["text"].count():
                sheet.columns[index] = cells
        return sheet

    @property
    def width(self) -> int:
        return max(self.columns, default=-1) + 1

    def column(self, index: int) -> pl.DataFrame:
        return self.columns[index] if index in self.columns else pl.DataFrame(schema=CELL).clear(self.height)

    def row(self, row: int, columns: Iterable[int]) -> list[str | None]:
        return [self.columns[at]["text"][row] if at in self.columns and row < self.height else None for at in columns]

    def filled(self, columns: range) -> pl.Series:
        """For each row, how many of these columns have a value."""
        masks = (cells["text"].is_not_null().to_numpy() for at, cells in self.columns.items() if at in columns)
        return pl.Series(sum(masks, np.zeros(self.height, np.int32)))

    def place(self, row: int, column: int | None = None) -> str:
        where = f"row {row + 1}" if column is None else f"cell {column_letters(column)}{row + 1}"
        return f"{where} of sheet {self.name!r}"

    def unmerged(self, rows: range) -> "Sheet":
        """A copy in which the merged areas that start in these rows have their value in every cell."""
        copies: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for top, left, bottom, right in self.merged:
            if top in rows and left in self.columns:
                covered = [(row, top) for row in range(top, min(bottom or 0, rows.stop, self.height))]
                for column in range(left, min(right or 0, self.width)):
                    copies[left, column] += covered
        result = replace(self, columns=dict(self.columns))
        for (left, column), pairs in copies.items():
            to, origin = pl.DataFrame(pairs, schema=["to", "origin"], orient="row").unique("to").sort("to")
            result.columns[column] = _patched(result.column(column), to, self.columns[left][origin])
        return result


def values_of(source: CalamineSheet, *, trim: bool) -> Runs:
    """In chunks, so that only a few rows are Python objects at a time."""
    runs: Runs = defaultdict(list)
    if source.start is None:
        return runs
    rows, width = source.iter_rows(preserve_errors=True, empty_as_none=True), source.width
    height = max(_CHUNK_CELLS // width, 500)
    for start in range(0, source.start[0] + source.height, height):
        # One flat list: thousands of rows' own lists would wake the garbage collector.
        chunk = list(chain.from_iterable(islice(rows, height)))
        for at in range(width):
            values = chunk[at::width]
            if values[0] is not None or values.count(None) < len(values):
                runs[source.start[1] + at].append((start, column_of(values, trim=trim)))
    return runs


def _patched(cells: pl.DataFrame, rows: pl.Series, new: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([patch(cells[name], rows, new[name]) for name in CELL])
