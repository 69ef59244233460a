"""The DuckDB destination. It takes typed Arrow columns, so none of its own casts sees a value."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any

import duckdb
import polars as pl

from loadbay.destinations import Database
from loadbay.destinations.base import Destination, Refused
from loadbay.destinations.duckdb import casts, catalog
from loadbay.destinations.duckdb.journal import Journal, Step
from loadbay.destinations.table import Column, Table
from loadbay.options.errors import LoadbayError, OptionError, ServiceError, TransientError
from loadbay.options.types import MAX_PRECISION, Type
from loadbay.records.codes import Code

_TYPES = {
    "text": "VARCHAR", "integer": "BIGINT", "decimal": "DECIMAL(38,17)", "float": "DOUBLE", "binary": "BLOB",
    "record": "JSON", "list": "JSON",
}  # fmt: skip
_CODES = {
    "CHECK constraint": Code.CHECK,
    "NOT NULL constraint": Code.MISSING,
    "Violates foreign key": Code.FOREIGN_KEY,
    "Duplicate key|PRIMARY KEY or UNIQUE": Code.UNIQUE,
}
SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False}
"""A load downloads no code."""
_PATIENCE = 3600
"""Seconds to wait for another process to close the file."""
_ROW_GROUP = 122_880
"""Exactly this many rows go straight to the file. Any other number is written again at the checkpoint."""
_MOST_BYTES = 1 << 25


def connect(database: Database) -> "Duckdb":
    path = (database.url or "").partition(":///")[2]
    deadline, has_told = time.monotonic() + _PATIENCE, False
    while True:
        try:
            return Duckdb(database.connect() if database.connect else duckdb.connect(path, config=SETTINGS))
        except duckdb.Error as error:
            if "Could not set lock" not in str(error):
                raise ServiceError(f"DuckDB: {str(error).splitlines()[0]}") from None
        if time.monotonic() > deadline:
            raise TransientError("Another process has had the DuckDB file open for an hour. Close it there.")
        if not has_told:
            logging.getLogger(__name__).info("Waiting for another process to close the DuckDB file.")
        has_told = True
        time.sleep(0.2)


class Duckdb(Destination):
    unsized_decimal = (21, 17)

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__()
        self.connection, self._journal = connection, Journal()
        self._savepoints: dict[int, int] = {}
        self.execute("SET enable_progress_bar = false")
        if self.query("SELECT 1 FROM duckdb_databases() WHERE database_name = current_database() AND path IS NULL"):
            raise OptionError("A DuckDB destination names a file: duckdb:///relative.db or duckdb:////absolute.db.")

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self._record(Step(sql, parameters))

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self._translated():
            return self.connection.execute(sql, parameters).fetchall()

    def _record(self, step: Step) -> int:
        with self._journal.adding(step) if self._depth else nullcontext():
            return self._perform(step)

    def _perform(self, step: Step) -> int:
        with self._translated(), nullcontext() if step.frame is None else self._offering(step.frame):
            answer = self.connection.execute(step.sql, step.parameters).fetchall()
        return answer[0][0] if answer and isinstance(answer[0][0], int) else 0

    @contextmanager
    def _offering(self, frame: pl.DataFrame) -> Iterator[None]:
        # Only the frame's Arrow interface, so that DuckDB imports nothing to read it.
        stream = _Stream()
        stream.__arrow_c_stream__ = frame.__arrow_c_stream__
        self.connection.register("loadbay_rows", stream)
        try:
            yield
        finally:
            del stream.__arrow_c_stream__  # The transaction holds on to all that was registered.
        self.connection.unregister("loadbay_rows")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise _translate(error) from None

    def _begin(self, depth: int) -> None:
        if not depth:
            self._journal.clear()
            self._perform(Step("BEGIN"))
        self._savepoints[depth] = self._journal.end

    def _commit(self, depth: int) -> None:
        if not depth:
            self._perform(Step("COMMIT"))

    def _rollback(self, depth: int) -> None:
        try:
            self._perform(Step("ROLLBACK"))
        except TransientError:
            if depth:  # A failed commit has rolled back already.
                raise
        if depth:
            self._perform(Step("BEGIN"))
            try:
                for step in self._journal.rewind(self._savepoints[depth]):
                    self._perform(step)
            except BaseException as error:
                # Half of the work must never be committed.
                self.connection.close()
                if isinstance(error, Refused):
                    raise TransientError("DuckDB could not repeat the transaction's earlier steps.") from None
                raise

    def folded(self, name: str) -> str:
        return name.encode().lower().decode()

    def describe(self, name: str) -> Table:
        return catalog.describe(self, name)

    def type_sql(self, type_: Type) -> str:
        if type_.precision:
            return f"DECIMAL({type_.precision},{type_.scale})" if type_.precision <= MAX_PRECISION else "VARCHAR"
        return _TYPES.get(type_.kind, type_.kind.upper())

    def write(self, table: Table, frames: Iterable[pl.DataFrame]) -> int:
        insert = f"INSERT INTO {table.sql} BY NAME SELECT * FROM loadbay_rows"
        return sum(self._record(Step(insert, frame=frame)) for frame in _gathered(frames))

    def lock(self, name: str, *, shared: bool) -> None:
        """This process already holds the whole file."""

    def staged(self, column: Column) -> Column:
        is_cast = column.native and catalog.is_cast(column.native)
        return Column(column.name, column.type, native="" if is_cast else column.native)

    def misfits(self, column: Column, values: pl.Series) -> tuple[pl.Series, str] | None:
        if not catalog.is_cast(column.native):
            return None
        sent = f"CAST(v AS {self.type_sql(column.type)})"
        with self._translated(), self._offering(values.to_frame("v").with_row_index("n")):
            answer = self.query(f"SELECT {casts.read_back_sql(sent, column.native)} FROM loadbay_rows ORDER BY n")
        back = pl.Series([text for (text,) in answer], dtype=pl.String)
        message = f"the value would not read back as it was written from a column of type {column.native}"
        return casts.are_changed(values, back, column.native), message

    def comparable(self, column: Column, value: str) -> str:
        if column.type.kind == "float":  # 0 equals -0.
            return f"row({value}, signbit({value}))"
        if catalog.is_nested(column.native):
            return casts.read_back_sql(value, column.native)
        if column.type.kind == "json":
            return f"CAST({value} AS VARCHAR)"
        return f"encode(CAST({value} AS VARCHAR))" if column.type.kind == "text" else value

    def update(self, table: Table, stage: Table, assignments: dict[str, str], match: str, condition: str) -> int:
        """To set an indexed column, DuckDB deletes the row, which its children forbid. So only a change sets one."""
        indexed = {*chain(*table.unique.values(), *(key.columns for key in table.foreign_keys))} & assignments.keys()
        others = {name: value for name, value in assignments.items() if name not in indexed}
        updated = self._flip_zeros(table, stage, assignments, match, condition)
        if indexed and others:
            pairs = ((table.column(name), assignments[name], f"t.{self.quote(name)}") for name in indexed)
            changes = " OR ".join(
                self.differs(self.comparable(c, new), self.comparable(c, old)) for c, new, old in pairs
            )
            updated += super().update(table, stage, others, match, f"{condition} AND NOT ({changes})")
        return updated + super().update(table, stage, assignments, match, condition)

    def _flip_zeros(self, table: Table, stage: Table, assignments: dict[str, str], match: str, condition: str) -> int:
        """An update in place skips a change from -0 to 0. With RETURNING, DuckDB writes the row anew."""
        floats = {f"t.{self.quote(n)}": new for n, new in assignments.items() if table.column(n).type.kind == "float"}
        if not floats:
            return 0
        flips = " OR ".join(
            f"({old} = 0 AND {new} = 0 AND signbit({old}) <> signbit({new}))" for old, new in floats.items()
        )
        condition = f"{condition} AND ({flips})"
        counting = f"SELECT count(*) FROM {table.sql} t, {stage.sql} s WHERE {match} AND {condition}"
        count: int = self.query(counting)[0][0]
        if count:
            super().update(table, stage, assignments, match, f"{condition} RETURNING 1")
        return count

    def index(self, table: Table, names: list[str]) -> None:
        """It skips row groups by their least and greatest value."""

    def cancel(self) -> None:
        self.connection.interrupt()

    def close(self) -> None:
        self.connection.close()
        self._journal.close()


class _Stream:
    __arrow_c_stream__: Callable[..., object]


def _gathered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    for frame in frames:
        if held and (frame.schema != held[0].schema or sum(part.estimated_size() for part in held) > _MOST_BYTES):
            yield pl.concat(held)
            held = []
        held.append(frame)
        while sum(map(len, held)) >= _ROW_GROUP:
            every = pl.concat(held)
            yield every.head(_ROW_GROUP)
            held = [every.slice(_ROW_GROUP)]
    if held:
        yield pl.concat(held)


def _translate(error: duckdb.Error) -> LoadbayError:
    words = str(error).splitlines()[0]
    about_sql = duckdb.CatalogException | duckdb.BinderException | duckdb.ParserException | duckdb.PermissionException
    if isinstance(error, about_sql) or "read-only mode" in words:
        return ServiceError(f"DuckDB: {words}")
    if code := next((code for pattern, code in _CODES.items() if re.search(pattern, words)), None):
        return Refused(code, f"it breaks a {code.replace('_', ' ').replace('missing', 'not null')} constraint", words)
    if isinstance(error, duckdb.DataError | duckdb.IntegrityError | duckdb.InvalidInputException):
        return Refused.for_error(Code.REFUSED, type(error).__name__, words)
    if isinstance(error, duckdb.IOException | duckdb.OutOfMemoryException):
        return TransientError(f"DuckDB: {words}")
    return TransientError(f"DuckDB stopped the transaction ({type(error).__name__}).")
