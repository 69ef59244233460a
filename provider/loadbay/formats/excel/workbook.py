"""Opens a workbook by its content, whatever its name, and loads each sheet once."""

import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from isal import isal_zlib
from lxml import etree
from polars.exceptions import PolarsError
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from loadbay.formats.excel.amendments import Container
from loadbay.formats.excel.ods import Ods
from loadbay.formats.excel.package import Package
from loadbay.formats.excel.sheet import Sheet, values_of
from loadbay.formats.excel.size import Room
from loadbay.formats.excel.xls import XLS_DAMAGE, Xls
from loadbay.formats.excel.xlsb import Xlsb
from loadbay.formats.excel.xlsx import Xlsx
from loadbay.options.errors import DataError
from loadbay.options.formats.excel import Box
from loadbay.options.policies import Limits
from loadbay.records.names import Names, listed

_DAMAGE: tuple[Any, ...] = (
    CalamineError,
    BadZipFile,
    isal_zlib.error,
    etree.LxmlError,
    struct.error,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    OverflowError,
    PolarsError,
)
_ZIP, _COMPOUND = b"PK", b"\xd0\xcf\x11\xe0"


class Workbook:
    def __init__(self, book: CalamineWorkbook, container: Container, trim: bool) -> None:
        self.book, self.container, self.trim = book, container, trim
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        self._sheets: dict[str, Sheet] = {}

    def sheet(self, wanted: str | int) -> Sheet:
        """By name, else by position from 1."""
        positions = {str(position): name for position, name in enumerate(self.names, 1)}
        name = (isinstance(wanted, str) and Names(self.names).find(wanted)) or positions.get(str(wanted))
        if name is None:
            raise DataError(f"The workbook has no sheet {wanted!r}. It has {listed(self.names)}. Set sheet.")
        if name not in self._sheets:
            with readable():
                self._sheets[name] = self._load(name)
        return self._sheets[name]

    def _load(self, name: str) -> Sheet:
        self.container.check_size(name)
        with ThreadPoolExecutor(1) as pool:
            pending = pool.submit(self.container.amendments, name, self.names.index(name))
            source = self.book.get_sheet_by_name(name, load_merged_cells=not self.container.finds_merges)
            values = values_of(source, trim=self.trim)
            amendments = pending.result()
        if not self.container.finds_merges:
            amendments.merged = [Box(*start, row + 1, column + 1) for start, (row, column) in source.merged_cell_ranges]
        del source
        return Sheet.of(name, values, amendments)


@contextmanager
def open_workbook(path: Path, limits: Limits, *, trim: bool) -> Iterator[Workbook]:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        start = file.read(512)
        if not start.startswith((_ZIP, _COMPOUND)):
            raise DataError(f"The file is not a workbook, whatever its name says. {_guess(start)}")
        with readable():
            room, is_zip = Room(limits, path.stat().st_size), start.startswith(_ZIP)
            container = _container(stack.enter_context(ZipFile(path)), room) if is_zip else Xls(path, room)
            file.seek(0)
            book = stack.enter_context(CalamineWorkbook.from_filelike(file))
            workbook = Workbook(book, container, trim)
        yield workbook


@contextmanager
def readable() -> Iterator[None]:
    """The libraries' own words are dropped, since they can quote a cell."""
    try:
        yield
    except PasswordError:
        raise DataError("The workbook has a password. Ask for it without one, or encrypted with PGP.") from None
    except (*_DAMAGE, *XLS_DAMAGE):
        raise DataError(
            "The workbook is damaged or cut off, or it is another kind of file. Ask for it again."
        ) from None


def _container(archive: ZipFile, room: Room) -> Container:
    room.check_unpacked(sum(part.file_size for part in archive.infolist()))
    if "content.xml" in (package := Package(archive)):
        return Ods(package, room)
    return Xlsb(package, room) if package.workbook.endswith(".bin") else Xlsx(package, room)


def _guess(start: bytes) -> str:
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "It is HTML or XML: save it as xlsx in a spreadsheet, or set file_format='xml'."
    return "If it is delimited text, set file_format='csv'."
