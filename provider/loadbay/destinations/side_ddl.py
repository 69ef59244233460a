"""For databases in which CREATE and DROP commit: a second connection runs them, and a rollback drops what was made."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from loadbay.destinations.base import Destination
from loadbay.destinations.table import Column, Table
from loadbay.options.errors import DataError, LoadbayError, OptionError


class SideDdl(Destination):
    """With `commits_ddl` off, it changes nothing."""

    commits_ddl = True

    def __init__(self) -> None:
        super().__init__()
        self._made: list[Table] = []
        self._doomed: dict[str, Table] = {}
        """The open transaction has locks on them, so they are dropped when it ends."""
        self._renewed: dict[str, list[Column]] = {}
        self._is_rehearsal = False

    @abstractmethod
    def execute_aside(self, sql: str) -> None:
        """Run and commit a statement on another connection."""

    def release_locks(self) -> None:
        """Those that outlast the transaction."""

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with super().transaction():
                yield
                if self._depth == 1:
                    # Once the commit is sent, no error can show that it failed.
                    self._made.clear()
        finally:
            if not self._depth:
                self._tidy()

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        self._is_rehearsal = True
        with super().rehearsal():
            yield

    def _tidy(self) -> None:
        unwanted = self._doomed | {table.sql: table for table in self._made}
        self._made, self._doomed, self._renewed = [], {}, {}
        # Without the connection its locks are gone too, and another run may be using the tables.
        with suppress(LoadbayError):
            for table in unwanted.values():
                if self.is_empty(table):
                    self.execute_aside(f"DROP TABLE {table.sql}")
        with suppress(LoadbayError):
            self.release_locks()

    def create(self, table: Table, columns: list[Column], keys: Sequence[Sequence[str]] = ()) -> None:
        if not self.commits_ddl:
            return super().create(table, columns, keys)
        self.execute_aside(f"CREATE TABLE {table.sql} {self.definition(columns, keys)}")
        self._made.append(table)

    def drop(self, table: Table) -> None:
        if not self.commits_ddl:
            return super().drop(table)
        self.execute(f"DELETE FROM {table.sql}")
        self._doomed[table.sql] = table

    def renew(self, table: Table, columns: list[Column], *, lasting: bool) -> None:
        if not self.commits_ddl:
            return super().renew(table, columns, lasting=lasting)
        self._doomed.pop(table.sql, None)
        if table.sql in self._renewed and self._renewed[table.sql] != columns:
            raise DataError(f"{table.name} cannot get other columns within one transaction. Give a schema with types.")
        if table.sql in self._renewed or self._shape(table.columns) == self._shape(columns):
            self.execute(f"DELETE FROM {table.sql}")
        elif table.exists and self._is_rehearsal:
            raise OptionError(f"A dry run cannot give {table.name} other columns. Name another staging table.")
        else:
            if table.exists:
                self.execute_aside(f"DROP TABLE {table.sql}")
            self.create(table, columns)
        self._renewed[table.sql] = columns

    def _shape(self, columns: list[Column]) -> list[tuple[str, str]]:
        return [(column.name, self.type_sql(column.type)) for column in columns]
