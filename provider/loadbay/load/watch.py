"""One look at a source: which complete files would a load take?"""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

from loadbay.files.location import FileInfo, printable
from loadbay.load.history import History
from loadbay.load.ledger import Ledger
from loadbay.load.plan import Run, known_status
from loadbay.load.run import open_destination
from loadbay.load.tables import Tables
from loadbay.options.feed import Feed
from loadbay.options.watch import Watch
from loadbay.read.connections import Connections, Locations
from loadbay.read.pick import Picked, Picker

_WATCHER = Run("watcher", retries_failed=False)
_REASONS = {"failed_earlier": "has failed before", "dismissed": "is dismissed"}


@dataclass
class Look:
    files: list[FileInfo]
    """In the order in which they load, with paths that XCom and events can hold."""
    description: str
    """Such as `2 files: 1 has no .ok, 1 does not match`."""


def look(options: Watch, connections: Connections) -> Look:
    """It takes one listing, and one ledger query if a file is complete. Nothing is downloaded or written."""
    history = cache(lambda: _history(options, connections))

    @cache
    def status(picked: Picked) -> str | None:
        if picked.waits_for or not options.destination_table:
            return None
        # A load that is given the file's own path knows it by as many folders as the pattern has.
        alone = "/".join(picked.name.split("/")[-options.file_pattern.count("/") - 1 :])
        known = (known_status(replace(picked, name=name), history(), None, _WATCHER) for name in (picked.name, alone))
        return next(filter(None, known), None)

    with closing(Locations(connections, options.source_conn_id)) as locations:
        listing = Picker(options, locations, tuple(options.skip_folders)).pick(lambda picked: not status(picked))
    listing.files = [replace(p, waits_for=why) if (why := _REASONS.get(status(p) or "")) else p for p in listing.files]
    new = [replace(picked.file, path=printable(picked.file.path)) for picked in listing.ready if not status(picked)]
    return Look(new, listing.describe(already_loaded=len(listing.ready) - len(new)))


def _history(options: Watch, connections: Connections) -> History:
    feed = Feed.model_construct(mode="append", feed=options.feed, destination_table=options.destination_table)
    with closing(open_destination(options.destination_conn_id, connections)) as db:
        return History(Ledger(db, options.ledger_table).entries(Tables(db, feed).target), feed.name)
