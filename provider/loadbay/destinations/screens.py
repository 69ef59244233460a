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
    for name, columns in table.unique.items():
        if stage.upsert is None and sent.issuperset(columns):
            taken = f"EXISTS (SELECT 1 FROM {table.sql} t WHERE {stage.matches(columns)})"
            yield Screen(Code.UNIQUE, name, columns, f"SELECT s.{number} FROM {source} WHERE {taken}")
    # With several keys, the first of two rows may itself be refused, and then the second may stay.
    for name, columns in table.unique.items():
        if stage.upsert is None and len(table.unique) == 1 and sent.issuperset(columns):
            turn = f"row_number() OVER (PARTITION BY {db.quoted(columns)} ORDER BY {number}) AS turn"
            ranked = f"SELECT {number}, {turn} FROM {source} WHERE {_filled(stage, columns)}"
            yield Screen(Code.UNIQUE, name, columns, f"SELECT {number} FROM ({ranked}) ranked WHERE turn > 1")


def _orphans(stage: Stage, key: ForeignKey, group: list[Stage]) -> Screen | None:
    staged = [other for other in group if other.table.sql == key.parent]
    if any(other.table.rewrites_rows or not set(other.names) >= set(key.parent_columns) for other in staged):
        return None
    match = stage.matches(key.columns, key.parent_columns, "p")
    absent = [
        f"NOT EXISTS (SELECT 1 FROM {sql} p WHERE {match})" for sql in (key.parent, *(s.rows.sql for s in staged))
    ]
    condition = " AND ".join([_filled(stage, key.columns), *absent])
    sql = f"SELECT s.{stage.db.quote(NUMBER)} FROM {stage.rows.sql} s WHERE {condition}"
    return Screen(Code.FOREIGN_KEY, key.name, key.columns, sql, repeats=bool(staged))


def _filled(stage: Stage, columns: list[str]) -> str:
    return " AND ".join(f"s.{stage.db.quote(name)} IS NOT NULL" for name in columns)
