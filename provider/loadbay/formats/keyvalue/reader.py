"""Reads key-value files: a row for each record, and a column for each key."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from loadbay.formats.entries import joined
from loadbay.formats.keyvalue.records import Records
from loadbay.formats.reading import Reading
from loadbay.formats.text import TextFile
from loadbay.options.errors import DataError
from loadbay.options.formats.keyvalue import KeyValue
from loadbay.records.batch import Batch, reject_frame
from loadbay.records.codes import Code
from loadbay.records.convert.constraints import search
from loadbay.records.names import Names, folded

_MOST_CELLS = 4_000_000
"""Of one batch. Records with few keys in common make a frame far larger than their text."""
_TWICE = "repeats a key of its record; check record_separator and case_sensitive"


def read(path: Path, options: KeyValue, reading: Reading) -> Iterator[Batch]:
    reading.columns_vary, reading.case_sensitive = True, options.case_sensitive
    if options.values:
        reading.values = _values(Records(TextFile(path, options, Reading(limits=reading.limits)), options))
    records = Records(TextFile(path, options, reading), options)
    parser = _Parser(records)
    for lines in records:
        yield from parser.batches(lines)


def _values(records: Records) -> dict[str, str | None]:
    """The first row may need a value of the footer, so that takes a pass of its own."""
    options = records.options
    for _ in records:
        if all(map(Names(records.ends, options.case_sensitive).find, options.values.values())):
            break
    keys = {name: Names(records.ends, options.case_sensitive).find(key) for name, key in options.values.items()}
    if absent := [options.values[name] for name, key in keys.items() if key is None]:
        raise DataError(f"Neither the header nor the footer has the key {absent[0]!r}. Check values.")
    return {name: records.ends[key] for name, key in keys.items() if key}


class _Parser:
    def __init__(self, records: Records) -> None:
        self.file, self.options, self.splitter = records.file, records.options, records.splitter
        self._columns: dict[str, str] = {}
        """The first spelling of each key, by its folded form."""

    def batches(self, lines: pl.DataFrame) -> Iterator[Batch]:
        filtered = 0
        if self.options.keep:
            records = joined(lines)
            is_kept = search(records["text"].str.strip_chars_end("\r\n"), self.options.keep)
            lines, filtered = _of(lines, records["number"].filter(is_kept)), int((~is_kept).sum())
        for batch in self._parse(lines, self.splitter.pairs(lines)):
            batch.filtered, filtered = filtered, 0
            yield batch

    def _parse(self, lines: pl.DataFrame, pairs: pl.DataFrame) -> Iterator[Batch]:
        numbers = lines["number"].set_sorted().unique(maintain_order=True)
        keys = pairs["key"].unique(maintain_order=True)
        if len(numbers) > 1 and len(numbers) * len(keys) > _MOST_CELLS and len(keys) > 2 * len(pairs) // len(numbers):
            for half in (numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]):
                yield from self._parse(_of(lines, half), _of(pairs, half))
            return
        if not self.options.case_sensitive and any(self._column(key) != key for key in keys.to_list()):
            pairs = pairs.with_columns(pl.col("key").replace_strict(keys, [self._column(key) for key in keys]))
        faults = self._faults(lines, pairs, keys)
        frame = None if faults.height else self._pivot(pairs, numbers)
        if frame is None:
            twice = pairs.filter(~pl.struct("number", "key").is_first_distinct())
            faults = pl.concat([faults, _malformed(twice.with_columns(fault=pl.lit(_TWICE)))])
            numbers = numbers.filter(~numbers.is_in(faults["number"].implode()))
            frame = self._pivot(_of(pairs, numbers), numbers)
        assert frame is not None
        rejects = faults.unique("number", keep="first").sort("number")
        rejects = reject_frame(rejects.with_columns(raw=self._raw(lines, rejects["number"])))
        yield Batch(frame, numbers, lambda rows: self._raw(lines, numbers.gather(rows)), rejects=rejects)

    def _column(self, key: str) -> str:
        return self._columns.setdefault(folded(key), key)

    def _faults(self, lines: pl.DataFrame, pairs: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
        # UTF-16 with no byte order mark decodes, with a NUL in every key.
        has_nul = pl.col("key").is_in(keys.filter(keys.str.contains("\0", literal=True)).implode())
        damaged = pl.concat(
            [
                lines.filter(self.file.undecodable(lines["text"])).select("number"),
                pairs.filter(has_nul).select("number"),
            ]
        )
        damaged = damaged.with_columns(code=pl.lit(Code.ENCODING.value), message=pl.lit(self.file.encoding_advice))
        return pl.concat([damaged, _malformed(pairs.drop_nulls("fault"))])

    def _pivot(self, pairs: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame | None:
        """None if a record has a key twice."""
        places = pairs.select("key", "number").with_row_index("at").group_by("key", maintain_order=True).agg(pl.all())
        if places.height > self.file.reading.limits.columns:
            raise DataError(f"The file has over {places.height - 1:,} keys. Check separator, or raise limits.columns.")
        columns = []
        for key, at, owners in zip(places["key"], places["at"], places["number"], strict=True):
            if not owners.equals(numbers):
                if (owners.diff() == 0).any():
                    return None
                at = at.clear(len(numbers)).scatter(numbers.search_sorted(owners), at)
            columns.append(pairs["value"].gather(at).alias(key))
        return pl.DataFrame(columns)

    def _raw(self, lines: pl.DataFrame, numbers: pl.Series) -> pl.Series:
        records = joined(_of(lines, numbers))
        return self.file.raw(records["text"].gather(records["number"].search_sorted(numbers)))


def _of(frame: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame:
    return frame.filter(pl.col("number").is_in(numbers.implode()))


def _malformed(pairs: pl.DataFrame) -> pl.DataFrame:
    message = pl.format("a pair in line {} {}", "line", "fault")
    return pairs.select("number", code=pl.lit(Code.MALFORMED.value), message=message)
