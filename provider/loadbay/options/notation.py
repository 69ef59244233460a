"""How a source spells its values."""

import re
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, model_validator

from loadbay.options.base import OneOrMore, Options


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write a name such as 'Europe/Berlin' or 'UTC'") from None
    return name


def _has_directives(text: str) -> str:
    if not re.search("%[A-Za-z]", text):
        raise ValueError(f"{text!r} is not a strptime format; write it like '%d.%m.%Y'")
    return text


Format = Annotated[str, AfterValidator(_has_directives)]


class Notation(Options):
    """The spelling of numbers, dates and empty values. Every format has these options."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark. Default: a point, or a comma where `thousands` is a point."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """The mark between groups of digits. Wrongly grouped numbers are rejected."""
    date_format: Format | None = None
    """A `strptime` format such as `%d.%m.%Y`. It also reads the date in a timestamp."""
    timestamp_format: Format | None = None
    """A `strptime` format for timestamps that are not a date followed by `hh:mm[:ss]`."""
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    """The zone of timestamps that have no offset, and of destination columns that have no zone."""
    null_values: OneOrMore[str] = []
    """Values that mean null, besides the empty one."""
    true_values: OneOrMore[str] = ["true", "t", "yes", "y", "1"]
    """Spellings of true, in any case."""
    false_values: OneOrMore[str] = ["false", "f", "no", "n", "0"]
    """Spellings of false, in any case."""

    @property
    def decimal_mark(self) -> str:
        return self.decimal or ("," if self.thousands == "." else ".")

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        if self.decimal_mark == self.thousands:
            raise ValueError("decimal and thousands must differ")
        return self
