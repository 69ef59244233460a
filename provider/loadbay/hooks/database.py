"""Any common.sql connection, as a destination or a source."""

import json
from contextlib import closing
from urllib.parse import quote, urlencode

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import BaseHook, Connection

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
        if dialect in ("mysql", "mariadb"):
            return Database(dialect, _mysql_url(connection))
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
        return Database(dialect, connect=hook.get_conn, engine=hook.get_sqlalchemy_engine)


def _mysql_url(connection: Connection) -> str:
    """For PyMySQL, whichever driver the MySQL provider would take."""
    extra = connection.extra_dejson
    if extra.get("iam"):
        raise OptionError(f"The connection {connection.conn_id!r} uses IAM, and Loadbay needs a password for MySQL.")
    tls = json.loads(tls) if isinstance(tls := extra.get("ssl") or {}, str) else tls
    options = {f"ssl_{name}": tls.get(name) or extra.get(f"ssl_{name}") for name in ("ca", "cert", "key")}
    options["unix_socket"] = extra.get("unix_socket")
    if (mode := str(extra.get("ssl_mode", "")).upper()) in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
        options["ssl_verify_identity"] = str(mode != "VERIFY_CA")
    user, password, schema = (
        quote(v or "", safe="") for v in (connection.login, connection.password, connection.schema)
    )
    host = connection.host or "localhost"
    query = urlencode({name: value for name, value in options.items() if value})
    return (
        f"mysql://{user}:{password}@{f'[{host}]' if ':' in host else host}:{connection.port or 3306}/{schema}?{query}"
    )
