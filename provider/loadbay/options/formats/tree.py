"""What the options of XML and JSON share."""

from typing import Self

from pydantic import model_validator

from loadbay.options.formats.base import FileFormat


class TreeFormat(FileFormat):
    """The options of formats whose records nest."""

    record: str | None = None
    """The path of the repeated element: `/a/b/c` in XML, `a.b.c` in JSON. Default: what lies directly in the top."""
    tables: dict[str, str] | None = None
    """Several tables instead: each one's name and record path. A path inside another gives that table's children."""

    @model_validator(mode="after")
    def _one_descriptor(self) -> Self:
        if self.tables is not None and (self.record is not None or not self.tables or "" in self.tables):
            raise ValueError("give either record, or tables with a name and a path for each table")
        return self
