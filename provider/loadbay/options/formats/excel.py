"""The options of workbooks."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, NonNegativeInt, PositiveInt, model_validator

from loadbay.options.base import OneOrMore, Options
from loadbay.options.formats.base import FileFormat

_CORNER = r"\$?([A-Z]{1,3})\$?([1-9][0-9]{0,6})?"


class Box(NamedTuple):
    """A rectangle of cells, counted from 0. Its bottom and right are outside it, and None where it is open."""

    top: int = 0
    left: int = 0
    bottom: int | None = None
    right: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(f"{_CORNER}(?::{_CORNER})?", text.upper().replace(" ", ""))
        if not match or not (match[2] or match[3]):
            raise ValueError(f"{text!r} is not a range. Write it like B2:G10, B2:G or B2")
        bottom, right = int(match[4]) if match[4] else None, column_index(match[3]) + 1 if match[3] else None
        box = cls(int(match[2] or 1) - 1, column_index(match[1]), bottom, right)
        if (bottom and bottom <= box.top) or (right and right <= box.left):
            raise ValueError(f"{text!r} must go from the top left to the bottom right")
        return box


def column_index(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def split_sheet(reference: str) -> tuple[str | None, str]:
    """The sheet and the cells of `'Q1 sales'!B2`."""
    sheet, _, cells = reference.rpartition("!")
    return (sheet[1:-1].replace("''", "'") if sheet.startswith("'") else sheet) or None, cells


def _is_range(text: str) -> str:
    Box.parse(text)
    return text


def _is_cell(text: str) -> str:
    if not re.fullmatch(r"\$?[A-Za-z]{1,3}\$?[1-9][0-9]{0,6}", split_sheet(text)[1]):
        raise ValueError(f"{text!r} is not a cell. Write it like B1 or Summary!B1")
    return text


class Area(Options):
    """Where one table lies in a workbook."""

    sheet: str | PositiveInt | None = None
    """A name, or a position from 1. Default: the one visible sheet that has values, or that has the known names."""
    range: Annotated[str, AfterValidator(_is_range)] | None = None
    """`B2:G10`; `B2:G` to the last row; `B2` to the last row and column. It includes the header."""
    table: str | None = None
    """The name of an Excel table or a named range, in xlsx and xlsm."""
    header: bool = True
    """The table has a header. Without one, the schema's fields are in column order."""
    header_row: PositiveInt | None = None
    """The header's row number in the sheet. Default: the first row with the known names, else the first row."""
    header_has: OneOrMore[str] = []
    """Find the table by its header, which holds all these names."""
    header_rows: PositiveInt = 1
    """The number of header rows. The first holds the names."""
    header_join: str | None = None
    """Build each name from all header rows, joined by this text."""
    skip_rows: NonNegativeInt = 0
    """Rows to leave out at the top of the sheet or range, blank ones included."""
    skip_footer: NonNegativeInt = 0
    """Rows to leave out at the end, such as totals, not counting blank ones."""
    stop_at_blank_row: bool = False
    """End the table at its first blank row."""
    allow_rows_below: bool = False
    """Accept values right below a fixed range or a named table. Otherwise they mean that it has grown."""

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        if self.table and (self.range or self.header_row or self.header_has):
            raise ValueError("a named table has its own place, so it takes no range, header_row or header_has")
        if not self.header and (self.header_row or self.header_has):
            raise ValueError("header_row and header_has need a header")
        if self.range and self.header_row and self.header_row > (Box.parse(self.range).bottom or self.header_row):
            raise ValueError("header_row lies below the range")
        return self


class Excel(Area, FileFormat):
    """A workbook: xlsx, xlsm, xls, xlsb or ods."""

    kind: Literal["excel"] = "excel"
    tables: dict[str, Area] = {}
    """Several tables, by the names that `destination_table` uses. The options beside it are their defaults."""
    cells: dict[str, Annotated[str, AfterValidator(_is_cell)]] = {}
    """Single cells for `extra_columns` and XCom, such as `{"report_date": "B1"}` or `Summary!B1`."""
    merged_cells: Literal["fill", "first"] = "fill"
    """`fill` gives each cell of a merged area its value; `first` leaves all but the top left one null."""
    trim: bool = True
    """Drop the spaces around text."""

    def area(self, name: str) -> Area:
        shared = {option: value for option, value in self.given().items() if option in Area.model_fields}
        return Area.parse(shared | (self.tables[name].given() if name in self.tables else {}))
