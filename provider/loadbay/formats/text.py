"""Text files as blocks of whole lines, for every line-based format."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from loadbay.formats.reading import Reading
from loadbay.options.errors import DataError
from loadbay.options.formats.base import TextFormat
from loadbay.records.batch import reject_frame
from loadbay.records.codes import Code
from loadbay.records.render import only

BLOCK_SIZE = 4 << 20
BOM = codecs.BOM_UTF8
LINE = r"[^\r\n]*(?:\r\n?|\n)"

# Each byte that does not decode travels as a private-use character, so that its record keeps its raw bytes.
_FIRST_STAND_IN = 0x10FF00
_STAND_INS = "[\U0010ff00-\U0010ffff]"
_LEAD = chr(_FIRST_STAND_IN).encode()[:1]


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(_FIRST_STAND_IN + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error("loadbay", _stand_in)


class TextFile:
    """Applies `encoding`, `skip_rows` and `skip_footer`. Blocks are UTF-8, and every line in them has its end."""

    blank = " \t\r\n"
    """All that a blank line holds."""

    def __init__(self, path: Path, options: TextFormat, reading: Reading) -> None:
        self.path, self.options, self.reading = path, options, reading
        self.first_line = options.skip_rows + 1
        self._codec = codecs.lookup(options.encoding).name.removesuffix("-sig")
        self._bom = b""

    def blocks(self) -> Iterator[bytes]:
        for block in self._without_footer(self._without_top(self._whole_lines())):
            if block:
                yield block

    def lines(self) -> Iterator[tuple[int, pl.Series]]:
        """Each block's first line number and its lines, with their ends."""
        number = self.first_line
        for block in self.blocks():
            lines = split_lines(block)
            yield number, lines
            number += len(lines)

    def encode(self, text: str) -> bytes:
        """The bytes that this text had in the file."""
        pieces = re.split(f"({_STAND_INS})", text)
        return b"".join(
            bytes([ord(piece) - _FIRST_STAND_IN]) if at % 2 else piece.encode(self._codec, "replace")
            for at, piece in enumerate(pieces)
        )

    def raw(self, records: pl.Series) -> pl.Series:
        if self._codec == "utf-8" and not self.undecodable(records).any():
            return records.cast(pl.Binary)
        return pl.Series([self.encode(record) for record in records], dtype=pl.Binary)

    def set_header(self, text: str) -> None:
        """Open reject files with the skipped lines and this text."""
        self.reading.envelope.head = self._bom + self.encode("".join(self.reading.top) + text)

    def undecodable(self, records: pl.Series) -> pl.Series:
        # A search for the stand-ins' first byte is several times quicker than one for the characters.
        has_lead = records.cast(pl.Binary).bin.contains(_LEAD)
        return records.str.contains(_STAND_INS) if has_lead.any() else has_lead

    def reject(self, numbers: pl.Series, records: pl.Series, code: Code, message: str | pl.Series = "") -> pl.DataFrame:
        """Rejects for whole records."""
        if code is Code.ENCODING:
            message = self.encoding_advice
        frame = pl.DataFrame({"number": numbers, "raw": self.raw(records)})
        return reject_frame(frame.with_columns(code=pl.lit(code.value), message=pl.lit(message)))

    @property
    def encoding_advice(self) -> str:
        first, second = [name for name in ("cp1252", "utf-16", "utf-8") if not self._codec.startswith(name)][:2]
        return (
            f"it is not {self.options.encoding} text; set encoding to the file's own, such as {first!r} or {second!r}"
        )

    def as_utf8(self) -> Iterator[bytes]:
        """All of it, in blocks that can end inside a line."""
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            self._skip_bom(file.read(8))
            file.seek(len(self._bom))
            decoder = codecs.getincrementaldecoder(self._codec)("loadbay")
            while data := _read_to_line_end(file):
                self.reading.fraction = file.tell() / max(size, 1)
                is_ready = self._codec == "utf-8" and not decoder.getstate()[0] and _is_utf8(data)
                yield data if is_ready else decoder.decode(data).encode()
            yield decoder.decode(b"", final=True).encode()

    def _skip_bom(self, start: bytes) -> None:
        marked = next((name for name in _MARKED if start.startswith("\ufeff".encode(name))), None)
        if marked and not marked.startswith(self._codec):
            raise DataError(
                f"line 1: the byte order mark says {marked[:6]}, not {self.options.encoding}. "
                f"Set encoding={marked[:6]!r}.",
                suggestion={"encoding": marked[:6]},
            )
        if marked:
            self._codec, self._bom = marked, "\ufeff".encode(marked)
        elif self._codec in ("utf-16", "utf-32"):
            self._codec += "-le"
        # With no mark it decodes as anything, and its zero bytes would pass for text.
        if _UTF_16.match(start) and self._codec != (likely := "utf-16-le" if start[0] else "utf-16-be"):
            raise DataError(f"line 1: it looks like UTF-16. Set encoding={likely!r}.", suggestion={"encoding": likely})
        self.set_header("")

    def _whole_lines(self) -> Iterator[bytes]:
        rest = b""
        for data in self.as_utf8():
            data = rest + data
            # A final CR may be half of a CRLF.
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            rest = data[end:]
            if len(rest) > self.reading.limits.record_size:
                raise too_long(self.reading, "A line")
            yield data[:end]
        rest = rest.removesuffix(b"\x1a")  # DOS programs end a file with Ctrl-Z.
        if rest:
            yield rest if rest.endswith(b"\r") else rest + b"\n"

    def _without_top(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            if missing := self.options.skip_rows - len(self.reading.top):
                top = block.splitlines(keepends=True)[:missing]
                self.reading.top += [line.decode() for line in top]
                self.set_header("")
                block = block[sum(map(len, top)) :]
            yield block

    def _without_footer(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        if not self.options.skip_footer:
            yield from blocks
            return
        held = b""
        for block in blocks:
            data = held + block
            end = len(data)
            for _ in range(self.options.skip_footer):
                end = _last_line_start(data, end, self.blank.encode())
            held = data[end:]
            yield data[:end]
        self.reading.footer = [
            line.decode() for line in held.splitlines(keepends=True) if line.strip(self.blank.encode())
        ]
        self.reading.envelope.tail = self.encode(held.decode())


_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_UTF_16 = re.compile(rb"(?:[\t\n\r -~]\0){4}|(?:\0[\t\n\r -~]){4}")


def is_decoded(text: str) -> bool:
    return not re.search(_STAND_INS, text)


def may_be_undecoded(block: bytes) -> bool:
    return _LEAD in block


def _read_to_line_end(file: BinaryIO) -> bytes:
    """A block, and the rest of its last line unless that is long. Measuring first saves copying the block."""
    start = file.tell()
    file.seek(start + BLOCK_SIZE)
    size = BLOCK_SIZE + len(file.readline(BLOCK_SIZE // 16))
    file.seek(start)
    return file.read(size)


def _is_utf8(data: bytes) -> bool:
    try:
        as_series(data)
    except pl.exceptions.ComputeError:
        return False
    return True


def _last_line_start(data: bytes, end: int, blank: bytes) -> int:
    while end and data[end - 1] in blank:
        end -= 1
    after_lf = data.rfind(b"\n", 0, end) + 1
    return max(after_lf, data.rfind(b"\r", after_lf, end) + 1)


def as_series(block: bytes) -> pl.Series:
    """A block as one text value."""
    return pl.Series([block]).cast(pl.String)


def split_lines(block: bytes) -> pl.Series:
    """A block's lines, each with its LF, CRLF or CR."""
    if len(block) > 2 * BLOCK_SIZE:  # For a very long line, polars would reserve 16 times its size.
        return pl.Series(block.splitlines(keepends=True)).cast(pl.String)
    text = as_series(block)
    if b"\r" in block and (block.endswith(b"\r") or text.str.contains(r"\r[^\n]").any()):
        return text.str.extract_all(LINE).explode()
    return text.str.split("\n", inclusive=True).explode()


def trimmed(values: pl.Series, side: str, blank: str = " \t") -> pl.Series:
    """Applies `trim`, and makes empty values null."""
    if side != "none":
        strip = {"both": values.str.strip_chars, "left": values.str.strip_chars_start}
        values = strip.get(side, values.str.strip_chars_end)(blank)
    return only(values, values.ne_missing(""))


def too_long(reading: Reading, what: str) -> DataError:
    return DataError(
        f"{what} is longer than {reading.limits.record_size.human_readable()}. "
        "Check the format and its quote, or raise limits.record_size."
    )
