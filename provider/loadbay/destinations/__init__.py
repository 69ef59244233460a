"""A module for each database, behind the protocol in `base.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from loadbay.options.errors import OptionError, import_extra

if TYPE_CHECKING:
    from loadbay.destinations.base import Destination

DIALECTS = {"sqlite": "sqlite", "postgresql": "postgres", "postgres": "postgres"}
"""By URL scheme, the name of the module here, and of the extra that it needs."""


@dataclass(frozen=True, repr=False)
class Database:
    """How to reach a database: by URL, or by a function that opens a DB-API connection."""

    dialect: str
    url: str | None = None
    connect: Callable[[], Any] | None = None

    @classmethod
    def from_url(cls, url: str) -> "Database":
        return cls(url.partition("://")[0].partition("+")[0], url)

    def open(self) -> "Destination":
        if self.dialect not in DIALECTS:
            raise OptionError(f"{self.dialect!r} is not a known database. Choose from: {', '.join(DIALECTS)}.")
        module = DIALECTS[self.dialect]
        destination: Destination = import_extra(f"loadbay.destinations.{module}", module).connect(self)
        return destination
