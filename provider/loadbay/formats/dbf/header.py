"""A table's header: its size, its code page and its fields."""

import struct
from collections import Counter
from dataclasses import dataclass
from itertools import count
from typing import BinaryIO

from loadbay.options.errors import DataError

_VISUAL_FOXPRO = (0x30, 0x31, 0x32)
_VERSIONS = (0x03, 0x05, 0x43, 0x63, 0x83, 0x8B, 0x8E, 0xCB, 0xF5, 0xFB, *_VISUAL_FOXPRO)
_LEVEL_7 = (0x04, 0x8C)
_NULLABLE = 2
_LANGUAGE_DRIVERS = {
    "cp437": b"\x01\x09\x0b\x0d\x0f\x11\x15\x18\x19\x1b", "cp850": b"\x02\x0a\x0e\x10\x12\x14\x16\x1a\x1d\x25\x37",
    "cp1252": b"\x03\x57\x58\x59", "mac_roman": b"\x04", "cp865": b"\x08\x17\x66", "cp932": b"\x13\x7b",
    "cp863": b"\x1c\x6c", "cp852": b"\x1f\x22\x23\x40\x64\x87", "cp860": b"\x24", "cp866": b"\x26\x65",
    "cp936": b"\x4d\x7a", "cp949": b"\x4e\x79", "cp950": b"\x4f\x78", "cp874": b"\x50\x7c", "cp861": b"\x67",
    "cp737": b"\x6a\x86", "cp857": b"\x6b\x88", "cp1255": b"\x7d", "cp1256": b"\x7e", "mac_cyrillic": b"\x96",
    "mac_latin2": b"\x97", "mac_greek": b"\x98", "cp1250": b"\xc8", "cp1251": b"\xc9", "cp1254": b"\xca",
    "cp1253": b"\xcb", "cp1257": b"\xcc",
}  # fmt: skip


@dataclass
class Column:
    name: str
    kind: str
    """The type's letter."""
    start: int
    length: int
    decimals: int
    short_bit: int | None = None
    """Its bit in the record's flags that is set when a varying value is shorter than the field."""
    null_bit: int | None = None


@dataclass
class Header:
    version: int
    records: int
    size: int
    record_size: int
    encoding: str
    columns: list[Column]
    flags: Column | None
    """Visual FoxPro's hidden field of null and length bits."""


def read_header(file: BinaryIO, encoding: str | None) -> Header:
    start = file.read(32).ljust(32, b"\0")
    version, records, size, record_size, is_encrypted, driver = struct.unpack("<B3xIHH3xB13xB2x", start)
    if version in _LEVEL_7:
        raise DataError("It is a dBase 7 table, which cannot be read. Ask for dBase III, dBase IV or FoxPro.")
    if version not in _VERSIONS or size <= 32:
        raise DataError("The file is not a DBF table, whatever its name says. Check it, and file_format.")
    if is_encrypted == 1:
        raise DataError("The table is encrypted by dBase. Ask for it unprotected, or encrypted with PGP.")
    encoding = encoding or next((name for name, ids in _LANGUAGE_DRIVERS.items() if driver in ids), "utf-8")
    columns = _columns(file.read(size - 32), encoding, is_foxpro=version in _VISUAL_FOXPRO)
    if not columns:
        raise DataError("The table has no columns. Ask for the file again.")
    if columns[-1].start + columns[-1].length > record_size or not all(column.length for column in columns):
        raise DataError("The header is damaged: its fields do not fit a record. Ask for the file again.")
    flags = next((column for column in columns if column.kind == "0"), None)
    return Header(version, records, size, record_size, encoding, [c for c in columns if c is not flags], flags)


def _columns(data: bytes, encoding: str, *, is_foxpro: bool) -> list[Column]:
    columns, start, bits = [], 1, count()
    seen: Counter[str] = Counter()
    for at in range(0, len(data) - 31, 32):
        if data[at] == 0x0D:
            break
        raw_name, kind, length, decimals, flags = struct.unpack_from("<11sc4xBBB", data, at)
        seen[name := _name(raw_name, encoding)] += 1
        # Names are cut to ten characters, so they clash; `#` cannot be part of a real one.
        column = Column(
            name if seen[name] == 1 else f"{name}#{seen[name]}", kind.decode("latin-1"), start, length, decimals
        )
        if column.kind == "C":
            column.length += decimals * 256  # Clipper's long text.
        if is_foxpro:
            column.short_bit = next(bits) if column.kind in "VQ" else None
            column.null_bit = next(bits) if flags & _NULLABLE else None
        columns.append(column)
        start += column.length
    return columns


def _name(raw: bytes, encoding: str) -> str:
    try:
        return raw.partition(b"\0")[0].decode(encoding).strip()
    except UnicodeDecodeError:
        raise DataError(f"A column name is not {encoding}. Set encoding, such as 'cp1252' or 'cp850'.") from None
