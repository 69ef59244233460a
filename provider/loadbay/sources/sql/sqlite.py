"""SQLite, where any column can hold any value. A declared type is checked; otherwise the values decide."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from loadbay.destinations import Database
from loadbay.destinations.sqlite.catalog import read_type
from loadbay.options.errors import LoadbayError, ServiceError, TransientError
from loadbay.options.types import TEXT, Type
from loadbay.sources.sql.engine import Engine, Selected
from loadbay.sources.sql.query import Query
from loadbay.sources.values import Types


def connect(database: Database) -> "Sqlite":
    path = Path((database.url or "").partition(":///")[2]).absolute()
    try:
        return Sqlite(sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=600, uri=True, check_same_thread=False))
    except sqlite3.Error:
        raise ServiceError(f"Cannot open the SQLite file {path}. Check that it exists.") from None


class Sqlite(Engine):
    name, explain = "SQLite", "EXPLAIN QUERY PLAN"

    def arguments(self, values: list[Any]) -> Any:
        return [
            value if isinstance(value, int | float | bytes | None) else format(value, "f" * isinstance(value, Decimal))
            for value in values
        ]

    def frame(self, chunks: Sequence[Any], columns: list[Selected]) -> tuple[pl.DataFrame, Types]:
        """Blobs among other values would travel as hex. As bytes, all of them are text or rejects."""
        frame, types = super().frame(chunks, columns)
        for at, selected in enumerate(columns):
            kind = (types[selected.name] or TEXT).kind
            if frame[selected.name].dtype == pl.String and kind != "uuid":
                values = [row[at] for chunk in chunks for row in chunk]
                if kind == "binary" or bytes in set(map(type, values)):
                    raw = [value if isinstance(value, bytes | None) else str(value).encode() for value in values]
                    frame = frame.with_columns(pl.Series(selected.name, raw, pl.Binary))
        return frame, types

    def primary_key(self, table: str) -> list[str]:
        query = Query("SELECT name FROM pragma_table_info(:table) WHERE pk", {"table": table})
        return [name for (name,) in self.rows(query)]

    def estimate(self, query: Query, table: str | None) -> int | None:
        return self.count(query) if table else None

    def translate(self, error: Exception) -> LoadbayError:
        if re.search("Could not decode|JSON|overflow|too large", str(error)):
            return self.bad_value(type(error).__name__)
        return (TransientError if "locked" in str(error) else ServiceError)(f"SQLite: {error}.")

    def _structure(self, query: Query) -> list[Selected]:
        # Only a view tells the declared types of a query's columns.
        with self.translated():
            self.connection.execute(f"CREATE TEMP VIEW loadbay_query AS {query.bound(lambda _: 'NULL')[0]}")
            columns = self.connection.execute("SELECT name, type FROM pragma_table_info('loadbay_query')").fetchall()
            self.connection.execute("DROP VIEW loadbay_query")
        # A view calls the second of two equal names `name:1`.
        return [Selected(re.sub(r":1\Z", "", name), _declared(declared.upper())) for name, declared in columns]


def _declared(declared: str) -> Type | None:
    # A view reports a column with no type as BLOB, and an expression by its affinity.
    return None if declared in ("", "ANY", "BLOB", "NUM") else replace(read_type(declared), altered=None, length=None)
