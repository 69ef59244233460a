"""Airflow's connections, behind the core's `Connections` protocol. Airflow is imported only when one is used."""

from typing import Any

from loadbay.destinations import Database
from loadbay.files.location import Location
from loadbay.read.connections import WEB


class AirflowConnections:
    def location(self, conn_id: str) -> Location:
        from loadbay.hooks.locations import hook_for

        return hook_for(conn_id).get_conn()

    def url_location(self, url: str) -> Location:
        if url.partition(":")[0] in WEB:
            from loadbay.files.web import Web

            return Web(url)
        from loadbay.hooks.object_storage import open_object_storage

        return open_object_storage(url)

    def database(self, conn_id: str) -> Database:
        from loadbay.hooks.database import DatabaseHook

        return DatabaseHook(conn_id).get_conn()

    def secret(self, conn_id: str) -> dict[str, Any]:
        from loadbay.hooks.lookup import get_connection

        connection = get_connection(conn_id)
        return {**connection.extra_dejson, "password": connection.password}
