"""An Airflow DAG for each feed file in a folder."""

from pathlib import Path

from loadbay import build_dags

build_dags(Path(__file__).parent / "feeds", default_args={"destination_conn_id": "dwh", "retries": 2})
