"""A schema: the fields to take from a source, with their types and constraints."""

from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, PositiveInt

from loadbay.options.base import Options, Regex
from loadbay.options.types import Type

Scalar = str | bool | int | float | Decimal | datetime | date
Sign = Literal["leading", "trailing", "overpunch", "leading_overpunch"]
Storage = Literal["packed", "binary", "unsigned_binary"]


class Field(Options):
    """One field of a schema."""

    name: str
    """The name in the result, and of the destination column."""
    type: Annotated[str, AfterValidator(lambda text: str(Type.parse(text)))] | None = None
    """For example `text(20)` or `decimal(12,2)`. Default: the destination column's type, else text."""
    source: str | None = None
    """The header name, the XML or JSON path, or `../name` for a parent record's field. Default: `name`."""
    format: str | None = None
    """A `strptime` format for a date or time; `hex` or `base64` for binary."""
    required: bool = False
    """Reject a record in which the field is empty."""
    pattern: Regex | None = None
    """A regular expression that the whole value must match."""
    allowed: list[Scalar] | None = None
    """The only values that pass."""
    min: Scalar | None = None
    """The smallest value that passes."""
    max: Scalar | None = None
    """The largest value that passes."""
    start: PositiveInt | None = None
    """Fixed width: the position of the first character, from 1. Default: after the previous field."""
    length: PositiveInt | None = None
    """Fixed width: the number of characters or bytes."""
    implied_decimals: NonNegativeInt | None = None
    """Fixed width: how many of the digits follow a decimal point that is not written."""
    sign: Sign | None = None
    """Fixed width: how the sign of a number is written."""
    storage: Storage | None = None
    """Fixed width: a number that is not written as characters (COMP-3, COMP)."""
    fields: "list[Field] | None" = None
    """The fields of a `record`, or of each item of a `list`."""

    @staticmethod
    @lru_cache(4096)
    def named(name: str) -> "Field":
        """A field with no other option. Each of a feed's files asks for the same ones."""
        return Field.model_construct(name=name)

    @property
    def source_name(self) -> str:
        return self.name if self.source is None else self.source

    @property
    def declared_type(self) -> Type | None:
        return Type.parse(self.type) if self.type else None


def _expand_names(fields: object) -> object:
    return [{"name": f} if isinstance(f, str) else f for f in fields] if isinstance(fields, list) else fields


def _check_unique(fields: list[Field]) -> list[Field]:
    if not fields:
        raise ValueError("a schema needs at least one field")
    if repeated := [name for name, count in Counter(field.name for field in fields).items() if count > 1]:
        raise ValueError(f"the field {repeated[0]!r} is listed twice")
    return fields


Schema = Annotated[list[Field], BeforeValidator(_expand_names), AfterValidator(_check_unique)]
"""A list of fields; a bare name stands for a field with no other option."""
