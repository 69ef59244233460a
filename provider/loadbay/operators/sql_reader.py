"""Reads a table or a query."""

from contextlib import closing
from typing import Any

from airflow.sdk import Context

from loadbay.hooks.connections import AirflowConnections
from loadbay.operators.source import FILES_ONLY, SOURCE_MODELS, SourceOperator, database
from loadbay.options.input import Input
from loadbay.options.sources import Incremental, SqlQuery


class SqlReaderOperator(SourceOperator):
    """Stream a table or a query from any common.sql connection, whole or from where the last load stopped."""

    models, without = (*SOURCE_MODELS, SqlQuery, Incremental), FILES_ONLY
    template_fields_renderers = {"sql": "sql"}

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.load.marks import committed_mark
        from loadbay.sources.sql import open_engine
        from loadbay.sources.sql.incremental import Cursor
        from loadbay.sources.sql.reader import sql_source

        query, incremental = self.build(SqlQuery), self.build(Incremental)
        with self.reader(self.build(Input), context) as reader:
            cursor = None
            if incremental.cursor_column:
                cursor = Cursor(incremental, *committed_mark(query, incremental, AirflowConnections()))
            with closing(open_engine(database(query.conn_id))) as engine:
                source = sql_source(engine, query, cursor)
                self.log.info("Columns: %s", ", ".join(f"{name} {type_}" for name, type_ in source.types.items()))
                return self.store_source(reader, source, context)
