"""MySQL and MariaDB, through an unbuffered cursor whose values stay in the server's own text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
from pymysql.constants import FIELD_TYPE as CODE
from pymysql.constants import FLAG
from pymysql.converters import encoders
from pymysql.cursors import SSCursor

from loadbay.destinations import Database
from loadbay.destinations.base import Refused
from loadbay.destinations.mysql.connection import open_connection, translated
from loadbay.options.types import TEXT, Type
from loadbay.sources.sql.engine import Engine, Selected
from loadbay.sources.sql.query import Query
from loadbay.sources.values import Types

_KINDS = {
    **dict.fromkeys((CODE.TINY, CODE.SHORT, CODE.INT24, CODE.LONG, CODE.LONGLONG, CODE.YEAR), "integer"),
    CODE.FLOAT: "float", CODE.DOUBLE: "float", CODE.DATE: "date", CODE.TIME: "time", CODE.DATETIME: "timestamp",
    CODE.TIMESTAMP: "timestamptz", CODE.JSON: "json", CODE.NULL: "text", CODE.BIT: "integer",
}  # fmt: skip
# The server prints only six digits of a FLOAT.
_EXACT = {CODE.FLOAT: "{} + 0E0", CODE.BIT: "{} + 0"}
_BINARY_CHARSET = 63


def connect(database: Database) -> "Mysql":
    # The server hangs up on a client that is slow to take rows. Only in UTC is every TIMESTAMP one instant.
    settings = "SET time_zone = '+00:00', net_write_timeout = 3600"
    options = {"conv": encoders, "cursorclass": SSCursor, "init_command": settings}
    engine = Mysql(open_connection(database.url or "", **options))
    engine.rows(Query("START TRANSACTION READ ONLY"))
    return engine


class Mysql(Engine):
    name, explain, backslashes = "MySQL", "EXPLAIN", True

    def close(self) -> None:
        # The driver would first fetch the rest of an answer that was not read to its end.
        if result := self.connection._result:
            result.unbuffered_active = False
        super().close()

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def marker(self, position: int) -> str:
        return "%s"

    def exact(self, query: Query, columns: list[Selected], clauses: str = "", **parameters: Any) -> Query:
        # MariaDB ignores the ORDER BY of a subquery that has no LIMIT.
        is_ordered = not clauses and re.search(r"(?is)\border\s+by\b(?!.*\blimit\b)", query.text)
        return super().exact(
            query.within("", f"LIMIT {2**63}") if is_ordered else query, columns, clauses, **parameters
        )

    def frame(self, chunks: Sequence[Any], columns: list[Selected]) -> tuple[pl.DataFrame, Types]:
        frame, types = super().frame(chunks, columns)
        for column in (column for column in columns if frame[column.name].dtype == pl.String):
            if column.type == Type("timestamptz"):
                frame = frame.with_columns(frame[column.name] + "+00")
            if column.exact == _EXACT[CODE.FLOAT]:
                frame = frame.with_columns(frame[column.name].cast(pl.Float64).cast(pl.Float32))
        return frame, types

    def primary_key(self, table: str) -> list[str]:
        query = Query(f"SHOW KEYS FROM {self.table_sql(table)}", backslashes=True)
        return [row[4] for row in self.rows(query) if row[2] == "PRIMARY"]

    def estimate(self, query: Query, table: str | None) -> int | None:
        with self.cursor(query.within("EXPLAIN ")) as cursor:
            at = [description[0] for description in cursor.description].index("rows")
            return max(int(row[at] or 0) for row in cursor.fetchall())

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            with translated():
                yield
        except Refused as refusal:
            raise self.bad_value(refusal.name) from None

    def _structure(self, query: Query) -> list[Selected]:
        with self.cursor(query.select("*", "LIMIT 0")) as cursor:
            # A cursor's description tells neither binary from text nor signed from unsigned.
            return [Selected(f.name, _type(f), _EXACT.get(f.type_code, "{}")) for f in cursor._result.fields]


def _type(field: Any) -> Type:
    is_unsigned = bool(field.flags & FLAG.UNSIGNED)
    if field.type_code == CODE.NEWDECIMAL:
        digits = field.length - bool(field.scale) - (not is_unsigned)
        return Type("decimal", precision=max(digits, field.scale, 1), scale=field.scale)
    if (field.type_code == CODE.LONGLONG and is_unsigned) or (field.type_code, field.length) == (CODE.BIT, 64):
        return Type("decimal", precision=20, scale=0)
    if field.type_code in _KINDS:
        return Type.parse(_KINDS[field.type_code])
    return Type("binary") if field.charsetnr == _BINARY_CHARSET else TEXT
