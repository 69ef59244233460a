"""Each way to map over files is refused where their order decides the table's content."""

DAG = """
from airflow.sdk import DAG, task, task_group
from loadbay import CsvReaderOperator, DataLoadOperator as Load

with DAG("mapped", default_args={"destination_conn_id": URL, "mode": "replace", "settle_seconds": 0}):
    Load.partial(task_id="no_kwargs", destination_table="no").expand_kwargs([{"path": file} for file in FILES])
    listed = task(lambda: [{"path": file} for file in FILES], task_id="listed")()
    Load.partial(task_id="no_listed", destination_table="no").expand_kwargs(listed)
    Load.partial(task_id="no_product").expand(path=FILES, destination_table=["no"])
    pairs = [{"path": file, "destination_table": f"p{n}"} for n, file in enumerate(FILES)]
    Load.partial(task_id="pairs").expand_kwargs(pairs)

    @task_group(prefix_group_id=False)
    def each(path, table):
        Load(task_id="no_group", path=path, destination_table="no")
        Load(task_id="no_records", records=CsvReaderOperator(task_id="read", path=path).output, destination_table="no")
        Load(task_id="own_table", path=path, destination_table=table)

    each.expand_kwargs([{"path": file, "table": f"g{n}"} for n, file in enumerate(FILES)])
"""


def test_mapping_files_into_one_replaced_table_is_refused(airflow, sqlite_bay):
    bay = sqlite_bay
    files = [str(bay.put(f"{n}.csv", f"id\n{n}\n")) for n in range(2)]
    airflow.add(f"URL, FILES = {bay.db.url!r}, {files!r}\n{DAG}")

    run = airflow.test("mapped")

    refused = {(f"no_{way}", n) for way in ("kwargs", "listed", "product", "group", "records") for n in range(2)}
    assert {task for task, state in run.states.items() if state != "success"} == refused, run.log
    assert "Mapped tasks run in any order" in run.log and not bay.db.has_table("no")
    assert [bay.rows(table=table) for table in ("p0", "p1", "g0", "g1")] == [[(0,)], [(1,)]] * 2
