"""What to do with each file. Pure functions of the listing and the ledger, shared by loads, dry runs and sensors."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from loadbay.load.history import SETTLED, History
from loadbay.load.ledger import Entry
from loadbay.options.errors import DataError, OptionError
from loadbay.options.feed import Feed
from loadbay.read.document import Document
from loadbay.read.intake import FileChanged
from loadbay.read.pick import Picked


@dataclass(frozen=True)
class Run:
    """Who is loading. Every attempt of one task instance has the same key."""

    key: str = "command line"
    attempt: int = 1
    retries_failed: bool = True
    """Someone asked for this run, so files that failed before are tried again."""
    siblings: str | None = None
    """What the keys of the other instances of a mapped task start with."""

    def made(self, entry: Entry) -> bool:
        """An earlier attempt of this run wrote the entry, and nobody may have heard of it."""
        return entry.run == self.key and (not entry.announced or entry.attempt < self.attempt)


@dataclass
class Step:
    """What one transaction does."""

    load: list[Document] = field(default_factory=list)
    record: list[tuple[Document, str, str]] = field(default_factory=list)
    """Documents that only get a ledger entry: each with its status and the reason."""
    clears: bool = False


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def definition(feed: Feed, picked: Picked) -> str:
    """What decides whether a file loads, besides its content."""
    checksum = picked.checksum_file
    return feed.definition + (f" {checksum.modified}" if checksum else "")


def known_status(picked: Picked, history: History, feed: Feed | None, run: Run, sha256: str = "") -> str | None:
    """The status of a file that need not be read: its size and stamp, or else its hash, prove it unchanged."""
    last = history.last(picked.name) or history.last(picked.name, SETTLED, any_feed=True)
    if not last:
        return None
    entry, is_same = last[0], _is_unchanged(picked, last[0])
    if entry.status in SETTLED:
        wants_others = feed is not None and entry.member and entry.details.get("members") != feed.members
        return "skipped" if is_same and not wants_others else None
    if not is_same and entry.sha256 != (sha256 or None):
        return None
    if entry.status == "dismissed":
        return "dismissed"
    if is_corrected(entry, history):
        return "failed_earlier"
    if entry.details.get("is_blameless") and all(e.sequence != entry.sequence for e in history.culprits):
        return None
    is_redefined = feed is not None and entry.details.get("definition") != definition(feed, picked)
    return None if run.retries_failed or entry.run == run.key or is_redefined else "failed_earlier"


def _is_unchanged(picked: Picked, entry: Entry) -> bool:
    return bool(picked.file.stamp) and (entry.file_size, entry.modified) == (picked.file.size, picked.file.stamp)


def _has_changed(picked: Picked, entry: Entry) -> bool:
    """Where a stamp is missing, a file of the same size is proved neither changed nor unchanged."""
    has_stamps = bool(picked.file.stamp and entry.modified)
    return not _is_unchanged(picked, entry) if has_stamps else entry.file_size != picked.file.size


def is_corrected(failure: Entry, history: History) -> bool:
    """A retry would undo or double what came later: a snapshot, or a name that differs only in its checksum."""
    if not failure.file_date:
        snapshots = (e for e in history.loads if e.details.get("clears") and not e.details.get("replays"))
        return any(entry.sequence > failure.sequence for entry in snapshots)
    if not failure.details.get("checksum"):
        return False
    later = _later_of_its_date(failure, history.loads + history.failed, history)
    return any(entry.details["part"] == failure.details["part"] for entry in later)


def _later_of_its_date(entry: Entry, others: list[Entry], history: History) -> list[Entry]:
    return [e for e in others if e.file_date == entry.file_date and history.arrival(e) > history.arrival(entry)]


def awaited(waiting: Iterable[Picked], unit: list[Picked], history: History, feed: Feed) -> Picked | None:
    """An incomplete file that is a part of this snapshot, or that would be too late to load after this unit."""
    dated, date = (picked for picked in waiting if picked.date), date_of(unit[0])
    if feed.mode == "replace":
        return next((p for p in dated if date_of(p) == date and all(p.part != own.part for own in unit)), None)
    if feed.mode != "upsert" or feed.version_field:
        return None
    return next((p for p in dated if history.latest_date <= date_of(p) < date), None)


def units(files: list[Picked], feed: Feed) -> list[list[Picked]]:
    """The files of each transaction: one, or in replace mode all of one snapshot."""
    if feed.mode != "replace":
        return [[file] for file in files]
    dated = sorted(files, key=date_of)
    return [list(group) for _, group in groupby(dated, date_of)]


def passed_over(known: dict[Picked, str | None], history: History, feed: Feed) -> dict[Picked, str]:
    """Of one unit's files, each with its known status, those that need not be read. A snapshot is read whole."""
    is_snapshot = bool(next(iter(known)).date or feed.replace_with) and not all(known.values())
    failed = {entry.path: entry for entry in history.culprits}
    old = (picked for picked in outdated(list(known), feed) if picked.name in failed)
    corrected = [picked for picked in old if not _has_changed(picked, failed[picked.name])]
    passed = {}
    for picked, status in known.items():
        if status and (status == "dismissed" or not is_snapshot):
            passed[picked] = status
        elif picked in corrected:
            passed[picked] = "failed_earlier"
    return passed


