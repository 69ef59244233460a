"""Lossless inference: the narrowest kind that holds every value of a column, seen over the whole input."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from loadbay.options.errors import DataError
from loadbay.options.notation import Notation
from loadbay.options.types import MAX_PRECISION, TEXT, Kind, Type
from loadbay.records.batch import Batch
from loadbay.records.convert import convert_values, type_of
from loadbay.records.convert.numbers import POINT_OR_THOUSANDS, plain_number
from loadbay.records.convert.patch import whole
from loadbay.records.convert.values import plain_in

_KINDS: tuple[Kind, ...] = ("integer", "decimal", "boolean", "date", "timestamp", "timestamptz", "time")
_WIDER: dict[Kind, Kind] = {"integer": "decimal", "date": "timestamp"}
"""Kinds that hold every value of another."""
_INTEGER_DIGITS = 19
_MAX_SCALE = 30
"""What every database takes."""
_PADDED = r"\A\s|\s\z"
_NUMBER = r"[\s0-9eE.,'’()+\u2212-]+\Z"
_DAY = r"(?=.{5,80}\Z)(?:.*[0-9]{6}|.*[0-9][^0-9]+[0-9]|.*[A-Za-z]{3}.?[0-9]{2})"
_OPENINGS: dict[Kind, str] = {
    "integer": _NUMBER, "decimal": _NUMBER, "date": _DAY, "timestamp": _DAY, "timestamptz": _DAY, "time": r".{0,4}:",
}  # fmt: skip
"""What a column's first value must look like. One quick look spares a wide file most trial conversions."""
_LOOKS = re.compile(
    r"(?P<year>(?:19|20)[0-9]{2})|(?P<day>[0-9]{1,4}[-./][0-9]{1,2}[-./][0-9]{1,4}(?:[ T].*)?)"
    r"|(?P<time>[0-9]{1,2}:[0-9:.]+)|(?P<number>[-+]?[0-9][0-9.,' ]*)"
)
"""Years stand apart from other numbers, since they often name columns."""


@dataclass
class _Evidence:
    kinds: list[Kind] = field(default_factory=lambda: list(_KINDS))
    typed: set[Type] = field(default_factory=set)
    has_text: bool = False
    digits: int = 1
    scale: int = 0
    may_be_thousands: bool | None = None
    """Every point so far stood as in 2.500."""
    may_be_norway: bool = True
    """Every value so far was NO."""


