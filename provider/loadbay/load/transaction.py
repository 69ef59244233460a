"""One unit of files: their rows, their ledger entries and their reject files, committed together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from loadbay.files.workspace import scratch
from loadbay.load import plan
from loadbay.load.drift import drift
from loadbay.load.ledger import ClaimLost, Entry
from loadbay.load.new_table import new_columns
from loadbay.load.overlap import Opening
from loadbay.load.session import Session
from loadbay.load.write import Writer
from loadbay.options.errors import DataError, OptionError
from loadbay.outputs.reject_files import publish_rejects, withdraw_rejects
from loadbay.read.document import Document
from loadbay.read.extras import Extras
from loadbay.read.mapping import Target
from loadbay.read.pick import Picked
from loadbay.read.rejects import RejectLog
from loadbay.read.report import FileReport
from loadbay.read.typed import TypedRead


@dataclass
class Transaction:
    session: Session
    files: dict[str, tuple[Picked, list[Document]]]
    samples: Callable[[], Iterator[Document]]
    """The run's other documents, to which a new table's types must also fit."""
    replays: dict[str, str] = field(default_factory=dict)
    """By name, the entry that a file is loaded again for."""
    reports: list[FileReport] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)

    def commit(self) -> None:
        session = self.session
        session.ledger.ensure()
        for last_try in (False, False, True):
            try:
                return self._try()
            except ClaimLost:
                if last_try:
                    raise
            finally:
                session.tables.forget_created()

    def _try(self) -> None:
        session, feed = self.session, self.session.feed
        self.reports, self.entries = [], []
        documents = [document for _, members in self.files.values() for document in members]
        with session.db.transaction():
            session.lock(exclusive=feed.mode != "append" or any(document.cursor for document in documents))
            step = (
                plan.Step(documents, clears=feed.mode == "replace")
                if self.replays
                else plan.plan(self.files, session.history, feed)
            )
            for document, status, message in step.record:
                self.reports.append(FileReport(document.label, status, message))
                session.ledger.add(self._entry(document, status, step))
            claimed = [(document, self._claim(document, step)) for document in step.load]
            if claimed:
                self._load(claimed, step.clears)
            for picked, _ in self.files.values():
                session.intake.check_unchanged(picked, unless_fresh=True)
            session.progress.step = "commit"
        session.tables.created = []
        for entry in self.entries:
            session.history.add(entry)

    def _entry(self, document: Document, status: str, step: plan.Step) -> Entry:
        session, picked = self.session, self.files[document.name][0]
        entry = session.entry(status, picked)
        entry.member, entry.sha256 = document.member, document.sha256
        if session.feed.path is not None:
            is_loaded = any(other.name == picked.name for other in step.load)
            errand = session.archiver.errand(picked, "loaded" if is_loaded else status, entry.sequence)
            entry.finished = int(not errand.is_due)
            entry.note(errand=errand.as_dict())
        self.entries.append(entry)
        return entry

    def _claim(self, document: Document, step: plan.Step) -> Entry:
        session = self.session
        if document.upstream.partial and not session.feed.dry_run:
            raise OptionError("The reader had a limit, and a load never records a partly read source. Remove it.")
        entry = self._entry(document, "loaded", step)
        entry.load_id, entry.name_claim, content_claim = plan.claims(document, session.history, entry.target)
        if session.feed.mode == "append" and not self.replays:
            entry.content_claim = content_claim
        entry.announced = 0
        entry.note(clears=step.clears, cursor=document.cursor, replays=self.replays.get(document.name))
        session.ledger.add(entry)
        return entry

    def _load(self, claimed: list[tuple[Document, Entry]], clears: bool) -> None:
        session, tables = self.session, self.session.tables
        documents = [document for document, _ in claimed]
        if not session.staging:
            tables.create_missing(lambda table: new_columns(session, table, documents, self.samples))
        deleted = tables.clear() if clears else 0
        for at, (document, entry) in enumerate(claimed):
            self.reports.append(report := FileReport(document.label, "failed", load_id=entry.load_id))
            with scratch(session.intake.folder) as folder:
                self._write(document, entry, report, folder, is_first=not at)
            report.status, report.deleted = "loaded", 0 if at else deleted
        loaded = sum(report.loaded for report in self.reports)
        if loaded * 2 < deleted and not session.feed.allow_shrink:
            if len(claimed) == 1:
                self.reports[-1].status = "failed"
            raise DataError(f"It would leave {loaded:,} of {deleted:,} rows. If the file is whole, set allow_shrink.")
        for (_, entry), report in zip(claimed, self.reports[-len(claimed) :], strict=True):
            report.seconds, report.drift = dict(session.progress.seconds), drift(report, session.history)
            entry.note(report=report.as_dict(), extra_columns=list(session.feed.extra_columns))
            counts = [f"records_{count}" for count in ("read", "loaded", "rejected", "filtered")]
            for name in counts:
                setattr(entry, name, getattr(report, name.removeprefix("records_")))
            session.ledger.save(entry, "detail", *counts)

    def _write(self, document: Document, entry: Entry, report: FileReport, folder: Path, is_first: bool) -> None:
        session, feed = self.session, self.session.feed
        targets = (
            self._staging_target(document, is_first) if session.staging else session.tables.targets(session.history)
        )
        guards_overlap = feed.mode == "append" and not (feed.allow_overlap or self.replays)
        opening = Opening(document, session.history if guards_overlap else None)
        writer = Writer(session.tables, lambda: self._pass(document, entry.load_id, targets, folder), opening)
        try:
            with session.progress.stage("load"):
                counts = session.staging.write(writer) if session.staging else writer.write()
        except DataError:
            self._publish(writer.typed, report)
            raise
        self._publish(writer.typed, report)
        if session.staging:
            session.staging.finish()
        for outcome, count in counts.items():
            setattr(report, outcome, count)
        report.loaded = counts.total()
        if report.read != report.loaded + report.rejected + report.filtered:
            raise DataError(
                f"{report.read - report.rejected - report.filtered:,} rows were sent, but the database counted "
                f"{report.loaded:,}. A trigger or rule on the table may drop or redirect rows."
            )
        if report.rejected:
            entry.note(opening=opening.marks({(table, n) for table, late in writer.late.items() for n in late}))

    def _pass(self, document: Document, load_id: str, targets: dict[str, Target], folder: Path) -> TypedRead:
        session, feed = self.session, self.session.feed
        rejects, extras = RejectLog(folder, feed.on_error, feed.rejects), Extras(document, load_id, session.started)
        return TypedRead(extras, feed, session.schemas, targets, rejects, session.progress)

    def _publish(self, typed: TypedRead, report: FileReport) -> None:
        session, document = self.session, typed.document
        report.take(typed)
        options = session.feed.rejects
        if session.feed.dry_run and options and not session.intake.locations.is_local(options.path, options.conn_id):
            return
        report.rejects_uri, report.reasons_uri = publish_rejects(
            typed.rejects, typed.reading.envelope, document, report.load_id, session.intake
        )
        has_failed = any(entry.status == "failed" for entry in session.history.of(document.name))
        if has_failed and not report.rejects_uri and not session.feed.dry_run:
            withdraw_rejects(document, report.load_id, session.intake)

    def _staging_target(self, document: Document, is_first: bool) -> dict[str, Target]:
        session, staging = self.session, self.session.staging
        assert staging
        is_unused = not is_first or any(not e.announced or session.run.made(e) for e in session.history.loads)
        staging.prepare(
            lambda: new_columns(session, "", [document], None if staging.has_code else self.samples),
            keeps_rows=is_unused and not staging.has_code,
        )
        return {"": Target(staging.columns, staging.table.name)}
