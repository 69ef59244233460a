"""A field's own constraints, checked on converted values."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

import polars as pl

from loadbay.options.errors import OptionError
from loadbay.options.schema import Field, Scalar
from loadbay.options.types import Type
from loadbay.records.codes import Code
from loadbay.records.convert.patch import each, patch, whole
from loadbay.records.convert.values import PLAIN, convert_values
from loadbay.records.render import as_text, without_padding

_IN_UTC = PLAIN.model_copy(update={"timezone": "UTC"})


def violations(
    field: Field, type_: Type, source: pl.Series, values: pl.Series
) -> Iterator[tuple[pl.Series, Code, str]]:
    """For each constraint, the rows that break it."""
    if field.pattern:
        yield ~search(as_text(source), whole(field.pattern)), Code.PATTERN, "the value does not match the pattern"
    if field.allowed is not None:
        allowed = _comparable(_constants(field, field.allowed, type_), type_).implode()
        yield ~_comparable(values, type_).is_in(allowed), Code.NOT_ALLOWED, "the value is not one of those allowed"
    if field.min is not None:
        yield _compare(values, _constants(field, [field.min], type_), type_) < 0, Code.OUT_OF_RANGE, (
            f"the value is below the minimum, {field.min}"
        )  # fmt: skip
    if field.max is not None:
        yield _compare(values, _constants(field, [field.max], type_), type_) > 0, Code.OUT_OF_RANGE, (
            f"the value is above the maximum, {field.max}"
        )  # fmt: skip


def search(text: pl.Series, pattern: str) -> pl.Series:
    """Where a user's regular expression finds a match."""
    try:
        return text.str.contains(pattern)
    except pl.exceptions.ComputeError:
        # Look-arounds and back-references need Python's engine.
        compiled = re.compile(pattern.replace(r"\z", r"\Z"))
        return each(text, lambda value: compiled.search(value) is not None, pl.Boolean())


def _constants(field: Field, given: Sequence[Scalar], type_: Type) -> pl.Series:
    loose = Type(type_.kind, bits=type_.bits if type_.kind == "float" else 64)
    values = convert_values(pl.Series([str(value) for value in given], dtype=pl.String), loose, _IN_UTC)
    if values.has_nulls():
        raise OptionError(f"A constraint of the field {field.name!r} is not of its type, {type_}.")
    return values


def _comparable(values: pl.Series, type_: Type) -> pl.Series:
    if type_.kind == "decimal":
        return without_padding(as_text(values))
    return values.cast(pl.Int64) if type_.kind == "integer" else values


def _compare(values: pl.Series, bound: pl.Series, type_: Type) -> pl.Series:
    """-1, 0 or 1 for each value."""
    if type_.kind != "decimal":
        return (values > bound).cast(pl.Int8) - (values < bound).cast(pl.Int8)
    # Rounding to floats keeps the order, so only ties need exact arithmetic.
    text, limit = as_text(values), Decimal(bound[0])
    signs = _compare(text.cast(pl.Float64), bound.cast(pl.Float64), Type("float"))
    ties = (signs == 0).arg_true()
    return patch(signs, ties, each(text.gather(ties), lambda value: int(Decimal(value).compare(limit)), pl.Int8()))
