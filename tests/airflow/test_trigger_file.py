"""The sensor and the triggers: in this process, and in real Airflow."""

import asyncio
import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from airflow.sdk.exceptions import AirflowFailException, TaskDeferred

from loadbay import FileArrivedTrigger, OptionError, TriggerFileSensor
from loadbay.hooks.connections import AirflowConnections
from loadbay.load.watch import look
from loadbay.options.watch import Watch
from tests.support.airflow import airflow_command, execute
from tests.support.processes import free_port, wait_until

OK = {"trigger_file": "{stem}.ok"}


def arrive(bay, name, content="id\n1\n"):
    path = bay.put(name, content)
    bay.put(name.replace(".csv", ".ok"), "")
    return str(path)


def seen(bay, **options):
    found = look(Watch.parse({"path": str(bay.inbox)} | OK | options), AirflowConnections())
    return [file.name for file in found.files], found.description


def ledger(bay):
    return {"destination_conn_id": bay.db.url, "destination_table": "t"}


def test_it_says_why_it_waits(sqlite_bay):
    bay = sqlite_bay
    bay.put("a.csv", "id\n")
    bay.put("b.xml", "<a/>")
    assert seen(bay, file_pattern="*.csv") == ([], "2 files: 1 has no .ok, 1 does not match")

    os.utime(bay.put("a.ok", ""), (1, 1))
    assert seen(bay, file_pattern="*.csv") == ([], "2 files: 1 is newer than its .ok, 1 does not match")


def test_what_the_load_has_dealt_with_is_left_out(bay):
    arrive(bay, "a.csv")
    assert seen(bay, **ledger(bay))[0] == ["a.csv"]
    assert not bay.db.has_table("loadbay_ledger")

    arrive(bay, "bad.csv", "id\n1,2\n")
    bay.load(**OK)
    arrive(bay, "c.csv", "id\n3\n")
    assert seen(bay, **ledger(bay)) == (["c.csv"], "3 files: 1 has failed before, 1 is already loaded, 1 is ready")
    assert seen(bay)[0] == ["a.csv", "bad.csv", "c.csv"]

    arrive(bay, "bad.csv", "id\n2\n")
    assert seen(bay, **ledger(bay))[0] == ["bad.csv", "c.csv"]


def test_a_file_in_a_subfolder_is_known_to_a_mapped_load(sqlite_bay):
    bay = sqlite_bay
    bay.load(path=arrive(bay, "2026/a.csv"))
    arrive(bay, "done/b.csv")

    assert seen(bay, recursive=True, **ledger(bay))[0] == ["b.csv"]
    assert seen(bay, recursive=True, skip_folders=str(bay.inbox / "done"), **ledger(bay))[0] == []


def test_max_files_gives_the_earliest(sqlite_bay):
    paths = [arrive(sqlite_bay, f"{name}.csv") for name in ("z_20260101", "a_20260102", "a_20260103")]
    sensor = TriggerFileSensor(
        task_id="wait", path=str(sqlite_bay.inbox), file_pattern="*_{date}.csv", max_files=2, **OK
    )

    assert execute(sensor) == paths[:2]


def test_an_outage_is_waited_out_and_a_wrong_call_is_not(sqlite_bay):
    arrive(sqlite_bay, "a.csv")
    options = {"task_id": "wait", "path": str(sqlite_bay.inbox), "destination_table": "t"} | OK

    assert not TriggerFileSensor(**options, destination_conn_id=f"postgresql://u@127.0.0.1:{free_port()}/db").poke({})
    with pytest.raises(AirflowFailException, match="no connection 'absent'"):
        execute(TriggerFileSensor(**options, destination_conn_id="absent"))
    sensor = TriggerFileSensor(**options, destination_conn_id="absent", deferrable=True)
    with pytest.raises(TaskDeferred) as deferred:
        execute(sensor)
    with pytest.raises(AirflowFailException, match="no connection 'absent'"):
        sensor.execute_complete({}, asyncio.run(first_event(deferred.value.trigger)))


def test_the_deferred_trigger_looks_over_sftp(sftp_server, connect):
    connect("partner", sftp_server.connection)
    for name in ("a.csv", "b.csv", "a.ok"):
        (sftp_server.root / name).write_text("id\n")
    sensor = TriggerFileSensor(
        task_id="wait", source_conn_id="partner", path=str(sftp_server.root), deferrable=True, **OK
    )
    with pytest.raises(TaskDeferred) as deferred:
        execute(sensor)

    assert asyncio.run(first_event(deferred.value.trigger)) == {"paths": [f"{sftp_server.root}/a.csv"]}


async def first_event(trigger):
    return (await anext(trigger.run())).payload


def test_the_watcher_fires_once_for_each_version_of_a_file(sqlite_bay):
    async def watch():
        events = FileArrivedTrigger(path=str(sqlite_bay.inbox), poke_interval=0.01, **OK).run()
        for name, content in (("a.csv", "id\n1\n"), ("b.csv", "id\n2\n"), ("a.csv", "id\n33\n")):
            following = asyncio.ensure_future(anext(events))
            assert not (await asyncio.wait([following], timeout=0.2))[0]
            path = arrive(sqlite_bay, name, content)
            assert (await asyncio.wait_for(following, 60)).payload == {"path": path, "name": name, "size": len(content)}

    asyncio.run(watch())


