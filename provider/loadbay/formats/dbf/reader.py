"""Reads a table's records in blocks."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadbay.formats.dbf.fields import Block, Bytes, check_known, is_memo
from loadbay.formats.dbf.header import Column, Header, read_header
from loadbay.formats.dbf.memo import open_memos
from loadbay.formats.reading import Reading
from loadbay.formats.typed_files import chosen_columns
from loadbay.options.errors import DataError
from loadbay.options.formats.dbf import Dbf
from loadbay.options.types import TEXT
from loadbay.records.batch import BATCH_ROWS, NO_REJECTS, Batch, numbered
from loadbay.records.names import folded

_BLOCK_SIZE, _MEMO_ROWS = 8 << 20, 2048
_LIVE, _DELETED, _END = list(b" \0"), ord("*"), b"\x1a"


def read(path: Path, options: Dbf, reading: Reading) -> Iterator[Batch]:
    with path.open("rb") as file:
        header = read_header(file, options.encoding)
        _check_size(file, path.stat().st_size, header)
        chosen = chosen_columns([column.name for column in header.columns], reading.table())
        columns = [column for column in header.columns if column.name in chosen]
        for column in columns:
            check_known(column)
        has_memos = any(map(is_memo, columns))
        step = min(_MEMO_ROWS if has_memos else BATCH_ROWS, _BLOCK_SIZE // header.record_size)
        file.seek(header.size)
        with open_memos(path, header.version) if has_memos else nullcontext() as memos:
            for first in range(0, header.records or 1, step):
                data = file.read(min(step, header.records - first) * header.record_size)
                records = np.frombuffer(data, np.uint8).reshape(-1, header.record_size)
                is_live = _live(records[:, 0], first)
                block = Block(records[is_live], numbered(first + 1, len(records)).filter(is_live), header, memos)
                reading.fraction = (first + len(records)) / (header.records or 1)
                yield _batch(block, columns, reading, deleted=len(records) - len(block.numbers))


def _check_size(file: BinaryIO, size: int, header: Header) -> None:
    end = header.size + header.records * header.record_size
    file.seek(end)
    is_longer = size - end >= header.record_size and file.read(1) not in (_END, b"\0")
    if size < end or is_longer:
        found = max(size - header.size, 0) // header.record_size
        raise DataError(
            f"The header counts {header.records:,} records, but the file holds {found:,}. Ask for it again."
        )


def _live(marks: Bytes, first: int) -> NDArray[np.bool]:
    is_live = np.isin(marks, _LIVE)
    if len(odd := np.flatnonzero(~is_live & (marks != _DELETED))):
        raise DataError(
            f"Record {first + odd[0] + 1:,} does not start like one. The file is damaged; ask for it again."
        )
    return is_live


def _batch(block: Block, columns: list[Column], reading: Reading, deleted: int) -> Batch:
    wanted = reading.table()
    typed = [field.source_name for field in wanted.fields or () if field.type or field.name in wanted.types]
    declared = {folded(name) for name in (typed if wanted.fields else wanted.types)}
    frame = pl.DataFrame([block.values(column, is_declared=folded(column.name) in declared) for column in columns])
    plain: dict[str, pl.Series | bool] = {column.name: True for column in columns if column.kind in "NF"}
    types, faults = {c.name: TEXT for c in columns if c.kind in "CVM"}, pl.concat([NO_REJECTS, *block.faults])
    return Batch(frame, block.numbers, faults=faults, plain=plain, types=types, filtered=deleted)
