"""What a load tells others: asset events, metrics, lineage, labels, and the status behind the pages."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta

import pytest
from airflow.sdk.exceptions import AirflowFailException

from loadbay import DataLoadOperator, TransientError
from loadbay.files.local import LocalDisk
from loadbay.operators.stopping import TaskStopped, cancelling_on_signal
from loadbay.ui.feeds import feed_rows
from loadbay.ui.instances import Instance
from loadbay.ui.status import FILES_KEY, STATUS_KEY, Status
from loadbay.ui.verdict import Verdict
from tests.support.airflow import task_context

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
PAGES = """
from datetime import UTC, datetime
from loadbay.ui import app, feeds, instances
found = instances.recent(["watched"], datetime(2000, 1, 1, tzinfo=UTC))
print(app.tab("watched", found[0].run_id).body.decode())
print([(row.name, row.current.tone) for row in feeds.feed_rows(found, found[0].when.date())])
"""


def received(listener):
    listener.setblocking(False)
    lines = []
    with suppress(BlockingIOError):
        while True:
            lines.append(listener.recv(65536).decode())
    return lines


def test_a_real_run_reports_to_assets_statsd_openlineage_and_the_pages(airflow, postgres_bay, tmp_path):
    bay = postgres_bay
    files = [str(bay.put("a.csv", "id\n1\n2\nx\n")), str(bay.put("b.csv", "id\n3\n"))]
    bay.db.sql("CREATE TABLE t (id bigint); CREATE TABLE m (id bigint)")
    airflow.connect("dwh", bay.db.url.replace("postgresql:", "postgres:"))
    airflow.add(f"""
        from airflow.sdk import DAG, Asset
        from loadbay import DataLoadOperator

        def crash_once(context, result):
            assert context["ti"].try_number > 1

        defaults = {bay.options(destination_conn_id="dwh")!r}
        with DAG("watched", default_args=defaults):
            DataLoadOperator(task_id="retried", outlets=[Asset("t")], post_execute=crash_once, retries=1, retry_delay=0)
            DataLoadOperator.partial(task_id="mapped", destination_table="m").expand(path={files!r})
            DataLoadOperator(task_id="unrendered", feed="{{{{ nothing.there }}}}")
        """)
    transport = {"type": "file", "log_file_path": str(tmp_path / "lineage"), "append": True}
    with socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind(("127.0.0.1", 0))
        airflow.environment |= {
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
            "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
            "AIRFLOW__METRICS__STATSD_ON": "True",
            "AIRFLOW__METRICS__STATSD_HOST": "127.0.0.1",
            "AIRFLOW__METRICS__STATSD_PORT": str(statsd.getsockname()[1]),
            "AIRFLOW__METRICS__METRICS_ALLOW_LIST": "loadbay",
        }
        run = airflow.test("watched")
        metrics = received(statsd)

    assert [task for task, state in run.states.items() if state != "success"] == ["unrendered"], run.log
    assert bay.rows() == [(1,), (2,), (3,)]
    (event,) = (json.loads(extra) for (extra,) in airflow.sql("SELECT extra FROM asset_event"))
    assert (event["loaded"], event["rejected"], event["changed"]) == (3, 1, True)

    labels = airflow.sql("SELECT rendered_map_index FROM task_instance WHERE task_id = 'mapped' ORDER BY 1")
    assert labels == [("a.csv",), ("b.csv",)]

    expected = ["records.loaded.m:2|c", "records.rejected.m:1|c", "files.loaded.m:1|c", "stage.load.m:"]
    assert all(any(line.startswith(f"airflow.loadbay.{name}") for line in metrics) for name in expected), metrics

    events = map(json.loads, (tmp_path / "lineage").read_text().splitlines())
    (lineage,) = (e for e in events if (e["job"]["name"], e["eventType"]) == ("watched.retried", "COMPLETE"))
    inputs = [(i["namespace"], i["name"], i["inputFacets"]["inputStatistics"]["rowCount"]) for i in lineage["inputs"]]
    assert inputs == [("file", files[0], 3), ("file", files[1], 1)]
    (table,) = lineage["outputs"]
    server, _, database = bay.db.url.partition("@")[2].partition("/")
    assert (table["namespace"], table["name"]) == (f"postgres://{server}", f"{database}.public.t")
    assert [(field["name"], field["type"]) for field in table["facets"]["schema"]["fields"]] == [("id", "integer")]
    assert table["outputFacets"]["outputStatistics"]["rowCount"] == 3

    pages = subprocess.check_output([sys.executable, "-c", PAGES], env=os.environ | airflow.environment, text=True)
    assert all(words in pages for words in ("public.t changed", "public.m changed", "2 tasks", "before the load began"))
    assert "[('watched', 'failed'), ('m', 'warning'), ('t', 'warning')]" in pages


class Store(dict):
    def set(self, key, value):
        self[key] = json.loads(json.dumps(value))


def attempt(bay, store, try_number=1, **options):
    operator = DataLoadOperator(task_id="load", **bay.options(**options))
    return operator.execute(task_context(operator, try_number=try_number) | {"task_state_store": store})


def instance(state, status=None, hours_ago=0):
    when = NOW - timedelta(hours=hours_ago)
    return Instance("dag", f"run {hours_ago}", "load", -1, state, status.attempt if status else 1, when, status)


def test_an_error_after_one_file_still_says_that_the_table_changed(sqlite_bay, monkeypatch):
    def download(self, path, to):
        if path.endswith("b.csv"):
            raise TransientError("The line dropped.")
        return self.resolve(path)

    sqlite_bay.put("a.csv", "id\n1\n")
    sqlite_bay.put("b.csv", "id\n2\n")
    sqlite_bay.db.sql("CREATE TABLE t (id INTEGER)")
    monkeypatch.setattr(LocalDisk, "download", download)
    store = Store()
    with pytest.raises(TransientError):
        attempt(sqlite_bay, store)
    verdict = Verdict([instance("up_for_retry", Status(**store[STATUS_KEY]))])
    assert (verdict.headline, verdict.message) == ("t changed, but the task failed", "The line dropped.")

    with pytest.raises(AirflowFailException):
        attempt(sqlite_bay, store, 2, destination_conn_id="nowhere")
    verdict = Verdict([instance("failed", Status(**store[STATUS_KEY]))])
    assert (verdict.headline, verdict.blame) == ("t changed, but the task failed", "Wrong set-up")


def test_another_librarys_words_are_not_stored(sqlite_bay, monkeypatch):
    monkeypatch.setattr(LocalDisk, "list", lambda *_: int("a private value"))
    with pytest.raises(RuntimeError):
        attempt(sqlite_bay, store := Store())
    assert store[STATUS_KEY]["message"] == "It raised ValueError."


def test_a_store_that_fails_does_not_fail_the_load(sqlite_bay):
    sqlite_bay.put("a.csv", "id\n1\n")
    store = Store()
    store.set = lambda *_: 1 / 0
    assert attempt(sqlite_bay, store)["loaded"] == 1


def test_of_many_files_the_failed_one_is_kept_within_the_stores_limit(sqlite_bay):
    for n in range(130):
        sqlite_bay.put(f"{n:03}{'x' * 100}.csv", f"id\n{n}\n")
    sqlite_bay.put("last.csv", "")
    with pytest.raises(AirflowFailException):
        attempt(sqlite_bay, store := Store())
    assert len(json.dumps(store[FILES_KEY])) < 65535
    assert store[FILES_KEY]["files"][0]["name"] == "last.csv"
    assert store[STATUS_KEY]["files"] == {"loaded": 130, "failed": 1}


def test_a_task_that_died_does_not_claim_to_know():
    verdict = Verdict([instance("failed", Status(1, table="t", progress={"file": "a.csv", "step": "commit"}))])
    assert (verdict.headline, verdict.blame) == ("t may have changed", "The task died")


@pytest.mark.parametrize(
    ("fault", "later", "tone"),
    [("file", "skipped", "failed"), ("file", "success", "ok"), ("temporary", "skipped", "idle")],
)
def test_what_a_later_run_mends(fault, later, tone):
    failed = instance("failed", Status(1, "f", "t", finished=True, fault=fault), hours_ago=24)
    (row,) = feed_rows([instance(later, Status(1, "f", "t", finished=True)), failed], NOW.date())
    assert row.current.tone == tone
    assert [day.date for day in row.days if day.failures] == [date(2026, 3, 1)]


def test_a_signal_cancels_a_statement_that_blocks_in_c():
    def stop(*_):
        raise TaskStopped

    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    before = signal.signal(signal.SIGTERM, stop)
    try:
        with closing(sqlite3.connect(":memory:")) as db, pytest.raises(TaskStopped), cancelling_on_signal(db.interrupt):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGTERM)).start()
            db.execute(endless)
    finally:
        signal.signal(signal.SIGTERM, before)
