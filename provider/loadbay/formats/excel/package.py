"""The zip of XML parts in which xlsx, xlsb and ods are kept."""

import posixpath
from functools import cached_property
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from isal import isal_zlib
from lxml import etree


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self._parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._parts

    def open(self, part: str) -> IO[bytes]:
        info = self.archive.getinfo(self._parts[part.lower()])
        file = self.archive.open(info)
        if info.compress_type == ZIP_DEFLATED:  # ISA-L inflates twice as fast as zlib.
            file._decompressor = isal_zlib.decompressobj(-15)  # type: ignore[attr-defined]
        return file

    def size(self, part: str) -> int:
        return self.archive.getinfo(self._parts[part.lower()]).file_size

    def xml(self, part: str | None) -> Any:
        """An absent part is an empty one."""
        if part is None or part not in self:
            return etree.Element("absent")
        with self.open(part) as file:
            return etree.parse(file, etree.XMLParser(resolve_entities=False)).getroot()

    def links(self, part: str, kind: str) -> dict[str, str]:
        """By id, the parts of one kind to which a part refers."""
        folder, name = posixpath.split(part)
        links = self.xml(posixpath.join(folder, "_rels", f"{name}.rels")).iter("{*}Relationship")
        return {
            link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
            for link in links
            if link.get("Type", "").endswith(f"/{kind}")
        }

    def link(self, part: str, kind: str) -> str | None:
        return next(iter(self.links(part, kind).values()), None)

    @cached_property
    def workbook(self) -> str:
        return self.link("", "officeDocument") or "xl/workbook.xml"
