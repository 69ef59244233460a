"""Python values, as drivers and scripts give them, to columns. What has no exact dtype travels as plain text."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec
import polars as pl
import pyarrow as pa

from loadbay.options.errors import DataError
from loadbay.options.types import TEXT, Kind, Type
from loadbay.records.convert import type_of
from loadbay.records.render import as_text

Types = dict[str, Type | None]
"""By column. None until a value has shown the type."""

_NATIVE = {str: pa.large_string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), date: pa.date32()}
_NATIVE |= {bytes: pa.large_binary()}
_KINDS: dict[type, Kind] = {
    bool: "boolean", int: "integer", float: "float", Decimal: "decimal", str: "text", datetime: "timestamp",
    date: "date", time: "time", bytes: "binary", bytearray: "binary", memoryview: "binary", UUID: "uuid",
    dict: "record", list: "list", tuple: "list", timedelta: "text",
}  # fmt: skip
_WIDER: list[tuple[set[Kind], Kind]] = [
    ({"integer", "decimal"}, "decimal"),
    ({"integer", "float"}, "float"),
    ({"integer", "decimal", "float"}, "decimal"),
    ({"date", "timestamp"}, "timestamp"),
    ({"record", "list", "json"}, "json"),
]


def common(types: Iterable[Type | None]) -> Type | None:
    """The type of a column whose values have these."""
    known = {type_ for type_ in types if type_}
    if len(known) <= 1:
        return next(iter(known), None)
    kinds = {type_.kind for type_ in known}
    return next((Type(wider) for group, wider in _WIDER if kinds <= group), TEXT)


def widen(types: Types, more: Types) -> None:
    types.update({name: common([types.get(name), type_]) for name, type_ in more.items()})


def settled(types: Types) -> dict[str, Type]:
    return {name: type_ or TEXT for name, type_ in types.items()}


def kind_type(class_: type) -> Type | None:
    return next((Type(kind) for known, kind in _KINDS.items() if issubclass(class_, known)), None)


def column(name: str, values: Sequence[Any]) -> tuple[pl.Series, Type | None]:
    classes = set(map(type, values)) - {NoneType}
    if not classes:
        return pl.Series(name, dtype=pl.Null).clear(len(values)), None
    try:
        if len(classes) == 1 and (array := _native(next(iter(classes)), values)) is not None:
            series = pl.Series(name, array)
            return series, type_of(series.dtype)
        type_ = common({_value_type(name, value) for value in values if value is not None})
        spell: Callable[[Any], str] = json_text if type_ and type_.kind == "json" else _text
        return pl.Series(name, [None if value is None else spell(value) for value in values], pl.String), type_
    except UnicodeEncodeError:
        raise DataError(f"The column {name!r} holds text that is not valid Unicode. Give it as bytes.") from None
    except TypeError:
        raise DataError(f"The column {name!r} holds a nested value that JSON cannot hold. Convert it.") from None


def framed(columns: Iterable[tuple[pl.Series, Type | None]]) -> tuple[pl.DataFrame, Types]:
    pairs = list(columns)
    return pl.DataFrame([series for series, _ in pairs]), {series.name: type_ for series, type_ in pairs}


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame, in which a column whose dtypes differ is text."""
    dtypes: dict[str, set[pl.DataType]] = {}
    for name, dtype in (item for frame in frames for item in frame.schema.items() if item[1] != pl.Null):
        dtypes.setdefault(name, set()).add(dtype)
    mixed = {name for name, found in dtypes.items() if len(found) > 1}
    alike = [frame.with_columns(as_text(frame[name]) for name in mixed if name in frame) for frame in frames]
    return pl.concat(alike, how="diagonal_relaxed")


def json_text(value: Any) -> str:
    return msgspec.json.encode(_for_json(value)).decode()


def _for_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, float | Decimal):
        # JSON has no NaN or infinity, and an encoder would make them null.
        return msgspec.Raw(_text(value)) if Decimal(value).is_finite() else _text(value)
    return value.hex() if isinstance(value, bytes) else value


def _native(class_: type, values: Sequence[Any]) -> pa.Array | None:
    if class_ is datetime:
        is_naive = {value.tzinfo is None for value in values if value}
        zone = None if True in is_naive else "UTC"
        return pa.array(values, pa.timestamp("us", zone)) if len(is_naive) == 1 else None
    try:
        return pa.array(values, _NATIVE[class_]) if class_ in _NATIVE else None
    except OverflowError:
        return None


def _value_type(name: str, value: Any) -> Type:
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return Type("decimal")
    if isinstance(value, datetime | time) and value.tzinfo:
        return Type("timestamptz") if isinstance(value, datetime) else TEXT
    if type_ := kind_type(type(value)):
        return type_
    raise DataError(f"The column {name!r} holds a {type(value).__name__}, which has no exact form. Convert it.")


def _text(value: Any) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case Decimal() if value.is_finite() and abs(value.adjusted()) < 100:
            return format(value, "f")
        case bytes() | bytearray() | memoryview():
            return value.hex()
        case dict() | list() | tuple():
            return json_text(value)
    return str(value)
