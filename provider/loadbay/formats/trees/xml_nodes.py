"""XML elements and attributes as nodes."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl
from lxml import etree
from numpy.typing import NDArray

from loadbay.formats.text import trimmed
from loadbay.options.errors import OptionError
from loadbay.options.formats.xml import Xml
from loadbay.records.convert.patch import patch
from loadbay.records.trees.json_marks import BLANK
from loadbay.records.trees.json_nodes import json_values
from loadbay.records.trees.nodes import Found, Indexes, Mask, Nodes, Scalars, by_name, merged_by_name

Element = Any
XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
_NOT_DATA = {f"@{XSI}{name}" for name in ("nil", "schemaLocation", "noNamespaceSchemaLocation")}
_KEYS, _VALUES, _TAG, _TEXT = etree._Element.keys, etree._Element.values, attrgetter("tag"), attrgetter("text")
_RUN = 256
"""So few elements at a time stay in the processor's cache, and do not wake the garbage collector."""
_LAST_EXACT_LINE = 65_534


def local(name: str) -> str:
    """A tag without its namespace."""
    return name.rpartition("}")[2]


def qualified(step: str, options: Xml) -> str:
    """`p:name` as lxml writes it: `{uri}name`."""
    prefix, colon, name = step.partition(":")
    if not colon or "{" in prefix:
        return step
    uri = ({"xml": "http://www.w3.org/XML/1998/namespace"} | options.namespaces).get(prefix)
    if uri is None:
        raise OptionError(f"The prefix of {step!r} is not in namespaces. Add it there, or leave it out.")
    return f"{{{uri}}}{name}"


