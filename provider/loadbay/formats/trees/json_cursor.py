"""Moves through a JSON document that need not fit in memory."""

import re
from collections.abc import Iterator

import numpy as np

from loadbay.formats.trees.tree import check_record
from loadbay.options.errors import DataError
from loadbay.options.policies import Limits
from loadbay.records.batch import BATCH_ROWS
from loadbay.records.trees.json_marks import cut, line_ends_before, marks_in
from loadbay.records.trees.json_nodes import JsonNodes
from loadbay.records.trees.nodes import Indexes

_WINDOW, _LARGEST_WINDOW = 1 << 12, 4 << 20
_SPACE = re.compile(rb"[ \t\r\n]*")


class Cursor:
    def __init__(self, blocks: Iterator[bytes], limits: Limits) -> None:
        self._blocks, self._limits = blocks, limits
        self._data, self._at = b"", 0
        self.line = 1

    def peek(self) -> bytes:
        """The next character that is not space; nothing at the end."""
        while window := self._window(64):
            space = _SPACE.match(window)
            assert space
            self._advance(space.end())
            if space.end() < len(window):
                return window[space.end() : space.end() + 1]
        return b""

    def expect(self, *marks: bytes) -> bytes:
        if (mark := self.peek()) not in marks:
            expected = " or ".join(mark.decode() for mark in marks)
            raise self.fault(f"{expected} is expected" if mark else "it ends too early")
        self._advance(1)
        return mark

    def value(self) -> JsonNodes:
        """One key or value, unchecked."""
        data, ends, _ = self._scan(_WINDOW, b",:", is_one=self.peek() in (b"[", b"{"))
        return self._take(data, ends[:1], 0)

    def items(self) -> Iterator[JsonNodes]:
        """Runs of a list's items, unchecked."""
        self.expect(b"[")
        size, is_last = _WINDOW * 64, self.peek() == b"]"
        while not is_last:
            data, ends, is_last = self._scan(size, b",")
            items = self._take(data, ends, 0 if is_last else 1)
            if (is_empty := items.text == "").any():
                self.line = int(items.lines()[is_empty.arg_max()])
                raise self.fault("a comma has no item beside it")
            size = min(_LARGEST_WINDOW, int(ends[-1]) * BATCH_ROWS // len(ends))
            yield items
        self.expect(b"]")

    def fault(self, cause: str) -> DataError:
        return DataError(f"line {self.line}: it is not valid JSON: {cause}. Fix the file, or ask for it again.")

    def _scan(self, size: int, separators: bytes, is_one: bool = False) -> tuple[bytes, Indexes, bool]:
        """Where the values from here on end, and whether the last of them ends their list, object or file."""
        while True:
            data = self._window(size)
            at, char, depth = marks_in(data)
            closed = np.flatnonzero(depth < 0)[:1]
            count = closed[0] if len(closed) else len(at)
            own = np.flatnonzero(depth[:count] == 0)
            ends = np.concatenate([at[own[np.isin(char[own], list(separators))]], at[closed]])
            if is_one and len(own):
                return data, at[own[:1]] + 1, True
            if len(ends):
                return data, ends, bool(len(closed))
            if len(data) < size:
                if len(depth) and depth[-1]:
                    self.peek()
                    raise self.fault("a bracket or a quote is not closed")
                return data, np.array([len(data)]), True
            check_record(self._limits, size, int(np.count_nonzero(char == ord(","))))
            size += size // 4  # In small steps, since the marks of what follows the value are held too.

    def _take(self, data: bytes, ends: Indexes, beyond: int) -> JsonNodes:
        starts = np.concatenate([[0], ends[:-1] + 1])
        lines = self.line + line_ends_before(data, starts)
        self._advance(int(ends[-1]) + beyond)
        return JsonNodes(cut(data, starts, ends), lambda: lines)

    def _window(self, size: int) -> bytes:
        while len(self._data) - self._at < size and (block := next(self._blocks, None)) is not None:
            self._data, self._at = self._data[self._at :] + block, 0
        return self._data[self._at : self._at + size]

    def _advance(self, size: int) -> None:
        self.line += self._data.count(b"\n", self._at, self._at + size)
        self._at += size
