"""What a run has to deal with: the source's files, a reader's output, or files to replay."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import filterfalse, islice
from pathlib import Path

from loadbay.files.location import FileInfo
from loadbay.load import plan, replay
from loadbay.load.ledger import Entry
from loadbay.load.result import Result
from loadbay.load.session import Session
from loadbay.options.errors import DataError, OptionError
from loadbay.read.document import Document
from loadbay.read.intake import FileChanged
from loadbay.read.pick import Picked, Picker
from loadbay.read.report import FileReport
from loadbay.read.stored import Stored

_LOOK_AHEAD = 100
_NOT_FOUND = "is not in the source, the archive or the backups. Put it back to replay it."


class Arrivals:
    def __init__(self, session: Session, result: Result) -> None:
        self.session, self.feed, self.intake, self.result = session, session.feed, session.intake, result
        self.stored = None if self.feed.records is None else Stored(self.feed.records, self.intake)
        self.replays: dict[Picked, Entry] = {}
        self.waiting: list[Picked] = []

    def pick(self) -> list[Picked]:
        session, feed = self.session, self.feed
        if self.stored:
            _check_names((part.name, part.path) for part in self.stored.parts)
            return self.stored.pick()
        if feed.replay:
            entries = replay.entries_to_replay(session.history, feed, session.run, is_empty=session.tables_are_empty())
            return [picked for entry in entries if (picked := self._find_again(entry))]
        return self._list()

    def cleared(self, files: list[Picked]) -> list[Picked]:
        """Clearing a task tries its failed files again, also those that have gone to the failed folder."""
        run, names = self.session.run, {picked.name for picked in files + self.waiting}
        failed = [e for e in self.session.history.failed if e.run == run.key and e.attempt < run.attempt]
        found = (replay.find(entry, self.feed, self.intake.locations) for entry in failed if entry.path not in names)
        return [picked for picked in found if picked]

    def known(self, picked: Picked, sha256: str = "") -> str | None:
        if picked in self.replays:
            return None
        return plan.known_status(picked, self.session.history, self.feed, self.session.run, sha256)

    @contextmanager
    def receive(self, picked: Picked, following: Iterable[Picked] = ()) -> Iterator[Path | None]:
        # With a processing folder, nothing is read before it has been moved there.
        soon = islice(following, 0 if self.feed.archive.processing else _LOOK_AHEAD)
        with ExitStack() as stack:
            received = self.intake.receive(picked, filterfalse(self.known, soon))
            yield None if self.stored else stack.enter_context(received)

    @contextmanager
    def open(self, picked: Picked, received: Path | None) -> Iterator[list[Document]]:
        opened = self.intake.open(picked, received) if received else self.stored and self.stored.open(picked)
        assert opened
        with opened as documents:
            yield documents

    def samples(self, files: Iterable[Picked]) -> Iterator[Document]:
        """The documents of the files that are still to load. One that cannot be opened fails in its own turn."""
        for picked in (picked for picked in files if not self.known(picked)):
            with suppress(DataError, FileChanged), self.receive(picked) as path, self.open(picked, path) as documents:
                yield from documents

    def _list(self) -> list[Picked]:
        archive = self.feed.archive
        folders = (archive.processing, archive.completed, archive.failed, archive.backup, self.feed.rejects)
        picker = Picker(self.feed, self.intake.locations, tuple(getattr(f, "path", f) for f in folders if f))
        with self.session.progress.stage("list"):
            listing = picker.pick(lambda picked: not self.known(picked))
            leftovers = picker.released(archive.processing) if archive.processing else []
        self.session.archiver.watch(listing.files)
        self.result.files += [FileReport(p.name, "waiting", f"It {p.waits_for}.") for p in listing.files if p.waits_for]
        if not listing.ready and not leftovers:
            self.result.notes.append(f"found {listing.describe()}")
        self.waiting = [picked for picked in listing.files if picked.waits_for]
        if self.waiting and self.feed.replace_with == "all":
            return []
        if self.feed.mode != "append":
            _check_names((picked.name, picked.file.path) for picked in listing.ready)
        names = {picked.name for picked in listing.ready}
        leftovers = [left for left in leftovers if not (left.name in names and self._makes_way(left))]
        # One snapshot cannot hold a name twice, so the newer file is the next run's.
        taken = names & {left.name for left in leftovers if self.feed.mode == "replace"}
        self.result.files += [FileReport(name, "waiting", "An earlier version comes first.") for name in sorted(taken)]
        return leftovers + [picked for picked in listing.ready if picked.name not in taken]

    def _makes_way(self, leftover: Picked) -> bool:
        """A failed file leaves the processing folder when its name comes again."""
        last = self.session.history.last(leftover.name, ("failed", "dismissed"))
        errand = last[0].details.get("errand") if last else None
        has_failed = errand is not None and leftover.file.is_same(FileInfo(**errand["file"]))
        if has_failed and not self.feed.dry_run:
            self.session.archiver.set_aside(leftover)
        return has_failed

    def _find_again(self, entry: Entry) -> Picked | None:
        if picked := replay.find(entry, self.feed, self.intake.locations):
            self.replays[picked] = entry
        elif self.feed.mode == "replace":
            raise OptionError(f"{entry.path} {_NOT_FOUND}")
        else:
            self.result.files.append(FileReport(entry.path, "failed", f"It {_NOT_FOUND}"))
        return picked


def _check_names(files: Iterable[tuple[str, str]]) -> None:
    """The ledger knows a file by its name."""
    paths: dict[str, str] = {}
    for name, path in files:
        if paths.setdefault(name, path) != path:
            raise OptionError(
                f"Two files are named {name}. Give their common folder as path and set recursive, "
                "or name the folder in file_pattern, as in '*/*.csv'."
            )
