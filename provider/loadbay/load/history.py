"""One table's ledger entries, indexed for the questions that a plan asks."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from loadbay.load.ledger import Entry

SETTLED = ("loaded", "duplicate", "superseded")


class History:
    def __init__(self, entries: Iterable[Entry], feed: str) -> None:
        self.feed = feed
        self.every: list[Entry] = []
        self.times_loaded: Counter[tuple[str, str]] = Counter()
        """By feed and name, and by content and date. No reset lowers it."""
        self._arrivals: dict[str, int] = {}
        self._failed: dict[str, Entry] = {}
        self._clear()
        for entry in entries:
            self.add(entry)

    def _clear(self) -> None:
        self.live: list[Entry] = []
        """Those since the last reset."""
        self.loads: list[Entry] = []
        """This feed's loads."""
        self.with_rejects: list[Entry] = []
        self.latest_date = ""
        self._by_path: dict[str, list[Entry]] = defaultdict(list)
        self._by_content: dict[str, list[Entry]] = defaultdict(list)

    def add(self, entry: Entry) -> None:
        self.every.append(entry)
        if entry.status == "reset":
            # A rebuild does not bring back what has failed, was given up or was replaced, so those files stay known.
            start = max((e.sequence for e in self.every if e.details.get("clears")), default=0)
            kept = [e for entries in self._by_path.values() for e in entries if _is_over(e, start)]
            self._clear()
            for old in kept + self.failed:
                self._by_path[old.path].append(old)
            return
        self.live.append(entry)
        self._arrivals.setdefault(entry.path, entry.sequence)
        self._by_path[entry.path].append(entry)
        if entry.status == "loaded":
            self.times_loaded.update([(entry.feed, entry.label), (entry.sha256, entry.file_date)])
            self._by_content[entry.sha256].append(entry)
            self.with_rejects += [entry] * bool(entry.records_rejected)
        if entry.feed != self.feed:
            return
        self._failed.pop(entry.path, None)
        if entry.status == "failed":
            self._failed[entry.path] = entry
        if entry.status == "loaded":
            self.loads.append(entry)
            self.latest_date = max(self.latest_date, entry.file_date)

    @property
    def next_sequence(self) -> int:
        return self.every[-1].sequence + 1 if self.every else 1

    def of(self, path: str, *, any_feed: bool = False) -> list[Entry]:
        return [entry for entry in self._by_path.get(path, ()) if any_feed or entry.feed == self.feed]

    def last(self, path: str, statuses: tuple[str, ...] | None = None, *, any_feed: bool = False) -> list[Entry]:
        """A name's latest entries: one, or one for each member of an archive."""
        entries = [e for e in self.of(path, any_feed=any_feed) if statuses is None or e.status in statuses]
        return [e for e in entries if (e.sequence, e.feed) == (entries[-1].sequence, entries[-1].feed)]

    def arrival(self, entry: Entry) -> int:
        """Its name's place in the order of first sight, which no retry changes."""
        return self._arrivals[entry.path]

    def with_content(self, sha256: str) -> list[Entry]:
        return self._by_content.get(sha256, [])

    @property
    def failed(self) -> list[Entry]:
        """The files whose last word is a failure."""
        return list(self._failed.values())

    @property
    def culprits(self) -> list[Entry]:
        """The failed files, without the good parts of a snapshot that only wait for one."""
        return [entry for entry in self.failed if not entry.details.get("is_blameless")]

    def cursor(self, name: str) -> Any:
        """The mark that an incremental read last committed, or None."""
        marks = (entry.details.get("cursor") for entry in reversed(self.live) if entry.status == "loaded")
        return next((mark["after"] for mark in marks if mark and mark["name"] == name), None)


def _is_over(entry: Entry, snapshot_start: int) -> bool:
    return entry.status in ("dismissed", "superseded") or (entry.status in SETTLED and entry.sequence < snapshot_start)
