"""Streams the elements at a path: after each block the finished ones are taken out of the growing tree."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
import polars as pl
from lxml import etree

from loadbay.formats.reading import Envelope, Reading
from loadbay.formats.trees.tree import Block, Level, Steps, Tree
from loadbay.formats.trees.xml_file import XmlFile
from loadbay.formats.trees.xml_nodes import Element, XmlNodes, local, markup, qualified
from loadbay.options.errors import OptionError
from loadbay.options.formats.xml import Xml

_Role = Callable[[int, str], str]
"""Says of a tag at a depth whether it is on the `path`, is `context` for a source, or is any `other`."""


@dataclass
class _Harvest:
    """The elements at one step of the path."""

    elements: list[Element] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    is_open: bool = False
    """The last of them may still grow."""


class XmlTree(Tree):
    kind = XmlNodes
    top = 1

    def __init__(self, path: Path, options: Xml, reading: Reading) -> None:
        super().__init__(reading)
        self.options, self.file = options, XmlFile(path, options.encoding, reading)
        self.has_lines = self.file.has_lines
        self._is_settled = False
        self._is_too_deep = etree.XPath("boolean(" + "/*" * min(reading.limits.depth + 1, 2048) + ")")

    def steps(self, path: str | None) -> Steps:
        if path is None:
            self._is_settled, path = True, self._settle()
            self.reading.settled["record"] = path
        if not (steps := re.findall(r"(?:\{[^}]*\}|[^/])+", path)):
            raise OptionError("A record path names each element from the root on, like '/orders/order'.")
        return tuple(qualified(step, self.options) for step in steps)

    def own_name(self, steps: Steps) -> str:
        return local(steps[-1])

    def blocks(self, steps: Steps) -> Iterator[Block]:
        # An ancestor's value can follow its records, so those that span blocks are completed in a pass before.
        ahead = None
        if any(steps[:size] in self.context for size in range(len(steps))) and not self.file.is_one_block:
            ahead = iter([[h.elements[-1] for h in found[:-1] if h.is_open] for found in self._harvests(steps)])
        for found in self._harvests(steps):
            completed = next(ahead) if ahead else [h.elements[-1] for h in found[:-1] if h.is_open]
            level = None
            for size, harvest in enumerate(found, 1):
                elements = harvest.elements
                if size <= len(completed):
                    elements = [*elements[:-1], self._shell(completed[size - 1], steps[:size])]
                level = Level(XmlNodes.of(elements, self.options), level, np.array(harvest.parents, int), steps[:size])
                if size == 1 and elements:
                    self._set_envelope(elements[0], steps)
                # A list frees its items backwards, which takes the allocator twice as long as the nodes' own order.
                harvest.elements = elements = []
            assert level
            if len(level.nodes):
                yield Block(level)

    def raw(self, block: Block, rows: pl.Series) -> pl.Series:
        return pl.Series([self.file.encode(self._wrapped(block.level, row) + "\n") for row in rows], dtype=pl.Binary)

    def repeated_paths(self) -> list[str]:
        root, _ = next(self.file.grow())
        paths: dict[str, None] = {}
        for element in root.iter():
            for name, count in Counter(local(child.tag) for child in element).items():
                if count > 1:
                    above = [local(each.tag) for each in (element, *element.iterancestors())]
                    paths["/" + "/".join([*reversed(above), name])] = None
        return list(paths)

    def _settle(self) -> str:
        """The root's children if they are of one kind; the root itself if nothing repeats."""
        root, _ = next(self.file.grow())
        names = {local(child.tag) for child in root}
        only = root[0] if len(root) == 1 else None
        is_wrapper = only is not None and not only.keys() and len(only) > 1 and len({each.tag for each in only}) == 1
        if len(names) == 1 and not is_wrapper:
            return f"/{local(root.tag)}/{names.pop()}"
        if self.repeated_paths():
            raise self.no_records("It is not clear which element is the record.")
        return f"/{local(root.tag)}" + ("" if names or (root.text or "").strip() else "/*")

    def _harvests(self, steps: Steps) -> Iterator[list[_Harvest]]:
        role = cache(partial(self._role, steps))
        for root, is_complete in self.file.grow():
            if self._is_too_deep(root):
                raise self.too_deep()
            found = [_Harvest() for _ in steps]
            if role(0, root.tag) != "path":
                self.has_content = True
                return
            if is_complete or len(steps) > 1:
                self._gather(root, 0, not is_complete, found, role)
            yield found

    def _gather(
        self, element: Element, depth: int, is_open: bool, found: list[_Harvest], role: _Role, parent: int = 0
    ) -> None:
        own = found[depth]
        own.elements.append(element)
        own.parents.append(parent)
        own.is_open = is_open
        if depth + 1 == len(found):
            return
        children = list(element)
        last, index, inner = children.pop() if is_open and children else None, len(own.elements) - 1, found[depth + 1]
        for tag, group in groupby(children, attrgetter("tag")):
            kind, run = role(depth + 1, tag), list(group)
            if kind == "path" and inner is found[-1]:
                inner.elements += run
                inner.parents += [index] * len(run)
            elif kind == "path":
                for child in run:
                    self._gather(child, depth + 1, False, found, role, index)
            if kind != "context":
                self.file.has_moved_on = True
                for child in run:
                    element.remove(child)
        kind = "" if last is None else role(depth + 1, last.tag)
        if kind == "path" and inner is not found[-1]:
            self._gather(last, depth + 1, True, found, role, index)
        while kind == "other" and last is not None and len(last):
            self.file.has_moved_on |= len(last) > 1
            del last[:-1]
            last = last[-1]

    def _role(self, steps: Steps, depth: int, tag: str) -> str:
        if steps[depth] in (tag, local(tag), "*"):
            return "path"
        self.has_content = True
        if self._is_settled:
            raise self.no_records("Its root holds elements of several kinds.")
        return "context" if self.is_context(steps[:depth], local(tag)) else "other"

    def _shell(self, element: Element, steps: Steps) -> Element:
        """A copy that the parser does not touch, with only the children that sources reach for."""
        shell = etree.Element(element.tag, element.attrib, element.nsmap)
        shell.text = element.text
        shell.extend(deepcopy(child) for child in element if self.is_context(steps, local(child.tag)))
        return shell

    def _around(self, element: Element, steps: Steps) -> tuple[str, str]:
        shell = self._shell(element, steps)
        shell.append(etree.Comment(""))
        before, _, after = markup(shell).rpartition("<!---->")
        return before.rstrip(), after

    def _set_envelope(self, root: Element, steps: Steps) -> None:
        before, after = self._around(root, steps[:1]) if len(steps) > 1 else ("", "")
        head = self.file.prolog() + self.file.encode(before and before + "\n")
        self.reading.envelope = Envelope(head, b"", self.file.encode(after and after + "\n"))

    def _wrapped(self, level: Level, row: int) -> str:
        assert isinstance(level.nodes, XmlNodes)
        text, rows = markup(level.nodes.items[row]), np.array([row])
        while len(level.steps) > 2:
            level, rows = level.up(1, rows)
            assert isinstance(level.nodes, XmlNodes)
            text = text.join(self._around(level.nodes.items[rows[0]], level.steps))
        return text
