"""The operators in real Airflow runs."""

import json


def test_the_provider_is_listed(airflow):
    assert "airflow-provider-loadbay" in airflow.start("providers", "list", "-o", "plain").communicate()[0]


def test_templates_mapping_and_xcom(airflow, sqlite_bay):
    bay = sqlite_bay
    files = [str(bay.put(name, f"id;amount\n{n};1,5\n")) for n, name in enumerate(["a.csv", "{{ 1 + 1 }}.csv"])]
    airflow.connect("dwh", {"conn_type": "sqlite", "host": str(bay.db.path)})
    airflow.add(f"""
        from airflow.sdk import DAG, Asset, task
        from loadbay import Csv, CsvReaderOperator, DataLoadOperator, InferSchemaOperator

        defaults = {{"destination_conn_id": "dwh", "mode": "append", "settle_seconds": 0}}
        with DAG("feeds", default_args=defaults, params={{"mark": ","}}):
            folder, csv = {str(bay.inbox)!r}, Csv(decimal="{{{{ params.mark }}}}")
            names = task(lambda: json.loads({json.dumps(files)!r}), task_id="names")()
            DataLoadOperator.partial(
                task_id="mapped", destination_table="mapped", file_format=csv, extra_columns={{"file": "{{file_name}}"}}
            ).expand(path=names)
            DataLoadOperator.partial(task_id="unordered", destination_table="u", mode="upsert").expand(path=names)
            infer = InferSchemaOperator(task_id="infer", path=folder, file_format=csv)
            read = CsvReaderOperator(task_id="read", path=folder, decimal=",", schema=infer.output["schema"])
            DataLoadOperator(task_id="load", records=read.output, destination_table="t", outlets=[Asset("t")])
            DataLoadOperator(task_id="nothing", path=folder, file_pattern="*.xml", destination_table="t")
        """.replace("from airflow.sdk", "import json\n        from airflow.sdk"))  # fmt: skip

    run = airflow.test("feeds")

    failed = {("unordered", 0): "failed", ("unordered", 1): "failed", "nothing": "skipped"}
    assert {task: state for task, state in run.states.items() if state != "success"} == failed, run.log
    assert "Mapped tasks run in any order" in run.log
    assert bay.rows(table="mapped") == [(0, "1.5", "a.csv"), (1, "1.5", "{{ 1 + 1 }}.csv")]
    assert bay.rows() == [(0, "1.5"), (1, "1.5")]
    assert run.xcom["read"]["schema"] == [{"name": "id", "type": "integer"}, {"name": "amount", "type": "decimal"}]
    assert run.xcom["load"]["loaded"] == 2
    assert [json.loads(extra)["loaded"] for (extra,) in airflow.sql("SELECT extra FROM asset_event")] == [2]
