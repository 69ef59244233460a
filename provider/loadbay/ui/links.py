"""Addresses in Airflow's UI."""

from typing import Any
from urllib.parse import quote, urlsplit

from airflow.sdk import BaseOperatorLink, conf

TASK_COLOR = "#d7ecf7"
TASK_TAB, RUN_TAB = "loadbay", "loadbay-run"


def page_url(dag_id: str, run_id: str, task_id: str | None = None, map_index: int | None = None) -> str:
    """Airflow's own page of a run or a task instance. The latter opens on the log."""
    parts = ["dags", dag_id, "runs", run_id, *(["tasks", task_id] if task_id else [])]
    parts += ["mapped", str(map_index)] if map_index is not None and map_index >= 0 else []
    base = urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")
    return "/".join([base, *(quote(part, safe=":+") for part in parts)])


def tab_url(dag_id: str, run_id: str, task_id: str | None = None, map_index: int | None = None) -> str:
    return f"{page_url(dag_id, run_id, task_id, map_index)}/plugin/{TASK_TAB if task_id else RUN_TAB}"


class LoadbayLink(BaseOperatorLink):
    name = "Loadbay"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return tab_url(ti_key.dag_id, ti_key.run_id, ti_key.task_id, ti_key.map_index)
