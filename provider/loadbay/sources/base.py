"""A source: records that come from something other than a file, and can be asked for only once."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loadbay.formats.reading import Reading
from loadbay.options.types import Type
from loadbay.records.batch import Batch


@dataclass
class Source:
    batches: Callable[[Reading], Iterator[Batch]]
    """With no records it yields an empty batch, if it knows their columns."""
    types: dict[str, Type] = field(default_factory=dict)
    """Every column's type, where the source has types of its own. Without them, the columns are taken as they come."""
    varies: bool = False
    """A column, or its type, can first show in the last batch. The source fills `types` as it reads."""
    cursor: dict[str, Any] | None = None
    """See `Document.cursor`. The source sets `after` as it reads."""


class Spool:
    """Keeps a source's batches on the private disk, so that a second pass sees the same records."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self._count = 0

    def add(self, batch: Batch) -> None:
        with self.path.open("ab") as file:
            pickle.dump(batch, file, pickle.HIGHEST_PROTOCOL)
        self._count += 1

    def batches(self, reading: Reading) -> Iterator[Batch]:
        vars(reading).update(vars(self.reading), wanted=reading.wanted, notes=list(self.reading.notes))
        for at, batch in enumerate(self._load(), 1):
            reading.fraction = at / self._count
            yield batch

    def _load(self) -> Iterator[Batch]:
        if self._count:
            with self.path.open("rb") as file:
                yield from (pickle.load(file) for _ in range(self._count))
