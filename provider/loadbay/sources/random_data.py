"""Seeded random records for a schema."""

import zlib
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, get_args

import numpy as np
import polars as pl
import pyarrow as pa

from loadbay.formats.reading import Reading
from loadbay.options.base import choices
from loadbay.options.errors import OptionError
from loadbay.options.schema import Field
from loadbay.options.sources import RandomData, Range
from loadbay.options.types import TEXT, Kind
from loadbay.records.batch import BATCH_ROWS, Batch, numbered
from loadbay.records.convert import convert_values
from loadbay.records.convert.constraints import violations
from loadbay.records.convert.values import PLAIN
from loadbay.records.render import as_text, only
from loadbay.sources.base import Source
from loadbay.sources.random_text import matching, words

_DAY, _TRIES, _INT64 = 86_400, 40, 2**63 - 1
_YEARS = (date(2000, 1, 1), date(2030, 1, 1))
_USUAL: dict[str, tuple[Any, Any]] = {
    "integer": (0, 1_000_000), "decimal": (0, 10_000), "float": (0, 1000), "text": (1, 20), "binary": (1, 16),
    "list": (0, 3), "date": _YEARS, "timestamp": _YEARS, "timestamptz": _YEARS, "time": (time.min, time(23, 59, 59)),
}  # fmt: skip
_SIZED = ("text", "binary", "list")
_EXACT = Context(prec=200)


def random_source(options: RandomData, fields: list[Field]) -> Source:
    names = [*get_args(Kind), *_names(fields)]
    if unknown := [name for name in options.ranges if name not in names]:
        raise OptionError(f"ranges has {unknown[0]!r}, which is no field or type. {choices(unknown[0], names)}")
    if wrong := set(options.sequences) - {field.name for field in fields if field.type == "integer"}:
        raise OptionError(f"sequences has {min(wrong)!r}, which is not an integer field.")

    def batches(reading: Reading) -> Iterator[Batch]:
        for start in range(0, max(options.count, 1), BATCH_ROWS):
            count = min(BATCH_ROWS, options.count - start)
            frame = pl.DataFrame({f.source_name: _Draw(options, f, start).column(count) for f in fields})
            reading.fraction = (start + count) / max(options.count, 1)
            yield Batch(frame, numbered(start + 1, count), plain=dict.fromkeys(frame.columns, True))

    return Source(batches)


def _names(fields: list[Field]) -> list[str]:
    return [name for field in fields for name in (field.name, *_names(field.fields or []))]


