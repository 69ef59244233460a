"""Deals lines out to local files, by the rule of a split."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from loadbay.options.errors import DataError
from loadbay.options.flat_file import VALUE, FlatFileOutput
from loadbay.outputs.flat.lines import Lines
from loadbay.outputs.flat.spelling import refuse

MOST_FILES = 99_999
"""Numbers have five digits, so that names sort in the order of the records."""
_UNSAFE = r"(?i)[^\w.-]|\A[.-]|\.\Z|\A(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z))."
_LONGEST = 120


@dataclass
class Part:
    path: str
    local: Path
    rows: int = 0
    size: int = 0


class Parts:
    def __init__(self, options: FlatFileOutput, lines: Lines, head: bytes, folder: Path) -> None:
        """Each file opens with `head`."""
        self.options, self.lines, self.head, self.folder = options, lines, head, folder
        self.files: list[Part] = []
        self._by_value: dict[str | None, Part] = {}
        self._labels: set[str] = set()

    def add(self, lines: pl.Series, values: pl.Series | None) -> None:
        """`values` are those of the field to split by."""
        if values is not None:
            groups = pl.DataFrame({"value": values, "line": lines}).partition_by("value", maintain_order=True)
            for group in groups:
                self._write(self._part_for(group["value"][0]), group["line"])
            return
        loads, room = self._loads(lines)
        while len(lines):
            part = self.files[-1] if self.files else self.open_next()
            used = part.size - len(self.head) if self.options.split and self.options.split.size else part.rows
            count = int((loads.cum_sum() <= room - used).sum()) if room else len(lines)
            if count:
                self._write(part, lines[:count])
            else:
                self.open_next()
            lines, loads = lines[count:], loads[count:]

    def open_next(self) -> Part:
        return self._open(self.numbered(len(self.files) + 1) if self.options.split else self.options.path)

    def numbered(self, number: int) -> str:
        return self._labelled(f"{number:05}")

    def _loads(self, lines: pl.Series) -> tuple[pl.Series, int]:
        """How much room each line takes, and how much a file has; 0 where there is no limit."""
        split = self.options.split
        if split is None or split.size is None:
            return pl.ones(len(lines), pl.Int64, eager=True), split.count or 0 if split else 0
        sizes, room = self.lines.sizes(lines), split.size - len(self.head)
        refuse(sizes > room, None, "the record and the header are larger than split.size")
        return sizes, room

    def _part_for(self, value: str | None) -> Part:
        if value not in self._by_value:
            label = re.sub(_UNSAFE, lambda found: "%" + found[0].encode().hex("%").upper(), value or "") or "_empty"
            # Some servers take names that differ only in case for one.
            if label.casefold() in self._labels or len(label.encode()) > _LONGEST:
                digest = hashlib.sha256(repr(value).encode()).hexdigest()[:16]
                label = f"{label.encode()[:_LONGEST].decode(errors='ignore')}~{digest}"
            self._labels.add(label.casefold())
            self._by_value[value] = self._open(self._labelled(label))
        return self._by_value[value]

    def _labelled(self, label: str) -> str:
        path = self.options.path
        if VALUE in path:
            return path.replace(VALUE, label)
        extension = re.search(r"(?<=[^/])\.[^./]*\Z|\Z", path)
        assert extension
        return f"{path[: extension.start()]}_{label}{extension[0]}"

    def _open(self, path: str) -> Part:
        if len(self.files) == MOST_FILES:
            raise DataError(f"The split would give more than {MOST_FILES:,} files. Choose a coarser one.")
        self.files.append(part := Part(path, self.folder / str(len(self.files)), size=len(self.head)))
        part.local.write_bytes(self.head)
        return part

    def _write(self, part: Part, lines: pl.Series) -> None:
        with part.local.open("ab") as file:
            part.size += file.write(self.lines.encode(lines))
        part.rows += len(lines)
