"""The ledger: a row for each file that a load has dealt with, written in the transaction of its rows."""

import json
import uuid
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from loadbay.destinations.base import Destination, Refused
from loadbay.destinations.table import Column
from loadbay.options.errors import OptionError, TransientError
from loadbay.options.types import TEXT, Type
from loadbay.records.codes import Code

VERSION = 1


@dataclass
class Entry:
    target: str
    """The destination table, or several with commas between them."""
    feed: str
    status: str
    """`loaded`, `duplicate`, `superseded`, `failed`, `dismissed`, or `reset`, which voids all before it."""
    path: str = ""
    member: str = ""
    file_size: int = 0
    modified: str = ""
    """The source's change stamp, if it has a precise one."""
    sha256: str = ""
    """Of the plaintext; for a failed file, of the bytes received."""
    file_date: str = ""
    records_read: int = 0
    records_loaded: int = 0
    records_rejected: int = 0
    records_filtered: int = 0
    load_id: str = ""
    run: str = ""
    attempt: int = 1
    sequence: int = 0
    """Rises with each transaction on the target. Clocks play no part in any decision."""
    finished: int = 1
    """0 until the source file has been archived."""
    announced: int = 1
    """0 until a run has reported the load."""
    name_claim: str = field(default_factory=lambda: uuid.uuid4().hex)
    content_claim: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Unique keys. Two runs that take the same file compute the same claims, and only one can commit."""
    recorded_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    version: int = VERSION
    detail: str = "{}"

    @property
    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = json.loads(self.detail)
        return details

    @property
    def label(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    def note(self, **details: Any) -> None:
        self.detail = json.dumps(self.details | details)


class ClaimLost(TransientError):
    """Another run has taken the same file."""


_NAMES = [column.name for column in fields(Entry)]
_MOST_IDS = 500
"""In one statement. Oracle takes 1,000."""
_SHORT = {"target": 400, "id": 32, "name_claim": 64, "content_claim": 64}


class Ledger:
    def __init__(self, db: Destination, name: str) -> None:
        self.db, self.name = db, name
        self.table = db.describe(name)

    def ensure(self) -> None:
        """Create it on first use."""
        if self.table.exists:
            return
        with self.db.transaction():
            self.db.lock(self.table.name, shared=False)
            if not self.db.describe(self.name).exists:
                columns = [_column(c.name, c.type) for c in fields(Entry)]
                self.db.create(self.table, columns, [["target", "id"], ["name_claim"], ["content_claim"]])
        self.table = self.db.describe(self.name)

    def entries(self, target: str | None = None) -> list[Entry]:
        """Oldest first."""
        if not self.table.exists:
            return []
        if not {column.name for column in self.table.columns}.issuperset(_NAMES):
            raise OptionError(f"{self.table.name} is not a Loadbay ledger. Set ledger_table to another name.")
        where, parameters = (f" WHERE {self._is('target', 1)}", [target]) if target else ("", [])
        rows = self.db.query(f"SELECT {self.db.quoted(_NAMES)} FROM {self.table.sql}{where}", parameters)
        entries = [Entry(*("" if value is None else value for value in row)) for row in rows]  # type: ignore[arg-type]
        if any(entry.version > VERSION for entry in entries):
            raise OptionError(f"{self.table.name} was written by a newer Loadbay. Upgrade this worker.")
        return sorted(entries, key=lambda entry: (entry.sequence, entry.recorded_at, entry.label))

    def count(self, target: str) -> int:
        return int(
            self.db.query(f"SELECT count(*) FROM {self.table.sql} WHERE {self._is('target', 1)}", [target])[0][0]
        )

    def add(self, entry: Entry) -> None:
        """Waits for a run that holds the same claim, and raises `ClaimLost` if that one commits."""
        values = [getattr(entry, name) for name in _NAMES]
        try:
            self.db.insert(self.table, _NAMES, f"VALUES ({self._markers(1, len(values))})", values)
        except Refused as refusal:
            if refusal.code is Code.UNIQUE:
                raise ClaimLost(f"Another run is loading {entry.label}.") from None
            raise

    def save(self, entry: Entry, *names: str) -> None:
        assignments = ", ".join(self._is(name, at) for at, name in enumerate(names, 1))
        where = f"{self._is('target', len(names) + 1)} AND {self._is('id', len(names) + 2)}"
        values = [getattr(entry, name) for name in (*names, "target", "id")]
        self.db.execute(f"UPDATE {self.table.sql} SET {assignments} WHERE {where}", values)

    def mark_announced(self, target: str, entries: list[Entry]) -> None:
        update = f"UPDATE {self.table.sql} SET {self.db.quote('announced')} = 1 WHERE {self._is('target', 1)}"
        for start in range(0, len(entries), _MOST_IDS):
            ids = [entry.id for entry in entries[start : start + _MOST_IDS]]
            self.db.execute(f"{update} AND {self.db.quote('id')} IN ({self._markers(2, len(ids))})", [target, *ids])

    def _markers(self, first: int, count: int) -> str:
        return ", ".join(map(self.db.marker, range(first, first + count)))

    def _is(self, name: str, position: int) -> str:
        return f"{self.db.quote(name)} = {self.db.marker(position)}"


def _column(name: str, annotation: object) -> Column:
    if name in _SHORT:
        return Column(name, Type("text", length=_SHORT[name]), nullable=False)
    return Column(name, Type("integer") if annotation is int else TEXT, is_long=name == "detail")
