import json
from urllib.parse import urlsplit

import pytest

from tests.support.processes import missing

DRIVER = "PostgreSQL Unicode"


@pytest.fixture
def odbc_conn_id(postgres_url, monkeypatch):
    """An Airflow connection of type `odbc` to the database of `postgres_url`. Child processes inherit it."""
    try:
        import pyodbc
    except ImportError:
        missing("unixODBC is not installed")
    if DRIVER not in pyodbc.drivers():
        missing("odbc-postgresql is not installed")
    url = urlsplit(postgres_url)
    connection = {"conn_type": "odbc", "host": url.hostname, "port": url.port, "login": url.username}
    connection |= {"schema": url.path[1:], "extra": {"driver": DRIVER}}
    monkeypatch.setenv("AIRFLOW__PROVIDERS_ODBC__ALLOW_DRIVER_IN_EXTRA", "True")
    monkeypatch.setenv("AIRFLOW_CONN_ODBC_TEST", json.dumps(connection))
    return "odbc_test"
