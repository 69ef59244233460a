"""Reflects through ODBC's catalog functions, which every driver has."""

import re
from itertools import groupby
from typing import Any

import pyodbc
from sqlalchemy.dialects import registry
from sqlalchemy.engine.default import DefaultDialect

from loadbay.destinations.generic.link import Link
from loadbay.destinations.generic.types import read_type
from loadbay.destinations.table import Column, ForeignKey, Table

_DIALECTS = {"PostgreSQL": "postgresql", "Microsoft SQL Server": "mssql", "Oracle": "oracle"}
_CURRENT_SCHEMA = {
    "postgresql": "SELECT current_schema()",
    "mssql": "SELECT SCHEMA_NAME()",
    "oracle": "SELECT sys_context('userenv', 'current_schema') FROM dual",
}
_NO_ACTION, _RESTRICT, _UNLIMITED = 3, 1, 1 << 20


class OdbcLink(Link):
    paramstyle, error = "qmark", pyodbc.Error

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        connection.autocommit = False
        engine = _DIALECTS.get(connection.getinfo(pyodbc.SQL_DBMS_NAME))
        self.dialect = registry.load(engine)() if engine else DefaultDialect()
        self._schema = connection.execute(_CURRENT_SCHEMA[engine]).fetchval() if engine else None

    def reflect(self, schema: str | None, name: str) -> Table:
        schema = schema or self._schema
        table, cursor = self.named(schema, name), self.connection.cursor()
        # The names are patterns, in which _ matches any character.
        rows = [row for row in cursor.columns(name, schema=schema) if row[2] == name and schema in (None, row[1])]
        if not rows:
            return table
        natives = self._postgres_types(table) if self.dialect.name == "postgresql" else {}
        for row in rows:
            native = natives.get(row[3]) or _native(row[5], row[6], row[8])
            has_default = row[12] is not None or bool(re.search("identity|serial", row[5]))
            table.columns.append(
                Column(row[3], read_type(native, self.dialect.name), row[10] != 0, has_default, native=native)
            )
        table.primary_key = [row[3] for row in sorted(cursor.primaryKeys(name, schema=schema), key=lambda row: row[4])]
        names = {column.name for column in table.columns}
        for index, group in groupby(cursor.statistics(name, schema=schema, unique=True).fetchall(), lambda r: r[5]):
            parts = list(group)
            # The driver for PostgreSQL does not say which indexes are partial.
            is_whole = not natives or [part[8] for part in parts] == table.primary_key
            if index and is_whole and all(part[8] in names and not part[12] for part in parts):
                table.unique[index] = [part[8] for part in parts]
        self._add_foreign_keys(table, schema, name)
        return table

    def _add_foreign_keys(self, table: Table, schema: str | None, name: str) -> None:
        cursor = self.connection.cursor()
        links = sorted(cursor.foreignKeys(foreignTable=name, foreignSchema=schema), key=lambda r: (r[11] or "", r[8]))
        for (key, *parent), group in groupby(links, lambda row: (row[11], row[1], row[2])):
            own, theirs = ([*names] for names in zip(*((row[7], row[3]) for row in group), strict=True))
            table.foreign_keys.append(ForeignKey(key, own, self.named(*parent).sql, theirs))
        children = cursor.foreignKeys(table=name, schema=schema)
        table.cascades_to = [self.named(r[5], r[6]).sql for r in children if r[10] not in (_NO_ACTION, _RESTRICT)]

    def _postgres_types(self, table: Table) -> dict[str, str]:
        """Its driver makes up sizes for the types that have none."""
        sql = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = CAST(? AS regclass)"
        return dict(map(tuple, self.connection.execute(sql, table.sql)))


def _native(name: str, size: int | None, digits: int | None) -> str:
    """The type as CREATE TABLE writes it."""
    name = name.replace("() identity", "").removesuffix(" identity")
    if "(" in name:
        return name
    if re.search("(?i)char|binary$|^raw", name):
        return f"{name}({size if size and size < _UNLIMITED else 'max'})"
    if name.lower() in ("numeric", "decimal", "number") and size and digits is not None:
        return f"{name}({size},{digits})"
    return f"{name}({digits or 0})" if name.lower() in ("time", "timestamp", "datetime2", "datetimeoffset") else name
