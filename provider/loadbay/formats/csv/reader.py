"""Reads delimited text. Polars parses the records that a grammar proves simple; Python takes the rare others."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import polars as pl

from loadbay.formats.csv.grammar import END, Grammar, literal
from loadbay.formats.csv.header import CANDIDATES, Header, find_header
from loadbay.formats.csv.records import Cutter, Pieces
from loadbay.formats.reading import Reading
from loadbay.formats.text import BOM, TextFile, is_decoded, trimmed
from loadbay.options.errors import DataError
from loadbay.options.formats.csv import Csv
from loadbay.records.batch import NO_REJECTS, Batch, Reject, numbered, reject_frame
from loadbay.records.codes import Code
from loadbay.records.convert.constraints import search
from loadbay.records.convert.patch import patch, whole

_STAND_IN = "\x1f"
"""Takes the place of a delimiter that is more than one byte."""
_HEADER_BYTES = 1 << 18
_NAMES_COMPARED = 50
_grammar = cache(Grammar)


def read(path: Path, options: Csv, reading: Reading) -> Iterator[Batch]:
    reading.case_sensitive = options.case_sensitive
    file = _CsvFile(path, options, reading)
    blocks = file.blocks()
    top = b""
    while len(top) < _HEADER_BYTES and (block := next(blocks, None)):
        top += block
    header = _header(file, top, options, reading)
    if header is None:
        return
    parser = _Parser(file, header, options, reading)
    head, batch = header.text.encode(), None
    cutter = Cutter(header.grammar, len(header.names), reading, parser.prove)
    rest = filter(None, chain([top[len(head) :]], blocks))
    for pieces in cutter.cut(rest, file.first_line + len(head.splitlines())):
        yield (batch := parser.parse(pieces))
    if batch is None:
        yield Batch(pl.DataFrame(schema=parser.schema), numbered(1, 0))


class _CsvFile(TextFile):
    """Hides a long delimiter behind a stand-in."""

    def __init__(self, path: Path, options: Csv, reading: Reading) -> None:
        super().__init__(path, options, reading)
        self.blank += (options.delimiter or "".join(CANDIDATES)) + (options.quote or "")
        self.long_delimiter = options.delimiter if len((options.delimiter or "").encode()) > 1 else None

    def blocks(self) -> Iterator[bytes]:
        for block in super().blocks():
            if self.long_delimiter and _STAND_IN.encode() in block:
                raise DataError("The file holds the control character 0x1F, so it needs a delimiter of one byte.")
            yield block.replace(self.long_delimiter.encode(), _STAND_IN.encode()) if self.long_delimiter else block

    def restore(self, text: pl.Series) -> pl.Series:
        return text.str.replace_many([_STAND_IN], [self.long_delimiter]) if self.long_delimiter else text

    def raw(self, records: pl.Series) -> pl.Series:
        return super().raw(self.restore(records))


def _header(file: _CsvFile, top: bytes, options: Csv, reading: Reading) -> Header | None:
    delimiters = [_STAND_IN if file.long_delimiter else options.delimiter] if options.delimiter else CANDIDATES
    escape = None if options.escape == options.quote else options.escape
    grammars = [_grammar(delimiter, options.quote, escape, options.trim) for delimiter in delimiters]
    text = top[: top.find(b"\n", _HEADER_BYTES) + 1 or None].decode()
    first = re.split("[\r\n]", text.lstrip(), maxsplit=1)[0]
    if options.header != "none" and (not is_decoded(first) or "\0" in first):
        likely = "utf-16" if "\0" in first else "cp1252"
        raise DataError(f"line {file.first_line}: {file.encoding_advice}.", suggestion={"encoding": likely})
    header = find_header(text, file.first_line, grammars, options, reading.table())
    if header is None:
        return None
    if len(header.names) > reading.limits.columns:
        raise DataError(f"The header has {len(header.names):,} columns. Check the delimiter, or raise limits.columns.")
    if not is_decoded("".join(header.names)):
        raise DataError(f"The header cannot be read: {file.encoding_advice}.", suggestion={"encoding": "cp1252"})
    *header.names, text = (
        name.replace(_STAND_IN, file.long_delimiter or _STAND_IN) for name in [*header.names, header.text]
    )
    file.set_header(text)
    reading.settled["delimiter"] = options.delimiter or header.grammar.delimiter
    if header.title_lines:
        reading.notes.append(f"{header.title_lines} line(s) above the header were left out")
    return header


class _Parser:
    def __init__(self, file: _CsvFile, header: Header, options: Csv, reading: Reading) -> None:
        self.file, self.header, self.options, self.on_error = file, header, options, reading.on_error
        self.grammar, self.width = header.grammar, len(header.names)
        self.schema = dict.fromkeys(header.names, pl.String)
        self.padded = False
        marks = literal(self.grammar.blank + self.grammar.delimiter)
        quotes = f"|{literal(2 * self.grammar.quote)}" if self.grammar.quote else ""
        blank = f"(?:[{marks}]{quotes})*{END}"
        self.blank, self.no_record = whole(blank), whole(f"{blank}|{self._header_again()}")

    def _header_again(self) -> str:
        """Files that were joined end to end, and paged reports, repeat their header."""
        names, grammar = self.header.values, self.grammar
        if not names or len(names) == 1:
            return r"[^\s\S]"
        around = f"[{literal(grammar.blank + (grammar.quote or ''))}]*"
        cells = [around + literal(name or "") + around for name in names[:_NAMES_COMPARED]]
        rest = "(?s:.*)" if len(names) > _NAMES_COMPARED else END
        return "\ufeff?" + literal(grammar.delimiter).join(cells) + rest

    def prove(self, pieces: pl.Series) -> pl.Series:
        """Which pieces are simple. Switches to the grammar that suits most of them."""
        is_simple = self._matches(pieces, self.padded)
        others = pieces.filter(~is_simple).head(64) if is_simple.sum() < 0.99 * len(pieces) else None
        if others is not None and self.grammar.trim != "none" and self._matches(others, not self.padded).any():
            alternative = self._matches(pieces, not self.padded)
            if alternative.sum() > is_simple.sum():
                self.padded = not self.padded
                return alternative
        return is_simple

    def _matches(self, pieces: pl.Series, padded: bool) -> pl.Series:
        try:
            return pieces.str.contains(whole(self.grammar.simple(self.width, padded=padded)))
        except pl.exceptions.ComputeError:
            return pl.repeat(False, len(pieces), eager=True)  # The expression for this many columns is too large.

    def parse(self, pieces: Pieces) -> Batch:
        text, numbers = pieces.text, pieces.numbers
        batch = Batch(pl.DataFrame(), numbers)
        is_open = self._set_aside(pieces, batch)
        is_quick = is_open & pieces.is_simple
        if is_quick.all():
            batch.frame = self._quick(text, pieces.data)
        else:
            is_slow = is_open & ~pieces.is_simple
            slow, slow_numbers = self._slow(text.filter(is_slow), numbers.filter(is_slow), batch)
            batch.frame, batch.numbers = self._quick(text.filter(is_quick), None), numbers.filter(is_quick)
            if len(slow_numbers):
                every = pl.concat([batch.numbers, slow_numbers])
                batch.frame, batch.numbers = pl.concat([batch.frame, slow])[every.arg_sort()], every.sort()
        if self.file.long_delimiter:
            batch.frame = pl.DataFrame([self.file.restore(column) for column in batch.frame])
        kept = batch.numbers
        batch.raw = lambda rows: self.file.raw(text.gather(numbers.search_sorted(kept.gather(rows))))
        return batch

    def _set_aside(self, pieces: Pieces, batch: Batch) -> pl.Series:
        """Deal with the pieces that need no parsing, and say which are left."""
        text, policy = pieces.text, self.on_error.empty_line
        is_wanted = ~text.str.contains(self.no_record)
        is_blank = ~is_wanted if is_wanted.all() else text.str.contains(self.blank)
        is_open = ~is_blank
        if is_blank.any() and policy in ("reject", "fail"):
            self._reject(pieces, batch, is_blank, Code.EMPTY_LINE, "the line is empty")
        elif is_blank.any():
            batch.adjusted[Code.EMPTY_LINE.value] += int(is_blank.sum())
        if self.options.keep:
            is_wanted &= search(self.file.restore(text).str.strip_chars_end("\r\n"), self.options.keep)
        batch.filtered = int((is_open & ~is_wanted).sum())
        is_open &= is_wanted
        if pieces.data is None or b"\xf4" in pieces.data:
            is_damaged = is_open & self.file.undecodable(text)
            self._reject(pieces, batch, is_damaged, Code.ENCODING, "")
            is_open &= ~is_damaged
        if policy == "null":
            pieces.is_simple &= ~is_blank
            is_open |= is_blank
        return is_open

    def _reject(self, pieces: Pieces, batch: Batch, mask: pl.Series, code: Code, message: str) -> None:
        if mask.any():
            rejects = self.file.reject(pieces.numbers.filter(mask), pieces.text.filter(mask), code, message)
            batch.rejects = pl.concat([batch.rejects, rejects])

    def _quick(self, records: pl.Series, data: bytes | None) -> pl.DataFrame:
        grammar = self.grammar
        if records.is_empty():
            return pl.DataFrame(schema=self.schema)
        if (data is None or b"\r" in data) and (ends_in_cr := records.str.ends_with("\r")).any():
            records, data = (records + "\n").zip_with(ends_in_cr, records), None
        if self.padded and grammar.quote:
            records, data = self._without_padded_quotes(records), None
        if data is None:
            data = records.str.join().cast(pl.Binary)[0]
        if grammar.escape and grammar.quote:
            data = data.replace(f"{grammar.escape}{grammar.quote}".encode(), 2 * grammar.quote.encode())
        # Polars drops one leading BOM, and would take a leading "x^" for compressed data.
        frame = pl.read_csv(
            BOM + data if data.startswith((BOM, b"x")) else data,
            has_header=False,
            schema=self.schema,
            separator=grammar.delimiter,
            quote_char=grammar.quote,
            null_values=[""],
        )
        assert frame.height == len(records)
        if self.padded:
            return pl.DataFrame([trimmed(column, grammar.trim, grammar.blank) for column in frame])
        return frame

    def _without_padded_quotes(self, records: pl.Series) -> pl.Series:
        quote, blank = literal(self.grammar.quote or ""), f"[{literal(self.grammar.blank)}]"
        rows = records.str.contains(f"{blank}{quote}|{quote}{blank}").arg_true()
        quoted = f"{blank}*({quote}{self.grammar.content}{quote}){blank}*"
        return patch(records, rows, records.gather(rows).str.replace_all(quoted, "$1"))

    def _slow(self, records: pl.Series, numbers: pl.Series, batch: Batch) -> tuple[pl.DataFrame, pl.Series]:
        rows, kept, rejects, rejected = [], [], [], []
        for number, record in zip(numbers, records, strict=True):
            values = self.grammar.split(record)
            if values is not None and not any(values):
                values = [None] * self.width
            if fault := self._fault(values, batch.adjusted):
                rejects.append(Reject(number, *fault))
                rejected.append(record)
            elif values:
                rows.append((values + [None] * self.width)[: self.width])
                kept.append(number)
        found = reject_frame(rejects).with_columns(raw=self.file.raw(pl.Series(rejected))) if rejects else NO_REJECTS
        batch.rejects = pl.concat([batch.rejects, found])
        return pl.DataFrame(rows, schema=self.schema, orient="row"), pl.Series(kept, dtype=pl.Int64)

    def _fault(self, values: list[str | None] | None, adjusted: Counter[str]) -> tuple[Code, str] | None:
        if values is None:
            return Code.MALFORMED, "a quote is not closed, or text follows it; check quote and escape"
        if len(values) == self.width:
            return None
        code = Code.TOO_FEW_FIELDS if len(values) < self.width else Code.TOO_MANY_FIELDS
        if getattr(self.on_error, code) in ("warn", "null"):
            adjusted[code.value] += 1
            return None
        return code, f"{len(values)} fields, {self.width} expected"
