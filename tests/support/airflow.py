"""Runs DAG files through real Airflow, and single operators in this process."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import textwrap
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

EXAMPLES = Path(__file__).parents[2] / "example_dags"


def airflow_command(*arguments):
    return [sys.executable, "-m", "airflow", *map(str, arguments)]


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    environment = os.environ | {"AIRFLOW_HOME": str(home)}
    subprocess.run(airflow_command("db", "migrate"), env=environment, check=True, capture_output=True)
    return home


@dataclass
class DagRun:
    succeeded: bool
    log: str
    states: dict
    """By task id, and for a mapped task by (task id, index)."""
    xcom: dict
    """Each task's return value, by the same keys."""


class Airflow:
    """An Airflow home of one test's own."""

    def __init__(self, home):
        self.home = home
        self.environment = {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__DAGS_FOLDER": str(home / "dags")}
        (home / "dags").mkdir()

    def connect(self, conn_id, value):
        """Add a connection: a URI, or a dict of its fields."""
        self.environment[f"AIRFLOW_CONN_{conn_id.upper()}"] = value if isinstance(value, str) else json.dumps(value)

    def add(self, source, name="dag.py"):
        """A DAG file: an example's name, or source code."""
        if source.endswith(".py"):
            name, source = source, (EXAMPLES / source).read_text()
        (self.home / "dags" / name).write_text(textwrap.dedent(source))

    def start(self, *arguments):
        environment = os.environ | self.environment
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(airflow_command(*arguments), env=environment, cwd=self.home, **output)

    def test(self, dag_id, *arguments):
        """`airflow dags test`."""
        return self.outcome(self.start("dags", "test", dag_id, *arguments), dag_id)

    def outcome(self, process, dag_id):
        log = process.communicate(timeout=600)[0]
        latest = (
            f"dag_id = '{dag_id}' AND run_id = (SELECT run_id FROM dag_run WHERE dag_id = '{dag_id}' ORDER BY id DESC)"
        )
        # Airflow 3.4 renamed the index, and moved XComs to a table of their own.
        is_new = self.sql("SELECT 1 FROM sqlite_master WHERE name = 'xcom_v2'")
        index = "region_index" if is_new else "map_index"
        xcom = "xcom_v2 x JOIN task_instance ti ON ti.id = x.task_instance_id" if is_new else "xcom"
        states = self.sql(f"SELECT task_id, {index}, state FROM task_instance WHERE {latest} ORDER BY try_number")
        values = self.sql(f"SELECT task_id, {index}, value FROM {xcom} WHERE key = 'return_value' AND {latest}")
        return DagRun(
            process.returncode == 0,
            log,
            {_key(task, index): state for task, index, state in states},
            {_key(task, index): json.loads(value) for task, index, value in values},
        )

    def sql(self, query):
        with closing(sqlite3.connect(self.home / "airflow.db")) as connection:
            return connection.execute(query).fetchall()


def _key(task, index):
    return task if index < 0 else (task, index)


@pytest.fixture
def airflow(migrated_home, tmp_path):
    home = tmp_path / "airflow"
    home.mkdir()
    for file in migrated_home.glob("airflow.db*"):
        shutil.copy(file, home)
    return Airflow(home)


@pytest.fixture
def connect(monkeypatch):
    """Add a connection for this process: a URI, or a dict of its fields."""

    def add(conn_id, value):
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", value if isinstance(value, str) else json.dumps(value))

    return add


def task_context(operator, run_id="run", try_number=1, max_tries=0, map_index=-1):
    """What `execute` needs of a context. `context["pushed"]` collects the XComs."""
    pushed = {}
    ids = {"dag_id": "dag", "task_id": operator.task_id, "run_id": run_id, "map_index": map_index}
    ti = SimpleNamespace(**ids, try_number=try_number, max_tries=max_tries, xcom_push=pushed.__setitem__)
    return {"ti": ti, "run_id": run_id, "pushed": pushed, "outlet_events": defaultdict(SimpleNamespace)}


def execute(operator, **identity):
    return operator.execute(task_context(operator, **identity))
