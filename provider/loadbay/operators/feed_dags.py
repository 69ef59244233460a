"""A DAG for each feed file in a folder."""

import logging
import re
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import pendulum
from airflow.sdk import DAG, Asset, Context, get_parsing_context

from loadbay.operators.base import LoadbayOperator
from loadbay.operators.data_load import DataLoadOperator
from loadbay.options.errors import OptionError
from loadbay.options.feed import Feed, read_definition
from loadbay.options.feed_file import Scheduling
from loadbay.ui.status import Status

TASK_ID = "load"
_SUFFIXES = (".yaml", ".yml", ".json")
_DEFAULTS: dict[str, Any] = {"catchup": False, "max_active_runs": 1}
_LONG_AGO = pendulum.naive(2020, 1, 1)
log = logging.getLogger(__name__)


class BrokenFeedOperator(LoadbayOperator):
    """Stands in for a load whose feed file is wrong, so that the feed fails and alerts, and does not vanish."""

    def __init__(self, *, fault: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fault = fault

    def introduce(self, status: Status) -> None:
        status.feed, status.table = self.dag_id, "The table"

    def work(self, context: Context) -> None:
        raise OptionError(self.fault)


def build_dags(folder: str | Path, *, prefix: str = "", **dag_arguments: Any) -> list[DAG]:
    """Make and register a DAG for each YAML or JSON file. `acme/orders.yaml` gives the DAG `acme.orders`.

    :param folder: It is searched with its subfolders, less names that start with `.` or `_`.
    :param prefix: Put before each DAG's id.
    :param dag_arguments: For every DAG, where its file does not say otherwise. `default_args` can hold feed options.
    """
    files, wanted = _feed_files(Path(folder), prefix), get_parsing_context().dag_id
    dags = []
    for dag_id, paths in files.items():
        # A worker needs only its own.
        if wanted in (None, dag_id):
            with _dag(dag_id, paths, dag_arguments) as dag:  # Entering a DAG is what registers it.
                dags.append(dag)
    return dags


def _feed_files(folder: Path, prefix: str) -> dict[str, list[Path]]:
    if not folder.is_dir():
        raise OptionError(f"{folder} is not a folder. Give its whole path, such as Path(__file__).parent / 'feeds'.")
    files = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _SUFFIXES:
            parts = path.relative_to(folder).with_suffix("").parts
            if not any(part.startswith((".", "_")) for part in parts):
                files[re.sub(r"[^\w.-]|(?<=\.)\.", "_", prefix + ".".join(parts))[:250]].append(path)
    return files


def _dag(dag_id: str, paths: list[Path], arguments: dict[str, Any]) -> DAG:
    dag = None
    try:
        if len(paths) > 1:
            raise OptionError(f"{paths[1]} gives the same DAG id. Rename one.")
        options = read_definition(paths[0])
        scheduling = Scheduling.parse(options.pop("dag", None) or {})
        dag = _empty_dag(dag_id, scheduling, arguments)
        defaults = {name: value for name, value in dag.default_args.items() if name in Feed.model_fields}
        Feed(**defaults | options)
        DataLoadOperator(task_id=TASK_ID, dag=dag, outlets=list(map(Asset, scheduling.outlets)), **options)
        dag.validate()
    except Exception as error:  # Whatever one file holds, the others must load.
        fault = f"The feed file {paths[0]} is wrong: {error}"
        log.warning("%s", fault)
        # Where the file's own schedule is unknown, it must still run, or nobody hears of it.
        unknown = Scheduling() if arguments.get("schedule") else Scheduling(schedule="@hourly")
        dag = _empty_dag(dag_id, scheduling if dag else unknown, arguments)
        dag.tags, dag.description = {*dag.tags, "broken"}, fault[:500]
        BrokenFeedOperator(task_id=TASK_ID, dag=dag, fault=fault)
    return dag


def _empty_dag(dag_id: str, scheduling: Scheduling, arguments: dict[str, Any]) -> DAG:
    given = scheduling.given()
    own: dict[str, Any] = {name: given[name] for name in ("schedule", "description") if name in given}
    if scheduling.start_date or "timezone" in given:
        start = scheduling.start_date or arguments.get("start_date") or _LONG_AGO
        own["start_date"] = pendulum.instance(start, scheduling.timezone).in_timezone(scheduling.timezone)
    own["tags"] = {"loadbay", *arguments.get("tags", ()), *scheduling.tags}
    own["default_args"] = arguments.get("default_args", {}) | _task_arguments(scheduling)
    dag = DAG(dag_id, **_DEFAULTS | arguments | own)
    dag.timetable.validate()
    return dag


def _task_arguments(scheduling: Scheduling) -> dict[str, Any]:
    spans = {"retry_delay": scheduling.retry_delay_seconds, "execution_timeout": scheduling.timeout_seconds}
    plain = {name: getattr(scheduling, name) for name in ("owner", "retries", "pool", "queue", "priority_weight")}
    arguments = plain | {name: seconds and timedelta(seconds=seconds) for name, seconds in spans.items()}
    return {name: value for name, value in arguments.items() if value is not None}
