"""Reads text that a regular expression takes apart."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from loadbay.formats.entries import entries, joined
from loadbay.formats.reading import Reading
from loadbay.formats.text import TextFile, trimmed
from loadbay.options.formats.regex import Regex
from loadbay.records.batch import Batch, numbered
from loadbay.records.codes import Code
from loadbay.records.convert.constraints import search
from loadbay.records.convert.patch import each, patch

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[*+?}]\+|\(\?\w*[ax]|.", re.DOTALL)
_DIFFERS = re.compile(r"\\[<>]|[*+?}]\+|\(\?.*|\[(?:\\.|[^\\])*?(?:\[|&&|--|~~).*", re.DOTALL)
"""The tokens that polars' engine accepts, but reads otherwise than Python's."""


def read(path: Path, options: Regex, reading: Reading) -> Iterator[Batch]:
    file = TextFile(path, options, reading)
    pattern = _Pattern(options.pattern, spans_lines=bool(options.entry_start))
    yield Batch(pl.DataFrame(schema=dict.fromkeys(pattern.names, pl.String)), numbered(1, 0))
    for lines in entries(file, _Pattern(options.entry_start).begins if options.entry_start else None):
        yield _parse(joined(lines), pattern, file, options)


class _Pattern:
    """It has Python's meaning. Polars runs it where it can, which is faster and never backtracks for long."""

    def __init__(self, source: str, *, spans_lines: bool = False) -> None:
        self._python = re.compile(source, re.DOTALL if spans_lines else 0)
        self.names = list(self._python.groupindex)
        self._start = rf"\A(?{'s' * spans_lines}:{source})"
        self._is_quick = not any(map(_DIFFERS.fullmatch, _TOKEN.findall(source)))
        try:
            pl.Series([""]).str.contains(self._start)
        except pl.exceptions.ComputeError:
            self._is_quick = False

    def begins(self, lines: pl.Series) -> pl.Series:
        text = lines.str.strip_chars_end("\r\n")
        if self._is_quick:
            return text.str.contains(self._start)
        return each(text, lambda line: bool(self._python.match(line)), pl.Boolean())

    def matches(self, text: pl.Series) -> pl.Series:
        if self._is_quick:
            return text.str.contains(rf"{self._start}\z")
        return each(text, lambda record: bool(self._python.fullmatch(record)), pl.Boolean())

    def groups(self, text: pl.Series) -> pl.DataFrame:
        """Of records that match."""
        if self._is_quick:
            return text.str.extract_groups(rf"{self._start}\z").struct.unnest().select(self.names)
        found = [match.groupdict() for match in map(self._python.fullmatch, text) if match]
        return pl.DataFrame(found, schema=dict.fromkeys(self.names, pl.String))


def _parse(records: pl.DataFrame, pattern: _Pattern, file: TextFile, options: Regex) -> Batch:
    numbers, raw = records["number"], records["text"]
    text = raw.str.strip_chars_end("\r\n")
    if options.entry_start:
        text = text.str.replace_all(r"\r\n?", "\n").str.replace(r"(?:\n[ \t]*)+\z", "")
    is_blank = text.str.contains(r"\A\s*\z")
    is_wanted = ~is_blank & search(text, options.keep) if options.keep else ~is_blank
    text, is_match = _matching(text, pattern, options)
    # Text in the wrong encoding matches nothing, and must not pass for lines to skip.
    is_damaged = is_wanted & (file.undecodable(text) | (~is_match & text.str.contains(r"\x00.\x00")))
    is_row = is_wanted & is_match & ~is_damaged
    faults = [(is_damaged, Code.ENCODING, "")]
    if options.unmatched == "reject":
        faults.append((is_wanted & ~is_match & ~is_damaged, Code.MALFORMED, "the pattern does not match all of it"))
    frame = pl.DataFrame([trimmed(column, options.trim) for column in pattern.groups(text.filter(is_row))])
    kept = raw.filter(is_row)
    batch = Batch(frame, numbers.filter(is_row), lambda rows: file.raw(kept.gather(rows)))
    if file.reading.on_error.empty_line in ("reject", "fail"):
        faults.append((is_blank, Code.EMPTY_LINE, "the line is empty"))
    elif is_blank.any():
        batch.adjusted[Code.EMPTY_LINE.value] = int(is_blank.sum())
    batch.rejects = pl.concat(
        file.reject(numbers.filter(mask), raw.filter(mask), code, why) for mask, code, why in faults
    )
    batch.filtered = len(records) - batch.read - batch.adjusted.total()
    return batch


def _matching(text: pl.Series, pattern: _Pattern, options: Regex) -> tuple[pl.Series, pl.Series]:
    """A record that does not match as it is gets a second try without the spaces around it."""
    is_match = pattern.matches(text)
    missed = (~is_match).arg_true()
    if options.trim == "none" or missed.is_empty():
        return text, is_match
    bare = trimmed(text.gather(missed), options.trim).fill_null("")
    return patch(text, missed, bare), patch(is_match, missed, pattern.matches(bare))
