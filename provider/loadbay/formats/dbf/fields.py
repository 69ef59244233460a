"""One field of a block of records, from its bytes to typed values."""

from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from loadbay.formats.dbf.header import Column, Header
from loadbay.formats.dbf.memo import Memos
from loadbay.formats.text import trimmed
from loadbay.formats.typed_files import fault_frame
from loadbay.options.errors import DataError
from loadbay.options.types import MAX_PRECISION, Type
from loadbay.records.codes import Code
from loadbay.records.convert import convert_values
from loadbay.records.convert.patch import failed, patch
from loadbay.records.render import only

Bytes = NDArray[np.uint8]
_FILLER = " \0"
_JULIAN_1970, _DAY_MS = 2_440_588, 86_400_000
_BINARY_SIZES = {"I": 4, "Y": 8, "B": 8, "T": 8}


def is_memo(column: Column) -> bool:
    return column.kind in "MGPW" or (column.kind == "B" and column.length == 10)


def check_known(column: Column) -> None:
    if not (column.kind in "CVQNFDL" or is_memo(column) or _BINARY_SIZES.get(column.kind) == column.length):
        raise DataError(
            f"The column {column.name!r} has the type {column.kind!r}, which cannot be read. Leave it out in a schema."
        )


@dataclass
class Block:
    """Some records, one to a row of bytes. Values that cannot be read become `faults`."""

    records: Bytes
    numbers: pl.Series
    header: Header
    memos: Memos | None
    faults: list[pl.DataFrame] = field(default_factory=list)

    def values(self, column: Column, *, is_declared: bool) -> pl.Series:
        """A number whose type a schema or a table gives stays text, since writers do overfill its decimal places."""
        data = np.ascontiguousarray(self.records[:, column.start : column.start + column.length])
        is_known = ~self._bit(column.null_bit)
        if is_memo(column):
            values = self._memos(column, data, is_known)
        elif column.kind in "VQ":
            values = self._varying(column, data, is_known)
        elif column.kind in _BINARY_SIZES:
            values = only(_binary_number(column.kind, data), is_known)
        else:
            text = self._text(column, only(_as_binary(data), is_known))
            values = trimmed(text, "right", _FILLER) if column.kind == "C" else self._typed(column, text, is_declared)
        return values.alias(column.name)

    def _typed(self, column: Column, text: pl.Series, is_declared: bool) -> pl.Series:
        text = trimmed(text, "both", _FILLER)
        if column.kind in "DL":
            text = only(text, ~text.is_in(["00000000", "?"]).fill_null(False))
        else:
            text = text.str.replace(",", ".", literal=True)
            if is_declared:
                return text
        type_ = _type_of(column)
        values = convert_values(text, type_)
        self._fault(column, failed(text, values), Code.CONVERSION, f"not the {type_} that the header promises", text)
        return values

    def _text(self, column: Column, data: pl.Series) -> pl.Series:
        """Most values are ASCII, which every code page of DBF spells alike."""
        rows = _non_ascii(data)
        text = patch(data, rows, data.clear(len(rows))).cast(pl.String)
        decoded = pl.Series(
            [_decoded(value, self.header.encoding) for value in data.gather(rows).to_list()], dtype=pl.String
        )
        text = patch(text, rows, decoded)
        message = f"the text is not {self.header.encoding}; set encoding, such as 'cp1252' or 'cp850'"
        self._fault(column, failed(data, text), Code.ENCODING, message)
        return text

    def _varying(self, column: Column, data: Bytes, is_known: pl.Series) -> pl.Series:
        lengths = np.where(self._bit(column.short_bit).to_numpy(), data[:, -1].astype(np.int64), column.length)
        cut = pl.select(pl.lit(_as_binary(data)).bin.head(pl.lit(pl.Series(lengths)))).to_series()
        values = only(cut, is_known)
        return values if column.kind == "Q" else trimmed(self._text(column, values), "none")

    def _memos(self, column: Column, data: Bytes, is_known: pl.Series) -> pl.Series:
        assert self.memos
        if column.length == 4:
            blocks = pl.Series(data.view("<u4")[:, 0]).cast(pl.Int64).replace(0x20202020, 0)
        else:
            digits = trimmed(self._text(column, _as_binary(data)), "both", _FILLER)
            blocks = digits.fill_null("0").cast(pl.Int64, strict=False).fill_null(-1)
        blocks = only(blocks, is_known & (blocks != 0))
        values = pl.Series([block and self.memos.get(block) for block in blocks.to_list()], dtype=pl.Binary)
        message = "the memo file does not hold this value; ask for both files again"
        self._fault(column, failed(blocks, values), Code.MALFORMED, message)
        return trimmed(self._text(column, values), "none") if column.kind == "M" else values

    def _bit(self, bit: int | None) -> pl.Series:
        if bit is None or self.header.flags is None:
            return pl.repeat(False, len(self.records), eager=True)
        return pl.Series(self.records[:, self.header.flags.start + bit // 8] >> bit % 8 & 1).cast(pl.Boolean)

    def _fault(self, column: Column, where: pl.Series, code: Code, message: str, text: pl.Series | None = None) -> None:
        self.faults.append(fault_frame(column.name, self.numbers, where, code, message, text))


def _type_of(column: Column) -> Type:
    if column.kind != "N":
        return Type.parse({"D": "date", "L": "boolean", "F": "float"}[column.kind])
    if column.decimals == 0 and column.length <= 18:
        return Type("integer")
    scale = min(column.decimals, MAX_PRECISION)
    return Type("decimal", precision=min(column.length + scale, MAX_PRECISION), scale=scale)


def _binary_number(kind: str, data: Bytes) -> pl.Series:
    if kind == "T":
        days, milliseconds = (pl.Series(part.astype(np.int64)) for part in data.view("<u4").T)
        moments = only((days - _JULIAN_1970) * _DAY_MS + milliseconds, ~days.is_in([0, 0x20202020]))
        return moments.cast(pl.Datetime("ms"))
    values = pl.Series(data.view({"I": "<i4", "Y": "<i8", "B": "<f8"}[kind])[:, 0])
    if kind == "Y":
        return (values.cast(pl.Decimal(23, 4)) * Decimal("0.0001")).cast(pl.Decimal(19, 4))
    return values


def _as_binary(data: Bytes) -> pl.Series:
    return pl.Series(pa.Array.from_buffers(pa.binary(data.shape[1]), len(data), [None, pa.py_buffer(data)]))


def _non_ascii(data: pl.Series) -> pl.Series:
    return pl.Series(pc.match_substring_regex(data.to_arrow(), r"[^\x00-\x7f]")).arg_true()


def _decoded(value: bytes, encoding: str) -> str | None:
    try:
        return value.decode(encoding)
    except UnicodeDecodeError:
        return None
