"""Recognises columns from a header line, or from the blank gutters between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from loadbay.formats.fixed.layout import Layout
from loadbay.options.errors import DataError
from loadbay.options.schema import Field
from loadbay.records.names import folded, header_names

RULE = re.compile(r"[-= ]*[-=]{2}[-= ]*")
"""The line that underlines a header."""
_TO_THE_END = 1 << 30


def from_gutters(rows: list[str]) -> Layout:
    filled = _Sample(rows).filled
    edges = [at for at in sorted(filled) if at - 1 not in filled][1:]
    return _layout([""] * (len(edges) + 1), edges, edges, "")


def from_header(header: str, rows: list[str], known: list[str], place: str) -> Layout:
    """`known` are the names that the schema or the table has."""
    header, rows = header.replace("\0", " "), [row.replace("\0", " ") for row in rows]
    if re.search(r"[\x01-\x1f]", header.rstrip()):
        raise DataError(
            f"The header in {place} has tabs or colour codes, so it shows no widths. Remove them, or read it as csv."
        )
    if rows and RULE.fullmatch(rows[0]):
        edges = [run.start() for run in re.finditer(r"\S+", rows[0])][1:]
        gutters = []
    else:
        found = list(_Sample(rows).edges(header, {folded(name) for name in known}, place))
        edges, gutters = [edge for edge, _ in found], [edge for edge, is_guess in found if is_guess]
    names = [header[start:end] for start, end in pairwise([0, *edges, len(header)])]
    return _layout(names, edges, gutters, place)


def _layout(names: list[str], edges: list[int], gutters: list[int], place: str) -> Layout:
    spans = pairwise([0, *edges, _TO_THE_END])
    fields = [
        Field.model_construct(name=name, start=start + 1, length=end - start)
        for name, (start, end) in zip(header_names(names, place), spans, strict=True)
    ]
    return Layout(fields, True, gutters)


@dataclass
class _Sample:
    rows: list[str]

    def __post_init__(self) -> None:
        masks = {re.sub(r"\S", "x", row) for row in self.rows}
        self._rows = [{at for at, char in enumerate(mask) if char == "x"} for mask in masks]
        self.filled: set[int] = set().union(*self._rows)

    def edges(self, header: str, known: set[str], place: str) -> Iterator[tuple[int, bool]]:
        """Where each column but the first starts, and whether that lies in a gutter that later rows could fill."""
        names = sorted((re.escape(name) for name in known if " " in name), key=len, reverse=True)
        words = list(re.finditer("|".join([*(rf"{name}(?!\S)" for name in names), r"\S+"]), header, re.IGNORECASE))
        for left, right in pairwise(words):
            is_known = folded(left[0]) in known or folded(right[0]) in known
            if right.start() - left.end() == 1 and not is_known and self._is_one_name(left, right, place):
                continue
            free = [at for at in range(left.end(), right.start()) if at not in self.filled]
            if left.end() in free and self._is_right_aligned(left) and self._is_padded(left):
                yield left.end(), True
            elif free and self._is_right_aligned(right):
                gutter = [at for at in free if not self.filled & set(range(at, free[-1]))]
                yield gutter[len(gutter) // 2] + 1, True
            elif self._is_right_aligned(right) and self._begins_within(left.end(), right.start()):
                raise _unclear(place, right.start())
            else:
                yield right.start(), False

    def _is_one_name(self, before: re.Match[str], word: re.Match[str], place: str) -> bool:
        """Whether the single space before a word lies inside a name, as in `Mounted on`."""
        start = word.start()
        if before[0].istitle() and word[0].islower():
            return True
        if start - 1 not in self.filled:
            return bool(self._rows) and not self.filled & set(range(*word.span()))
        if any(start not in row for row in self._rows):
            return not any(start in row and start - 1 not in row and start - 2 not in row for row in self._rows)
        if all(start - 1 in row for row in self._rows):
            raise _unclear(place, start)
        return False

    def _is_right_aligned(self, word: re.Match[str]) -> bool:
        span = set(range(*word.span()))
        rows = [row for row in self._rows if row & span]
        return bool(rows) and all(word.end() - 1 in row and word.end() not in row for row in rows)

    def _is_padded(self, word: re.Match[str]) -> bool:
        """Some value starts after its name does."""
        return any(word.end() - 1 in row and word.start() not in row for row in self._rows)

    def _begins_within(self, start: int, end: int) -> bool:
        return any(at in row and at - 1 not in row and end in row for row in self._rows for at in range(start, end))


def _unclear(place: str, position: int) -> DataError:
    return DataError(
        f"The header in {place} does not settle whether a column starts at position {position + 1}. "
        "Give each field's length in a schema."
    )
