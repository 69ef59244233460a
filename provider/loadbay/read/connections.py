"""How the core reaches connections without knowing Airflow."""

from typing import Any, Protocol
from urllib.parse import urlsplit

from loadbay.destinations import Database
from loadbay.files.local import LocalDisk
from loadbay.files.location import Location

LOCAL = "local"
"""The connection id that stands for the worker's own disk."""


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
        """Where a path lies: at its own URL, else on `conn_id`, else on the default connection."""
        if "://" in path:
            url = urlsplit(path)
            key = LOCAL if url.scheme == "file" else f"{url.scheme}://{url.netloc}"
        else:
            key = conn_id or self._default or LOCAL
        if key not in self._open:
            self._open[key] = self._connections.url_location(path) if "://" in key else self._connections.location(key)
        return self._open[key]

    def is_local(self, path: str, conn_id: str | None = None) -> bool:
        return path.startswith("file://") or ("://" not in path and (conn_id or self._default or LOCAL) == LOCAL)

    def close(self) -> None:
        for location in self._open.values():
            location.close()
