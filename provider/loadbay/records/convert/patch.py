"""The shape of every conversion: a quick pass over all values, then slower ones over the few that it missed."""

from collections.abc import Callable

import polars as pl

Parser = Callable[[pl.Series], pl.Series]
"""Turns text into typed values, with null for each that it cannot read exactly."""


def first_of(text: pl.Series, quick: Parser, *slower: Parser, worth: str | None = None) -> pl.Series:
    """Give each parser the values that those before it could not read. Only those that match `worth` go on."""
    values = quick(text)
    if not slower or values.null_count() == text.null_count():
        return values
    missed = failed(text, values).arg_true()
    rest = text.gather(missed)
    if worth:
        is_worth = rest.str.contains(worth)
        missed, rest = missed.filter(is_worth), rest.filter(is_worth)
    return patch(values, missed, first_of(rest, *slower)) if len(rest) else values


def failed(text: pl.Series, values: pl.Series) -> pl.Series:
    return values.is_null() & text.is_not_null()


def patch(values: pl.Series, rows: pl.Series, replacements: pl.Series) -> pl.Series:
    """A copy of `values` with other values at these indexes."""
    if replacements.null_count() == len(rows) == values.gather(rows).null_count():
        return values
    if len(rows) == len(values) and rows.is_sorted():
        return replacements.cast(values.dtype).alias(values.name)
    size = len(values)
    order = pl.int_range(size, dtype=pl.UInt32, eager=True)
    order.scatter(rows, pl.int_range(size, size + len(rows), dtype=pl.UInt32, eager=True))
    return pl.concat([values, replacements.cast(values.dtype).alias(values.name)]).gather(order)


def each(text: pl.Series, parse: Callable[[str], object], dtype: pl.DataType) -> pl.Series:
    """Per-value Python, for rare spellings only."""
    return pl.Series(text.name, [None if value is None else parse(value) for value in text], dtype=dtype)


def whole(pattern: str) -> str:
    return rf"\A(?:{pattern})\z"
