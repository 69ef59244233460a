"""`loadbay infer` for a table or a query."""

from contextlib import closing
from typing import Any

from loadbay.destinations import Database
from loadbay.hooks.connections import AirflowConnections
from loadbay.options.sources import SqlQuery


def describe(source: str, table: str | None, sql: str | None) -> list[dict[str, Any]]:
    """The schema, without reading a row. A column whose type only its values can tell has none."""
    from loadbay.sources.sql import open_engine
    from loadbay.sources.sql.reader import structure

    options = SqlQuery.parse({"conn_id": source, "table": table, "sql": sql})
    database = Database.from_url(source) if "://" in source else AirflowConnections().database(source)
    with closing(open_engine(database)) as engine:
        return [{"name": c.name} | ({"type": str(c.type)} if c.type else {}) for c in structure(engine, options)]
