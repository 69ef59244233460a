"""The first and last records of a file, where headers, totals and trailers pass for data."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from loadbay.records.batch import Batch
from loadbay.records.infer import is_record
from loadbay.records.names import TOTAL_LABEL

Cells = list[str | None]


class Edges:
    def __init__(self) -> None:
        self.first: list[Cells] = []
        self.last: Cells = []
        self.last_line = 0
        self.ends_in_reject = False

    def see(self, batch: Batch) -> None:
        self.first += map(_cells, batch.frame.head(3 - len(self.first)).rows())
        if batch.frame.height:
            self.last, self.last_line = _cells(batch.frame.row(-1)), batch.numbers[-1]
        if batch.read > batch.filtered:
            self.ends_in_reject = bool((batch.rejects["number"] > self.last_line).any())

    @property
    def starts_with_names(self) -> bool:
        """The first record lacks the numbers and dates that the next two have."""
        return len(self.first) == 3 and is_record(*self.first[1:]) and not is_record(*self.first[:2])

    def doubts(self, has_header: bool) -> Iterator[str]:
        if self.starts_with_names:
            option = "header_rows: 2" if has_header else "header: true"
            yield f"the first record is unlike the next. If it holds names or units, set {option}."
        if self.ends_in_reject:
            yield "the last record would be rejected. If it is a trailer, set skip_footer."
        elif pl.Series(self.last, dtype=pl.String).str.contains(TOTAL_LABEL).any():
            yield f"line {self.last_line} looks like a total. If it is one, set skip_footer."


def _cells(row: tuple[Any, ...]) -> Cells:
    return [None if value is None else str(value) for value in row]
