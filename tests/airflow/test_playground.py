"""The Compose file's sample data and the example DAGs, on the tests' own servers."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.servers.mongo import mongo_connection
from tests.servers.sftp import running_sftp
from tests.support.airflow import EXAMPLES
from tests.support.processes import program, server_folder

# One process runs them all, since each start of Airflow takes seconds.
RUN_ALL = """
import sys
from airflow.dag_processing.dagbag import DagBag
dags = DagBag().dags
for dag_id in sys.argv[1:]:
    dags[dag_id].test()
"""
TABLES = {
    "acme.orders": ("acme_orders", 7),
    "bank_file": ("ach_entries", 1),
    "first_load": ("orders", 3),
    "lookup_join": ("named_orders", 3),
    "mongo_to_sql": ("paid_orders", 1),
    "partner_feed": ("crm.customers", 1),
    "sql_to_sql": ("orders", 3),
    "workbook": ("store_sales", 1),
}


@pytest.fixture
def own_sftp():
    """Relative paths start at its root."""
    with running_sftp() as server:
        yield server


@pytest.fixture
def data():
    with server_folder() as folder:
        yield folder
        subprocess.run([program("gpgconf"), "--homedir", folder / "keys", "--kill", "gpg-agent"], check=True)


def test_the_examples_load_the_samples(airflow, postgres_bay, postgres_server, mongo, own_sftp, data):
    db, dags = postgres_bay.db, airflow.home / "dags"
    db.sql("CREATE DATABASE playground_shop")
    shutil.copytree(EXAMPLES, dags, dirs_exist_ok=True)
    for file in dags.glob("*.py"):
        file.write_text(file.read_text().replace('"/data/', f'"{data}/').replace('"/upload"', '"upload"'))
    (own_sftp.root / "out").mkdir()
    airflow.connect("dwh", db.url.replace("postgresql:", "postgres:"))
    airflow.connect("our_key", {"conn_type": "pgp", "extra": {"homedir": str(data / "keys")}})
    airflow.connect("shop", f"{postgres_server}/playground_shop".replace("postgresql:", "postgres:"))
    airflow.connect("mongo", mongo_connection(mongo))
    airflow.connect("acme_sftp", own_sftp.connection)

    for arguments in ([EXAMPLES.parent / "docker/samples.py", data], ["-c", RUN_ALL, *TABLES]):
        subprocess.run([sys.executable, *arguments], env=os.environ | airflow.environment, check=True)

    assert airflow.sql("SELECT dag_id, state FROM dag_run ORDER BY 1") == [(dag_id, "success") for dag_id in TABLES]
    assert {table: db.sql(f"SELECT count(*) FROM {table}")[0][0] for table, _ in TABLES.values()} == dict(
        TABLES.values()
    )
