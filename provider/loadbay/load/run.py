"""A run of a feed: finish what earlier attempts left, then take each file in turn."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, filterfalse
from pathlib import Path

from loadbay.destinations import Database
from loadbay.destinations.base import Destination, Refused
from loadbay.load import plan, replay
from loadbay.load.aftermath import Aftermath
from loadbay.load.arrivals import Arrivals
from loadbay.load.failure import record_failure
from loadbay.load.history import SETTLED
from loadbay.load.ledger import Entry
from loadbay.load.result import Result
from loadbay.load.session import Session
from loadbay.load.transaction import Transaction
from loadbay.options.errors import DataError, OptionError
from loadbay.options.feed import Feed
from loadbay.read.connections import Connections
from loadbay.read.intake import FileChanged, Intake, digest
from loadbay.read.pick import Picked
from loadbay.read.progress import Progress
from loadbay.read.report import FileReport

_RETRY = "It failed in an earlier run. Clear that task to try it again, or dismiss it."
_CORRECTED = (
    "A newer version has come since, so it is not tried again. Dismiss it, or replay it if it holds other rows."
)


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
        intake.progress.outcome, intake.progress.cancel = loader.result.as_dict, db.cancel
        loader.run()
        if announce:
            announce(loader.result)
        # A failed task emits no asset event, so its loads stay unannounced for the next run.
        if not loader.result.failed or run is None or run.siblings is None:
            loader.aftermath.mark_announced()
        return loader.result


class _Loader:
    def __init__(self, session: Session) -> None:
        self.session, self.feed = session, session.feed
        self.result = Result(self.feed.name, session.tables.target, self.feed.mode, self.feed.dry_run)
        self.arrivals, self.aftermath = Arrivals(session, self.result), Aftermath(session)
        self._units: deque[list[Picked]] = deque()
        self._reported: set[str] = set()
        self._unsteady: str | None = None
        """A file that changed or went to another run, and that later ones must not overtake."""

    def run(self) -> None:
        self._check_tables()
        files = self.aftermath.finish_earlier(self.arrivals.pick())
        self.result.files += self.aftermath.earlier_reports()
        self._reported = {entry.path for entry in self.aftermath.unannounced}
        self._units += plan.units(self.arrivals.cleared(files) + files, self.feed)
        while self._units:
            unit = self._units.popleft()
            if why := self._why_held(unit):
                for picked in unit:
                    self._report(picked, "held", why)
            else:
                self._take(unit)
        self._report_blocker()

    def _why_held(self, unit: list[Picked]) -> str | None:
        history, known = self.session.history, self.arrivals.known
        blocker = None if self.feed.replay else plan.blocker(history, self.feed)
        if blocker and plan.date_of(unit[0]) > blocker.file_date and not known(unit[0]):
            return f"It waits for a file with the date of {blocker.path}, which failed."
        if self._unsteady and not all(map(known, unit)):
            return f"It waits for {self._unsteady}, which comes first."
        unloaded = filterfalse(known, self.arrivals.waiting)
        if (first := plan.awaited(unloaded, unit, history, self.feed)) and not all(map(known, unit)):
            return f"It waits for {first.name}, which {first.waits_for}. Complete or remove that file."
        return None

    def _later(self) -> Iterator[Picked]:
        return chain.from_iterable(self._units)

    def _check_tables(self) -> None:
        session, tables = self.session, self.session.tables
        has_loads = any(entry.status == "loaded" for entry in session.history.live)
        if not has_loads or (session.staging and not self.feed.destination_table):
            return
        if tables.missing:
            tables.refresh()  # Another run may have created it just before we read the ledger.
        if self.feed.replay == [replay.ALL] and all(entry.feed != self.feed.name for entry in session.history.every):
            raise OptionError(
                f"The ledger has nothing for the feed {self.feed.name}. Give the feed's file with --feed."
            )
        if self.feed.replay == [replay.ALL] and session.tables_are_empty():
            session.reset()
        elif tables.missing and not session.staging:
            raise OptionError(
                f"{tables.target} has vanished, though the ledger says that files were loaded into it. Restore it, "
                "or rebuild it with `loadbay replay --all` (replay='all')."
            )

    def _take(self, unit: list[Picked]) -> None:
        """Load one unit, or say why not."""
        history = self.session.history
        passed = plan.passed_over({picked: self.arrivals.known(picked) for picked in unit}, history, self.feed)
        needed = [picked for picked in unit if picked not in passed]
        if needed and not self.feed.replay and (missing := plan.missing_part(unit, history, self.feed)):
            for picked in needed:
                self._report(picked, "held", f"It is one snapshot with {missing.path}. Send that again, or dismiss it.")
            return
        for picked, status in passed.items():
            self._pass_over(picked, status)
        try:
            if needed:
                self._receive(needed)
        except FileChanged as change:
            if self.feed.mode in ("upsert", "replace") and not self.feed.version_field:
                self._unsteady = needed[0].name
            for picked in needed:
                self._report(picked, "waiting", str(change))

    def _receive(self, unit: list[Picked]) -> None:
        session, arrivals = self.session, self.arrivals
        session.progress.start(", ".join(picked.name for picked in unit))
        again = {picked.name: arrivals.replays[picked] for picked in unit if picked in arrivals.replays}
        replays = plan.unguarded(again, self.feed)
        with ExitStack() as stack:
            unit = unit if self.feed.dry_run else [session.archiver.begin(picked) for picked in unit]
            received = {
                picked: stack.enter_context(arrivals.receive(picked, chain(unit[at:], self._later())))
                for at, picked in enumerate(unit, 1)
            }
            if again or not self._have_failed_before(received):
                self._load(Transaction(session, {}, lambda: arrivals.samples(self._later()), replays), received)

    def _load(self, transaction: Transaction, received: dict[Picked, Path | None]) -> None:
        try:
            with ExitStack() as stack:
                for picked, path in received.items():
                    transaction.reports = [FileReport(picked.name, "failed")]
                    documents = stack.enter_context(self.arrivals.open(picked, path))
                    if entry := self.arrivals.replays.get(picked):
                        documents = replay.as_loaded(documents, entry, self.session.history)
                        if not documents:
                            return self._report(picked, "failed", "The version that was loaded has been overwritten.")
                    transaction.files[picked.name] = picked, documents
                transaction.commit()
        except (DataError, Refused) as error:
            culprit = next((report for report in transaction.reports if report.status == "failed"), None)
            for report, entry in record_failure(self.session, received, culprit, str(error)):
                self.result.files.append(report)
                self.aftermath.finish([entry])
            return
        self.result.files += transaction.reports
        self.aftermath.unannounced += [entry for entry in transaction.entries if not entry.announced]
        self.aftermath.finish(transaction.entries, {picked.name: path for picked, path in received.items()})
        for picked in received:
            if all(entry.path != picked.name for entry in transaction.entries):
                self.aftermath.restamp(picked)
                self._pass_over(picked, "skipped")

    def _have_failed_before(self, received: dict[Picked, Path | None]) -> bool:
        statuses = {
            picked: self.arrivals.known(picked, digest(path, "sha256"))
            for picked, path in received.items()
            if path and any(entry.status not in SETTLED for entry in self.session.history.last(picked.name))
        }
        if len(statuses) < len(received) or not all(statuses.values()):
            return False
        for picked, status in statuses.items():
            self._pass_over(picked, status or "")
        return True

    def _pass_over(self, picked: Picked, status: str) -> None:
        if status == "failed_earlier":
            failure = self.session.history.last(picked.name)[0]
            advice = _CORRECTED if plan.is_corrected(failure, self.session.history) else _RETRY
            self.result.files.append(_recalled(failure, status, advice))
        elif picked.name not in self._reported:
            self._report(picked, status)
        self.aftermath.put_away(picked, status)

    def _report_blocker(self) -> None:
        blocker = plan.blocker(self.session.history, self.feed)
        if blocker and not any(file.name.startswith(blocker.path) for file in self.result.having("failed")):
            advice = "Later dates wait until a file with its date loads, or `loadbay dismiss` gives it up."
            report = _recalled(blocker, "blocking", advice)
            self.result.files = [report, *(file for file in self.result.files if file.name != report.name)]

    def _report(self, picked: Picked, status: str, message: str = "") -> None:
        self.result.files.append(FileReport(picked.name, status, message))


def _recalled(failure: Entry, status: str, advice: str) -> FileReport:
    report = FileReport.from_dict(failure.details["report"])
    return replace(report, status=status, notes=[*report.notes, advice])
