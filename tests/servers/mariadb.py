import subprocess
import uuid
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pymysql
import pytest

from tests.support.processes import free_port, program, server_folder, serving, unprivileged


@contextmanager
def running_mariadb(*settings):
    """A throwaway server, as the URL that a database's name is added to."""
    install, mariadbd = program("mariadb-install-db"), program("mariadbd")
    user, port = unprivileged("mysql"), free_port()
    with server_folder(user) as folder:
        common = ["--no-defaults", f"--datadir={folder / 'data'}", *(f"--{setting}" for setting in settings)]
        create = [install, *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(create, check=True, capture_output=True, user=user, cwd=folder)
        command = [mariadbd, *common, "--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder / 'socket'}"]
        with serving([*command, "--character-set-server=utf8mb4"], port, folder / "log", user=user):
            yield f"mysql://root@127.0.0.1:{port}"


def mariadb_connection(url, **options):
    """The driver's own connection, which commits each statement."""
    parts = urlsplit(url)
    return pymysql.connect(
        host=parts.hostname, port=parts.port, user=parts.username, database=parts.path[1:], autocommit=True, **options
    )


@pytest.fixture(scope="session")
def mariadb_server():
    # A lax mode and a zone that no test expects show any dependence on them.
    quick = ("innodb-flush-log-at-trx-commit=0", "innodb-flush-method=nosync", "debug-no-sync")
    with running_mariadb(*quick, "innodb-log-file-size=16M", "sql-mode=", "default-time-zone=+05:45") as url:
        yield url


@pytest.fixture
def mariadb_url(mariadb_server):
    """An empty database."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    with closing(mariadb_connection(mariadb_server)) as connection:
        connection.query(f"CREATE DATABASE {name}")
        yield f"{mariadb_server}/{name}"
        connection.query(f"DROP DATABASE {name}")
