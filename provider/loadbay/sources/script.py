"""What a function returns or yields, as a source: pandas, polars or Arrow data."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa

from loadbay.formats.arrow_columns import from_arrow
from loadbay.formats.reading import Reading
from loadbay.options.errors import DataError, OptionError
from loadbay.options.types import Type
from loadbay.records.batch import BATCH_ROWS, Batch, numbered
from loadbay.records.convert import type_of
from loadbay.records.render import as_text, is_far
from loadbay.sources.base import Source
from loadbay.sources.values import Types, column, framed, settled, widen

_Column = tuple[pl.Series, Type | None]


def script_source(result: Any) -> Source:
    def batches(reading: Reading) -> Iterator[Batch]:
        types: Types = {}
        reading.columns_vary, reading.case_sensitive, done = True, True, 0
        for frame, seen in map(framed, _tables(result)):
            widen(types, seen)
            source.types.update(settled(types))
            for start in range(0, max(frame.height, 1), BATCH_ROWS):
                part = frame.slice(start, BATCH_ROWS)
                yield Batch(part, numbered(done + start + 1, part.height))
            done += frame.height

    source = Source(batches, varies=True)
    return source


def _tables(data: Any, is_item: bool = False) -> Iterator[list[_Column]]:
    if type(data).__name__ == "DataFrame" and hasattr(data, "iloc"):
        yield _from_pandas(data)
    elif isinstance(data, pl.DataFrame):
        yield [_from_polars(values) for values in data]
    elif isinstance(data, pl.LazyFrame):
        yield from _tables(chain([data.clear().collect()], data.collect_batches()))
    elif isinstance(data, pa.Table | pa.RecordBatch):
        _check_names(data.column_names)
        yield [_from_arrow(name, values) for name, values in zip(data.column_names, data.columns, strict=True)]
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes | dict) and not is_item:
        for item in data:
            yield from _tables(item, is_item=True)
    else:
        raise OptionError(f"The function gave a {type(data).__name__}. Return or yield pandas, polars or Arrow tables.")


def _from_pandas(table: Any) -> list[_Column]:
    # A named index holds data, such as the keys of a groupby.
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(levels) if levels else table
    _check_names([str(name) for name in table.columns])
    return [_from_pandas_column(str(name), values) for name, values in table.items()]


def _from_pandas_column(name: str, values: Any) -> _Column:
    if values.dtype == object:
        # Arrow would make one type of mixed values, or one struct of unlike dicts.
        present = zip(values.tolist(), values.isna().tolist(), strict=True)
        return column(name, [None if is_null else _unboxed(value) for value, is_null in present])
    if values.dtype.name.startswith(("period", "interval", "complex")):
        values = values.astype("string")
    return _from_arrow(name, pa.array(values, from_pandas=True))


def _unboxed(value: Any) -> Any:
    """A numpy value as Python's own. A numpy date would lose its type."""
    is_numpy = type(value).__module__ == "numpy"
    return (str(value) if value.dtype.kind == "M" else value.tolist()) if is_numpy else value


def _from_arrow(name: str, values: Any) -> _Column:
    if pa.types.is_decimal256(values.type):
        return pl.Series(name, values.cast(pa.string())), Type("decimal")
    series, is_lost = from_arrow(name, values)
    if is_lost.any():
        # As text, they reach the converter, which rejects them.
        text = pl.Series(values.cast(pa.string()) if series.dtype == pl.Time else values)
        return as_text(text).alias(name), type_of(series.dtype)
    return (series, Type("uuid")) if values.type == pa.uuid() else _from_polars(series)


def _from_polars(values: pl.Series) -> _Column:
    if values.dtype == pl.Object:
        return column(values.name, values.to_list())
    type_ = None if values.dtype == pl.Null else type_of(values.dtype)
    is_text = values.dtype.is_nested() or (values.dtype in (pl.Date, pl.Datetime) and is_far(values).any())
    return as_text(values) if is_text else values, type_


def _check_names(names: list[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise DataError(f"The table has two columns named {twice[0]!r}. Rename one.")
