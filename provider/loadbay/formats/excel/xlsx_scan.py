"""Searches the XML of an xlsx sheet with regular expressions, which is many times quicker than parsing it."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from string import ascii_uppercase, digits
from typing import Any

import polars as pl
from lxml import etree

from loadbay.formats.excel.package import Package
from loadbay.formats.excel.size import Room, Size
from loadbay.options.formats.excel import Box, column_index, column_letters
from loadbay.records.ahead import ahead

NS, GAP = "(?:[A-Za-z0-9_]+:)?", "[ \t\r\n]"
CELL = f"<{NS}c(?:{GAP}[^>]*[^/>])?>{GAP}*"
VALUE = f"<{NS}v(?:{GAP}[^>]*)?"
_PLACE = f"""\\A[^>]*{GAP}r=["']([A-Za-z]+)([0-9]+)"""
_OPENING = re.compile(rb"<(?:\w+:)?(?:c|si)[\s>]")
_BLOCK_SIZE = 1 << 20
_SHORTEST_TEXT_CELL = len('<c t="s"><v>0</v></c>')


class Scanner:
    def __init__(self, package: Package, room: Room) -> None:
        self.package, self.room = package, room
        self._strings = package.link(package.workbook, "sharedStrings") or "xl/sharedStrings.xml"
        self._longest = max(max(map(len, block.split("si>"))) for block in self._string_blocks())

    def find(
        self, part: str, pattern: str, keep: Callable[[pl.Series], pl.Series] | None = None
    ) -> Iterator[pl.DataFrame]:
        """By block, each match's `xml`, and for a cell its `row` and `column`. Matches can come twice."""
        for blocks in (self._blocks, self._placed_blocks):
            for block in blocks(part):
                xml = _matches(block, pattern)
                if keep and len(xml):
                    xml = xml.filter(keep(xml))
                if xml.is_empty():
                    continue
                if (xml.str.contains(f"\\A{CELL}") & ~xml.str.contains(_PLACE)).any():
                    break
                yield _located(xml)
            else:
                return
        raise ValueError("a cell lies outside any row")

    def check_size(self, sheet: str, part: str) -> None:
        size = Size()
        if not self._is_compact(part):
            for cells in self.find(part, f"{CELL}<{NS}(?:v|f|is)"):
                size.add(*cells.select(pl.max("row"), left=pl.min("column"), right=pl.max("column")).row(0))
                self.room.check({sheet: size})
        if self._longest * (self.package.size(part) // _SHORTEST_TEXT_CELL) > self.room.unpacked:
            self.room.check_unpacked(self._shared_text(part))

    def _is_compact(self, part: str) -> bool:
        """Whether every cell is seen to lie in a range that is as wide as the sheet's start, and within the limit."""
        with self.package.open(part) as file:
            letters = re.findall(
                r"""(?: r="|<dimension ref="\w+:)([A-Z]{1,3})[0-9]""", file.read(1 << 14).decode("latin-1")
            )
        width = max(map(column_index, set(letters)), default=0) + 1
        right = _after(column_letters(width - 1), ascii_uppercase)
        below = _after(str(self.room.limits.sheet_cells // width), digits)
        place = f"""(?:[^A-Z]|{right}|[A-Z]+(?:[^A-Z0-9]|{below}["']))"""
        outside = f"""<{NS}c(?:>|{GAP}+(?:[^r \t\r\n]|r[^=]|r=[^"']|r=["']{place}))"""
        with closing(ahead(self._blocks(part))) as blocks:
            return not any(pl.Series([block]).str.contains(outside).any() for block in blocks)

    def _shared_text(self, part: str) -> int:
        texts = f"(?s)<{NS}si(?:{GAP}*/>|[ >].*?</{NS}si>)"
        lengths = pl.concat(_matches(block, texts).str.len_bytes().cast(pl.Int64) for block in self._string_blocks())
        uses = (_matches(block, f"""{GAP}t=["']s["'][^>]*>{GAP}*{VALUE}>[0-9]+""") for block in self._blocks(part))
        indexes = (found.str.extract(r"([0-9]+)\z").cast(pl.Int64, strict=False) for found in uses)
        return sum(int(lengths.gather(found.filter(found < len(lengths))).sum()) for found in indexes)

    def _string_blocks(self) -> Iterator[str]:
        return self._blocks(self._strings, "si") if self._strings in self.package else iter([""])

    def _blocks(self, part: str, tag: str = "row") -> Iterator[str]:
        """Each ends with an end tag of this name, or outside any cell and text."""
        rest, whole = b"", re.compile(f"(?s).*</{NS}{tag}>".encode())
        with self.package.open(part) as file:
            while block := file.read(_BLOCK_SIZE):
                if found := whole.match(data := rest + block):
                    end = found.end()
                else:
                    end = 0 if _OPENING.search(data) else max(data.rfind(b"<"), 0)
                self.room.check_record(len(rest := data[end:]))
                yield data[:end].decode(errors="replace")
        yield rest.decode(errors="replace")

    def _placed_blocks(self, part: str) -> Iterator[str]:
        """The rows of writers that leave out each cell's place, with the places put in. And the merged areas."""
        number, size, rows = 0, 0, []
        with self.package.open(part) as file:
            for _, row in etree.iterparse(file, tag=("{*}row", "{*}mergeCells"), resolve_entities=False):
                number = int(row.get("r", number + 1))
                rows.append(_placed(row, number))
                row.clear()
                if (size := size + len(rows[-1])) > _BLOCK_SIZE:
                    yield "".join(rows)
                    rows, size = [], 0
        yield "".join(rows)


def _after(last: str, alphabet: str) -> str:
    """Matches the numerals that come after this one."""
    same_length = [
        f"{last[:at]}[{higher}][{alphabet}]{{{len(last) - at - 1}}}"
        for at, char in enumerate(last)
        if (higher := alphabet.partition(char)[2])
    ]
    return f"(?:{'|'.join([f'[{alphabet}]{{{len(last) + 1},}}', *same_length])})"


def _matches(block: str, pattern: str) -> pl.Series:
    return pl.Series([block]).str.extract_all(pattern).explode().drop_nulls()


def _located(xml: pl.Series) -> pl.DataFrame:
    letters, rows = xml.str.extract_groups(_PLACE).struct.unnest()
    columns = {name: column_index(name.upper()) for name in letters.drop_nulls().unique()}
    column = letters.replace_strict(columns, default=None, return_dtype=pl.Int64).cast(pl.Int64)
    return pl.DataFrame({"row": rows.cast(pl.Int64) - 1, "column": column, "xml": xml.str.strip_suffix("<")})


def _placed(row: Any, number: int) -> str:
    column = -1
    for cell in row.iterfind("{*}c"):
        column = Box.parse(cell.get("r")).left if cell.get("r") else column + 1
        cell.set("r", f"{column_letters(column)}{number}")
    return str(etree.tostring(row, encoding="unicode"))
