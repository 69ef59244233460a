"""Fetches small files several at a time, since each of them alone would mostly wait for the server."""

import time
from collections.abc import Iterable
from itertools import islice

from loadbay.files.location import FileInfo, Location, ReadsMany

_MOST_FILES, _MOST_BYTES = 16, 1 << 20
FRESH_SECONDS = 1.0
"""A file that commits this soon after its check is not checked again: it is as if it had loaded then."""


class Prefetch:
    def __init__(self) -> None:
        self._place: Location | None = None
        self._reader: ReadsMany | None = None
        self._held: dict[FileInfo, bytes] = {}
        self._fetched_at = 0.0

    def content(self, location: Location, file: FileInfo, following: Iterable[FileInfo]) -> bytes | None:
        """None where it must be downloaded on its own."""
        if location is not self._place:
            self._place, self._reader, self._held = location, location if isinstance(location, ReadsMany) else None, {}
        if self._reader and file not in self._held and _is_small(file):
            others = list(islice(filter(_is_small, following), _MOST_FILES - 1))
            if others:
                self._fetched_at, self._held = time.monotonic(), self._reader.read_many([file, *others])
                self._reader = self._reader if self._held else None  # The server does not take it.
        return self._held.get(file)

    def is_fresh(self, file: FileInfo) -> bool:
        """It was seen to be unchanged only a moment ago."""
        return file in self._held and time.monotonic() - self._fetched_at < FRESH_SECONDS


def _is_small(file: FileInfo) -> bool:
    return bool(file.modified) and 0 < file.size <= _MOST_BYTES
