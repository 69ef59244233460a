"""A SQL database that answers a lookup."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from typing import Any

import polars as pl

from loadbay.destinations import Database
from loadbay.options.sources import SqlQuery
from loadbay.sources.sql import open_engine
from loadbay.sources.sql.engine import Engine
from loadbay.sources.values import Types


class SqlResponder:
    """Opens a connection for each query that is open at once."""

    def __init__(self, database: Database, options: SqlQuery) -> None:
        self.database, self.options = database, options
        self._engine = open_engine(database)
        self._idle: list[Engine] = [self._engine]
        self._query = self._engine.query(None, options.sql, options.parameters)
        self.names = [name for name in self._query.names if name not in options.parameters]

    def expect(self, samples: dict[str, Any]) -> None:
        query = replace(self._query, parameters=self.options.parameters | samples)
        query.check()
        self._columns = self._engine.structure(query)
        self._query = self._engine.exact(query, self._columns)

    def ask(self, parameters: dict[str, Any]) -> list[Sized]:
        try:
            engine = self._idle.pop()
        except IndexError:
            engine = open_engine(self.database)
        try:
            return list(engine.chunks(replace(self._query, parameters=self.options.parameters | parameters)))
        finally:
            self._idle.append(engine)

    def frame(self, chunks: Sequence[Any]) -> tuple[pl.DataFrame, Types]:
        return self._engine.frame(chunks, self._columns)

    def close(self) -> None:
        for engine in self._idle:
            engine.close()
