"""Who a task instance is, for the ledger and for `work_dir`."""

from typing import Any

from airflow.sdk import Context


def task_prefix(context: Context) -> str:
    """What the instances of a mapped task have in common."""
    ti = context["ti"]
    return f"{ti.dag_id}/{ti.run_id}/{ti.task_id}/"


def task_key(context: Context) -> str:
    index: Any = context["ti"].map_index
    return f"{task_prefix(context)}{-1 if index is None else index}"
