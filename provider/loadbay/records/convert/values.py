"""One column to one type. Typed input goes through its plain text, so that there is one set of rules."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import polars as pl

from loadbay.options.notation import Notation
from loadbay.options.types import Type
from loadbay.records.convert import numbers, temporal
from loadbay.records.convert.patch import each, first_of, whole
from loadbay.records.render import as_text, only

PLAIN = Notation.model_construct(decimal=".")
"""The notation of `as_text`."""

_FIXED_DTYPES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "time": pl.Time(),
    "timestamp": temporal.LOCAL,
    "timestamptz": temporal.INSTANT,
    "binary": pl.Binary(),
}


def dtype_of(type_: Type) -> pl.DataType:
    """How a batch holds a type. JSON, UUIDs, nested values and decimals with no fixed scale are text."""
    match type_.kind:
        case "integer":
            return numbers.integer_dtype(type_)
        case "decimal":
            return numbers.decimal_dtype(type_)
        case "float":
            return pl.Float32() if type_.bits == 32 else pl.Float64()
    return _FIXED_DTYPES.get(type_.kind, pl.String())


def type_of(dtype: pl.DataType) -> Type:
    """The type that holds every value of a typed column."""
    if isinstance(dtype, pl.Decimal):
        return Type("decimal", precision=dtype.precision, scale=dtype.scale)
    if isinstance(dtype, pl.Datetime):
        return Type("timestamptz" if dtype.time_zone else "timestamp")
    if dtype.is_integer():
        return Type("decimal", precision=38, scale=0) if dtype in (pl.UInt64, pl.Int128) else Type("integer")
    if dtype.is_float():
        return Type("float")
    if dtype.is_nested():
        return Type("record" if dtype == pl.Struct else "list")
    return Type.parse(next((kind for kind, fixed in _FIXED_DTYPES.items() if dtype == fixed), "text"))


def convert_values(values: pl.Series, type_: Type, notation: Notation = PLAIN, format_: str | None = None) -> pl.Series:
    """The values as `dtype_of(type_)`, with null for each that the type cannot hold exactly."""
    if values.null_count() == len(values):
        return pl.Series(values.name, dtype=dtype_of(type_)).clear(len(values))
    if values.dtype == pl.String:
        converted = _from_text(values, type_, notation, format_)
    else:
        converted = _from_typed(values, type_, plain_in(notation))
    if type_.labels is not None:
        converted = only(converted, converted.is_in(type_.labels))
    if type_.altered:
        converted = only(converted, ~as_text(converted).str.contains(type_.altered))
    return converted.alias(values.name)


def plain_in(notation: Notation) -> Notation:
    """The plain notation, in this one's time zone."""
    return PLAIN.model_copy(update={"timezone": notation.timezone}) if notation.timezone else PLAIN


def _from_text(text: pl.Series, type_: Type, notation: Notation, format_: str | None) -> pl.Series:
    if type_.kind == "binary":
        return _within_length(_to_binary(text, format_), type_)
    if format_:
        notation = notation.model_copy(update={"date_format": format_, "timestamp_format": format_})
    elif type_.kind == "time" and notation.timestamp_format:
        notation = PLAIN
    return _PARSERS[type_.kind](text, type_, notation)


