"""Wait for files that have their `.ok` and are not yet loaded, then load each in a task of its own."""

from airflow.sdk import DAG

from loadbay import DataLoadOperator, TriggerFileSensor

# The sensor and the load both take these, so they agree on the files.
FEED = {
    "file_pattern": "orders_*.csv",
    "trigger_file": "{stem}.ok",
    "destination_conn_id": "dwh",
    "destination_table": "orders",
}

with DAG("wait_then_load", schedule="@daily", default_args=FEED, params={"folder": "/data/orders"}):
    files = TriggerFileSensor(
        task_id="wait", path="{{ params.folder }}/inbox", deferrable=True, poke_interval=60, timeout=6 * 3600
    )
    DataLoadOperator.partial(task_id="load", mode="append").expand(path=files.output)
