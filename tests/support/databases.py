"""Each engine behind one face, read back through its own driver and not through Loadbay."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.support.loading import Bay


class Postgres:
    name = "postgres"

    def __init__(self, request):
        self.url = request.getfixturevalue("postgres_url")

    def sql(self, statements):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def has_table(self, name):
        return bool(self.sql(f"SELECT 1 FROM pg_tables WHERE tablename = '{name}'"))


class Sqlite:
    name = "sqlite"

    def __init__(self, request):
        self.path = request.getfixturevalue("tmp_path") / "test.db"
        self.url = f"sqlite:///{self.path}"

    def sql(self, statements):
        with closing(sqlite3.connect(self.path, isolation_level=None, timeout=30)) as connection:
            if statements.lstrip().upper().startswith("SELECT"):
                return connection.execute(statements).fetchall()
            connection.executescript(statements)

    def has_table(self, name):
        return bool(self.sql(f"SELECT 1 FROM sqlite_master WHERE name = '{name}'"))


ENGINES = {engine.name: engine for engine in (Sqlite, Postgres)}


@pytest.fixture(params=ENGINES)
def db(request):
    """Every destination in turn. `@pytest.mark.parametrize("db", ["sqlite"], indirect=True)` narrows it."""
    return ENGINES[request.param](request)


@pytest.fixture
def bay(db, tmp_path):
    """An inbox that loads into every destination in turn."""
    return Bay(db, tmp_path)


@pytest.fixture
def sqlite_bay(request, tmp_path):
    return Bay(Sqlite(request), tmp_path)


@pytest.fixture
def postgres_bay(request, tmp_path):
    return Bay(Postgres(request), tmp_path)