def unguarded(replayed: dict[str, Entry], feed: Feed) -> dict[str, str]:
    """By name, the ids of the replayed entries that load with no further question."""
    # A file that never loaded may have been refused because it would double rows.
    is_safe = feed.mode in ("upsert", "replace") or feed.allow_duplicates
    return {name: entry.id for name, entry in replayed.items() if is_safe or entry.status in SETTLED}


def date_of(item: Picked | Document) -> str:
    return item.date.isoformat() if item.date else ""


def blocker(history: History, feed: Feed) -> Entry | None:
    """The failed file that holds back later dates in an upsert."""
    if feed.mode != "upsert":
        return None
    waiting = [
        failure
        for failure in history.failed
        if failure.file_date and not failure.details.get("is_late")
        for first in [next(e for e in history.of(failure.path) if (e.status, e.sha256) == ("failed", failure.sha256))]
        if not any(e.file_date == failure.file_date and e.sequence > first.sequence for e in history.loads)
    ]
    return min(waiting, key=lambda entry: entry.file_date, default=None)


def missing_part(unit: list[Picked], history: History, feed: Feed) -> Entry | None:
    """The failed file for which the other parts of this snapshot wait, if it has not come again."""
    names, parts, date = {picked.name for picked in unit}, {picked.part for picked in unit}, date_of(unit[0])
    if feed.mode != "replace" or not (date or feed.replace_with == "all"):
        return None
    waits = {e.sequence for e in history.failed if e.path in names and e.details.get("is_blameless")}
    culprits = (e for e in history.culprits if (e.file_date == date if date else e.sequence in waits))
    return next((e for e in culprits if e.details["part"] not in parts and not is_corrected(e, history)), None)


def outdated(unit: list[Picked], feed: Feed) -> list[Picked]:
    """The files that a newer one stands in for: in a snapshot, the earlier versions of a part."""

    def part(picked: Picked) -> str:
        return "" if feed.replace_with == "newest" and not picked.date else picked.part

    newest = {part(picked): picked for picked in sorted(unit, key=lambda p: (p.file.modified or 0, p.name))}
    return [picked for picked in unit if picked is not newest[part(picked)]]


def is_late(picked: Picked, history: History, feed: Feed) -> bool:
    return feed.mode in ("upsert", "replace") and "" < date_of(picked) < history.latest_date


def plan(files: dict[str, tuple[Picked, list[Document]]], history: History, feed: Feed) -> Step:
    """Decide on one unit's opened files. Raises `DataError` for a file that must not load."""
    new = {name: documents for name, (_, documents) in files.items() if not _is_loaded(name, documents, history)}
    documents = [document for members in new.values() for document in members]
    if not documents:
        # It has to be recorded where it mends a failure under its name.
        failed = {entry.path for entry in history.failed}
        mended = [document for name in files if name in failed for document in files[name][1]]
        return Step(record=[(document, "duplicate", "It is the version that is loaded.") for document in mended])
    _check_order(files[documents[0].name][0], history, feed)
    for document in documents:
        _check_cursor(document, history, feed)
    if feed.mode == "replace":
        return _snapshot(files, list(new), history, feed)
    return Step(documents) if feed.mode == "upsert" else _appended(documents, history, feed)


def claims(document: Document, history: History, target: str) -> tuple[str, str, str]:
    """A load id, which every attempt at this content shares, and the two claims."""
    turn, copies = (
        history.times_loaded[history.feed, document.label],
        history.times_loaded[document.sha256, date_of(document)],
    )
    name = fingerprint(target, history.feed, document.label, turn)
    return (
        fingerprint(name, document.sha256)[:12],
        name,
        fingerprint(target, document.sha256, date_of(document), copies),
    )


def _is_loaded(name: str, documents: list[Document], history: History) -> bool:
    content = {(document.member, document.sha256) for document in documents}
    lasts = (history.last(name, SETTLED, any_feed=any_feed) for any_feed in (False, True))
    return any({(entry.member, entry.sha256) for entry in last} == content for last in lasts)


