"""What the transactions of one run share."""

import time
from datetime import UTC, datetime

from loadbay.destinations.base import Destination
from loadbay.load import plan
from loadbay.load.archive import Archiver
from loadbay.load.history import History
from loadbay.load.ledger import Entry, Ledger
from loadbay.load.procedure import StagingTable
from loadbay.load.tables import Tables
from loadbay.options.feed import Feed
from loadbay.read.intake import Intake
from loadbay.read.pick import Picked
from loadbay.read.schemas import Schemas, resolve_schemas

_CLOCK_GRAIN = 2
"""Seconds within which a coarse modification time cannot tell two versions of a file apart."""


class Session:
    def __init__(self, feed: Feed, run: plan.Run, db: Destination, intake: Intake) -> None:
        self.feed, self.run, self.db, self.intake, self.progress = feed, run, db, intake, intake.progress
        self.schemas: Schemas = resolve_schemas(feed, intake.locations, intake.folder)
        self.staging = StagingTable(db, feed.staging) if feed.staging else None
        self.tables, self.ledger = Tables(db, feed), Ledger(db, feed.ledger_table)
        self.archiver = Archiver(feed, intake)
        self.history = History(self.ledger.entries(self.tables.target), feed.name)
        self.started = datetime.now(UTC)

    def lock(self, *, exclusive: bool) -> None:
        """Lock the tables, and catch up with what other runs have committed."""
        with self.progress.stage("lock"):
            self.tables.lock(exclusive=exclusive)
        if self.ledger.count(self.tables.target) != len(self.history.every):
            self.history = History(self.ledger.entries(self.tables.target), self.feed.name)

    def tables_are_empty(self) -> bool:
        return all(not table.exists or self.db.is_empty(table) for table in self.tables.tables.values())

    def reset(self) -> None:
        """Void the ledger's entries for tables that no longer hold their rows."""
        with self.db.transaction():
            self.lock(exclusive=True)
            if self.tables_are_empty():
                self.ledger.add(entry := self.entry("reset"))
                self.history.add(entry)

    def entry(self, status: str, picked: Picked | None = None) -> Entry:
        entry = Entry(self.tables.target, self.feed.name, status, run=self.run.key, attempt=self.run.attempt)
        entry.sequence = self.history.next_sequence
        if picked:
            entry.path, entry.file_size, entry.file_date = picked.name, picked.file.size, plan.date_of(picked)
            entry.modified = self.stamp(picked)
            entry.note(part=picked.part, checksum=picked.checksum, members=self.feed.members)
        return entry

    def stamp(self, picked: Picked) -> str:
        modified = picked.file.modified or 0
        is_fresh = self.started.timestamp() - _CLOCK_GRAIN < modified < time.time() + _CLOCK_GRAIN
        is_coarse = is_fresh and modified == int(modified)
        return "" if is_coarse or picked.stays else picked.file.stamp
