"""The routes. Airflow leaves a plugin's routes open, so the app guards all of them."""

from datetime import UTC, datetime, timedelta

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import Depends, FastAPI
from fastapi.responses import HTMLResponse

from loadbay.ui import instances
from loadbay.ui.feeds import DAYS, feed_rows
from loadbay.ui.render import page
from loadbay.ui.verdict import verdicts

# The right that Airflow asks for the task state store, for the DAG in the path.
app = FastAPI(openapi_url=None, dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.TASK_INSTANCE))])


@app.get("/dags/{dag_id}")
def tab(dag_id: str, run_id: str, task_id: str | None = None, map_index: str = "") -> HTMLResponse:
    index = int(map_index) if map_index.isdecimal() else None
    found = verdicts(instances.of_run(dag_id, run_id, task_id, index))
    is_live = not found or any(verdict.is_pending for verdict in found)
    return page("tab.html", refresh=3 if is_live else 30, verdicts=found, is_task=bool(task_id))


@app.get("/feeds")
def feeds(user: GetUserDep) -> HTMLResponse:
    now = datetime.now(UTC)
    readable = get_auth_manager().get_authorized_dag_ids(user=user, method="GET")
    rows = feed_rows(instances.recent(readable, now - timedelta(DAYS)), now.date())
    return page("feeds.html", refresh=60, rows=rows, days=DAYS)
