"""Text to dates, times and timestamps. A value that would be cut or shifted becomes null."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial
from zoneinfo import ZoneInfo

import polars as pl

from loadbay.options.errors import OptionError
from loadbay.options.notation import Notation
from loadbay.options.types import Type
from loadbay.records.convert import strptime
from loadbay.records.convert.patch import Parser, first_of, patch, whole
from loadbay.records.render import only

LOCAL, INSTANT = pl.Datetime("us"), pl.Datetime("us", "UTC")
_ISO = "%Y-%m-%d"
_ONE_MEANING = (
    _ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%d. %b %Y",
    "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y", "%Y-%b-%d",
)  # fmt: skip
_COMPACT = ("%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%S%z")
_USUAL_TIMES = (" %H:%M:%S", "T%H:%M:%S", " %H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.f")
_USUAL_ZONED = ("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z")
_FEW = 500
_LAST_TABULATED_YEAR = 2099


def to_date(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    formats = _formats(notation.date_format)

    def spelled(format_: str, rest: pl.Series) -> pl.Series:
        local, offset = _parts(rest, _with_optional_time(format_))
        return only(local.dt.date(), (local.dt.truncate("1d") == local) & offset.is_null())

    def slow(rest: pl.Series) -> pl.Series:
        # What has the usual shape and was not read is a day that does not exist.
        if gate := _gate(formats[0], pl.Date()):
            rest = only(rest, ~rest.str.contains(gate))
        return _in_any(rest, formats, spelled, pl.Date())

    return first_of(text, lambda every: _gated(every, formats[0], pl.Date()), slow)


def to_time(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    def spelled(rest: pl.Series) -> pl.Series:
        own = notation.timestamp_format
        local, offset = _parts(rest, strptime.groups_pattern(own) if own else f"T?{strptime.CLOCK}", needs_date=False)
        return only(_within_fraction(local, type_).dt.time(), offset.is_null())

    if notation.timestamp_format:
        return spelled(text)
    return first_of(text, lambda every: _gated(every, "%H:%M:%S", pl.Time()), spelled)


def to_timestamp(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    formats = _formats(notation.timestamp_format, notation.date_format)
    zone = notation.timezone

    def from_local(local: pl.Series) -> pl.Series:
        return local if type_.kind == "timestamp" else to_instant(local, zone)

    def from_instant(instant: pl.Series) -> pl.Series:
        return instant if type_.kind == "timestamptz" else to_local(instant, zone)

    def usual(format_: str, rest: pl.Series) -> pl.Series:
        if format_.endswith("z"):
            return from_instant(_gated(rest, format_, INSTANT))
        return from_local(_gated(rest, format_, LOCAL))

    def spelled(format_: str, rest: pl.Series) -> pl.Series:
        local, offset = _parts(rest, _with_optional_time(format_))
        instant = (local.cast(pl.Int64) - offset).cast(INSTANT)
        return from_local(local).zip_with(offset.is_null(), from_instant(instant))

    first = formats[0]
    quick = [first] if strptime.has_time(first) else [first + time for time in _USUAL_TIMES + _USUAL_ZONED]
    parsers: list[Parser] = [partial(usual, format_) for format_ in quick]
    every = (*formats, *(_COMPACT if first == _ISO else ()))
    parsers.append(lambda rest: _in_any(rest, every, spelled, LOCAL if type_.kind == "timestamp" else INSTANT))
    values = _within_fraction(first_of(text, *parsers, worth="[0-9]{2}"), type_)
    is_shifted = type_.kind != "timestamp" or zone
    return only(values, values.dt.year().is_between(1, 9999)) if is_shifted else values


def to_instant(local: pl.Series, zone: str | None) -> pl.Series:
    """Null without a zone, and for a time that the zone skips or repeats."""
    if zone is None:
        return local.clear(len(local)).cast(INSTANT)
    instants = local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").dt.convert_time_zone("UTC")
    far = _beyond_tables(local)
    return patch(instants, far, pl.Series([_far_instant(value, zone) for value in local.gather(far)], dtype=INSTANT))


def to_local(instants: pl.Series, zone: str | None) -> pl.Series:
    """The wall-clock time in the zone; null without one."""
    if zone is None:
        return instants.clear(len(instants)).cast(LOCAL)
    local = instants.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    far = _beyond_tables(instants)
    naive = instants.gather(far).dt.replace_time_zone(None)
    return patch(local, far, pl.Series([_far_local(value, zone) for value in naive], dtype=LOCAL))


def _beyond_tables(values: pl.Series) -> pl.Series:
    # polars knows no summer time after 2099.
    return values.dt.year().is_between(_LAST_TABULATED_YEAR + 1, 9999).arg_true()


def _far_instant(local: datetime, zone: str) -> datetime | None:
    early, late = (local.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1))
    try:
        return early.astimezone(UTC) if early.utcoffset() == late.utcoffset() else None
    except OverflowError:
        return None


def _far_local(utc: datetime, zone: str) -> datetime | None:
    try:
        return utc.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    except OverflowError:
        return None


def _formats(*given: str | None) -> tuple[str, ...]:
    own = tuple(format_ for format_ in given if format_)
    if not own:
        return _ONE_MEANING
    # ISO stays readable beside any format that cannot be mistaken for it.
    return own if any(format_.startswith("%Y-") for format_ in own) else (*own, _ISO)


def _in_any(
    text: pl.Series, formats: tuple[str, ...], parse: Callable[[str, pl.Series], pl.Series], dtype: pl.DataType
) -> pl.Series:
    """Parse with the formats that the values have. Python picks them, as that is quicker for a few bad values."""
    shapes = text.str.replace_all("[0-9]", "1").unique().drop_nulls() if len(text) > _FEW else text.drop_nulls()
    if len(shapes) <= _FEW and not any(char.isdigit() for char in "".join(formats)):
        formats = tuple(f for f in formats if any(re.fullmatch(_with_optional_time(f), s.strip()) for s in shapes))
    if not formats:
        return pl.Series(text.name, dtype=dtype).clear(len(text))
    return first_of(text, *(partial(parse, format_) for format_ in formats))


@cache
def _with_optional_time(format_: str) -> str:
    return strptime.groups_pattern(format_) + ("" if strptime.has_time(format_) else strptime.OPTIONAL_TIME)


@cache
def _gate(format_: str, dtype: pl.DataType) -> str | None:
    """The values that polars' own parser reads exactly, if there are any."""
    has_day = all(part in format_ for part in ("%Y", "%m", "%d"))
    has_time = all(part in format_ for part in ("%H", "%M"))
    suits = has_time if dtype == pl.Time else has_day and (has_time if dtype != pl.Date else "%H" not in format_)
    pattern = strptime.fixed_pattern(format_)
    return whole(pattern) if pattern and suits else None


