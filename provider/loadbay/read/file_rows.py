"""Files as a source: a row for each."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from loadbay.files.local import LocalDisk
from loadbay.files.location import printable
from loadbay.files.workspace import scratch
from loadbay.formats.reading import Reading
from loadbay.options.read_files import ReadFiles
from loadbay.options.types import Type
from loadbay.read.intake import Intake, digest
from loadbay.read.pattern import NamePattern
from loadbay.read.pick import Listing, Picked
from loadbay.records.batch import Batch, Reject, reject_frame
from loadbay.records.codes import Code
from loadbay.records.convert import dtype_of
from loadbay.sources.base import Source

_COLUMNS = {
    "name": "text", "relative_path": "text", "absolute_path": "text", "uri": "text", "extension": "text",
    "size": "integer", "modified": "timestamptz", "accessed": "timestamptz", "created": "timestamptz", "md5": "text",
}  # fmt: skip
_BATCH_FILES, _BATCH_BYTES = 1000, 32 << 20


class FileRows:
    def __init__(self, intake: Intake, listing: Listing, options: ReadFiles) -> None:
        self.intake, self.options = intake, options
        every = list(self._with_memos(listing.files))
        kept = [file for file in every if re.search(options.path_regex or "", file.name)]
        self.listing = replace(listing, files=kept, unmatched=listing.unmatched + len(every) - len(kept))
        content = {"content": "text" if options.encoding else "binary"} if options.content else {}
        self.types = {name: Type.parse(type_) for name, type_ in (_COLUMNS | content).items()}

    @property
    def source(self) -> Source:
        return Source(self._batches, self.types)

    def _with_memos(self, files: list[Picked]) -> Iterator[Picked]:
        """Picking counts a DBF's memo file as a part of its table. Here it is a file like any other."""
        pattern = NamePattern(self.intake.options.file_pattern)
        for file in files:
            yield file
            if file.memo and pattern.match(name := file.name.removesuffix(file.file.name) + file.memo.name):
                yield replace(file, name=name, file=file.memo)

    def _batches(self, reading: Reading) -> Iterator[Batch]:
        rows: dict[int, dict[str, Any]] = {}
        rejects, size = [], 0
        files = self.listing.ready[: self.intake.options.limit]
        for number, file in enumerate(files, 1):
            row = self._row(number, file, reading.limits.record_size)
            if isinstance(row, Reject):
                rejects.append(row)
            else:
                rows[number], size = row, size + len(row.get("content", ""))
            if len(rows) >= _BATCH_FILES or size >= _BATCH_BYTES:
                reading.fraction = number / len(files)
                yield self._batch(rows, rejects)
                rows, rejects, size = {}, [], 0
        yield self._batch(rows, rejects)

    def _batch(self, rows: dict[int, dict[str, Any]], rejects: list[Reject]) -> Batch:
        frame = pl.DataFrame(list(rows.values()), schema={name: dtype_of(type_) for name, type_ in self.types.items()})
        return Batch(frame, pl.Series(list(rows), dtype=pl.Int64), rejects=reject_frame(rejects))

    def _row(self, number: int, file: Picked, most_bytes: int) -> dict[str, Any] | Reject:
        options, row = self.options, self._describe(file)

        def reject(code: Code, message: str) -> Reject:
            return Reject(number, code, message, f"{row['uri']}\n".encode(), "content", file.name)

        size = max(file.file.size - options.offset, 0)
        if options.content and min(size, options.length or size) > most_bytes:
            return reject(Code.TRUNCATION, "the file is larger than limits.record_size; raise it, or set length")
        row |= self._read(file)
        if options.encoding:
            try:
                row["content"] = row["content"].decode(options.encoding)
            except UnicodeDecodeError:
                return reject(Code.ENCODING, f"the content is not {options.encoding}; check encoding")
        return row

    def _describe(self, picked: Picked) -> dict[str, Any]:
        file = replace(picked.file, path=printable(picked.file.path))
        uri = self.intake.location(picked).uri(file.path)
        times = {"modified": file.modified, "accessed": file.accessed, "created": file.created}
        return {
            "name": file.name,
            "relative_path": picked.name,
            "absolute_path": re.sub(r"\A[\w+]+://[^/]*", "", uri),
            "uri": uri,
            "extension": PurePosixPath(file.name).suffix or None,
            "size": file.size,
        } | {name: None if time is None else datetime.fromtimestamp(time, UTC) for name, time in times.items()}

    def _read(self, file: Picked) -> dict[str, Any]:
        options = self.options
        if not options.hashes:
            return {"content": self.intake.read_range(file, options.offset, options.length)} if options.content else {}
        with scratch(self.intake.folder) as folder:
            local = self.intake.download(file, folder)
            found: dict[str, Any] = {"md5": digest(local, "md5"), "size": local.stat().st_size}
            if options.content:
                found["content"] = LocalDisk().read_range(str(local), options.offset, options.length)
            self.intake.check_unchanged(file)
        return found
