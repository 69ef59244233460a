"""Reads a table's definition from MySQL or MariaDB."""

import re
from dataclasses import replace
from itertools import groupby

from loadbay.destinations.base import Destination
from loadbay.destinations.mysql.types import read_type
from loadbay.destinations.table import Check, Column, ForeignKey, Table
from loadbay.options.errors import OptionError
from loadbay.options.types import Type

_ENGINE = """SELECT t.engine, e.transactions FROM information_schema.tables t
LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE t.table_schema = \0 AND t.table_name = \0"""
_TRIGGERS = """SELECT 1 FROM information_schema.triggers
WHERE event_object_schema = \0 AND event_object_table = \0 AND action_timing = 'BEFORE'"""
_FOREIGN_KEYS = """SELECT constraint_name, referenced_table_schema, referenced_table_name, column_name,
referenced_column_name FROM information_schema.key_column_usage
WHERE table_schema = \0 AND table_name = \0 AND referenced_table_name IS NOT NULL ORDER BY 1, ordinal_position"""
_CASCADES = """SELECT constraint_schema, table_name FROM information_schema.referential_constraints
WHERE unique_constraint_schema = \0 AND referenced_table_name = \0 AND delete_rule NOT IN ('RESTRICT', 'NO ACTION')"""
_CHECKS = """SELECT constraint_name, check_clause FROM information_schema.check_constraints
WHERE constraint_schema = \0 AND table_name = \0"""


def exists(db: Destination, table: Table, names: list[str]) -> bool:
    found = db.query(_ENGINE, names)
    if found and found[0][1] != "YES":
        raise OptionError(
            f"{table.name} is {found[0][0] or 'a view'}, and a load must be able to roll back. Use an InnoDB table."
        )
    return bool(found)


def add_columns(db: Destination, table: Table) -> None:
    """With SHOW, which also knows temporary tables."""
    rows = db.query(f"SHOW FULL COLUMNS FROM {table.sql}")
    for name, declared, collation, null, _, default, extra, _, comment in rows:
        native = f"{declared} COLLATE {collation}" if collation else declared
        has_default = default is not None or "auto_increment" in extra
        is_computed = bool(re.search("(VIRTUAL|STORED) GENERATED", extra))
        type_ = read_type(declared, collation or "", comment)
        table.columns.append(Column(name, type_, null == "YES", has_default, is_computed, native))
    # LOAD DATA cannot fill a bit, and once it decodes a binary value, it takes a counter's 0 as a call for the next.
    is_binary = any(column.type.kind == "binary" for column in table.columns)
    table.takes_bulk = not any(
        row[1].startswith(("bit", "set")) or (is_binary and "auto_increment" in row[6]) for row in rows
    )
    for index, group in groupby(db.query(f"SHOW INDEX FROM {table.sql}"), lambda row: row[2]):
        parts = list(group)
        if all(not int(part[1]) and part[4] and part[7] is None for part in parts):
            table.unique[index] = [part[4] for part in parts]
    table.primary_key = table.unique.get("PRIMARY", [])


def add_constraints(db: Destination, table: Table, names: list[str], is_mariadb: bool) -> None:
    table.rewrites_rows = bool(db.query(_TRIGGERS, names))
    for (name, *parent), group in groupby(db.query(_FOREIGN_KEYS, names), lambda row: row[:3]):
        own, theirs = ([*columns] for columns in zip(*(row[3:] for row in group), strict=True))
        table.foreign_keys.append(ForeignKey(name, own, ".".join(map(db.quote, parent)), theirs))
    table.cascades_to = [".".join(map(db.quote, child)) for child in db.query(_CASCADES, names)]
    # MySQL gives a check's text with escapes that do not parse again.
    for name, condition in db.query(_CHECKS, names) if is_mariadb else ():
        columns = [column for column in table.columns if db.quote(column.name).lower() in condition.lower()]
        if columns and condition == f"json_valid({db.quote(columns[0].name)})" and not columns[0].type.length:
            table.columns[table.columns.index(columns[0])] = replace(columns[0], type=Type("json"))
        else:
            table.checks.append(Check(name, condition, [column.name for column in columns]))
