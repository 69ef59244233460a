"""A worksheet, held by column."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl
from python_calamine import CalamineSheet

from loadbay.formats.excel.amendments import Amendments
from loadbay.formats.excel.cells import CELL, column_of
from loadbay.options.formats.excel import Box, column_letters
from loadbay.records.convert.patch import patch
from loadbay.records.render import only

_CHUNK_CELLS = 100_000


@dataclass
class Sheet:
    """Rows and columns count from 0 at A1."""

    name: str
    height: int
    columns: dict[int, pl.DataFrame]
    """Those that hold values, each with the fields of `CELL`."""
    merged: list[Box]

    @classmethod
    def of(cls, source: CalamineSheet, amendments: Amendments, *, trim: bool) -> "Sheet":
        amended = {column: cells for (column,), cells in amendments.cells.partition_by("column", as_dict=True).items()}
        values = _columns(source)
        last = max(source.end[0] if source.end else -1, amendments.cells.select(pl.max("row").fill_null(-1)).item())
        sheet = cls(source.name, last + 1, {}, amendments.merged)
        for index in sorted({*values, *amended}):
            cells = values.get(index, pl.DataFrame(schema=CELL))
            cells = pl.concat([cells, cells.clear(sheet.height - cells.height)], rechunk=True)
            if index in amended:
                cells = _patched(cells, amended[index]["row"], amended[index].with_columns(plain=True))
            text = cells["text"].str.strip_chars() if trim else cells["text"]
            if (text := only(text, (text != "").fill_null(True))).count():
                sheet.columns[index] = cells.with_columns(text=text)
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
        counts = pl.zeros(self.height, pl.Int32, eager=True)
        return sum((cells["text"].is_not_null() for at, cells in self.columns.items() if at in columns), counts)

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


def _columns(source: CalamineSheet) -> dict[int, pl.DataFrame]:
    """In chunks, so that only a few rows are Python objects at a time."""
    if source.start is None:
        return {}
    chunks = defaultdict(list)
    rows = source.iter_rows(preserve_errors=True, empty_as_none=True)
    while chunk := list(islice(rows, max(_CHUNK_CELLS // source.width, 2000))):
        for index, values in enumerate(zip(*chunk, strict=True), source.start[1]):
            chunks[index].append(column_of(values))
    return {index: pl.concat(parts) for index, parts in chunks.items()}


def _patched(cells: pl.DataFrame, rows: pl.Series, new: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([patch(cells[name], rows, new[name]) for name in CELL])
