"""Each engine behind one face, read back through its own driver and not through Loadbay."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import polars as pl
import psycopg
import pytest
from pymysql.constants import CLIENT

from loadbay.destinations import DIALECTS
from loadbay.destinations.duckdb.destination import SETTINGS
from loadbay.destinations.generic.flavors import FLAVORS, STANDARD
from tests.servers.mariadb import mariadb_connection
from tests.support.loading import Bay


class Postgres:
    name = "postgres"

    def __init__(self, request):
        self.url = self.direct_url = request.getfixturevalue("postgres_url")

    def sql(self, statements):
        with psycopg.connect(self.direct_url, autocommit=True) as connection:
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


class Mariadb:
    name = "mariadb"

    def __init__(self, request):
        self.url = request.getfixturevalue("mariadb_url")

    def sql(self, statements):
        settings = "SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES', time_zone = '+00:00'"
        connection = mariadb_connection(self.url, init_command=settings, client_flag=CLIENT.MULTI_STATEMENTS)
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(statements)
            return list(cursor.fetchall()) if cursor.description else None

    def has_table(self, name):
        return (name,) in self.sql("SHOW TABLES")


class Duckdb:
    name = "duckdb"

    def __init__(self, request):
        self.path = request.getfixturevalue("tmp_path") / "test.duckdb"
        self.url = f"duckdb:///{self.path}"

    def sql(self, statements):
        with duckdb.connect(self.path, config=SETTINGS) as connection:
            if (answer := connection.sql(statements)) is None:
                return None
            # Python's own zones, as the driver's need pytz.
            is_zoned = any("TIME ZONE" in str(type_) for type_ in answer.types)
            return pl.DataFrame(answer.to_arrow_table()).rows() if is_zoned else answer.fetchall()

    def has_table(self, name):
        return (name,) in self.sql("SHOW TABLES")


class Odbc(Postgres):
    """The generic destination. Its `url` is a connection id."""

    name = "odbc"

    def __init__(self, request):
        super().__init__(request)
        self.url = request.getfixturevalue("odbc_conn_id")


class Alchemy(Postgres):
    """The generic destination through SQLAlchemy, on an engine that it knows nothing of. It works in-process only."""

    name = "alchemy"

    def __init__(self, request):
        super().__init__(request)
        self.url = self.direct_url.replace("postgresql:", "postgresql+psycopg:")
        patch = request.getfixturevalue("monkeypatch")
        patch.delitem(DIALECTS, "postgresql")
        patch.setitem(FLAVORS, "postgresql", replace(STANDARD, fold=str.lower, types={"decimal": "numeric"}))


ENGINES = {engine.name: engine for engine in (Sqlite, Postgres, Mariadb, Duckdb, Odbc)}


@pytest.fixture(params=ENGINES)
def db(request):
    """Every destination in turn. `@pytest.mark.parametrize("db", ["sqlite"], indirect=True)` narrows it."""
    return (ENGINES | {Alchemy.name: Alchemy})[request.param](request)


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
