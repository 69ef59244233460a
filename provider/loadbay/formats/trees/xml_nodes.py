"""XML elements and attributes as nodes."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl
from lxml import etree

from loadbay.formats.text import trimmed
from loadbay.options.errors import OptionError
from loadbay.options.formats.xml import Xml
from loadbay.records.trees.json_marks import BLANK
from loadbay.records.trees.nodes import Found, Indexes, Mask, Nodes, Scalars, by_name, merged

Element = Any
XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
_NOT_DATA = {f"@{XSI}{name}" for name in ("nil", "schemaLocation", "noNamespaceSchemaLocation")}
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


class _Attribute:
    """Looks like an element with only text."""

    __slots__ = ("tag", "text")

    def __init__(self, tag: str, text: str) -> None:
        self.tag, self.text = tag, text

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[Element]:
        return iter(())

    def items(self) -> list[tuple[str, str]]:
        return []


class XmlNodes(Nodes):
    repeats = True

    def __init__(self, items: Sequence[Element], options: Xml) -> None:
        self.items, self.options = items, options

    def __len__(self) -> int:
        return len(self.items)

    @classmethod
    def bare(cls, name: str) -> str:
        return local(name).rpartition(":")[2]

    def take(self, indexes: Indexes) -> "XmlNodes":
        return XmlNodes(list(map(self.items.__getitem__, indexes.tolist())), self.options)

    def join(self, others: Sequence["XmlNodes"]) -> "XmlNodes":
        return XmlNodes([item for part in (self, *others) for item in part.items], self.options)

    def lines(self) -> Indexes:
        return np.fromiter(map(line_of, self.items), np.int64, len(self))

    def is_structured(self) -> Mask:
        return np.ones(len(self), bool)

    def scalars(self) -> Scalars:
        texts = list(map(attrgetter("text"), self.items))
        is_record, never = self._sizes > 0, np.zeros(len(self), bool)
        for at in np.flatnonzero(is_record).tolist():
            texts[at] = _text(self.items[at])
            is_record[at] = texts[at] is None
        text = trimmed(pl.Series(texts, dtype=pl.String), self.options.trim, BLANK)
        return Scalars(text, None, is_record, never, never)

    def as_json(self) -> pl.Series:
        values = (self._plain(item) for item in self.items)
        return pl.Series([None if value is None else _encode(value) for value in values], dtype=pl.String)

    def named(self, name: str, exact: bool) -> list[Found]:
        mark, step = ("@", name[1:]) if name[:1] == "@" else ("", name)
        if ":" not in step and "{" not in step:
            return super().named(name, exact)
        if step.count("{") > step.count("}") or "/" in local(step):
            return []
        tag = qualified(step, self.options)
        return [self._by_tag[key] for key in dict.fromkeys([mark + tag, "@" + tag]) if key in self._by_tag][:1]

    @cached_property
    def _sizes(self) -> Indexes:
        return np.fromiter(map(len, self.items), np.int64, len(self))

    @cached_property
    def _by_tag(self) -> dict[str, Found]:
        pairs = [item.items() for item in self.items]
        attributes = [_Attribute("@" + name, value) for name, value in chain.from_iterable(pairs)]
        found = self._grouped(attributes, np.fromiter(map(len, pairs), np.int64, len(self)))
        return found | self._grouped(list(chain.from_iterable(self.items)), self._sizes)

    def _grouped(self, children: list[Element], sizes: Indexes) -> dict[str, Found]:
        tags = pl.Series(list(map(attrgetter("tag"), children)), dtype=pl.String)
        return by_name(tags, np.arange(len(self)).repeat(sizes), XmlNodes(children, self.options)) if children else {}

    def _children(self) -> dict[str, Found]:
        spellings: dict[str, list[Found]] = {}
        for tag, found in self._by_tag.items():
            if tag not in _NOT_DATA:
                spellings.setdefault("@" * (tag[0] == "@") + local(tag.removeprefix("@")), []).append(found)
        return {name: found for name, parts in spellings.items() if (found := merged(parts))}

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
