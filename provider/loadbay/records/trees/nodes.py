"""Many nodes of a tree at once, and the way from them along a path."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadbay.records.names import folded

Indexes = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Scalars(NamedTuple):
    text: pl.Series
    """Null for an empty value, and for a node that only holds others."""
    is_plain: pl.Series | None
    is_record: Mask
    is_list: Mask
    is_broken: Mask
    """Text that is not valid Unicode."""


class Nodes(ABC):
    repeats: ClassVar[bool]
    """A list is written by repeating a name, as in XML."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, indexes: Indexes) -> Self: ...

    @abstractmethod
    def join(self, others: Sequence[Self]) -> Self: ...

    @abstractmethod
    def scalars(self) -> Scalars: ...

    @abstractmethod
    def as_json(self) -> pl.Series: ...

    @abstractmethod
    def is_structured(self) -> Mask:
        """Which can have named children: elements and objects."""

    @abstractmethod
    def lines(self) -> Indexes:
        """The line on which each starts."""

    @abstractmethod
    def _children(self) -> "dict[str, Found]": ...

    @cached_property
    def children(self) -> "dict[str, Found]":
        """By name. An attribute's starts with `@`."""
        return self._children()

    def has_text(self) -> bool:
        """Whether any has a plain value of its own."""
        return not self.is_structured().all() and bool(self.scalars().text.count())

    def spread(self) -> "Found":
        """These nodes, with the items of each list in its place."""
        return self.itself()

    def itself(self) -> "Found":
        return Found(np.arange(len(self)), self, np.zeros(len(self), bool))

    def named(self, name: str, exact: bool) -> "list[Found]":
        """The children of this name; in a node that has none, those whose name differs only in case or `@`."""
        if len(name) > 1 and name[0] == name[-1] == '"' and name not in self.children:
            return [found for key, found in self.children.items() if quoted(key) == name]
        own = self.children.get(name)
        keys = () if exact else self._by_loose_name.get(self.loose(name), ())
        others = [self.children[key] for key in keys if key != name and (key[:1] == "@" or name[:1] != "@")]
        return [own, *(found.where(~np.isin(found.rows, own.rows)) for found in others)] if own else others

    @classmethod
    def loose(cls, name: str) -> str:
        return folded(name.replace("@", "") if cls.repeats else name)

    @classmethod
    def bare(cls, name: str) -> str:
        """A step of a path, as `children` names it."""
        return name

    @classmethod
    def leads_to(cls, name: str, source: str) -> bool:
        """Whether a child of this name can be the first step of a source."""
        return bool(cls.after(name, source))

    @classmethod
    def after(cls, name: str, source: str) -> list[str]:
        """What is left of a source, for each way in which a child of this name can be its first step."""
        source, exact, loose = source.removeprefix("./"), quoted(name), cls.loose(name)
        splits = [(source, ""), *((source[: m.start()], source[m.end() :]) for m in re.finditer("[./]", source))]
        return [rest for step, rest in splits if step == exact or cls.loose(cls.bare(step)) == loose]

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for key in self.children:
            keys.setdefault(self.loose(key), []).append(key)
        return keys


@dataclass
class Found:
    """Nodes that were reached from others."""

    rows: Indexes
    """For each, the index of the node that it was reached from. Ascending."""
    nodes: Nodes
    is_listed: Mask
    """The way to it led through a list."""

    def where(self, mask: Mask) -> "Found":
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def take(self, indexes: Indexes) -> "Found":
        return Found(self.rows[indexes], self.nodes.take(indexes), self.is_listed[indexes])

    def then(self, further: "Found") -> "Found":
        """`further` was reached from these nodes."""
        return Found(self.rows[further.rows], further.nodes, self.is_listed[further.rows] | further.is_listed)

    def spread(self) -> "Found":
        return self.then(self.nodes.spread())

    @property
    def is_repeat(self) -> Mask:
        """It was reached from the same node as the one before."""
        return np.equal(np.diff(self.rows, prepend=-1), 0)


def find(nodes: Nodes, path: str, exact: bool = False) -> Found | None:
    """Follow a path whose steps are parted by `.` or `/`. A name can hold these too, so every split is tried."""
    if path == ".":
        return nodes.itself()
    return merged([found for found in _ways(nodes, path.removeprefix("./"), exact) if len(found.rows)])


def _ways(nodes: Nodes, path: str, exact: bool) -> Iterator[Found]:
    yield from nodes.named(path, exact)
    for mark in re.finditer("[./]", path):
        for step in nodes.named(path[: mark.start()], exact):
            inner = step.spread()
            yield from map(inner.then, _ways(inner.nodes, path[mark.end() :], exact))


def merged(parts: list[Found]) -> Found | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    rows, nodes = np.concatenate([part.rows for part in parts]), parts[0].nodes.join([p.nodes for p in parts[1:]])
    return Found(rows, nodes, np.concatenate([part.is_listed for part in parts])).take(rows.argsort(kind="stable"))


def merged_by_name(children: Iterable[tuple[str, Found]]) -> dict[str, Found]:
    """Several spellings can have one name."""
    first: dict[str, Found] = {}
    several: dict[str, list[Found]] = {}
    for name, found in children:
        if first.setdefault(name, found) is not found:
            several.setdefault(name, [first[name]]).append(found)
    first.update((name, whole) for name, parts in several.items() if (whole := merged(parts)))
    return first


def by_name(names: pl.Series, rows: Indexes, nodes: Nodes) -> Iterator[tuple[str, Found]]:
    """Children in the order of the document, grouped by their names."""
    groups = names.to_frame("name").with_row_index().group_by("name", maintain_order=True).agg("index")
    every = Found(rows, nodes, np.zeros(len(rows), bool))
    indexes, ends = groups["index"].explode().to_numpy(), groups["index"].list.len().cum_sum().to_list()
    spans = zip(groups["name"].to_list(), pairwise([0, *ends]), strict=True)
    return ((name, _Group(every, indexes, start, end)) for name, (start, end) in spans)


class _Group(Found):
    """Taken only when it is used, so that a record with far too many names is refused quickly."""

    def __init__(self, every: Found, indexes: Indexes, start: int, end: int) -> None:
        self._source = every, indexes, start, end

    def __getattr__(self, name: str) -> object:
        every, indexes, start, end = self._source
        vars(self).update(vars(every.take(indexes[start:end])))
        return object.__getattribute__(self, name)


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
