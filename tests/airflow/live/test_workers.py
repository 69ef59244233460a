"""Two workers that share no folder of data, of which one is killed."""

import pytest

pytestmark = pytest.mark.xdist_group("live")
FILES, ROWS, SLOTS = 50, 200, 4
# Each load waits at the gate with its rows written and not committed, for as long as the test holds it.
GATED_TABLE = """
    CREATE TABLE parts (id bigint);
    CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END';
    CREATE TRIGGER gate AFTER INSERT ON parts EXECUTE FUNCTION gate();
    SELECT pg_advisory_lock(7)"""
AT_THE_GATE = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"


def test_every_row_arrives_once_though_a_worker_is_killed(live, bucket, dwh):
    for n in range(FILES):
        bucket.put(f"parts/part_{n:02}.csv", "id\n" + "".join(f"{n * ROWS + row}\n" for row in range(ROWS)))
    bucket.put("one.csv", "id\n1\n2\n")
    bucket.put("work/loadbay-2020-01-01/dag.read.1.2/part-00000.parquet", "old")
    dwh.execute(GATED_TABLE)
    live.trigger("cluster")

    def appends_run_side_by_side():
        assert all(instance["state"] != "failed" for instance in live.instances("cluster")), live.log("cluster")
        return dwh.execute(AT_THE_GATE).fetchone() == (SLOTS,)

    live.wait(appends_run_side_by_side, "a load in every slot")
    live.kill("worker1")
    dwh.execute("SELECT pg_advisory_unlock(7)")
    instances = live.finish("cluster")

    assert {instance["state"] for instance in instances} == {"success"}, live.log("cluster")
    assert dwh.execute("SELECT id FROM parts ORDER BY id").fetchall() == [(n,) for n in range(FILES * ROWS)]
    loads = [instance for instance in instances if instance["task_id"] == "load"]
    assert sum(load["try_number"] > 1 for load in loads) >= SLOTS // 2
    assert sorted(load["rendered_map_index"] for load in loads) == [f"part_{n:02}.csv" for n in range(FILES)]

    assert dwh.execute("SELECT count(*) FROM handed").fetchone() == (2,)
    days = {key.split("/")[1] for key in bucket.keys() if key.startswith("work/")}  # noqa: SIM118
    assert len(days) == 1 and "loadbay-2020-01-01" not in days

    tab = live.admin.get("/loadbay/dags/cluster", params={"run_id": "run", "task_id": "load", "map_index": 7}).text
    assert "part_07.csv" in tab and "part_08.csv" not in tab
    assert f"<b>{FILES * ROWS:,}</b> loaded" in live.admin.get("/loadbay/dags/cluster?run_id=run").text
