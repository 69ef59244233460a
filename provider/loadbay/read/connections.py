"""How the core reaches connections without knowing Airflow."""

import re
from typing import Any, Protocol

from loadbay.destinations import Database
from loadbay.files.local import LocalDisk
from loadbay.files.location import Location, TakesUrls

LOCAL = "local"
"""The connection id that stands for the worker's own disk."""
WEB = ("http", "https")
_URL = re.compile(r"([a-z][a-z0-9+]*)://([^/?#]*@)?([^/?#]*)")


class Connections(Protocol):
    def location(self, conn_id: str) -> Location:
        """A new client for a connection's files."""

    def url_location(self, url: str) -> Location:
        """A new client that takes whole URLs on this one's host as paths."""

    def database(self, conn_id: str) -> Database: ...

    def secret(self, conn_id: str) -> dict[str, Any]:
        """A connection's extras, and its password under `password`."""


class Locations:
    """Opens each location once, so that a task logs in once."""

    def __init__(self, connections: Connections, default: str | None = None) -> None:
        self._connections, self._default = connections, default
        self._open: dict[str, Location] = {LOCAL: LocalDisk()}

    def at(self, path: str, conn_id: str | None = None) -> Location:
        """Where a path lies: on `conn_id`, else on the default connection. A URL of another place lies there."""
        conn_id = conn_id or self._default or LOCAL
        if conn_id not in self._open:
            self._open[conn_id] = self._connections.location(conn_id)
        location, url = self._open[conn_id], _URL.match(path)
        if url is None or (isinstance(location, TakesUrls) and location.serves(path)):
            return location
        scheme, user, host = url.groups()
        # Before an object store's bucket stands a connection id. Credentials on the web are left out of later paths.
        key = LOCAL if scheme == "file" else f"{scheme}://{'' if scheme in WEB else user or ''}{host}"
        if key not in self._open:
            self._open[key] = self._connections.url_location(path)
        return self._open[key]

    def is_local(self, path: str, conn_id: str | None = None) -> bool:
        return self.at(path, conn_id) is self._open[LOCAL]

    def close(self) -> None:
        for location in self._open.values():
            location.close()
