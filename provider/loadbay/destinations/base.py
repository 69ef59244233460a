"""The protocol of a destination. The standard SQL is here; a database's module overrides what it spells otherwise."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import polars as pl

from loadbay.destinations.table import Column, Table
from loadbay.options.errors import LoadbayError, OptionError, PermanentError
from loadbay.options.types import Type
from loadbay.records.batch import Reject
from loadbay.records.codes import Code


class Refused(PermanentError):
    """The database refused a row. `detail` holds its own words, which can hold values."""

    name = "a constraint"

    def __init__(self, code: Code, message: str, detail: str = "", column: str | None = None) -> None:
        super().__init__(message)
        self.code, self.detail, self.column = code, detail, column

    @classmethod
    def for_error(cls, code: Code, name: str, detail: str = "", column: str | None = None) -> "Refused":
        """Where the error's name or number is all that may be shown."""
        refusal = cls(code, f"the database refused it: {name}", detail, column)
        refusal.name = name
        return refusal

    def of(self, number: int) -> Reject:
        return Reject(number, self.code, str(self), column=self.column, detail=self.detail)


class Destination(ABC):
    """One connection. Every driver error leaves it as `Refused`, `TransientError` or `ServiceError`."""

    begin_sql = "BEGIN"
    insert_sql = "INSERT INTO {table} ({columns}) {rows}"
    update_sql = "UPDATE {table} AS t SET {assignments} FROM {stage} AS s WHERE {match} AND {condition}"
    assigned = ""
    """What stands before the name of a column that `update_sql` sets."""
    stages_everything = True
    """A stage takes every converted value as it is."""
    commits_ddl = False
    """Other runs see a new table before its transaction commits, and it may vanish again."""
    unsized_decimal: tuple[int, int] | None = None
    """The digits before and after the point of a new decimal with no size, if they are limited."""

    def __init__(self) -> None:
        self._depth = 0
        self._serial = count(1)

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Run one statement, and count the rows it changed."""

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def describe(self, name: str) -> Table:
        """A table by the name that a user wrote. One that does not exist has no columns."""

    @abstractmethod
    def type_sql(self, type_: Type) -> str:
        """The column type that holds every value of this type exactly."""

    @abstractmethod
    def write(self, table: Table, frames: Iterable[pl.DataFrame]) -> int:
        """Bulk-insert frames whose columns are the table's by name, and count the rows that the database took."""

    @abstractmethod
    def lock(self, name: str, *, shared: bool) -> None:
        """Wait for other loads into this table, which need not exist, and hold them off until the commit."""

    @abstractmethod
    def close(self) -> None: ...

    def cancel(self) -> None:  # noqa: B027
        """Stop the running statement, where the driver can. It is called from another thread."""

    def marker(self, position: int) -> str:
        """The placeholder of a bound parameter, counted from 1."""
        return "?"

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def quoted(self, names: Iterable[str], prefix: str = "") -> str:
        return ", ".join(prefix + self.quote(name) for name in names)

    def unquoted(self, name: str) -> str:
        """The name that the database sees when SQL writes this one without quotes."""
        return name

    def folded(self, name: str) -> str:
        """The same for two names that the database takes for one column."""
        return name

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit at the end, or roll back on any exception. Inside another, it is a savepoint."""
        depth = self._depth
        self._begin(depth)
        self._depth += 1
        try:
            yield
            self._commit(depth)
        except BaseException as error:
            # If the rollback fails, nothing may carry on as if only a row had been refused.
            with suppress(*([] if isinstance(error, Refused) else [LoadbayError])):
                self._rollback(depth)
            raise
        finally:
            self._depth -= 1

    def _begin(self, depth: int) -> None:
        self.execute(f"SAVEPOINT loadbay_{depth}" if depth else self.begin_sql)

    def _commit(self, depth: int) -> None:
        self.execute(f"RELEASE SAVEPOINT loadbay_{depth}" if depth else "COMMIT")

    def _rollback(self, depth: int) -> None:
        self.execute(f"ROLLBACK TO SAVEPOINT loadbay_{depth}" if depth else "ROLLBACK")
        if depth:
            self._commit(depth)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Undo everything at the end, the transactions inside included."""
        with suppress(_Undo), self.transaction():
            yield
            raise _Undo

    def create(self, table: Table, columns: list[Column], keys: Sequence[Sequence[str]] = ()) -> None:
        self.execute(f"CREATE TABLE {table.sql} {self.definition(columns, keys)}")

    def definition(self, columns: list[Column], keys: Sequence[Sequence[str]]) -> str:
        """The first of `keys` is the primary key; the others are unique."""
        seen: dict[str, str] = {}
        for column in columns:
            if (other := seen.setdefault(self.folded(column.name), column.name)) != column.name:
                raise OptionError(
                    f"The database cannot tell the columns {other!r} and {column.name!r} apart. Rename one in a schema."
                )
        parts = [f"{self.quote(c.name)} {self.column_sql(c, keys)}{' NOT NULL' * (not c.nullable)}" for c in columns]
        parts += [f"{'UNIQUE' if at else 'PRIMARY KEY'} ({self.quoted(key)})" for at, key in enumerate(keys)]
        return f"({', '.join(parts)})"

    def column_sql(self, column: Column, keys: Sequence[Sequence[str]]) -> str:
        return column.native or self.type_sql(column.type)

    def renew(self, table: Table, columns: list[Column], *, lasting: bool) -> None:
        """Make it an empty table with these columns. Unless it is `lasting`, it is dropped before the commit."""
        if table.exists:
            self.drop(table)
        self.create(table, columns)

    def create_temporary(self, columns: list[Column], keys: Sequence[list[str]] = ()) -> Table:
        """A table with no constraints, for columns of another. Its rows will be looked up by `keys`."""
        name, staged = f"loadbay_stage_{next(self._serial)}", [self.staged(column) for column in columns]
        self.execute(f"CREATE TEMPORARY TABLE {name} {self.definition(staged, ())}")
        return Table(name, name, staged)

    def drop(self, table: Table) -> None:
        self.execute(f"DROP TABLE {table.sql}")

    def staged(self, column: Column) -> Column:
        """The column in a stage, where the database must accept every converted value."""
        return Column(column.name, column.type, native=column.native)

    def misfits(self, column: Column, values: pl.Series) -> tuple[pl.Series, str] | None:
        """A mask of the values that it would change unasked, and why. A table that can have any takes no bulk."""
        return None

    def respell_keys(self, stage: Table, table: Table, keys: list[str]) -> None:  # noqa: B027
        """Make equal keys match, where the database compares their spelling."""

    def unstaged(self, column: Column, value: str) -> str:
        """A staged value as its column's own type."""
        return value

    def comparable(self, column: Column, value: str) -> str:
        """A value in a form that can be sorted, and that equals another only if it is exactly the same."""
        return value

    def magnitude(self, column: Column, value: str) -> str:
        """A value in a form in which a later version is greater."""
        return value

    def differs(self, left: str, right: str) -> str:
        return f"{left} IS DISTINCT FROM {right}"

    def index(self, table: Table, names: list[str]) -> None:
        self.execute(f"CREATE INDEX loadbay_index_{next(self._serial)} ON {table.sql} ({self.quoted(names)})")

    def expect_lookups(self, table: Table, names: list[str]) -> None:  # noqa: B027
        """A subquery is about to look up this stage for each row, which most planners turn into a join."""

    def analyze(self, table: Table) -> None:  # noqa: B027
        """Tell the planner about a freshly filled stage."""

    def update(self, table: Table, stage: Table, assignments: dict[str, str], match: str, condition: str) -> int:
        """Update the table `t` from the stage `s`, where their keys `match`."""
        sets = ", ".join(f"{self.assigned}{self.quote(name)} = {value}" for name, value in assignments.items())
        parts = {"table": table.sql, "stage": stage.sql, "assignments": sets, "match": match, "condition": condition}
        return self.execute(self.update_sql.format_map(parts))

    def insert(self, table: Table, names: Iterable[str], rows: str, parameters: Sequence[Any] = ()) -> int:
        """Insert the rows of a SELECT or VALUES clause."""
        return self.execute(self.insert_sql.format(table=table.sql, columns=self.quoted(names), rows=rows), parameters)

    def clear(self, table: Table) -> int:
        """Delete every row, and count them."""
        return self.execute(f"DELETE FROM {table.sql}")

    def is_empty(self, table: Table) -> bool:
        return not self.query(f"SELECT 1 FROM {table.sql} LIMIT 1")

    def check_deferred(self, tables: list[Table]) -> None:  # noqa: B027
        """Raise `Refused` now for what would otherwise only fail the commit. No tables means any."""

    def guard_transactions(self) -> None:  # noqa: B027
        """The user's code will run in the coming transactions, and must not be able to commit them."""

    def run(self, script: str) -> None:
        """Run the user's SQL, which may hold several statements."""
        self.execute(script)

    def call(self, procedure: str) -> None:
        raise OptionError("This database has no stored procedures. Give Staging(sql=...) in their place.")


def lock_key(name: str) -> int:
    """A table's name as the number that a database locks."""
    return int.from_bytes(hashlib.sha256(f"loadbay {name}".encode()).digest()[:8], signed=True)


class _Undo(Exception):
    pass
