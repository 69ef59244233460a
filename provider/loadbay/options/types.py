"""The types that a field or a column can have."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self, cast, get_args

Kind = Literal[
    "text", "integer", "decimal", "float", "boolean", "date", "time", "timestamp", "timestamptz",
    "binary", "json", "uuid", "record", "list",
]  # fmt: skip
NUL = r"\x00"
MAX_PRECISION = 38
"""The most digits that a decimal with a fixed scale holds in a batch. Longer ones travel as text."""


@dataclass(frozen=True)
class Type:
    """A kind of value and its bounds. A schema can state `length`, `precision` and `scale`; a table adds the rest."""

    kind: Kind
    length: int | None = None
    precision: int | None = None
    scale: int | None = None
    bits: int = 64
    """The width of an integer or a float."""
    fraction: int = 6
    """The digits of a second that are kept."""
    bounds: tuple[int, int] | None = None
    """An integer's range, where `bits` does not give it."""
    labels: tuple[str, ...] | None = None
    """The values of an enum."""
    altered: str | None = None
    """A regular expression for values, in their plain spelling, that the database would change."""
    unique_keys: bool = False
    """JSON that the database parses, so that it would drop a repeated key."""

    @classmethod
    @cache
    def parse(cls, text: str) -> Self:
        """Read `text(20)`, `decimal(12,2)` and the like."""
        match = re.fullmatch(r"([a-z]+)(?:\((\d+)(?:,(\d+))?\))?", text.lower().replace(" ", ""))
        if not match or match[1] not in get_args(Kind):
            raise ValueError(f"{text!r} is not a type. Choose from: {', '.join(get_args(Kind))}.")
        kind, size, scale = cast(Kind, match[1]), int(match[2] or 0), int(match[3] or 0)
        if match[2] is None:
            return cls(kind)
        if kind in ("text", "binary") and size and match[3] is None:
            return cls(kind, length=size)
        if kind == "decimal" and size and scale <= size:
            return cls(kind, precision=size, scale=scale)
        raise ValueError(f"{text!r} has wrong sizes. Write text(length) or decimal(precision,scale).")

    def __str__(self) -> str:
        if self.precision is not None:
            return f"{self.kind}({self.precision},{self.scale})"
        return f"{self.kind}({self.length})" if self.length else self.kind


TEXT = Type("text")
