"""The options of reading files as rows."""

from typing import Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from loadbay.options.base import Options, Regex
from loadbay.options.formats.base import Encoding


class ReadFiles(Options):
    """Which files become rows, and how much of each is read."""

    path_regex: Regex | None = None
    """Keep only the files in whose relative path this regular expression finds a match."""
    content: bool = False
    """Add the column `content`."""
    offset: NonNegativeInt = 0
    """The byte at which `content` starts, from 0."""
    length: PositiveInt | None = None
    """The most bytes in `content`. Default: to the end of the file."""
    encoding: Encoding | None = None
    """Give `content` as text. Default: as binary."""
    md5: bool | None = None
    """Fill the column `md5`, for which the whole file is read. Default: yes, unless a byte range is given."""

    @property
    def is_range(self) -> bool:
        return bool(self.offset or self.length)

    @property
    def hashes(self) -> bool:
        return not self.is_range if self.md5 is None else self.md5

    @model_validator(mode="after")
    def _range_has_content(self) -> Self:
        if not self.content and (self.is_range or self.encoding):
            raise ValueError("offset, length and encoding need content=True")
        return self
