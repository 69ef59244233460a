"""A document: one thing to read. It is a plain file, a member of an archive, or a source's answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from loadbay.formats.reading import Reading
from loadbay.options.notation import Notation
from loadbay.records.batch import Batch


@dataclass
class Upstream:
    """What a reader task left out before a load saw its output."""

    rejected: int = 0
    filtered: int = 0
    rejects_uri: str | None = None
    inferred: bool = False
    """The types were fitted to these values, so a new table gets wider ones."""
    partial: bool = False
    """It was read with a `limit`, so it must never be recorded as loaded."""
    types: dict[str, dict[str, str]] = field(default_factory=dict)
    """By table and column, the types that a schema or the source declared. A new table keeps them."""
    has_strings: bool = False
    """It was a tree, whose text is a string to a JSON column, and not JSON itself."""


@dataclass
class Document:
    name: str
    """The file's path below its source folder, or the origin of other records."""
    batches: Callable[[Reading], Iterator[Batch]]
    """Each call reads it again from the start."""
    notation: Notation
    sha256: str = ""
    member: str = ""
    path: str = ""
    uri: str = ""
    date: datetime | None = None
    encrypted: bool = False
    checks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    upstream: Upstream = field(default_factory=Upstream)
    cursor: dict[str, Any] | None = None
    """An incremental read's `name`, and its marks `before` and `after`. The load commits it with the rows."""

    @property
    def label(self) -> str:
        return f"{self.name}/{self.member}" if self.member else self.name
