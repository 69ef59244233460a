"""Reads a JSON document. The first list on the way to the records is streamed."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from loadbay.formats.reading import Envelope, Reading
from loadbay.formats.trees.json_cursor import Cursor
from loadbay.formats.trees.json_tree import JsonTree
from loadbay.formats.trees.tables import read_tables
from loadbay.formats.trees.tree import Block, Level, Steps
from loadbay.options.errors import DataError
from loadbay.options.formats.base import TextFormat
from loadbay.options.formats.json import Json
from loadbay.records.batch import Batch
from loadbay.records.trees.json_nodes import JsonNodes


def read(path: Path, options: Json, reading: Reading) -> Iterator[Batch]:
    tree = _Document(path, TextFormat.model_construct(kind=options.kind, encoding=options.encoding), reading)
    return read_tables(tree, options, reading)


class _Document(JsonTree):
    def __init__(self, path: Path, options: TextFormat, reading: Reading) -> None:
        super().__init__(path, options, reading)
        start = next(self.reopen().as_utf8())[: 1 << 16].strip()
        self.has_lines, self._is_object = b"\n" in start, start.startswith(b"{")
        self._members: dict[Steps, dict[str, str]] = defaultdict(dict)
        """For each object above the streamed list, the members that sources reach for."""

    def steps(self, path: str | None) -> Steps:
        if path is None and self._is_object and any(self.lists().values()):
            self._drain(("",))
            raise self.no_records("It is an object that holds lists; record='.' would read it as one record.")
        return super().steps(path)

    def checked(self, steps: Steps) -> Iterator[Block]:
        if self._is_object and any(steps[:size] in self.context for size in range(len(steps))):
            self._drain(steps)  # An ancestor's value can follow the list.
        for at, units in self._units(steps):
            yield self.block(self._level(at, units), units.text, steps)

    def raw(self, block: Block, rows: pl.Series) -> pl.Series:
        return self.file.raw(self.wrapped(block.level, rows.to_numpy()))

    def _drain(self, steps: Steps) -> None:
        for _ in self._units(steps):
            pass

    def _units(self, steps: Steps) -> Iterator[tuple[Steps, JsonNodes]]:
        cursor = Cursor(self.reopen().as_utf8(), self.reading.limits)
        first = cursor.peek()
        # A path passes through lists, so a list of whole documents is read like one.
        head, separator, tail = map(self.file.encode, ("[\n", ",\n", "\n]\n"))
        self.reading.envelope = Envelope(self.reading.envelope.head + head, separator, tail)
        if not first or first not in b'[{"-0123456789tfn':
            raise cursor.fault("it does not start with a list or an object")
        yield from self._walk(cursor, (), steps)
        if cursor.peek():
            raise DataError(
                f"line {cursor.line}: more follows the JSON document. If each line is one, use the format 'jsonl'.",
                suggestion={"kind": "jsonl"},
            )

    def _walk(self, cursor: Cursor, at: Steps, steps: Steps) -> Iterator[tuple[Steps, JsonNodes]]:
        is_on_way, opening = steps[: len(at)] == at, cursor.peek()
        if len(at) > self.reading.limits.depth:
            raise self.too_deep()
        if opening == b"{" and at != steps:
            yield from self._walk_object(cursor, at, steps)
            return
        count = 0
        for nodes in cursor.items() if opening == b"[" else [cursor.value()]:
            if not is_on_way or (opening not in b"[{" and (at != steps or opening == b"n")):
                self.check(nodes.text, len(at), cursor.line)
                continue
            count += len(nodes)
            yield at, nodes
        if at == steps or (is_on_way and not count and opening in b"[n"):
            self.reached.add(steps)
        self.has_content |= not is_on_way or opening not in b"[n"

    def _walk_object(self, cursor: Cursor, at: Steps, steps: Steps) -> Iterator[tuple[Steps, JsonNodes]]:
        cursor.expect(b"{")
        if cursor.peek() == b"}":
            cursor.expect(b"}")
            self.has_content |= steps[: len(at)] != at
            return
        while True:
            literal = cursor.value().text[0]
            try:
                key = msgspec.json.decode(literal, type=str)
            except msgspec.DecodeError:
                raise cursor.fault("a key in quotes is expected") from None
            cursor.expect(b":")
            inner = (*at, key)
            if steps[: len(inner)] != inner and self.is_context(at, key):
                value = cursor.value().text
                self.check(value, len(inner), cursor.line)
                self._members[at][literal], self.has_content = value[0], True
            else:
                yield from self._walk(cursor, inner, steps)
            if cursor.expect(b",", b"}") == b"}":
                return

    def _level(self, at: Steps, nodes: JsonNodes) -> Level:
        if not at:
            return Level(nodes)
        members = ",".join(f"{key}:{value}" for key, value in self._members[at[:-1]].items())
        parent = self._level(at[:-1], JsonNodes(pl.Series(["{" + members + "}"])))
        return Level(nodes, parent, np.zeros(len(nodes), np.int64), at)
