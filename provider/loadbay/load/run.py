"""A run of a feed: finish what earlier attempts left, then take each file in turn."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from loadbay.destinations import Database
from loadbay.destinations.base import Destination, Refused
from loadbay.load import plan, replay
from loadbay.load.archive import Errand
from loadbay.load.history import SETTLED
from loadbay.load.ledger import Entry
from loadbay.load.result import Result
from loadbay.load.session import Session
from loadbay.load.transaction import Transaction
from loadbay.options.errors import DataError, OptionError
from loadbay.options.feed import Feed
from loadbay.read.connections import Connections
from loadbay.read.document import Document
from loadbay.read.intake import FileChanged, Intake, digest
from loadbay.read.pick import Picked, Picker
from loadbay.read.progress import Progress
from loadbay.read.report import FileReport
from loadbay.read.stored import Stored


def open_destination(conn_id: str | None, connections: Connections) -> Destination:
    if not conn_id:
        raise OptionError("destination_conn_id is missing. Give a connection id, or a URL such as sqlite:///data.db.")
    return (Database.from_url(conn_id) if "://" in conn_id else connections.database(conn_id)).open()


def load(
    feed: Feed,
    connections: Connections,
    run: plan.Run | None = None,
    progress: Progress | None = None,
    announce: Callable[[Result], object] | None = None,
) -> Result:
    """A bad file is in the result, not an exception. `announce` hears of a load before the ledger says that it has."""
    with ExitStack() as stack:
        db = stack.enter_context(closing(open_destination(feed.destination_conn_id, connections)))
        intake = stack.enter_context(closing(Intake(feed, connections, progress or Progress())))
        if feed.dry_run:
            stack.enter_context(db.rehearsal())
        loader = _Loader(Session(feed, run or plan.Run(), db, intake))
        loader.run()
        if announce:
            announce(loader.result)
        loader.mark_announced()
        return loader.result


class _Loader:
    def __init__(self, session: Session) -> None:
        self.session, self.feed, self.intake = session, session.feed, session.intake
        self.result = Result(self.feed.name, session.tables.target, self.feed.mode, self.feed.dry_run)
        self.stored = None if self.feed.records is None else Stored(self.feed.records, self.intake)
        self.replays: dict[Picked, Entry] = {}
        self._unannounced: list[Entry] = []
        self._reported: set[str] = set()

    def run(self) -> None:
        self._check_tables()
        files = self._pick()
        files = self._catch_up(files)
        units = plan.units(files, self.feed)
        for at, unit in enumerate(units):
            blocker = plan.blocker(self.session.history, self.feed)
            if blocker and plan.date_of(unit[0]) > blocker.file_date and not self._known(unit[0]) and not self.replays:
                self._report(unit[0], "held", f"It waits for a file with the date of {blocker.path}, which failed.")
            else:
                self._take(unit, lambda later=at + 1: self._samples(units[later:]))  # type: ignore[misc]
        self._report_blocker()

    def mark_announced(self) -> None:
        # A failed task emits no asset event, so its loads stay unannounced for the next run.
        if not self._unannounced or (self.result.failed and self.session.run.siblings is not None):
            return
        with self.session.db.transaction():
            for entry in self._unannounced:
                entry.announced = 1
                self.session.ledger.save(entry, "announced")

    def _check_tables(self) -> None:
        session, tables = self.session, self.session.tables
        has_loads = any(entry.status == "loaded" for entry in session.history.live)
        if not has_loads or (session.staging and not self.feed.destination_table):
            return
        if tables.missing:
            tables.refresh()  # Another run may have created it just before we read the ledger.
        if self.feed.replay == [replay.ALL] and self._tables_are_empty():
            with session.db.transaction():
                session.lock(exclusive=True)
                if self._tables_are_empty():
                    session.ledger.add(entry := session.entry("reset"))
                    session.history.add(entry)
        elif tables.missing and not session.staging:
            raise OptionError(
                f"{tables.target} has vanished, though the ledger says that files were loaded into it. Restore it, "
                "or rebuild it with `loadbay replay --all` (replay='all')."
            )

    def _tables_are_empty(self) -> bool:
        return all(not table.exists or self.session.db.is_empty(table) for table in self.session.tables.tables.values())

    def _pick(self) -> list[Picked]:
        session, feed, archive = self.session, self.feed, self.feed.archive
        if self.stored:
            return self.stored.pick()
        if feed.replay:
            entries = replay.entries_to_replay(session.history, feed, session.run, is_empty=self._tables_are_empty())
            return [picked for entry in entries if (picked := self._find_again(entry))]
        folders = (archive.processing, archive.completed, archive.failed, archive.backup, feed.rejects)
        picker = Picker(feed, self.intake.locations, tuple(getattr(f, "path", f) for f in folders if f))
        with session.progress.stage("list"):
            listing = picker.pick(lambda picked: not self._known(picked))
            leftovers = picker.released(archive.processing) if archive.processing else []
        session.archiver.watch(listing.files)
        for picked in listing.files:
            if picked.waits_for:
                self._report(picked, "waiting", f"It {picked.waits_for}.")
        if not listing.ready and not leftovers:
            self.result.notes.append(f"found {listing.describe()}")
        names = {picked.name for picked in listing.files + leftovers}
        # Clearing a task tries its failed files again, also those that have gone to the failed folder.
        cleared = [e for e in session.history.failed if e.run == session.run.key and session.run.attempt > e.attempt]
        moved = [replay.find(entry, feed, self.intake.locations) for entry in cleared if entry.path not in names]
        return [*filter(None, moved), *leftovers, *listing.ready]

    def _find_again(self, entry: Entry) -> Picked | None:
        if picked := replay.find(entry, self.feed, self.intake.locations):
            self.replays[picked] = entry
        elif self.feed.mode == "replace":
            raise OptionError(f"{entry.path} is not in the source, the archive or the backups. Put it back first.")
        else:
            message = "It is not in the source, the archive or the backups. Put it back to replay it."
            self.result.files.append(FileReport(entry.path, "failed", message))
        return picked

    def _catch_up(self, files: list[Picked]) -> list[Picked]:
        """Report and archive what earlier attempts committed, and give the files that are left."""
        session, run = self.session, self.session.run
        for entry in session.history.loads:
            is_ours = run.made(entry)
            is_orphan = not entry.announced and run.siblings is not None and not entry.run.startswith(run.siblings)
            if (is_ours or is_orphan) and not self.feed.dry_run:
                report = FileReport.from_dict(entry.details["report"])
                self.result.files.append(report if is_ours else replace(report, status="loaded_earlier"))
                self._unannounced.append(entry)
                self._reported.add(entry.path)
        unfinished = [entry for entry in session.history.live if entry.feed == self.feed.name and not entry.finished]
        gone = {
            (errand.file.path, errand.file.modified)
            for errand in self._finish(unfinished)
            if errand.to or errand.delete
        }
        files = [file for file in files if (file.file.path, file.file.modified) not in gone]
        # A failed file that a crash kept from moving has moved now.
        retried = [e for e in unfinished if e.status == "failed" and e.run == run.key and not self.feed.dry_run]
        moved = [
            replay.find(e, self.feed, self.intake.locations) for e in retried if all(f.name != e.path for f in files)
        ]
        return [*filter(None, moved), *files]

    def _known(self, picked: Picked, sha256: str = "") -> str | None:
        if picked in self.replays:
            return None
        return plan.known_status(picked, self.session.history, self.feed, self.session.run, sha256)

    def _take(self, unit: list[Picked], samples: Callable[[], Iterator[Document]]) -> None:
        """Load one unit, or say why not."""
        known = {picked: self._known(picked) for picked in unit}
        is_snapshot = bool(unit[0].date or self.feed.replace_with) and not all(known.values())
        needed = [p for p in unit if not known[p] or (is_snapshot and known[p] != "dismissed")]
        for picked in unit:
            if picked not in needed:
                self._pass_over(picked, known[picked] or "")
        if needed:
            try:
                self._open_and_load(needed, samples)
            except FileChanged as change:
                for picked in needed:
                    self._report(picked, "waiting", str(change))

    def _open_and_load(self, unit: list[Picked], samples: Callable[[], Iterator[Document]]) -> None:
        session = self.session
        session.progress.start(", ".join(picked.name for picked in unit))
        replays = {picked.name: self.replays[picked].id for picked in unit if picked in self.replays}
        with ExitStack() as stack:
            unit = unit if self.feed.dry_run else [session.archiver.begin(picked) for picked in unit]
            received = {
                picked: None if self.stored else stack.enter_context(self.intake.receive(picked)) for picked in unit
            }
            if not replays and self._have_failed_before(received):
                return
            transaction = Transaction(session, {}, samples, replays)
            try:
                for picked, path in received.items():
                    transaction.files[picked.name] = picked, stack.enter_context(self._documents(picked, path))
                transaction.commit()
            except (DataError, Refused) as error:
                self._fail(received, transaction.reports, error)
                return
            self.result.files += transaction.reports
            self._unannounced += [entry for entry in transaction.entries if not entry.announced]
            self._finish([entry for entry in transaction.entries if not entry.finished], received)
            for picked in unit:
                if all(entry.path != picked.name for entry in transaction.entries):
                    self._restamp(picked)
                    self._pass_over(picked, "skipped")

    def _have_failed_before(self, received: dict[Picked, Path | None]) -> bool:
        history = self.session.history
        statuses = {}
        for picked, path in received.items():
            if path and any(entry.status not in SETTLED for entry in history.last(picked.name)):
                statuses[picked] = self._known(picked, digest(path, "sha256"))
        if len(statuses) < len(received) or not all(statuses.values()):
            return False
        for picked, status in statuses.items():
            self._pass_over(picked, status or "")
        return True

    @contextmanager
    def _documents(self, picked: Picked, received: Path | None) -> Iterator[list[Document]]:
        with ExitStack() as stack:
            if self.stored:
                yield stack.enter_context(self.stored.open(picked))
            else:
                path = received or stack.enter_context(self.intake.receive(picked))
                yield stack.enter_context(self.intake.open(picked, path))

    def _samples(self, units: list[list[Picked]]) -> Iterator[Document]:
        for picked in (picked for unit in units for picked in unit if not self._known(picked)):
            with suppress(DataError, FileChanged), self._documents(picked, None) as documents:
                yield from documents

    def _fail(self, received: dict[Picked, Path | None], reports: list[FileReport], error: Exception) -> None:
        session, feed = self.session, self.feed
        culprit = next((report for report in reversed(reports) if report.status == "failed"), None)
        for picked in received:
            self.intake.check_unchanged(picked)
        session.ledger.ensure()
        for picked, path in received.items():
            is_culprit = culprit is not None and f"{culprit.name}/".startswith(f"{picked.name}/")
            report = culprit if culprit and is_culprit else FileReport(picked.name, "failed")
            report.message = str(error) if is_culprit or not culprit else f"It is one snapshot with {culprit.name}."
            report.loaded = report.inserted = report.updated = report.unchanged = report.superseded = report.deleted = 0
            report.seconds = dict(session.progress.seconds)
            self.result.files.append(report)
            entry = session.entry("failed", picked)
            entry.sha256, entry.load_id = digest(path, "sha256") if path else "", report.load_id
            entry.records_read, entry.records_rejected = report.read, report.rejected
            is_late = plan.is_late(picked, session.history, feed)
            entry.note(report=report.as_dict(), definition=plan.definition(feed, picked), is_late=is_late)
            if path:
                errand = session.archiver.errand(picked, "failed")
                entry.finished = int(not errand.is_due)
                entry.note(errand=errand.as_dict())
            with session.db.transaction():
                session.ledger.add(entry)
            session.history.add(entry)
            self._finish([] if entry.finished else [entry])

    def _finish(self, entries: list[Entry], received: dict[Picked, Path | None] | None = None) -> list[Errand]:
        if self.feed.dry_run:
            return []
        local = {picked.name: path for picked, path in (received or {}).items()}
        errands: dict[tuple[str, int], Errand] = {}
        for entry in entries:
            if (key := (entry.path, entry.sequence)) not in errands:
                errands[key] = Errand.from_dict(entry.details["errand"])
                with self.session.progress.stage("archive"):
                    self.session.archiver.finish(errands[key], local.get(entry.path))
            entry.finished = 1
            entry.note(errand=errands[key].as_dict())
            with self.session.db.transaction():
                self.session.ledger.save(entry, "finished", "detail")
        return list(errands.values())

    def _restamp(self, picked: Picked) -> None:
        """The content is as before, so the next run need not download it again."""
        if stamp := self.session.stamp(picked):
            with self.session.db.transaction():
                for entry in self.session.history.last(picked.name, SETTLED):
                    entry.file_size, entry.modified = picked.file.size, stamp
                    self.session.ledger.save(entry, "file_size", "modified")

    def _pass_over(self, picked: Picked, status: str) -> None:
        session = self.session
        if status == "failed_earlier":
            report = FileReport.from_dict(session.history.last(picked.name)[0].details["report"])
            advice = "It failed in an earlier run. Clear that task to try it again, or dismiss it."
            self.result.files.append(replace(report, status=status, notes=[*report.notes, advice]))
        elif picked.name not in self._reported:
            self._report(picked, status)
        if not self.feed.dry_run and not self.stored:
            errand = session.archiver.errand(picked, status if status == "skipped" else "failed")
            if errand.is_due:
                session.archiver.finish(errand)

    def _report_blocker(self) -> None:
        blocker = plan.blocker(self.session.history, self.feed)
        if blocker is None or any(file.name.startswith(blocker.path) for file in self.result.having("failed")):
            return
        report = FileReport.from_dict(blocker.details["report"])
        advice = "Later dates wait until a file with its date loads, or `loadbay dismiss` gives it up."
        self.result.files = [file for file in self.result.files if file.name != report.name]
        self.result.files.insert(0, replace(report, status="blocking", notes=[*report.notes, advice]))

    def _report(self, picked: Picked, status: str, message: str = "") -> None:
        self.result.files.append(FileReport(picked.name, status, message))
