"""Records that span lines, as frames of lines."""

from collections.abc import Callable, Iterator

import polars as pl

from loadbay.formats.text import TextFile, too_long
from loadbay.records.batch import numbered

Starts = Callable[[pl.Series], pl.Series]
"""Says which lines begin a record."""


def entries(file: TextFile, starts: Starts | None) -> Iterator[pl.DataFrame]:
    """Whole records. Each line has its `text`, with its end, its `line`, and as `number` its record's first line."""
    held: list[pl.DataFrame] = []
    size = 0
    for first, text in file.lines():
        lines = pl.DataFrame({"text": text, "line": numbered(first, len(text))})
        if starts is None:
            yield lines.with_columns(number="line")
            continue
        number = pl.when(starts(text)).then("line").forward_fill()
        lines = lines.with_columns(number=number.fill_null(opened := held[0]["number"][0] if held else first))
        if (last := lines["number"][-1]) != opened:
            end = lines["number"].search_sorted(last, "left")
            yield pl.concat([*held, lines[:end]], rechunk=True)
            held, size, lines = [], 0, lines[end:]
        held.append(lines)
        if (size := size + int(lines["text"].str.len_bytes().sum())) > file.reading.limits.record_size:
            raise too_long(file.reading, f"The record in line {last}")
    if held:
        yield pl.concat(held, rechunk=True)


def joined(lines: pl.DataFrame) -> pl.DataFrame:
    """Each record's `number` and `text`."""
    if lines["number"].equals(lines["line"]):
        return lines.select("number", "text")
    records = lines.set_sorted("number").group_by("number", maintain_order=True).agg("text")
    return records.with_columns(pl.col("text").list.join(""))
