"""The memo file beside a table, which holds its long values in numbered blocks."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadbay.options.errors import DataError

_DBASE_IV_MARK = b"\xff\xff\x08\x00"
_DBASE_III = 0x83
_HEADER_SIZE = 512


class Memos:
    def __init__(self, data: mmap.mmap, *, is_foxpro: bool, version: int) -> None:
        self.data, self.is_foxpro = data, is_foxpro
        if is_foxpro:
            self.block_size = int.from_bytes(data[6:8], "big")
        else:
            self.block_size = (version != _DBASE_III and int.from_bytes(data[20:22], "little")) or 512

    def get(self, block: int) -> bytes | None:
        """None if the file does not hold all of it."""
        data, at = self.data, block * self.block_size
        if not min(_HEADER_SIZE, self.block_size or _HEADER_SIZE) <= at < len(data):
            return None
        head = data[at : at + 8].ljust(8, b"\xff")
        if self.is_foxpro:
            kind, length = struct.unpack(">II", head)
            start, end = at + 8, at + 8 + length if kind <= 2 else -1
        elif head.startswith(_DBASE_IV_MARK):
            start, end = at + 8, at + int.from_bytes(head[4:], "little")
        else:
            start, end = at, data.find(b"\x1a", at)
        return data[start:end] if start <= end <= len(data) else None


@contextmanager
def open_memos(table: Path, version: int) -> Iterator[Memos]:
    endings = (".fpt", ".dbt") if version in (0x30, 0x31, 0x32, 0xF5, 0xFB) else (".dbt", ".fpt")
    beside = (table.with_suffix(spelled) for ending in endings for spelled in (ending, ending.upper()))
    path = next((path for path in beside if path.exists() and path.stat().st_size), None)
    if path is None:
        raise DataError(
            f"The table has memo fields, but no {endings[0]} file of the same name lies beside it. "
            "Ask for both files, or give a schema without the memo fields."
        )
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield Memos(data, is_foxpro=path.suffix.lower() == ".fpt", version=version)
