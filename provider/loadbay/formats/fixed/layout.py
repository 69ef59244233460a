"""One record type's fields, and whether a record has the shape that they need."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from loadbay.formats.fixed.fields import is_binary, kind_of
from loadbay.formats.fixed.records import BLANK, RecordFile
from loadbay.options.schema import Field
from loadbay.records.codes import Code
from loadbay.records.positions import end_of, start_of
from loadbay.records.zoned import is_coded

_text, _size = pl.col("text"), pl.col("size")
_is_open = pl.col("raw") == _text
_MAY_BE_CUT = "the last record is short and has no line end, so the file may be cut"
_SHOWS_A_CUT = ("text", "boolean", "date", "uuid", "json")
"""The kinds that are text, or of which a part is not a valid value."""
_UNIFORM = 0.9
"""Where this share of the records has one length, a longer record has shifted."""
Fault = tuple[pl.Expr, Code, str]


@dataclass
class Layout:
    fields: list[Field]
    is_recognised: bool = False
    """The widths come from the file itself, and the last field runs to the end of the line."""
    gutters: list[int] = field(default_factory=list)
    """Recognised edges between fields, across which no value may lie."""
    longest: int = 0
    """The longest record so far, without its trailing spaces, where the widths are recognised."""
    _limit: int | None = None
    _usual: int | None = None
    _is_padded: bool = False
    """Most records fill the limit exactly, so even spaces beyond it show that a value has pushed the others on."""

    @cached_property
    def width(self) -> int:
        return max(map(end_of, self.fields), default=0)

    def faults(self, file: RecordFile, records: pl.DataFrame, adjusted: Counter[str]) -> pl.DataFrame:
        """The `number`, `code` and `message` of each misshapen record."""
        records = records.select("number", "raw", "text", size=_text.str.len_chars())
        if self._usual is None and records.height and not self.is_recognised:
            self._settle(file, records)
            self._is_padded = (
                not file.options.ragged and records.filter(size=self._limit or 0).height * 2 > records.height
            )
        if self.is_recognised:
            self.longest = max(
                [self.longest, *records.select(_text.str.strip_chars_end().str.len_chars()).to_series().top_k(1)]
            )
        else:
            records = records.filter(_size != (self._usual or 0))
        found = [pl.DataFrame(schema={"number": pl.Int64, "code": pl.String, "message": pl.String})]
        for is_bad, code, message in self._faults(file) if records.height else ():
            bad, records = records.filter(is_bad), records.remove(is_bad)
            if getattr(file.reading.on_error, code) in ("warn", "null"):
                adjusted += Counter({code.value: bad.height})
            else:
                found.append(bad.select("number", code=pl.lit(code.value), message=pl.lit(message)))
        return pl.concat(found)

    def cuts(self, file: RecordFile, record: pl.DataFrame) -> list[str]:
        """Why one record may have been cut in the middle of a value."""
        record = record.with_columns(size=_text.str.len_chars())
        return [
            why for is_bad, code, why in self._short(file) if code is Code.MALFORMED and record.filter(is_bad).height
        ]

    def _settle(self, file: RecordFile, records: pl.DataFrame) -> None:
        """Learn from the first records whether the layout covers all of a record, or only the fields to take."""
        stated = file.options.record_length if file.line_break == "newline" else file.length
        sizes = records.filter(_text.str.len_bytes() == _size)["size"]
        if stated or (records["size"] <= self.width).sum() * 2 >= records.height:
            self._usual = self._limit = stated or self.width
            return
        for size, count in sizes.value_counts(sort=True).head(1).rows():
            self._limit = max(self.width, size) if count >= _UNIFORM * len(sizes) else None
        self._usual = self._limit or self.width
        if self.fields and records["text"].str.slice(self.width).str.strip_chars(BLANK).ne("").any():
            file.reading.notes.append(f"what stands after position {self.width} was left out")

    def _faults(self, file: RecordFile) -> Iterator[Fault]:
        for edge in self.gutters:
            message = f"a value lies across the column edge at position {edge}; give the widths in a schema"
            yield _text.str.slice(edge - 1, 2).str.contains(r"\A\S\S"), Code.MALFORMED, message
        if self.is_recognised:
            is_unfinished = (_size <= start_of(self.fields[-1])) | _text.str.contains(r"[0-9.,]\z")
            yield _is_open & (_size < self.longest) & is_unfinished, Code.MALFORMED, _MAY_BE_CUT
        if self.is_recognised or not self.fields:
            return
        if self._limit:
            yield from self._long(self._limit)
        if file.counts_utf8_characters and not file.options.ragged:
            message = "the record has its length in bytes, not in characters; set positions='bytes'"
            yield (_size < self._usual) & (_text.str.len_bytes() == self._usual), Code.MALFORMED, message
        yield from self._short(file)

    def _long(self, limit: int) -> Iterator[Fault]:
        is_long, longer = _size > limit, f"the record is longer than {limit} positions"
        message = "the record has accents as separate characters, which shift its fields; save it in Unicode NFC"
        yield is_long & (_text.str.normalize("NFC").str.len_chars() == limit), Code.MALFORMED, message
        message = f"{longer}; if it should be, set record_length"
        yield _text.str.slice(limit).str.strip_chars(BLANK) != "", Code.TOO_MANY_FIELDS, message
        if self._is_padded:
            message = f"{longer}, so its fields may have shifted; if only its trailing spaces differ, set ragged"
            yield is_long, Code.TOO_MANY_FIELDS, message

    def _short(self, file: RecordFile) -> Iterator[Fault]:
        is_short, is_ragged = _size < self.width, file.options.ragged
        advice = "" if is_ragged else "; if only spaces are missing, set ragged"
        if file.line_break == "length":
            yield _size < file.length, Code.MALFORMED, "the file ends in the middle of this record"
        yield is_short & _is_open, Code.MALFORMED, _MAY_BE_CUT
        yield is_short & _text.str.contains("\t"), Code.MALFORMED, "the record is short and has tabs; expand them"
        for one in self.fields:
            is_cut = _size.is_between(start_of(one), end_of(one), "none") & _may_be_cut(one, is_ragged)
            yield is_cut, Code.MALFORMED, f"the record ends in the middle of {one.name!r}{advice}"
        if self.fields and not is_ragged:
            message = f"the record is shorter than {self.width} positions{advice}"
            yield _size < self._least(), Code.TOO_FEW_FIELDS, message

    def _least(self) -> int:
        """Editors drop trailing spaces, so the last field, and text at the end, may be missing."""
        *others, last = sorted(self.fields, key=start_of)
        if kind_of(last) != "text":
            return start_of(last)
        return max((start_of(one) + 1 for one in others if kind_of(one) != "text"), default=0)


def _may_be_cut(one: Field, is_ragged: bool) -> pl.Expr:
    """Whether the part of a field that is there could be the start of another value."""
    part = _text.str.slice(start_of(one))
    if is_binary(one):
        return pl.lit(True)
    if is_coded(one):
        return part.str.contains(r"\S")
    if kind_of(one) in _SHOWS_A_CUT:
        return pl.lit(False)
    # A number that starts with padding is aligned to the right, so it has no trailing spaces to lose.
    padding = r"(?: +|[+-]?0[0-9])" if is_ragged else " *"
    return part.str.contains(rf"\A{padding}[0-9.,:' T+-]*[0-9][0-9.,:' T+-]*\z")
