import pytest


@pytest.fixture
def keyed(sqlite_bay):
    sqlite_bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, v text CHECK (v <> 'bad'))")
    return sqlite_bay
