"""The steps after a commit: archiving and announcing. The ledger says which are still due, so any run can do them."""

from dataclasses import replace
from pathlib import Path

from loadbay.load.archive import Errand
from loadbay.load.history import SETTLED
from loadbay.load.ledger import Entry
from loadbay.load.session import Session
from loadbay.read.pick import Picked
from loadbay.read.report import FileReport


class Aftermath:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.unannounced: list[Entry] = []

    def earlier_reports(self) -> list[FileReport]:
        """What earlier attempts of this run committed, and what other runs committed and never announced."""
        run, reports = self.session.run, []
        for entry in [] if self.session.feed.dry_run else self.session.history.loads:
            is_orphan = not entry.announced and run.siblings is not None and not entry.run.startswith(run.siblings)
            if run.made(entry) or is_orphan:
                report = FileReport.from_dict(entry.details["report"])
                reports.append(report if run.made(entry) else replace(report, status="loaded_earlier"))
                self.unannounced.append(entry)
        return reports

    def finish_earlier(self, files: list[Picked]) -> list[Picked]:
        """Archive what a crash left behind, and give those of the files that are still in their place."""
        errands = self.finish([entry for entry in self.session.history.live if entry.feed == self.session.feed.name])
        gone = {(errand.file.path, errand.file.modified) for errand in errands if errand.to or errand.delete}
        return [picked for picked in files if (picked.file.path, picked.file.modified) not in gone]

    def finish(self, entries: list[Entry], received: dict[str, Path | None] | None = None) -> list[Errand]:
        session = self.session
        errands: dict[tuple[str, int], Errand] = {}
        for entry in [] if session.feed.dry_run else (entry for entry in entries if not entry.finished):
            if (file := (entry.path, entry.sequence)) not in errands:
                errands[file] = Errand.from_dict(entry.details["errand"])
                with session.progress.stage("archive"):
                    session.archiver.finish(errands[file], (received or {}).get(entry.path))
            entry.finished = 1
            entry.note(errand=errands[file].as_dict())
            with session.db.transaction():
                session.ledger.save(entry, "finished", "detail")
        return list(errands.values())

    def put_away(self, picked: Picked, status: str) -> None:
        """Archive a file that has come again, or that was there before the feed had an archive."""
        session = self.session
        if session.feed.dry_run or session.feed.records is not None:
            return
        if any(
            entry.details.get("is_blameless") for entry in session.history.last(picked.name) if entry.status == "failed"
        ):
            return
        settled = session.history.last(picked.name, SETTLED, any_feed=True)
        sequence = settled[0].sequence if settled else 0
        errand = session.archiver.errand(picked, status if status == "skipped" else "failed", sequence)
        if errand.is_due:
            session.archiver.finish(errand)

    def restamp(self, picked: Picked) -> None:
        """The content is as before, so the next run need not download it again."""
        session = self.session
        if stamp := session.stamp(picked):
            with session.db.transaction():
                for entry in session.history.last(picked.name, SETTLED):
                    entry.file_size, entry.modified = picked.file.size, stamp
                    entry.note(members=session.feed.members)
                    session.ledger.save(entry, "file_size", "modified", "detail")

    def mark_announced(self) -> None:
        if self.unannounced:
            with self.session.db.transaction():
                self.session.ledger.mark_announced(self.session.tables.target, self.unannounced)
