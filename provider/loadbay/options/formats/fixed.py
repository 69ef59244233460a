"""The options of fixed-width files."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt, StringConstraints, model_validator

from loadbay.options.base import OneOrMore, Options, Regex, choices
from loadbay.options.formats.base import TextFormat
from loadbay.options.formats.totals import ControlTotal
from loadbay.options.schema import Schema


class RecordType(Options):
    """One kind of record. With neither `code` nor `match`, any record is of this kind."""

    code: OneOrMore[str] = []
    """The text, or texts, that such a record has at `start`."""
    start: PositiveInt = 1
    """The position of the code, from 1."""
    match: Regex | None = None
    """A regular expression that finds a match in such a record."""
    parent: str | None = None
    """The record type under which it stands. A field with `source="../name"` takes that record's value."""
    fields: Schema | None = None
    """The layout of a record that gives no table. A table's layout is in `schema`, under the type's name."""


EdgeRecord = Annotated[RecordType, BeforeValidator(lambda v: {"fields": v} if isinstance(v, list) else v)]


class Fixed(TextFormat):
    """Records whose fields stand at fixed positions, which the schema gives as `start` and `length`."""

    kind: Literal["fixed"] = "fixed"
    record_length: PositiveInt | None = None
    """The length of a record, without its line end. Default: up to the end of the last field."""
    line_break: Literal["newline", "length", "length_or_newline"] | None = None
    """What ends a record. Default: `newline`, or `length` for a file with no line ends or with binary fields."""
    offset: NonNegativeInt = 0
    """The bytes to leave out at the start of the file."""
    positions: Literal["characters", "bytes"] = "characters"
    """What positions and lengths count. A layout with packed or binary fields always counts bytes."""
    ragged: bool = False
    """Lines have lost their trailing spaces, so they may end in any field."""
    header: bool | None = None
    """Whether a line of column names comes first. It gives the widths that the schema lacks. Default: true if a
    line holds the names of the schema or the table."""
    header_record: EdgeRecord | None = None
    """The first record, or just its fields. Their values go to `extra_columns` and XCom."""
    footer_record: EdgeRecord | None = None
    """The last record, in the same way."""
    padding: Annotated[str, StringConstraints(min_length=1, max_length=1)] | None = None
    """Records that hold nothing but this character fill up a block, and are left out."""
    record_types: dict[str, RecordType] = {}
    """The kinds of record, by name; the first that fits counts. Each that has a schema gives a table."""
    control_totals: list[ControlTotal] = []
    """Counts and sums that the file states, in its last record unless they say otherwise. All must hold."""

    def ancestors(self, name: str) -> list[str]:
        """The record types above this one, nearest first."""
        found: list[str] = []
        while name in self.record_types and (name := self.record_types[name].parent or "") and name not in found:
            found.append(name)
        return found

    @model_validator(mode="after")
    def _names_are_record_types(self) -> Self:
        named = [kind.parent for kind in self.record_types.values() if kind.parent]
        for name in named + [name for total in self.control_totals for name in total.of]:
            if name not in self.record_types:
                raise ValueError(f"{name!r} is not among record_types. {choices(name, self.record_types)}")
        if looped := [name for name in self.record_types if name in self.ancestors(name)]:
            raise ValueError(f"the record type {looped[0]!r} stands under itself")
        if any(total.column for total in self.control_totals):
            raise ValueError("a control total of a fixed-width file has a start and a length, not a column")
        return self
