"""The few cells whose value calamine does not give as the workbook means it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from loadbay.formats.excel.times import finer_times
from loadbay.options.formats.excel import Box

NO_VALUE = "the cell has a formula with no saved result; open the workbook in a spreadsheet and save it"
ERROR = "the cell shows an error; fix its formula, or list the error in null_values"
NO_SUCH_DAY = "the cell's date does not exist: it is negative, or 29 February 1900"
_BUILT_IN_DATES = {*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)}
_BUILT_IN_SPAN = 46
_LITERAL = r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^]]*\]'
FAULT = pl.Enum([NO_VALUE, ERROR, NO_SUCH_DAY])
AMENDMENT = pl.Schema({"row": pl.Int64, "column": pl.Int64, "text": pl.String, "fault": pl.String})


@dataclass
class Amendments:
    cells: pl.DataFrame = field(default_factory=AMENDMENT.to_frame)
    merged: list[Box] = field(default_factory=list)


class Styles:
    """The cell styles that change what a number means."""

    def __init__(self, format_ids: Iterable[int], codes: Mapping[int, str], *, is_1904: bool) -> None:
        self.is_1904 = is_1904
        self.widths: dict[int, int] = {}
        """The digits of styles like `00000` and `000-00-0000`."""
        self.dates: list[int] = []
        self.spans: list[int] = []
        """Durations, such as `[h]:mm`."""
        for style, format_id in enumerate(format_ids):
            code = re.sub(_LITERAL, "", codes.get(format_id, "").lower()).partition(";")[0]
            if re.fullmatch("[-0 ()]+", code) and code.count("0") > 1:
                self.widths[style] = code.count("0")
            elif format_id in _BUILT_IN_DATES or (re.search("[dmyhs]", code) and "[" not in code):
                self.dates.append(style)
            elif format_id == _BUILT_IN_SPAN or "[" in code:
                self.spans.append(style)

    @property
    def special(self) -> set[int]:
        return {*self.widths, *self.dates, *self.spans}

    def amend(self, numbers: pl.DataFrame) -> pl.DataFrame:
        """The amendments among cells with a `row`, a `column`, a `style` and a stored number as `text`."""
        number = pl.col("text").cast(pl.Float64, strict=False)
        width = pl.col("style").replace_strict(self.widths, default=None, return_dtype=pl.Int64)
        is_date = pl.col("style").is_in(self.dates)
        is_no_day = is_date & ((number < 0) | ((number.floor() == 60) & (not self.is_1904)))
        is_long = pl.col("text").str.contains(r"\A-?[0-9]{16,}\z") & ~is_date
        is_padded = width.is_not_null() & (number >= 0) & (number < 1e15) & (number.floor() == number)
        padded = number.cast(pl.Int64, strict=False).cast(pl.String).str.zfill(width)
        text = (
            pl.when(is_padded)
            .then(padded)
            .otherwise(pl.when(is_long).then(pl.col("text").str.zfill(width.fill_null(0))).otherwise("text"))
        )
        fault = pl.when(is_no_day).then(pl.lit(NO_SUCH_DAY))
        others = numbers.filter(is_no_day | is_long | is_padded).select("row", "column", text=text, fault=fault)
        is_span = pl.col("style").is_in(self.spans)
        times = numbers.filter(is_span | (is_date & ~is_no_day)).with_columns(serial=number, is_span=is_span)
        return pl.concat([others, finer_times(times, is_1904=self.is_1904)], how="diagonal")

    def amend_each(self, numbers: Iterable[tuple[int, int, int, float]]) -> pl.DataFrame:
        schema = {"row": pl.Int64, "column": pl.Int64, "style": pl.Int64, "text": pl.Float64}
        frame = pl.DataFrame(list(numbers), schema=schema, orient="row")
        return self.amend(frame.with_columns(pl.col("text").cast(pl.String)))


class Container:
    """One kind of workbook file."""

    finds_merges = False
    """Its amendments hold the merged areas, so calamine is not asked for them."""

    def amendments(self, sheet: str, position: int) -> Amendments:
        raise NotImplementedError

    def check_size(self, sheet: str) -> None:
        """Before calamine reads the sheet. Where it reads them all on opening, the constructor checks instead."""

    def named_tables(self) -> dict[str, "NamedTable"]:
        return {}


class NamedTable(NamedTuple):
    sheet: str
    box: Box
    totals_rows: int = 0
    columns: list[str] | None = None
    """Its names, where its header row is switched off."""
