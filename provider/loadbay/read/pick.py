"""Lists a source, and says which of its files are wanted and complete."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import islice

from loadbay.files.location import FileInfo, Location, join, printable, unprintable
from loadbay.options.errors import OptionError
from loadbay.options.formats.dbf import memo_paths
from loadbay.options.input import Pick
from loadbay.read.connections import Locations
from loadbay.read.pattern import NameParts, NamePattern, side_file, side_file_glob

_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload")
_OURS = ("*.rejected", "*.rejected.*", "*.reasons.csv", "*.reasons.csv.*")


@dataclass(frozen=True)
class Picked:
    name: str
    """The path below the source folder, by which the ledger knows the file."""
    file: FileInfo
    date: datetime | None = None
    checksum: str | None = None
    """The checksum in its name."""
    trigger: FileInfo | None = None
    checksum_file: FileInfo | None = None
    memo: FileInfo | None = None
    """The file that holds a DBF table's long texts."""
    waits_for: str | None = None
    """Why it cannot be taken yet, such as `has no .ok`."""
    conn_id: str | None = None
    """Its connection, where that is not the source's."""
    stays: bool = False
    """It is read from the archive, and is not moved again."""
    replays: str = ""
    """The id of the ledger entry by which it was found."""

    @property
    def part(self) -> str:
        """Its name without the checksum, which a correction changes."""
        return self.name.lower().replace(self.checksum, "") if self.checksum else self.name

    @property
    def side_files(self) -> list[FileInfo]:
        return list({file.path: file for file in (self.memo, self.checksum_file, self.trigger) if file}.values())


@dataclass
class Listing:
    files: list[Picked] = field(default_factory=list)
    unmatched: int = 0
    absent: list[str] = field(default_factory=list)

    @property
    def ready(self) -> list[Picked]:
        return [file for file in self.files if not file.waits_for]

    def describe(self, already_loaded: int = 0) -> str:
        """For example: `2 files: 1 has no .ok, 1 does not match`."""
        counts = Counter(file.waits_for for file in self.files if file.waits_for)
        counts.update({"does not match": self.unmatched, "is already loaded": already_loaded})
        counts["is ready"] = len(self.ready) - already_loaded
        total = len(self.files) + self.unmatched
        reasons = ", ".join(f"{count} {_agreeing(why, count)}" for why, count in counts.items() if count)
        parts = [f"{total} file{'' if total == 1 else 's'}" + (f": {reasons}" if reasons else "")]
        return "; ".join(parts + [f"{uri} does not exist" for uri in self.absent])


