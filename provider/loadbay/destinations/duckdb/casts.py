"""Tells whether a value that DuckDB casts from text reads back as it was sent."""

import json
from decimal import Decimal
from typing import Any

import polars as pl

from loadbay.destinations.duckdb.catalog import is_nested
from loadbay.options.types import Type
from loadbay.records.convert import convert_values


def read_back_sql(value: str, native: str) -> str:
    typed = f"TRY_CAST({value} AS {native})"
    return f"CAST({f'to_json({typed})' if is_nested(native) else typed} AS VARCHAR)"


def are_changed(sent: pl.Series, back: pl.Series, native: str) -> pl.Series:
    changed = sent.ne_missing(back)
    if not is_nested(native):
        return changed
    # Other text can be the same value: 1 as 1.0, or the FLOAT 0.1 with the digits of a double.
    rows = (changed & back.is_not_null()).arg_true()
    numbers: list[tuple[int, str, float]] = []
    pairs = zip(rows, sent.gather(rows), back.gather(rows), strict=True)
    alike = [row for row, ours, theirs in pairs if _is_alike(_parsed(ours), _parsed(theirs), row, numbers)]
    found = pl.DataFrame(numbers, schema={"row": pl.UInt32, "sent": pl.String, "back": pl.Float64}, orient="row")
    for bits in (bits for name, bits in (("FLOAT", 32), ("DOUBLE", 64)) if name in native):
        exact = convert_values(found["sent"], Type("float", bits=bits)).cast(pl.Float64)
        found = found.filter(exact.ne_missing(found["back"]))
    return changed.scatter(pl.Series(alike, dtype=pl.UInt32), False).scatter(found["row"].unique(), True)


def _parsed(text: str) -> Any:
    return json.loads(text, parse_float=Decimal, parse_int=Decimal, parse_constant=str, object_pairs_hook=tuple)


def _is_alike(sent: Any, back: Any, row: int, numbers: list[tuple[int, str, float]]) -> bool:
    """The same but for numbers that may be floats, which it adds to `numbers`."""
    if type(sent) is not type(back):
        return False
    if isinstance(sent, list | tuple):
        return len(sent) == len(back) and all(_is_alike(*pair, row, numbers) for pair in zip(sent, back, strict=True))
    if isinstance(sent, Decimal) and sent != back and Decimal(repr(float(back))) == back:
        numbers.append((row, str(sent), float(back)))
        return True
    return bool(sent == back)
