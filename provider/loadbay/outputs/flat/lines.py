"""Columns of text to the lines of a delimited or a fixed-width file."""

import codecs
from itertools import pairwise

import polars as pl

from loadbay.formats.csv.grammar import literal
from loadbay.formats.fixed.fields import is_binary
from loadbay.formats.fixed.records import BLANK
from loadbay.formats.text import trimmed
from loadbay.options.errors import OptionError
from loadbay.options.flat_file import FlatFileOutput
from loadbay.options.formats.csv import Csv
from loadbay.options.formats.fixed import Fixed
from loadbay.options.schema import Field
from loadbay.outputs.flat.spelling import Misfit, is_number, refuse
from loadbay.records import zoned
from loadbay.records.convert.patch import each, failed
from loadbay.records.positions import end_of, placed, start_of

_LINE_ENDS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}


class Lines:
    """What both kinds share: the encoding, the byte order mark and the line end."""

    def __init__(self, options: FlatFileOutput, encoding: str, fields: list[Field]) -> None:
        name = codecs.lookup(encoding).name
        self.encoding = {"utf-16": "utf-16-le", "utf-32": "utf-32-le", "utf-8-sig": "utf-8"}.get(name, name)
        self.bom = "\ufeff".encode(self.encoding) if options.bom or name != self.encoding else b""
        self.end, self.fields = _LINE_ENDS[options.line_end], fields
        self.has_header = False
        self.skips_header_again = True
        """Its reader leaves out a record that equals the header."""
        self.carrier = self.encoding
        """The codec that turns finished lines into bytes."""

    def of(self, columns: list[pl.Series], *, is_header: bool = False) -> pl.Series:
        """Each line with its end."""
        raise NotImplementedError

    def encode(self, lines: pl.Series) -> bytes:
        text = lines.str.join()
        data: bytes = text.cast(pl.Binary)[0] if self.carrier == "utf-8" else text[0].encode(self.carrier)
        return data

    def sizes(self, lines: pl.Series) -> pl.Series:
        if self.carrier == "utf-8":
            return lines.str.len_bytes().cast(pl.Int64)
        return each(lines, lambda line: len(line.encode(self.carrier)), pl.Int64())

    def check_encodable(self, text: pl.Series, field: Field) -> None:
        if self.encoding.startswith("utf"):
            return
        try:
            text.str.join()[0].encode(self.encoding)
        except UnicodeEncodeError as error:
            row = text.str.contains(error.object[error.start], literal=True).arg_true()[0]
            raise Misfit(
                row, field.name, f"it has a character that {self.encoding} lacks; choose another encoding"
            ) from None


class DelimitedLines(Lines):
    def __init__(self, options: FlatFileOutput, csv: Csv, fields: list[Field]) -> None:
        super().__init__(options, csv.encoding, fields)
        self.csv, self.has_header = csv, csv.header != "none"
        self.delimiter = csv.delimiter or {"tsv": "\t", "tab": "\t", "psv": "|"}.get(options.path.lower()[-3:], ",")
        self._escape = None if csv.escape == csv.quote else csv.escape
        self.skips_header_again = len(fields) > 1

    def of(self, columns: list[pl.Series], *, is_header: bool = False) -> pl.Series:
        cells = [self._cell(text, field).fill_null("") for text, field in zip(columns, self.fields, strict=True)]
        if self._escape and not self.csv.quote and self.end == "\n":
            message = "it ends in a carriage return, which would join the line end; set a quote, or line_end='crlf'"
            refuse(cells[-1].str.ends_with("\r"), self.fields[-1].name, message)
        return _joined(cells, self.delimiter, self.end)

    def _cell(self, text: pl.Series, field: Field) -> pl.Series:
        self.check_encodable(text, field)
        quote, escape = self.csv.quote, self._escape
        marks = f"[{literal(self.delimiter + (quote or '') + (escape or ''))}\\r\\n]"
        if escape and not quote:
            return text.str.replace_all(rf"\r\n|{marks}|\A[ \t]|[ \t]\z", escape.replace("$", "$$") + "$0")
        if not quote:
            refuse(text.str.contains(marks), field.name, "it holds the delimiter or a line end, so it needs a quote")
            return text
        # Quotes keep outer spaces from being trimmed, and tell empty text from null.
        needs_quotes = text.str.contains(rf"{marks}|\A[ \t\ufeff]|[ \t]\z|\A\z").fill_null(False)
        if not needs_quotes.any():
            return text
        plain = {escape: 2 * escape, quote: escape + quote} if escape else {quote: 2 * quote}
        return (quote + text.str.replace_many(plain) + quote).zip_with(needs_quotes, text)


