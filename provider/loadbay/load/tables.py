"""A feed's destination tables: described, created where missing, and emptied for a replace."""

import re
from collections.abc import Callable
from dataclasses import replace

from loadbay.destinations.base import Destination, Refused
from loadbay.destinations.stage import Upsert
from loadbay.destinations.table import Column, Table
from loadbay.load.history import History
from loadbay.options.errors import DataError, OptionError
from loadbay.options.feed import Feed, Staging
from loadbay.read.extras import is_provenance
from loadbay.read.mapping import Target
from loadbay.records.names import Names, listed


def staging_name(db: Destination, options: Staging) -> str:
    """A plain name means what it means in the user's own SQL, which writes it without quotes."""
    return db.unquoted(options.table) if re.fullmatch(r"\w+(\.\w+)?", options.table, re.ASCII) else options.table


class Tables:
    def __init__(self, db: Destination, feed: Feed) -> None:
        self.db, self.feed = db, feed
        self.created: list[str] = []
        """The tables that the open transaction has created."""
        self._may_vanish = db.commits_ddl
        self._names = feed.tables
        if feed.staging and not feed.destination_table:
            self._names = {"": staging_name(db, feed.staging)}
        self.refresh()
        self.target = ",".join(table.name for table in self.tables.values())
        """What the ledger files this feed's entries under."""

    def refresh(self) -> None:
        self.tables = {name: self.db.describe(table) for name, table in self._names.items()}

    @property
    def missing(self) -> list[str]:
        return [name for name, table in self.tables.items() if not table.exists]

    def lock(self, *, exclusive: bool) -> None:
        names = {table.name for table in self.tables.values()}
        if self.feed.staging:
            names.add(self.db.describe(staging_name(self.db, self.feed.staging)).name)
        for name in sorted(names):
            self.db.lock(name, shared=not (exclusive or self.missing))
        if self.missing or self._may_vanish:
            self.refresh()
        self._may_vanish = False

    def create_missing(self, columns_of: Callable[[str], list[Column]]) -> None:
        self.created = self.missing
        for name in self.created:
            columns = columns_of(name)
            if not columns:
                raise DataError(f"It has no columns from which to create {self.tables[name].name}. Give a schema.")
            keys = self._keys(name, replace(self.tables[name], columns=columns)) if self.feed.mode == "upsert" else []
            columns = [replace(column, nullable=False) if column.name in keys else column for column in columns]
            self.db.create(self.tables[name], columns, [keys] if keys else [])
        if self.created:
            self.refresh()

    def forget_created(self) -> None:
        """After a rollback."""
        for name in self.created:
            self.tables[name] = Table(self.tables[name].name, self.tables[name].sql)
        self.created = []

    def upsert(self, name: str) -> Upsert | None:
        if self.feed.mode != "upsert":
            return None
        table, feed = self.tables[name], self.feed
        names = Names(column.name for column in table.columns)
        version = names.find(feed.version_field) if feed.version_field else None
        if feed.version_field and not version and name == next(iter(self.tables)):
            raise OptionError(f"{table.name} has no column {feed.version_field!r} for version_field.")
        provenance = [names.find(column) or "" for column, value in feed.extra_columns.items() if is_provenance(value)]
        return Upsert(self._keys(name, table), version, feed.on_duplicate_key, provenance)

    def targets(self, history: History) -> dict[str, Target]:
        last = next((e for e in reversed(history.loads) if e.records_read), None)
        sent = last.details["report"]["schema"] if last and not self.feed.allow_missing_columns else []
        added = Names(last.details["extra_columns"] if last else [])
        targets = {}
        for name, table in self.tables.items():
            upsert = self.upsert(name)
            required = [*upsert.keys, *filter(None, [upsert.version])] if upsert else []
            expected = [f["name"] for f in sent if f.get("table", "") == name and not added.find(f["name"])]
            targets[name] = Target(table.columns, table.name, required, expected, inserts_only=upsert is None)
        return targets

    def clear(self) -> int:
        """Delete every row, children first, and count them."""
        own = {table.sql for table in self.tables.values()}
        deleted = 0
        for table in reversed(self.tables.values()):
            if others := [child for child in table.cascades_to if child not in own]:
                raise OptionError(
                    f"Replacing {table.name} would delete or change rows of {others[0]}. Use mode='upsert'."
                )
            try:
                deleted += self.db.clear(table)
            except Refused as refusal:
                raise OptionError(f"{table.name} cannot be emptied: {refusal}. Use mode='upsert'.") from None
        return deleted

    def _keys(self, name: str, table: Table) -> list[str]:
        given = self.feed.conflict_fields
        wanted = (given.get(name) if isinstance(given, dict) else given) or table.primary_key
        if not wanted:
            raise OptionError(f"An upsert needs a key, and {table.name} has no primary key. Set conflict_fields.")
        names = Names(column.name for column in table.columns)
        if unknown := [key for key in wanted if not names.find(key)]:
            raise OptionError(f"{table.name} has no column {listed(unknown)} for conflict_fields.")
        return [names.find(key) or key for key in wanted]
