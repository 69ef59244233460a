import json
from pathlib import Path

import psycopg
import pytest
import yaml

from tests.servers.postgres import running_postgres
from tests.servers.s3 import S3Server, running_s3
from tests.support.live_airflow import running_airflow
from tests.support.loading import write
from tests.support.processes import server_folder


@pytest.fixture(scope="package")
def data():
    with server_folder() as folder:
        orders = {
            "feed": "acme.orders",
            "path": f"{folder}/acme",
            "file_pattern": "orders_{date:%Y%m%d}.csv",
            "trigger_file": "{stem}.ok",
            "checksum_file": "{name}.md5",
            "destination_table": "sales.orders",
            "mode": "upsert",
            "rejects": {"path": f"{folder}/rejects"},
        }
        feeds = {
            "acme/orders": orders,
            "acme/stock": {"path": f"{folder}/stock", "destination_table": "stock"},
            "globex/prices": {"path": f"{folder}/globex", "destination_table": "prices"},
            "globex/typo": {"path": f"{folder}/globex", "destination_tabel": "x", "dag": {"schedule": None}},
        }
        for name, options in feeds.items():
            write(folder / f"feeds/{name}.yaml", yaml.safe_dump(options))
        yield folder


@pytest.fixture(scope="package")
def server():
    with running_postgres("fsync=off") as url:
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute("CREATE DATABASE airflow")
        yield url


@pytest.fixture(scope="package")
def dwh(server):
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="package")
def bucket():
    with running_s3() as endpoint:
        bucket = S3Server(endpoint, "live")
        bucket.client.create_bucket(Bucket=bucket.bucket)
        yield bucket


@pytest.fixture(scope="package")
def live(server, data, bucket):
    environment = {
        "LIVE_DATA": str(data),
        "LIVE_BUCKET": bucket.url(),
        "AIRFLOW__LOADBAY__WORK_DIR": f"{bucket.url()}/work",
        "AIRFLOW_CONN_S3": json.dumps(bucket.connection),
        "AIRFLOW_CONN_DWH": f"{server}/postgres".replace("postgresql:", "postgres:"),
    }
    with running_airflow(f"{server}/airflow", Path(__file__).with_name("dags.py").read_text(), environment) as live:
        yield live
