"""Infer a schema, read with it, and load what was read: three tasks that pass only references through XCom."""

from airflow.sdk import DAG

from loadbay import CsvReaderOperator, DataLoadOperator, InferSchemaOperator

with DAG("read_then_load", params={"folder": "/data/orders"}):
    inbox = "{{ params.folder }}/inbox"
    infer = InferSchemaOperator(task_id="infer", path=inbox, file_pattern="*.csv")
    read = CsvReaderOperator(task_id="read", path=inbox, file_pattern="*.csv", schema=infer.output["schema"])
    DataLoadOperator(
        task_id="load",
        records=read.output,
        destination_conn_id="dwh",
        destination_table="orders",
        mode="upsert",
        conflict_fields=["order_id"],
    )
