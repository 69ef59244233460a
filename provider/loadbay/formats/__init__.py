"""A reader for each file format. Each has a `read(path, options, reading)` that yields batches.

A reader yields at least one batch for each table whose columns it knows, even with no rows. It reports a bad
record as a reject, and raises `DataError` only when the file as a whole cannot be read.
"""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from loadbay.formats.reading import Reading
from loadbay.options.formats.base import FileFormat
from loadbay.options.formats.csv import Csv
from loadbay.records.batch import Batch


def read_file(path: Path, options: FileFormat, reading: Reading) -> Iterator[Batch]:
    module = "totals.delimited" if isinstance(options, Csv) and options.control_totals else options.kind
    yield from import_module(f"loadbay.formats.{module}").read(path, options, reading)