def _check_order(picked: Picked, history: History, feed: Feed) -> None:
    if (first := blocker(history, feed)) and date_of(picked) > first.file_date:
        raise FileChanged(f"It waits for a file with the date of {first.path}, which has just failed in another run.")
    if feed.version_field:
        return
    advice = "Set version_field, or replay" if feed.mode == "upsert" else "Replay"
    harm = f"so it could bring back older values. {advice} it and then the later files, or dismiss it."
    if is_late(picked, history, feed):
        raise DataError(f"Its date is before {history.latest_date[:10]}, which is loaded, {harm}")
    for failure in history.last(picked.name) if feed.mode == "upsert" and picked.date else ():
        is_retry = failure.status == "failed" and _is_unchanged(picked, failure)
        if is_retry and (later := _later_of_its_date(failure, history.loads, history)):
            raise DataError(f"{later[0].path} has its date and has loaded since it failed, {harm}")


def _check_cursor(document: Document, history: History, feed: Feed) -> None:
    if document.cursor and document.cursor.get("overlaps") and feed.mode == "append":
        raise OptionError("The reader has cursor_overlap, so it sends rows again. Use mode='upsert', or remove it.")
    if document.cursor and feed.mode == "replace":
        raise OptionError("The reader is incremental, so replace would keep only its new rows. Use append or upsert.")
    if document.cursor and history.cursor(document.cursor["name"]) != document.cursor["before"]:
        raise OptionError(
            f"{document.name} was read from a cursor mark that another load has since moved, so some of its rows "
            "may be loaded already. Clear the reader task."
        )


def _appended(documents: list[Document], history: History, feed: Feed) -> Step:
    step = Step()
    for document in documents:
        copies = [
            e.label
            for e in history.with_content(document.sha256)
            if e.file_date == date_of(document) and e.records_read
        ]
        copies += [other.label for other in step.load if other.sha256 == document.sha256]
        if copies:
            step.record.append((document, "duplicate", f"It has the same content as {copies[0]}, which is loaded."))
            continue
        earlier = (e for e in history.of(document.name) if e.status == "loaded" and e.member == document.member)
        if not feed.allow_same_name and any(entry.records_read for entry in earlier):
            raise DataError(
                "This name was loaded before with other content, so appending it could double rows. "
                "Send only the new rows under a new name; if each version holds only new rows, set allow_same_name."
                if feed.records is None
                else "The reader's output under this name was loaded before with other rows, so appending it could "
                "double some. Start a new DAG run, use upsert, or set allow_same_name if the rows are all new."
            )
        step.load.append(document)
    return step


def _snapshot(files: dict[str, tuple[Picked, list[Document]]], new: list[str], history: History, feed: Feed) -> Step:
    def documents(names: list[str]) -> list[Document]:
        return [document for name in names for document in files[name][1]]

    date = date_of(files[new[0]][0])
    if date:
        old = {picked.name for picked in outdated([picked for picked, _ in files.values()], feed)}
        earlier = [
            (document, "superseded", "A newer version has come.") for document in documents(sorted(old & set(new)))
        ]
        new = [name for name in new if name not in old]
        # After a replay, the table can hold an older date.
        current, own = current_snapshot(history.loads), [e for e in history.loads if e.file_date == date]
        parts = {e.details["part"]: e.path for e in current_snapshot(own)}
        sent = {files[name][0].part for name in new}
        if not new or (any(e.file_date == date for e in current) and not sent & set(parts)):
            held = {e.sha256: e.path for e in current if e.records_read}
            return _without_copies(documents(new), held, Step(record=earlier))
        kept = [path for part, path in parts.items() if part not in sent]
        if gone := [path for path in kept if path not in files]:
            raise DataError(
                f"It corrects one part of a snapshot, whose part {gone[0]} is no longer here. Send all parts."
            )
        return _without_copies(documents(new + kept), {}, Step(record=earlier, clears=True))
    if feed.replace_with == "all":
        return Step(documents(list(files)), clears=True)
    if len(new) > 1 and feed.replace_with is None:
        raise OptionError(
            f"{len(new)} files have no {{date}} to say which replaces the table. "
            "Set replace_with to 'all' or 'newest', or put {date} in file_pattern."
        )
    newest = max(files if feed.replace_with else new, key=lambda name: (files[name][0].file.modified or 0, name))
    older = [(document, "superseded", f"{newest} is newer.") for document in documents([n for n in new if n != newest])]
    return Step(documents([newest] if newest in new else []), older, clears=newest in new)


def _without_copies(documents: list[Document], held: dict[str, str], step: Step) -> Step:
    """The same bytes under another name are not another part. `held` has names by hash."""
    for document in documents:
        if (first := held.setdefault(document.sha256, document.name)) == document.name:
            step.load.append(document)
        else:
            step.record.append((document, "duplicate", f"It has the same content as {first}."))
    return step


def current_snapshot(loads: list[Entry]) -> list[Entry]:
    """Those whose rows a replaced table holds after these loads."""
    start = max((entry.sequence for entry in loads if entry.details.get("clears")), default=0)
    return [entry for entry in loads if entry.sequence >= start]
