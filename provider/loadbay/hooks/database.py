"""Any common.sql connection, as a destination or a source."""

from contextlib import closing

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import BaseHook

from loadbay.destinations import Database
from loadbay.hooks.lookup import get_connection
from loadbay.options.errors import OptionError


class DatabaseHook(BaseHook):
    """Takes the credentials and the way to connect from the connection's own provider."""

    def __init__(self, conn_id: str) -> None:
        super().__init__()
        self.conn_id = conn_id

    def get_conn(self) -> Database:
        connection = get_connection(self.conn_id)
        dialect = connection.conn_type or ""
        try:
            hook = connection.get_hook()
        except Exception as error:  # Airflow has no narrower class for an unknown type.
            raise OptionError(
                f"No hook for the connection {self.conn_id!r} of type {dialect!r} ({type(error).__name__}). "
                f"Install its provider, such as Loadbay's [{dialect}] extra."
            ) from None
        if not isinstance(hook, DbApiHook):
            raise OptionError(f"The connection {self.conn_id!r} is of type {dialect!r}, which is not a SQL database.")
        if dialect == "sqlite":
            with closing(hook.get_conn()) as probe:
                return Database(dialect, f"sqlite:///{probe.execute('PRAGMA database_list').fetchone()[2]}")
        return Database(dialect, connect=hook.get_conn)
