"""The DAG file of the live Airflow."""

import os
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, BaseNotifier

from loadbay import CsvReaderOperator, DataLoadOperator, build_dags

DATA, BUCKET = Path(os.environ["LIVE_DATA"]), os.environ["LIVE_BUCKET"]
COMMON = {"destination_conn_id": "dwh", "mode": "append", "settle_seconds": 0}


class Note(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text):
        super().__init__()
        self.text = text

    def notify(self, context):
        (DATA / f"notified-{context['ti'].dag_id}").write_text(self.text)


note = Note("{{ loadbay.rejected }} rejected in {{ run_id }}")
build_dags(DATA / "feeds", default_args=COMMON | {"on_reject": note}, schedule=None)

with DAG("stopping", default_args=COMMON | {"mode": "procedure", "path": str(DATA / "slow.csv")}):
    for name, arguments in {
        "terminated": {"retries": 1, "retry_delay": timedelta(days=1)},
        "timed_out": {"execution_timeout": timedelta(seconds=30)},
    }.items():
        sql = [f"INSERT INTO {name} SELECT id FROM stage_{name}", f"SELECT nextval('began_{name}'), pg_sleep(3600)"]
        staging = {"table": f"stage_{name}", "sql": sql}
        DataLoadOperator(task_id=name, destination_table=name, staging=staging, **arguments)

with DAG("cluster", default_args=COMMON | {"retries": 2, "retry_delay": 1}, max_active_tasks=8):
    read = CsvReaderOperator(task_id="read", path=f"{BUCKET}/one.csv", queue="worker1")
    handed = DataLoadOperator(task_id="handed", records=read.output, destination_table="handed", queue="worker2")
    files = [f"{BUCKET}/parts/part_{n:02}.csv" for n in range(50)]
    handed >> DataLoadOperator.partial(task_id="load", destination_table="parts").expand(path=files)
