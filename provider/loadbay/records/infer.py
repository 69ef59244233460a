"""Lossless inference: the narrowest kind that holds every value of a column, seen over the whole input."""

from dataclasses import dataclass, field

import polars as pl

from loadbay.options.notation import Notation
from loadbay.options.types import MAX_PRECISION, TEXT, Kind, Type
from loadbay.records.batch import Batch
from loadbay.records.convert import convert_values, type_of
from loadbay.records.convert.numbers import plain_number
from loadbay.records.convert.patch import whole
from loadbay.records.convert.values import plain_in

_KINDS: tuple[Kind, ...] = ("integer", "decimal", "boolean", "date", "timestamp", "timestamptz", "time")
# Zip codes, phone numbers and codes such as 1E5 or 12- would not print back as they were written.
_NOT_A_NUMBER = r"\A\s*(?:-?0[0-9]|[+(]|-0\z)|[-+.,]\s*\z|[0-9] [0-9]|\A\s*[0-9]+[eE][0-9]+\z"
_NEVER = {
    "integer": _NOT_A_NUMBER + r"|[eE]",
    "decimal": _NOT_A_NUMBER,
    "boolean": whole(r"\s*[01tfynTFYN]\s*"),
    "date": ":",
}


@dataclass
class _Evidence:
    kinds: list[Kind] = field(default_factory=lambda: list(_KINDS))
    typed: set[Type] = field(default_factory=set)
    has_text: bool = False
    digits: int = 1
    scale: int = 0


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
            if values.dtype != pl.String:
                evidence.typed.add(type_of(values.dtype))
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

    def _see_text(self, evidence: _Evidence, values: pl.Series, plain: bool) -> None:
        text = values.drop_nulls()
        if self.notation.null_values:
            text = text.filter(~text.is_in(self.notation.null_values))
        if text.is_empty():
            return
        notation = plain_in(self.notation) if plain else self.notation
        evidence.has_text = True
        evidence.kinds = [k for k in evidence.kinds if _holds(k, text.head(16), notation) and _holds(k, text, notation)]
        if "decimal" in evidence.kinds:
            parts = plain_number(text, notation).str.strip_prefix("-").str.split_exact(".", 1).struct.unnest()
            digits, scale = parts.select(pl.all().str.len_bytes().max().fill_null(0)).row(0)
            evidence.digits, evidence.scale = max(evidence.digits, digits), max(evidence.scale, scale)

    def _type(self, evidence: _Evidence, wide: bool) -> Type:
        if evidence.typed:
            return _common(evidence.typed | ({TEXT} if evidence.has_text else set()))
        if not evidence.has_text or not evidence.kinds:
            return TEXT
        kind = evidence.kinds[0]
        if kind == "integer" and evidence.scale:
            kind = "decimal"
        if kind != "decimal" or wide or evidence.digits + evidence.scale > MAX_PRECISION:
            return Type(kind)
        return Type("decimal", precision=MAX_PRECISION, scale=evidence.scale)


def _holds(kind: Kind, text: pl.Series, notation: Notation) -> bool:
    never = _NEVER.get(kind)
    if notation.thousands == " " and never:
        never = never.replace("|[0-9] [0-9]", "")
    if kind == "boolean" and {"true_values", "false_values"} & notation.model_fields_set:
        never = None
    if kind in ("date", "timestamp", "timestamptz") and not (notation.date_format or notation.timestamp_format):
        never = "|".join(filter(None, [never, whole("[0-9]+")]))
    if never and text.str.contains(never).any():
        return False
    if kind == "timestamp":
        notation = notation.model_copy(update={"timezone": None})
    return not convert_values(text, Type(kind), notation).has_nulls()


def _common(types: set[Type]) -> Type:
    if len(types) == 1:
        return next(iter(types))
    return Type("decimal") if all(type_.kind in ("integer", "decimal") for type_ in types) else TEXT
