"""What calamine leaves out of xlsb: number formats. The record numbers are those of [MS-XLSB]."""

import struct
from collections.abc import Iterator

from loadbay.formats.excel.amendments import Amendments, Container, Styles
from loadbay.formats.excel.package import Package
from loadbay.formats.excel.size import Room, Size

_ROW, _SHORT_NUMBER, _NUMBER, _SHARED_TEXT, _FORMULA_NUMBER, _TEXT = 0, 2, 5, 7, 9, 19
_VALUES = {*range(2, 12), 62}
_FORMAT, _STYLE, _PROPERTIES, _SHEET, _CELL_STYLES = 44, 47, 153, 156, 617


class Xlsb(Container):
    def __init__(self, package: Package, room: Room) -> None:
        self.package, self.room = package, room
        strings = self._records(package.link(package.workbook, "sharedStrings"))
        self._lengths = [len(data) // 2 for kind, data in strings if kind == _TEXT]
        parts, book = package.links(package.workbook, "worksheet"), list(self._records(package.workbook))
        sheets = (_texts(data, 8, 2) for kind, data in book if kind == _SHEET)
        self.parts = {name: parts[link] for link, name in sheets if link in parts}
        format_ids, codes = [], {}
        for kind, data in self._records(package.link(package.workbook, "styles")):
            if kind == _FORMAT:
                codes[int.from_bytes(data[:2], "little")] = _texts(data, 2, 1)[0]
            elif kind == _STYLE:
                format_ids.append(int.from_bytes(data[2:4], "little"))
            elif kind == _CELL_STYLES:
                format_ids.clear()  # Those before it belong to named styles.
        self.styles = Styles(format_ids, codes, is_1904=any(data[0] & 1 for kind, data in book if kind == _PROPERTIES))

    def check_size(self, sheet: str) -> None:
        size = Size()
        for kind, row, data in self._cells(sheet):
            text = self._lengths[int.from_bytes(data[8:12], "little")] if kind == _SHARED_TEXT else 0
            size.add(row, int.from_bytes(data[:4], "little"), text=text)
        self.room.check({sheet: size})

    def amendments(self, sheet: str, position: int) -> Amendments:
        special = self.styles.special
        return Amendments(self.styles.amend_each(self._numbers(sheet, special) if special else ()))

    def _numbers(self, sheet: str, styles: set[int]) -> Iterator[tuple[int, int, int, float]]:
        for kind, row, data in self._cells(sheet):
            column, style = struct.unpack_from("<IH", data)
            if kind in (_SHORT_NUMBER, _NUMBER, _FORMULA_NUMBER) and style in styles:
                number = _short(data[8:12]) if kind == _SHORT_NUMBER else struct.unpack_from("<d", data, 8)[0]
                yield row, column, style, number

    def _cells(self, sheet: str) -> Iterator[tuple[int, int, bytes]]:
        """The kind, row and data of those that have a value."""
        row = 0
        for kind, data in self._records(self.parts[sheet]):
            if kind == _ROW:
                row = int.from_bytes(data[:4], "little")
            elif kind in _VALUES:
                yield kind, row, data

    def _records(self, part: str | None) -> Iterator[tuple[int, bytes]]:
        if part is None:
            return
        with self.package.open(part) as file:
            data, at = file.read(), 0
        while at < len(data):
            kind, at = _varint(data, at)
            size, at = _varint(data, at)
            yield kind, data[at : at + size]
            at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 0x80:
        return data[at], at + 1
    higher, end = _varint(data, at + 1)
    return data[at] & 0x7F | higher << 7, end


def _short(data: bytes) -> float:
    """An RkNumber: 30 bits of an integer or of a float, and a flag for hundredths."""
    bits = int.from_bytes(data, "little", signed=True)
    number: float = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<ii", 0, bits & ~3))[0]
    return number / 100 if bits & 1 else float(number)


def _texts(data: bytes, at: int, count: int) -> list[str]:
    texts = []
    for _ in range(count):
        end = at + 4 + 2 * max(int.from_bytes(data[at : at + 4], "little", signed=True), 0)
        texts.append(data[at + 4 : end].decode("utf-16-le"))
        at = end
    return texts