class Picker:
    def __init__(self, options: Pick, locations: Locations, own_folders: tuple[str, ...] = ()) -> None:
        """`own_folders` hold our archives and rejects, and are never searched."""
        self.options, self.locations = options, locations
        self.own_folders = own_folders
        self.pattern = NamePattern(options.file_pattern)
        self._side_globs = [side_file_glob(t) for t in (options.trigger_file, options.checksum_file) if t]

    @property
    def paths(self) -> list[str]:
        if self.options.path is None:
            raise OptionError("path is missing.")
        return [self.options.path] if isinstance(self.options.path, str) else self.options.path

    def pick(self, needs_settling: Callable[[Picked], bool] = lambda file: True) -> Listing:
        """The wanted files: as given, else by date and name."""
        listing = Listing()
        for path in self.paths:
            location = self.locations.at(path)
            info = location.stat(path)
            if info is None and unprintable(path) != path:
                info = location.stat(unprintable(path))
            if info is None:
                listing.absent.append(location.uri(path))
            elif info.is_folder:
                self._add_folder(listing, location, info.path)
            else:
                self._add_file(listing, info, location)
        if not self.options.trigger_file:
            self._settle(listing, needs_settling)
        return listing

    def released(self, folder: str) -> list[Picked]:
        """The files in a folder of ours, which need no trigger."""
        location, found = self.locations.at(folder), []
        for name, file in self._walk(location, folder):
            if self._wanted(name):
                # Its side files stayed behind, unless they now belong to a newer file of the same name.
                for home in self._homes(name):
                    picked = self._complete(self.named(name, replace(file, path=home)), location.stat)
                    picked = picked if location.stat(home) is None else self.named(name, file)
                    found.append(replace(picked, file=file, waits_for=None))
        return found

    def _homes(self, name: str) -> list[str]:
        """Where a file of this name came from, if it is among our paths."""
        named = [path for path in self.paths if path.endswith(f"/{name}")]
        folders = (path for path in self.paths if (info := self.locations.at(path).stat(path)) and info.is_folder)
        return named[:1] or [join(folder, name) for folder in islice(folders, 1)]

    def named(self, name: str, file: FileInfo) -> Picked:
        parts = self.pattern.match(name) or NameParts()
        return Picked(printable(name), file, parts.date, parts.checksum)

    def _add_file(self, listing: Listing, file: FileInfo, location: Location) -> None:
        # The pattern may name folders that lie above a file which is given by its own path.
        depth = self.options.file_pattern.count("/") + 1
        name = "/".join([*file.path.split("/")[-depth:-1], file.name])
        if self.pattern.match(name) and self._has_extension(name):
            listing.files.append(self._complete(self.named(name, file), location.stat))
        else:
            listing.unmatched += 1

    def _add_folder(self, listing: Listing, location: Location, folder: str) -> None:
        found = dict(self._walk(location, folder))
        by_path = {file.path: file for file in found.values()}
        memos = {memo for path in by_path for memo in memo_paths(path)}
        picked = []
        for name, file in found.items():
            if file.path in memos or self._is_side_file(name) or any(fnmatchcase(file.name, glob) for glob in _OURS):
                continue
            if name.lower().endswith(_UNFINISHED) and self._wanted(name.rpartition(".")[0]):
                picked.append(replace(self.named(name, file), waits_for="is being uploaded"))
            elif self._wanted(name):
                picked.append(self._complete(self.named(name, file), by_path.get))
            else:
                listing.unmatched += 1
        listing.files += sorted(picked, key=lambda p: (p.date or datetime.min, p.part, p.file.modified or 0, p.name))

    def _walk(self, location: Location, folder: str, prefix: str = "") -> Iterator[tuple[str, FileInfo]]:
        is_deeper = self.options.recursive or prefix.count("/") < self.options.file_pattern.count("/")
        for entry in location.list(folder):
            if entry.name.startswith((".", "~$")):
                continue
            if not entry.is_folder:
                yield prefix + entry.name, entry
            elif is_deeper and not self._is_ours(location, entry.path):
                yield from self._walk(location, entry.path, f"{prefix}{entry.name}/")

    def _is_ours(self, location: Location, folder: str) -> bool:
        return location.uri(folder).rstrip("/") in {location.uri(own).rstrip("/") for own in self.own_folders}

    def _wanted(self, name: str) -> bool:
        return self.pattern.match(name) is not None and self._has_extension(name) and not self._is_side_file(name)

    def _is_side_file(self, name: str) -> bool:
        return any(fnmatchcase(name.rpartition("/")[2], glob) for glob in self._side_globs if glob != "*")

    def _has_extension(self, name: str) -> bool:
        endings = tuple(f".{ending.lower().lstrip('*.')}" for ending in self.options.extensions)
        return not endings or name.lower().endswith(endings)

    def _complete(self, picked: Picked, find: Callable[[str], FileInfo | None]) -> Picked:
        options, data = self.options, picked.file
        trigger, checksum = (
            find(side_file(template, data.path)) if template else None
            for template in (options.trigger_file, options.checksum_file)
        )
        memo, waits_for = next(filter(None, map(find, memo_paths(data.path))), None), None
        if options.trigger_file and trigger is None:
            waits_for = f"has no {_ending(options.trigger_file)}"
        elif options.checksum_file and checksum is None:
            waits_for = f"has no {_ending(options.checksum_file)}"
        elif trigger and trigger.modified and data.modified and trigger.modified < data.modified:
            waits_for = f"is newer than its {_ending(options.trigger_file or '')}"
        return replace(picked, trigger=trigger, checksum_file=checksum, memo=memo, waits_for=waits_for)

    def _settle(self, listing: Listing, needs_settling: Callable[[Picked], bool]) -> None:
        """Wait until the youngest file is old enough, and hold back those that changed meanwhile."""
        seconds, now = self.options.settle_seconds, time.time()
        young = {
            at: age
            for at, file in enumerate(listing.files)
            if not file.waits_for and file.file.modified is not None
            if (age := max(now - file.file.modified, 0)) < seconds and needs_settling(file)
        }
        if young:
            time.sleep(seconds - min(young.values()))
        for at in young:
            file = listing.files[at]
            current = self.locations.at(file.file.path).stat(file.file.path)
            if current and file.file.is_same(current):
                listing.files[at] = replace(file, file=current)
            else:
                listing.files[at] = replace(file, waits_for="is still changing")


def _ending(template: str) -> str:
    return side_file_glob(template).lstrip("*")


def _agreeing(phrase: str, count: int) -> str:
    verb, _, rest = phrase.partition(" ")
    plural = {"has": "have", "is": "are", "does": "do"}[verb]
    return phrase if count == 1 else f"{plural} {rest.replace('its ', 'their ')}"