class XmlNodes(Nodes):
    """Attributes, and elements with only text, are kept as that text: millions of lxml objects are slow."""

    repeats = True

    def __init__(self, items: NDArray[Any], text: pl.Series, locate: Callable[[], Indexes], options: Xml) -> None:
        """Each node is an element in `items`, or else its value in `text`."""
        self.items, self._text, self._locate, self.options = items, text, locate, options

    @classmethod
    def of(cls, elements: list[Element], options: Xml) -> "XmlNodes":
        items, text = np.fromiter(elements, object, len(elements)), pl.Series(dtype=pl.String).clear(len(elements))
        return cls(items, text, lambda: np.fromiter(map(line_of, items), np.int64), options)

    def __len__(self) -> int:
        return len(self.items)

    @classmethod
    def bare(cls, name: str) -> str:
        return local(name).rpartition(":")[2]

    def take(self, indexes: Indexes) -> "XmlNodes":
        locate = self._locate
        return XmlNodes(self.items[indexes], self._text.gather(indexes), lambda: locate()[indexes], self.options)

    def join(self, others: Sequence["XmlNodes"]) -> "XmlNodes":
        parts = [self, *others]
        items, text = np.concatenate([part.items for part in parts]), pl.concat([part._text for part in parts])
        return XmlNodes(items, text, lambda: np.concatenate([part.lines() for part in parts]), self.options)

    def lines(self) -> Indexes:
        return self._locate()

    def is_structured(self) -> Mask:
        return np.ones(len(self), bool)

    def scalars(self) -> Scalars:
        text, is_record, never = self._text, np.zeros(len(self), bool), np.zeros(len(self), bool)
        if len(held := self._held):
            elements = self.items[held].tolist()
            own = pl.Series(list(map(_text, elements)), dtype=pl.String)
            is_record[held] = own.is_null().to_numpy() & (np.fromiter(map(len, elements), np.int64) > 0)
            text = patch(text, pl.Series(held, dtype=pl.UInt32), own)
        return Scalars(trimmed(text, self.options.trim, BLANK), None, is_record, never, never)

    def has_text(self) -> bool:
        """Only the text before an element's first child is looked at: the rest would cost a walk over them all."""
        own = "".join(filter(None, map(_TEXT, self.items[self._held])))
        return bool(own.strip(BLANK)) or bool((self._text.str.strip_chars(BLANK) != "").any())

    def as_json(self) -> pl.Series:
        values = (self._plain(element) for element in self.items[self._held])
        own = pl.Series([None if value is None else _encode(value) for value in values], dtype=pl.String)
        text = json_values(trimmed(self._text, self.options.trim, BLANK))
        return patch(text, pl.Series(self._held, dtype=pl.UInt32), own)

    def named(self, name: str, exact: bool) -> list[Found]:
        mark, step = ("@", name[1:]) if name[:1] == "@" else ("", name)
        if ":" not in step and "{" not in step:
            return super().named(name, exact)
        if step.count("{") > step.count("}") or "/" in local(step):
            return []
        tag = qualified(step, self.options)
        return [self._by_tag[key] for key in dict.fromkeys([mark + tag, "@" + tag]) if key in self._by_tag][:1]

    @cached_property
    def _held(self) -> Indexes:
        return np.flatnonzero(np.not_equal(self.items, np.array(None)))

    @cached_property
    def _by_tag(self) -> dict[str, Found]:
        elements = self.items[self._held]
        return dict(chain(self._attributes(elements), self._elements(elements))) if len(elements) else {}

    def _attributes(self, elements: NDArray[Any]) -> Iterable[tuple[str, Found]]:
        counts = np.fromiter(map(len, map(_KEYS, elements)), np.int64)
        if not counts.any():
            return ()
        names, values = (
            pl.Series(list(chain.from_iterable(map(part, elements))), dtype=pl.String) for part in (_KEYS, _VALUES)
        )
        rows, locate = self._held.repeat(counts), self._locate
        return by_name(
            "@" + names, rows, XmlNodes(np.empty(len(rows), object), values, lambda: locate()[rows], self.options)
        )

    def _elements(self, elements: NDArray[Any]) -> Iterable[tuple[str, Found]]:
        tags: list[str] = []
        texts: list[str | None] = []
        rows = self._held.repeat(np.fromiter(map(len, elements), np.int64))
        items = np.empty(len(rows), object)
        children = chain.from_iterable(elements)
        while run := list(islice(children, _RUN)):
            if any(map(len, run)) or any(map(_KEYS, run)):
                for at, child in enumerate(run, len(tags)):
                    if len(child) or child.keys():
                        items[at] = child
            tags += map(_TAG, run)
            texts += map(_TEXT, run)

        def locate() -> Indexes:
            return np.fromiter(map(line_of, chain.from_iterable(elements)), np.int64)

        nodes = XmlNodes(items, pl.Series(texts, dtype=pl.String), locate, self.options)
        return by_name(pl.Series(tags, dtype=pl.String), rows, nodes)

    def _children(self) -> dict[str, Found]:
        data = ((tag, found) for tag, found in self._by_tag.items() if tag not in _NOT_DATA)
        return merged_by_name(("@" * (tag[0] == "@") + local(tag.removeprefix("@")), found) for tag, found in data)

    def _plain(self, item: Element) -> object:
        """Text, or a dict in which a repeated name has a list, and the element's own text is `#text`."""
        strip = {"both": str.strip, "left": str.lstrip, "right": str.rstrip}.get(self.options.trim, lambda s, _: s)
        text = strip(_text(item) or "", BLANK) or None
        members: dict[str, list[object]] = {}
        for child in item:
            members.setdefault(local(child.tag), []).append(self._plain(child))
        attributes = {"@" * (local(n) in members) + local(n): v for n, v in item.items() if f"@{n}" not in _NOT_DATA}
        if not members and not attributes:
            return text
        own = {"#text": text} if text else {}
        return attributes | own | {name: values if len(values) > 1 else values[0] for name, values in members.items()}


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _text(element: Element) -> str | None:
    """Where text and elements mix, all the text. None where there are only elements."""
    if not len(element):
        return element.text  # type: ignore[no-any-return]
    own = "".join([element.text or "", *(child.tail or "" for child in element)])
    return "".join(element.itertext()) if own.strip(BLANK) else None


def line_of(element: Element) -> int:
    line: int = element.sourceline or 1
    if line <= _LAST_EXACT_LINE:
        return line
    # From here on libxml2 only knows on which line the element's first text ends.
    while element.text is None and len(element):
        element = element[0]
    return line - (element.text or element.tail or "").count("\n")


def markup(element: Element) -> str:
    text: str = etree.tostring(element, encoding="unicode", with_tail=False)
    return text
