"""Gets floats and dates out of mdbtools exactly.

It prints 16 digits of a float that needs 17, and a placeholder for dates before 1900. Currency and Long Integer
it prints in full, so a private copy declares those columns as such, and their bits are read from the digits.
"""

import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from loadbay.formats.access.tools import DAMAGED
from loadbay.options.errors import DataError
from loadbay.records.render import only

_LONG, _CURRENCY, _SINGLE, _DOUBLE, _DATE, _LARGE_NUMBER = 0x04, 0x05, 0x06, 0x07, 0x08, 0x13
_DECLARED_AS = {_SINGLE: _LONG, _DOUBLE: _CURRENCY, _DATE: _CURRENCY, _LARGE_NUMBER: _CURRENCY}
_DEFINITION, _PAGE_HEADER = b"\x02\x01", 8
_EPOCH, _FIRST_DAY, _LAST_DAY, _DAY_MS = datetime(1899, 12, 30), -657_434, 2_958_465, 86_400_000


class _Layout(NamedTuple):
    """Sizes and offsets in a table's definition."""

    page: int
    column_count: int
    index_count: int
    indexes: int
    index_size: int
    column_size: int


_JET_3, _JET_4 = _Layout(2048, 25, 31, 43, 8, 18), _Layout(4096, 45, 51, 63, 12, 25)


@contextmanager
def copy_with_bits(path: Path, page: int) -> Iterator[int]:
    """The descriptor of the copy. It has no name, so it is gone even after a kill."""
    with path.open("rb") as original, tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(original, copy, 1 << 20)
        for offset in list(_type_offsets(copy, page)):
            if declared := _DECLARED_AS.get(_read(copy, offset, 1)[0]):
                copy.seek(offset)
                copy.write(bytes([declared]))
        copy.seek(0)
        yield copy.fileno()


def to_integers(printed: pl.Series) -> pl.Series:
    return printed.str.replace(".", "", literal=True).cast(pl.Int64)


def to_singles(printed: pl.Series) -> pl.Series:
    return _as_floats(printed.cast(pl.Int32), "f4")


def to_doubles(printed: pl.Series) -> pl.Series:
    return _as_floats(to_integers(printed), "f8")


def to_timestamps(printed: pl.Series) -> pl.Series:
    """Days since the epoch. The fraction is the time of day, also before it."""
    serial = to_doubles(printed)
    serial = only(serial, serial.is_between(_FIRST_DAY - 1, _LAST_DAY + 1, closed="none"))
    days = serial.cast(pl.Int64)
    milliseconds = days * _DAY_MS + ((serial - days).abs() * _DAY_MS).round().cast(pl.Int64)
    return milliseconds.cast(pl.Duration("ms")).cast(pl.Duration("us")) + _EPOCH


def _as_floats(bits: pl.Series, dtype: str) -> pl.Series:
    return only(pl.Series(bits.name, bits.fill_null(0).to_numpy().view(dtype)), bits.is_not_null())


def _type_offsets(file: IO[bytes], page: int) -> Iterator[int]:
    """Where each column's type stands. A long definition goes on in further pages."""
    layout = _JET_4 if _read(file, 0x14, 1)[0] else _JET_3
    head = _read(file, page * layout.page, layout.indexes)
    if not head.startswith(_DEFINITION):
        raise DataError(DAMAGED)
    (columns,), (indexes,) = (
        struct.unpack_from("<H", head, layout.column_count),
        struct.unpack_from("<H", head, layout.index_count),
    )
    at = layout.indexes + indexes * layout.index_size
    for _ in range(columns):
        while at >= layout.page:
            page = int.from_bytes(_read(file, page * layout.page + 4, 4), "little")
            at -= layout.page - _PAGE_HEADER
        yield page * layout.page + at
        at += layout.column_size


def _read(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    if len(data := file.read(size)) < size:
        raise DataError(DAMAGED)
    return data
