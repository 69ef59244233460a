import signal
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.processes import free_port, program, server_folder, serving, unprivileged, wait_until


@contextmanager
def running_postgres(*settings):
    """A throwaway server, as the URL that a database's name is added to."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, postgres, ready = (program(name, *folders) for name in ("initdb", "postgres", "pg_isready"))
    user, port = unprivileged("postgres"), free_port()
    with server_folder(user) as folder:
        create = [initdb, "-D", folder / "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(create, check=True, capture_output=True, user=user, cwd=folder)
        command = [postgres, "-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
        command += [f"--{setting}" for setting in settings]
        with serving(command, port, folder / "log", signal.SIGINT, user=user):
            wait_until(lambda: not subprocess.call([ready, "-qh", "127.0.0.1", "-p", str(port)]), "PostgreSQL")
            yield f"postgresql://postgres@127.0.0.1:{port}"


@pytest.fixture(scope="session")
def postgres_server():
    # A zone that no test expects shows any dependence on it.
    with running_postgres("fsync=off", "timezone=Asia/Kathmandu") as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{postgres_server}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
