"""Reads a table's definition from SQLite, where a declared type is only a hint and affinity decides."""

import re
from dataclasses import replace
from itertools import groupby

from loadbay.destinations.base import Destination
from loadbay.destinations.table import Check, Column, ForeignKey, Table, split_name
from loadbay.options.errors import OptionError
from loadbay.options.types import Kind, Type

_KINDS: dict[str, Kind] = {
    "TIMESTAMPTZ|WITH TIME ZONE": "timestamptz", "TIMESTAMP|DATETIME": "timestamp", "^DATE": "date", "^TIME": "time",
    "BOOL": "boolean", "DEC|NUMERIC|NUMBER|MONEY": "decimal", "JSON": "json", "UUID": "uuid", "INT": "integer",
    "CHAR|CLOB|TEXT": "text", "BLOB": "binary", "REAL|FLOA|DOUB": "float",
}  # fmt: skip
# A column with numeric affinity turns text that looks like a number into one, with 15 digits.
_SIXTEEN_DIGITS = r"[1-9](?:\.?[0-9]){14,}\.?[1-9]|[0-9]{16}|\.0{300}"
_NUMBER_LIKE = r"\A\s*(?:[+-]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9.]+[eE][+-]?[0-9]+|0[0-9]+|[0-9]{19,})|\+[0-9]+|-0)\s*\z|\A(?:\s+-?[0-9]+\s*|-?[0-9]+\s+)\z"  # noqa: E501
_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|\w+|\S""", re.DOTALL)


def describe(db: Destination, name: str) -> Table:
    schema, wanted = split_name(name)
    if schema not in (None, "main"):
        raise OptionError(f'SQLite has no schema {schema!r}. For a table with a dot in its name, write "{name}".')
    found = db.query(
        "SELECT name, sql FROM main.sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE", [wanted]
    )
    actual, definition = found[0] if found else (wanted, "")
    table = Table(db.quote(actual) if "." in actual else actual, f"main.{db.quote(actual)}")
    if found:
        _add_columns(db, table, actual, definition)
        _add_constraints(db, table, actual, definition)
    return table


def bare_name(table: Table) -> str:
    return table.sql.removeprefix('main."')[:-1].replace('""', '"')


def words(sql: str) -> list[str]:
    return [token.upper() for token in _TOKEN.findall(sql) if not token.startswith(("--", "/*"))]


def settles_conflicts(db: Destination, table: Table) -> bool:
    """Its own ON CONFLICT clause could drop or replace rows without a word."""
    found = db.query("SELECT sql FROM main.sqlite_schema WHERE type = 'table' AND name = ?", [bare_name(table)])
    return any("CONFLICT" in words(sql) for (sql,) in found)


def _add_columns(db: Destination, table: Table, name: str, definition: str) -> None:
    rows = db.query(
        'SELECT name, type, "notnull", dflt_value IS NOT NULL, pk, hidden FROM pragma_table_xinfo(?)', [name]
    )
    table.primary_key = _primary_key(db, name)
    collations = dict(
        db.query(
            "SELECT x.name, x.coll FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x "
            "WHERE l.\"unique\" AND NOT l.partial AND x.key AND x.coll <> 'BINARY' AND x.name IS NOT NULL",
            [name],
        )
    )
    for column, declared, required, has_default, key, hidden in rows:
        # A stage must hold values, and tell keys apart, as the table does.
        native = "BLOB" if declared.upper() in ("ANY", "") else declared
        native += f" COLLATE {db.quote(collations[column])}" if column in collations else ""
        is_rowid = key and len(table.primary_key) == 1 and declared.upper() == "INTEGER"
        has_default = bool(has_default or (is_rowid and not re.search(r"(?i)without\s+rowid", definition)))
        nullable = not (required or key)
        table.columns.append(Column(column, read_type(declared.upper()), nullable, has_default, bool(hidden), native))


def _add_constraints(db: Destination, table: Table, name: str, definition: str) -> None:
    if table.primary_key:
        table.unique["PRIMARY KEY"] = table.primary_key
    indexed = db.query(
        "SELECT l.name, coalesce(i.name, '') FROM pragma_index_list(?) l, pragma_index_info(l.name) i "
        "WHERE l.\"unique\" AND NOT l.partial AND l.origin <> 'pk' ORDER BY l.name, i.seqno",
        [name],
    )
    for _, rows in groupby(indexed, lambda row: row[0]):
        if all(columns := [row[1] for row in rows]):
            table.unique[f"UNIQUE ({', '.join(columns)})"] = columns
    links = db.query(
        'SELECT id, "table", "from", coalesce("to", \'\') FROM pragma_foreign_key_list(?) ORDER BY id, seq', [name]
    )
    for (_, parent), group in groupby(links, lambda row: row[:2]):
        own, theirs = ([*names] for names in zip(*(row[2:] for row in group), strict=True))
        parent = next(
            iter(db.query("SELECT name FROM sqlite_schema WHERE name = ? COLLATE NOCASE", [parent])), [parent]
        )[0]
        theirs = theirs if all(theirs) else _primary_key(db, parent)
        is_deferred = "DEFERRED" in definition.upper()
        table.foreign_keys.append(ForeignKey(f"to {parent}", own, f"main.{db.quote(parent)}", theirs, is_deferred))
    children = db.query(
        "SELECT DISTINCT s.name FROM sqlite_schema s, pragma_foreign_key_list(s.name) f WHERE s.type = 'table' "
        "AND f.\"table\" = ? COLLATE NOCASE AND f.on_delete NOT IN ('NO ACTION', 'RESTRICT')",
        [name],
    )
    table.cascades_to = [f"main.{db.quote(child)}" for (child,) in children]
    triggers = "SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
    table.rewrites_rows = bool(db.query(triggers, [name]))
    if "COLLATE" not in definition.upper():  # A stage would compare by other rules.
        table.checks = _checks(definition, [column.name for column in table.columns])


def _primary_key(db: Destination, name: str) -> list[str]:
    return [column for (column,) in db.query("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name])]


def _checks(definition: str, columns: list[str]) -> list[Check]:
    """SQLite keeps CHECK constraints only as text."""
    tokens, checks = list(_TOKEN.finditer(definition)), []
    for at, token in enumerate(tokens):
        if token[0].upper() != "CHECK":
            continue
        depth, words = 0, set()
        for inner in tokens[at + 1 :]:
            depth += {"(": 1, ")": -1}.get(inner[0], 0)
            words.add(inner[0].strip('"`[]').lower())
            if not depth:
                break
        condition = definition[token.end() : inner.end()].strip()
        name = tokens[at - 1][0].strip('"`[]') if tokens[at - 2][0].upper() == "CONSTRAINT" else condition[1:-1]
        if "." not in words:
            checks.append(Check(name, condition, [column for column in columns if column.lower() in words]))
    return checks


def read_type(declared: str) -> Type:
    kind: Kind = next((kind for pattern, kind in _KINDS.items() if re.search(pattern, declared)), "text")
    sizes = [int(size) for size in re.findall("[0-9]+", declared.partition("(")[2])]
    type_ = Type(kind, length=sizes[0] if kind == "text" and sizes else None)
    if kind == "decimal" and sizes:
        type_ = Type(kind, precision=sizes[0], scale=(sizes[1:] or [0])[0])
    if kind == "float":
        return replace(type_, altered="NaN")
    keeps_text = "INT" not in declared and re.search("CHAR|CLOB|TEXT|BLOB|^$|^ANY$", declared)
    if keeps_text or kind not in ("decimal", "text", "json"):
        return type_
    return replace(type_, altered=_SIXTEEN_DIGITS if kind == "decimal" else _NUMBER_LIKE)
