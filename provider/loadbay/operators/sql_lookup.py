"""Joins a query's answers to another reader's records."""

from contextlib import closing
from typing import Any

from airflow.sdk import Context

from loadbay.operators.source import FILES_ONLY, SOURCE_MODELS, SourceOperator, database
from loadbay.options.errors import OptionError
from loadbay.options.input import Input
from loadbay.options.sources import Lookup, SqlQuery


class SqlLookupOperator(SourceOperator):
    """For each of `records`, run `sql` with its fields bound, and join the answers in the records' order."""

    models = (*SOURCE_MODELS, SqlQuery, Lookup)
    without = (*FILES_ONLY, "timezone", "table", "log_plan", "count_rows")
    template_fields_renderers = {"sql": "sql"}

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.outputs.lookup import joined_documents
        from loadbay.sources.sql.responder import SqlResponder

        if not {"records", "sql"} <= set(self.given_options):
            raise OptionError("A lookup needs records and sql.")
        query, lookup = self.build(SqlQuery), self.build(Lookup)
        with self.reader(self.build(Input), context) as reader:
            with closing(SqlResponder(database(query.conn_id), query)) as responder:
                documents = joined_documents(responder, lookup, reader)
            return self.store(reader, documents, context)
