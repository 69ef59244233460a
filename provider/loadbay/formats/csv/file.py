"""A delimited file's blocks, in which every delimiter is one byte."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from loadbay.formats.csv.header import CANDIDATES
from loadbay.formats.reading import Reading
from loadbay.formats.text import TextFile
from loadbay.options.errors import DataError
from loadbay.options.formats.csv import Csv

STAND_IN = "\x1f"
"""Takes the place of a delimiter that is more than one byte."""


class CsvFile(TextFile):
    """Hides a long delimiter behind a stand-in."""

    def __init__(self, path: Path, options: Csv, reading: Reading) -> None:
        super().__init__(path, options, reading)
        self.blank += (options.delimiter or "".join(CANDIDATES)) + (options.quote or "")
        self.long_delimiter = options.delimiter if len((options.delimiter or "").encode()) > 1 else None

    def blocks(self) -> Iterator[bytes]:
        for block in super().blocks():
            if self.long_delimiter and STAND_IN.encode() in block:
                raise DataError("The file holds the control character 0x1F, so it needs a delimiter of one byte.")
            yield block.replace(self.long_delimiter.encode(), STAND_IN.encode()) if self.long_delimiter else block

    def restore(self, text: pl.Series) -> pl.Series:
        return text.str.replace_many([STAND_IN], [self.long_delimiter]) if self.long_delimiter else text

    def raw(self, records: pl.Series) -> pl.Series:
        return super().raw(self.restore(records))
