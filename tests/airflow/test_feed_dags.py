"""DAGs from feed files, and the files' JSON Schema."""

import json
import shutil
import subprocess
import sys
from datetime import timedelta

import jsonschema
import pytest
import yaml
from airflow.sdk.exceptions import AirflowFailException

from loadbay import OptionError, build_dags
from tests.support.airflow import EXAMPLES, execute
from tests.support.loading import write

GOOD = "path: /in\ndestination_table: t\nmode: append\n"
EXAMPLE = EXAMPLES / "feeds/acme/orders.yaml"


def build(folder, files, **arguments):
    for name, content in files.items():
        write(folder / name, content)
    return {dag.dag_id: dag for dag in build_dags(folder, **arguments)}


def test_a_file_overrules_the_call(tmp_path):
    own = "dag: {schedule: '0 6 * * *', timezone: Europe/Berlin, retries: 0, timeout_seconds: 90, tags: a, outlets: o}"
    files = {"acme/own.yaml": GOOD + own, "plain one.json": '{"path": "/in", "destination_table": "t"}'}
    files |= {"_draft.yaml": "[", ".hidden/x.yml": "[", "notes.txt": "["}
    dags = build(tmp_path, files, prefix="f.", schedule="@daily", default_args={"retries": 3, "mode": "replace"})

    assert list(dags) == ["f.acme.own", "f.plain_one"]
    own, plain = dags.values()
    assert (own.schedule, own.timezone.name, own.tags) == ("0 6 * * *", "Europe/Berlin", {"loadbay", "a"})
    (task,) = own.tasks
    assert (task.retries, task.execution_timeout, task.mode) == (0, timedelta(seconds=90), "append")
    assert [asset.name for asset in task.outlets] == ["o"]
    assert (plain.schedule, plain.tasks[0].retries, plain.tasks[0].mode) == ("@daily", 3, "replace")


@pytest.mark.parametrize(
    ("content", "fault", "schedule"),
    [
        ("mode: [", "Cannot read the feed file", "@hourly"),
        (b"path: \xff", "Cannot read the feed file", "@hourly"),
        ("", "must hold options by name", "@hourly"),
        (GOOD + "dag: {schedul: x}", "Did you mean 'schedule'", "@hourly"),
        (GOOD + "dag: {schedule: every day}", "cron|columns", "@hourly"),
        (GOOD + "dag: {timezone: Mars/Base}", "Mars/Base", "@hourly"),
        (GOOD + "dag: {schedule: '@weekly'}\nfile_patern: x", "Did you mean 'file_pattern'", "@weekly"),
        (GOOD + "dag: {schedule: null}\nsettle_seconds: soon", "settle_seconds", None),
        (GOOD + "task_id: other", "no option 'task_id'", None),
    ],
)
def test_a_broken_file_fails_its_own_dag_alone(tmp_path, content, fault, schedule):
    dags = build(tmp_path, {"bad.yaml": content, "good.yaml": GOOD})

    assert (dags["good"].tasks[0].task_type, dags["good"].tags) == ("DataLoadOperator", {"loadbay"})
    assert (dags["bad"].tags, dags["bad"].schedule) == ({"loadbay", "broken"}, schedule)
    with pytest.raises(AirflowFailException, match=f"(?s)bad.yaml.*({fault})"):
        execute(dags["bad"].tasks[0])


def test_two_files_for_one_dag_are_both_refused(tmp_path):
    (dag,) = build(tmp_path, {"a.yaml": GOOD, "a.yml": GOOD}).values()
    assert "gives the same DAG id" in dag.description


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(OptionError, match="is not a folder"):
        build_dags(tmp_path / "gone")


def test_a_worker_builds_only_its_own_dag(tmp_path, monkeypatch):
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "b")
    assert list(build(tmp_path, {"a.yaml": GOOD, "b.yaml": GOOD})) == ["b"]


def test_the_example(airflow, sqlite_bay, tmp_path):
    write(tmp_path / "partner/out/orders.csv", (EXAMPLES / "demo/orders.csv").read_bytes())
    airflow.connect("acme_sftp", {"conn_type": "repository", "extra": {"root": str(tmp_path / "partner")}})
    airflow.connect("dwh", {"conn_type": "sqlite", "host": str(sqlite_bay.db.path)})
    airflow.add("feed_folder.py")
    feeds = shutil.copytree(EXAMPLES / "feeds", airflow.home / "dags/feeds")
    write(feeds / "broken.yaml", "mode: [")

    run = airflow.test("acme.orders")

    assert run.states == {"load": "success"}, run.log
    assert len(sqlite_bay.rows(table="acme_orders")) == run.xcom["load"]["loaded"] > 0
    assert EXAMPLE.read_text() in (EXAMPLES.parent / "docs/feed-files.md").read_text()


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(subprocess.check_output([sys.executable, "-m", "loadbay.options.feed_file"]))
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize(
    ("option", "is_valid"),
    [
        ("file_format: csv", True),
        ("file_format: {kind: csv, delimiter: ';', skip_rows: '{{ params.rows }}'}", True),
        ("schema: [a, {name: b, type: date}]", True),
        ("schema: infer", True),
        ("limits: {record_size: 64MiB}", True),
        ("file_format: cvs", False),
        ("file_format: {kind: csv, sheet: 1}", False),
        ("file_format: {delimiter: ';'}", False),
        ("mode: insert", False),
        ("rejects: {}", False),
        ("file_patern: x", False),
        ("dag: {retries: many}", False),
    ],
)
def test_the_json_schema(validator, option, is_valid):
    assert validator.is_valid(yaml.safe_load(EXAMPLE.read_text()) | yaml.safe_load(option)) is is_valid