def _from_typed(values: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    dtype = dtype_of(type_)
    if values.dtype == pl.Binary:
        return _within_length(values, type_) if type_.kind == "binary" else _decoded(values, type_, notation)
    if values.dtype.is_integer() and type_.kind == "integer" and not type_.bounds:
        return values.cast(dtype, strict=False)
    if values.dtype == dtype and dtype != pl.Time and type_.fraction >= 6 and not type_.bounds:
        is_dated = dtype.is_temporal()
        return only(values, values.dt.year().is_between(1, 9999)) if is_dated else values
    is_number = type_.kind in ("integer", "decimal", "float")
    if is_number and values.dtype.is_float():
        return _from_text(_with_all_digits(values), type_, notation, None)
    if is_number and values.dtype == pl.Boolean:
        values = values.cast(pl.Int8)
    if values.dtype.is_nested() and type_.kind not in ("json", "record", "list", "text"):
        return pl.Series(values.name, dtype=dtype).clear(len(values))
    if type_.kind == "binary":
        return _within_length(as_text(values).cast(pl.Binary), type_)
    return _from_text(as_text(values), type_, notation, None)


def _decoded(values: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    """Many writers of Parquet store text as plain bytes."""
    return _from_text(as_text(values) if type_.kind == "uuid" else as_utf8(values), type_, notation, None)


def as_utf8(values: pl.Series) -> pl.Series:
    def decoded(value: Any) -> str | None:
        with suppress(UnicodeDecodeError):
            return str(value, "utf-8")
        return None

    try:
        return values.cast(pl.String)
    except pl.exceptions.ComputeError:
        return each(values, decoded, pl.String())


def _with_all_digits(floats: pl.Series) -> pl.Series:
    """The shortest spelling of a large whole number ends in zeros that the number does not have."""
    integers = floats.cast(pl.Int64, strict=False)
    is_large = integers.is_not_null() & (floats.abs() >= 1 << 24) & (floats.floor() == floats)
    return integers.cast(pl.String).zip_with(is_large, as_text(floats))


def _to_text(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    return _within_length(text, type_)


def _within_length(values: pl.Series, type_: Type) -> pl.Series:
    if type_.length is None:
        return values
    size = values.bin.size() if values.dtype == pl.Binary else values.str.len_chars()
    return only(values, size <= type_.length)


def _to_boolean(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    true, false = ([word.lower() for word in words] for words in (notation.true_values, notation.false_values))

    def exact(words: pl.Series) -> pl.Series:
        is_true = words.is_in(true)
        return only(is_true, is_true | words.is_in(false))

    def quick(words: pl.Series) -> pl.Series:
        is_true = words == true[0]
        return only(is_true, is_true | (words == false[0]))

    return first_of(
        text, quick if true and false else exact, lambda rest: exact(rest.str.strip_chars().str.to_lowercase())
    )


def _to_binary(text: pl.Series, format_: str | None) -> pl.Series:
    if format_ == "base64":
        return text.str.decode("base64", strict=False)
    return text.str.replace(r"\A[\\0]x", "").str.decode("hex", strict=False)


def _to_uuid(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    groups = [f"([0-9a-f]{{{size}}})" for size in (8, 4, 4, 4, 12)]

    def plain(values: pl.Series) -> pl.Series:
        return only(values, values.str.contains(whole("-".join(groups))))

    def spelled(rest: pl.Series) -> pl.Series:
        loose = whole(rf"\s*\{{?{'-?'.join(groups)}\}}?\s*")
        return plain(rest.str.to_lowercase().str.replace(loose, "$1-$2-$3-$4-$5"))

    return first_of(text, plain, lambda rest: plain(rest.str.to_lowercase()), spelled)


def _to_json(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    """The text itself, once it is known to be JSON: parsing and printing could change its numbers."""
    import msgspec

    decode = msgspec.json.Decoder(msgspec.Raw).decode

    def is_json(value: str) -> bool:
        try:
            decode(value)
        except (msgspec.DecodeError, RecursionError):
            return False
        return True

    def all_are_json(values: pl.Series) -> bool:
        """As items of one array. Their lengths show that no value has leaned on its neighbour."""
        try:
            items = msgspec.json.decode(b"[%b]" % values.str.join(",").cast(pl.Binary)[0], type=list[msgspec.Raw])
        except (msgspec.DecodeError, RecursionError):
            return False
        return list(map(len, items)) == values.str.len_bytes().to_list()

    if opening := {"record": r"\A\s*\{", "list": r"\A\s*\["}.get(type_.kind):
        text = only(text, text.str.contains(opening))
    valid = text if all_are_json(text.drop_nulls()) else only(text, each(text, is_json, pl.Boolean()))
    if not type_.unique_keys:
        return valid
    from loadbay.records.trees.json_keys import repeats_a_key

    return only(valid, ~repeats_a_key(valid))


_PARSERS: dict[str, Callable[[pl.Series, Type, Notation], pl.Series]] = {
    "text": _to_text,
    "integer": numbers.to_integer,
    "decimal": numbers.to_decimal,
    "float": numbers.to_float,
    "boolean": _to_boolean,
    "date": temporal.to_date,
    "time": temporal.to_time,
    "timestamp": temporal.to_timestamp,
    "timestamptz": temporal.to_timestamp,
    "uuid": _to_uuid,
    "json": _to_json,
    "record": _to_json,
    "list": _to_json,
}
