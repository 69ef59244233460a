"""The options of Microsoft Access databases."""

from typing import Literal

from loadbay.options.formats.base import FileFormat


class Access(FileFormat):
    """An mdb or accdb file."""

    kind: Literal["access"] = "access"
    table: str | None = None
    """The table to read. Default: those that `destination_table` or `schema` name, else the only one."""
    allow_question_marks: bool = False
    """Accept text with `??`. mdbtools prints the same for an emoji, so such text is otherwise rejected."""
