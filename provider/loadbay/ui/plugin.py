"""Registers the pages. Every Airflow process imports this, so the web code waits for its first request."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin

from loadbay.ui.links import RUN_TAB, TASK_COLOR, TASK_TAB

# Relative addresses, so that they follow Airflow's base URL.
_RUN = "loadbay/dags/{DAG_ID}?run_id={RUN_ID}"


class Pages:
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from loadbay.ui.app import app

        await app(scope, receive, send)


class LoadbayPlugin(AirflowPlugin):
    name = "loadbay"
    fastapi_apps = [{"app": Pages(), "url_prefix": "/loadbay", "name": "Loadbay"}]
    external_views = [
        {"name": "Feeds", "href": "loadbay/feeds", "url_route": "loadbay-feeds", "destination": "nav"},
        {"name": "Loadbay", "href": _RUN, "url_route": RUN_TAB, "destination": "dag_run"},
        {
            "name": "Loadbay",
            "href": _RUN + "&task_id={TASK_ID}&map_index={MAP_INDEX}",
            "url_route": TASK_TAB,
            "destination": "task_instance",
            # By the colour and not the class name, so that subclasses get the tab too.
            "applies_to": {"task.ui_color": [TASK_COLOR]},
        },
    ]
