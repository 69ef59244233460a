"""The options of key-value files."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from loadbay.options.base import OneOrMore
from loadbay.options.formats.base import TextFormat
from loadbay.options.formats.csv import Character, Delimiter

_LINE_ENDS = {end * count: name for end in ("\n", "\r\n") for count, name in ((1, "newline"), (2, "blank"))}


def _named(value: object) -> object:
    if not isinstance(value, str):
        return value
    return _LINE_ENDS.get(value.replace("\\r", "\r").replace("\\n", "\n"), value.strip())


Text = Annotated[str, StringConstraints(pattern=r"^[^\r\n]+$")]


class KeyValue(TextFormat):
    """Records that are made of `key=value` pairs."""

    kind: Literal["keyvalue"] = "keyvalue"
    separator: Annotated[OneOrMore[Delimiter], Field(min_length=1)] = ["=", ":"]
    """What stands between a key and its value. Of several, the first in each pair counts."""
    record_separator: Annotated[Text, BeforeValidator(_named)] = "blank"
    """`blank` lines, `newline` (a record a line), `section` (a `[name]` line starts a record), `none` (the file is
    one record), or the text of a line that stands between records, such as `---`."""
    pair_separator: Delimiter | None = None
    """With `record_separator="newline"`, the character between pairs. Default: spaces and tabs."""
    quote: Annotated[Character | None, BeforeValidator(lambda value: value or None)] = '"'
    """The character that may stand around a value. Inside, a doubled one stands for one."""
    escape: Character | None = None
    """Inside quotes, the character before a quote, itself, `n`, `r` or `t`. logfmt has a backslash."""
    comment: OneOrMore[Text] = []
    """What comment lines start with, such as `#`."""
    bare_keys: bool = False
    """Take text with no separator as a key with no value. Default: reject its record."""
    case_sensitive: bool = False
    """Keys that differ only in case are different columns."""
    header: str | None = None
    """A key of the header record. The file's first record must have it, and is not a row."""
    footer: str | None = None
    """A key of the footer record. The file's last record must have it, and is not a row."""
    values: dict[str, str] = {}
    """Names for `extra_columns` and XCom, each with its key in the header or the footer."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pair_separator and (self.record_separator != "newline" or len(self.pair_separator) > 1):
            raise ValueError("pair_separator is one character, and needs record_separator='newline'")
        if self.pair_separator and self.separator == [self.pair_separator]:
            raise ValueError("separator and pair_separator must differ")
        if self.values and not (self.header or self.footer):
            raise ValueError("values needs a header or a footer")
        return self
