"""Add each order's customer from another database, and load the result."""

from airflow.sdk import DAG

from loadbay import CsvReaderOperator, DataLoadOperator, SqlLookupOperator

with DAG("lookup_join", params={"folder": "/data/orders"}):
    orders = CsvReaderOperator(task_id="orders", path="{{ params.folder }}/inbox", file_pattern="*.csv", schema="infer")
    named = SqlLookupOperator(
        task_id="customers",
        records=orders.output,
        conn_id="shop",
        sql="SELECT name, country FROM customers WHERE id = :customer_id",
        prefix="customer_",
        async_limit=4,
    )
    DataLoadOperator(
        task_id="load", records=named.output, destination_conn_id="dwh", destination_table="named_orders", mode="append"
    )
