"""Writes a reader's output as flat files. All are made on the private disk first, so a bad value leaves none."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from loadbay.files.location import Location
from loadbay.formats.fixed.fields import is_binary
from loadbay.options.errors import DataError, LoadbayError, OptionError
from loadbay.options.flat_file import VALUE, FlatFileOutput
from loadbay.options.formats.base import format_of
from loadbay.options.formats.csv import Csv
from loadbay.options.formats.fixed import Fixed
from loadbay.options.input import Input
from loadbay.options.schema import Field
from loadbay.outputs.flat.append import Appender
from loadbay.outputs.flat.lines import DelimitedLines, FixedLines, Lines
from loadbay.outputs.flat.parts import Part, Parts
from loadbay.outputs.flat.source import Place, Source, explained
from loadbay.outputs.flat.spelling import Spelling, refuse
from loadbay.outputs.layouts import layout_text
from loadbay.read.connections import Connections
from loadbay.read.intake import Intake
from loadbay.read.progress import Progress
from loadbay.records.ahead import ahead
from loadbay.records.render import as_text

_LIKE_THE_HEADER = "the record equals the header, so it would be read as one; leave it out, or set header=False"


def write_flat_files(
    options: FlatFileOutput, connections: Connections, progress: Progress, receipts: str
) -> dict[str, Any]:
    """Gives what goes to XCom. `receipts` is a lasting folder, in which appends are noted."""
    file_format = _format(options)
    reading = Input.parse(
        {"schema": options.schema, "schema_conn_id": options.schema_conn_id, "file_format": file_format}
    )
    with closing(Intake(reading, connections, progress)) as intake:
        output = _Output(options, file_format, intake)
        with progress.stage("write"), explained(None):
            parts = output.make()
        with progress.stage("upload"):
            return output.publish(parts, receipts)


def _format(options: FlatFileOutput) -> Csv | Fixed:
    try:
        file_format = options.file_format or format_of(options.path)
    except DataError:
        file_format = None
    if not isinstance(file_format, Csv | Fixed):
        raise OptionError(f"The extension of {options.path} names no flat file. Set file_format to 'csv' or 'fixed'.")
    return file_format


class _Output:
    def __init__(self, options: FlatFileOutput, file_format: Csv | Fixed, intake: Intake) -> None:
        self.options, self.format, self.intake = options, file_format, intake
        self.source, self.spell = Source(options, intake), Spelling(file_format, options.for_spreadsheets)
        self.location: Location = intake.locations.at(options.path, options.conn_id)
        split, self.fields = options.split, self.source.fields
        self.keys = [self._key(split.field)] if split and split.field else []
        if split and split.drop_field:
            self.fields = [field for field in self.fields if field.source != self.keys[0].source]
            if self.source.fields and not self.fields:
                raise OptionError("drop_field would leave no field to write.")

    def make(self) -> Parts:
        lines = self._lines()
        header = self._header(lines)
        parts = Parts(self.options, lines, lines.bom + lines.encode(header), self.intake.folder / "parts")
        parts.folder.mkdir()
        with closing(ahead(self._spelled())) as frames:
            for place, texts, keys in frames:
                with explained(place):
                    records = lines.of(texts)
                    if len(header) and lines.skips_header_again:
                        refuse(records == header[0], None, _LIKE_THE_HEADER)
                    parts.add(records, keys)
                self.intake.progress.records += len(records)
        if not parts.files and self.options.write_empty and not self.keys:
            parts.open_next()
        return parts

    def _spelled(self) -> Iterator[tuple[Place, list[pl.Series], pl.Series | None]]:
        """Each frame's text, and its values to split by."""
        for place, columns in self.source.frames(self.fields + self.keys):
            with explained(place):
                texts = [self.spell(values, field) for values, field in zip(columns, self.fields, strict=False)]
            yield place, texts, as_text(columns[-1]) if self.keys else None

    def publish(self, parts: Parts, receipts: str) -> dict[str, Any]:
        options, location = self.options, self.location
        layout = self._layout(parts) if options.layout and parts.files and self.fields else None
        is_new = True
        if options.append and parts.files:
            appender = Appender(location, options.path, self.source.origin, receipts, self.intake.locations)
            is_new = appender.append(parts, parts.files[0])
        else:
            for part in parts.files:
                self._upload(part)
            self._remove_older_parts(parts)
        if layout:
            self.intake.locations.at(layout[1], options.conn_id).upload(*layout)
        # Names that were made from values must not reach XCom.
        files = [] if self.keys else [{"uri": location.uri(part.path), "rows": part.rows} for part in parts.files]
        return {
            "rows": sum(part.rows for part in parts.files) * is_new,
            "file_count": len(parts.files),
            "files": files,
            "layout_uri": layout and self.intake.locations.at(layout[1], options.conn_id).uri(layout[1]),
            "already_appended": not is_new,
        }

    def _upload(self, part: Part) -> None:
        try:
            self.location.upload(part.local, part.path)
        except LoadbayError as error:
            # The name may have been made from a value.
            raise type(error)(str(error).replace(part.path, self.options.path if self.keys else part.path)) from None

    def _key(self, name: str) -> Field:
        return next((f for f in self.fields if f.name == name), None) or self.source.field(Field(name=name))

    def _lines(self) -> Lines:
        if not self.fields:
            return Lines(self.options, self.format.encoding, [])
        if isinstance(self.format, Csv):
            plain = dict.fromkeys(("start", "length", "implied_decimals", "sign", "storage"))
            self.fields = [field.model_copy(update=plain) for field in self.fields]
            return DelimitedLines(self.options, self.format, self.fields)
        if not all(field.length for field in self.fields):
            self.fields = self._fitted(self.format)
        return FixedLines(self.options, self.format, [f.model_copy(update={"source": None}) for f in self.fields])

    def _fitted(self, fixed: Fixed) -> list[Field]:
        """The fields, each with the length of its longest value where it has none."""
        if self.options.append or any(field.storage and not field.length for field in self.fields):
            raise OptionError("To append fixed-width records, or write binary numbers, give each field a length.")
        fields = [f.replace(format="hex") if is_binary(f) and not f.length else f for f in self.fields]
        one = FixedLines(self.options, fixed.replace(record_length=None), [Field(name="one", length=1)])
        one.counts_bytes |= any(map(is_binary, fields))
        sizes = [
            one.value(pl.Series([f.name]), Field(name=f.name)).str.len_chars()[0] if fixed.header else 1 for f in fields
        ]
        for place, columns in self.source.frames(fields):
            with explained(place):
                texts = [one.value(self.spell(values, f), f) for values, f in zip(columns, fields, strict=True)]
            sizes = [max(size, text.str.len_chars().max() or 0) for size, text in zip(sizes, texts, strict=True)]
        return [
            field.model_copy(update={"length": field.length or size}) for field, size in zip(fields, sizes, strict=True)
        ]

    def _header(self, lines: Lines) -> pl.Series:
        names = [self.spell.of_text(pl.Series([field.name])) for field in self.fields]
        return lines.of(names, is_header=True) if lines.has_header else pl.Series(dtype=pl.String)

    def _layout(self, parts: Parts) -> tuple[Path, str]:
        name, local = self.options.layout or "", parts.folder / "layout"
        fields = [
            Field.parse({key: value for key, value in field.given().items() if key != "source" and value is not None})
            for field in parts.lines.fields
        ]
        local.write_text(layout_text({"": fields}, name), encoding="utf-8")
        folder, slash, _ = self.options.path.partition(VALUE)[0].rpartition("/")
        path = name if "/" in name else folder + slash + name
        if any(part.path == path for part in parts.files):
            raise OptionError("The layout has the same name as a data file. Choose another.")
        return local, path

    def _remove_older_parts(self, parts: Parts) -> None:
        """Those of a longer, earlier output would be read as the end of this one."""
        number = len(parts.files) + 1
        while self.options.split and not self.keys and self.location.stat(parts.numbered(number)):
            number += 1
        for older in range(number - 1, len(parts.files), -1):
            self.location.delete(parts.numbered(older))
