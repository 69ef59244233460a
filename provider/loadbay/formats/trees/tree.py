"""What XML and JSON files have in common: records at a path, each with its ancestors."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import polars as pl

from loadbay.formats.reading import Reading
from loadbay.options.errors import DataError
from loadbay.options.policies import Limits
from loadbay.records.batch import Reject
from loadbay.records.names import listed
from loadbay.records.trees.nodes import Indexes, Nodes, merged

Steps = tuple[str, ...]


@dataclass
class Level:
    """The nodes at one step of a path."""

    nodes: Nodes
    parent: "Level | None" = None
    rows: Indexes | None = None
    """Each node's index in `parent`."""
    steps: Steps = ()

    def down(self, *steps: str) -> "Level":
        if not steps:
            return self
        found = merged(self.nodes.named(steps[0], exact=True)) or self.nodes.itself().take(np.arange(0))
        found = found.spread()
        if not found.nodes.repeats:
            found = found.where(found.is_listed | found.nodes.as_json().is_not_null().to_numpy())
        return Level(found.nodes, self, found.rows, (*self.steps, steps[0])).down(*steps[1:])

    def take(self, indexes: Indexes) -> "Level":
        return Level(
            self.nodes.take(indexes), self.parent, None if self.rows is None else self.rows[indexes], self.steps
        )

    def up(self, count: int, rows: Indexes) -> "tuple[Level, Indexes]":
        """The ancestors of these nodes."""
        if not count:
            return self, rows
        assert self.parent and self.rows is not None
        return self.parent.up(count - 1, self.rows[rows])


@dataclass
class Block:
    """A run of the records at a path."""

    level: Level
    broken: list[Reject] = field(default_factory=list)
    """What could not be parsed. Each one's `number` is the count of the records before it in this block."""
    filtered: int = 0
    lacking: int = 0
    """The lines or items that do not even have the next step of the path."""
    adjusted: Counter[str] = field(default_factory=Counter)
    originals: pl.Series | None = None
    """The records' text as it stood in the file, where that differs from their nodes'."""

    def split(self, size: int) -> "Iterator[Block]":
        """Into runs of at most this many records. The first carries the counts."""
        count = len(self.level.nodes)
        if count <= size:
            yield self
            return
        broken: list[list[Reject]] = [[] for _ in range(0, count, size)]
        for reject in self.broken:
            run = min(reject.number, count - 1) // size
            broken[run].append(reject._replace(number=reject.number - run * size))
        for run, start in enumerate(range(0, count, size)):
            level = self.level.take(np.arange(start, min(start + size, count)))
            originals = None if self.originals is None else self.originals.slice(start, size)
            yield replace(Block(level) if run else self, level=level, broken=broken[run], originals=originals)


class Tree(ABC):
    kind: ClassVar[type[Nodes]]
    top: ClassVar[int]
    """The number of steps to the topmost node."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.reached: set[Steps] = set()
        """The paths that the file has, even if only as an empty list."""
        self.has_content = False
        self.has_lines = True
        """False for a document on one line, whose places are positions."""
        self.context: dict[Steps, set[str]] = {}
        """By an ancestor's path, the sources that are read from it."""

    @abstractmethod
    def steps(self, path: str | None) -> Steps:
        """A record path's steps. None asks for the one that the file settles."""

    @abstractmethod
    def blocks(self, steps: Steps) -> Iterator[Block]: ...

    @abstractmethod
    def raw(self, block: Block, rows: pl.Series) -> pl.Series:
        """These records, each inside its ancestors, so that the same options read it."""

    @abstractmethod
    def repeated_paths(self) -> list[str]:
        """Those near the start of the file."""

    def own_name(self, steps: Steps) -> str:
        """The column for a record that is itself a plain value."""
        return "value"

    def is_context(self, steps: Steps, name: str) -> bool:
        """Whether a source reaches for this child of the ancestor at `steps`."""
        return any(self.kind.leads_to(name, source) for source in self.context.get(steps, ()))

    def no_records(self, fault: str) -> DataError:
        paths = self.repeated_paths()
        advice = f"These paths repeat: {listed(paths)}. Set record to one." if paths else "No path repeats in it."
        return DataError(f"{fault} {advice}", suggestion={"record": paths[0]} if paths else None)

    def too_deep(self) -> DataError:
        return DataError(f"It nests deeper than {self.reading.limits.depth} levels. Check it, or raise limits.depth.")


def check_record(limits: Limits, size: int = 0, values: int = 0) -> None:
    """Each value takes far more memory than its few bytes, so they have a limit of their own."""
    if size > limits.record_size:
        most = limits.record_size.human_readable()
        raise DataError(f"A record is longer than {most}. Check record, or raise limits.record_size.")
    if values > limits.record_values:
        most = f"{limits.record_values:,}"
        raise DataError(f"A record holds over {most} values. Check record, or raise limits.record_values.")


def too_wide(limits: Limits) -> DataError:
    return DataError(f"It has over {limits.columns:,} columns. Check record, or raise limits.columns.")
