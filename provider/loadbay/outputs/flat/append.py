"""Adds records to an existing file, once, wherever it lies."""

import hashlib
import json
import shutil
from pathlib import Path

from loadbay.files.location import Location, join
from loadbay.options.errors import DataError, OptionError, TransientError
from loadbay.outputs.flat.parts import Part, Parts
from loadbay.read.connections import LOCAL, Locations
from loadbay.read.intake import digest

VERSION = 1


class Appender:
    """A receipt, stored before the upload, says how the file begins once these records are in it.

    A retry that finds the file beginning that way knows that the upload took place.
    """

    def __init__(self, location: Location, path: str, origin: str, receipts: str, locations: Locations) -> None:
        self.location, self.path = location, path
        key = hashlib.sha256(f"{location.uri(path)} {origin}".encode()).hexdigest()
        self.receipt, self.store = join(receipts, f"{key}.json"), locations.at(receipts, LOCAL)

    def append(self, parts: Parts, part: Part) -> bool:
        """False if the records were there already."""
        before, whole = self.location.stat(self.path), parts.folder / "whole"
        if before and before.size:
            shutil.copyfile(self.location.download(self.path, parts.folder / "existing"), whole)
            if self._is_done(whole):
                return False
            _extend(whole, parts, part)
        else:
            whole = part.local
        receipt = parts.folder / "receipt"
        content = {"version": VERSION, "size": whole.stat().st_size, "sha256": digest(whole, "sha256")}
        receipt.write_text(json.dumps(content), encoding="utf-8")
        self.store.upload(receipt, self.receipt)
        if self.location.stat(self.path) != before:
            raise TransientError(f"{self.path} changed while records were added to it. Let one task at a time append.")
        self.location.upload(whole, self.path)
        return True

    def _is_done(self, existing: Path) -> bool:
        if not self.store.stat(self.receipt):
            return False
        receipt = json.loads(self.store.download(self.receipt, existing.with_name("earlier")).read_bytes())
        if receipt["version"] > VERSION:
            raise OptionError(f"{self.receipt} was written by a newer Loadbay. Upgrade this worker.")
        found, missing = hashlib.sha256(), receipt["size"]
        with existing.open("rb") as file:
            while block := file.read(min(missing, 1 << 20)):
                found.update(block)
                missing -= len(block)
        return bool(found.hexdigest() == receipt["sha256"])


def _extend(whole: Path, parts: Parts, part: Part) -> None:
    lines, size = parts.lines, whole.stat().st_size
    end = lines.end.encode(lines.encoding)
    with whole.open("r+b") as file, part.local.open("rb") as new:
        if not (file.read(len(parts.head)) + end).startswith(parts.head):
            raise DataError(f"{part.path} has another header, encoding or line end. Append only to a file like this.")
        file.seek(max(size - len(end), 0))
        if file.read() != end and size > len(lines.bom):
            file.write(end)
        new.seek(len(parts.head))
        shutil.copyfileobj(new, file)
