"""Frames as rows of bound values, and the proof that they arrived as sent."""

from decimal import Decimal
from typing import Any

import polars as pl

from loadbay.destinations.base import Destination, Refused
from loadbay.destinations.generic.flavors import Flavor
from loadbay.destinations.generic.types import is_text
from loadbay.destinations.stage import NUMBER
from loadbay.destinations.table import Column, Table
from loadbay.records.codes import Code

_ISO: dict[type, str] = {pl.Date: "%Y-%m-%d", pl.Time: "%H:%M:%S%.6f", pl.Datetime: "%Y-%m-%d %H:%M:%S%.6f"}


def bindable(values: pl.Series, column: Column, flavor: Flavor) -> list[Any]:
    if column.type.kind == "timestamptz":
        values = values.dt.convert_time_zone("UTC").dt.to_string(_ISO[pl.Datetime] + "+00:00")
    elif values.dtype.is_temporal():
        values = values.dt.to_string(_ISO[values.dtype.base_type()])
    elif values.dtype == pl.Boolean and flavor.true_is_one:
        values = values.cast(pl.Int8)
    elif column.type.kind == "decimal" and values.dtype == pl.String:
        return [None if text is None else Decimal(text) for text in values]
    return values.to_list()


def read_back(db: Destination, table: Table, frame: pl.DataFrame) -> None:
    """A code page turns the characters that it lacks into others, and no driver says so."""
    number, numbers = db.quote(NUMBER), frame[NUMBER]
    among = f"{number} BETWEEN {numbers.min()!s} AND {numbers.max()!s}"
    for name in (values.name for values in frame if values.dtype == pl.String):
        sent = frame.select(pl.nth(frame.get_column_index(NUMBER), frame.get_column_index(name)))
        sent = sent.filter(frame[name].str.contains(r"[^\x00-\x7f]"))
        if sent.is_empty() or not is_text(table.column(name).native):
            continue
        found = db.query(f"SELECT {number}, {db.quote(name)} FROM {table.sql} WHERE {among}")
        held = {(int(key), text.rstrip(" ")) for key, text in found if text}
        if not held.issuperset((key, text.rstrip(" ")) for key, text in sent.iter_rows()):
            raise Refused(Code.CONVERSION, "the column cannot hold one of its characters", column=name)