class FixedLines(Lines):
    """Where positions count bytes, lines are built in Latin-1, in which each character is one byte."""

    def __init__(self, options: FlatFileOutput, fixed: Fixed, fields: list[Field]) -> None:
        super().__init__(options, fixed.encoding, placed(fields))
        self.has_header, self.is_ragged, self._trim = bool(fixed.header), fixed.ragged, fixed.trim
        has_binary = any(map(is_binary, fields))
        self.end = "" if (fixed.line_break or ("length" if has_binary else "")) == "length" else self.end
        self.counts_bytes = has_binary or fixed.positions == "bytes"
        self.carrier = "latin-1" if self.counts_bytes else self.encoding
        self._space: str = self._positions(pl.Series([" "]))[0]
        self._end: str = self._positions(pl.Series([self.end]))[0]
        self.length = fixed.record_length or max(map(end_of, self.fields))
        self._check_layout(has_binary)

    def of(self, columns: list[pl.Series], *, is_header: bool = False) -> pl.Series:
        parts, position = [], 0
        for field, text in sorted(zip(self.fields, columns, strict=True), key=lambda pair: start_of(pair[0])):
            part = self._part(self._text(text, field) if is_header else self.value(text, field), field)
            parts.append(self._space * (start_of(field) - position) + part if start_of(field) > position else part)
            position = end_of(field)
        if self.is_ragged:
            return _joined(parts, "", "").str.strip_chars_end(self._space) + self._end
        return _joined(parts, "", self._space * (self.length - position) + self._end)

    def value(self, text: pl.Series, field: Field) -> pl.Series:
        """A field's content, before it is padded."""
        if zoned.is_coded(field) or field.sign:
            coded = zoned.to_hex(text, field) if field.storage else self._signed(text, field)
            refuse(failed(text, coded), field.name, "the number has too many digits or decimals for its field")
            text = coded
        elif not is_number(field) and not is_binary(field):
            self._check_edges(text, field)
        if not is_binary(field):
            return self._text(text, field)
        if field.storage != "packed":
            message = "a binary field needs a value, of exactly its length"
            refuse(text.str.len_bytes().ne_missing(2 * (field.length or 0)), field.name, message)
        content = text.str.replace_many({f"{byte:02x}": chr(byte) for byte in range(256)})
        if self.end:
            message = "its bytes would read as a line end; set line_break='length'"
            refuse(content.str.contains_any(self._positions(pl.Series(["\r", "\n"])).to_list()), field.name, message)
        return content

    def _check_edges(self, text: pl.Series, field: Field) -> None:
        """Spaces at the end pass for padding. Other blanks are kept only by a reader that does not trim them."""
        kept = text.str.strip_chars_end(" ")
        is_changed = trimmed(kept, self._trim, BLANK + "\xa0").fill_null("") != kept
        message = "it starts or ends with a blank that would be read as padding; set trim to 'right' or 'none'"
        refuse(is_changed, field.name, message)

    def _signed(self, text: pl.Series, field: Field) -> pl.Series:
        if zoned.is_coded(field):
            return zoned.to_text(text, field, self.encoding)
        sign, digits = text.str.starts_with("-").replace_strict({True: "-", False: "+"}), text.str.strip_prefix("-")
        return sign + digits if field.sign == "leading" else digits + sign

    def _text(self, text: pl.Series, field: Field) -> pl.Series:
        self.check_encodable(text, field)
        if self.end:
            ends = r"[\r\n\x85]" if zoned.is_ebcdic(self.encoding) else r"[\r\n]"
            refuse(text.str.contains(ends), field.name, "it holds a line end, which a fixed-width line cannot")
        return self._positions(text)

    def _part(self, text: pl.Series, field: Field) -> pl.Series:
        length, text = field.length or 0, text.fill_null("")
        unit = "bytes" if self.counts_bytes else "characters"
        refuse(text.str.len_chars() > length, field.name, f"the value is longer than {length} {unit}; widen the field")
        return text.str.pad_start(length, self._space) if is_number(field) else text.str.pad_end(length, self._space)

    def _positions(self, text: pl.Series) -> pl.Series:
        if not self.counts_bytes:
            return text
        return each(text, lambda value: value.encode(self.encoding).decode("latin-1"), pl.String())

    def _check_layout(self, has_binary: bool) -> None:
        for first, second in pairwise(sorted(self.fields, key=start_of)):
            if end_of(first) > start_of(second):
                raise OptionError(f"{first.name!r} and {second.name!r} overlap, so only one could be written.")
        if max(map(end_of, self.fields)) > self.length:
            raise OptionError(f"The layout ends after record_length={self.length}.")
        if self.is_ragged and (has_binary or not self.end):
            raise OptionError("ragged needs line ends, and a layout with no binary fields.")
        if len(self._space) > 1:
            raise OptionError(f"Positions in {self.encoding} text cannot count bytes. Count characters.")


def _joined(parts: list[pl.Series], separator: str, end: str) -> pl.Series:
    frame = pl.DataFrame({str(at): part for at, part in enumerate([*parts[:-1], parts[-1] + end])})
    return frame.select(pl.concat_str(pl.all(), separator=separator)).to_series()
