"""Rows inside a table that are not records: blank ones, repeated headers and a total."""

import math
import re
from dataclasses import replace

import polars as pl

from loadbay.formats.excel.tables import Table
from loadbay.records.batch import Batch, Reject, reject_frame
from loadbay.records.codes import Code
from loadbay.records.names import TOTAL_WORD

_TOTAL = re.compile(rf"{TOTAL_WORD}\b")


def between(rows: pl.Series) -> pl.Series:
    if not len(rows) or rows[-1] - rows[0] < len(rows):
        return rows.clear()
    every = pl.int_range(rows[0], rows[-1], eager=True)
    return every.filter(~every.is_in(rows.implode()))


def with_blank_rows(batch: Batch, blanks: pl.Series, policy: str) -> Batch:
    if len(blanks) and policy in ("reject", "fail"):
        rejects = reject_frame(Reject(row + 1, Code.EMPTY_LINE, "the row is blank") for row in blanks)
        batch.rejects = pl.concat([batch.rejects, rejects])
    elif len(blanks):
        batch.adjusted[Code.EMPTY_LINE.value] += len(blanks)
    return batch


def without_headers(batch: Batch, table: Table, columns: dict[str, int]) -> Batch:
    """In a table of text, a header that is printed again on each page would pass as a record."""
    names = dict(zip(columns, table.sheet.row(table.top, columns.values()), strict=True))
    if table.first_record == table.top or sum(map(bool, names.values())) < 2:
        return batch
    is_header = pl.repeat(True, len(batch.numbers), eager=True)
    for name, text in names.items():
        if not (is_header := is_header & batch.frame[name].eq_missing(text)).any():
            return batch
    return replace(batch.filter(~is_header), filtered=is_header.arg_true().len())


def total_row(table: Table, rows: pl.Series) -> int | None:
    """The last row, if it is labelled as a total and holds the sum of a column."""
    if len(rows) < 3 or "skip_footer" in table.area.model_fields_set:
        return None
    if not any(_TOTAL.match(text or "") for text in table.sheet.row(rows[-1], table.span)):
        return None
    for at in table.span:
        numbers = table.sheet.column(at)["text"][rows].cast(pl.Float64, strict=False)
        if numbers[-1] and math.isclose(numbers[-1], numbers[:-1].sum()):
            return int(rows[-1])
    return None


def without_total(batch: Batch, row: int | None) -> Batch:
    if row is None or not (is_total := batch.numbers == row + 1).any():
        return batch
    message = "the row is the total of those above; set skip_footer=1, or skip_footer=0 if it is a record"
    reason = batch.identify(is_total.arg_true()).with_columns(
        code=pl.lit(Code.MALFORMED.value), message=pl.lit(message)
    )
    return replace(batch.filter(~is_total), rejects=reject_frame(reason))
