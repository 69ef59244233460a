"""Parts a file's data from what frames it: skipped rows, the header line, and header and footer records."""

import re
from collections.abc import Iterator
from itertools import chain

import polars as pl

from loadbay.formats.fixed.fields import cut
from loadbay.formats.fixed.layout import Layout
from loadbay.formats.fixed.records import BLANK, RecordFile
from loadbay.formats.fixed.types import fits
from loadbay.formats.fixed.widths import RULE
from loadbay.formats.totals.tally import WAIVER
from loadbay.options.errors import DataError
from loadbay.options.formats.fixed import RecordType
from loadbay.options.policies import OnError
from loadbay.options.schema import Field
from loadbay.options.types import TEXT
from loadbay.records.batch import Batch
from loadbay.records.convert import Converter, Mapping
from loadbay.records.names import folded
from loadbay.records.positions import end_of, placed, start_of
from loadbay.records.render import as_text

IS_BLANK = pl.col("text").str.strip_chars_start(BLANK) == ""
_NONE = pl.DataFrame(schema={"number": pl.Int64, "raw": pl.String, "text": pl.String})
_SEARCHED, _SAMPLE = 60, 2000


class Framed:
    """One pass over a file. The top is known at once; the footer after `data()`."""

    def __init__(self, file: RecordFile, layout: Layout | None) -> None:
        """`layout` is that of a file's only record type, where the schema states it."""
        self.file, self.options = file, file.options
        self._runs = map(self._without_padding, file.records())
        self._held, self._head = _NONE, ""
        self.header: list[str] = []
        self.footer: list[str] = []
        """The records in which control totals can stand."""
        self.last_record = _NONE
        wants = {total.record for total in self.options.control_totals}
        self._has_footer = bool(self.options.footer_record or ("footer" in wants and not self.options.skip_footer))
        top = self._take(self.options.skip_rows)
        file.reading.top = top["raw"].to_list()
        has_header = self.options.header_record or ("header" in wants and not top.height)
        self.first_record = self._take_filled() if has_header else _NONE
        self.header = (self.first_record if has_header else top)["text"].to_list()
        self.names_line = self._names_line(layout)
        self.sample: list[str] = self._peek(_SAMPLE).remove(IS_BLANK)["text"].to_list()
        """The first records, for recognising widths."""
        if footer := self._footer_size:
            self.sample = self.sample[:-footer]
        if self.names_line.height and self.sample and RULE.fullmatch(self.sample[0]):
            self._take_filled()
        file.set_header(self._head)

    def data(self) -> Iterator[pl.DataFrame]:
        held, size = _NONE, self._footer_size
        for run in chain([self._held], self._runs):
            if size:
                run = pl.concat([held, run], rechunk=True)
                end = next(iter(run.select(~IS_BLANK).to_series().arg_true().tail(size)), run.height)
                run, held = run[:end], run[end:]
            if run.height:
                yield run
        self._close(held)

    @property
    def _footer_size(self) -> int:
        return self.options.skip_footer + self._has_footer

    def _close(self, held: pl.DataFrame) -> None:
        reading, filled = self.file.reading, held.remove(IS_BLANK)
        self.last_record = filled.head(int(self._has_footer))
        self.footer = (self.last_record if self._has_footer else filled)["text"].to_list()
        reading.footer = filled["raw"].to_list()[self._has_footer :]
        tail = "".join(held["raw"])
        if self.options.control_totals:
            is_open = tail and self.file.line_break != "length" and not tail.endswith(("\n", "\r"))
            tail += ("\n" if is_open else "") + f"{WAIVER}\n"
        reading.envelope.tail = self.file.encode(tail)

    def _without_padding(self, run: pl.DataFrame) -> pl.DataFrame:
        if (padding := self.options.padding) is None:
            return run
        return run.filter(IS_BLANK | (pl.col("text").str.strip_chars_start(padding).str.strip_chars(BLANK) != ""))

    def _peek(self, count: int) -> pl.DataFrame:
        while self._held.height < count and (run := next(self._runs, None)) is not None:
            self._held = pl.concat([self._held, run], rechunk=True)
        return self._held.head(count)

    def _take(self, count: int) -> pl.DataFrame:
        taken = self._peek(count)
        self._held, self._head = self._held[count:], self._head + "".join(taken["raw"])
        return taken

    def _take_filled(self) -> pl.DataFrame:
        return self._take(self._first_filled() + 1).tail(1).remove(IS_BLANK)

    def _first_filled(self) -> int:
        return next(iter(self._peek(_SAMPLE).select(~IS_BLANK).to_series().arg_true()), 0)

    def _names_line(self, layout: Layout | None) -> pl.DataFrame:
        if self.options.header is False or self.options.record_types:
            return _NONE
        lines = self.file.decoded(self._peek(_SEARCHED)["text"]).to_list()
        if layout and not self.options.header:
            at = next((at for at, line in enumerate(lines) if _names_fields(line, layout.fields)), None)
        else:
            at = _with_most_names(lines, self.file.reading.table().names)
        if at is None:
            return self._take_filled() if self.options.header else _NONE
        if at > self._first_filled():
            self.file.reading.notes.append(f"{at} line(s) above the header were left out")
        return self._take(at + 1).tail(1)


def _names_fields(line: str, fields: list[Field]) -> bool:
    """Each field's place holds its name, or as much of it as fits."""
    return len(fields) > 1 and all(
        folded(line[start_of(field) : end_of(field)]) == folded(field.source_name[: field.length]) for field in fields
    )


def _with_most_names(lines: list[str], names: list[str]) -> int | None:
    known = [re.compile(rf"(?<!\w){re.escape(folded(name))}(?!\w)") for name in names]
    scores = [sum(bool(name.search(folded(line))) for name in known) for line in lines]
    return scores.index(max(scores)) if max(scores, default=0) >= 2 else None


def values_of(file: RecordFile, record: pl.DataFrame, kind: RecordType, what: str) -> dict[str, str | None]:
    """The fields of the header or footer record, in plain spelling. A fault in it fails the file."""
    advice = "Ask for the file again, or check the layout."
    if record.is_empty() or not fits(kind, record["text"], file).all():
        raise DataError(f"The file does not {'start' if what == 'header' else 'end'} with its {what} record. {advice}")
    fields, batch = placed(kind.fields or ()), Batch(pl.DataFrame(), record["number"], lambda rows: record["raw"])
    cut(file, record["text"], fields, batch)
    mappings = [Mapping(f, f.name, f.declared_type or TEXT, f.source_name, required=f.required) for f in fields]
    typed = Converter(mappings, file.options, OnError.model_construct())(batch)
    faults = [
        *Layout(fields).cuts(file, record),
        *typed.rejects.select(pl.format("'{}': {}", "column", "message"))[:, 0],
    ]
    if not file.checks_fields and any(file.undecodable(column).any() for column in batch.frame):
        faults.append(file.encoding_advice)
    if faults:
        raise DataError(f"line {record['number'][0]}, the {what} record: {faults[0]}. {advice}")
    return {column.name: as_text(column)[0] for column in typed.frame}