def _moved(first: Any, last: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """A range with new ends, where they are given. Past its other end, it keeps its width."""
    start = low if low is not None else first if high is None or first <= high else high - (last - first)
    return start, high if high is not None else last if last >= start else start + (last - first)


class _Draw:
    """One field's values in one batch. Each has its own generator, so that a new field changes no other."""

    def __init__(self, options: RandomData, field: Field, start: int, parent: str = "") -> None:
        self.options, self.field, self.start, self.path = options, field, start, f"{parent}/{field.name}"
        self.type = field.declared_type or TEXT
        self.random = np.random.default_rng([options.seed, start, zlib.crc32(self.path.encode())])
        self.scale = (2 if self.type.scale is None else self.type.scale) if self.type.kind == "decimal" else 0

    def column(self, count: int) -> pl.Series:
        if self.field.name in self.options.sequences and self.path.count("/") == 1:
            low, high = self._bounds((1, _INT64), None)
            if low + self.options.count - 1 > high:
                raise OptionError(f"The range of {self.field.name!r} is too small for a sequence of that many.")
            return numbered(low + self.start, count)
        values = self._nested(count) if self.type.kind in ("record", "list") else self._valid(count)
        if self.field.required or not self.options.null_ratio:
            return values
        return only(values, pl.Series(self.random.random(count) >= self.options.null_ratio))

    def _nested(self, count: int) -> pl.Series:
        is_list = self.type.kind == "list"
        ends = np.cumsum(self._steps(count) if is_list else np.ones(count, int))
        fields, total = self.field.fields or [Field.parse({"name": "item"})], int(ends[-1]) if count else 0
        draws = (_Draw(self.options, field, self.start, self.path) for field in fields)
        items = pl.DataFrame({draw.field.source_name: draw.column(total) for draw in draws}).to_struct()
        if not is_list:
            return items
        return pl.Series(pa.LargeListArray.from_arrays(np.concatenate([[0], ends]), items.rechunk().to_arrow()))

    def _valid(self, count: int) -> pl.Series:
        """Draws again for the values that break a constraint."""
        kept = pl.Series(dtype=pl.Null)
        for attempt in range(_TRIES):
            drawn = self._candidates(max(count, 1000 if attempt else 1))
            values = convert_values(drawn, self.type, PLAIN.model_copy(update={"timezone": "UTC"}))
            is_good = values.is_not_null() & (as_text(values) != "" if drawn.dtype == pl.String else True)
            for broken, _, _ in violations(self.field, self.type, values, values):
                is_good &= ~broken
            kept = pl.concat([kept, values.filter(is_good)]) if attempt else values.filter(is_good)
            if len(kept) >= count:
                return kept.head(count)
        if len(kept):
            return kept.gather(self.random.integers(0, len(kept), count))
        raise OptionError(f"No random value meets all constraints of {self.field.name!r}. List some under allowed.")

    def _candidates(self, count: int) -> pl.Series:
        field, kind, random = self.field, self.type.kind, self.random
        if field.allowed:
            return pl.Series([str(value) for value in field.allowed]).gather(
                random.integers(0, len(field.allowed), count)
            )
        if field.pattern:
            return matching(field.pattern, count, random)
        match kind:
            case "boolean":
                return pl.Series(random.random(count) < 0.5)
            case "uuid":
                return matching(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}", count, random)
            case "json":
                return matching(r'\{"[a-z]{3}":[1-9][0-9]{0,3}\}', count, random)
            case "float":
                return pl.Series(random.uniform(*self._range, count))
        return self._from_steps(self._steps(count))

    def _steps(self, count: int) -> Any:
        low, high = self._range
        if low >= -_INT64 - 1 and high <= _INT64:
            return self.random.integers(low, high, count, endpoint=True)
        return [low + (high - low) * int(share) // 2**62 for share in self.random.integers(0, 2**62, count)]

    def _from_steps(self, steps: Any) -> pl.Series:
        kind = self.type.kind
        if kind in _SIZED:
            return words(steps, self.random).cast(pl.Binary if kind == "binary" else pl.String)
        if isinstance(steps, list):
            return pl.Series(
                [format(Decimal(step).scaleb(-self.scale, _EXACT), "f") for step in steps], dtype=pl.String
            )
        numbers = pl.Series(steps)
        if kind == "decimal":
            return numbers.cast(pl.String) + f"e-{self.scale}"
        unit, dtype = {"integer": (1, pl.Int64), "date": (1, pl.Date), "time": (10**9, pl.Time)}.get(
            kind, (10**6, pl.Datetime("us", "UTC" if kind == "timestamptz" else None))
        )
        return (numbers * unit).cast(dtype)

    @property
    def _range(self) -> tuple[Any, Any]:
        return self._bounds(_USUAL[self.type.kind], self.options.ranges.get(self.type.kind))

    def _bounds(self, usual: tuple[Any, Any], general: Range | None) -> tuple[Any, Any]:
        """In steps. An end that the field leaves open comes from its type's range, or else from the usual one."""
        own = [self.options.ranges.get(self.field.name), None if self.type.kind in _SIZED else self.field]
        first, last = (self._step(value, ROUND_FLOOR) for value in usual)
        first, last = _moved(first, last, *self._ends([general]))
        low, high = _moved(first, last, *self._ends(own))
        most = self._most()
        low, high = max(low, -most), min(high, most)
        if low > high and self._ends(own)[0] is None:
            low = min(0, high)
        if low > high:
            raise OptionError(f"No {self.type} lies within the range and the constraints of {self.field.name!r}.")
        return max(low, 0) if self.type.kind in (*_SIZED, "time") else low, high

    def _ends(self, rules: Sequence[Range | Field | None]) -> tuple[Any, Any]:
        lows = [self._step(rule.min, ROUND_CEILING) for rule in rules if rule and rule.min is not None]
        highs = [self._step(rule.max, ROUND_FLOOR) for rule in rules if rule and rule.max is not None]
        return max(lows, default=None), min(highs, default=None)

    def _most(self) -> Any:
        type_, length = self.type, self.field.length
        if type_.kind in _SIZED:
            return min(type_.length or _INT64, length or _INT64)
        if type_.kind in ("integer", "decimal"):
            # A fixed-width field also holds its decimal point.
            digits = min(type_.precision or 100, length - bool(self.scale) if length else 100)
            return min(10**digits - 1, _INT64) if type_.kind == "integer" else 10**digits - 1
        return {"date": 2_932_896, "time": _DAY - 1, "float": 1e300}.get(type_.kind, 2_932_897 * _DAY - 1)

    def _step(self, value: Any, rounding: str) -> Any:
        """A bound as a number of the type's smallest steps: last digits, days or seconds."""
        kind = self.type.kind
        try:
            if kind == "float":
                return float(value)
            if kind == "time":
                value = f"1970-01-01 {value}"
            if kind in ("date", "time", "timestamp", "timestamptz"):
                moment = datetime.fromisoformat(str(value))
                value = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / (_DAY if kind == "date" else 1)
            return int(Decimal(str(value)).scaleb(self.scale, _EXACT).to_integral_value(rounding))
        except (ValueError, ArithmeticError):
            raise OptionError(f"A bound of {self.field.name!r} is not of its type, {self.type}.") from None
