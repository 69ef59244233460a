"""Finds the punctuation of JSON text for a whole block at once. Values are then cut out, never parsed and printed."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from loadbay.records.trees.nodes import Indexes, Mask

BLANK = " \t\r\n"


class Marks(NamedTuple):
    """The brackets, commas and colons outside strings."""

    at: Indexes
    char: NDArray[np.uint8]
    depth: NDArray[np.int32]
    """The number of brackets that are open after each."""


def marks_in(data: bytes) -> Marks:
    """`data` must start outside a string."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    chars = np.frombuffer(data, np.uint8)
    braces = chars | 0x20  # Turns square brackets into curly ones.
    is_mark = (braces == ord("{")) | (braces == ord("}")) | (chars == ord(",")) | (chars == ord(":"))
    at = np.flatnonzero(is_mark & _outside(chars == ord('"')))
    brace = braces[at]
    steps = (brace == ord("{")).view(np.int8) - (brace == ord("}")).view(np.int8)
    return Marks(at, chars[at], steps.cumsum(dtype=np.int32))


def _outside(is_quote: Mask) -> Mask:
    """Where an even number of quotes has gone by: a running XOR, done for 64 bytes at a time."""
    bits = np.packbits(is_quote, bitorder="little")
    words = np.pad(bits, (0, -len(bits) % 8)).view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
    return np.unpackbits(~words.view(np.uint8), count=len(is_quote), bitorder="little").view(bool)


def cut(data: bytes, starts: Indexes, ends: Indexes) -> pl.Series:
    """Ascending slices of UTF-8 text, without the space around them."""
    if not len(starts):
        return pl.Series(dtype=pl.String)
    edges = np.column_stack([starts, ends]).ravel()
    pieces = pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data))
    text = pl.Series(pieces).gather_every(2)
    chars = np.frombuffer(data, np.uint8)
    is_padded = (chars.take(starts, mode="clip") <= ord(" ")).any() or (chars[ends - 1] <= ord(" ")).any()
    return text.str.strip_chars(BLANK) if is_padded else text


def joined(text: pl.Series) -> tuple[bytes, Indexes]:
    """All values end to end, and the offset of each."""
    sizes = text.str.len_bytes().to_numpy().astype(np.int64)
    return text.str.join().cast(pl.Binary)[0], sizes.cumsum() - sizes


def line_ends_before(data: bytes, offsets: Indexes) -> Indexes:
    """Counted up to the first character at or after each offset that is not space."""
    if b"\n" not in data:
        return np.zeros(len(offsets), np.int64)
    chars, offsets = np.frombuffer(data, np.uint8), offsets.copy()
    waiting = np.arange(len(offsets))
    while len(waiting := waiting[(chars.take(offsets[waiting], mode="clip") <= 32) & (offsets[waiting] < len(data))]):
        offsets[waiting] += 1
    return np.flatnonzero(chars == ord("\n")).searchsorted(offsets)
