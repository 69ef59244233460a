"""The options of text that a regular expression takes apart."""

import re
from typing import Literal, Self

from pydantic import model_validator

from loadbay.options import base
from loadbay.options.formats.base import TextFormat


class Regex(TextFormat):
    """Lines, or entries of several lines, that a regular expression takes apart."""

    kind: Literal["regex"] = "regex"
    pattern: base.Regex
    """It must match a whole record. Each named group, `(?P<name>...)`, is a column."""
    entry_start: base.Regex | None = None
    """What the first line of an entry starts with. Other lines continue the entry above. Default: a record a line."""
    unmatched: Literal["reject", "skip"] = "reject"
    """What happens to a record that the pattern does not match. Skipped ones count as filtered."""

    @model_validator(mode="after")
    def _has_columns(self) -> Self:
        if not re.compile(self.pattern).groupindex:
            raise ValueError("the pattern has no named group; write each column as (?P<name>...)")
        return self
