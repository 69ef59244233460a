"""Cuts a file into records, in which each character is one position."""

import codecs
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

import polars as pl

from loadbay.formats import text as text_files
from loadbay.formats.reading import Reading
from loadbay.formats.text import TextFile, split_lines, too_long
from loadbay.formats.totals.tally import WAIVER, WAIVER_REACH
from loadbay.options.errors import DataError, OptionError
from loadbay.options.formats.fixed import Fixed
from loadbay.records.batch import numbered
from loadbay.records.convert.patch import each, patch
from loadbay.records.zoned import is_ebcdic

BLANK = " \t\0"
"""Mainframes fill unused positions with zero bytes."""
_FILLER = BLANK + "\xa0"
"""Text that was copied from a page or a mail is padded with no-break spaces."""
_NEXT_LINE = "\x85"
"""The line end of mainframes."""


class RecordFile(TextFile):
    """Where positions count the bytes of a multi-byte encoding, records are Latin-1 and each field is decoded later."""

    options: Fixed

    def __init__(self, path: Path, options: Fixed, reading: Reading, width: int | None, has_binary: bool) -> None:
        """`width` is the layout's, if it is known."""
        super().__init__(path, options, reading)
        self.has_binary, self.length = has_binary, options.record_length or width
        self._inner: str | None = None
        self.filler, self.has_bad_bytes, self._has_next_line = " ", False, False
        self._start, self._end = self._find_bounds()
        if (has_binary or options.positions == "bytes") and not _is_single_byte(self._codec):
            if "a".encode(self._codec) != b"a":
                raise OptionError(f"Positions in {options.encoding} text cannot count bytes. Count characters.")
            self._inner, self._codec = self._codec, "latin-1"
        self.line_break = options.line_break or self._usual_line_break()
        if self.line_break != "newline" and not self.length:
            raise OptionError(f"line_break={self.line_break!r} needs record_length, or a schema with lengths.")
        if (self.length or 0) > reading.limits.record_size:
            raise too_long(reading, "A record")

    @property
    def is_waived(self) -> bool:
        """It is a reject file of a feed with control totals."""
        return self._end < self.path.stat().st_size

    @property
    def counts_utf8_characters(self) -> bool:
        return self._codec == "utf-8"

    def records(self) -> Iterator[pl.DataFrame]:
        """Runs of records: `number`, `raw` with the line end, and `text` without it."""
        number = 1
        for raw in self._by_line() if self.line_break == "newline" else self._by_length():
            if len(raw):
                text = raw if self.line_break == "length" else raw.str.strip_chars_end("\r\n")
                yield pl.DataFrame({"number": numbered(number, len(raw)), "raw": raw, "text": text})
                number += len(raw)

    def decoded(self, values: pl.Series) -> pl.Series:
        """Parts of records as text."""
        if (codec := self._inner) is None:
            return values
        rows = (values.str.len_bytes() != values.str.len_chars()).arg_true()
        text = each(values.gather(rows), lambda value: value.encode("latin-1").decode(codec, "loadbay"), pl.String())
        return patch(values, rows, text)

    @property
    def checks_fields(self) -> bool:
        """Whether it takes a field, and not a whole record, to say if bytes are text."""
        return self.has_binary or self._inner is not None

    def hex(self, values: pl.Series) -> pl.Series:
        """The bytes of parts of records."""
        return values.str.replace_many(self._characters, [f"{byte:02x}" for byte in range(256)])

    def encode(self, text: str) -> bytes:
        return super().encode(text.replace("\n", _NEXT_LINE) if self._has_next_line else text)

    def set_header(self, text: str) -> None:
        with self.path.open("rb") as file:
            self.reading.envelope.head = file.read(self.options.offset + len(self._bom)) + self.encode(text)

    @cached_property
    def _characters(self) -> list[str]:
        characters = list(bytes(range(256)).decode(self._codec, "loadbay"))
        if len(set(characters)) < 256:
            raise OptionError(f"{self.options.encoding} reads several bytes as one, so it cannot hold binary fields.")
        return characters

    def _find_bounds(self) -> tuple[int, int]:
        size, offset = self.path.stat().st_size, self.options.offset
        if offset > size:
            raise DataError(f"The file has {size:,} bytes, fewer than offset={offset}. Ask for it again.")
        with self.path.open("rb") as file:
            # A binary number can look like a byte order mark.
            self._skip_bom(b"" if self.has_binary else file.read(8))
            file.seek(reach := max(size - WAIVER_REACH, 0))
            before, waiver, after = file.read().rpartition(self.encode(WAIVER))
        is_waived = waiver and self.options.control_totals and not after.decode(self._codec, "replace").strip()
        return offset + len(self._bom), reach + len(before) if is_waived else size

    def _texts(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self._codec)()
        with self.path.open("rb") as file:
            file.seek(self._start)
            while data := file.read(min(text_files.BLOCK_SIZE, max(self._end - file.tell(), 0))):
                self.reading.fraction = file.tell() / self._end
                yield self._decode(decoder, data)
        yield self._decode(decoder, b"")

    def _decode(self, decoder: codecs.IncrementalDecoder, data: bytes) -> str:
        """Notes what the file holds, since most files need neither a search for bad bytes nor a slower trim."""
        state = decoder.getstate()
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeDecodeError:
            decoder.setstate(state)
            decoder.errors, self.has_bad_bytes = "loadbay", True
            text = decoder.decode(data, final=not data)
        if any(blank in text for blank in _FILLER[1:]):
            self.filler = _FILLER
        return text

    def _lined_texts(self) -> Iterator[str]:
        for text in self._texts():
            if is_ebcdic(self._codec) and _NEXT_LINE in text:
                self._has_next_line, text = True, text.replace(_NEXT_LINE, "\n")
            yield text

    def _usual_line_break(self) -> str:
        if self.has_binary:
            return "length"
        first = next(texts := self._lined_texts())
        line, length = first.rstrip("\r\n\x1a"), self.length
        if not length or "\n" in line or "\r" in line or len(line.rstrip()) <= length:
            return "newline"
        is_line = line != first
        # Only the whole file shows whether it is a whole number of records.
        rest = () if is_line or self.options.record_length else texts
        is_whole = (len(line) + sum(map(len, rest))) % length == 0
        if self.options.record_length or (is_whole and not is_line):
            return "length_or_newline" if is_line else "length"
        if is_whole or (len(line) > 2 * length and not is_line):
            raise DataError(
                f"The file is one line, and longer than the layout's {length} positions. If it holds several records, "
                "set line_break='length' and record_length. If it is one record, set line_break='newline'."
            )
        return "newline"

    def _by_line(self) -> Iterator[pl.Series]:
        rest = ""
        for text in self._lined_texts():
            text = rest + text
            # A final CR may be half of a CRLF.
            end = text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1
            rest = text[end:]
            if len(rest) > self.reading.limits.record_size:
                raise too_long(self.reading, "A line")
            if end:
                yield split_lines(text[:end].encode())
        if rest := rest.removesuffix("\x1a"):
            yield split_lines(rest.encode())

    def _by_length(self) -> Iterator[pl.Series]:
        length, rest = self.length or 1, ""
        is_pure = self.line_break == "length"
        record = re.compile(f"(?s).{{1,{length}}}" if is_pure else rf"[^\r\n]{{1,{length}}}(?:\r\n?|\n)?|\r\n?|\n")
        texts = self._texts() if is_pure else self._lined_texts()
        first = next(texts)
        if is_pure and not self.has_binary and re.match(rf"[^\r\n]{{{length}}}[\r\n]+[^\r\n\x1a]", first):
            raise DataError(f"A line end follows the first {length} positions. Set line_break='length_or_newline'.")
        for text in chain([first], texts):
            *records, rest = record.findall(rest + text) or [""]
            yield pl.Series(records, dtype=pl.String)
        if (is_pure and len(rest) == length) or rest.strip("\r\n\x1a"):
            yield pl.Series([rest])


def _is_single_byte(codec: str) -> bool:
    return all(codecs.getincrementaldecoder(codec)("replace").decode(bytes([byte])) for byte in range(256))
