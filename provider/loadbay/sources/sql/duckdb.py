"""DuckDB, as a stream of Arrow batches. Types that Arrow or polars would alter are selected as text."""

import re
from collections.abc import Iterator, Sequence, Sized
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from loadbay.destinations import Database
from loadbay.options.errors import LoadbayError, ServiceError, TransientError
from loadbay.options.types import TEXT, Type
from loadbay.records.batch import BATCH_ROWS
from loadbay.records.convert.patch import each, patch
from loadbay.sources.sql.engine import Engine, Selected
from loadbay.sources.sql.query import Query
from loadbay.sources.values import Types

_AS_TEXT, _AS_JSON = "CAST({} AS VARCHAR)", "to_json({})"
_NOT_FINITE = "-?Infinity|NaN"
_TYPES = {
    r".*\]": ("list", _AS_JSON),
    r"(STRUCT|MAP)\(.*": ("record", _AS_JSON),
    "U?(TINYINT|SMALLINT|INTEGER)|BIGINT": ("integer", "{}"),
    "UBIGINT|U?HUGEINT|BIGNUM": ("decimal", _AS_TEXT),
    "FLOAT|DOUBLE": ("float", "{}"),
    "BOOLEAN": ("boolean", "{}"),
    "VARCHAR": ("text", "{}"),
    "BLOB": ("binary", "{}"),
    "JSON": ("json", _AS_TEXT),
    "UUID": ("uuid", _AS_TEXT),
    "DATE": ("date", _AS_TEXT),
    "TIME(_NS)?": ("time", _AS_TEXT),
    r"TIMESTAMP(_\w+)?": ("timestamp", _AS_TEXT),
    "TIMESTAMP WITH TIME ZONE": ("timestamptz", "CAST(timezone('UTC', {}) AS VARCHAR) || '+00'"),
}


def connect(database: Database) -> "Duckdb":
    engine = Duckdb(None)
    with engine.translated():
        path = (database.url or "").partition(":///")[2]
        engine.connection = database.connect() if database.connect else duckdb.connect(path, read_only=True)
    return engine


class Duckdb(Engine):
    name, explain = "DuckDB", "EXPLAIN"

    def selected(self, description: Any) -> Selected:
        name, native = description[0], str(description[1])
        if re.fullmatch(r"DECIMAL\(\d+,\d+\)", native):
            return Selected(name, Type.parse(native))
        found = (form for pattern, form in _TYPES.items() if re.fullmatch(pattern, native, re.DOTALL))
        kind, exact = next(found, (str(TEXT), _AS_TEXT))
        return Selected(name, Type.parse(kind), exact)

    def chunks(self, query: Query) -> Iterator[Sized]:
        text, values = query.bound(self.marker)
        with self.translated():
            yield from self.connection.sql(text, params=values).to_arrow_reader(BATCH_ROWS)

    def frame(self, chunks: Sequence[Any], columns: list[Selected]) -> tuple[pl.DataFrame, Types]:
        if not chunks:
            return super().frame(chunks, columns)
        frame = pl.DataFrame(pa.Table.from_batches(chunks))
        nested = (_as_valid_json(frame[column.name]) for column in columns if column.exact == _AS_JSON)
        return frame.with_columns(nested), {column.name: column.type for column in columns}

    def primary_key(self, table: str) -> list[str]:
        return [row[0] for row in self.rows(Query(f"DESCRIBE {self.table_sql(table)}")) if row[3] == "PRI"]

    def estimate(self, query: Query, table: str | None) -> int | None:
        return self.count(query) if table else None

    def translate(self, error: Exception) -> LoadbayError:
        words = str(error).splitlines()[0]
        if re.match("(Conversion|Out of Range|Invalid Input) Error", words):
            return self.bad_value(words.partition(":")[0])
        if isinstance(error, duckdb.IOException | duckdb.ProgrammingError):
            return (TransientError if "lock" in words else ServiceError)(f"DuckDB: {words}")
        return super().translate(error)


def _as_valid_json(text: pl.Series) -> pl.Series:
    """DuckDB writes NaN and infinity bare. They become strings, as in PostgreSQL's JSON."""

    def quoted(value: str) -> str:
        return re.sub(rf'("(?:[^"\\]|\\.)*")|{_NOT_FINITE}', lambda match: match[1] or f'"{match[0]}"', value)

    rows = text.str.contains(_NOT_FINITE).arg_true()
    return patch(text, rows, each(text.gather(rows), quoted, pl.String()))
