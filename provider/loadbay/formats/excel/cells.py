"""A column of calamine's values as text, in the plain spelling that the converter reads back exactly."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from types import NoneType
from typing import Any

import polars as pl
from python_calamine import CellError

from loadbay.formats.excel.amendments import ERROR, FAULT
from loadbay.records.convert.patch import each, patch
from loadbay.records.render import as_text, only

CELL = pl.Schema({"text": pl.String(), "plain": pl.Boolean(), "fault": FAULT})
"""`plain` marks a typed value. A cell with a `fault` has no value, and `text` is what it shows."""
_NO_FAULT = pl.Series([None], dtype=FAULT)
_DTYPES = {str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean, date: pl.Date, time: pl.Time}


def column_of(values: Sequence[Any], *, trim: bool) -> pl.DataFrame:
    kinds = set(map(type, values)) - {NoneType} or {str}
    texts = {kind: _text(values if len(kinds) == 1 else _only(values, kind), kind) for kind in kinds}
    if str in texts:
        own = texts[str].str.strip_chars() if trim else texts[str]
        texts[str] = only(own, own.ne_missing(""))
    text = reduce(lambda first, second: first.zip_with(first.is_not_null(), second), texts.values())
    plain, fault = texts[str].is_null() if str in texts else text.is_not_null(), _NO_FAULT.new_from_index(0, len(text))
    if CellError in texts:
        fault = fault.scatter(texts[CellError].is_not_null().arg_true(), ERROR)
    return pl.DataFrame({"text": text, "plain": plain, "fault": fault})


def _only(values: Sequence[Any], kind: type) -> list[Any]:
    return [value if type(value) is kind else None for value in values]


def _text(values: Sequence[Any], kind: type) -> pl.Series:
    if kind is CellError:
        return pl.Series([value and value.value for value in values], dtype=pl.String)
    if kind is timedelta:
        return pl.Series([None if value is None else _hours(value) for value in values], dtype=pl.String)
    typed = pl.Series(values, dtype=pl.Datetime("us") if kind is datetime else _DTYPES[kind])
    return _numbers(typed) if kind is float else as_text(typed)


def _numbers(values: pl.Series) -> pl.Series:
    """The shortest digits that give the same float, with no exponent and no `.0`."""
    if ((values.floor() == values) & (values.abs() < 1e15)).all():
        return values.cast(pl.Int64).cast(pl.String)
    text = values.cast(pl.String).str.strip_suffix(".0")
    rows = text.str.contains("e", literal=True).arg_true()
    return patch(text, rows, each(text.gather(rows), lambda number: format(Decimal(number), "f"), pl.String()))


def _hours(span: timedelta) -> str:
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' * (span.days < 0)}{hours:02}{str(rest)[1:]}"
