"""Airflow's connections, behind the core's `Connections` protocol. Airflow is imported only when one is used."""

from typing import Any

from loadbay.destinations import Database
from loadbay.files.location import Location
from loadbay.options.errors import OptionError


class AirflowConnections:
    def location(self, conn_id: str) -> Location:
        raise OptionError(f"The connection {conn_id!r} is not of a type that holds files.")

    def url_location(self, url: str) -> Location:
        raise OptionError(f"{url.partition(':')[0]} URLs are not a known place for files.")

    def database(self, conn_id: str) -> Database:
        from loadbay.hooks.database import DatabaseHook

        return DatabaseHook(conn_id).get_conn()

    def secret(self, conn_id: str) -> dict[str, Any]:
        from loadbay.hooks.lookup import get_connection

        connection = get_connection(conn_id)
        return {**connection.extra_dejson, "password": connection.password}
