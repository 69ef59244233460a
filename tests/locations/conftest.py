"""Every kind of location, each on a real server."""

import os
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from loadbay.hooks.connections import AirflowConnections
from loadbay.read.connections import Locations
from tests.servers.ftp import running_pyftpdlib, running_vsftpd
from tests.support.databases import Sqlite
from tests.support.loading import Bay, write

KINDS = [
    "local",
    "repository",
    "sftp",
    "ftp",
    "ftp-no-mlsd",
    "ftp-list-only",
    "ftps",
    "vsftpd",
    "implicit",
    "url",
    "s3",
]
_LACKS = {
    "ftp": (),
    "ftps": (),
    "ftp-no-mlsd": ("MLSD", "MLST"),
    "ftp-list-only": ("MLSD", "MLST", "MDTM", "SIZE", "FEAT"),
}


@dataclass
class Place:
    """A location, and a way to its files that does not go through it."""

    kind: str
    conn_id: str | None
    base: str
    root: Path | None = None
    bucket: object = None
    location: object = None

    def path(self, name):
        return f"{self.base}/{name}"

    def put(self, name, content, modified=None):
        if self.bucket:
            self.bucket.put(name, content)
        else:
            os.utime(write(self.root / name, content), modified and (modified, modified))
        return self.path(name)

    def files(self):
        if self.bucket:
            return {key: self.bucket.get(key) for key in self.bucket.keys()}  # noqa: SIM118
        return {str(path.relative_to(self.root)): path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("loadbay.files.remote.PAUSES", (0, 0, 0))


@pytest.fixture
def bay(request, tmp_path):
    bay = Bay(Sqlite(request), tmp_path)
    bay.db.sql("CREATE TABLE t (id INTEGER, name TEXT)")
    return bay


@pytest.fixture
def locations():
    with closing(Locations(AirflowConnections())) as locations:
        yield locations


@pytest.fixture
def opened(connect):
    """A new location for a connection, with more extras."""
    with ExitStack() as stack:

        def open_location(connection, **extra):
            connect("partner", connection | {"extra": connection.get("extra", {}) | extra})
            return stack.enter_context(closing(AirflowConnections().location("partner")))

        yield open_location


@pytest.fixture(params=KINDS)
def place(request, tmp_path, connect, locations):
    kind, get = request.param, request.getfixturevalue
    (root := tmp_path / "root").mkdir()
    with ExitStack() as stack:
        if kind == "local":
            place, connection = Place(kind, None, str(root), root), {}
        elif kind == "repository":
            place, connection = Place(kind, "partner", "", root), {"conn_type": kind, "extra": {"root": str(root)}}
        elif kind == "s3":
            server = get("s3_server")
            place, connection = Place(kind, None, server.url("partner"), bucket=server), server.connection
        else:
            if kind in _LACKS:
                certificate = get("certificate") if kind == "ftps" else None
                server = stack.enter_context(running_pyftpdlib(root, certificate, _LACKS[kind]))
            elif kind in ("vsftpd", "implicit"):
                server = stack.enter_context(running_vsftpd(get("certificate"), kind == "implicit"))
            else:
                server = get({"sftp": "sftp_server", "url": "web_server"}[kind])
            base = {"sftp": str(server.root), "vsftpd": str(server.root), "implicit": "."}.get(kind, "")
            place, connection = Place(kind, "partner", base, server.root), server.connection
        connect("partner", connection)
        place.location = stack.enter_context(closing(locations.at(place.path(""), place.conn_id)))
        yield place
