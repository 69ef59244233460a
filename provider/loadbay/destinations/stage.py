"""A temporary table that holds one table's converted rows, and the SQL that merges them into it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from loadbay.destinations.base import Destination, Refused
from loadbay.destinations.key_hashes import KeyHashes
from loadbay.destinations.table import Column, Table
from loadbay.options.errors import DataError
from loadbay.options.types import Type
from loadbay.records.batch import Reject
from loadbay.records.codes import Code

NUMBER, ROOT = "loadbay_number", "loadbay_root"


@dataclass(frozen=True)
class Upsert:
    keys: list[str]
    version: str | None = None
    on_duplicate: str = "reject"
    uncompared: list[str] = field(default_factory=list)
    """Columns that are written with a change, but are not one themselves."""


class Stage:
    """In SQL the stage is `s` and the table is `t`."""

    def __init__(self, db: Destination, table: Table, names: list[str], upsert: Upsert | None, in_family: bool) -> None:
        self.db, self.table, self.names, self.upsert = db, table, names, upsert
        self.unit = ROOT if in_family else NUMBER
        """The column that numbers what is loaded or rejected together."""
        self.keys = KeyHashes(table, upsert.keys if upsert else [])
        self._columns = {column.name: column for column in table.columns}
        own = [Column(name, Type("integer")) for name in dict.fromkeys([NUMBER, self.unit])]
        key = upsert.keys if upsert else table.primary_key
        keys = [[self.unit], key] if key and set(key) <= set(names) else [[self.unit]]
        self.rows = db.create_temporary([self._columns[name] for name in names] + own, keys)
        self.refused: list[Reject] = []
        """The rows that the stage itself could not hold."""

    def fill(self, frames: Iterable[pl.DataFrame]) -> None:
        frames = map(self._without_misfits, frames)
        if self.db.stages_everything:
            self.db.write(self.rows, frames)
        else:
            for frame in frames:
                self._fill_or_halve(frame)

    def _without_misfits(self, frame: pl.DataFrame) -> pl.DataFrame:
        for name in [] if self.table.takes_bulk else self.names:
            if found := self.db.misfits(self._columns[name], frame[name]):
                mask, message = found
                rows = zip(*(frame[column].filter(mask) for column in (NUMBER, self.unit, name)), strict=True)
                self.refused += [
                    Reject(number, Code.CONVERSION, message, column=name, value=value, root=unit)
                    for number, unit, value in rows
                ]
                frame = frame.filter(~mask)
        return frame

    def _fill_or_halve(self, frame: pl.DataFrame) -> None:
        try:
            with self.db.transaction():
                self.db.write(self.rows, [frame])
        except Refused as refusal:
            if frame.height == 1:
                self.refused.append(refusal.of(frame[NUMBER][0])._replace(root=frame[self.unit][0]))
            else:
                self._fill_or_halve(frame.head(frame.height // 2))
                self._fill_or_halve(frame.slice(frame.height // 2))

    def value(self, name: str, row: str = "s") -> str:
        """A staged value, as its column's type."""
        return self.db.unstaged(self._columns[name], f"{row}.{self.db.quote(name)}")

    def select(self, column: str, condition: str = "1 = 1") -> list[int]:
        sql = f"SELECT s.{self.db.quote(column)} FROM {self.rows.sql} s WHERE {condition}"
        return [int(value) for (value,) in self.db.query(sql)]

    def take_out(self, column: str, values: Iterable[int]) -> dict[int, int]:
        """Delete the rows with one of these numbers or roots, and give the unit of each by its number."""
        wanted = pl.Series(column, sorted(set(values)), pl.Int64)
        if wanted.is_empty():
            return {}
        db, quoted = self.db, self.db.quote(column)
        listed = db.create_temporary([Column(column, Type("integer"))], [[column]])
        db.write(listed, [wanted.to_frame()])
        among = f"{quoted} IN (SELECT {quoted} FROM {listed.sql})"
        taken = db.query(f"SELECT {db.quote(NUMBER)}, {db.quote(self.unit)} AS unit FROM {self.rows.sql} WHERE {among}")
        db.execute(f"DELETE FROM {self.rows.sql} WHERE {among}")
        db.drop(listed)
        return {int(number): int(unit) for number, unit in taken}

    def matches(self, names: list[str], theirs: list[str] | None = None, alias: str = "t", row: str = "s") -> str:
        pairs = zip(names, theirs or names, strict=True)
        return " AND ".join(f"{alias}.{self.db.quote(other)} = {self.value(name, row)}" for name, other in pairs)

    @property
    def compared(self) -> list[str]:
        assert self.upsert
        others = [name for name in self.names if name not in self.upsert.keys + self.upsert.uncompared]
        return self._loose_keys + others

    @property
    def _loose_keys(self) -> list[str]:
        """Those that can match a value that is not the same: by a collation, or as 0 does -0."""
        assert self.upsert
        return [key for key in self.upsert.keys if self._columns[key].type.kind in ("text", "float")]

    def merge(self, condition: str) -> Counter[str]:
        """Move the rows that meet the condition into the table, and count them as the database does."""
        if self.upsert is None:
            return Counter(inserted=self._insert(condition))
        db, upsert, source = self.db, self.upsert, f"{self.rows.sql} s"
        same_key, stale, respelled = self.matches(upsert.keys), self._is_stale(), self._differs(self._loose_keys)
        changed = self._differs([name for name in self.compared if name not in upsert.keys])
        state = f"CASE WHEN {stale} THEN 1 WHEN {respelled} THEN 4 WHEN {changed} THEN 2 ELSE 3 END"
        states = f"SELECT {state} AS state FROM {source} JOIN {self.table.sql} t ON {same_key} WHERE {condition}"
        found = {int(k): int(n) for k, n in db.query(f"SELECT state, count(*) FROM ({states}) states GROUP BY state")}
        counts = Counter(superseded=found.get(1, 0), unchanged=found.get(3, 0))
        staged = db.query(f"SELECT count(*) FROM {source} WHERE {condition}")[0][0]
        is_new = f"{condition} AND NOT EXISTS (SELECT 1 FROM {self.table.sql} t WHERE {same_key})"
        if not self.table.is_unique(upsert.keys) and sum(found.values()) + len(self.select(NUMBER, is_new)) > staged:
            raise several_rows(self.table)
        # Setting a key costs index writes, so only the rows that need it do.
        for case, keys in ((2, []), (4, self._loose_keys)):
            if found.get(case):
                values = {name: self.value(name) for name in self.names if name in keys or name not in upsert.keys}
                chosen = f"{condition} AND {state} = {case}"
                counts["updated"] += db.update(self.table, self.rows, values, same_key, chosen)
        if sum(found.values()) < staged:
            counts["inserted"] = self._insert(is_new if found else condition)
        return counts

    def _insert(self, condition: str) -> int:
        values = ", ".join(map(self.value, self.names))
        return self.db.insert(self.table, self.names, f"SELECT {values} FROM {self.rows.sql} s WHERE {condition}")

    def _is_stale(self) -> str:
        if not (name := self.upsert and self.upsert.version):
            return "1 = 0"
        ours, theirs = (
            self.db.magnitude(self._columns[name], v) for v in (self.value(name), f"t.{self.db.quote(name)}")
        )
        return f"{ours} < {theirs}"

    def _differs(self, names: list[str]) -> str:
        db = self.db
        tests = [
            db.differs(*(db.comparable(self._columns[name], v) for v in (self.value(name), f"t.{db.quote(name)}")))
            for name in names
        ]
        return _any_of(tests) if tests else "1 = 0"


def several_rows(table: Table) -> DataError:
    return DataError(
        f"{table.name} has several rows with one key, perhaps in different spellings. "
        "Delete all but one, or set conflict_fields to a unique key."
    )


def _any_of(tests: list[str]) -> str:
    """A balanced tree, since databases limit how deep an expression may be."""
    half = len(tests) // 2
    return f"({_any_of(tests[:half])} OR {_any_of(tests[half:])})" if half else tests[0]
