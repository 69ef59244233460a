"""The options of flat-file output."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ByteSize, PositiveInt, model_validator

from loadbay.options.base import Options
from loadbay.options.formats.base import AnyFormat, FileFormat
from loadbay.options.input import Schemas
from loadbay.options.notation import Notation

VALUE = "{value}"
_WRITTEN = {
    "csv": {"delimiter", "quote", "escape", "header", "case_sensitive"},
    "fixed": {"record_length", "line_break", "positions", "ragged", "header"},
}


def _can_be_written(file_format: FileFormat) -> FileFormat:
    if file_format.kind not in _WRITTEN:
        raise ValueError("a flat file is 'csv' or 'fixed'")
    known = {"kind", "encoding", "trim", *Notation.model_fields, *_WRITTEN[file_format.kind]}
    if others := sorted(file_format.model_fields_set - known):
        raise ValueError(f"{others[0]} is only for reading")
    return file_format


class Split(Options):
    """How the output is divided into files. Give one of `size`, `count` and `field`."""

    size: ByteSize | None = None
    """The most bytes in a file, such as `100MB`."""
    count: PositiveInt | None = None
    """The most records in a file."""
    field: str | None = None
    """A file for each value of this field. The value takes the place of `{value}` in the path, or ends the name."""
    drop_field: bool = False
    """Leave that field out of the files."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if [self.size, self.count, self.field].count(None) != 2:
            raise ValueError("give one of size, count and field")
        if self.drop_field and not self.field:
            raise ValueError("drop_field needs field")
        return self


class FlatFileOutput(Options):
    """Which records go to which file, and how they are written."""

    records: Any
    """A reader operator's output."""
    path: str
    """The file to write. Split files get a number or a value before the extension."""
    conn_id: str | None = None
    """The path's connection. Omit it for a local path or an object-storage URL."""
    table: str | None = None
    """The table to write, where the reader gave several."""
    file_format: Annotated[AnyFormat, AfterValidator(_can_be_written)] | None = None
    """`Csv` or `Fixed`, with the options that would read the file. Default: what the extension says."""
    schema: Schemas = None  # type: ignore[assignment]
    """The fields to write, in order: a list or a layout file. Default: all. Missing lengths are fitted to the data."""
    schema_conn_id: str | None = None
    """The connection on which that layout file lies. Default: the worker's own disk."""
    bom: bool = False
    """Open each file with a byte order mark. `utf-16`, `utf-32` and `utf-8-sig` always have one."""
    line_end: Literal["lf", "crlf", "cr"] = "lf"
    """What ends a line. Fixed-width records with `line_break="length"` have no end."""
    for_spreadsheets: bool = False
    """Put an apostrophe before text that a spreadsheet would run as a formula. This changes such values."""
    split: Split | None = None
    """Write several files."""
    append: bool = False
    """Add to the file if it exists. The same records are never added twice."""
    write_empty: bool = True
    """With no records, still write the file, with its header."""
    layout: str | None = None
    """Save the layout under this name beside the file, or at this path. Its ending chooses the kind of layout."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.append and self.split:
            raise ValueError("append and split cannot be combined")
        if VALUE in self.path and not (self.split and self.split.field):
            raise ValueError(f"{VALUE} in the path needs a split by field")
        if self.bom and not codecs.lookup(getattr(self.file_format, "encoding", "utf-8")).name.startswith("utf"):
            raise ValueError("only UTF-8, UTF-16 and UTF-32 have a byte order mark")
        return self
