"""Parses XML block by block, with no DTD, no external entity and no network."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path

from lxml import etree

from loadbay.formats.reading import Reading
from loadbay.formats.trees.tree import check_record, too_wide
from loadbay.formats.trees.xml_nodes import Element
from loadbay.options.errors import DataError

BLOCK_SIZE = 2 << 20
# Not collect_ids=False: with it, libxml2 loads an external DTD.
_SAFE = {"resolve_entities": "internal", "load_dtd": False, "no_network": True}
# Loadbay's own limits apply, in place of libxml2's. Its guard against entities that multiply stays on.
_PARSING = _SAFE | {"huge_tree": True, "remove_comments": True, "remove_pis": True}
_ENCODING = "it is not in the encoding that it declares; set encoding to the file's own, such as 'cp1252'"
# libxml2's own words can quote the text.
_CAUSES = {
    "ERR_INVALID_ENCODING": _ENCODING,
    "ERR_UNSUPPORTED_ENCODING": "its encoding is not known; set encoding",
    "ERR_INVALID_CHAR": "it has a character that XML forbids",
    "ERR_TAG_NOT_FINISHED": "it ends before its elements do",
    "ERR_TAG_NAME_MISMATCH": "an end tag does not match its start tag",
    "ERR_DOCUMENT_EMPTY": "it does not start with an element",
    "ERR_DOCUMENT_END": "something follows the root element",
    "ERR_UNDECLARED_ENTITY": "an entity is not declared, or is external",
    "WAR_UNDECLARED_ENTITY": "an entity is not declared, or is external",
    "ERR_ENTITYREF_SEMICOL_MISSING": "a & is not written as &amp;",
    "ERR_NAME_REQUIRED": "a & or < is not written as &amp; or &lt;",
    "ERR_RESOURCE_LIMIT": "it nests far deeper than limits.depth, or its entities expand to too much",
}


class XmlFile:
    def __init__(self, path: Path, encoding: str | None, reading: Reading) -> None:
        self.path, self.encoding, self.reading = path, encoding, reading
        limits = reading.limits
        self.block_size = max(min(BLOCK_SIZE, limits.record_size // 2, limits.record_values * 4), 1024)
        self.is_one_block = path.stat().st_size <= self.block_size
        self.has_moved_on = False
        """Whoever reads sets this on being done with an element. Blocks in which nobody does are part of one record."""

    def grow(self) -> Iterator[tuple[Element, bool]]:
        """The root after each block, and whether it is complete. Until then, each last child must stay in place."""
        for root, _, is_complete in self._parse(self.blocks(), "start", [self.root_tag]):
            yield root, is_complete

    def ends(self, names: Iterable[str]) -> Iterator[Element]:
        """Each element of these names, in any namespace, once it is complete."""
        for _, elements, _ in self._parse(self.blocks(), "end", [f"{{*}}{name}" for name in names]):
            yield from elements

    @cached_property
    def root_tag(self) -> str:
        pieces = (block[at : at + 1024] for block in self.blocks() for at in range(0, len(block) or 1, 1024))
        root, _, _ = next(self._parse(pieces, "start", None))
        return str(root.tag)

    def _parse(
        self, blocks: Iterator[bytes], event: str, tags: list[str] | None
    ) -> Iterator[tuple[Element, list[Element], bool]]:
        """From the first event on, after each block: the root, the new events' elements, and whether that was all."""
        limits, root, size, values, has_long_tags = self.reading.limits, None, 0, 0, False
        parser = etree.XMLPullParser([event], tag=tags, encoding="utf-8" if self.encoding else None, **_PARSING)
        for block, following in pairwise(chain(blocks, [None])):
            assert block is not None
            with _syntax_errors(parser):
                parser.feed(block)
                if following is None:
                    parser.close()
            elements = [element for _, element in parser.read_events()]
            if root is None and elements:
                root = elements[0].getroottree().getroot()
            # lxml lists an element's attributes in quadratic time.
            has_long_tags = has_long_tags or _has_gap(block, limits.columns)
            if has_long_tags and root is not None and root.xpath(f"boolean(//*/@*[{limits.columns + 1}])"):
                raise too_wide(limits)
            self.has_moved_on = False
            if root is not None:
                yield root, elements, following is None
            size, values = (0, 0) if self.has_moved_on else (size + len(block), values + _values_in(block))
            check_record(limits, size, values)

    @property
    def has_lines(self) -> bool:
        return next(self.blocks())[: 1 << 16].strip().count(b"\n") > 1

    def encode(self, text: str) -> bytes:
        """For a reject file."""
        encoding = self.encoding or "utf-8"
        return text.encode(encoding, "xmlcharrefreplace").removeprefix("".encode(encoding))

    def prolog(self) -> bytes:
        encoding = self.encoding or "utf-8"
        return f'<?xml version="1.0" encoding="{encoding}"?>\n'.encode(encoding)

    def blocks(self) -> Iterator[bytes]:
        size = self.path.stat().st_size
        decoder = codecs.getincrementaldecoder(self.encoding)() if self.encoding else None
        with self.path.open("rb") as file:
            data = file.read(self.block_size)
            yield _declaration_first(self._recoded(data, decoder, file.tell() >= size))
            while data := file.read(self.block_size):
                self.reading.fraction = file.tell() / size
                yield self._recoded(data, decoder, file.tell() >= size)

    def _recoded(self, data: bytes, decoder: codecs.IncrementalDecoder | None, is_last: bool) -> bytes:
        try:
            return decoder.decode(data, is_last).encode() if decoder else data
        except UnicodeError:
            raise DataError(f"It is not {self.encoding} text. Set encoding to the file's own.") from None


def _has_gap(block: bytes, size: int) -> bool:
    """Whether no tag starts in one of its pieces of this size."""
    return any(block.find(b"<", end - size, end) < 0 for end in range(size, len(block) + 1, size))


def _values_in(block: bytes) -> int:
    """Its start tags and attributes, and what looks like them in text."""
    narrow = block.replace(b"\0", b"")
    return narrow.count(b"<") - narrow.count(b"</") + narrow.count(b"=")


def _declaration_first(data: bytes) -> bytes:
    """Templates often leave blank lines above it, which XML forbids."""
    return re.sub(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml\s[^>]*>)", rb"\2\1", data, count=1)


@contextmanager
def _syntax_errors(parser: etree.XMLPullParser) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        first = next(iter(parser.feed_error_log.filter_from_errors()), None)
        name, line = (first.type_name, first.line) if first else ("ERR_DOCUMENT_EMPTY", error.lineno)
        cause = _CAUSES.get(name, name.removeprefix("ERR_").replace("_", " ").lower())
        raise DataError(
            f"line {line or 1}: it is not well-formed XML: {cause}. Fix the file, or ask for it again."
        ) from None
