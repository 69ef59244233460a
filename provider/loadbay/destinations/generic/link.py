"""A DB-API connection with the means to reflect its tables: ODBC's own catalog, or else SQLAlchemy's."""

from abc import ABC, abstractmethod
from typing import Any

from sqlalchemy.engine import Dialect

from loadbay.destinations.table import Table


class Link(ABC):
    connection: Any
    dialect: Dialect
    """For quoting and the names of types."""
    paramstyle: str
    error: type[Exception]
    """The root of the driver's errors."""

    @abstractmethod
    def reflect(self, schema: str | None, name: str) -> Table:
        """By names exactly as the catalog has them. A table that does not exist has no columns."""

    def close(self) -> None:
        self.connection.close()

    def quote(self, name: str) -> str:
        preparer = self.dialect.identifier_preparer
        return (
            preparer.initial_quote + name.replace(preparer.final_quote, preparer.final_quote * 2) + preparer.final_quote
        )

    def named(self, schema: str | None, name: str) -> Table:
        parts = [part for part in (schema, name) if part]
        return Table(".".join(f'"{part}"' if "." in part else part for part in parts), ".".join(map(self.quote, parts)))
