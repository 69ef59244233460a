"""What happens to bad records, and how much input is too much."""

from typing import Annotated, Literal

from pydantic import ByteSize, Field, NonNegativeInt, PositiveInt

from loadbay.options.base import Options

Policy = Literal["reject", "fail", "warn", "null"]


class OnError(Options):
    """A policy for each kind of error. `fail` fails the file. `warn` and `null` keep the record, and are counted."""

    malformed: Literal["reject", "fail"] = "reject"
    """A record that cannot be split into fields, or decoded."""
    too_few_fields: Policy = "reject"
    """`null` and `warn` fill the missing fields with null."""
    too_many_fields: Literal["reject", "fail", "warn"] = "reject"
    """`warn` drops the surplus fields."""
    empty_line: Literal["skip"] | Policy = "skip"
    """`warn` skips it too; `null` makes it a record of nulls."""
    conversion: Policy = "reject"
    """A value that is not of its type. `null` and `warn` load null in its place."""
    truncation: Policy = "reject"
    """Text that is too long. `warn` cuts it; `null` loads null in its place."""
    missing: Policy = "reject"
    """An empty value in a required field. `null` and `warn` pass the null on."""


class Rejects(Options):
    """Where bad records go, and how many a file may have. It fails when it passes both limits, or all are bad."""

    path: str
    """The folder for reject files."""
    conn_id: str | None = None
    """The folder's connection. Default: the source's. `local` is the worker's own disk."""
    max_count: NonNegativeInt | None = None
    """Default: 10, and 0 in replace mode."""
    max_ratio: Annotated[float, Field(ge=0, le=1)] | None = None
    """Default: 0.05, and 0 in replace mode."""


ANY_RATIO_UP_TO = 256 << 20


class Limits(Options):
    """Sizes past which input is refused. Byte sizes can be written like `64MiB`."""

    record_size: ByteSize = ByteSize(32 << 20)
    """One record."""
    record_values: PositiveInt = 500_000
    """The values in one record of JSON, or the elements and attributes in one of XML."""
    columns: PositiveInt = 10_000
    """The columns of one table."""
    depth: PositiveInt = 100
    """The nesting of XML and JSON."""
    unpacked_size: ByteSize = ByteSize(200 << 30)
    """All that one file unpacks to."""
    unpack_ratio: PositiveInt = 500
    """How many times its own size a file may unpack to, once that is over 256 MiB."""
    members: PositiveInt = 10_000
    """The members of one archive."""
    sheet_cells: PositiveInt = 20_000_000
    """The cells of one worksheet's used range."""

    def most_unpacked(self, packed_size: int) -> int:
        return min(self.unpacked_size, max(ANY_RATIO_UP_TO, self.unpack_ratio * packed_size))
