"""Reading on from a mark. It holds the last cursor value and prints of the rows that had it, since more can follow."""

import hashlib
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from loadbay.options.errors import DataError, OptionError
from loadbay.options.sources import Incremental
from loadbay.options.types import Kind, Type
from loadbay.records.convert import convert_values
from loadbay.records.names import Names, listed
from loadbay.records.render import as_text, without_padding
from loadbay.sources.sql.engine import Engine, Selected
from loadbay.sources.sql.query import Query
from loadbay.sources.sql.sqlite import Sqlite

_MOST_PRINTS = 2000
_KINDS = ("integer", "decimal", "date", "timestamp", "timestamptz")


class Ties:
    """The rows that share one cursor value: each one's print while they are few, and always their count and sum."""

    def __init__(self, value: str) -> None:
        self.value, self.count, self.sum = value, 0, 0
        self.prints: list[str] = []

    def add(self, prints: list[str]) -> None:
        self.count += len(prints)
        self.sum += sum(int(own, 16) for own in prints)
        self.prints = self.prints + prints if self.count <= _MOST_PRINTS else []

    def as_dict(self) -> dict[str, Any]:
        return {"value": self.value, "count": self.count, "sum": str(self.sum), "prints": " ".join(sorted(self.prints))}


class Cursor:
    """One incremental read. The rows must pass through `unseen` in the order of the query."""

    def __init__(self, options: Incremental, name: str, before: dict[str, Any] | None) -> None:
        self.options, self.before = options, before
        self.state = {"name": name, "before": before, "after": before, "overlaps": options.cursor_overlap is not None}
        self._known = Counter(before["prints"].split() if before else ())
        self._at_mark, self._new_at_mark, self._nulls = Ties(""), 0, 0
        self._last: Ties | None = None

    def query(self, engine: Engine, query: Query, columns: list[Selected], primary_key: list[str]) -> Query:
        by_name = {column.name: column for column in columns}
        self.column, *key = (_find(name, by_name) for name in (self.options.cursor_column, *self.options.cursor_key))
        self._as_stored = isinstance(engine, Sqlite)
        self._is_unique = [self.column] in (key, primary_key)
        self.key = key or list(by_name)
        # A column that the source gains later must not make the rows at the mark look new.
        compares = self.before and self._skips_seen and not self._is_unique
        self._old_key = [_find(name, by_name) for name in self.before["key"]] if self.before and compares else self.key
        if self.before and self.before["column"] != self.column:
            raise OptionError(
                f"The mark {self.state['name']!r} is on {self.before['column']!r}. Set a new cursor_name."
            )
        self._check_type(by_name[self.column].type)
        column, start = f"q.{engine.quote(self.column)}", self._start()
        where = "" if start is None else f"WHERE {column} >= :loadbay_mark OR {column} IS NULL "
        return engine.exact(query, columns, f"{where}ORDER BY {column}", loadbay_mark=start)

    def unseen(self, frame: pl.DataFrame, type_: Type | None) -> pl.DataFrame:
        self._check_type(type_)
        self._nulls += frame[self.column].null_count()
        frame = frame.filter(frame[self.column].is_not_null())
        if frame.is_empty() or type_ is None:
            return frame
        dtype = frame[self.column].dtype
        stored: Kind = "integer" if dtype.is_integer() else "float" if dtype.is_float() else "text"
        self._kind = stored if self._as_stored else type_.kind
        values = self._spelled(frame[self.column])
        if self._last is None or self._last.value != values[-1]:
            self._last = Ties(values[-1])
        self._last.add(_prints(frame.filter(values == values[-1]), self.key))
        if not self._skips_seen or not self.before:
            return frame
        rows = (values == self.before["value"]).arg_true()
        seen = rows.filter(pl.Series(self._were_seen(_prints(frame[rows], self._old_key)), dtype=pl.Boolean))
        return frame.filter(pl.repeat(True, frame.height, eager=True).scatter(seen, False))

    def finish(self) -> None:
        if self._nulls:
            raise DataError(
                f"{self._nulls:,} row(s) have no value in the cursor column {self.column!r}, so no read could tell "
                "whether they are new. Fill it, or use a query that gives them a value or leaves them out."
            )
        if self._skips_seen and self.before and not self._is_unique:
            self._check_ties(self.before)
        if self._last and not (self.before and self._is_before(self._last.value, self.before)):
            how = {"column": self.column, "kind": self._kind, "key": self.key, "keyed": bool(self.options.cursor_key)}
            self.state["after"] = self._last.as_dict() | how

    @property
    def _skips_seen(self) -> bool:
        return bool(self.before and not self.state["overlaps"])

    def _is_before(self, value: str, mark: dict[str, Any]) -> bool:
        """An overlap can find only rows below the mark, which must not move back."""
        return bool(self.state["overlaps"] and _parsed(value, mark["kind"]) < _parsed(mark["value"], mark["kind"]))

    def _were_seen(self, prints: list[str]) -> list[bool]:
        self._at_mark.add(prints)
        if self._is_unique or (self.before and self.before["count"] > _MOST_PRINTS):
            return [True] * len(prints)
        seen = []
        for own in prints:
            seen.append(self._known[own] > 0)
            self._known[own] -= seen[-1]
        self._new_at_mark += seen.count(False)
        return seen

    def _check_ties(self, mark: dict[str, Any]) -> None:
        now = self._at_mark
        if mark["count"] > _MOST_PRINTS and now.count and (now.count, str(now.sum)) != (mark["count"], mark["sum"]):
            raise DataError(
                f"{mark['count']:,} rows shared the last value of {self.column!r}, too many to remember each, and now "
                f"{now.count:,} do, not all the same. Load by upsert with cursor_overlap=0, or use a finer column."
            )
        if self._new_at_mark and self._known.total() and not mark["keyed"]:
            raise DataError(
                f"Of the rows with the last value of {self.column!r}, {self._known.total():,} are gone and "
                f"{self._new_at_mark:,} are new, so they may be the same rows, changed. If the column is unique, "
                "name it as cursor_key; otherwise load by upsert with cursor_overlap=0."
            )

    def _start(self) -> Any:
        if self.before is None:
            return self.options.cursor_start
        value, overlap = _parsed(self.before["value"], self.before["kind"]), self.options.cursor_overlap
        if not overlap:
            return value
        if isinstance(value, str):
            raise OptionError(f"{self.column!r} is stored as text, so cursor_overlap can only be 0.")
        if isinstance(value, date):
            return value - timedelta(seconds=overlap if isinstance(value, datetime) else -(-overlap // 86400) * 86400)
        return value - type(value)(str(overlap) if isinstance(value, Decimal) else overlap)

    def _spelled(self, values: pl.Series) -> pl.Series:
        """One text for each value, however the database prints it."""
        text = as_text(values if self._as_stored else convert_values(values, Type(self._kind)))
        if text.has_nulls():
            raise DataError(f"{text.null_count():,} value(s) of {self.column!r} are not of its type. Leave them out.")
        return without_padding(text) if self._kind == "decimal" else text

    def _check_type(self, type_: Type | None) -> None:
        if type_ and type_.kind not in _KINDS and not self._as_stored:
            raise OptionError(
                f"{self.column!r} is of type {type_}. A cursor is an exact number, a date or a timestamp."
            )


def _find(name: str | None, columns: dict[str, Selected]) -> str:
    if found := Names(columns).find(name or ""):
        return found
    raise OptionError(f"The source has no column {name!r}, which the cursor needs. It has {listed(columns)}.")


def _parsed(value: str, kind: str) -> Any:
    if kind == "timestamptz":
        return datetime.fromisoformat(value).astimezone(UTC)
    parsers = {"integer": int, "decimal": Decimal, "float": float, "date": date.fromisoformat}
    return (parsers | {"timestamp": datetime.fromisoformat}).get(kind, str)(value)  # type: ignore[operator]


def _prints(frame: pl.DataFrame, key: list[str]) -> list[str]:
    rows = pl.DataFrame([as_text(frame[name]) for name in key]).iter_rows()
    return [hashlib.sha256(repr(row).encode()).hexdigest()[:16] for row in rows]
