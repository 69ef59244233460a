"""Knows a full resend by its opening records. Appending one would double the rows that loaded the first time."""

import hashlib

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
        self._room = _SEARCHED if self._earlier else _KEPT
        self._marks: dict[tuple[str, int], str] = {}

    def see(self, batch: Batch) -> None:
        if count := min(self._room - len(self._marks), len(batch.numbers)):
            for number, raw in zip(batch.numbers[:count], batch.raw_at(pl.int_range(count, eager=True)), strict=True):
                if raw:
                    self._marks[batch.table, number] = hashlib.sha256(raw.strip()).hexdigest()[:12]

    def marks(self, refused: set[tuple[str, int]]) -> list[str]:
        """Of the records that loaded."""
        return [mark for place, mark in self._marks.items() if place not in refused][:_KEPT]

    def check(self) -> None:
        present = set(self._marks.values())
        for entry in reversed(self._earlier):
            marks = entry.details.get("opening", [])
            if marks and sum(mark in present for mark in marks) * 2 > len(marks):
                raise DataError(
                    f"It opens with the same records as {entry.label}, of which {entry.records_loaded:,} are loaded. "
                    "Send only the corrected rejects; if these rows really are new, set allow_overlap."
                )
