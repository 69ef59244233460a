"""Finds the punctuation of JSON text for a whole block at once. Values are then cut out, never parsed and printed."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from loadbay.records.trees.nodes import Indexes, Mask

BLANK = " \t\r\n"
_STRETCH = 1 << 16
"""The bytes that are compared at a time, so that they stay in the processor's cache."""


class Marks(NamedTuple):
    """The brackets, commas and colons outside strings."""

    at: Indexes
    char: NDArray[np.uint8]
    depth: NDArray[np.int32]
    """The number of brackets that are open after each."""


def marks_in(data: bytes) -> Marks:
    """`data` must start outside a string."""
    chars = np.frombuffer(data, np.uint8)
    quotes, marks = np.zeros((2, len(chars) // 64 * 8 + 8), np.uint8)
    for start in range(0, len(chars), _STRETCH):
        part = chars[start : start + _STRETCH]
        braces = part | 0x20  # Turns square brackets into curly ones.
        is_mark = (braces == ord("{")) | (braces == ord("}")) | (part == ord(",")) | (part == ord(":"))
        bits = slice(start // 8, (start + len(part) + 7) // 8)
        quotes[bits], marks[bits] = (np.packbits(mask, bitorder="little") for mask in (part == ord('"'), is_mark))
    if b"\\" in data:
        escaped = _escaped(chars)
        np.bitwise_and.at(quotes, escaped // 8, ~(1 << escaped % 8).astype(np.uint8))
    at = np.flatnonzero(np.unpackbits(marks & _outside(quotes), bitorder="little").view(bool))
    char = chars[at]
    steps = (char | 0x20 == ord("{")).view(np.int8) - (char | 0x20 == ord("}")).view(np.int8)
    return Marks(at, char, steps.cumsum(dtype=np.int32))


def _escaped(chars: NDArray[np.uint8]) -> Indexes:
    """What follows the first, third, fifth... backslash of each run."""
    at = np.flatnonzero(chars == ord("\\"))
    run_start = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, at, 0))
    return np.extract((at - run_start) % 2 == 0, at + 1)


def _outside(quotes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The bits before which an even number of quotes has gone by: a running XOR, done for 64 at a time."""
    words = quotes.view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
    return ~words.view(np.uint8)


def slices(data: bytes, starts: Indexes, ends: Indexes) -> pl.Series:
    """Ascending slices of UTF-8 text."""
    if not len(starts):
        return pl.Series(dtype=pl.String)
    edges = np.column_stack([starts, ends]).ravel()
    pieces = pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data))
    return pl.Series(pieces).gather_every(2)


def cut(data: bytes, starts: Indexes, ends: Indexes) -> pl.Series:
    """The same, without the space around them."""
    text, chars = slices(data, starts, ends), np.frombuffer(data or b" ", np.uint8)
    is_padded = (chars.take(starts, mode="clip") <= ord(" ")).any() or (chars[ends - 1] <= ord(" ")).any()
    return text.str.strip_chars(BLANK) if is_padded else text


def past_space(chars: NDArray[np.uint8], offsets: Indexes, step: int) -> Indexes:
    """Moves each offset until it is at no space, or outside the text."""
    if not (is_space := _is_space(chars, offsets)).any():
        return offsets
    offsets = offsets + step * is_space  # Most runs are one space long.
    if len(waiting := np.flatnonzero(_is_space(chars, offsets))):
        edges = np.flatnonzero(np.diff(chars <= ord(" "), prepend=False, append=False))
        run_ends = edges.searchsorted(offsets[waiting], "right")
        offsets[waiting] = edges[run_ends] if step > 0 else edges[run_ends - 1] - 1
    return offsets


def _is_space(chars: NDArray[np.uint8], offsets: Indexes) -> Mask:
    is_space = chars.take(offsets, mode="clip") <= ord(" ")
    return is_space & (offsets >= 0) & (offsets < len(chars)) if is_space.any() else is_space


def joined(text: pl.Series) -> tuple[bytes, Indexes]:
    """All values end to end, and the offset of each."""
    sizes = text.str.len_bytes().to_numpy().astype(np.int64)
    return text.str.join().cast(pl.Binary)[0], sizes.cumsum() - sizes


def line_ends_before(data: bytes, offsets: Indexes) -> Indexes:
    """Counted up to the first character at or after each offset that is not space."""
    if b"\n" not in data:
        return np.zeros(len(offsets), np.int64)
    chars = np.frombuffer(data, np.uint8)
    return np.flatnonzero(chars == ord("\n")).searchsorted(past_space(chars, offsets, 1))
