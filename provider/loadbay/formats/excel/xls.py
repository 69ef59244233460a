"""What calamine leaves out of xls: number formats."""

import io
from pathlib import Path
from typing import Any

import xlrd
from python_calamine import PasswordError
from xlrd.compdoc import CompDocError

from loadbay.formats.excel.amendments import Amendments, Container, Styles
from loadbay.formats.excel.size import Room, Size

XLS_DAMAGE = (xlrd.XLRDError, CompDocError, AssertionError)


class Xls(Container):
    def __init__(self, path: Path, room: Room) -> None:
        self.book = _open(path.read_bytes())
        codes = {key: code.format_str or "" for key, code in self.book.format_map.items()}
        self.styles = Styles((style.format_key for style in self.book.xf_list), codes, is_1904=bool(self.book.datemode))
        room.check({sheet.name: _size(sheet) for sheet in self.book.sheets()})

    def amendments(self, sheet: str, position: int) -> Amendments:
        special = self.styles.special
        numbers = (
            (row, column, cell.xf_index, cell.value)
            for row, cells in enumerate(self.book.sheet_by_index(position).get_rows())
            for column, cell in enumerate(cells)
            if cell.xf_index in special and cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE)
        )
        return Amendments(self.styles.amend_each(numbers))


def _size(sheet: Any) -> Size:
    size = Size()
    for row in range(sheet.nrows):
        values = sheet.row_values(row)
        if filled := [column for column, value in enumerate(values) if value != ""]:
            size.add(row, filled[0], filled[-1], text=sum(len(value) for value in values if isinstance(value, str)))
    return size


def _open(content: bytes) -> Any:
    options = {"formatting_info": True, "on_demand": True, "ragged_rows": True, "logfile": io.StringIO()}
    try:
        # Only numbers are taken from here, so the encoding of old files' text does not matter.
        return xlrd.open_workbook(file_contents=content, encoding_override="latin-1", **options)
    except xlrd.XLRDError as error:
        # An xlsx with a password is wrapped in the same kind of file as an xls.
        if "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in content:
            raise PasswordError from None
        raise
