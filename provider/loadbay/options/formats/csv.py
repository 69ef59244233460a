"""The options of delimited text."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, PositiveInt, StringConstraints, model_validator

from loadbay.options.formats.base import TextFormat
from loadbay.options.formats.totals import ControlTotal

_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_HEADER = {True: "use", False: "none"}

Character = Annotated[str, StringConstraints(pattern=r"^[!-~]$")]
Delimiter = Annotated[str, StringConstraints(pattern=r"^[^\r\n]+$"), BeforeValidator(lambda v: _NAMED.get(str(v), v))]
Header = Annotated[
    Literal["use", "check", "ignore", "none"], BeforeValidator(lambda v: _HEADER[v] if isinstance(v, bool) else v)
]


class Csv(TextFormat):
    """Delimited text."""

    kind: Literal["csv"] = "csv"
    delimiter: Delimiter | None = None
    """One or more characters, or `tab`. Default: the one of `,` `;` tab `|` that the header line settles."""
    quote: Annotated[Character | None, BeforeValidator(lambda value: value or None)] = '"'
    """The character around values that hold delimiters or line ends. None if values are never quoted."""
    escape: Character | None = None
    """A character that makes the next one plain text. A doubled quote always stands for one."""
    header: Header = "use"
    """`use` (true) matches columns by name. With the others the schema's fields are in file order: `check`
    compares their names with the header, `ignore` skips the header, and `none` (false) expects no header."""
    header_rows: PositiveInt = 1
    """The number of header rows. The first holds the names."""
    header_join: str | None = None
    """Build each name from all header rows, joined by this text."""
    case_sensitive: bool = False
    """Match header names in their exact case."""
    control_totals: list[ControlTotal] = []
    """Counts and sums that the file states, in its last line unless `skip_footer` says more. All must hold."""

    @model_validator(mode="after")
    def _marks_are_distinct(self) -> Self:
        if any(mark and mark in (self.delimiter or "") for mark in (self.quote, self.escape)):
            raise ValueError("the delimiter cannot contain the quote or escape character")
        if any(total.of or total.sign or total.storage for total in self.control_totals):
            raise ValueError("of, sign and storage are for the control totals of fixed-width files")
        return self
