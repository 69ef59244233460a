"""Finds, in one query for each constraint, the staged rows that a table is certain to refuse."""

from collections.abc import Iterator
from typing import NamedTuple

from loadbay.destinations.stage import NUMBER, Stage
from loadbay.destinations.table import ForeignKey
from loadbay.records.codes import Code


class Screen(NamedTuple):
    code: Code
    constraint: str
    columns: list[str]
    sql: str
    """Selects the rows' numbers."""
    repeats: bool = False
    """Taking rows out can leave others without their parent."""


def screens(stage: Stage, group: list[Stage]) -> Iterator[Screen]:
    """Constraints that involve an unsent column, or that a trigger could satisfy, are left to the database."""
    table, db, sent = stage.table, stage.db, set(stage.names)
    if table.rewrites_rows:
        return
    number, source = db.quote(NUMBER), f"{stage.rows.sql} s"
    for check in table.checks:
        if check.columns and sent.issuperset(check.columns):
            values = ", ".join(f"{stage.value(name)} AS {db.quote(name)}" for name in check.columns)
            sql = f"SELECT {number} FROM (SELECT s.{number}, {values} FROM {source}) s WHERE NOT ({check.condition})"
            yield Screen(Code.CHECK, check.name, check.columns, sql)
    for key in table.foreign_keys:
        if sent.issuperset(key.columns) and (screen := _orphans(stage, key, group)):
            yield screen
    unique = {name: columns for name, columns in table.unique.items() if sent.issuperset(columns)}
    if stage.upsert:
        if stage.upsert.version:  # An old row is superseded, whatever its values.
            return
        unique = {name: columns for name, columns in unique.items() if not set(columns) >= set(stage.upsert.keys)}
    for name, columns in unique.items():
        yield Screen(Code.UNIQUE, name, columns, f"SELECT s.{number} FROM {source} WHERE {_taken(stage, columns)}")
    for name, columns in unique.items():
        sql = _repeats(stage, columns, list(unique.values()))
        if stage.upsert:  # The later row may be the one that has these values already.
            is_free = f"NOT EXISTS (SELECT 1 FROM {table.sql} t WHERE {stage.matches(columns)})"
            sql = f"SELECT s.{number} FROM {source} WHERE s.{number} IN ({sql}) AND {is_free}"
        yield Screen(Code.UNIQUE, name, columns, sql)


def _taken(stage: Stage, columns: list[str]) -> str:
    """Another row of the table has these values, and the load does not change them."""
    holder = stage.matches(columns)
    if stage.upsert:
        keys = stage.upsert.keys
        stage.db.expect_lookups(stage.rows, keys)
        change = f"{stage.matches(keys, row='o')} AND CASE WHEN {stage.matches(columns, row='o')} THEN 0 ELSE 1 END = 1"
        holder += f" AND NOT ({stage.matches(keys)}) AND NOT EXISTS (SELECT 1 FROM {stage.rows.sql} o WHERE {change})"
    return f"EXISTS (SELECT 1 FROM {stage.table.sql} t WHERE {holder})"


def _repeats(stage: Stage, columns: list[str], keys: list[list[str]]) -> str:
    """The rows that repeat an earlier one. If that one repeats another key itself, it may go and they may stay."""
    db, number = stage.db, stage.db.quote(NUMBER)

    def turn(key: list[str]) -> str:
        rank = f"row_number() OVER (PARTITION BY {db.quoted(key)} ORDER BY {number})"
        return f"CASE WHEN {_filled(stage, key)} THEN {rank} ELSE 1 END"

    if len(keys) == 1:
        return (
            f"SELECT {number} FROM (SELECT {number}, {turn(columns)} AS turn FROM {stage.rows.sql} s) d WHERE turn > 1"
        )
    stays = f"CASE WHEN {' + '.join(map(turn, keys))} = {len(keys)} THEN {number} END AS loadbay_stays"
    marked = f"SELECT {number}, {db.quoted(columns)}, {stays} FROM {stage.rows.sql} s"
    holder = f"min(loadbay_stays) OVER (PARTITION BY {db.quoted(columns)}) AS holder"
    held = f"SELECT {number}, {holder} FROM ({marked}) s WHERE {_filled(stage, columns)}"
    return f"SELECT {number} FROM ({held}) d WHERE holder < {number}"


def _orphans(stage: Stage, key: ForeignKey, group: list[Stage]) -> Screen | None:
    staged = [other for other in group if other.table.sql == key.parent]
    if any(other.table.rewrites_rows or not set(other.names) >= set(key.parent_columns) for other in staged):
        return None
    for other in staged:
        stage.db.expect_lookups(other.rows, key.parent_columns)
    match = stage.matches(key.columns, key.parent_columns, "p")
    absent = [
        f"NOT EXISTS (SELECT 1 FROM {sql} p WHERE {match})" for sql in (key.parent, *(s.rows.sql for s in staged))
    ]
    condition = " AND ".join([_filled(stage, key.columns), *absent])
    sql = f"SELECT s.{stage.db.quote(NUMBER)} FROM {stage.rows.sql} s WHERE {condition}"
    return Screen(Code.FOREIGN_KEY, key.name, key.columns, sql, repeats=bool(staged))


def _filled(stage: Stage, columns: list[str]) -> str:
    return " AND ".join(f"s.{stage.db.quote(name)} IS NOT NULL" for name in columns)
