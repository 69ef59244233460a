"""The destination for any other database: plain DB-API calls and standard SQL."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any

import polars as pl
import sqlalchemy as sa

from loadbay.destinations import Database
from loadbay.destinations.base import lock_key
from loadbay.destinations.generic import types
from loadbay.destinations.generic.alchemy import AlchemyLink
from loadbay.destinations.generic.errors import translate
from loadbay.destinations.generic.flavors import FLAVORS, STANDARD
from loadbay.destinations.generic.link import Link
from loadbay.destinations.generic.rows import bindable, read_back
from loadbay.destinations.side_ddl import SideDdl
from loadbay.destinations.stage import NUMBER
from loadbay.destinations.table import Column, Table, split_name
from loadbay.options.errors import LoadbayError, OptionError, import_extra
from loadbay.options.types import TEXT, Type

_LOCKS = "loadbay_locks"
_MARKERS = {"qmark": "?", "format": "%s", "pyformat": "%s"}


def connect(database: Database) -> "Generic":
    def open_link() -> Link:
        try:
            if database.dialect == "odbc" and database.connect:
                link: Link = import_extra("loadbay.destinations.generic.odbc", "odbc").OdbcLink(database.connect())
                return link
            return AlchemyLink(database.engine() if database.engine else sa.create_engine(database.url or ""))
        except (sa.exc.ArgumentError, ImportError):
            raise OptionError(
                f"{database.dialect!r} is not a known database. Use sqlite, postgresql, mysql or duckdb; "
                "for another, install its driver and SQLAlchemy dialect, or connect through ODBC."
            ) from None
        except LoadbayError:
            raise
        except Exception as error:  # The driver, and so the root of its errors, is not known yet.
            raise translate(error) from None

    return Generic(open_link)


class Generic(SideDdl):
    stages_everything = False

    def __init__(self, open_link: Callable[[], Link]) -> None:
        super().__init__()
        self._open_link, self.link = open_link, open_link()
        self.flavor = flavor = FLAVORS.get(self.link.dialect.name, STANDARD)
        self.commits_ddl, self.insert_sql, self.update_sql = flavor.commits_ddl, flavor.insert, flavor.update
        self.unsized_decimal = None if "decimal" in flavor.types else (21, 17)
        self._last_cursor: Any = None
        for sql in flavor.session:
            self.execute(sql)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (self.link.error, sa.exc.DBAPIError) as error:
            raise translate(error) from None

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        """Outside our transactions, the driver's own must not stay open."""
        with self._translated():
            try:
                with closing(self.link.connection.cursor()) as cursor:
                    self._last_cursor = cursor
                    yield cursor
            except self.link.error:
                if not self._depth:
                    self.link.connection.rollback()
                raise
            if not self._depth:
                self.link.connection.commit()

    def _bound(self, sql: str) -> str:
        """The statement with the driver's own markers."""
        marker = _MARKERS.get(self.link.paramstyle)
        first, *rest = (sql.replace("%", "%%") if marker == "%s" else sql).split("\0")
        return first + "".join(f"{marker or f':{at}'}{piece}" for at, piece in enumerate(rest, 1))

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        with self._cursor() as cursor:
            cursor.execute(*((self._bound(sql), tuple(parameters)) if parameters else (sql,)))
            changed: int = cursor.rowcount
            # SQL Server reports an error only after the results before it, and a trigger's count before ours.
            while self.link.dialect.name == "mssql" and cursor.nextset():
                changed = cursor.rowcount
            return changed

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            cursor.execute(*((self._bound(sql), tuple(parameters)) if parameters else (sql,)))
            return [tuple(v.read() if hasattr(v, "read") else v for v in row) for row in cursor.fetchall()]

    def execute_aside(self, sql: str) -> None:
        with self._translated():
            try:
                self._aside.connection.cursor().execute(sql)
                self._aside.connection.commit()
            finally:
                self._aside.connection.rollback()

    @cached_property
    def _aside(self) -> Link:
        return self._open_link()

    def marker(self, position: int) -> str:
        return "\0"  # No name can hold it.

    def quote(self, name: str) -> str:
        return self.link.quote(name)

    def unquoted(self, name: str) -> str:
        return self.flavor.fold(name)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with super().transaction():
            if self._depth == 1 and self.flavor.begin:
                self.query(self.flavor.begin)
            yield

    def _begin(self, depth: int) -> None:
        if depth:
            self.execute(self.flavor.savepoint.format(f"loadbay_{depth}"))

    def _commit(self, depth: int) -> None:
        if not depth:
            with self._translated():
                self.link.connection.commit()
        elif self.flavor.release:
            self.execute(self.flavor.release.format(f"loadbay_{depth}"))

    def _rollback(self, depth: int) -> None:
        if depth:
            self.execute(self.flavor.rollback_to.format(f"loadbay_{depth}"))
            self._commit(depth)
        else:
            with self._translated():
                self.link.connection.rollback()

    def lock(self, name: str, *, shared: bool) -> None:
        """Appends take turns too."""
        key = lock_key(name)
        if self.flavor.lock:
            self.execute(self.flavor.lock.format(key))
            return
        # Whoever inserts the same key waits for this transaction, even though the row is gone again.
        self.execute(f"INSERT INTO {self._locks.sql} VALUES ({key})")
        self.execute(f"DELETE FROM {self._locks.sql} WHERE {self.quote('name')} = {key}")

    @cached_property
    def _locks(self) -> Table:
        if not (table := self.describe(_LOCKS)).exists:
            definition = self.definition([Column("name", Type("integer"), nullable=False)], [["name"]])
            try:
                self.execute_aside(f"CREATE TABLE {table.sql} {definition}")
            except LoadbayError:
                if not self.describe(_LOCKS).exists:  # Else another run was quicker.
                    raise
        return table

    def describe(self, name: str) -> Table:
        with self._cursor():
            table = self.link.reflect(*split_name(name))
            if not table.exists and '"' not in name and self.unquoted(name) != name:
                folded = self.link.reflect(*split_name(self.unquoted(name)))
                # A new table's schema exists, and as a rule under the folded name.
                table = folded if folded.exists or self.link.dialect.name == "oracle" else table
        # Only a stage shows what the database makes of a value.
        table.takes_bulk = False
        return table

    def type_sql(self, type_: Type) -> str:
        name = types.new_type(type_, self.link.dialect)
        if type_.precision or (type_.length and "(" in name):
            return name
        return self.flavor.types.get("text" if type_.kind in ("json", "record", "list") else type_.kind, name)

    def column_sql(self, column: Column, keys: Sequence[Sequence[str]]) -> str:
        if column.type == TEXT and any(column.name in key for key in keys):
            return self.type_sql(Type("text", length=255))
        if column.is_long and self.link.dialect.name == "oracle":
            return "CLOB"
        return super().column_sql(column, keys)

    def staged(self, column: Column) -> Column:
        native = column.native or self.type_sql(column.type)
        needs_collation = types.is_text(native) and "COLLATE" not in native.upper()
        return Column(column.name, column.type, native=native + self.flavor.stage_text * needs_collation)

    def create_temporary(self, columns: list[Column], keys: Sequence[list[str]] = ()) -> Table:
        name = f"{self.flavor.stage_prefix}loadbay_stage_{uuid.uuid4().hex[:12]}"
        table = Table(name, name, [self.staged(column) for column in columns])
        create = self.flavor.stage.format(name, self.definition(table.columns, ()))
        if not self.commits_ddl:
            self.execute(create)
            return table
        self.execute_aside(create)
        self._doomed[name] = table
        for at, key in enumerate(keys):
            self.execute_aside(f"CREATE INDEX {name}_{at} ON {name} ({self.quoted(key)})")
        return table

    def index(self, table: Table, names: list[str]) -> None:
        if not self.commits_ddl:
            super().index(table, names)

    def analyze(self, table: Table) -> None:
        if self.flavor.analyze:
            self.execute(self.flavor.analyze.format(table.sql))

    def write(self, table: Table, frames: Iterable[pl.DataFrame]) -> int:
        written = 0
        for frame in (frame for frame in frames if frame.height):
            written += self._insert_values(table, frame)
            if NUMBER in frame.columns:
                read_back(self, table, frame)
        return written

    def _insert_values(self, table: Table, frame: pl.DataFrame) -> int:
        columns = [table.column(name) for name in frame.columns]
        row = f"({', '.join(self.flavor.casts.get(c.type.kind, '{}').format(self.marker(0)) for c in columns)})"
        rows = list(zip(*(bindable(frame[column.name], column, self.flavor) for column in columns), strict=True))
        if step := self.flavor.most_parameters // frame.width:
            parts = (rows[start : start + step] for start in range(0, len(rows), step))
            return sum(
                self.insert(table, frame.columns, f"VALUES {', '.join([row] * len(part))}", sum(part, ()))
                for part in parts
            )
        sql = self.insert_sql.format(table=table.sql, columns=self.quoted(frame.columns), rows=f"VALUES {row}")
        with self._cursor() as cursor:
            cursor.executemany(self._bound(sql), rows)
        return len(rows)

    def comparable(self, column: Column, value: str) -> str:
        return self.flavor.exact_text.format(value) if column.type.kind in ("text", "json") else value

    def differs(self, left: str, right: str) -> str:
        return f"CASE WHEN {left} = {right} OR ({left} IS NULL AND {right} IS NULL) THEN 0 ELSE 1 END = 1"

    def is_empty(self, table: Table) -> bool:
        return not self.query(self.flavor.any_row.format(table.sql))

    def check_deferred(self, tables: list[Table]) -> None:
        for sql in self.flavor.check_deferred:
            self.execute(sql)

    def call(self, procedure: str) -> None:
        parts = split_name(procedure if '"' in procedure else self.unquoted(procedure))
        self.execute(self.flavor.call.format(".".join(self.quote(part) for part in parts if part)))

    def cancel(self) -> None:
        """ODBC cancels on the cursor, most other drivers on the connection."""
        for owner in (self._last_cursor, self.link.connection):
            with suppress(self.link.error, AttributeError):
                owner.cancel()

    def close(self) -> None:
        for link in (self.link, vars(self).get("_aside")):
            if link:
                with suppress(link.error):
                    link.close()
