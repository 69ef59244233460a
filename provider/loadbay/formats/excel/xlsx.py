"""What calamine leaves out of xlsx: number formats, formulas with no result, long integers and named tables."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import polars as pl
from lxml import etree

from loadbay.formats.excel.amendments import NO_VALUE, Amendments, Container, NamedTable, Styles, amendment_frame
from loadbay.formats.excel.package import Package
from loadbay.options.formats.excel import Box, column_index, column_letters, split_sheet

_BLOCK_SIZE = 4 << 20
_NS, _GAP = "(?:[A-Za-z0-9_]+:)?", "[ \t\r\n]"
_CELL = f"<{_NS}c(?:{_GAP}[^>]*[^/>])?>{_GAP}*"
_FORMULA = f"<{_NS}f(?:{_GAP}[^>]*)?(?:/>|>[^<]*</{_NS}f>){_GAP}*"
_VALUE = f"<{_NS}v(?:{_GAP}[^>]*)?"
_MERGE = f"""<{_NS}mergeCell{_GAP}+ref=["']([A-Z0-9:]+)"""
_PLACE = f"""\\A[^>]*{_GAP}r=["']([A-Za-z]+)([0-9]+)"""


class Xlsx(Container):
    finds_merges = True  # calamine would parse the whole sheet a second time for them.

    def __init__(self, package: Package) -> None:
        self.package = package
        self.book = package.xml(package.workbook)
        parts = package.links(package.workbook, "worksheet")
        self.parts: dict[str, str] = {
            sheet.get("name"): parts[value]
            for sheet in self.book.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in parts
        }
        styles = package.xml(package.link(package.workbook, "styles"))
        self.styles = Styles(
            (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")),
            {int(code.get("numFmtId")): code.get("formatCode", "") for code in styles.iterfind("{*}numFmts/{*}numFmt")},
            is_1904=self._is_set("workbookPr", "date1904"),
        )

    def amendments(self, sheet: str, position: int) -> Amendments:
        cells, merged = self._scan(sheet, f"{self._suspects()}|{_MERGE}")
        xml = pl.col("xml")
        cells = cells.with_columns(
            style=_attribute("s").cast(pl.Int64).fill_null(0),
            kind=_attribute("t").fill_null("n"),
            text=xml.str.extract(f"{_VALUE}>([^<]+)\\z"),
            has_formula=xml.str.contains(_FORMULA),
        )
        is_unsaved = pl.col("text").is_null() & ~((pl.col("kind") == "str") & xml.str.contains(_VALUE))
        if self._is_set("calcPr", "fullCalcOnLoad"):
            # Libraries that cannot calculate store 0, and ask the spreadsheet to do it.
            is_unsaved |= (pl.col("text") == "0") & (pl.col("kind") == "n")
        is_unsaved = (is_unsaved & pl.col("has_formula")).fill_null(False)
        formula = "=" + xml.str.extract(f">([^<]*)</{_NS}f>").fill_null("")
        unsaved = cells.filter(is_unsaved).select("row", "column", text=formula, fault=pl.lit(NO_VALUE))
        numbers = self.styles.amend(cells.filter(~is_unsaved, pl.col("kind") == "n"))
        return Amendments(pl.concat([amendment_frame(), unsaved, numbers]), merged)

    def least_cells(self, sheet: str, limit: int) -> int:
        with self.package.open(self.parts[sheet]) as file:
            declared = re.search(rb'dimension ref="\w+:([A-Z]+)([0-9]+)"', file.read(4096))
        if declared and (column_index(declared[1].decode()) + 1) * int(declared[2]) <= limit:
            return 0
        part, pattern = self.parts[sheet], f"{_CELL}<{_NS}(?:v|f|is)"
        for blocks in (self._blocks, self._placed_blocks):
            if (extent := _extent((_matches([block], pattern) for block in blocks(part)), limit)) is not None:
                break
        return extent or 0

    def named_tables(self) -> dict[str, NamedTable]:
        found = {}
        for name in self.book.iterfind("{*}definedNames/{*}definedName"):
            sheet, cells = split_sheet(name.text or "")
            with suppress(ValueError):  # A name can also stand for a formula.
                if sheet in self.parts and ":" in cells and not name.get("name").startswith("_xlnm"):
                    found[name.get("name")] = NamedTable(sheet, Box.parse(cells))
        for sheet, part in self.parts.items():
            for table in map(self.package.xml, self.package.links(part, "table").values()):
                names = [column.get("name") for column in table.iterfind("{*}tableColumns/{*}tableColumn")]
                found[table.get("displayName")] = NamedTable(
                    sheet,
                    Box.parse(table.get("ref")),
                    int(table.get("totalsRowCount", 0)),
                    names if table.get("headerRowCount") == "0" else None,
                )
        return found

    def _is_set(self, tag: str, flag: str) -> bool:
        return any(element.get(flag) in ("1", "true") for element in self.book.iterfind(f"{{*}}{tag}"))

    def _suspects(self) -> str:
        """Matches the cells that may need an amendment, so that millions of others cost no more than this search."""
        patterns = [
            f"{_CELL}{_FORMULA}(?:</|{_VALUE}(?:/>|></|>0<))",
            f"{_CELL}(?:{_FORMULA})?{_VALUE}>-?[0-9]{{16,}}<",
        ]
        for styles, number in ((self.styles.widths, "[^<]+"), (self.styles.dates, r"(?:-[^<]+|60(?:\.[0-9]*)?)")):
            if styles:
                cell = f"""<{_NS}c(?:{_GAP}[^>]*)?{_GAP}s=["'](?:{"|".join(map(str, styles))})["'](?:[^>]*[^/>])?>"""
                patterns.append(f"{_CELL if 0 in styles else cell}{_GAP}*(?:{_FORMULA})?{_VALUE}>{number}<")
        return "|".join(patterns)

    def _scan(self, sheet: str, pattern: str) -> tuple[pl.DataFrame, list[Box]]:
        """Among the matches, the `row`, `column` and opening `xml` of the cells, and the merged areas."""
        xml = _matches(self._blocks(self.parts[sheet]), pattern)
        areas = xml.str.extract(f"\\A{_MERGE}")
        xml = xml.filter(areas.is_null())
        if not xml.str.contains(_PLACE).all():
            xml = _matches(self._placed_blocks(self.parts[sheet]), pattern)
        return _located(xml), [Box.parse(area) for area in areas.drop_nulls()]

    def _blocks(self, part: str) -> Iterator[str]:
        rest = b""
        with self.package.open(part) as file:
            while block := file.read(_BLOCK_SIZE):
                whole, end, rest = (rest + block).rpartition(b"row>")
                yield (whole + end).decode(errors="replace")
        yield rest.decode(errors="replace")

    def _placed_blocks(self, part: str) -> Iterator[str]:
        """The same for writers that leave out each cell's place, with the places put in."""
        number, size, rows = 0, 0, []
        with self.package.open(part) as file:
            for _, row in etree.iterparse(file, tag="{*}row", resolve_entities=False):
                number = int(row.get("r", number + 1))
                rows.append(_placed(row, number))
                row.clear()
                if (size := size + len(rows[-1])) > _BLOCK_SIZE:
                    yield "".join(rows)
                    rows, size = [], 0
        yield "".join(rows)


def _extent(blocks: Iterator[pl.Series], limit: int) -> int | None:
    """The size of the range around these cells, as far as it takes to pass `limit`. None if one states no place."""
    height, edges, extent = 0, set[int](), 0
    for xml in filter(len, blocks):
        if not xml.str.contains(_PLACE).all():
            return None
        last, left, right = _located(xml).select(pl.max("row"), left=pl.min("column"), right=pl.max("column")).row(0)
        height, edges = max(height, last + 1), edges | {left, right}
        if (extent := height * (max(edges) - min(edges) + 1)) > limit:
            break
    return extent


def _located(xml: pl.Series) -> pl.DataFrame:
    letters, rows = xml.str.extract_groups(_PLACE).struct.unnest()
    columns = {name: column_index(name.upper()) for name in letters.unique()}
    column = letters.replace_strict(columns, return_dtype=pl.Int64).cast(pl.Int64)
    return pl.DataFrame({"row": rows.cast(pl.Int64) - 1, "column": column, "xml": xml})


def _matches(blocks: Iterable[str], pattern: str) -> pl.Series:
    found = [pl.Series([block]).str.extract_all(pattern).explode() for block in blocks]
    return pl.concat(found).drop_nulls().str.strip_suffix("<")


def _placed(row: Any, number: int) -> str:
    column = -1
    for cell in row.iterfind("{*}c"):
        column = Box.parse(cell.get("r")).left if cell.get("r") else column + 1
        cell.set("r", f"{column_letters(column)}{number}")
    return str(etree.tostring(row, encoding="unicode"))


def _attribute(name: str) -> pl.Expr:
    return pl.col("xml").str.extract(f"""\\A[^>]*{_GAP}{name}=["']([^"']+)""")
