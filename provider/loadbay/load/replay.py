"""Finds the files to load again on purpose: in the archive, the backups or the source."""

from dataclasses import replace
from datetime import datetime

from loadbay.files.location import FileInfo, join
from loadbay.load.archive import Errand, backup_path
from loadbay.load.history import SETTLED, History
from loadbay.load.ledger import Entry
from loadbay.load.plan import Run, current_snapshot
from loadbay.options.errors import OptionError
from loadbay.options.feed import Feed
from loadbay.read.connections import Locations
from loadbay.read.document import Document
from loadbay.read.pattern import side_file
from loadbay.read.pick import Picked

ALL = "all"


def entries_to_replay(history: History, feed: Feed, run: Run, *, is_empty: bool) -> list[Entry]:
    """One entry for each file, oldest first. Raises `OptionError` where a replay would double rows unasked."""
    own = [entry for entry in history.every if entry.feed == history.feed]
    done = {entry.path for entry in history.loads if run.made(entry)}
    if feed.replay == [ALL]:
        loads = [entry for entry in own if entry.status == "loaded"]
        if feed.mode == "replace":
            loads = current_snapshot(loads)
        chosen = _one_for_each_file(loads)
    else:
        chosen = [_last_of(name, own) for name in feed.replay]
    redone = {entry.details.get("replays") for entry in history.loads if run.made(entry)}
    chosen = [entry for entry in chosen if entry.id not in redone and not (run.made(entry) and entry.path in done)]
    if feed.mode == "replace" and chosen:
        return chosen if feed.replay == [ALL] else chosen + _other_parts(chosen, history, feed)
    if feed.mode == "upsert" or feed.allow_duplicates or is_empty:
        return chosen
    live = {entry.id for entry in history.loads}
    held = [entry for entry in chosen if entry.id in live or _has_loaded(entry, history)]
    if held and (feed.replay != [ALL] or len(held) == len(chosen)):
        raise OptionError(
            f"The table holds the rows of {held[0].path}, and a replay in {feed.mode} mode would add them again. "
            "Delete those rows if need be, then set allow_duplicates (--allow-duplicates)."
        )
    return [entry for entry in chosen if entry not in held]


def find(entry: Entry, feed: Feed, locations: Locations) -> Picked | None:
    """Where an entry's file lies now."""
    if "errand" not in entry.details:
        return None
    errand = Errand.from_dict(entry.details["errand"])
    backup_conn_id = feed.archive.backup.conn_id if feed.archive.backup else None
    places = [(errand.to, errand.to_conn_id), (errand.backup, backup_conn_id), (errand.file.path, errand.conn_id)]
    if feed.archive.completed and entry.status in SETTLED:
        places.append((join(feed.archive.completed, entry.path), feed.archive.conn_id))
    if entry.status in SETTLED:
        places.append((backup_path(feed, entry.path, entry.sequence), backup_conn_id))
    for path, conn_id in places:
        if path and (file := locations.at(path, conn_id).stat(path)):
            date = datetime.fromisoformat(entry.file_date) if entry.file_date else None
            picked = Picked(entry.path, file, date, entry.details.get("checksum"), conn_id=conn_id, replays=entry.id)
            if feed.checksum_file and entry.status not in SETTLED:
                beside = side_file(feed.checksum_file, path)
                picked = replace(picked, checksum_file=locations.at(path, conn_id).stat(beside) or FileInfo(beside))
            # A failed file moves on to the archive; a loaded one is already where it belongs.
            return replace(picked, stays=entry.status == "loaded")
    return None


def as_loaded(documents: list[Document], entry: Entry, history: History) -> list[Document]:
    """Those that an entry's transaction loaded. The file may since have been overwritten."""
    file = (entry.feed, entry.path, entry.sequence, "loaded")
    loaded = {(e.member, e.sha256) for e in history.every if (e.feed, e.path, e.sequence, e.status) == file}
    return [document for document in documents if not loaded or (document.member, document.sha256) in loaded]


def _other_parts(chosen: list[Entry], history: History, feed: Feed) -> list[Entry]:
    """The rest of each file's snapshot: what loaded or failed with it, and what else its date has loaded."""
    parts: dict[str, Entry] = {}
    for entry in (entry for entry in chosen if entry.file_date or feed.replace_with == "all"):
        loads = [
            e
            for e in history.loads
            if (e.file_date == entry.file_date if e.file_date else e.sequence == entry.sequence)
        ]
        failed = [e for e in history.failed if e.sequence == entry.sequence]
        parts |= {e.details["part"]: e for e in current_snapshot(loads) + failed}
    named = {entry.details["part"] for entry in chosen}
    return [entry for part, entry in parts.items() if part not in named]


def _last_of(name: str, entries: list[Entry]) -> Entry:
    for entry in reversed(entries):
        if entry.path == name and entry.status != "reset":
            return entry
    raise OptionError(f"The ledger has no file {name!r} for this feed. `loadbay history` lists the names.")


def _has_loaded(entry: Entry, history: History) -> bool:
    """Its content is in the table under an entry of its own, or under the name that it duplicates."""
    return bool(history.with_content(entry.sha256)) and entry.status != "failed"


def _one_for_each_file(entries: list[Entry]) -> list[Entry]:
    """Archives have an entry for each member, and a replayed file has one for each time, of which the last stands.

    A replay does not change a file's place in the order.
    """
    times: dict[tuple[str, int], list[Entry]] = {}
    for entry in entries:
        times.setdefault((entry.path, entry.sequence), []).append(entry)
    versions: dict[frozenset[tuple[str, str]], tuple[str, int, Entry]] = {}
    for members in times.values():
        entry, version = members[0], frozenset((member.label, member.sha256) for member in members)
        is_repeat = entry.details.get("replays") and version in versions
        versions[version] = entry.file_date, versions[version][1] if is_repeat else entry.sequence, entry
    return [entry for *_, entry in sorted(versions.values(), key=lambda place: place[:2])]
