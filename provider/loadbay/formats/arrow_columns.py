"""Arrow columns of any type, as the columns that the converter knows."""

from typing import Any

import polars as pl
import pyarrow as pa

from loadbay.options.errors import DataError
from loadbay.options.types import MAX_PRECISION, Type
from loadbay.records.convert import convert_values
from loadbay.records.render import as_text, is_far, only


def from_arrow(name: str, stored: Any) -> tuple[pl.Series, pl.Series]:
    """The values, and the rows that are null in them because their date or time is out of range."""
    values = pl.Series("", stored.cast(_usual(stored.type, name)))
    if stored.type == pa.uuid():
        values = convert_values(as_text(values), Type("uuid"))
    is_lost = pl.Series(dtype=pl.Boolean)
    if values.dtype in (pl.Date, pl.Datetime):
        is_lost = is_far(values)
        values = only(values, ~is_lost)
    elif values.dtype == pl.Time:
        # Polars makes a null of 24:00:00.
        is_lost = values.is_null() & pl.Series(stored.is_valid())
    return values.alias(name), is_lost


def _usual(type_: Any, name: str) -> Any:
    """The type that holds the same values and that the converter knows."""
    is_a = pa.types
    if isinstance(type_, pa.BaseExtensionType):
        return _usual(type_.storage_type, name)
    if is_a.is_dictionary(type_):
        return _usual(type_.value_type, name)
    if is_a.is_map(type_):
        return pa.list_(_usual(pa.struct([type_.key_field, type_.item_field]), name))
    if is_a.is_struct(type_):
        return pa.struct([(field.name, _usual(field.type, name)) for field in type_])
    if is_a.is_union(type_) or is_a.is_interval(type_):
        raise DataError(f"The column {name!r} holds {type_}, which cannot be read. Leave it out in a schema.")
    if is_a.is_nested(type_):
        return pa.large_list(_usual(type_.value_type, name))
    if is_a.is_decimal(type_):
        fits = 0 <= type_.scale <= type_.precision <= MAX_PRECISION
        return pa.decimal128(type_.precision, type_.scale) if fits else pa.string()
    if is_a.is_timestamp(type_) and type_.tz:
        return pa.timestamp(type_.unit, "UTC")
    return pa.date32() if is_a.is_date64(type_) else type_
