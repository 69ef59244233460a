"""What JSON and JSON Lines share: from the text of a list's items, or of lines, to the records at a path."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from loadbay.formats.reading import Reading
from loadbay.formats.text import TextFile
from loadbay.formats.trees.tree import Block, Level, Steps, Tree, check_record
from loadbay.options.errors import DataError
from loadbay.options.formats.base import TextFormat
from loadbay.records.ahead import ahead
from loadbay.records.batch import Reject
from loadbay.records.codes import Code
from loadbay.records.trees.columns import HALF_A_PAIR, placed
from loadbay.records.trees.json_marks import joined, marks_in
from loadbay.records.trees.json_nodes import JsonNodes, json_objects
from loadbay.records.trees.nodes import Indexes

_check = msgspec.json.Decoder(msgspec.Raw).decode
_TOKEN = re.compile(rb'("(?:[^"\\]|\\.)*")\s*:|"(?:[^"\\]|\\.)*"|([][{}])')
_ESCAPE = re.compile(rb"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.")
"""The group is a surrogate that lacks its other half."""
_SAMPLE = 1 << 20


class JsonTree(Tree):
    kind = JsonNodes
    top = 0

    def __init__(self, path: Path, options: TextFormat, reading: Reading) -> None:
        super().__init__(reading)
        self.path, self.options = path, options
        self.file = TextFile(path, options, reading)
        self._first_path: dict[Steps, Steps] = {}

    def steps(self, path: str | None) -> Steps:
        path = (path or "").removeprefix("$")
        return tuple(filter(None, path.split("/" if path.startswith("/") else ".")))

    def reopen(self) -> TextFile:
        """Start a pass."""
        self.reading.top = []
        self.file = TextFile(self.path, self.options, self.reading)
        return self.file

    def blocks(self, steps: Steps) -> Iterator[Block]:
        with closing(ahead(self.checked(steps))) as blocks:
            yield from blocks

    @abstractmethod
    def checked(self, steps: Steps) -> Iterator[Block]:
        """The blocks, which a thread finds and checks while the last one's columns are cut."""

    def block(self, units: Level, originals: pl.Series, steps: Steps) -> Block:
        """`units` are the unchecked items on the way to `steps`, and `originals` their bytes for a reject file."""
        assert isinstance(units.nodes, JsonNodes)
        faults = self._faults(units.nodes.text, len(units.steps))
        good = np.delete(np.arange(len(units.nodes)), list(faults))
        valid = units.take(good) if faults else units
        rest = steps[len(units.steps) :]
        block = Block(valid.down(*rest), originals=None if rest or units.parent else originals.gather(good))
        if rest:
            block.lacking = self._lacking(valid, steps)
        # Several tables can pass through the same items, and each broken one is rejected once.
        if faults and self._first_path.setdefault(units.steps, steps) == steps:
            bad, owners = np.array(list(faults)), block.level.up(len(rest), np.arange(len(block.level.nodes)))[1]
            texts = self.wrapped(units, bad) if units.parent else originals.gather(bad)
            places = zip(good[owners].searchsorted(bad), self.file.raw(texts), units.nodes.lines()[bad], strict=True)
            block.broken = [
                Reject(int(before), *fault, raw=raw, line=int(line))
                for fault, (before, raw, line) in zip(faults.values(), places, strict=True)
            ]
        return block

    def wrapped(self, level: Level, rows: Indexes) -> pl.Series:
        assert isinstance(level.nodes, JsonNodes)
        text = level.nodes.text.gather(rows)
        while level.parent:
            step, (level, rows) = level.steps[-1], level.up(1, rows)
            context = {
                name: placed(found.nodes.as_json(), found.rows, len(level.nodes)).gather(rows)
                for name, found in level.nodes.children.items()
                if self.is_context(level.steps, name)
            }
            text = json_objects(context | {step: "[" + text + "]"})
        return text

    def repeated_paths(self) -> list[str]:
        return [path for path, _ in self.lists().most_common()]

    def lists(self) -> Counter[str]:
        """The paths of the lists near the start: 1 for those of objects, 0 for the others."""
        paths: Counter[str] = Counter()
        stack: list[tuple[bytes, list[str]]] = []
        key: list[str] = []
        for name, bracket in _TOKEN.findall(next(filter(None, self.reopen().as_utf8()), b"")[:_SAMPLE]):
            if name:
                key = [name[1:-1].decode(errors="replace")]
            elif bracket in (b"[", b"{"):
                opening, steps = stack[-1] if stack else (b"", [])
                if opening == b"[" and bracket == b"{" and steps:
                    paths[_spelled(steps)] = 1
                stack.append((bracket, steps + key * (opening == b"{")))
                if bracket == b"[" and stack[-1][1]:
                    paths[_spelled(stack[-1][1])] += 0
                if len(stack) > self.reading.limits.depth:
                    raise self.too_deep()
            elif bracket and stack:
                stack.pop()
        return paths

    def check(self, text: pl.Series, depth: int, line: int) -> None:
        """For text outside the records."""
        for _, message in self._faults(text, depth).values():
            raise DataError(f"Near line {line}: {message}.")

    def _faults(self, text: pl.Series, depth: int) -> dict[int, tuple[Code, str]]:
        limits, sizes = self.reading.limits, text.str.len_bytes()
        check_record(limits, size=sizes.to_numpy().max(initial=0))
        check_record(limits, values=_most_values(text.filter(sizes > limits.record_values)))
        faults = {}
        for at, value in enumerate(text.cast(pl.Binary).to_list()):
            try:
                _check(value)
            except msgspec.DecodeError as error:
                faults[at] = Code.MALFORMED, f"it is not valid JSON: {_cause(error, value)}"
            except RecursionError:
                raise self.too_deep() from None
        brackets = text.str.count_matches("{", literal=True) + text.str.count_matches("[", literal=True)
        deep = np.setdiff1d((brackets > limits.depth - depth).arg_true().to_numpy(), list(faults)).astype(np.int64)
        if len(deep) and marks_in(joined(text.gather(deep))[0]).depth.max() > limits.depth - depth:
            raise self.too_deep()
        faults |= dict.fromkeys(self.file.undecodable(text).arg_true(), (Code.ENCODING, self.file.encoding_advice))
        return dict(sorted(faults.items()))

    def _lacking(self, units: Level, steps: Steps) -> int:
        """Note whether the path is there, and count the units that do not even have its first step."""
        *way, last = steps[len(units.steps) :]
        self.has_content |= len(units.nodes) > 0
        if last in units.down(*way).nodes.children:
            self.reached.add(steps)
        first = units.nodes.children.get(steps[len(units.steps)])
        return len(units.nodes) - (len(np.unique(first.rows)) if first else 0)


def _most_values(text: pl.Series) -> int:
    """In the one that has the most. Each value follows a comma or an opening bracket."""
    if text.is_empty():
        return 0
    bare = text.str.replace_all(r'"(?:[^"\\]|\\.)*"', "0")
    return int(bare.str.count_matches(r"[,\[{]").to_numpy().max())


def _cause(error: msgspec.DecodeError, text: bytes) -> str:
    if any(_ESCAPE.findall(text)):
        return HALF_A_PAIR
    words, _, place = str(error).removeprefix("JSON is malformed: ").removesuffix(")").partition(" (byte ")
    is_not_finite = place.isdigit() and text[int(place) :].startswith((b"NaN", b"Infinity"))
    return "JSON has no NaN or Infinity; send null or a string" if is_not_finite else words.lower()


def _spelled(steps: list[str]) -> str:
    return "/" + "/".join(steps) if any("." in step for step in steps) else ".".join(steps)
