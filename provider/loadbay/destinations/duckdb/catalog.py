"""Reads a table's definition from DuckDB."""

import re

from loadbay.destinations.base import Destination
from loadbay.destinations.table import Check, Column, ForeignKey, Table, split_name
from loadbay.options.types import TEXT, Type

_TYPES = {
    "VARCHAR": TEXT, "BOOLEAN": Type("boolean"), "DATE": Type("date"), "TIME": Type("time"), "BLOB": Type("binary"),
    "UUID": Type("uuid"), "JSON": Type("json"), "FLOAT": Type("float", bits=32), "DOUBLE": Type("float"),
    "TINYINT": Type("integer", bounds=(-128, 127)), "SMALLINT": Type("integer", bits=16),
    "INTEGER": Type("integer", bits=32), "BIGINT": Type("integer"), "HUGEINT": Type("decimal", precision=38, scale=0),
    "UTINYINT": Type("integer", bounds=(0, 2**8 - 1)), "USMALLINT": Type("integer", bounds=(0, 2**16 - 1)),
    "UINTEGER": Type("integer", bounds=(0, 2**32 - 1)), "TIMESTAMP WITH TIME ZONE": Type("timestamptz"),
    "TIMESTAMP": Type("timestamp"), "TIMESTAMP_S": Type("timestamp", fraction=0),
    "TIMESTAMP_MS": Type("timestamp", fraction=3),
    "TIMESTAMP_NS": Type("timestamp", altered=r"\A(?:0|1[0-5]|16[0-7]|226[2-9]|22[7-9]|2[3-9]|[3-9])"),
}  # fmt: skip
_OURS = "database_name = current_database() AND lower(schema_name) = lower(?) AND lower(table_name) = lower(?)"
_COLUMNS = f"""SELECT schema_name, table_name, column_name, data_type, is_nullable, column_default IS NOT NULL,
is_generated FROM duckdb_columns() WHERE {_OURS} ORDER BY column_index"""
_CONSTRAINTS = f"""SELECT constraint_type, constraint_name, constraint_column_names, expression, referenced_table,
referenced_column_names FROM duckdb_constraints() WHERE {_OURS}"""
_INDEXES = f"SELECT index_name, expressions FROM duckdb_indexes() WHERE is_unique AND {_OURS}"


def describe(db: Destination, name: str) -> Table:
    schema, bare = split_name(name)
    columns = db.query(_COLUMNS, [schema or "main", bare])
    names = columns[0][:2] if columns else (schema or "main", bare)
    # The database's name goes first, as a schema may have the same one.
    sql = ".".join(map(db.quote, [db.query("SELECT current_database()")[0][0], *names]))
    table = Table(".".join(db.quote(part) if "." in part else part for part in names), sql)
    for *_, column, native, nullable, has_default, is_computed in columns:
        table.columns.append(Column(column, _type(native), nullable, has_default, is_computed, native))
    if table.exists:
        _add_constraints(db, table, names)
    return table


def is_cast(native: str) -> bool:
    """Its values are sent as text, which DuckDB may round or cut on the way."""
    return native not in _TYPES and not re.fullmatch(r"(?s)(DECIMAL|ENUM)\(.*\)", native)


def is_nested(native: str) -> bool:
    return native.endswith("]") or native.startswith(("STRUCT", "MAP"))


def _add_constraints(db: Destination, table: Table, names: tuple[str, ...]) -> None:
    cast = {column.name for column in table.columns if is_cast(column.native)}
    for kind, name, columns, condition, parent, parent_columns in db.query(_CONSTRAINTS, names):
        if kind in ("PRIMARY KEY", "UNIQUE"):
            table.unique[name] = columns
        if kind == "PRIMARY KEY":
            table.primary_key = columns
        if kind == "CHECK" and cast.isdisjoint(columns):
            table.checks.append(Check(name, condition, list(dict.fromkeys(columns))))
        if kind == "FOREIGN KEY":
            parent_sql = table.sql.removesuffix(db.quote(names[1])) + db.quote(parent)
            table.foreign_keys.append(ForeignKey(name, columns, parent_sql, parent_columns))
    for name, expressions in db.query(_INDEXES, names):
        if set(columns := expressions[1:-1].split(", ")) <= {column.name for column in table.columns}:
            table.unique[name] = columns
    table.takes_bulk = not cast


def _type(native: str) -> Type:
    if is_cast(native):
        return Type("json") if is_nested(native) else TEXT
    if native.startswith("ENUM"):
        return Type("text", labels=tuple(text.replace("''", "'") for text in re.findall("'((?:[^']|'')*)'", native)))
    return _TYPES.get(native) or Type.parse(native)
