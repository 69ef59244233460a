"""Typed values as plain text: the one spelling that the converter reads back to the same value."""

import uuid
from functools import partial
from typing import TypeVar

import polars as pl

Text = TypeVar("Text", pl.Series, pl.Expr)
_FORMATS: dict[type, str] = {pl.Date: "%Y-%m-%d", pl.Time: "%H:%M:%S%.f", pl.Datetime: "%Y-%m-%d %H:%M:%S%.f"}
_DAYS = (-719_162, 2_932_896)
"""The first and the last day of the years 1 to 9999, counted from 1970."""
_PER_DAY = {"days": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def as_text(values: pl.Series) -> pl.Series:
    """Numbers with a point, dates in ISO, instants in UTC, binary in hex, nested values as JSON."""
    dtype = values.dtype
    if dtype == pl.String:
        return values
    if dtype in (pl.Date, pl.Datetime) and (far := is_far(values)).any():
        counted = values.to_physical().cast(pl.String) + f" {_unit(values)} from 1970"
        return counted.zip_with(far, as_text(only(values, ~far)))
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.to_string(_FORMATS[pl.Datetime] + "+00:00")
    if dtype.base_type() in _FORMATS:
        return values.dt.to_string(_FORMATS[dtype.base_type()])
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    if dtype == pl.Binary:
        return values.bin.encode("hex")
    if dtype.is_nested():
        wrapped = _json_objects(values.to_frame("v")).str.strip_prefix('{"v":').str.strip_suffix("}")
        return only(wrapped, values.is_not_null()).alias(values.name)
    return values.cast(pl.String)


def is_far(dates: pl.Series) -> pl.Series:
    """Outside the years 1 to 9999. Databases export `infinity` as the largest number, which polars cannot print."""
    days = dates.to_physical().cast(pl.Int64) // _PER_DAY[_unit(dates)]
    return ~days.is_between(*_DAYS).fill_null(True)


def json_lines(frame: pl.DataFrame) -> pl.Series:
    """Each row as a line of JSON, in bytes. Decimals are strings, so that no reader rounds them."""
    return (_json_objects(frame) + "\n").cast(pl.Binary)


def without_padding(numbers: pl.Series) -> pl.Series:
    """Plain numbers without the zeros that end their fraction."""
    return numbers.str.replace(r"\.0+\z|(\.[0-9]*[1-9])0+\z", "$1")


def defused(text: Text) -> Text:
    """An apostrophe keeps a spreadsheet from running a value as a formula."""
    return text.str.replace(r"\A(\s*[=+\-@]|[\t\r])", "'$1")


def only(values: pl.Series, mask: pl.Series) -> pl.Series:
    """The values, with null wherever `mask` is not true."""
    keeps_all = mask.all() and (not mask.has_nulls() or (mask | values.is_null()).all(ignore_nulls=False))
    return values if keeps_all else values.zip_with(mask, values.clear(1))


def _unit(dates: pl.Series) -> str:
    return getattr(dates.dtype, "time_unit", "days")


def _json_objects(frame: pl.DataFrame) -> pl.Series:
    if all(_is_finite(column.alias("")) for column in frame):
        return _each_for_json(frame, "").to_struct().struct.json_encode()
    # JSON has no NaN or infinity, and would silently make them null. So floats go in as text, the finite ones marked.
    mark = uuid.uuid4().hex
    return _each_for_json(frame, mark).to_struct().struct.json_encode().str.replace_all(f'"{mark}([^"]*)"', "$1")


def _is_finite(values: pl.Series) -> bool:
    if values.dtype == pl.Map:
        return _is_finite(values.map.entries())
    if values.dtype == pl.Struct:
        return all(_is_finite(field.alias("")) for field in values.struct.unnest())
    if values.dtype.is_nested():
        return _is_finite(values.explode())
    return not values.dtype.is_float() or bool(values.is_finite().all())


def _each_for_json(frame: pl.DataFrame, mark: str) -> pl.DataFrame:
    # Polars takes a name such as `^a$` for a pattern, so the values are worked on without theirs.
    return pl.DataFrame([_for_json(mark, column.alias("")).alias(column.name) for column in frame])


def _for_json(mark: str, values: pl.Series) -> pl.Series:
    dtype = values.dtype
    if dtype == pl.Map:
        return _for_json(mark, values.map.entries())
    if isinstance(dtype, pl.Struct) and dtype.fields:
        fields = _each_for_json(values.struct.unnest(), mark)
        return only(fields.to_struct(values.name), values.is_not_null())
    if isinstance(dtype, pl.List | pl.Array):
        items = values.cast(pl.List(dtype.inner))
        inner = _for_json(mark, pl.Series(dtype=dtype.inner)).dtype
        if inner == dtype.inner and not inner.is_nested():
            return items
        return items.list.eval(pl.element().map_batches(partial(_for_json, mark), inner, is_elementwise=True))
    if isinstance(dtype, pl.Datetime):
        return as_text(values).str.replace(" ", "T", literal=True)
    if dtype.is_float() and mark:
        return (mark + as_text(values)).zip_with(values.is_finite(), as_text(values))
    is_native = dtype.is_integer() or dtype.is_float() or dtype in (pl.Boolean, pl.Null, pl.Struct)
    return values if is_native else as_text(values)