def test_a_name_that_is_not_utf8_can_be_stored_and_loads_by_that_path(sqlite_bay):
    bay = sqlite_bay
    arrive(bay, os.fsdecode(b"caf\xe9.csv"))
    options = {"path": str(bay.inbox)} | OK | ledger(bay)
    paths = execute(TriggerFileSensor(task_id="wait", **options))

    assert paths == [f"{bay.inbox}/caf\\xe9.csv"]
    assert asyncio.run(first_event(FileArrivedTrigger(**options))) == {
        "path": paths[0],
        "name": "caf\\xe9.csv",
        "size": 5,
    }
    assert bay.load(path=paths[0], **OK).total("loaded") == 1
    assert seen(bay, **ledger(bay)) == ([], "1 file: 1 is already loaded")


def test_wrong_options_fail_when_the_dag_is_parsed():
    for options, message in [({"pattern": "*"}, "file_pattern"), ({"path": "/{{ ds }}"}, "Jinja"), ({}, "path")]:
        with pytest.raises(OptionError, match=message):
            FileArrivedTrigger(**options)


@pytest.fixture
def dwh(sqlite_bay, airflow):
    airflow.connect("dwh", {"conn_type": "sqlite", "host": str(sqlite_bay.db.path)})
    return sqlite_bay


def test_a_deferred_sensor_then_a_mapped_load(dwh, airflow):
    arrive(dwh, "orders_0.csv", "id\n0\n")
    dwh.load(destination_table="orders", **OK)
    paths = [arrive(dwh, f"orders_{n}.csv", f"id\n{n}\n") for n in (1, 2)]
    dwh.put("orders_3.csv", "id\n3")
    airflow.add("wait_then_load.py")

    run = airflow.test("wait_then_load", "--conf", json.dumps({"folder": str(dwh.folder)}))

    assert run.states == {"wait": "success", ("load", 0): "success", ("load", 1): "success"}, run.log
    assert run.xcom["wait"] == paths
    assert "Found 4 files: 1 has no .ok, 1 is already loaded, 2 are ready." in run.log
    assert dwh.rows(table="orders") == [(0,), (1,), (2,)]


def test_poke_and_reschedule_wait_for_the_trigger_file(dwh, airflow):
    paths = {mode: str(dwh.put(f"{mode}.csv", "id\n1\n")) for mode in ("poke", "reschedule")}
    airflow.add(f"""
        from airflow.sdk import DAG
        from loadbay import TriggerFileSensor

        with DAG("modes", default_args={{"trigger_file": "{{stem}}.ok", "poke_interval": 0.5}}):
            for mode, path in {paths}.items():
                TriggerFileSensor(task_id=mode, mode=mode, path=path)
            TriggerFileSensor(task_id="never", path={str(dwh.inbox / "absent")!r}, timeout=0, soft_fail=True)
        """)
    process = airflow.start("dags", "test", "modes")
    for line in process.stdout:
        if "1 has no .ok" in line and dwh.put("poke.ok", "") and airflow.sql("SELECT 1 FROM task_reschedule"):
            dwh.put("reschedule.ok", "")
            break
    run = airflow.outcome(process, "modes")

    assert run.states == {"poke": "success", "reschedule": "success", "never": "skipped"}, run.log
    assert run.xcom == {mode: [path] for mode, path in paths.items()}


@contextmanager
def triggerer(airflow):
    """Gives a way to wait for something while it runs."""
    log = airflow.home / "triggerer.log"
    with log.open("w") as output:
        command, environment = airflow_command("triggerer", "--skip-serve-logs"), os.environ | airflow.environment
        process = subprocess.Popen(command, env=environment, cwd=airflow.home, stdout=output, stderr=output)

    def wait(condition, what):
        wait_until(lambda: process.poll() is not None or condition(), what, 300)
        assert process.poll() is None, log.read_text()

    try:
        yield wait
    finally:
        process.terminate()
        process.wait(120)


def test_a_watcher_fires_once_for_each_file_across_a_restart(dwh, airflow):
    def announced():
        events = airflow.sql("SELECT extra FROM asset_event ORDER BY id")
        return [json.loads(extra)["payload"]["name"] for (extra,) in events]

    airflow.environment |= {"ORDERS_INBOX": str(dwh.inbox), "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False"}
    airflow.add("load_on_arrival.py")
    airflow.start("dags", "reserialize").communicate()
    arrive(dwh, "orders_1.csv")
    dwh.put("orders_2.csv", "id\n2\n")
    with triggerer(airflow) as wait:
        wait(lambda: announced() and airflow.sql("SELECT 1 FROM asset_state_store"), "the first event")
    assert announced() == ["orders_1.csv"]

    dwh.put("orders_2.ok", "")
    with triggerer(airflow) as wait:
        wait(lambda: "orders_2.csv" in announced(), "the second event")

    assert announced() == ["orders_1.csv", "orders_2.csv"]
    assert airflow.sql("SELECT DISTINCT target_dag_id FROM asset_dag_run_queue") == [("load_on_arrival",)]
    assert airflow.test("load_on_arrival").xcom["load"]["loaded"] == 2
