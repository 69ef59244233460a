"""Knows a full resend by its opening records. Appending one would double the rows that loaded the first time."""

import hashlib
from collections.abc import Iterator
from itertools import islice

import polars as pl

from loadbay.load.history import History
from loadbay.options.errors import DataError
from loadbay.read.document import Document
from loadbay.records.batch import Batch

_KEPT, _SEARCHED = 8, 2000


class Opening:
    """Watches one document's first good records."""

    def __init__(self, document: Document, history: History | None) -> None:
        """With no history, it only remembers."""
        earlier = history.with_rejects if history else []
        self._earlier = [entry for entry in earlier if entry.sha256 != document.sha256]
        self._first: dict[tuple[str, int], Batch] = {}

    def see(self, batch: Batch) -> None:
        """A second pass shows the same batches again, and replaces them."""
        if len(batch.numbers):
            place = batch.table, batch.numbers[0]
            if place in self._first or sum(len(seen.numbers) for seen in self._first.values()) < _SEARCHED:
                self._first[place] = batch

    def marks(self, refused: set[tuple[str, int]]) -> list[str]:
        """Of the records that loaded."""
        return list(islice((mark for place, mark in self._marks() if place not in refused), _KEPT))

    def _marks(self) -> Iterator[tuple[tuple[str, int], str]]:
        for batch in self._first.values():
            numbers = batch.numbers.head(_SEARCHED)
            for number, raw in zip(numbers, batch.raw_at(pl.int_range(len(numbers), eager=True)), strict=True):
                if raw:
                    yield (batch.table, number), hashlib.sha256(raw.strip()).hexdigest()[:12]

    def check(self) -> None:
        present = {mark for _, mark in self._marks()} if self._earlier else set()
        for entry in reversed(self._earlier):
            marks = entry.details.get("opening", [])
            if marks and sum(mark in present for mark in marks) * 2 > len(marks):
                raise DataError(
                    f"It opens with the same records as {entry.label}, of which {entry.records_loaded:,} are loaded. "
                    "Send only the corrected rejects; if these rows really are new, set allow_overlap."
                )
