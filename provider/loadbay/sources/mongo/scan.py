"""Finds the top-level values of a block of BSON documents, a field at a time, and reads the plain ones by column."""

import struct
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from loadbay.options.errors import DataError

DOUBLE, STRING, OBJECT_ID, BOOLEAN, DATE, NULL, REGEX, INT32, INT64, DECIMAL = 1, 2, 7, 8, 9, 10, 11, 16, 18, 19
# By type, a value's bytes besides those that a length at its start counts.
_FIXED = {1: 8, 6: 0, 7: 12, 8: 1, 9: 8, 10: 0, 11: 0, 16: 4, 17: 8, 18: 8, 19: 16, 127: 0, 255: 0}
_COUNTED = {2: 4, 3: 0, 4: 0, 5: 5, 12: 16, 13: 4, 14: 4, 15: 0}
_SIZES = np.array([(_FIXED | _COUNTED).get(code, 0) for code in range(256)])
_IS_COUNTED = np.isin(np.arange(256), list(_COUNTED))
_NUMBERS = {DOUBLE: "<f8", INT32: "<i4", INT64: "<i8", BOOLEAN: "?", DATE: "<i8"}
_MILLISECONDS = (-62_135_596_800_000, 253_402_300_799_999)
"""The years 1 to 9999."""
_EXPONENT_BIAS = 6176

Cells = Any
"""One field's values, as four arrays: each one's row, type, start and end."""


class Block:
    def __init__(self, data: bytes) -> None:
        self.data, starts, at, size = data, [], 0, len(data)
        length = struct.Struct("<i").unpack_from
        while at < size:
            starts.append(at)
            at += length(data, at)[0]
        self.starts = np.array([*starts, at])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def document(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.starts[row + 1]]

    def fields(self, most: int) -> dict[str, Cells]:
        """In the order of appearance. All documents step together over the field that the hindmost has next."""
        found: dict[bytes, list[Any]] = defaultdict(list)
        rows, at, steps = np.arange(len(self)), self.starts[:-1] + 4, np.zeros(len(self), int)
        while (is_open := self._read("u1", at) != 0).any():
            if not is_open.all():
                rows, at, steps = rows[is_open], at[is_open], steps[is_open]
            first = at[steps.argmin()] + 1
            name = self.data[first : self.data.index(0, first) + 1]
            has = np.flatnonzero(self._read(f"S{len(name)}", at + 1) == name[:-1])
            types, starts = self._read("u1", at[has]), at[has] + 1 + len(name)
            at[has] = ends = self._ends(types, starts)
            steps[has] += 1
            found[name[:-1]].append(np.array([rows[has], types, starts, ends]))
            if len(found) > most:
                raise DataError(f"The documents have over {most:,} fields. Give a projection, or raise limits.columns.")
        fields = {name.decode(errors="backslashreplace"): _in_order(parts) for name, parts in found.items()}
        return dict(sorted(fields.items(), key=lambda field: field[1][2, 0]))

    def plain(self, cells: Cells) -> pl.Series | None:
        """The values, if they are all of one plain type and sound."""
        _, types, starts, ends = cells
        code = int(types[0])
        if (types != code).any():
            return None
        if code in _NUMBERS:
            numbers = pl.Series(self._read(_NUMBERS[code], starts))
            if code == DATE and numbers.is_between(*_MILLISECONDS).all():
                return (numbers * 1000).cast(pl.Datetime("us", "UTC"))
            return None if code == DATE else numbers.cast(pl.Int64) if code == INT32 else numbers
        if code == OBJECT_ID:
            return pl.Series(self._slices(starts, ends)).bin.encode("hex")
        if code == DECIMAL:
            return self._decimals(starts)
        try:
            return pl.Series(self._slices(starts + 4, ends - 1).cast(pa.large_string())) if code == STRING else None
        except pa.ArrowInvalid:
            return None

    def alone(self, cells: Cells) -> list[bytes]:
        """Each value as a document of its own, under the empty name."""
        head = struct.Struct("<iBx").pack
        return [head(end - start + 7, code) + self.data[start:end] + b"\0" for _, code, start, end in cells.T.tolist()]

    def _read(self, dtype: str, at: Any) -> Any:
        """The value that starts at each of these bytes. What would run past the end reads the last one."""
        count = len(self.data) - np.dtype(dtype).itemsize + 1
        return np.ndarray(max(count, 0), dtype, self.data, strides=(1,))[np.minimum(at, count - 1)]

    def _ends(self, types: Any, starts: Any) -> Any:
        ends = starts + _SIZES[types]
        if (is_counted := _IS_COUNTED[types]).any():
            ends += self._read("<i4", starts) * is_counted
        for at in np.flatnonzero(types == REGEX):
            ends[at] = self.data.index(0, self.data.index(0, starts[at]) + 1) + 1
        return ends

    def _slices(self, starts: Any, ends: Any) -> pa.Array:
        """Of the values and the gaps between them, every other."""
        buffers = [None, pa.py_buffer(np.column_stack([starts, ends]).ravel()), pa.py_buffer(self.data)]
        every = pa.Array.from_buffers(pa.large_binary(), 2 * len(starts) - 1, buffers)
        return every.take(np.arange(0, len(every), 2))

    def _decimals(self, starts: Any) -> pl.Series | None:
        """As text, if each has at most 19 digits and an ordinary exponent."""
        low, high = self._read("<u8", starts), self._read("<i8", starts + 8)
        scales = _EXPONENT_BIAS - ((high >> 49) & 0x3FFF)
        if (high & (2**49 - 1)).any() or scales.min() < 0 or scales.max() > 38:
            return None
        digits, scale = pl.col("low").cast(pl.String).str.zfill(pl.col("scale") + 1), pl.col("scale")
        sign = pl.when(pl.col("high") < 0).then(pl.lit("-")).otherwise(pl.lit(""))
        text = pl.when(scale == 0).then(digits).otherwise(digits.str.head(-scale) + "." + digits.str.tail(scale))
        return pl.DataFrame({"low": low, "high": high, "scale": scales}).select(sign + text).to_series()


def _in_order(parts: list[Any]) -> Cells:
    if len(parts) == 1:
        return parts[0]
    cells = np.concatenate(parts, axis=1)
    return cells[:, cells[0].argsort(kind="stable")]
