"""The MySQL and MariaDB destination."""

import hashlib
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import polars as pl
from pymysql.constants import CLIENT

from loadbay.destinations import Database
from loadbay.destinations.base import Refused
from loadbay.destinations.mysql import bulk, catalog, types
from loadbay.destinations.mysql.connection import open_connection, refusal, translated
from loadbay.destinations.side_ddl import SideDdl
from loadbay.destinations.table import Column, Table, split_name
from loadbay.options.errors import LoadbayError, OptionError, TransientError
from loadbay.options.types import Type
from loadbay.records.ahead import ahead
from loadbay.records.codes import Code

_SETTINGS = """SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,NO_ZERO_IN_DATE',
sql_notes = 1, sql_safe_updates = 0, foreign_key_checks = 1, unique_checks = 1, completion_type = 0,
innodb_lock_wait_timeout = 86400, wait_timeout = 86400, max_sort_length = 4096, sort_buffer_size = 16777216,
tmp_table_size = 134217728, max_heap_table_size = 134217728"""
_HARMLESS_WARNINGS = (1287, 1592, 1681)
"""About deprecated syntax and the binary log."""


def connect(database: Database) -> "Mysql":
    return Mysql(database.url or "")


class Mysql(SideDdl):
    update_sql = "UPDATE {table} t JOIN {stage} s ON {match} SET {assignments} WHERE {condition}"
    assigned = "t."
    stages_everything = False
    unsized_decimal = (35, 30)

    def __init__(self, url: str) -> None:
        super().__init__()
        flags = CLIENT.FOUND_ROWS | CLIENT.LOCAL_FILES | CLIENT.MULTI_STATEMENTS
        self.url, self.connection = url, open_connection(url, autocommit=True, client_flag=flags)
        self.execute(f"{_SETTINGS}; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        facts = self.query("SELECT database(), version(), @@lower_case_table_names, @@local_infile")[0]
        self.schema, version, self._folds_names, self._takes_load_data = facts
        if not self.schema:
            raise OptionError("The MySQL connection names no database. Add one: mysql://user@host/database.")
        self.is_mariadb = "MariaDB" in version
        self._collation = "utf8mb4_nopad_bin" if self.is_mariadb else "utf8mb4_0900_bin"
        self._temporary: set[str] = set()
        self._locks: list[str] = []
        self._xid = ""

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            with translated():
                yield
        except BaseException as error:
            if not isinstance(error, LoadbayError):
                # A signal has cut the exchange short. Hanging up is the one sure way to roll back.
                self.cancel()
                self.close()
            raise

    def _run(self, sql: str, parameters: Sequence[Any]) -> Any:
        with self._talking():
            cursor = self.connection.cursor()
            cursor.execute(*((sql.replace("%", "%%").replace("\0", "%s"), parameters) if parameters else (sql,)))
            return cursor

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        cursor = self._run(sql, parameters)
        changed: int = cursor.rowcount
        with self._talking():
            while cursor.nextset():  # A procedure's error comes after its results.
                pass
        return changed

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        return list(self._run(sql, parameters).fetchall())

    def execute_aside(self, sql: str) -> None:
        with closing(Mysql(self.url)) as aside:
            aside.execute(f"SET lock_wait_timeout = 600; {sql}")

    def marker(self, position: int) -> str:
        return "\0"  # No name can hold it, as one can hold %s.

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def folded(self, name: str) -> str:
        return name.lower()

    def guard_transactions(self) -> None:
        """In an XA transaction, a statement that would commit is an error."""
        self.execute("ROLLBACK")  # A rehearsal may have begun, and has done nothing yet.
        if not self.is_mariadb:
            self.execute("DO 0; /*!80029 SET xa_detach_on_prepare = OFF */")
        self._xid = f"'loadbay {uuid.uuid4().hex}'"
        if self._depth:
            self._begin(0)

    def _begin(self, depth: int) -> None:
        if self._xid and not depth:
            self.execute(f"XA START {self._xid}")
        else:
            super()._begin(depth)

    def _commit(self, depth: int) -> None:
        if self._xid and not depth:
            self.execute(f"XA END {self._xid}; XA COMMIT {self._xid} ONE PHASE")
        else:
            super()._commit(depth)

    def _rollback(self, depth: int) -> None:
        if self._xid and not depth:
            with suppress(LoadbayError):  # After a deadlock it has ended already.
                self.execute(f"XA END {self._xid}")
            self.execute(f"XA ROLLBACK {self._xid}")
        else:
            super()._rollback(depth)

    def lock(self, name: str, *, shared: bool) -> None:
        """MySQL has no shared lock on a name, so appends take turns too."""
        key = hashlib.sha256(f"loadbay {name if '.' in name else f'{self.schema}.{name}'}".encode()).hexdigest()
        while not (granted := self.query(f"SELECT GET_LOCK('{key}', 1)")[0][0]):
            if granted is None:
                raise TransientError(f"MySQL: the wait for a lock on {name} was interrupted.")
        self._locks.append(key)

    def release_locks(self) -> None:
        while self._locks:
            self.execute(f"DO RELEASE_LOCK('{self._locks.pop()}')")
        # Those of a failed file.
        for sql in [] if self._is_rehearsal else list(self._temporary):
            self.drop(Table(sql, sql))

    def describe(self, name: str) -> Table:
        schema, bare = split_name(name.lower() if self._folds_names else name)
        names = [schema or self.schema, bare]
        shown = [f'"{part}"' if "." in part else part for part in (names[1:] if names[0] == self.schema else names)]
        table = Table(".".join(shown), ".".join(map(self.quote, names)))
        if table.sql in self._temporary:
            catalog.add_columns(self, table)
        elif self._depth and not self.is_mariadb:
            # MySQL would keep a lock on it, for which a DROP on the other connection would wait.
            with closing(Mysql(self.url)) as aside:
                return aside.describe(name)
        elif catalog.exists(self, table, names):
            catalog.add_columns(self, table)
            catalog.add_constraints(self, table, names, self.is_mariadb)
        return table

    def type_sql(self, type_: Type) -> str:
        return types.type_name(type_) + types.comment(type_)

    def column_sql(self, column: Column, keys: Sequence[Sequence[str]]) -> str:
        sql = super().column_sql(column, keys)
        if key := next((key for key in keys if column.name in key), None):
            size = min(255, 750 // len(key))  # A key holds 3,072 bytes.
            return sql.replace("longtext", f"varchar({size})").replace("longblob", f"varbinary({size})")
        return sql

    def definition(self, columns: list[Column], keys: Sequence[Sequence[str]]) -> str:
        return f"{super().definition(columns, keys)} ENGINE = InnoDB COLLATE {self._collation}"

    def create(self, table: Table, columns: list[Column], keys: Sequence[Sequence[str]] = ()) -> None:
        if self._is_rehearsal:
            self._create_temporary(table, self.definition(columns, keys))
        else:
            super().create(table, columns, keys)

    def renew(self, table: Table, columns: list[Column], *, lasting: bool) -> None:
        if lasting and not self._is_rehearsal:
            return super().renew(table, columns, lasting=lasting)
        if table.sql in self._temporary:
            self.drop(table)
        elif table.exists and not self._is_rehearsal:
            self.execute_aside(f"DROP TABLE {table.sql}")
        self._create_temporary(table, self.definition(columns, ()))

    def create_temporary(self, columns: list[Column], keys: Sequence[list[str]] = ()) -> Table:
        name, staged = f"loadbay_stage_{next(self._serial)}", [self.staged(column) for column in columns]
        table = Table(name, name, staged)
        # CREATE INDEX would commit, and without an index MariaDB compares each row with every other.
        indexes = "".join(f"KEY ({', '.join(self._key_part(table.column(n)) for n in key)}), " for key in keys)
        self._create_temporary(table, f"({indexes}{self.definition(staged, ())[1:]}")
        return table

    def _key_part(self, column: Column) -> str:
        is_long = re.match(r"\w*(text|blob)|var(char|binary)\([0-9]{3}", column.native)
        return self.quote(column.name) + ("(100)" if is_long else "")

    def _create_temporary(self, table: Table, definition: str) -> None:
        """It commits nothing, hides a lasting table of its name, and ends with the connection."""
        self.execute(f"CREATE TEMPORARY TABLE {table.sql} {definition}")
        self._temporary.add(table.sql)

    def index(self, table: Table, names: list[str]) -> None:
        """A stage is created with its indexes."""

    def drop(self, table: Table) -> None:
        if table.sql not in self._temporary:
            return super().drop(table)
        self._temporary.remove(table.sql)
        self.execute(f"DROP TEMPORARY TABLE {table.sql}")

    def staged(self, column: Column) -> Column:
        return Column(column.name, column.type, native=types.staged_type(column))

    def misfits(self, column: Column, values: pl.Series) -> tuple[pl.Series, str] | None:
        """A set would take a number for a bit mask, ignore case and drop a repeat."""
        if not column.native.startswith("set"):
            return None
        members = values.str.split(",")
        known = members.list.set_intersection(pl.Series([types.labels(column.native)]))
        mask = (known.list.len() != members.list.len()) & (values != "")
        return mask.fill_null(False), "the value is not a list of the column's labels, each at most once"

    def comparable(self, column: Column, value: str) -> str:
        if column.type.kind not in ("text", "json", "binary"):
            return value
        value = value if column.type.kind == "binary" else f"CAST(CONVERT({value} USING utf8mb4) AS BINARY)"
        # A sort looks only at the start of a long value.
        return value if 0 < (column.type.length or 0) <= 1000 else f"SHA2({value}, 256)"

    def differs(self, left: str, right: str) -> str:
        return f"NOT ({left} <=> {right})"

    def write(self, table: Table, frames: Iterable[pl.DataFrame]) -> int:
        written = 0
        encode = bulk.encode if self._takes_load_data else lambda *_: None
        with closing(ahead((frame, encode(self, table, frame)) for frame in frames if frame.height)) as loads:
            for frame, load in loads:
                if not written and frame.select(pl.selectors.datetime(time_zone="*")).width:
                    self.execute("SET time_zone = '+00:00'")
                written += self._load(load) if load else self._insert_values(table, frame)
        return written

    def _load(self, load: bulk.Load) -> int:
        with self._talking():
            taken, warnings = bulk.send(self.connection, load)
        self._refuse_if_warned(warnings)
        return taken

    def _insert_values(self, table: Table, frame: pl.DataFrame) -> int:
        rows = bulk.sendable(frame)
        step, escape = max(int(len(rows) * 500_000 / (rows.estimated_size() + 1)), 1), self.connection.escape
        return sum(
            self.insert(table, frame.columns, f"VALUES {','.join(escape(row) for row in part.iter_rows())}")
            for part in rows.iter_slices(step)
        )

    def insert(self, table: Table, names: Iterable[str], rows: str, parameters: Sequence[Any] = ()) -> int:
        inserted = super().insert(table, names, rows, parameters)
        self._refuse_if_warned(self.query("SELECT @@warning_count")[0][0])
        return inserted

    def update(self, table: Table, stage: Table, assignments: dict[str, str], match: str, condition: str) -> int:
        updated = super().update(table, stage, assignments, match, condition)
        self._refuse_if_warned(self.query("SELECT @@warning_count")[0][0])
        return updated

    def clear(self, table: Table) -> int:
        """InnoDB checks a key row by row, so a table's links to itself go first."""
        links = [name for key in table.foreign_keys if key.parent == table.sql for name in key.columns]
        if cleared := [f"{self.quote(name)} = NULL" for name in links if table.column(name).nullable]:
            self.execute(f"UPDATE {table.sql} SET {', '.join(cleared)}")
        return super().clear(table)

    def _refuse_if_warned(self, count: int) -> None:
        """A warning is how the server says that it has changed a value or left out a row."""
        warnings = self.query("SHOW WARNINGS") if count else []
        for _, number, words in warnings:
            if number not in _HARMLESS_WARNINGS:
                raise refusal(number, words)
        if count > len(warnings):
            raise Refused(Code.REFUSED, "the database warned about it")

    def call(self, procedure: str) -> None:
        self.execute(f"CALL {'.'.join(self.quote(part) for part in split_name(procedure) if part)}()")

    def cancel(self) -> None:
        with suppress(LoadbayError):
            self.execute_aside(f"KILL QUERY {self.connection.thread_id()}")

    def close(self) -> None:
        if self.connection.open:
            self.connection.close()
