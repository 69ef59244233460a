"""The protocol of every place that holds files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

PARTIAL = ".part"
"""The ending of an upload's temporary name. Such files are never picked up."""


@dataclass(frozen=True)
class FileInfo:
    path: str
    size: int = 0
    modified: float | None = None
    """Seconds since 1970, UTC."""
    stamp: str = ""
    """Changes whenever the content does: a precise modification time or an ETag. Empty where there is none."""
    is_folder: bool = False
    given_name: str | None = None
    """Its name, where that is not the end of its path, as with a URL that has a query."""
    accessed: float | None = field(default=None, compare=False)
    created: float | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.given_name or self.path.rstrip("/").rpartition("/")[2]

    def is_same(self, other: "FileInfo | None") -> bool:
        return other is not None and (self.size, self.modified) == (other.size, other.modified)


class Location(Protocol):
    """Paths are text with `/` between their parts. A fault raises `TransientError` or `ServiceError`."""

    def stat(self, path: str) -> FileInfo | None:
        """None only if the path is known to be absent: "denied" raises."""

    def list(self, folder: str) -> list[FileInfo]:
        """The files and folders directly inside, each as `folder/name`. An absent folder is empty."""

    def download(self, path: str, to: Path) -> Path:
        """A local file with the content: `to`, or the file itself. Raises `FileNotFoundError` if it is absent."""

    def read_range(self, path: str, offset: int, length: int | None) -> bytes:
        """Some bytes, without fetching the rest: fewer at the end, and with no `length` all up to it."""

    def upload(self, source: Path, path: str) -> None:
        """Write durably and whole, through a temporary name. Creates folders, and replaces an existing file."""

    def move(self, path: str, to: str) -> None:
        """Creates folders. Raises `FileExistsError` rather than replace, and `FileNotFoundError` if it is absent."""

    def delete(self, path: str) -> None:
        """An absent file is no error."""

    def uri(self, path: str) -> str:
        """The path with its scheme and host, and no credentials."""

    def close(self) -> None: ...


@runtime_checkable
class TakesUrls(Protocol):
    """A connection's location to which some whole URLs belong."""

    def serves(self, url: str) -> bool: ...


@runtime_checkable
class ReadsMany(Protocol):
    """A location that can have several requests under way."""

    def read_many(self, files: Sequence[FileInfo]) -> dict[FileInfo, bytes]:
        """The content of those that are still as listed. A fault leaves files out, and `download` reports it."""


def printable(path: str) -> str:
    """Bytes of a name that are not UTF-8 as `\\xe9`, since no database, log or XCom can hold them."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def unprintable(path: str) -> str:
    """The path that `printable` gave this one for."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), path)


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if folder else name
