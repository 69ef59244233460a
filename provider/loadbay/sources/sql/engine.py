"""One connection that is read from. This is plain DB-API; an engine's module overrides what it does otherwise."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from loadbay.destinations.table import split_name
from loadbay.options.errors import DataError, LoadbayError, OptionError, ServiceError, TransientError
from loadbay.options.types import Type
from loadbay.sources.sql.query import Query
from loadbay.sources.values import Types, column, framed, kind_type

CHUNK_BYTES = 4 << 20
_MOST_ROWS = 32_768
_AROUND_CODES = "('"


@dataclass(frozen=True)
class Selected:
    """A column of an answer."""

    name: str
    type: Type | None
    """None where only its values can tell."""
    exact: str = "{}"
    """The expression to select, where the driver would alter the column's own values."""


class Engine:
    name = "The database"
    explain: str | None = None
    backslashes = False

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def close(self) -> None:
        with suppress(Exception):  # All was read, or another error is on its way.
            self.connection.close()

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def marker(self, position: int) -> str:
        return "?"

    def query(self, table: str | None, sql: str | None, parameters: dict[str, Any]) -> Query:
        return Query(sql or f"SELECT * FROM {self.table_sql(table or '')}", parameters, self.backslashes)

    def table_sql(self, name: str) -> str:
        return ".".join(self.quote(part) for part in split_name(name) if part)

    def primary_key(self, table: str) -> list[str]:
        """Empty where it is not known."""
        return []

    def structure(self, query: Query) -> list[Selected]:
        """The columns of the answer, without reading a row."""
        columns = self._structure(query)
        if twice := [name for name, count in Counter(c.name for c in columns).items() if count > 1]:
            raise OptionError(f"The query has two columns named {twice[0]!r}. Name one with AS.")
        return columns

    def exact(self, query: Query, columns: list[Selected], clauses: str = "", **parameters: Any) -> Query:
        """The query that gives each column's exact values."""
        if not clauses and all(column.exact == "{}" for column in columns):
            return query
        selected = (f"{c.exact.replace('{}', 'q.' + self.quote(c.name))} AS {self.quote(c.name)}" for c in columns)
        return query.select(", ".join(selected), clauses, **parameters)

    def chunks(self, query: Query) -> Iterator[Sized]:
        """The answer in the driver's own form, in parts of bounded size."""
        with self.cursor(query) as cursor:
            size = 64
            while rows := cursor.fetchmany(size):
                yield rows
                sample = rows[:: max(len(rows) // 16, 1)]
                width = sum(len(value) if isinstance(value, str | bytes) else 8 for value in chain(*sample))
                size = min(max(CHUNK_BYTES * len(sample) // (width + 1), 1), size * 8, _MOST_ROWS)

    def frame(self, chunks: Sequence[Any], columns: list[Selected]) -> tuple[pl.DataFrame, Types]:
        """Chunks as one frame, and its columns' types."""
        values = list(zip(*chain(*chunks), strict=True)) or [()] * len(columns)
        frame, seen = framed(column(c.name, own) for c, own in zip(columns, values, strict=True))
        return frame, {c.name: c.type or seen[c.name] for c in columns}

    def estimate(self, query: Query, table: str | None) -> int | None:
        """About how many rows the answer has, where that is cheap to learn."""
        return None

    def count(self, query: Query) -> int:
        return int(self.rows(query.select("count(*)"))[0][0])

    def plan(self, query: Query) -> str:
        if self.explain is None:
            return "This database gives no plan."
        return "\n".join(" ".join(map(str, row)) for row in self.rows(query.within(f"{self.explain} ")))

    def rows(self, query: Query) -> list[Any]:
        with self.cursor(query) as cursor:
            return list(cursor.fetchall())

    @contextmanager
    def cursor(self, query: Query) -> Iterator[Any]:
        text, values = query.bound(self.marker)
        with self.translated():
            cursor = self.connection.cursor()
            try:
                cursor.execute(text, self.arguments(values))
                yield cursor
            finally:
                with suppress(Exception):  # A read that stopped early has closed the connection already.
                    cursor.close()

    def arguments(self, values: list[Any]) -> Any:
        return tuple(values)

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except LoadbayError:
            raise
        except Exception as error:  # Drivers share no class of errors.
            raise self.translate(error) from None

    def translate(self, error: Exception) -> LoadbayError:
        """A driver's words can hold row values, so only those about the SQL itself are passed on."""
        classes = {class_.__name__ for class_ in type(error).__mro__}
        if "ProgrammingError" in classes:
            return ServiceError(f"{self.name} refused the query: {str(error).splitlines()[0]}")
        if "DataError" in classes:
            return self.bad_value(type(error).__name__)
        kind = TransientError if classes & {"OperationalError", "InterfaceError", "OSError"} else ServiceError
        code = re.match(r"[A-Z]{3}-[0-9]+|\('\w{5}'|\([0-9]+", str(error))
        cause = f"{type(error).__name__} {code[0].strip(_AROUND_CODES) if code else ''}".strip()
        return kind(f"{self.name} did not answer ({cause}). Check the connection and the query.")

    def bad_value(self, code: object) -> DataError:
        return DataError(f"{self.name} cannot use a value of the query or of a row ({code}). Check the types.")

    def _structure(self, query: Query) -> list[Selected]:
        with self.cursor(query.select("*", "WHERE 1 = 0")) as cursor:
            return [self.selected(description) for description in cursor.description]

    def selected(self, description: Any) -> Selected:
        return Selected(description[0], kind_type(description[1]) if isinstance(description[1], type) else None)
