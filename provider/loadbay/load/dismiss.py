"""Gives up a failed file, so that it no longer holds anything back."""

from dataclasses import replace

from loadbay.destinations.base import Destination
from loadbay.load.history import History
from loadbay.load.ledger import Entry, Ledger
from loadbay.load.plan import Run
from loadbay.options.errors import OptionError


def dismiss(db: Destination, ledger: Ledger, name: str, target: str | None = None, feed: str | None = None) -> Entry:
    entries = ledger.entries(target)
    owners = {(e.target, e.feed) for e in entries if e.path == name and feed in (None, e.feed)}
    histories = [History((e for e in entries if e.target == table), owner) for table, owner in sorted(owners)]
    found = [(history, entry) for history in histories for entry in history.failed if entry.path == name]
    if not found:
        raise OptionError(f"The ledger has no failed file {name!r}. `loadbay history` lists the names.")
    if len(found) > 1:
        raise OptionError(f"{name} has failed in {len(found)} feeds. Name one with --feed or --table.")
    history, failure = found[0]
    fresh = Entry(failure.target, failure.feed, "dismissed", run=Run().key, sequence=history.next_sequence)
    kept = ("path", "file_size", "modified", "sha256", "file_date", "load_id", "detail")
    entry = replace(fresh, **{field: getattr(failure, field) for field in kept})
    with db.transaction():
        ledger.add(entry)
    return entry
