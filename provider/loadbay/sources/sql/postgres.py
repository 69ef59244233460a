"""PostgreSQL, through COPY as csv: values arrive in the server's own exact text, and none becomes a Python object."""

import select
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import polars as pl
import psycopg
from psycopg.pq import ExecStatus, TransactionStatus

from loadbay.destinations import Database
from loadbay.destinations.base import Refused
from loadbay.destinations.postgres import catalog, destination
from loadbay.destinations.postgres.errors import translated
from loadbay.options.errors import LoadbayError, OptionError
from loadbay.options.types import TEXT, Type
from loadbay.sources.sql.engine import CHUNK_BYTES, Engine, Selected
from loadbay.sources.sql.query import Query
from loadbay.sources.values import Types

_BEGIN = (
    "BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; "
    "SET LOCAL standard_conforming_strings = on"
)
_KINDS = {
    "int2": "integer", "int4": "integer", "int8": "integer", "oid": "integer", "float4": "float", "float8": "float",
    "bool": "boolean", "bytea": "binary", "jsonb": "json", "numeric": "decimal", "money": "decimal",
} | {name: name for name in ("date", "time", "timestamp", "timestamptz", "uuid", "json")}  # fmt: skip
_EXACT = {"float4": "{}::real", "money": "{}::numeric", "timestamptz": "({} AT TIME ZONE 'UTC')::text || '+00'"}
_PARSED = {"integer": pl.Int64, "float": pl.Float64}
_MOST_ROWS = 100_000


@dataclass
class _Lines:
    text: bytearray
    count: int

    def __len__(self) -> int:
        return self.count


def connect(database: Database) -> "Postgres":
    return Postgres(destination.connect(database))


class Postgres(Engine):
    name, explain = "PostgreSQL", "EXPLAIN"

    def __init__(self, server: destination.Postgres) -> None:
        super().__init__(server.connection)
        self.server = server
        self.connection.cursor_factory, self.connection.row_factory = psycopg.ClientCursor, psycopg.rows.tuple_row
        self._merger = psycopg.ClientCursor(self.connection)
        server.execute(_BEGIN)

    def close(self) -> None:
        if self.connection.info.transaction_status == TransactionStatus.ACTIVE:
            self.server.cancel()
        super().close()

    def marker(self, position: int) -> str:
        return "%s"

    def table_sql(self, name: str) -> str:
        table = catalog.describe(self.server, name)
        if not table.exists:
            raise OptionError(f"There is no table {table.name}. Check its name and the connection.")
        return table.sql

    def primary_key(self, table: str) -> list[str]:
        return catalog.describe(self.server, table).primary_key

    def selected(self, description: Any) -> Selected:
        info = psycopg.postgres.types.get(description.type_code)
        if info is None:
            return Selected(description.name, TEXT)
        if info.array_oid == description.type_code:
            return Selected(description.name, Type("list"), "to_json({})")
        type_ = Type.parse(_KINDS.get(info.name, "text"))
        if info.name == "numeric" and description.precision and 0 <= description.scale <= description.precision:
            type_ = Type("decimal", precision=description.precision, scale=description.scale)
        return Selected(description.name, type_, _EXACT.get(info.name, "{}"))

    def estimate(self, query: Query, table: str | None) -> int | None:
        return int(self.rows(query.within("EXPLAIN (FORMAT JSON) "))[0][0][0]["Plan"]["Plan Rows"])

    def chunks(self, query: Query) -> Iterator[Sized]:
        # psycopg's own COPY costs twice as much for each row.
        wire = self.connection.pgconn
        text, values = query.bound(self.marker)
        with self.translated():
            wire.send_query(f"COPY ({self._merger.mogrify(text, values)}\n) TO STDOUT (FORMAT csv)".encode())
            if self._result().status == ExecStatus.COPY_OUT:
                yield from self._lines()
                self._result()
            wire.get_result()

    def frame(self, chunks: Sequence[Any], columns: list[Selected]) -> tuple[pl.DataFrame, Types]:
        kinds = {column.name: (column.type or TEXT).kind for column in columns}
        schema = {name: _PARSED.get(kind, pl.String) for name, kind in kinds.items()}
        # Read as a double, a real's shortest text is another number.
        schema |= {column.name: pl.Float32 for column in columns if column.exact == _EXACT["float4"]}
        # The header keeps a byte order mark in the first value from being taken for the file's.
        header = b",".join(b"c%d" % at for at in range(len(columns))) + b"\n"
        text = b"".join([header, *(chunk.text for chunk in chunks)])
        frame = pl.read_csv(text, schema_overrides=list(schema.values()), new_columns=list(schema), infer_schema=False)
        flags = {name: frame[name] == "t" for name, kind in kinds.items() if kind == "boolean"}
        return frame.with_columns(**flags), {column.name: column.type for column in columns}

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            with translated():
                yield
        except Refused as refusal:
            with suppress(LoadbayError):  # A lookup goes on with its next key.
                self.server.execute(f"ROLLBACK; {_BEGIN}")
            raise self.bad_value(refusal.name) from None

    def _lines(self) -> Iterator[_Lines]:
        take, text, count = self.connection.pgconn.get_copy_data, bytearray(), 0
        while True:
            size, line = take(1)
            if size > 0:
                text += line
                count += 1
                if len(text) > CHUNK_BYTES or count == _MOST_ROWS:
                    yield _Lines(text, count)
                    text, count = bytearray(), 0
            elif size:
                break
            else:
                self._wait()
        if count:
            yield _Lines(text, count)

    def _result(self) -> Any:
        wire = self.connection.pgconn
        while wire.flush():
            select.select([], [wire.socket], [])
        while wire.is_busy():
            self._wait()
        result = wire.get_result()
        if result.status == ExecStatus.FATAL_ERROR:
            wire.get_result()
            raise psycopg.errors.error_from_result(result)
        return result

    def _wait(self) -> None:
        select.select([self.connection.pgconn.socket], [], [])
        self.connection.pgconn.consume_input()
