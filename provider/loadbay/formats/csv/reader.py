"""Reads delimited text: its header, then its blocks."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import polars as pl

from loadbay.formats.csv.file import STAND_IN, CsvFile
from loadbay.formats.csv.grammar import Grammar
from loadbay.formats.csv.header import CANDIDATES, Header, find_header
from loadbay.formats.csv.parser import Parser
from loadbay.formats.csv.records import Cutter
from loadbay.formats.reading import Reading
from loadbay.formats.text import is_decoded
from loadbay.options.errors import DataError
from loadbay.options.formats.csv import Csv
from loadbay.records.batch import Batch, numbered

_HEADER_BYTES = 1 << 18
_grammar = cache(Grammar)


def read(path: Path, options: Csv, reading: Reading) -> Iterator[Batch]:
    reading.case_sensitive = options.case_sensitive
    file = CsvFile(path, options, reading)
    blocks = file.blocks()
    top = b""
    while len(top) < _HEADER_BYTES and (block := next(blocks, None)):
        top += block
    header = _header(file, top, options, reading)
    if header is None:
        return
    parser = Parser(file, header, options, reading)
    head, batch = header.text.encode(), None
    cutter = Cutter(header.grammar, len(header.names), reading, parser.prove)
    rest = filter(None, chain([top[len(head) :]], blocks))
    for pieces in cutter.cut(rest, file.first_line + len(head.splitlines()), parser.parse_clean):
        yield (batch := pieces if isinstance(pieces, Batch) else parser.parse(pieces))
    if batch is None:
        yield Batch(pl.DataFrame(schema=parser.schema), numbered(1, 0))


def _sample(top: bytes) -> bytes:
    """The lines in which to look for the header, without a very long one at their end."""
    end = top.find(b"\n", _HEADER_BYTES) + 1 or len(top)
    return top[: (end > 4 * _HEADER_BYTES and top.rfind(b"\n", 0, _HEADER_BYTES) + 1) or end]


def _header(file: CsvFile, top: bytes, options: Csv, reading: Reading) -> Header | None:
    delimiters = [STAND_IN if file.long_delimiter else options.delimiter] if options.delimiter else CANDIDATES
    escape = None if options.escape == options.quote else options.escape
    grammars = [_grammar(delimiter, options.quote, escape, options.trim) for delimiter in delimiters]
    text = _sample(top).decode()
    first = re.split("[\r\n]", text.lstrip(), maxsplit=1)[0]
    if options.header != "none" and (not is_decoded(first) or "\0" in first):
        likely = "utf-16" if "\0" in first else "cp1252"
        raise DataError(f"line {file.first_line}: {file.encoding_advice}.", suggestion={"encoding": likely})
    unquoted = "".join(first.split(options.quote)[::2]) if options.quote else first
    if max(map(unquoted.count, delimiters)) > 2 * reading.limits.columns:  # Too many to split.
        raise DataError("The first line has too many columns. Check the delimiter, or raise limits.columns.")
    header = find_header(text, file.first_line, grammars, options, reading.table())
    if header is None:
        return None
    if len(header.names) > reading.limits.columns:
        raise DataError(f"The header has {len(header.names):,} columns. Check the delimiter, or raise limits.columns.")
    if not is_decoded("".join(header.names)):
        raise DataError(f"The header cannot be read: {file.encoding_advice}.", suggestion={"encoding": "cp1252"})
    *header.names, text = (
        name.replace(STAND_IN, file.long_delimiter or STAND_IN) for name in [*header.names, header.text]
    )
    file.set_header(text)
    reading.settled["delimiter"] = options.delimiter or header.grammar.delimiter
    if header.title_lines:
        reading.notes.append(f"{header.title_lines} line(s) above the header were left out")
    return header
