"""Reads fixed-width files: a table for each record type that has a schema."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from loadbay.formats.fixed import widths
from loadbay.formats.fixed.fields import cut, is_binary
from loadbay.formats.fixed.frame import Framed, values_of
from loadbay.formats.fixed.layout import Layout
from loadbay.formats.fixed.records import RecordFile
from loadbay.formats.fixed.tables import Tables
from loadbay.formats.reading import Reading
from loadbay.formats.totals.tally import Tally
from loadbay.options.base import choices
from loadbay.options.errors import DataError, OptionError
from loadbay.options.formats.fixed import Fixed
from loadbay.options.formats.totals import ControlTotal
from loadbay.options.schema import Field
from loadbay.records.batch import Batch
from loadbay.records.positions import placed, start_of


def read(path: Path, options: Fixed, reading: Reading) -> Iterator[Batch]:
    layouts = _stated_layouts(options, reading)
    edges = [field for kind in (options.header_record, options.footer_record) if kind for field in kind.fields or ()]
    has_binary = any(map(is_binary, edges + [field for layout in layouts.values() for field in layout.fields]))
    width = max((layout.width for layout in layouts.values()), default=None)
    if options.record_length and (width or 0) > options.record_length:
        raise OptionError(f"The layout ends at position {width}, after record_length={options.record_length}.")
    file = RecordFile(path, options, reading, width, has_binary)
    framed = Framed(file, layouts.get(""))
    if options.header_record:
        reading.values |= values_of(file, framed.first_record, options.header_record, "header")
    if options.footer_record and options.footer_record.fields:
        # Every row may need these values, so it takes a pass of its own to fetch them.
        ahead = Framed(file, layouts.get(""))
        deque(ahead.data(), maxlen=0)
        reading.values |= values_of(file, ahead.last_record, options.footer_record, "footer")
    if not layouts and not framed.sample and framed.names_line.is_empty():
        return
    tally = Tally(options.control_totals, options, reading)
    tables = Tables(file, layouts or {"": _recognised(framed)}, tally, framed.names_line["text"].to_list())
    yield from tables.empty()
    for records in framed.data():
        yield from tables.batches(records)
    if not layouts:
        _report_widths(tables.layouts[""], framed)
    if options.footer_record:
        values_of(file, framed.last_record, options.footer_record, "footer")
    if file.is_waived:
        tally.waive()
    elif options.control_totals:
        tally.check(framed.header, framed.footer, lambda total, record: _figure(file, total, record))


def _stated_layouts(options: Fixed, reading: Reading) -> dict[str, Layout]:
    """By record type. Empty where the file must show its own widths."""
    schemas = {name: wanted.fields for name, wanted in reading.wanted.items() if wanted.fields}
    if not options.record_types:
        if schemas and "" not in schemas:
            raise OptionError("The schema has several tables, so the format needs record_types to tell them apart.")
        fields = schemas.get("", [])
        return {"": Layout(placed(fields))} if any(field.length or field.start for field in fields) else {}
    if not schemas or "" in schemas:
        raise OptionError("With record_types, the schema is a dict: the fields of each type that gives a table.")
    if unknown := [name for name in schemas if name not in options.record_types]:
        raise OptionError(f"{unknown[0]!r} is not among record_types. {choices(unknown[0], options.record_types)}")
    return {name: Layout(placed(schemas.get(name) or kind.fields or ())) for name, kind in options.record_types.items()}


def _recognised(framed: Framed) -> Layout:
    file = framed.file
    first = next(iter([*framed.names_line["text"], *framed.sample]), "")
    if len(first.split()) > file.reading.limits.columns:
        raise DataError("The first line has too many columns. Check the format, or raise limits.columns.")
    if framed.names_line.is_empty():
        layout = widths.from_gutters(framed.sample)
    else:
        number, _, header = framed.names_line.row(0)
        layout = widths.from_header(header, framed.sample, file.reading.table().names, f"line {number}")
    names = file.decoded(pl.Series([field.name for field in layout.fields]))
    if file.undecodable(names).any():
        raise DataError(f"The header cannot be read: {file.encoding_advice}.")
    stated = {field.source_name.casefold(): field for field in file.reading.table().fields or ()}
    # The schema can still say how a field is spelled.
    layout.fields = [
        stated.get(name.casefold(), field).model_copy(
            update={"source": name, "start": field.start, "length": field.length}
        )
        for name, field in zip(names, layout.fields, strict=True)
    ]
    return layout


def _report_widths(layout: Layout, framed: Framed) -> None:
    """For `loadbay infer`. The last field, which has no end here, gets that of the longest line."""
    reading = framed.file.reading
    reading.settled |= {"header": not framed.names_line.is_empty(), "ragged": True}
    for field in layout.fields:
        length = max(layout.longest - start_of(field), 1) if field is layout.fields[-1] else field.length or 1
        reading.spans[field.source_name] = {"start": start_of(field) + 1, "length": length}


def _figure(file: RecordFile, total: ControlTotal, record: str) -> str | None:
    """The text of a control total, with its implied decimals still to apply."""
    place = total.model_dump(include={"start", "length", "sign", "storage"})
    batch = Batch(pl.DataFrame(), pl.Series([0]))
    cut(file, pl.Series([record]), [Field.model_construct(name="total", type="decimal", **place)], batch)
    figure: str | None = batch.frame.item()
    return figure
