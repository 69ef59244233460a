"""What a reader is told about a read, and what it reports besides its batches."""

from dataclasses import dataclass, field
from typing import Any

from loadbay.options.policies import Limits, OnError
from loadbay.options.schema import Field
from loadbay.options.types import Type


@dataclass
class Wanted:
    """What is known about one table before it is read."""

    fields: list[Field] | None = None
    """The schema. A reader names its columns by `Field.source_name`, and may leave all others out."""
    columns: list[str] = field(default_factory=list)
    """With no schema, the destination's column names."""
    types: dict[str, Type] = field(default_factory=dict)
    """The destination's column types, by name."""

    @property
    def names(self) -> list[str]:
        """Names by which a header can be recognised."""
        return [field.source_name for field in self.fields] if self.fields else self.columns


@dataclass
class Envelope:
    """The bytes around and between raw records that make a reject file readable by the same feed."""

    head: bytes = b""
    separator: bytes = b""
    tail: bytes = b""


@dataclass
class Reading:
    """One pass over one document."""

    wanted: dict[str, Wanted] = field(default_factory=dict)
    """By table. A file's only table has the empty name."""
    on_error: OnError = field(default_factory=OnError)
    limits: Limits = field(default_factory=Limits)
    taken: list[str] = field(default_factory=list)
    """The tables that a load takes by name. Empty where all are."""

    # The reader fills in the rest.
    columns_vary: bool = False
    """Records name their own fields, so a column can first appear in any batch, or in none."""
    case_sensitive: bool = False
    envelope: Envelope = field(default_factory=Envelope)
    values: dict[str, str | None] = field(default_factory=dict)
    """Cells and header values that were asked for by name, in plain spelling. Set before the first batch."""
    top: list[str] = field(default_factory=list)
    """The lines that `skip_rows` left out, with their ends."""
    footer: list[str] = field(default_factory=list)
    """The lines that `skip_footer` left out. They are known once the last batch has been read."""
    settled: dict[str, Any] = field(default_factory=dict)
    """Format options that the file itself decided, such as its delimiter."""
    spans: dict[str, dict[str, int]] = field(default_factory=dict)
    """By column, the `start` and `length` that a fixed-width file itself showed."""
    checks: list[str] = field(default_factory=list)
    """What was verified, such as `control totals`."""
    notes: list[str] = field(default_factory=list)
    """Remarks for the result. They never hold a value."""
    fraction: float = 0
    """How much of the document has been read, from 0 to 1."""

    def table(self, name: str = "") -> Wanted:
        return self.wanted.get(name) or self.wanted.get("") or Wanted()
