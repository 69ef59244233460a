"""Reads RSS 0.9 to 2.0 and Atom 0.3 and 1.0 into the same columns."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

import polars as pl
from lxml import etree

from loadbay.formats.reading import Reading
from loadbay.formats.trees.tables import read_tables
from loadbay.formats.trees.xml_nodes import Element, XmlNodes, local, markup
from loadbay.formats.trees.xml_tree import XmlTree
from loadbay.options.errors import DataError
from loadbay.options.formats.rss import Rss
from loadbay.options.formats.xml import Xml
from loadbay.options.types import Type
from loadbay.records.batch import Batch, numbered

COLUMNS = ("id", "title", "link", "description", "published", "updated", "author", "categories", "enclosure_url")
_ITEMS = {"rss": ("rss", "channel", "item"), "RDF": ("RDF", "item"), "feed": ("feed", "entry"), "entry": ("entry",)}
_EXTENSIONS = {
    "http://purl.org/dc/elements/1.1/": "dc:",
    "http://purl.org/dc/terms/": "dcterms:",
    "http://purl.org/rss/1.0/modules/content/": "content:",
    "http://www.itunes.com/dtds/podcast-1.0.dtd": "itunes:",
    "http://www.w3.org/2005/atom": "atom:",
}
_ABOUT = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}about"
_BASE = "{http://www.w3.org/XML/1998/namespace}base"


def read(path: Path, options: Rss, reading: Reading) -> Iterator[Batch]:
    xml = Xml(encoding=options.encoding)
    tree = XmlTree(path, xml, reading)
    steps = _ITEMS.get(local(tree.file.root_tag))
    if options.root:
        yield from read_tables(tree, xml.replace(record=_path_to(options.root, steps or ())), reading)
        return
    if steps is None:
        raise DataError("Its root is neither rss, RDF nor feed. Check the address, or use the format 'xml'.")
    schema, count = dict.fromkeys(COLUMNS, pl.String), 0
    yield Batch(pl.DataFrame(schema=schema), numbered(1, 0), lines=numbered(1, 0), types={"categories": Type("list")})
    for block in tree.blocks(steps):
        nodes = block.level.nodes
        assert isinstance(nodes, XmlNodes)
        top = block.level.up(len(steps) - 1, nodes.itself().rows)[0].nodes
        assert isinstance(top, XmlNodes)
        rows = [_Item(item, top.items[0].get(_BASE, "")).row() for item in nodes.items]
        yield Batch(
            pl.DataFrame(rows, schema=schema, orient="row"),
            numbered(count + 1, len(rows)),
            partial(tree.raw, block),
            lines=pl.Series(nodes.lines()) if tree.has_lines else numbered(count + 1, len(rows)),
            types={"categories": Type("list")},
        )
        count += len(rows)


def _path_to(root: str, items: tuple[str, ...]) -> str:
    if "/" in root:
        return root
    return "/".join(items[: items.index(root) + 1] if root in items else (*items[:-1], root))


class _Item:
    def __init__(self, element: Element, base: str) -> None:
        self.element, self.base = element, urljoin(base, element.get(_BASE, ""))
        own = etree.QName(element).namespace
        self.children: dict[str, list[Element]] = {}
        for child in element:
            space = etree.QName(child).namespace
            prefix = "" if space == own else _EXTENSIONS.get((space or "").lower(), "other:")
            self.children.setdefault(prefix + local(child.tag), []).append(child)

    def row(self) -> tuple[str | None, ...]:
        categories = [each.get("term") or _text(each) for each in self._all("category", "dc:subject")]
        enclosures = [each.get("url") for each in self._all("enclosure")] + self._links("enclosure")
        return (
            self._first("guid", "id", "dc:identifier") or self.element.get(_ABOUT),
            self._first("title", "dc:title"),
            self._link(),
            self._first("description", "summary", "dc:description", "content", "content:encoded"),
            _iso(self._first("pubDate", "published", "issued", "dcterms:issued", "dc:date")),
            _iso(self._first("updated", "modified", "atom:updated", "dcterms:modified")),
            self._author(),
            json.dumps(list(filter(None, categories)), ensure_ascii=False) if any(categories) else None,
            next(filter(None, enclosures), None),
        )

    def _all(self, *names: str) -> list[Element]:
        return [child for name in names for child in self.children.get(name, ())]

    def _first(self, *names: str) -> str | None:
        return next(filter(None, map(_text, self._all(*names))), None)

    def _links(self, relation: str) -> list[str]:
        links = [link for link in self._all("link", "atom:link") if link.get("rel", "alternate") == relation]
        bases = [(urljoin(self.base, link.get(_BASE, "")), link.get("href")) for link in links]
        return [urljoin(base, href) if base else href for base, href in bases if href]

    def _link(self) -> str | None:
        permanent = [_text(guid) for guid in self._all("guid") if guid.get("isPermaLink", "true") == "true"]
        addresses = [text for text in permanent if text and "://" in text]
        return next(filter(None, [self._first("link"), *self._links("alternate"), *addresses]), None)

    def _author(self) -> str | None:
        for names in (("author", "atom:author"), ("dc:creator",), ("itunes:author",)):
            people = [each.findtext("{*}name", "").strip() if len(each) else _text(each) for each in self._all(*names)]
            if any(people):
                return ", ".join(filter(None, people))
        return None


def _text(element: Element) -> str | None:
    """Markup inside stays markup."""
    kind = element.get("type", "text")
    if len(element) == 1 and local(element[0].tag) == "div" and "xhtml" in kind:
        element = element[0]
    text = (_inner_markup(element) if len(element) else element.text or "").strip()
    is_binary = "/" in kind and not kind.startswith("text/") and not kind.endswith("xml")
    if element.get("mode") == "base64" or (is_binary and local(element.tag) == "content"):
        with suppress(ValueError):
            return base64.b64decode("".join(text.split()), validate=True).decode() or None
    return text or None


def _inner_markup(element: Element) -> str:
    whole = markup(element).replace(' xmlns="http://www.w3.org/1999/xhtml"', "")
    return whole[whole.index(">") + 1 : whole.rindex("<")]


def _iso(text: str | None) -> str | None:
    """RSS writes dates as mail does. Any other spelling is left to the converter."""
    with suppress(ValueError, OverflowError):
        if text and not text[:4].isdigit():
            return parsedate_to_datetime(text.replace("-0000", "+0000")).isoformat()
    return text
