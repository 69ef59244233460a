"""Parses XML block by block, with no DTD, no external entity and no network."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from lxml import etree

from loadbay.formats.reading import Reading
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
        self.block_size = min(BLOCK_SIZE, max(reading.limits.record_size // 2, 1024))
        self.is_one_block = path.stat().st_size <= self.block_size

    def grow(self) -> Iterator[tuple[Element, bool]]:
        """The root after each block, and whether it is complete. Until then, each last child must stay in place."""
        root, parser = None, self._parser(events=("start",), tag=self.root_tag())
        blocks = self.blocks()
        block = next(blocks)
        with _syntax_errors(parser):
            for following in chain(blocks, [None]):
                parser.feed(block)
                if following is None:
                    parser.close()
                for _, element in parser.read_events():
                    root = element if root is None else root
                if root is not None:
                    yield root, following is None
                block = following or b""

    def ends(self, names: Iterable[str]) -> Iterator[Element]:
        """Each element of these names, in any namespace, once it is complete."""
        parser = self._parser(events=("end",), tag=[f"{{*}}{name}" for name in names])
        waiting = 0
        with _syntax_errors(parser):
            for block in chain(self.blocks(), [None]):
                if block is None:
                    parser.close()
                else:
                    parser.feed(block)
                for _, element in parser.read_events():
                    waiting = 0
                    yield element
                self.check_size(waiting := waiting + len(block or b""))

    def root_tag(self) -> str:
        parser = self._parser(events=("start",))
        with _syntax_errors(parser):
            for block in self.blocks():
                for start in range(0, len(block), 1024):
                    parser.feed(block[start : start + 1024])
                    for _, element in parser.read_events():
                        return str(element.tag)
            return str(parser.close().tag)

    def check_size(self, waiting: int) -> None:
        """`waiting` bytes have been read since the last record ended."""
        if waiting > self.reading.limits.record_size + self.block_size:
            size = self.reading.limits.record_size.human_readable()
            raise DataError(f"A record is longer than {size}. Check record, or raise limits.record_size.")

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

    def _parser(self, **options: object) -> etree.XMLPullParser:
        return etree.XMLPullParser(encoding="utf-8" if self.encoding else None, **_PARSING, **options)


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
