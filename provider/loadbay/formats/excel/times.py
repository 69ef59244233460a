"""The microseconds of stored times, which calamine rounds to milliseconds, told apart from the noise of arithmetic."""

from datetime import datetime

import polars as pl

from loadbay.records.render import as_text

_MILLISECOND, _SECOND, _HOUR, _DAY = 10**3, 10**6, 3_600 * 10**6, 86_400 * 10**6
_NOISE = 9
"""In microseconds, the last of the 15 digits that a spreadsheet keeps of a serial of today."""
_MOST_DRIFT = 10 * _MILLISECOND
_LAST_DAY = 100_000
"""From this day on, in 2173, the same digit is ten times as much, and serials no longer hold microseconds."""


def may_be_finer(serial: pl.Expr) -> pl.Expr:
    """False for whole seconds, and so for nearly every cell of most workbooks."""
    return (serial.abs() < _LAST_DAY) & (_off(_micros(serial), _SECOND) > _NOISE / 2)


def finer_times(cells: pl.DataFrame, *, is_1904: bool) -> pl.DataFrame:
    """Of cells with a `row`, a `column`, a `serial` and `is_span`, the `text` of those that calamine gets wrong."""
    serial, micros = pl.col("serial"), pl.col("micros")
    cells = cells.filter(may_be_finer(serial)).with_columns(micros=_micros(serial))
    off = _off(micros, _SECOND)
    # Each step of a fill-down adds its own small error, so the errors rise from nothing without a gap.
    drifts = (off.min() <= _NOISE) & (off.sort().diff().max() <= _NOISE) & (off.max() < _MOST_DRIFT)
    unit = (
        pl.when((off <= _NOISE) | drifts.over("column"))
        .then(_SECOND)
        .when((_off(micros, _MILLISECOND).max() <= _NOISE).over("column"))
        .then(_MILLISECOND)
        .otherwise(1)
    )
    exact = pl.col("exact")
    is_as_calamine = (exact % _MILLISECOND == 0) & ((exact - micros).abs() <= _NOISE)
    cells = cells.with_columns(exact=_rounded(micros, unit)).filter(~is_as_calamine)
    return cells.select("row", "column", text=_text(cells, is_1904))


def _text(cells: pl.DataFrame, is_1904: bool) -> pl.Expr:
    serial, micros = pl.col("serial"), cells["exact"]
    # The 1900 system counts a 29 February that never was.
    start = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
    counted = micros + _DAY * ((cells["serial"] < 60) & (not is_1904)).cast(pl.Int64)
    moment = pl.lit(as_text(counted.cast(pl.Duration("us")) + start))
    hours = pl.lit((micros // _HOUR).cast(pl.String).str.zfill(2))
    span = pl.when(serial < 0).then("-" + hours).otherwise(hours) + moment.str.slice(len("1900-01-01 00"))
    return pl.when("is_span").then(span).when(serial < 1).then(moment.str.slice(len("1900-01-01 "))).otherwise(moment)


def _micros(serial: pl.Expr) -> pl.Expr:
    """The days are taken apart, since a float cannot hold the whole product exactly."""
    days = serial.abs().floor()
    return days.cast(pl.Int64, strict=False) * _DAY + ((serial.abs() - days) * _DAY).round().cast(
        pl.Int64, strict=False
    )


def _rounded(micros: pl.Expr, unit: pl.Expr | int) -> pl.Expr:
    return (micros + unit // 2) // unit * unit


def _off(micros: pl.Expr, unit: int) -> pl.Expr:
    return (micros - _rounded(micros, unit)).abs()
