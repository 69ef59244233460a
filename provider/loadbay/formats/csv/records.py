"""Cuts blocks of lines into records. A badly quoted line becomes a piece of its own, and costs no other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from loadbay.formats.csv.grammar import Grammar
from loadbay.formats.reading import Reading
from loadbay.formats.text import LINE, as_series, split_lines, too_long
from loadbay.records.batch import Batch, numbered
from loadbay.records.convert.patch import whole

_LINE_END = r"\r\n?|\n"
_LONGEST_TAIL = 100
Shortcut = Callable[[bytes, int], Batch | None]


@dataclass
class Pieces:
    """Records, good and bad, each with its line end."""

    text: pl.Series
    numbers: pl.Series
    is_simple: pl.Series
    data: bytes | None = None
    """All of `text` in one piece, where that is at hand."""


class Cutter:
    def __init__(self, grammar: Grammar, width: int, reading: Reading, prove: Callable[[pl.Series], pl.Series]) -> None:
        self.grammar, self.width, self.reading, self.prove = grammar, width, reading, prove
        self._spans_lines = False

    def cut(self, blocks: Iterator[bytes], line: int, shortcut: Shortcut) -> Iterator[Pieces | Batch]:
        """`shortcut` may take a block whole."""
        rest = b""
        block = next(blocks, None)
        while block is not None:
            data, block = rest + block, next(blocks, None)
            rest = b""
            if not self._spans_lines and (batch := shortcut(data, line)):
                line += len(batch.numbers)
                yield batch
                continue
            pieces = None if self._spans_lines else self._by_line(data, line)
            if pieces is None:
                text, rest = self._by_record(data, line, is_last=block is None)
                sizes = text.str.count_matches(_LINE_END if b"\r" in data else "\n").cast(pl.Int64)
                self._spans_lines = bool((sizes > 1).any())
                pieces = Pieces(text, sizes.cum_sum() - sizes + line, self.prove(text), data[: len(data) - len(rest)])
                line += int(sizes.sum())
            else:
                line += len(pieces.text)
            if len(pieces.text):
                yield pieces

    def _by_line(self, data: bytes, line: int) -> Pieces | None:
        """The usual case, in which no record spans lines."""
        lines = split_lines(data)
        is_simple = self.prove(lines)
        if not is_simple.all() and lines.filter(~is_simple).str.contains(whole(self.grammar.unfinished)).any():
            return None
        return Pieces(lines, numbered(line, len(lines)), is_simple, data)

    def _by_record(self, data: bytes, line: int, is_last: bool) -> tuple[pl.Series, bytes]:
        """The complete pieces, and the bytes of a record that the next block may complete."""
        grammar = self.grammar
        open_end = "" if is_last else rf"{grammar.unfinished}\z|"
        pieces = as_series(data).str.extract_all(f"{grammar.record}|{open_end}{LINE}").explode()
        last = pieces.tail(1)
        if is_last or not last.str.contains(whole(grammar.unfinished)).any():
            return self._mended(pieces), b""
        pieces, rest = self._mended(pieces.head(-1)), last.cast(pl.Binary)[0]
        if len(rest) <= self.reading.limits.record_size:
            return pieces, rest
        lines = split_lines(rest)
        if not self._are_records(lines.slice(1, 3)):
            before = int(pieces.str.count_matches(_LINE_END).sum())
            raise too_long(self.reading, f"The record that starts on line {line + before}")
        others, rest = self._by_record(rest[len(lines[0].encode()) :], line, is_last)
        return pl.concat([pieces, lines.head(1), others]), rest

    def _mended(self, pieces: pl.Series) -> pl.Series:
        return self._with_tails(self._without_strays(pieces))

    def _with_tails(self, pieces: pl.Series) -> pl.Series:
        """Keep a badly closed value of several lines in one piece, so that its tail cannot pass for a record."""
        grammar = self.grammar
        opened = pieces.str.contains(whole(grammar.unfinished)).arg_true().to_list() if grammar.quote else []
        short = [at for at in opened if pieces[at].count(grammar.delimiter) < self.width - 1]
        if not short:
            return pieces
        text: list[str | None] = pieces.to_list()
        for at in short:
            tail = self._tail(text[at + 1 : at + _LONGEST_TAIL]) if text[at] else []
            if tail:
                text[at : at + len(tail) + 1] = [f"{text[at]}{''.join(tail)}", *[None] * len(tail)]
        return pl.Series(text, dtype=pl.String).drop_nulls()

    def _tail(self, following: list[str | None]) -> list[str]:
        """The lines up to a quote that closes a value, unless a whole record or an opening quote comes first."""
        lines = []
        for line in filter(None, following):
            lines.append(line)
            before, quote, _ = line.partition(self.grammar.quote or "")
            if quote:
                return lines if before.rpartition(self.grammar.delimiter)[2].strip() else []
            if len(self.grammar.split(line) or ()) == self.width:
                break
        return []

    def _without_strays(self, pieces: pl.Series) -> pl.Series:
        """Undo records of the wrong width that only arose because a later quote closed a stray one."""
        spans = pieces.filter(pieces.str.contains(r"\n(?s:.)|\r[^\n]"))
        doubtful = spans.filter(~self.prove(spans)) if len(spans) else spans
        strays = {}
        for piece in doubtful:
            if len(self.grammar.split(piece) or ()) != self.width:
                lines = split_lines(piece.encode())
                if lines[0].count(self.grammar.delimiter) >= self.width - 1 and self._are_records(lines.slice(1, 1)):
                    strays[piece] = lines.to_list()
        if not strays:
            return pieces
        return pl.Series([line for piece in pieces for line in strays.get(piece, [piece])], dtype=pl.String)

    def _are_records(self, lines: pl.Series) -> bool:
        return all(len(self.grammar.split(line) or ()) == self.width for line in lines)
