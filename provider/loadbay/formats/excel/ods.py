"""What calamine leaves out of ods: errors, formulas with no result, leading zeros and merged cells."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree
from python_calamine import PasswordError

from loadbay.formats.excel.amendments import ERROR, NO_VALUE, Amendment, Amendments, Container, amendment_frame
from loadbay.formats.excel.package import Package
from loadbay.options.formats.excel import Box

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


class Ods(Container):
    finds_merges = True

    def __init__(self, package: Package) -> None:
        self.package = package
        if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
            raise PasswordError

    def amendments(self, sheet: str, position: int) -> Amendments:
        cells, merged = [], []
        for rows, columns, cell in self._cells(sheet):
            if amended := _amended(cell):
                cells += [Amendment(row, column, *amended) for row in rows for column in columns]
            height, width = (_count(cell, f"{side}-spanned") for side in ("rows", "columns"))
            if height * width > 1:
                merged += [Box(row, columns[0], row + height, columns[0] + width) for row in rows]
        return Amendments(amendment_frame(cells), merged)

    def _cells(self, sheet: str) -> Iterator[tuple[range, range, Any]]:
        rows = range(0)
        with self.package.open("content.xml") as file:
            for _, row in etree.iterparse(file, tag=f"{_TABLE}table-row", resolve_entities=False):
                if next(row.iterancestors(f"{_TABLE}table")).get(f"{_TABLE}name") == sheet:
                    rows, columns = range(rows.stop, rows.stop + _count(row, "rows-repeated")), range(0)
                    for cell in row:
                        columns = range(columns.stop, columns.stop + _count(cell, "columns-repeated"))
                        yield rows, columns, cell
                row.clear()


def _count(element: Any, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))


def _amended(cell: Any) -> tuple[str, str | None] | None:
    shown = "".join(text for paragraph in cell.iterfind("{*}p") for text in paragraph.itertext())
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
