"""The SQLite destination. ADBC binds whole columns, so no value becomes a Python object."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import adbc_driver_sqlite
import polars as pl
from adbc_driver_manager import AdbcConnection, AdbcStatement, AdbcStatusCode, Error

from loadbay.destinations import Database
from loadbay.destinations.base import Destination, Refused
from loadbay.destinations.sqlite import catalog, spellings
from loadbay.destinations.table import Column, Table
from loadbay.options.errors import LoadbayError, OptionError, ServiceError, TransientError
from loadbay.options.types import Type
from loadbay.records.ahead import ahead
from loadbay.records.codes import Code
from loadbay.records.convert import dtype_of
from loadbay.records.render import as_text

# TEXT in a type's name stops SQLite from turning its values into floats.
_TYPES = {
    "decimal": "DECIMAL_TEXT", "float": "REAL", "binary": "BLOB", "uuid": "UUID_TEXT",
    "json": "JSON_TEXT", "record": "JSON_TEXT", "list": "JSON_TEXT",
}  # fmt: skip
_CODES = {"CHECK": Code.CHECK, "FOREIGN KEY": Code.FOREIGN_KEY, "UNIQUE": Code.UNIQUE, "NOT NULL": Code.MISSING}
_OWN_WORDS = "database (is locked|or disk is full|disk image)|disk I/O|attempt to write a readonly|unable to open"


def connect(database: Database) -> "Sqlite":
    path = (database.url or "").partition(":///")[2]
    if not path:
        raise OptionError("A SQLite URL names a file: sqlite:///relative.db or sqlite:////absolute.db.")
    return Sqlite(path)


class Sqlite(Destination):
    begin_sql = "BEGIN IMMEDIATE"

    def __init__(self, path: str) -> None:
        super().__init__()
        self._orphans: dict[str, int] = {}
        try:
            self._database = adbc_driver_sqlite.connect(path)
            self._connection = AdbcConnection(self._database)
        except Error:
            raise ServiceError(f"Cannot open the SQLite file {path}. Check that its folder exists.") from None
        self.query("PRAGMA busy_timeout = 500")
        for pragma in ("foreign_keys = ON", "cache_size = -32768"):
            self.execute(f"PRAGMA {pragma}")

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        changed: int = self._run(sql, _row(parameters), fetch=False)
        return changed

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self._run(sql, _row(parameters), fetch=True)
        return rows

    def _run(self, sql: str, rows: pl.DataFrame | None, *, fetch: bool) -> Any:
        while True:
            try:
                with AdbcStatement(self._connection) as statement:
                    statement.set_sql_query(sql)
                    if rows is not None:
                        statement.bind_stream(rows.__arrow_c_stream__())
                    return pl.DataFrame(statement.execute_query()[0]).rows() if fetch else statement.execute_update()
            except Error as error:
                # Short waits in a loop, because a signal cannot interrupt a long one.
                if "database is locked" not in str(error) or (self._depth and sql != "COMMIT"):
                    raise _translate(error) from None

    def describe(self, name: str) -> Table:
        table = catalog.describe(self, name)
        self._orphans[table.name] = self._count_orphans(table)
        # Such a decimal keeps the spelling that it came in, so the index would not notice a repeated key.
        keys = [table.column(name) for key in table.unique.values() for name in key]
        table.takes_bulk = not any(spellings.is_decimal_text(key) and dtype_of(key.type) == pl.String for key in keys)
        if catalog.settles_conflicts(self, table):
            # Only then, since it also overrides the OR IGNORE and OR REPLACE in a trigger.
            self.insert_sql = Destination.insert_sql.replace("INSERT", "INSERT OR ABORT")
            self.update_sql = Destination.update_sql.replace("UPDATE", "UPDATE OR ABORT")
        return table

    def type_sql(self, type_: Type) -> str:
        name = _TYPES.get(type_.kind, type_.kind.upper())
        if type_.precision:
            return f"{name}({type_.precision},{type_.scale})"
        return f"VARCHAR({type_.length})" if type_.kind == "text" and type_.length else name

    def folded(self, name: str) -> str:
        return name.encode().lower().decode()

    def write(self, table: Table, frames: Iterable[pl.DataFrame]) -> int:
        written = 0
        with closing(ahead(_bindable(frame) for frame in frames if frame.height)) as prepared:
            for frame in prepared:
                values = f"VALUES ({', '.join('?' * frame.width)})"
                sql = self.insert_sql.format(table=table.sql, columns=self.quoted(frame.columns), rows=values)
                written += self._run(sql, frame, fetch=False)
        return written

    def lock(self, name: str, *, shared: bool) -> None:
        """A transaction already holds the whole file."""

    def run(self, script: str) -> None:
        """The driver would run the first statement and ignore the rest."""
        statement = ""
        for piece in script.split(";"):
            statement += f"{piece};"
            if sqlite3.complete_statement(statement):
                if catalog.words(statement) != [";"]:
                    self.execute(statement)
                statement = ""
        if catalog.words(statement):
            self.execute(statement)

    def expect_lookups(self, table: Table, names: list[str]) -> None:
        self.index(table, names)

    def comparable(self, column: Column, value: str) -> str:
        return f"{value} COLLATE BINARY"

    def magnitude(self, column: Column, value: str) -> str:
        return value if column.type.kind == "text" else spellings.spelling(column, value).value

    def respell_keys(self, stage: Table, table: Table, keys: list[str]) -> None:
        spellings.respell_keys(self, stage, table, keys)

    def check_deferred(self, tables: list[Table]) -> None:
        for table in tables:
            if self._count_orphans(table) > self._orphans.get(table.name, 0):
                raise Refused(Code.FOREIGN_KEY, "it breaks a deferred foreign key")

    def _count_orphans(self, table: Table) -> int:
        if not any(key.is_deferred for key in table.foreign_keys):
            return 0
        return int(self.query("SELECT count(*) FROM pragma_foreign_key_check(?)", [catalog.bare_name(table)])[0][0])

    def close(self) -> None:
        self._connection.close()
        self._database.close()


def _row(parameters: Sequence[Any]) -> pl.DataFrame | None:
    columns = [pl.Series(str(at), [value], pl.String if value is None else None) for at, value in enumerate(parameters)]
    return pl.DataFrame(columns) if columns else None


def _bindable(frame: pl.DataFrame) -> pl.DataFrame:
    def bindable(values: pl.Series) -> pl.Series:
        if values.dtype == pl.Boolean:
            return values.cast(pl.Int8)
        return as_text(values) if values.dtype.is_temporal() or values.dtype == pl.Decimal else values

    return pl.DataFrame([bindable(values) for values in frame])


def _translate(error: Error) -> LoadbayError:
    words = re.sub(r"\A\w+: (\[SQLite\] )?(?i:failed to \w+ \w+: )?", "", str(error).splitlines()[0])
    if match := re.match(f"({'|'.join(_CODES)}) constraint failed:? ?(.*)", words):
        return Refused(_CODES[match[1]], f"it breaks the constraint {match[2] or match[1].lower()}", words)
    if words.startswith("out of memory"):
        return TransientError("SQLite ran out of memory. Give the worker more, or lower limits.record_size.")
    # A trigger's own words can hold values. With bound rows, the driver does not say that they are a trigger's.
    is_raised = "Failed to reset statement" in str(error) and not re.match(_OWN_WORDS, words)
    if is_raised or error.status_code == AdbcStatusCode.INTEGRITY:
        return Refused(Code.REFUSED, "the database refused it", words)
    if words.startswith("no such savepoint"):
        return OptionError("A trigger rolled back the whole load. To refuse one row, let it RAISE(ABORT, ...).")
    if re.search("locked|disk I/O|disk is full", words):
        return TransientError(f"SQLite: {words}.")
    if re.search("malformed JSON|too big|datatype mismatch|overflow", words):
        return Refused(Code.CONVERSION, "the database refused it", words)
    is_about_sql = re.search(
        "no such|syntax error|readonly|not a database|malformed|mismatch|too many|unable to", words
    )
    if is_about_sql or error.status_code == AdbcStatusCode.INVALID_ARGUMENT:
        return ServiceError(f"SQLite: {words}.")
    return Refused(Code.REFUSED, "the database refused it", words)
