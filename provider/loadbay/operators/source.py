"""What the readers of databases, services and scripts share."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from loadbay.destinations import Database
from loadbay.hooks.connections import AirflowConnections
from loadbay.operators.base import refuse_password
from loadbay.operators.identity import task_key
from loadbay.operators.reader import ReaderOperator
from loadbay.options.input import Input
from loadbay.options.notation import Notation

if TYPE_CHECKING:
    from loadbay.outputs.reader import Reader
    from loadbay.sources.base import Source

_SHARED = ("schema", "schema_conn_id", "extra_columns", "on_error", "rejects", "limit", "limits", "timezone")
SOURCE_MODELS = (Input, Notation)
FILES_ONLY = tuple(name for model in SOURCE_MODELS for name in model.model_fields if name not in _SHARED)


class SourceOperator(ReaderOperator):
    """A subclass sets `models = (*SOURCE_MODELS, ItsOptions)` and `without = FILES_ONLY`, and calls `store_source`."""

    def store_source(self, reader: "Reader", source: "Source", context: Context) -> dict[str, Any]:
        """Ask the source once, and store its answer under the name of this task instance."""
        from loadbay.outputs.source import document_of

        document = document_of(source, task_key(context), reader, self.build(Notation, decimal="."))
        return self.store(reader, lambda: (once for once in [document]), context)


def database(conn_id: str) -> Database:
    """By a connection's id, or by a URL with no password."""
    refuse_password(conn_id)
    return Database.from_url(conn_id) if "://" in conn_id else AirflowConnections().database(conn_id)
