"""A batch: a bounded run of one table's records, each with its place and a way to its raw bytes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from loadbay.options.types import Type
from loadbay.records.codes import Code
from loadbay.records.render import json_lines

BATCH_ROWS = 32_768
"""A good number of rows for a reader that counts records, not bytes."""
_PLAIN = "plain:"


class Reject(NamedTuple):
    """One reason for one bad record."""

    number: int
    """The record's number in its table, as in `Batch.numbers`."""
    code: Code
    message: str
    """What is wrong and what to do. It is logged, so it never holds a value."""
    raw: bytes | None = None
    column: str | None = None
    value: str | None = None
    line: int | None = None
    """The place to report, where it is not `number`."""
    root: int | None = None
    detail: str | None = None
    """Words that may hold values, such as the database's own. They reach only the reasons file."""


_REJECT_TYPES = (pl.Int64, pl.String, pl.String, pl.Binary, pl.String, pl.String, pl.Int64, pl.Int64, pl.String)
REJECT_SCHEMA = pl.Schema(zip(Reject._fields, _REJECT_TYPES, strict=True))
NO_REJECTS = pl.DataFrame(schema=REJECT_SCHEMA)


def reject_frame(rejects: Iterable[Reject] | pl.DataFrame) -> pl.DataFrame:
    """Rejects by column. A frame needs only the columns it has values for."""
    if isinstance(rejects, pl.DataFrame):
        return rejects.select(
            (pl.col(name) if name in rejects.columns else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in REJECT_SCHEMA.items()
        )
    rows = list(rejects)
    return pl.DataFrame(rows, schema=REJECT_SCHEMA, orient="row") if rows else NO_REJECTS


@dataclass
class Batch:
    """Text formats fill `frame` with text, in which empty is null; typed sources fill it with typed columns."""

    frame: pl.DataFrame
    numbers: pl.Series
    """Each row's line, or its position from 1: Int64, ascending, and unique within the file's table."""
    raw: Callable[[pl.Series], pl.Series] | None = None
    """Gives the original bytes, with their line end, of the rows at these indexes. Default: the rows as JSON Lines."""
    table: str = ""
    lines: pl.Series | None = None
    """The place to report for each row, where it is not `numbers`."""
    roots: pl.Series | None = None
    """For nested tables, the number of the top record that each row belongs to. A family loads or fails as one."""
    rejects: pl.DataFrame = field(default_factory=lambda: NO_REJECTS)
    """The records that did not become rows, from `reject_frame`."""
    faults: pl.DataFrame = field(default_factory=lambda: NO_REJECTS)
    """Bad values in rows, by `number` and source `column`. They count only if the column is taken."""
    plain: dict[str, pl.Series | bool] = field(default_factory=dict)
    """By column, the rows whose text was a typed value, to which the source's notation does not apply.

    After conversion it lists the text columns, since only their spelling is still the source's.
    """
    cells: dict[str, str] = field(default_factory=dict)
    """By column, its letters in the worksheet."""
    types: dict[str, Type] = field(default_factory=dict)
    """By text column, the type that the source states: `text`, or for JSON `list`, `record` or `json`."""
    may_hold_nul: bool = True
    """A reader that knows better spares the converter a search of every text for what some databases refuse."""
    shown_digits: int | None = None
    """The plain numbers are floats, of which their source shows this many digits. The rest is noise of arithmetic."""
    filtered: int = 0
    """The records that the format's options left out."""
    adjusted: Counter[str] = field(default_factory=Counter)
    """By code, how many records or values a policy changed or skipped."""

    @property
    def read(self) -> int:
        """All the records that this batch stands for."""
        return len(self.numbers) + self.rejects["number"].n_unique() + self.filtered

    def raw_at(self, rows: pl.Series) -> pl.Series:
        return self.raw(rows) if self.raw else json_lines(self.frame[rows])

    def places(self) -> pl.DataFrame:
        """Each row's `number`, and its `line` and `root` where the batch has them."""
        known = {"number": self.numbers, "line": self.lines, "root": self.roots}
        return pl.DataFrame({name: series for name, series in known.items() if series is not None})

    def marks(self) -> pl.DataFrame:
        """What must be stored beside a converted batch's frame: its places, and `plain`."""
        size = len(self.numbers)
        masks = (pl.repeat(rows, size, eager=True) if isinstance(rows, bool) else rows for rows in self.plain.values())
        return self.places().hstack([mask.alias(_PLAIN + name) for name, mask in zip(self.plain, masks, strict=True)])

    @classmethod
    def marked(cls, frame: pl.DataFrame, marks: pl.DataFrame, table: str) -> "Batch":
        lines, roots = (marks.get_column(name, default=None) for name in ("line", "root"))
        masks = {mask.name.removeprefix(_PLAIN): mask for mask in marks if mask.name.startswith(_PLAIN)}
        plain = {name: mask.any() and (mask.all() or mask) for name, mask in masks.items()}
        return cls(frame, marks["number"], None, table, lines, roots, plain=plain)

    def identify(self, rows: pl.Series) -> pl.DataFrame:
        """The places and raw bytes of the rows at these indexes."""
        return pl.DataFrame({column.name: column.gather(rows) for column in self.places()} | {"raw": self.raw_at(rows)})

    def filter(self, mask: pl.Series) -> "Batch":
        """Only the rows where `mask` is true."""
        kept, raw_at = mask.arg_true(), self.raw_at
        return replace(
            self,
            frame=self.frame.filter(mask) if self.frame.width else self.frame,
            numbers=self.numbers.filter(mask),
            raw=lambda rows: raw_at(kept.gather(rows)),
            lines=None if self.lines is None else self.lines.filter(mask),
            roots=None if self.roots is None else self.roots.filter(mask),
            plain={name: rows if isinstance(rows, bool) else rows.filter(mask) for name, rows in self.plain.items()},
        )

    def head(self, count: int) -> "Batch":
        """The first `count` records, good or bad."""
        numbers = pl.concat([self.numbers, self.rejects["number"].unique()]).sort()
        if len(numbers) <= count:
            return self
        end = numbers[count]
        return replace(self.filter(self.numbers < end), rejects=self.rejects.filter(pl.col("number") < end))


def limited(batches: Iterable[Batch], limit: int | None) -> Iterator[Batch]:
    """The first `limit` records, not counting those that are filtered."""
    for batch in batches:
        yield (batch := batch.head(limit) if limit else batch)
        if limit and (limit := limit - batch.read + batch.filtered) <= 0:
            return


def numbered(first: int, count: int) -> pl.Series:
    """The numbers of `count` consecutive records."""
    return pl.int_range(first, first + count, dtype=pl.Int64, eager=True)
