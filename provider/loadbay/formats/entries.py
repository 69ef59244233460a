"""Records that span lines, as frames of lines."""

from collections.abc import Callable, Iterator

import polars as pl

from loadbay.formats.text import TextFile, too_long
from loadbay.records.batch import numbered

Starts = Callable[[pl.Series], pl.Series]
"""Says which lines begin a record."""


def entries(file: TextFile, starts: Starts | None) -> Iterator[pl.DataFrame]:
    """Whole records. Each line has its `text`, with its end, its `line`, and as `number` its record's first line."""
    held = None
    for first, text in file.lines():
        lines = pl.DataFrame({"text": text, "line": numbered(first, len(text))})
        if starts is None:
            yield lines.with_columns(number="line")
            continue
        number = pl.when(starts(text)).then("line").forward_fill()
        lines = lines.with_columns(number=number.fill_null(first if held is None else held["number"][0]))
        lines = lines if held is None else pl.concat([held, lines], rechunk=True)
        end = lines["number"].search_sorted(lines["number"][-1], "left")
        held = lines[end:]
        if held["text"].str.len_bytes().sum() > file.reading.limits.record_size:
            raise too_long(file.reading, f"The record in line {held['number'][0]}")
        if end:
            yield lines[:end]
    if held is not None:
        yield held


def joined(lines: pl.DataFrame) -> pl.DataFrame:
    """Each record's `number` and `text`."""
    if lines["number"].equals(lines["line"]):
        return lines.select("number", "text")
    records = lines.set_sorted("number").group_by("number", maintain_order=True).agg("text")
    return records.with_columns(pl.col("text").list.join(""))
