"""A module for each database, behind the protocol in `base.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from loadbay.options.errors import import_extra

if TYPE_CHECKING:
    from loadbay.destinations.base import Destination

DIALECTS = {
    "sqlite": "sqlite",
    "postgresql": "postgres",
    "postgres": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "duckdb": "duckdb",
}
"""By URL scheme or connection type, the module here and the extra that it needs. All others are `generic`."""


@dataclass(frozen=True, repr=False)
class Database:
    """How to reach a database: by URL, or by a function that opens a DB-API connection."""

    dialect: str
    url: str | None = None
    connect: Callable[[], Any] | None = None
    engine: Callable[[], Any] | None = None
    """Makes a SQLAlchemy engine."""

    @classmethod
    def from_url(cls, url: str) -> "Database":
        return cls(url.partition("://")[0].partition("+")[0], url)

    def open(self) -> "Destination":
        module = DIALECTS.get(self.dialect, "generic")
        destination: Destination = import_extra(f"loadbay.destinations.{module}", module).connect(self)
        return destination
