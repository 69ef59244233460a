"""Cuts a workbook's tables into batches, and looks up its single cells."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from loadbay.formats.excel import filler, header
from loadbay.formats.excel.sheet import Sheet
from loadbay.formats.excel.tables import Finder, Table
from loadbay.formats.excel.workbook import Workbook, open_workbook
from loadbay.formats.reading import Reading
from loadbay.formats.typed_files import fault_frame
from loadbay.options.errors import DataError
from loadbay.options.formats.excel import Box, Excel, column_letters, split_sheet
from loadbay.records.batch import BATCH_ROWS, Batch
from loadbay.records.codes import Code
from loadbay.records.render import json_lines, only

_SHOWN_DIGITS = 15


def read(path: Path, options: Excel, reading: Reading) -> Iterator[Batch]:
    with open_workbook(path, reading.limits, trim=options.trim) as book:
        finder = Finder(book, options, reading)
        home = book.sheet(options.sheet) if options.sheet and options.cells else finder.tables[0].sheet
        reading.values.update({name: _cell(book, home, cell, options) for name, cell in options.cells.items()})
        tables = [(table, finder.records(table)) for table in finder.tables]
    done, total = 0, sum(len(rows) for _, rows in tables)
    for table, rows in tables:
        sheet = table.sheet
        if options.merged_cells == "fill":
            sheet = sheet.unmerged(range(table.first_record, sheet.height))
        columns = _columns(table, rows, reading)
        policy, total_row = reading.on_error.empty_line, filler.total_row(table, rows)
        for start in range(0, len(rows) or 1, BATCH_ROWS):
            done += len(part := rows.slice(start, BATCH_ROWS))
            reading.fraction = done / (total or 1)
            blanks = filler.between(rows.slice(start, BATCH_ROWS + 1))
            batch = _batch(
                table, sheet, columns, pl.concat([part, blanks]).sort() if policy == "null" else part, options
            )
            batch = filler.without_total(filler.without_headers(batch, table, columns), total_row)
            yield filler.with_blank_rows(batch, blanks, policy)


def _cell(book: Workbook, home: Sheet, reference: str, options: Excel) -> str | None:
    name, cell = split_sheet(reference)
    sheet, (row, column, _, _) = book.sheet(name) if name else home, Box.parse(cell)
    for box in sheet.merged:
        if row in range(box.top, box.bottom or 0) and column in range(box.left, box.right or 0):
            row, column = box.top, box.left
    text, _, fault = sheet.column(column).row(row) if row < sheet.height else (None, None, None)
    if text is None or text in options.null_values:
        return None
    if fault:
        raise DataError(f"{sheet.place(row, column)}: {fault}.")
    return str(text)


def _columns(table: Table, rows: pl.Series, reading: Reading) -> dict[str, int]:
    """By name, each column's index in the sheet."""
    sheet, span, wanted = table.sheet, table.span, reading.table(table.name)
    if not table.area.header:
        return header.positional_columns(span, wanted)
    cells = table.own_names or header.header_cells(sheet, table.top, span, table.area)
    columns = header.named_columns(cells, span, sheet.place(table.top), wanted)
    if table.area.range:
        return columns
    margins = {
        at for at, text in zip(span, cells, strict=True) if not text and not sheet.column(at)["text"][rows].count()
    }
    return {name: at for name, at in columns.items() if at not in margins or name in wanted.names}


def _batch(table: Table, sheet: Sheet, columns: dict[str, int], rows: pl.Series, options: Excel) -> Batch:
    cells = {name: sheet.column(at)[rows] for name, at in columns.items()}
    shown = pl.DataFrame({name: column["text"] for name, column in cells.items()})
    faulty = {name: column for name, column in cells.items() if column["fault"].count()}
    values = shown.with_columns(
        only(column["text"], column["fault"].is_null()).alias(name) for name, column in faulty.items()
    )
    batch = Batch(
        values,
        rows + 1,
        partial(_raw, shown),
        table.name,
        plain={name: _plain(column) for name, column in cells.items()},
        cells={name: column_letters(at) for name, at in columns.items()},
        shown_digits=_SHOWN_DIGITS,
    )
    if faulty:
        batch.faults = pl.concat(_faults(name, column, batch.numbers, options) for name, column in faulty.items())
    return batch


def _raw(shown: pl.DataFrame, rows: pl.Series) -> pl.Series:
    return json_lines(shown[rows])


def _plain(cells: pl.DataFrame) -> pl.Series | bool:
    plain = cells["plain"].filter(cells["text"].is_not_null())
    return plain.all() or (plain.any() and cells["plain"].fill_null(False))


def _faults(name: str, cells: pl.DataFrame, numbers: pl.Series, options: Excel) -> pl.DataFrame:
    where = cells["fault"].is_not_null() & ~cells["text"].is_in(options.null_values)
    return fault_frame(name, numbers, where, Code.CONVERSION, cells["fault"].cast(pl.String), cells["text"])
