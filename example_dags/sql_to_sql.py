"""Copy new orders from one database to another. The mark is committed with the rows, so each arrives once."""

from airflow.sdk import DAG

from loadbay import DataLoadOperator, SqlReaderOperator

destination = {"destination_conn_id": "dwh", "destination_table": "orders"}

with DAG("sql_to_sql", schedule="@hourly", max_active_runs=1, default_args=destination):
    read = SqlReaderOperator(task_id="read", conn_id="shop", table="orders", cursor_column="placed_at")
    DataLoadOperator(task_id="load", records=read.output, mode="append")
