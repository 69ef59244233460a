"""SIGTERM and `execution_timeout`, each in the middle of a statement that would run for an hour."""

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.loading import write

pytestmark = pytest.mark.xdist_group("live")
TASKS = ("terminated", "timed_out")


def tab(live, task_id):
    return live.admin.get("/loadbay/dags/stopping", params={"run_id": "run", "task_id": task_id}).text


def test_a_stopped_load_rolls_back(live, data, dwh, page, check_themes):
    def one(query):
        return dwh.execute(query).fetchone()[0]

    def instances():
        return {instance["task_id"]: instance for instance in live.instances("stopping")}

    write(data / "slow.csv", "id\n1\n2\n3\n")
    for name in TASKS:
        dwh.execute(f"CREATE TABLE {name} (id bigint); CREATE SEQUENCE began_{name}")
    live.trigger("stopping")
    began = "SELECT is_called FROM began_terminated"
    live.wait(lambda: one(began) or instances()["terminated"]["end_date"], "the long statement")
    assert one(began), live.log("stopping")
    page.goto("dags/stopping/runs/run/tasks/terminated/plugin/loadbay")
    frame = page.frame_locator("iframe")
    expect(frame.locator(".progress")).to_contain_text("3 records read")
    expect(frame.locator("h1")).to_have_text("Loading into public.terminated")
    check_themes("running")

    pid = instances()["terminated"]["pid"]
    (task,) = (process for process in psutil.Process().children(recursive=True) if process.pid == pid)
    task.terminate()
    expect(frame.locator(".verdict")).to_contain_text("at slow.csv, in the load stage")
    live.wait(lambda: [instances()[name]["state"] for name in TASKS] == ["up_for_retry", "failed"], "both to stop")

    assert one("SELECT is_called FROM began_timed_out"), "The timeout came before the statement."
    assert not one("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
    for name, cause in zip(TASKS, ("The task was stopped", "The task ran out of time"), strict=True):
        assert not one(f"SELECT count(*) FROM {name}")
        assert not one(f"SELECT count(*) FROM loadbay_ledger WHERE target = 'public.{name}'")
        assert f"public.{name} did not change" in tab(live, name)
        assert cause in tab(live, name)
