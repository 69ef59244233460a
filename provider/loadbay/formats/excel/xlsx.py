"""What calamine leaves out of xlsx: number formats, formulas with no result, long integers and named tables."""

from contextlib import suppress

import polars as pl

from loadbay.formats.excel.amendments import AMENDMENT, NO_VALUE, Amendments, Container, NamedTable, Styles
from loadbay.formats.excel.package import Package
from loadbay.formats.excel.size import Room
from loadbay.formats.excel.times import may_be_finer
from loadbay.formats.excel.xlsx_scan import CELL, GAP, NS, VALUE, Scanner
from loadbay.options.formats.excel import Box, split_sheet

_FORMULA = f"<{NS}f(?:{GAP}[^>]*)?(?:/>|>[^<]*</{NS}f>){GAP}*"
_MERGE = f"""<{NS}mergeCell{GAP}+ref=["']([A-Z0-9:]+)"""


class Xlsx(Container):
    finds_merges = True  # calamine would parse the whole sheet a second time for them.

    def __init__(self, package: Package, room: Room) -> None:
        self.package, self.scanner = package, Scanner(package, room)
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
        if not (blocks := list(self.scanner.find(self.parts[sheet], f"{self._suspects()}|{_MERGE}", _needs_a_look))):
            return Amendments()
        xml, found = pl.col("xml"), pl.concat(blocks)
        areas = found["xml"].str.extract(f"\\A{_MERGE}")
        merged = [Box.parse(area) for area in areas.drop_nulls().unique(maintain_order=True)]
        cells = found.filter(areas.is_null()).unique(["row", "column"], keep="last", maintain_order=True)
        cells = cells.with_columns(
            style=_attribute("s").cast(pl.Int64).fill_null(0),
            kind=_attribute("t").fill_null("n"),
            text=xml.str.extract(f"{VALUE}>([^<]+)\\z"),
            has_formula=xml.str.contains(_FORMULA),
        )
        is_unsaved = pl.col("text").is_null() & ~((pl.col("kind") == "str") & xml.str.contains(VALUE))
        if self._is_set("calcPr", "fullCalcOnLoad"):
            # Libraries that cannot calculate store 0, and ask the spreadsheet to do it.
            is_unsaved |= (pl.col("text") == "0") & (pl.col("kind") == "n")
        is_unsaved = (is_unsaved & pl.col("has_formula")).fill_null(False)
        formula = "=" + xml.str.extract(f">([^<]*)</{NS}f>").fill_null("")
        unsaved = cells.filter(is_unsaved).select("row", "column", text=formula, fault=pl.lit(NO_VALUE))
        numbers = self.styles.amend(cells.filter(~is_unsaved, pl.col("kind") == "n"))
        return Amendments(pl.concat([AMENDMENT.to_frame(), unsaved, numbers]), merged)

    def check_size(self, sheet: str) -> None:
        self.scanner.check_size(sheet, self.parts[sheet])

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
            f"{CELL}{_FORMULA}(?:</|{VALUE}(?:/>|></|>0<))",
            f"{CELL}(?:{_FORMULA})?{VALUE}>-?[0-9]{{16,}}<",
        ]
        times = self.styles.dates + self.styles.spans
        for styles, number in ((self.styles.widths, "[^<]+"), (times, "(?:60|[0-9]*[-.][^<]*)")):
            if styles:
                cell = f"""<{NS}c(?:{GAP}[^>]*)?{GAP}s=["'](?:{"|".join(map(str, styles))})["'](?:[^>]*[^/>])?>"""
                patterns.append(f"{CELL if 0 in styles else cell}{GAP}*(?:{_FORMULA})?{VALUE}>{number}<")
        return "|".join(patterns)


def _needs_a_look(xml: pl.Series) -> pl.Series:
    """All but the times in whole seconds. These are many, and are dropped before their places are worked out."""
    number = xml.str.strip_suffix("<").str.split(">").list.last().cast(pl.Float64, strict=False)
    serial = pl.col(number.name)
    is_whole_second = (serial > 0) & (serial.floor() != serial) & (serial.floor() != 60) & ~may_be_finer(serial)
    return ~number.to_frame().select(is_whole_second).to_series().fill_null(False)


def _attribute(name: str) -> pl.Expr:
    return pl.col("xml").str.extract(f"""\\A[^>]*{GAP}{name}=["']([^"']+)""")
