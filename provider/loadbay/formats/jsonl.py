"""Reads JSON Lines."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from loadbay.formats.reading import Reading
from loadbay.formats.trees.json_tree import JsonTree
from loadbay.formats.trees.tables import read_tables
from loadbay.formats.trees.tree import Block, Level, Steps
from loadbay.options.errors import DataError
from loadbay.options.formats.jsonl import Jsonl
from loadbay.records.batch import BATCH_ROWS, Batch
from loadbay.records.codes import Code
from loadbay.records.convert.constraints import search
from loadbay.records.trees.json_marks import BLANK
from loadbay.records.trees.json_nodes import JsonNodes


def read(path: Path, options: Jsonl, reading: Reading) -> Iterator[Batch]:
    return read_tables(_Lines(path, options, reading), options, reading)


class _Lines(JsonTree):
    def checked(self, steps: Steps) -> Iterator[Block]:
        for first, lines in self.reopen().lines():
            for start in range(0, len(lines), BATCH_ROWS):
                yield self._block(first + start, lines.slice(start, BATCH_ROWS), steps)

    def raw(self, block: Block, rows: pl.Series) -> pl.Series:
        if block.originals is not None:
            return self.file.raw(block.originals.gather(rows))
        return self.file.raw(self.wrapped(block.level, rows.to_numpy()) + "\n")

    def _block(self, first: int, lines: pl.Series, steps: Steps) -> Block:
        # Files that were joined end to end have a byte order mark inside.
        text = lines.str.strip_chars(BLANK + "\ufeff")
        if first == self.file.first_line and re.match(r"\{\Z|\[\s*(?:\{|\Z)", text[0]):
            raise DataError("It is one JSON document, not lines. Use the format 'json'.", suggestion={"kind": "json"})
        is_blank = (text == "") & (self.reading.on_error.empty_line not in ("reject", "fail"))
        is_kept = ~is_blank & search(text, self.options.keep) if self.options.keep else ~is_blank
        numbers = is_kept.arg_true().cast(pl.Int64).to_numpy() + first
        block = self.block(Level(JsonNodes(text.filter(is_kept), lambda: numbers)), lines.filter(is_kept), steps)
        empty = {"code": Code.EMPTY_LINE, "message": "the line is empty"}
        block.broken = [r if text[(r.line or 0) - first] else r._replace(**empty) for r in block.broken]  # type: ignore[arg-type]
        block.filtered += int((~is_blank & ~is_kept).sum())
        if is_blank.any():
            block.adjusted[Code.EMPTY_LINE.value] += int(is_blank.sum())
        return block