def _gated(text: pl.Series, format_: str, dtype: pl.Date | pl.Time | pl.Datetime) -> pl.Series:
    if (gate := _gate(format_, dtype)) and (passes := text.str.contains(gate)).any():
        return only(text, passes).str.strptime(dtype, format_, strict=False, cache=False)
    return pl.Series(text.name, dtype=dtype).clear(len(text))


def _within_fraction(values: pl.Series, type_: Type) -> pl.Series:
    return values if type_.fraction >= 6 else only(values, values.dt.microsecond() % 10 ** (6 - type_.fraction) == 0)


def _parts(text: pl.Series, pattern: str, needs_date: bool = True) -> tuple[pl.Series, pl.Series]:
    """The wall-clock time, and its offset in microseconds, from a pattern's named groups."""
    pattern = whole(rf"\s*{pattern}\s*")
    if needs_date and "year>" not in pattern:
        raise OptionError("A date format needs a year: add %Y or %y.")
    matches = text.str.contains(pattern)
    groups = text.str.extract_groups(pattern).struct.unnest()
    absent = [name for name in ("hour", "minute", "second", "fraction", "half", "offset") if name not in groups.columns]
    day = _day(groups.columns) if needs_date else pl.lit(0)
    offset, offset_is_valid = _offset()
    parts = groups.with_columns(pl.lit(None, pl.String).alias(name) for name in absent).select(
        pl.when(offset_is_valid).then(day * 86_400_000_000 + _clock()).cast(LOCAL).alias("local"), offset.alias("shift")
    )
    return only(parts["local"], matches).alias(text.name), parts["shift"]


def _number(group: str) -> pl.Expr:
    return pl.col(group).cast(pl.Int64)


def _day(groups: list[str]) -> pl.Expr:
    """Days since 1970."""
    year = _number("year") if "year" in groups else (_number("short_year") + 31) % 100 + 1969
    if "day_of_year" in groups:
        rest, format_ = [pl.col("day_of_year")], "%Y-%j"
    else:
        names = {name[:3]: f"{number:02}" for number, name in enumerate(strptime.MONTHS, 1)}
        month, day = (pl.col(name).str.zfill(2) if name in groups else pl.lit("01") for name in ("month", "day"))
        if "month_name" in groups:
            month = pl.col("month_name").str.head(3).str.to_lowercase().replace_strict(names, default=None)
        rest, format_ = [month, day], _ISO
    iso = pl.concat_str(pl.when(year > 0).then(year).cast(pl.String).str.zfill(4), *rest, separator="-")
    return iso.str.to_date(format_, strict=False).cast(pl.Int64)


def _clock() -> pl.Expr:
    """Microseconds since midnight."""
    hour, minute, second = (_number(name).fill_null(0) for name in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase()
    fraction = pl.col("fraction").fill_null("").str.strip_chars_end("0")
    is_valid = (hour < 24) & (minute < 60) & (second < 60) & (fraction.str.len_bytes() <= 6)
    is_valid &= half.is_null() | hour.is_between(1, 12)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    micros = fraction.str.head(6).str.pad_end(6, "0").cast(pl.Int64)
    return pl.when(is_valid).then(((hour * 60 + minute) * 60 + second) * 1_000_000 + micros)


def _offset() -> tuple[pl.Expr, pl.Expr]:
    text = pl.col("offset")
    digits = text.str.replace_all("[^0-9]", "").str.pad_end(6, "0")
    hours, minutes, seconds = (digits.str.slice(at, 2).cast(pl.Int64) for at in (0, 2, 4))
    sign = pl.when(text.str.contains("-", literal=True)).then(-1).otherwise(1)
    is_valid = text.is_null() | ((hours < 24) & (minutes < 60) & (seconds < 60))
    return sign * ((hours * 60 + minutes) * 60 + seconds) * 1_000_000, is_valid
