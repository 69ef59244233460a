"""Records the files of a unit that has been rolled back."""

from dataclasses import replace
from pathlib import Path

from loadbay.files.location import printable
from loadbay.load import plan
from loadbay.load.ledger import Entry
from loadbay.load.session import Session
from loadbay.read.intake import digest
from loadbay.read.pick import Picked
from loadbay.read.report import FileReport


def record_failure(
    session: Session, received: dict[Picked, Path | None], culprit: FileReport | None, message: str
) -> list[tuple[FileReport, Entry]]:
    """Without a culprit, the unit is at fault as a whole."""
    for picked in received:
        session.intake.check_unchanged(picked)
    session.ledger.ensure()
    recorded = []
    for picked, path in received.items():
        if culprit is None:
            report, is_blameless = FileReport(picked.name, "failed", message), False
        elif is_blameless := not f"{culprit.name}/".startswith(f"{picked.name}/"):
            report = FileReport(picked.name, "failed", f"It is one snapshot with {culprit.name}, and waits for it.")
        else:
            report = replace(
                culprit, message=message, loaded=0, inserted=0, updated=0, unchanged=0, superseded=0, deleted=0
            )
        report.uri = report.uri or (session.intake.location(picked).uri(printable(picked.file.path)) if path else "")
        report.seconds = dict(session.progress.seconds)
        recorded.append((report, _entry(session, picked, path, report, is_blameless)))
    with session.db.transaction():
        for _, entry in recorded:
            session.ledger.add(entry)
    for _, entry in recorded:
        session.history.add(entry)
    return recorded


def _entry(session: Session, picked: Picked, path: Path | None, report: FileReport, is_blameless: bool) -> Entry:
    entry = session.entry("failed", picked)
    entry.load_id, entry.records_read, entry.records_rejected = report.load_id, report.read, report.rejected
    entry.note(report=report.as_dict(), definition=plan.definition(session.feed, picked), is_blameless=is_blameless)
    entry.note(is_late=plan.is_late(picked, session.history, session.feed))
    if path:
        errand = session.archiver.errand(picked, "failed")
        # The good parts of a snapshot stay, to load with the correction of the bad one.
        errand.to = None if is_blameless else errand.to
        entry.sha256, entry.finished = digest(path, "sha256"), int(not errand.is_due)
        entry.note(errand=errand.as_dict())
    return entry
