"""Run whenever a file and its `.ok` have arrived, with no schedule and no waiting task."""

import os

from airflow.sdk import DAG, Asset, AssetWatcher

from loadbay import DataLoadOperator, FileArrivedTrigger

FILES = {
    "path": os.environ.get("ORDERS_INBOX", "/data/orders/inbox"),
    "file_pattern": "orders_*.csv",
    "trigger_file": "{stem}.ok",
}
inbox = Asset("orders_inbox", watchers=[AssetWatcher("arrivals", FileArrivedTrigger(**FILES, poke_interval=10))])

with DAG("load_on_arrival", schedule=inbox, max_active_runs=1):
    # Several events can share one run, so the load takes the whole folder. Its ledger knows what is new.
    DataLoadOperator(task_id="load", **FILES, destination_conn_id="dwh", destination_table="orders", mode="append")
