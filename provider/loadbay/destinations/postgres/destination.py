"""The PostgreSQL destination."""

import re
import select
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby
from typing import Any

import polars as pl
import psycopg
from psycopg.pq import TransactionStatus

from loadbay.destinations import Database
from loadbay.destinations.base import Destination, lock_key
from loadbay.destinations.postgres import catalog, copy, elements
from loadbay.destinations.postgres.errors import translated
from loadbay.destinations.table import Column, Table
from loadbay.options.errors import OptionError, TransientError
from loadbay.options.types import TEXT, Type
from loadbay.records.ahead import ahead
from loadbay.records.convert import dtype_of

_TYPES = {
    "text": "text", "integer": "bigint", "decimal": "numeric", "float": "double precision", "boolean": "boolean",
    "date": "date", "time": copy.TIME, "timestamp": "timestamp without time zone", "uuid": "uuid",
    "timestamptz": "timestamp with time zone", "binary": "bytea", "json": "jsonb", "record": "jsonb", "list": "jsonb",
}  # fmt: skip
_STAGED_AS_IS = {*copy.SAME_ON_THE_WIRE, "numeric", "uuid", copy.TIME} - {"json"}
_SETTINGS = """SET client_encoding = 'UTF8'; SET work_mem = '64MB'; SET jit = off;
SET IntervalStyle = postgres; SET array_nulls = on; SET extra_float_digits = 3"""
_ROUTINE = "SELECT prokind, oid::regproc::text FROM pg_proc WHERE oid = coalesce(to_regproc($1), to_regproc($2))"


def connect(database: Database) -> "Postgres":
    with translated():
        if database.connect:
            return Postgres(database.connect())
        return Postgres(psycopg.connect(re.sub(r"\A\w+\+\w+:", "postgresql:", database.url or ""), connect_timeout=30))


class Postgres(Destination):
    # The ledger is read again after waiting for a lock, which needs a fresh snapshot.
    begin_sql = "BEGIN ISOLATION LEVEL READ COMMITTED"
    insert_sql = "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE {rows}"

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        super().__init__()
        self.connection = connection
        connection.autocommit, connection.prepare_threshold = True, None
        # A raw cursor leaves the % in a name alone.
        self._cursor = psycopg.RawCursor(connection, row_factory=psycopg.rows.tuple_row)
        self.execute(_SETTINGS)
        if connection.info.server_version >= 140000:
            # Without it, the server finishes a killed task's statement and holds its locks meanwhile.
            with suppress(psycopg.Error):
                connection.execute("SET client_connection_check_interval = '5s'")

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        if not self.connection.closed and self.connection.info.transaction_status == TransactionStatus.ACTIVE:
            # A signal interrupted the last statement. Hanging up is the one sure way to roll it back.
            self.cancel()
            self.connection.close()
            raise TransientError("The statement was interrupted.")
        with translated():
            return self._cursor.execute(sql.encode(), parameters or None).rowcount

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with translated():
            return self._cursor.execute(sql.encode(), parameters or None).fetchall()

    def marker(self, position: int) -> str:
        return f"${position}"

    def unquoted(self, name: str) -> str:
        return name.lower()

    def describe(self, name: str) -> Table:
        return catalog.describe(self, name)

    def type_sql(self, type_: Type) -> str:
        if type_.precision:
            return f"numeric({type_.precision},{type_.scale})"
        return f"varchar({type_.length})" if type_.kind == "text" and type_.length else _TYPES[type_.kind]

    def create(self, table: Table, columns: list[Column], keys: Sequence[Sequence[str]] = ()) -> None:
        catalog.check_names([column.name for column in columns])
        super().create(table, columns, keys)

    def write(self, table: Table, frames: Iterable[pl.DataFrame]) -> int:
        columns = {column.name: column for column in table.columns}
        with closing(ahead(copy.encode(frame, columns) for frame in frames if frame.height)) as encoded:
            # The server reports a refused row only when a COPY ends, so the first ones are short.
            runs = groupby(enumerate(encoded), lambda item: (item[0].bit_length(), item[0] // 32, *item[1][:2]))
            return sum(self._copy(table, key[2], key[3], (item for _, item in run)) for key, run in runs)

    def _copy(self, table: Table, names: Iterable[str], is_binary: bool, items: Iterator[copy.Encoded]) -> int:
        sql = f"COPY {table.sql} ({self.quoted(names)}) FROM STDIN (FORMAT {'binary' if is_binary else 'csv'})"
        with translated(), self._cursor.copy(sql.encode()) as stream:
            stream.write(copy.BINARY_HEADER if is_binary else b"")
            for item in items:
                for chunk in item.chunks:
                    self._send(stream, chunk)
            stream.write(copy.BINARY_END if is_binary else b"")
        return self._cursor.rowcount

    def _send(self, stream: psycopg.Copy, data: bytes) -> None:
        """Wait for the server, or libpq would buffer the whole file."""
        connection, view = self.connection.pgconn, memoryview(data)
        for start in range(0, len(data), 1 << 19):
            stream.write(view[start : start + (1 << 19)])
            while connection.flush():
                poller = select.poll()
                poller.register(connection.socket, select.POLLIN | select.POLLOUT)
                poller.poll(1000)
                connection.consume_input()

    def lock(self, name: str, *, shared: bool) -> None:
        self.query(f"SELECT pg_advisory_xact_lock{'_shared' * shared}({lock_key(name)})")

    def staged(self, column: Column) -> Column:
        native = column.native or _TYPES[column.type.kind]
        if native == "money":
            return Column(column.name, column.type, native="numeric")
        # The server has the last word on other types, and a cast lets it refuse one row at a time.
        return (
            Column(column.name, column.type, native=native)
            if native in _STAGED_AS_IS
            else Column(column.name, TEXT, native="text")
        )

    def misfits(self, column: Column, values: pl.Series) -> tuple[pl.Series, str] | None:
        if not column.element:
            return None
        advice = "write dates and times in ISO, with an offset exactly where the type has a zone"
        message = f"the value does not fit {column.native} without being rounded, cut or guessed"
        is_temporal = dtype_of(column.element.type).is_temporal()
        return elements.are_inexact(values, column.element), f"{message}; {advice}" if is_temporal else message

    def unstaged(self, column: Column, value: str) -> str:
        return value if column.native in _STAGED_AS_IS else f"CAST({value} AS {column.native})"

    def comparable(self, column: Column, value: str) -> str:
        if column.type.kind == "float":  # 0 equals -0.
            return f"float8send({value})"
        is_exact = column.native in _STAGED_AS_IS and column.type.kind != "text"
        return value if is_exact else f'CAST({value} AS text) COLLATE "C"'

    def analyze(self, table: Table) -> None:
        self.execute(f"SET LOCAL default_statistics_target = 10; ANALYZE {table.sql}")

    def check_deferred(self, tables: list[Table]) -> None:
        if not tables or any(table.may_defer for table in tables):
            self.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")

    def call(self, procedure: str) -> None:
        found = self.query(_ROUTINE, catalog.spellings(self, procedure))
        if not found:
            raise OptionError(f"There is not exactly one procedure or function named {procedure!r}. Check its schema.")
        kind, name = found[0]
        self.execute(f"{'CALL' if kind in ('p', b'p') else 'SELECT'} {name}()")

    def cancel(self) -> None:
        with suppress(psycopg.Error):
            self.connection.cancel_safe(timeout=5)

    def close(self) -> None:
        self.connection.close()
