"""Polars parses the records that a grammar proves simple; Python takes the rare others."""

import re
from collections import Counter

import polars as pl

from loadbay.formats.csv.file import CsvFile
from loadbay.formats.csv.grammar import END, MOST_FIELDS, literal
from loadbay.formats.csv.header import Header
from loadbay.formats.csv.records import Pieces
from loadbay.formats.reading import Reading
from loadbay.formats.text import BOM, as_series, may_be_undecoded, split_lines, trimmed
from loadbay.options.formats.csv import Csv
from loadbay.records.batch import NO_REJECTS, Batch, Reject, numbered, reject_frame
from loadbay.records.codes import Code
from loadbay.records.convert.constraints import search
from loadbay.records.convert.patch import patch, whole

_NAMES_COMPARED = 50


class Parser:
    def __init__(self, file: CsvFile, header: Header, options: Csv, reading: Reading) -> None:
        self.file, self.header, self.options, self.on_error = file, header, options, reading.on_error
        self.grammar, self.width = header.grammar, len(header.names)
        self.schema = dict.fromkeys(header.names, pl.String)
        self.padded = False
        self._expects_clean = self.width > 1 and options.trim != "none" and not (options.keep or file.long_delimiter)
        self._was_clean = True
        blank = self.grammar.empty_record
        self.blank, self.no_record = whole(blank), whole(f"{blank}|{self._header_again()}")

    def _header_again(self) -> str:
        """Files that were joined end to end, and paged reports, repeat their header. This matches what may be one."""
        names, grammar = self.header.values, self.grammar
        if not names or len(names) == 1:
            return r"[^\s\S]"
        marks = literal(grammar.blank + (grammar.quote or "") + (grammar.escape or ""))
        around = f"[{marks}]*"
        words = (re.findall(f"[^{marks}]+", name or "") for name in names[:_NAMES_COMPARED])
        cells = [around + "".join(literal(word) + around for word in name) for name in words]
        rest = "(?s:.*)" if len(names) > _NAMES_COMPARED else END
        return "\ufeff?" + literal(grammar.delimiter).join(cells) + rest

    def prove(self, pieces: pl.Series) -> pl.Series:
        """Which pieces are simple. Switches to the grammar that suits most of them."""
        is_simple = self._are_simple(pieces, self.padded)
        others = pieces.filter(~is_simple).head(64) if is_simple.sum() < 0.99 * len(pieces) else None
        if others is not None and self.grammar.trim != "none" and self._are_simple(others, not self.padded).any():
            alternative = self._are_simple(pieces, not self.padded)
            if alternative.sum() > is_simple.sum():
                self.padded = not self.padded
                return alternative
        return is_simple

    def _are_simple(self, pieces: pl.Series, padded: bool) -> pl.Series:
        return self._matches(pieces, self.grammar.simple(self.width, padded=padded))

    def _matches(self, pieces: pl.Series, pattern: str) -> pl.Series:
        try:
            return pieces.str.contains(whole(pattern))
        except pl.exceptions.ComputeError:
            return pl.repeat(False, len(pieces), eager=True)  # The expression for this many columns is too large.

    def parse_clean(self, data: bytes, line: int) -> Batch | None:
        """A block in which every line is a simple record. That is most blocks, and they need not be cut into lines."""
        if not (self._expects_clean and self._was_clean) or self.padded or may_be_undecoded(data):
            return None
        record = self.grammar.simple(self.width, padded=False, one_line=True)
        if not self._matches(as_series(data), f"(?:{record})*")[0]:
            return None
        frame = self._read(data)
        if self._may_hold_no_record(frame):
            self._expects_clean = False
            return None
        batch = Batch(frame, numbered(line, frame.height), may_hold_nul=b"\0" in data)
        batch.raw = lambda rows: self.file.raw(split_lines(data).gather(rows))
        return batch

    def _may_hold_no_record(self, frame: pl.DataFrame) -> bool:
        """A blank row, or the header once more."""
        names = [(at, name) for at, name in enumerate(self.header.values or ()) if name]
        repeats_header = names and all((frame.to_series(at) == name).any() for at, name in names[1:3] or names)
        return bool(repeats_header) or all(column.has_nulls() for column in frame)

    def parse(self, pieces: Pieces) -> Batch:
        text, numbers = pieces.text, pieces.numbers
        batch = Batch(pl.DataFrame(), numbers, may_hold_nul=pieces.data is None or b"\0" in pieces.data)
        is_open = self._set_aside(pieces, batch)
        is_quick = is_open & pieces.is_simple
        self._was_clean = bool(is_quick.all())
        if self._was_clean:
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
        if (alike := text.filter(is_open & ~is_wanted).unique()).len():
            others = [piece for piece in alike if self.grammar.split(piece.lstrip("\ufeff")) != self.header.values]
            is_wanted |= text.is_in(others)
        if is_blank.any() and policy in ("reject", "fail"):
            self._reject(pieces, batch, is_blank, Code.EMPTY_LINE, "the line is empty")
        elif is_blank.any():
            batch.adjusted[Code.EMPTY_LINE.value] += int(is_blank.sum())
        if self.options.keep:
            is_wanted &= search(self.file.restore(text).str.strip_chars_end("\r\n"), self.options.keep)
        batch.filtered = int((is_open & ~is_wanted).sum())
        is_open &= is_wanted
        if pieces.data is None or may_be_undecoded(pieces.data):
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
        frame = self._read(data)
        assert frame.height == len(records)
        if self.padded:
            return pl.DataFrame([trimmed(column, grammar.trim, grammar.blank) for column in frame])
        return frame

    def _read(self, data: bytes) -> pl.DataFrame:
        grammar = self.grammar
        if grammar.escape and grammar.quote:
            data = data.replace(f"{grammar.escape}{grammar.quote}".encode(), 2 * grammar.quote.encode())
        # Polars drops one leading BOM, and would take a leading "x^" for compressed data.
        return pl.read_csv(
            BOM + data if data.startswith((BOM, b"x")) else data,
            has_header=False,
            schema=self.schema,
            separator=grammar.delimiter,
            quote_char=grammar.quote,
            null_values=[""],
        )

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
        count = f"over {MOST_FIELDS:,}" if len(values) > MOST_FIELDS else len(values)
        return code, f"{count} fields, {self.width} expected"
