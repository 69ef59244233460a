"""Control totals: figures that a file states about itself."""

import re
from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from loadbay.options.base import OneOrMore, Options, Regex
from loadbay.options.schema import Sign, Storage


class ControlTotal(Options):
    """A record count or a sum, and where the file states it: give `column`, `pattern`, or `start` and `length`."""

    sum: str | None = None
    """The field to add up. Default: the records are counted."""
    of: OneOrMore[str] = []
    """Fixed width: the record types that count. Default: those in the schema."""
    where: dict[str, Regex] = {}
    """Take only the records in which each of these fields matches its regular expression whole."""
    plus: int = 0
    """What the file adds to the figure, such as 2 where a count includes the header and the trailer."""
    digits: PositiveInt | None = None
    """A hash total: only this many of its last digits are stated."""
    record: Literal["footer", "header"] = "footer"
    """Whether the figure stands below or above the data."""
    column: PositiveInt | str | None = None
    """CSV: the figure's column, by its name in the header or its number from 1."""
    pattern: Regex | None = None
    """A regular expression whose one group finds the figure, such as `Rows: (\\d+)`."""
    start: PositiveInt | None = None
    """The position of the figure's first character, from 1."""
    length: PositiveInt | None = None
    """The number of its characters or bytes."""
    implied_decimals: NonNegativeInt | None = None
    """How many of its digits follow a point that is not written. Default: as in the summed field."""
    sign: Sign | None = None
    """Fixed width: how its sign is written."""
    storage: Storage | None = None
    """Fixed width: how it is stored, if not as characters."""

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if [self.column, self.pattern, self.start].count(None) != 2 or (self.start is None) != (self.length is None):
            raise ValueError("say where the total stands: give one of column, pattern, or start and length")
        if self.pattern and re.compile(self.pattern).groups != 1:
            raise ValueError("the pattern of a total needs one group, around the figure")
        return self
