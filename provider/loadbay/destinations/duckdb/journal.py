"""What a transaction has done so far. DuckDB has no savepoints, so going back to one means doing all that again."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl


class Step(NamedTuple):
    sql: str
    parameters: Sequence[Any] = ()
    frame: pl.DataFrame | None = None


class Journal:
    """It lies in a file with no name, which no other process can open and no crash leaves behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    @property
    def end(self) -> int:
        return self._file.tell()

    def add(self, step: Step) -> None:
        pickle.dump(step, self._file, pickle.HIGHEST_PROTOCOL)

    def rewind(self, end: int) -> Iterator[Step]:
        """Forget what came after `end`, and give the steps before it."""
        self._file.truncate(end)
        self._file.seek(0)
        while self._file.tell() < end:
            yield pickle.load(self._file)

    def clear(self) -> None:
        self._file.seek(0)
        self._file.truncate()

    def close(self) -> None:
        self._file.close()
