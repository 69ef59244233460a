"""Encodes frames for COPY: in binary where every column's wire format is known, else as CSV."""

import io
from typing import NamedTuple

import pgpq
import polars as pl
from arro3.core import DataType, Table  # pyarrow and numpy take longer to import than a small load.

from loadbay.destinations.table import Column
from loadbay.options.types import MAX_PRECISION
from loadbay.records.convert.patch import whole
from loadbay.records.render import as_text

BINARY_HEADER, BINARY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
SAME_ON_THE_WIRE = {
    "smallint", "integer", "bigint", "real", "double precision", "boolean", "date", "bytea", "json",
    "text", "character varying", "bpchar", "citext", "timestamp without time zone", "timestamp with time zone",
}  # fmt: skip
TIME = "time without time zone"


class Encoded(NamedTuple):
    names: tuple[str, ...]
    is_binary: bool
    chunks: list[bytes]


def encode(frame: pl.DataFrame, columns: dict[str, Column]) -> Encoded:
    wired = [_for_binary(values, columns[values.name]) for values in frame]
    if any(values is None for values in wired):
        return Encoded(tuple(frame.columns), False, [_csv(frame)])
    table = Table.from_arrow(pl.DataFrame(wired))
    for at, type_ in enumerate(table.schema.types):
        if type_ == DataType.binary_view():
            table = table.set_column(at, str(at), table.column(at).cast(DataType.large_binary()))
    encoder = pgpq.ArrowToPostgresBinaryEncoder(table.schema)
    encoder.write_header()
    # The encoder holds back what is under a megabyte, and hands it over with its end.
    chunks = [*(encoder.write_batch(batch) for batch in table.to_batches()), encoder.finish().removesuffix(BINARY_END)]
    return Encoded(tuple(frame.columns), True, chunks)


def _for_binary(values: pl.Series, column: Column) -> pl.Series | None:
    """The values in a type that is sent like the column's. The server cannot tell when it is not."""
    if column.native in SAME_ON_THE_WIRE or column.type.labels is not None:
        return values
    if column.native == "numeric":
        return values if values.dtype == pl.Decimal else _with_one_scale(values)
    if column.native == "uuid":
        return values.str.replace_all("-", "", literal=True).str.decode("hex")
    if column.native == "jsonb":
        return ("\x01" + values).alias(values.name)
    if column.native == TIME:
        return values.to_physical() // 1000
    return None


def _with_one_scale(text: pl.Series) -> pl.Series | None:
    """An unbounded numeric keeps the scale that each value is written with."""
    scale = len(str(text.first(ignore_nulls=True)).partition(".")[2])
    pattern = f"-?[0-9]{{1,{MAX_PRECISION - scale}}}" + (rf"\.[0-9]{{{scale}}}" if scale else "")
    is_uniform = scale < MAX_PRECISION and text.str.contains(whole(pattern)).all()
    return text.cast(pl.Decimal(MAX_PRECISION, scale)) if is_uniform else None


def _csv(frame: pl.DataFrame) -> bytes:
    text = [("\\x" + as_text(v)).alias(v.name) if v.dtype == pl.Binary else as_text(v) for v in frame]
    buffer = io.BytesIO()
    # With quotes, empty text stays apart from null, and "\." does not end the data.
    pl.DataFrame(text).write_csv(buffer, include_header=False, quote_style="non_numeric")
    return buffer.getvalue()