class Inference:
    """Watches one table's batches."""

    def __init__(self, notation: Notation) -> None:
        self.notation = notation
        self._columns: dict[str, _Evidence] = {}

    def see(self, batch: Batch) -> None:
        for values in batch.frame:
            evidence = self._columns.setdefault(values.name, _Evidence())
            if values.dtype == pl.Null:
                continue
            if values.dtype != pl.String or values.name in batch.types:
                evidence.typed.add(batch.types.get(values.name) or type_of(values.dtype))
                continue
            plain = batch.plain.get(values.name, False)
            if isinstance(plain, bool):
                self._see_text(evidence, values, plain)
            else:
                self._see_text(evidence, values.filter(plain), True)
                self._see_text(evidence, values.filter(~plain), False)

    def types(self, *, wide: bool) -> dict[str, Type]:
        """Each column's type. `wide` leaves decimals unbounded, so that later files fit too."""
        return {name: self._type(evidence, wide) for name, evidence in self._columns.items()}

    def outsized(self, digits: int, scale: int) -> dict[str, Type]:
        """Another type for each column of decimals that need more digits before or after the point."""
        types = {}
        for name, seen in self._columns.items():
            type_ = self._type(seen, wide=False)
            if type_.kind != "decimal":
                continue
            if seen.typed and (type_.scale or 0) > scale:
                types[name] = type_
            elif not seen.typed and (seen.digits > digits or seen.scale > scale):
                # Later files may need more on either side.
                spare = MAX_PRECISION - seen.digits - seen.scale
                fitted = Type("decimal", precision=MAX_PRECISION, scale=min(seen.scale + spare // 2, _MAX_SCALE))
                types[name] = fitted if spare >= 0 and seen.scale <= _MAX_SCALE else TEXT
        return types

    def _see_text(self, evidence: _Evidence, values: pl.Series, plain: bool) -> None:
        text = values.alias("").drop_nulls()
        if self.notation.null_values:
            text = text.filter(~text.is_in(self.notation.null_values))
        if text.is_empty():
            return
        notation = plain_in(self.notation) if plain else self.notation
        evidence.has_text = True
        passed: list[Kind] = []
        first = text[0]
        for kind in (kind for kind in evidence.kinds if re.match(_OPENINGS.get(kind, ""), first)):
            is_implied = any(_WIDER.get(narrower) == kind for narrower in passed)
            if is_implied or all(holds(kind, part, notation) for part in [text.head(16)] * (len(text) > 1000) + [text]):
                passed.append(kind)
        evidence.kinds = passed
        evidence.may_be_norway = evidence.may_be_norway and first == "NO" and bool((text == "NO").all())
        if "integer" in passed:
            evidence.digits = max(evidence.digits, _INTEGER_DIGITS)
        elif "decimal" in passed:
            _measure(evidence, plain_number(text, notation), is_settled=bool(notation.decimal or notation.thousands))

    def doubts(self) -> list[str]:
        """The columns that are text only because their point could be a thousands mark."""
        return [name for name, seen in self._columns.items() if seen.may_be_thousands and seen.kinds[:1] == ["decimal"]]

    def _type(self, evidence: _Evidence, wide: bool) -> Type:
        if evidence.typed:
            return _common(evidence.typed | ({TEXT} if evidence.has_text else set()))
        if not evidence.has_text or not evidence.kinds:
            return TEXT
        kind = evidence.kinds[0]
        if evidence.may_be_norway or (kind == "decimal" and evidence.may_be_thousands):
            return TEXT
        if kind != "decimal" or wide or evidence.digits + evidence.scale > MAX_PRECISION:
            return Type(kind)
        return Type("decimal", precision=MAX_PRECISION, scale=evidence.scale)


def holds(kind: Kind, text: pl.Series, notation: Notation) -> bool:
    """Every value converts, and nothing is lost by it."""
    if text.str.contains("|".join(filter(None, [_PADDED, _never(kind, notation)]))).any():
        return False
    if kind == "timestamp":
        notation = notation.model_copy(update={"timezone": None})
    return not convert_values(text, Type(kind), notation).has_nulls()


def is_record(header: Iterable[str | None], below: Iterable[str | None]) -> bool:
    """A supposed header has a number above a number, or a date above a date."""
    looks = ([(found := _LOOKS.fullmatch(cell or "")) and found.lastgroup for cell in row] for row in (header, below))
    return any(upper and upper == lower for upper, lower in zip(*looks, strict=False))


def refuse_record(header: Iterable[str | None], below: Iterable[str | None], place: str) -> None:
    """Taken for a header, the first record would be lost."""
    if is_record(header, below):
        raise DataError(
            f"{place} looks like a record, not like column names. Set header=False, or header=True if these are names.",
            suggestion={"header": False},
        )


def _never(kind: Kind, notation: Notation) -> str | None:
    """Values that would convert, but are more likely something else."""
    if kind in ("integer", "decimal"):
        # Zip codes, phone numbers and codes such as 1E5 or 12- would not print back as they were written.
        codes = [r"(?:[-\u2212]?0[0-9]|[+(]).*", "-0", r".*[-+.,]", "[0-9]+[eE][0-9]+"]
        # Groups with no fraction after them are as likely a list.
        marks = "'’" + ",.".replace(notation.decimal_mark, "")
        codes += [] if notation.thousands else [f"-?[0-9]+(?:[{marks}][0-9]+)+"]
        codes += [] if notation.thousands == " " else [".*[0-9] [0-9].*"]
        return whole("|".join(codes + [f".*[eE{notation.decimal_mark}].*"] * (kind == "integer")))
    if kind == "boolean":
        return None if {"true_values", "false_values"} & notation.model_fields_set else whole("[01tfynTFYN]")
    has_format = notation.date_format or notation.timestamp_format
    versions = r"[0-9]{4}\.(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])"
    return "|".join([":"] * (kind == "date") + [whole(f"[0-9]+|{versions}")] * (not has_format)) or None


def _measure(evidence: _Evidence, numbers: pl.Series, is_settled: bool) -> None:
    size, point = numbers.str.len_bytes().cast(pl.Int64), numbers.str.find(".", literal=True).cast(pl.Int64)
    evidence.digits = max(evidence.digits, cast(int, point.zip_with(point.is_not_null(), size).max()))
    evidence.scale = max(evidence.scale, cast(int, (size - point - 1).max() or 0))
    if not is_settled and evidence.may_be_thousands is not False and point.count():
        pointed = numbers.filter(point.is_not_null())
        evidence.may_be_thousands = bool(pointed.str.contains(whole(POINT_OR_THOUSANDS)).all())


def _common(types: set[Type]) -> Type:
    if len(types) == 1:
        return next(iter(types))
    return Type("decimal") if all(type_.kind in ("integer", "decimal") for type_ in types) else TEXT
