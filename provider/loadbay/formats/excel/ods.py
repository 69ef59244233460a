"""What calamine leaves out of ods: errors, formulas with no result, leading zeros and merged cells."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl
from lxml import etree
from python_calamine import PasswordError

from loadbay.formats.excel.amendments import AMENDMENT, ERROR, NO_VALUE, Amendments, Container
from loadbay.formats.excel.package import Package
from loadbay.formats.excel.size import Room, Size
from loadbay.options.formats.excel import Box

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_SPACES = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}c"
_RUNS = dict.fromkeys(("top", "bottom", "left", "right"), pl.Int64) | dict.fromkeys(("text", "fault"), pl.String)


class Ods(Container):
    finds_merges = True

    def __init__(self, package: Package, room: Room) -> None:
        if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
            raise PasswordError
        self._amended: dict[str, list[tuple[int, int, int, int, str, str | None]]] = defaultdict(list)
        self._merged: dict[str, list[tuple[range, int, int, int]]] = defaultdict(list)
        sizes: dict[str, Size] = defaultdict(Size)
        for sheet, rows, columns, cell in _cells(package):
            shown = "".join(text for paragraph in cell.iterfind("{*}p") for text in paragraph.itertext())
            if amended := _amended(cell, shown):
                self._amended[sheet].append((rows.start, rows.stop, columns.start, columns.stop, *amended))
            if amended or cell.get(f"{_OFFICE}value-type"):
                spaces = sum(int(run.get(_SPACES, 1)) for run in cell.iter("{*}s"))
                text = (len(shown) + spaces + len(cell.get(f"{_OFFICE}string-value", ""))) * len(rows) * len(columns)
                sizes[sheet].add(rows[-1], columns[0], columns[-1], text=text)
                height, width = (_count(cell, f"{side}-spanned") for side in ("rows", "columns"))
                if height * width > 1:
                    self._merged[sheet].append((rows, columns[0], height, width))
        room.check(sizes)

    def amendments(self, sheet: str, position: int) -> Amendments:
        runs = pl.DataFrame(self._amended[sheet], schema=_RUNS, orient="row")
        cells = runs.with_columns(row=pl.int_ranges("top", "bottom")).explode("row")
        cells = cells.with_columns(column=pl.int_ranges("left", "right")).explode("column")
        merged = [
            Box(row, left, row + height, left + width)
            for rows, left, height, width in self._merged[sheet]
            for row in rows
        ]
        return Amendments(cells.select(AMENDMENT.names()), merged)


def _cells(package: Package) -> Iterator[tuple[str, range, range, Any]]:
    """Each with its sheet, and the rows and columns in which it is repeated."""
    heights: Counter[str] = Counter()
    with package.open("content.xml") as file:
        for _, row in etree.iterparse(file, tag=f"{_TABLE}table-row", resolve_entities=False):
            sheet = next(row.iterancestors(f"{_TABLE}table")).get(f"{_TABLE}name")
            rows, columns = range(heights[sheet], heights[sheet] + _count(row, "rows-repeated")), range(0)
            heights[sheet] = rows.stop
            for cell in row:
                columns = range(columns.stop, columns.stop + _count(cell, "columns-repeated"))
                yield sheet, rows, columns, cell
            row.clear()


def _count(element: Any, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))


def _amended(cell: Any, shown: str) -> tuple[str, str | None] | None:
    formula, stored = cell.get(f"{_TABLE}formula"), cell.get(f"{_OFFICE}value", "")
    if cell.get(_CALC_TYPE) == "error" or (formula and re.fullmatch(r"#[A-Z/0]+[!?]|#N/A|Err:[0-9]+", shown)):
        return shown, ERROR
    if formula and cell.get(f"{_OFFICE}value-type") is None and cell.find("{*}p") is None:
        return formula.partition(":")[2], NO_VALUE
    if re.fullmatch("-?[0-9]{16,}", stored):
        return stored, None
    digits = re.sub("[- ()]", "", shown)
    return (
        (digits, None) if stored and re.fullmatch("0[0-9]+", digits) and digits == stored.zfill(len(digits)) else None
    )
