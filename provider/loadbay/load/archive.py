"""What happens to a source file after its commit. Every step can be repeated after a crash."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from loadbay.files.location import FileInfo, Location, join
from loadbay.files.workspace import scratch
from loadbay.load.plan import fingerprint
from loadbay.options.feed import Feed
from loadbay.read.intake import FileChanged, Intake, digest
from loadbay.read.pattern import side_file
from loadbay.read.pick import Picked


@dataclass
class Errand:
    """The steps that are due for one file. The ledger holds it, so that a later run can finish them."""

    name: str
    conn_id: str | None
    file: FileInfo
    side_files: list[FileInfo]
    to: str | None = None
    to_conn_id: str | None = None
    delete: bool = False
    backup: str | None = None

    @property
    def is_due(self) -> bool:
        return bool(self.to or self.delete or self.backup)

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"file": vars(self.file), "side_files": [vars(file) for file in self.side_files]}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Errand":
        files: dict[str, Any] = {
            "file": FileInfo(**values["file"]),
            "side_files": [FileInfo(**file) for file in values["side_files"]],
        }
        return cls(**values | files)


def backup_path(feed: Feed, name: str, sequence: int) -> str | None:
    """The parts of a snapshot share their sequence, and may differ only in their folders."""
    if not feed.archive.backup:
        return None
    folder, _, own = name.rpartition("/")
    tag = f"{fingerprint(folder)[:8]}_" if folder else ""
    return join(join(feed.archive.backup.path, re.sub(r"[^\w.-]", "_", feed.name)), f"{sequence:08}_{tag}{own}")


class Archiver:
    def __init__(self, feed: Feed, intake: Intake) -> None:
        self.feed, self.options, self.intake, self.locations = feed, feed.archive, intake, intake.locations
        self._needed_by: dict[str, set[str]] = defaultdict(set)

    def watch(self, files: list[Picked]) -> None:
        """A trigger that releases several files stays until the last of them has gone."""
        for picked in files:
            for side in picked.side_files:
                self._needed_by[side.path].add(picked.name)

    def begin(self, picked: Picked) -> Picked:
        """Move a file to the processing folder, if there is one."""
        if not self.options.processing or picked.stays:
            return picked
        location, path = self.intake.location(picked), join(self.options.processing, picked.name)
        if picked.file.path == path:
            return picked
        try:
            location.move(picked.file.path, path)
        except FileExistsError:
            raise FileChanged(f"Another version of {picked.name} is in the processing folder.") from None
        except FileNotFoundError:
            raise FileChanged(f"Another run is working on {picked.name}.") from None
        return replace(picked, file=location.stat(path) or replace(picked.file, path=path))

    def set_aside(self, picked: Picked) -> None:
        """Move a failed file out of the processing folder. No listing looks into a hidden one."""
        errand = replace(self.errand(picked, "failed"), side_files=[])
        if errand.to is None:
            errand.to_conn_id = errand.conn_id
            errand.to = self._free_name(join(self.options.processing or "", f".failed/{picked.name}"), errand)
        self.finish(errand)

    def errand(self, picked: Picked, status: str, sequence: int = 0) -> Errand:
        options = self.options
        errand = Errand(
            picked.name, picked.conn_id or self.feed.source_conn_id, picked.file, self._own_side_files(picked)
        )
        if picked.stays:
            return errand
        if folder := options.failed if status == "failed" else options.completed:
            errand.to_conn_id = options.conn_id or self.feed.source_conn_id
            is_there = picked.file.path.startswith(join(folder, ""))
            errand.to = None if is_there and status == "failed" else self._free_name(join(folder, picked.name), errand)
        errand.delete = options.delete and status != "failed"
        if status == "loaded" or (errand.delete and status != "duplicate"):
            errand.backup = backup_path(self.feed, picked.name, sequence)
        return errand

    def finish(self, errand: Errand, received: Path | None = None) -> None:
        """Run the errand. `errand.to` changes if another file has taken that name."""
        source = self.locations.at(errand.file.path, errand.conn_id)
        current = source.stat(errand.file.path)
        is_there = errand.file.is_same(current)
        if errand.backup and (received or is_there):
            self._back_up(errand, source, received)
        if not (errand.to or errand.delete):
            return
        if is_there and errand.to:
            errand.to = self._move(source, errand.file, errand.to, errand)
        elif is_there:
            source.delete(errand.file.path)
        for side in errand.side_files:
            self._needed_by[side.path].discard(errand.name)
            if self._needed_by[side.path] or not side.is_same(source.stat(side.path)):
                continue
            if errand.to:
                self._move(source, side, _beside(side, errand.file, errand.to), errand)
            else:
                source.delete(side.path)

    def _own_side_files(self, picked: Picked) -> list[FileInfo]:
        """With a list of files, a side file that all share may be needed by another task's."""
        shared = {t for t in (self.feed.trigger_file, self.feed.checksum_file) if t and side_file(t, "a") == t}
        is_named = picked.file.path in ([self.feed.path] if isinstance(self.feed.path, str) else self.feed.path or [])
        return [side for side in picked.side_files if not (is_named and side.name in shared)]

    def _free_name(self, path: str, errand: Errand) -> str:
        location = self.locations.at(path, errand.to_conn_id)
        folder, slash, name = path.rpartition("/")
        stem, dot, endings = name.partition(".")
        names = (f"{folder}{slash}{stem}{f'~{turn}' * (turn > 1)}{dot}{endings}" for turn in count(1))
        return next(candidate for candidate in names if location.stat(candidate) is None)

    def _move(self, source: Location, file: FileInfo, to: str, errand: Errand) -> str:
        target = self.locations.at(to, errand.to_conn_id)
        with suppress(FileNotFoundError), scratch(self.intake.folder) as folder:
            if target is source:
                with suppress(FileExistsError):
                    source.move(file.path, to)
                    return to
            local = source.download(file.path, folder / "source")
            # A crash can leave the copy made and the original still in place.
            if target.stat(to) is None or digest(target.download(to, folder / "target"), "sha256") != digest(
                local, "sha256"
            ):
                to = self._free_name(to, errand)
                target.upload(local, to)
            source.delete(file.path)
        return to

    def _back_up(self, errand: Errand, source: Location, received: Path | None) -> None:
        options = self.options.backup
        if options is None or errand.backup is None:
            return
        location = self.locations.at(errand.backup, options.conn_id)
        with scratch(self.intake.folder) as folder:
            location.upload(received or source.download(errand.file.path, folder / "source"), errand.backup)
        copies = [f for f in location.list(errand.backup.rpartition("/")[0]) if re.match("[0-9]{8}_", f.name)]
        copies.sort(key=lambda file: file.name, reverse=True)
        total = 0
        for at, copy in enumerate(copies):
            total += copy.size
            is_newest = copy.name[:8] == copies[0].name[:8]
            if not is_newest and (at >= options.keep or (options.quota is not None and total > options.quota)):
                location.delete(copy.path)


def _beside(side: FileInfo, file: FileInfo, to: str) -> str:
    """A side file follows its data file's change of name, so that the two can be told to belong together."""
    folder, _, name = to.rpartition("/")
    old, new = file.name.partition(".")[0], name.partition(".")[0]
    return join(folder, new + side.name.removeprefix(old) if side.name.startswith(f"{old}.") else side.name)
