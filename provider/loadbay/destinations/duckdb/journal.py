"""What a transaction has done so far. DuckDB has no savepoints, so going back to one means doing all that again."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl


class Step(NamedTuple):
    sql: str
    parameters: Sequence[Any] = ()
    frame: pl.DataFrame | None = None


class Journal:
    """The rows lie in a file with no name, which no other process can open and no crash leaves behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._steps: list[tuple[Step, int]] = []
        """Each without its frame, and with the place in the file at which that ends."""

    @property
    def end(self) -> int:
        return len(self._steps)

    @contextmanager
    def adding(self, step: Step) -> Iterator[None]:
        """The rows are written while DuckDB takes them, which it does on one core."""
        with ThreadPoolExecutor(1) as pool:
            written = None if step.frame is None else pool.submit(step.frame.clone().write_ipc_stream, self._file)
            try:
                yield
            finally:
                if written:
                    written.result()
                self._steps.append((step._replace(frame=None), self._file.tell()))

    def rewind(self, end: int) -> Iterator[Step]:
        """Forget what came after `end`, and give the steps before it."""
        del self._steps[end:]
        self._file.seek(0)
        for step, stop in self._steps:
            rows = self._file.read(stop - self._file.tell())
            yield step._replace(frame=pl.read_ipc_stream(rows)) if rows else step
        self._file.truncate()

    def clear(self) -> None:
        self._steps.clear()
        self._file.truncate(self._file.seek(0))

    def close(self) -> None:
        self._file.close()
